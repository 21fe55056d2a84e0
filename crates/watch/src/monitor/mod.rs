//! Polls a cluster, or plays a recording, and publishes immutable views.

mod activity;
mod as_of;
mod awaited;
mod backfill;
mod chronicle;
mod extra;
mod handle;
mod incidents;
mod kept;
mod lately;
mod live;
mod playback;
mod poller;
mod probe;
pub mod recording;
mod review;
mod silences;
mod store;
mod timeline;

pub use as_of::look_at;
pub use chronicle::Chronicle;
pub use handle::{Control, Feed, Monitor, Playback, PlaybackControl, Settings};
pub use incidents::{Blindness, End, Ending, Incident, OUT_OF_SIGHT, Origin, Silenced};
pub use lately::look_back_lately;
pub use poller::{Poller, look, look_back, look_back_probing, tally};
pub use review::{MAX_REVIEWS, Review};
pub use silences::{Silence, Silences};
pub use store::{Block, Grid, Retention, Store, file_name, read_versioned};
pub use timeline::{Line, MAX_GROUPS, MAX_POINTS, Period, Point, Timeline, USUAL_SPAN, retrace};

#[cfg(test)]
mod tests;
