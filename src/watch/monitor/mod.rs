//! Polls a cluster, or plays a recording, and publishes immutable views.

mod activity;
mod extra;
mod handle;
mod live;
mod playback;
mod poller;
mod probe;
pub mod recording;

pub use handle::{Control, Feed, Monitor, Playback, PlaybackControl, Settings};
pub use poller::{Poller, look};

#[cfg(test)]
mod tests;
