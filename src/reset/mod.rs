//! Offset changes.

mod guards;

pub use guards::Guards;
