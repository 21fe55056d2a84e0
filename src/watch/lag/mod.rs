//! Turns what polls saw into lag, rates, ages and verdicts. Pure: the same observations give the same view.

mod analyzer;
mod doubts;
mod evidence;
mod group;
mod history;
mod leaps;
mod logs;
mod membership;
mod notes;
mod observation;
mod onset;
mod partition;
mod past;
mod precision;
mod presence;
mod progress;
pub mod rebuilt;
mod recall;
mod retention;
mod rows;
mod rules;
mod sample;
mod share;
mod slots;
mod status;
mod storm;
mod summary;
#[cfg(test)]
mod tests;
mod topics;
mod trend;
mod turns;
mod verdict;
mod view;
mod wait;

pub use analyzer::Analyzer;
pub use history::{History, Series};
pub use observation::{Activity, CommitsSeen, Generation, Observation, Probed};
pub use past::{Edge, Gap, GroupPast, Past, PastCommit, PastEnd, USUAL_LOOKS};
pub use precision::{Precision, lag_no_longer_read};
pub use rebuilt::Rebuilt;
pub use status::Lag;
pub use verdict::{Severity, Thresholds, Verdict};
pub use view::*;
