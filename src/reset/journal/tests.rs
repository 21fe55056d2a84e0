//! The journal under crashes.
