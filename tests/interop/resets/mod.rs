//! Tests of resets.
