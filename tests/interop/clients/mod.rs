//! Every major Kafka client, unchanged and with its default settings, against the engine.
//!
//! With `LAGTOP_LONG=1` each scenario also runs against Apache Kafka, as a control.

mod broker;
mod programs;
mod shared_group;
mod streams;
mod tools;
