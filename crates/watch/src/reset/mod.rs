//! Offset changes, for the command line and the dashboard alike.
//!
//! A change is data. A [`Request`] becomes a [`Plan`], which is previewed; the plan is checked against
//! the guards and a fresh look at the group, written to the [`Journal`], committed and read back.
//! Every sentence made here is safe for a terminal and names no flag or key.

mod abort;
mod apply;
mod as_of;
mod changer;
mod dead_letter;
mod error;
mod guards;
mod idle;
mod inert_name;
mod journal;
mod live;
mod moving;
pub mod offsets_csv;
mod plan;
mod probe;
mod recall;
pub mod redrive;
mod request;
mod send;
#[cfg(test)]
mod tests;
mod tracker;
pub mod typed;
mod watch;

pub use abort::Abort;
pub use apply::{Applied, Consent, Mode};
pub use changer::Changer;
pub use dead_letter::DeadLetters;
pub use error::Error;
pub use guards::Guards;
pub use idle::Idleness;
pub use journal::{Entry, Journal, LastChange, Listing, Outcome, Row, Side};
pub use live::{DEFAULT_WATCH, EVICTION_WARNING};
pub use moving::SourceGroup;
#[cfg(any(test, feature = "testing"))]
pub use plan::stored;
pub use plan::{Kind, Live, Movement, Plan, Step, keeps_offsets, name_some, select_topics};
pub use request::{Action, Request, Seen, Selection, Series, Target, TopicSelection};
#[cfg(test)]
pub use tests::plan_for;
pub use tracker::{Progress, Tracker};
pub use watch::{Held, Watched};
