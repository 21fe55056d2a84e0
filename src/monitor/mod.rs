//! Polls a cluster, or plays a recording, and publishes immutable views.

mod handle;

pub use handle::{Control, Feed, Monitor, Playback, PlaybackControl, Settings};
