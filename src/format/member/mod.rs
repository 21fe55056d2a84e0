//! The format/member module.
