//! The txn module.
