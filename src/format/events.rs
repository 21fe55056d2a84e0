//! The records of `__lagtop_events`.
