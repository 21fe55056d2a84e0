//! The cluster/remote module.
