//! Turns what polls saw into lag, rates, ages and verdicts. Pure: the same observations give the same view.

mod analyzer;
mod evidence;
mod group;
mod history;
mod logs;
mod membership;
mod notes;
mod observation;
mod partition;
mod precision;
mod progress;
mod rows;
mod slots;
mod status;
mod storm;
#[cfg(test)]
mod tests;
mod topics;
mod trend;
mod verdict;
mod view;

pub use analyzer::Analyzer;
pub use history::{History, Series};
pub use observation::{Activity, CommitsSeen, Generation, Observation, Probed};
pub use precision::{Precision, lag_no_longer_read};
pub use status::Lag;
pub use verdict::{Severity, Thresholds, Verdict};
pub use view::*;
