//! What the broker and the watcher both speak.

pub mod disk;
pub mod format;
pub mod model;
pub mod wire;
