//! Changes applied to a cluster.
