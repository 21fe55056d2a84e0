//! Polls a cluster, or plays a recording, and publishes immutable views.

mod activity;
mod extra;
mod handle;
mod hindsight;
mod incidents;
mod live;
mod playback;
mod poller;
mod probe;
mod recaller;
pub mod recording;
mod timeline;

pub use handle::{Control, Feed, Monitor, Playback, PlaybackControl, Settings};
pub use hindsight::look_at;
pub use poller::{Poller, look, look_back, look_back_probing};
pub use timeline::{Line, MAX_GROUPS, MAX_POINTS, Period, Point, Timeline, retrace};

#[cfg(test)]
mod tests;
