//! What optional reads find, and what is said while they have not.

use lagtop_client::cluster::Scope;
use lagtop_common::{
    model::{Certainty, OFFSETS_TOPIC, Offset, TopicId},
    testing::waiting::eventually,
};

use super::*;
use crate::{
    lag::Observation,
    monitor::{Poller, look},
    testing::cluster::{FakeCluster, bounds, orders},
};

/// `billing` stands at 40 on this many partitions that end at 100.
fn cluster(partitions: i32) -> FakeCluster {
    let cluster = FakeCluster::new();
    let mut state = cluster.state();
    state.orders().partitions = vec![bounds(0, 100); partitions as usize];
    (0..partitions).for_each(|number| state.store("billing", &orders(number), 40, None));
    drop(state);
    cluster
}

async fn poll(poller: &mut Poller, fake: &FakeCluster) -> Observation {
    let taken_at = fake.state().snapshot.taken_at + Duration::from_secs(2);
    fake.state().snapshot.taken_at = taken_at;
    let cluster: Arc<dyn Cluster> = Arc::new(fake.clone());
    let polled = poller.poll(&cluster, &Scope::default(), &[], None).await;
    polled.unwrap()
}

async fn poll_until(poller: &mut Poller, fake: &FakeCluster, is_so: impl Fn(&Observation) -> bool) {
    let probe = async || is_so(&poll(poller, fake).await).then_some(());
    eventually("the reads", probe).await;
}

fn tail(seen: &Observation) -> (Option<Offset>, Option<Offset>) {
    let probed = seen.probes.get(&orders(0)).cloned().unwrap_or_default();
    (probed.markers_from, probed.unchecked_below)
}

#[tokio::test]
async fn a_report_checks_every_tail_as_far_back_as_it_may() {
    for (aborted, end, status) in [
        (40..100, 100, "markers_only"),
        (41..100, 100, "ok"),
        (40..100, 101, "ok"),
        (40..20_000, 20_000, "unchecked"),
    ] {
        let partitions = if end < 1_000 { 100 } else { 2 };
        let cluster = cluster(partitions);
        cluster.state().aborted = aborted;
        cluster.state().orders().partitions.fill(bounds(0, end));
        let view = look(&cluster, &Scope::default(), &Default::default(), false)
            .await
            .unwrap();
        let statuses = view.groups[0].partitions.iter().map(|row| row.lag.status());
        assert_eq!(Vec::from_iter(statuses), vec![status; partitions as usize]);
    }
}

#[tokio::test]
async fn reads_that_hang_leave_only_quiet_logs_unchecked() {
    let (cluster, mut poller) = (cluster(2), Poller::default());
    cluster.state().reads_hang = true;
    assert_eq!(tail(&poll(&mut poller, &cluster).await), (None, Some(100)));
    for end in [101, 101, 102, 103, 103, 103, 104] {
        cluster.state().orders().partitions[0] = bounds(0, end);
        assert_eq!(tail(&poll(&mut poller, &cluster).await), (None, None));
    }
    poll_until(&mut poller, &cluster, |it| tail(it) == (None, Some(104))).await;
}

#[tokio::test]
async fn a_finding_goes_with_the_end_and_the_topic_that_it_was_about() {
    for (id, end) in [(1, 101), (2, 100)] {
        let (cluster, mut poller) = (cluster(2), Poller::default());
        cluster.state().markers = vec![99];
        let is_dated = |seen: &Observation| seen.probes.values().any(|it| !it.times.is_empty());
        poll_until(&mut poller, &cluster, |it| {
            tail(it) == (Some(99), None) && is_dated(it)
        })
        .await;
        cluster.state().reads_hang = true;
        cluster.state().orders().id = Some(TopicId([id; 16]));
        cluster.state().orders().partitions[0] = bounds(0, end);
        let seen = poll(&mut poller, &cluster).await;
        assert_eq!((tail(&seen).0, is_dated(&seen)), (None, id == 1));
    }
}

#[tokio::test]
async fn every_partition_gets_its_turn_beside_busier_ones() {
    let (cluster, findings) = (cluster(80), Mutex::new(Findings::default()));
    cluster.state().store("dead", &orders(0), 99, None);
    let mut dated = std::collections::BTreeSet::new();
    for turn in 0..6 {
        let snapshot = {
            let mut state = cluster.state();
            (0..80).for_each(|number| state.store("billing", &orders(number), turn, None));
            state.snapshot.taken_at = Timestamp(turn * 2_000);
            state.snapshot.clone()
        };
        let budget = AgeBudget::Watching {
            focus: &[],
            last: None,
        };
        findings.lock().want(&snapshot, budget);
        ages::read(&cluster, &findings, Effort::OnePoll).await;
        let findings = findings.lock();
        dated.extend((findings.ages.known()).map(|(at, offset, ..)| (at.partition, offset == 99)));
    }
    assert_eq!(dated.len(), 81);
}

#[tokio::test]
async fn a_reader_that_is_behind_does_not_claim_to_know_the_rebalances() {
    let (cluster, mut poller) = (cluster(2), Poller::default());
    let grow_to = |end| {
        let topics = &mut cluster.state().snapshot.topics;
        topics.entry(OFFSETS_TOPIC.into()).or_default().partitions = vec![bounds(0, end)];
    };
    let is_logged = |seen: &Observation| seen.activity.source == Some(Certainty::Logged);
    grow_to(10);
    poll_until(&mut poller, &cluster, is_logged).await;
    // More than one read takes.
    grow_to(45_000);
    poll_until(&mut poller, &cluster, |it| it.activity.source.is_none()).await;
    poll_until(&mut poller, &cluster, is_logged).await;

    grow_to(45_001);
    cluster.state().reads_hang = true;
    poll_until(&mut poller, &cluster, |it| it.activity.source.is_none()).await;
    assert!(!is_logged(&poll(&mut Poller::default(), &cluster).await));
}
