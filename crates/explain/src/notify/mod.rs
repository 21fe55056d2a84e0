//! Tells others of incidents: each receiver gets one `opened`, a `worsened` for each turn for the worse, and one `resolved`.
//!
//! A notice is on disk before it is sent, and leaves the disk after. So a crash can repeat one, and never loses one.
//! Each receiver has a queue and a courier of its own, and polls wait for neither.

mod alertmanager;
mod courier;
mod format;
mod handover;
mod mailbox;
mod message;
mod notifier;
mod outbox;
mod pagerduty;
mod receiver;
mod reply;
mod routes;
mod target;
#[cfg(test)]
mod tests;
mod withheld;
mod words;

pub use handover::Heir;
pub use message::{Sender, sample};
pub use notifier::Notifier;
pub use outbox::Outbox;
pub use receiver::{Receiver, receivers};
pub use routes::Route;
pub use target::Lines;
