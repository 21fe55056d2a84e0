//! A storm in Redpanda's form of a group's record, and in a form that nobody knows.

use std::sync::Arc;

use bytes::Bytes;
use lagtop_client::cluster::Cluster;

use super::{keeping_up, memory::*};
use crate::{
    lag::{Analyzer, Condition, Verdict, View},
    monitor::{Poller, Settings, look_back},
};

const STORM: i32 = 25;
const MEMBER: &str = "member-";

/// The record's version comes again before its one member, whose id has a length of two bytes.
fn as_redpanda(value: &[u8]) -> Vec<u8> {
    let id = (value.windows(MEMBER.len())).position(|it| it == MEMBER.as_bytes());
    let (head, member) = value.split_at(id.unwrap() - 2);
    [head, &value[..2], member].concat()
}

/// So many rebalances into the storm, which has one every two seconds. Polls would see none: the members are as before.
fn storm(count: i32, form: fn(&[u8]) -> Vec<u8>) -> Arc<dyn Cluster> {
    let mut memory = Memory::new();
    memory.run("billing", keeping_up);
    for generation in 1..=count {
        let (second, member) = (
            NOW + 2 * i64::from(generation),
            format!("{MEMBER}{generation}"),
        );
        memory.rebalance(second, "billing", generation, &[&member]);
        let value = &mut memory.offsets_log().last_mut().unwrap().value;
        *value = value.as_deref().map(form).map(Bytes::from);
    }
    memory.state.snapshot.taken_at = at(NOW + 2 * i64::from(count) + 1);
    Arc::new(memory.seal())
}

#[track_caller]
fn assert_counted(view: &View) {
    let rounds = view.rebalances.iter().map(|it| it.rebalance.rounds);
    assert_eq!(rounds.sum::<u32>(), STORM as u32);
    assert_eq!(view.groups[0].verdict, Verdict::Rebalancing);
}

#[tokio::test]
async fn a_storm_in_redpandas_form_is_counted_cold_and_watched() {
    let settings = Settings::default();
    assert_counted(
        &look_back(&storm(STORM, as_redpanda), &settings)
            .await
            .unwrap(),
    );

    let (mut poller, mut view) = (Poller::default(), None);
    let mut analyzer = Analyzer::new(settings.thresholds);
    for count in 0..=STORM {
        let cluster = storm(count, as_redpanda);
        let seen = poller.poll(&cluster, &settings.scope, &[], None).await;
        view = Some(analyzer.observe(&seen.unwrap()));
    }
    assert_counted(&view.unwrap());
}

#[tokio::test]
async fn the_past_does_not_vouch_for_a_group_whose_records_cannot_be_read() {
    let cut_short = |value: &[u8]| value[..value.len() - 3].to_vec();
    for (count, expected) in [(0, Condition::Clear), (STORM, Condition::Unknown)] {
        let view = look_back(&storm(count, cut_short), &Settings::default()).await;
        assert_eq!(view.unwrap().groups[0].conditions.rebalancing, expected);
    }
}
