//! Why a group is in trouble, and how that is told: in reports, gates, metrics and notices.

pub mod cause;
pub mod inquiry;
pub mod notify;
pub mod plot;
pub mod report;
#[cfg(test)]
mod workloads;
