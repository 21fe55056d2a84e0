//! Turns what polls saw into lag, rates, ages and verdicts. Pure: the same observations give the same view.

mod history;
mod status;
mod verdict;
mod view;

pub use history::{History, Series};
pub use status::{Lag, Status};
pub use verdict::{Severity, Thresholds, Verdict};
pub use view::*;
