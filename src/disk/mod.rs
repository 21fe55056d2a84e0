//! The disk module.
