//! The format/offsets_topic module.
