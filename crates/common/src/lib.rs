//! What the broker and the watcher both speak.

pub mod disk;
pub mod format;
pub mod model;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod wire;
