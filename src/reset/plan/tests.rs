//! The planning rules.
