//! Connections to brokers: opening them, keeping them, and saying why one failed.

mod admission;
mod advice;
mod broker;
mod connection;
mod fault;

pub use admission::Admission;
pub use broker::{Broker, Lane, Lease};
pub use connection::{Connection, Pending};
pub use fault::Fault;
