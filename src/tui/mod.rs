//! The tui module.
