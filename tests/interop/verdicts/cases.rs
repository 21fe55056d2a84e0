//! What is staged, as data. Each case is one group on a topic of its own.

/// Who reads.
#[derive(Clone, Copy)]
pub enum Reader {
    /// librdkafka. Given a partition and the seconds since the incident began, the share of the traffic that it can read.
    Paced(fn(i32, f64) -> f64),
    /// A KIP-848 group, which a second member joins and leaves during the incident.
    Flapping,
    Streams,
    Sink,
    /// A Java consumer that closes when it meets poison, and starts again.
    Exits,
    /// The same, but it dies without a word.
    Killed,
}

pub struct Case {
    pub name: &'static str,
    pub reader: Reader,
    pub partitions: i32,
    /// Records a second in each partition.
    pub rate: f64,
    /// What records hold during the incident: milliseconds of work, or poison.
    pub value: &'static str,
    /// The verdict that must come and stay. `None` for a group that must never be called sick.
    pub verdict: Option<&'static str>,
    /// What `check --fail-on` is given. It must fail exactly where there is a verdict.
    pub fail_on: &'static str,
}

impl Case {
    /// Whether it is decided within a minute.
    pub fn is_quick(&self) -> bool {
        matches!(self.reader, Flapping | Exits) || self.name == "streams-eager"
    }
}

use Reader::*;

/// Twice what is needed, for a reader that has nothing wrong.
pub const AMPLE: f64 = 2.0;
pub const POISON: &str = "poison";
const ANY: &str = "stalled,growing,no_consumers,rebalancing,losing_data";

/// Stuck for two minutes, passes a few records, and sticks again.
fn stuck_twice(partition: i32, second: f64) -> f64 {
    match (partition, second) {
        (3, 120.0..121.0) => 1.0,
        (3, _) => 0.0,
        _ => AMPLE,
    }
}

const fn case(
    name: &'static str,
    reader: Reader,
    (partitions, rate): (i32, f64),
    value: &'static str,
    verdict: Option<&'static str>,
    fail_on: &'static str,
) -> Case {
    Case {
        name,
        reader,
        partitions,
        rate,
        value,
        verdict,
        fail_on,
    }
}

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    case("healthy", Paced(|_, _| AMPLE), (4, 5.0), "0", None, ANY),
    case("stuck-twice", Paced(stuck_twice), (4, 5.0), "0", Some("stalled"), "stalled"),
    case("reads-194-of-200", Paced(|_, _| 0.97), (1, 200.0), "0", Some("growing"), "growing"),
    case("reads-a-fifth", Paced(|_, _| 0.2), (1, 1.0), "0", Some("growing"), "growing"),
    case("one-reads-a-third", Paced(|it, _| if it == 3 { 0.33 } else { AMPLE }), (4, 5.0), "0", Some("growing"), "growing"),
    case("flapping", Flapping, (4, 1.0), "0", Some("rebalancing"), "rebalancing"),
    case("crash-exits", Exits, (1, 1.0), POISON, Some("stalled"), "stalled,rebalancing"),
    case("crash-killed", Killed, (1, 1.0), POISON, Some("stalled"), "stalled,rebalancing"),
    case("streams-healthy", Streams, (2, 5.0), "0", None, ANY),
    case("streams-eager", Streams, (2, 2.0), "0", None, "stalled,losing_data"),
    case("streams-slow", Streams, (2, 5.0), "200", Some("growing"), "growing"),
    case("streams-stopped", Streams, (2, 5.0), POISON, Some("no_consumers"), "no_consumers"),
    case("sink-healthy", Sink, (2, 5.0), "0", None, "stalled"),
    case("sink-slow", Sink, (2, 25.0), "40", Some("growing"), "growing"),
    case("sink-stopped", Sink, (2, 5.0), POISON, Some("no_consumers"), "no_consumers"),
];
