//! Tests of drills.
