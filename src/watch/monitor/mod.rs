//! Polls a cluster, or plays a recording, and publishes immutable views.

mod activity;
mod extra;
mod handle;
mod live;
mod playback;
mod poller;
mod probe;
mod recaller;
pub mod recording;

pub use handle::{Control, Feed, Monitor, Playback, PlaybackControl, Settings};
pub use poller::{Poller, look, look_back};

#[cfg(test)]
mod tests;
