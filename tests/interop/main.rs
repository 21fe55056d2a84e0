//! lagtop against Apache Kafka and its clients. Started by `tests/interop/run`.

mod as_of;
mod causes;
mod clients;
mod cluster;
mod differential;
mod drills;
mod kafka;
mod moving;
mod past;
mod records;
mod redrive;
mod resets;
#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "the product suite uses the rest")]
mod support;
mod verdicts;
mod watching;
mod workloads;
mod wrong_clock;
