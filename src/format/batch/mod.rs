//! The format/batch module.
