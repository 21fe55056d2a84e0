//! The cluster/embedded module.
