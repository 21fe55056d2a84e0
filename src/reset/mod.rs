//! The reset module.
