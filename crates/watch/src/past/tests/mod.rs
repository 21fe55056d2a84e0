//! The reader, and whole starts, on a cluster with a scripted past.

mod memory;
mod reading;
mod redpanda;
mod searching;
mod starts;

use lagtop_common::{format::offsets_topic::partition_of, model::Offset};
use memory::PER_SECOND;

fn keeping_up(second: i64) -> [Offset; 2] {
    [second * PER_SECOND; 2]
}

#[test]
fn groups_are_looked_for_where_kafka_keeps_them() {
    let found = ["billing", "classic-g", "kip848-g"].map(|group| partition_of(group, 5));
    assert_eq!(found, [4, 1, 2]);
    // Its hash is the one number that has no absolute value.
    assert_eq!(partition_of("polygenelubricants", 50), 0);
}
