//! The search for one group's records, wherever the broker keeps them.

use std::time::Duration;

use lagtop_common::{
    format::offsets_topic::Change,
    model::{OFFSETS_TOPIC, TopicPartition},
};

use super::memory::*;
use crate::{
    lag::Gap,
    past::{Budget, offsets_reader::search},
    testing::cluster::bounds,
};

const AMPLE: usize = 8 << 20;

/// Of five partitions, Kafka gives `billing` and `neighbour` the last. Both are put in `number`, where
/// `billing` commits at 2,900 and so many `others` follow.
fn placed(number: i32, others: i64, adjust: impl Fn(&mut Memory)) -> Memory {
    let mut memory = Memory::new();
    memory.write_commit(2_900, "billing", 7);
    let mut names = (0..).map(|it| format!("neighbour-{it}"));
    let neighbour = names.find(|it| super::partition_of(it, 5) == 4).unwrap();
    for offset in 0..others {
        memory.write_commit(2_950, &neighbour, offset);
    }
    adjust(&mut memory);
    let mut memory = memory.seal();
    let log = std::mem::take(memory.offsets_log());
    let topic = memory.state.snapshot.topics.get_mut(OFFSETS_TOPIC).unwrap();
    topic.partitions = vec![bounds(0, 0); 5];
    topic.partitions[number as usize] = bounds(0, log.len() as i64);
    (memory.logs).insert(TopicPartition::new(OFFSETS_TOPIC, number), log);
    memory
}

/// The seconds at which `group` wrote, each with whether that was about its members.
async fn found(memory: &Memory, group: &str, bytes: usize) -> (Vec<(u64, bool)>, Option<Gap>) {
    let budget = Budget::new(bytes, 0, Duration::from_secs(90));
    let (notes, gap) = search(memory, &group.into(), (at(2_400), None), |_| false, &budget).await;
    let seconds = notes
        .iter()
        .map(|it| (it.at.since(at(0)).as_secs(), it.members().is_some()));
    (seconds.collect(), gap)
}

#[tokio::test]
async fn a_commit_is_found_in_any_partition_and_behind_any_number_of_others() {
    for (number, others) in [(4, 0), (4, 30_000), (2, 0), (2, 30_000)] {
        let memory = placed(number, others, |_| {});
        let seen = found(&memory, "billing", AMPLE).await;
        assert_eq!(seen, (vec![(2_900, false)], None), "{number}, {others}");
    }
}

#[tokio::test]
async fn what_was_not_read_does_not_pass_for_silence() {
    for number in [4, 2] {
        let mut memory = placed(number, 30_000, |_| {});
        let short = found(&memory, "billing", 100_000).await;
        assert_eq!(short, (vec![], Some(Gap::OverBudget)));
        assert_eq!(found(&memory, "absent", AMPLE).await.1, Some(Gap::Hidden));
        memory.is_denied = true;
        assert_eq!(found(&memory, "billing", AMPLE).await.1, Some(Gap::Hidden));
    }
}

#[tokio::test]
async fn a_change_of_members_counts_in_any_format() {
    let memory = placed(2, 0, |memory| {
        memory.write(2_910, "billing", Change::Classic(None)).value = Some("\0\x03\x7f".into());
        memory.write(2_920, "billing", Change::Classic(None)).key =
            Some("\0\x13\0\x07billing".into());
    });
    let (seen, _) = found(&memory, "billing", AMPLE).await;
    assert_eq!(seen, [(2_900, false), (2_910, true), (2_920, true)]);
}
