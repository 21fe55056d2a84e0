use std::time::Duration;

mod backends;
mod changes;
mod contract;
mod pace;

use lagtop_broker::{
    engine::Options,
    group::{Caller, Client, Join, Protocol, SyncRequest},
};
use lagtop_common::{
    format::{
        events,
        member::{CONSUMER_PROTOCOL, encode_assignment},
    },
    model::{EVENTS_TOPIC, OFFSETS_TOPIC},
    testing::disk::{Fault, SimulatedDisk},
};

use super::*;

fn orders() -> TopicPartition {
    TopicPartition::new("orders", 0)
}

fn open(disk: &SimulatedDisk) -> Embedded {
    let options = Options {
        disk: Arc::new(disk.clone()),
        background: false,
        ..Options::new("/data")
    };
    let engine = Engine::open(options).unwrap();
    engine.topic_or_create("orders").unwrap();
    Embedded::new(engine)
}

/// An in-process consumer of `orders` that has read up to offset 5.
async fn start_consumer(cluster: &Embedded) {
    let groups = cluster.engine.groups();
    let join = groups.join(Join {
        group: "g".into(),
        client: Client::in_process("worker"),
        session_timeout: Duration::from_hours(1),
        protocol_type: CONSUMER_PROTOCOL.into(),
        protocols: vec![Protocol {
            name: "range".into(),
            metadata: [].as_slice().into(),
        }],
        ..Join::default()
    });
    let joined = join.await.unwrap();
    let caller = Caller {
        member: joined.member,
        generation: joined.generation,
        ..Caller::outsider("g".into())
    };
    let sync = groups.sync(SyncRequest {
        caller: caller.clone(),
        protocol_type: None,
        protocol: None,
        assignments: vec![(caller.member.clone(), encode_assignment(&[orders()]))],
    });
    sync.await.unwrap();
    groups.report_positions(&caller, vec![(orders(), 5)]);
}

/// The offset before, the result, and the offset after.
async fn commit(
    cluster: &Embedded,
    offset: Offset,
    mode: CommitMode,
) -> (Option<Offset>, Result<(), Refusal>, Option<Offset>) {
    let new = NewOffset {
        partition: orders(),
        offset,
        metadata: None,
    };
    let outcome = cluster
        .commit(&"g".into(), &[new], mode)
        .await
        .unwrap()
        .remove(0);
    let [before, after] = [outcome.before, outcome.after].map(|it| it.unwrap().map(|it| it.offset));
    (before, outcome.result, after)
}

#[tokio::test]
async fn a_running_group_is_checkpointed_or_evicted_and_otherwise_left_alone() {
    let cluster = open(&SimulatedDisk::new());
    start_consumer(&cluster).await;
    assert_eq!(
        commit(&cluster, 1, CommitMode::Stopped).await,
        (None, Err(Refusal::GroupHasMembers), None)
    );
    assert_eq!(
        commit(&cluster, 5, CommitMode::Checkpoint).await,
        (None, Ok(()), Some(5))
    );
    let (_, too_far, _) = commit(&cluster, 6, CommitMode::Checkpoint).await;
    assert!(too_far.unwrap_err().to_string().contains("up to offset 5"));
    assert_eq!(
        cluster.delete_group(&"g".into()).await,
        Ok(Err(Refusal::GroupHasMembers))
    );
    assert_eq!(
        commit(&cluster, 0, CommitMode::Evicting).await,
        (Some(5), Ok(()), Some(0))
    );

    let history = Read {
        partition: TopicPartition::new(EVENTS_TOPIC, 0),
        from: 0,
        max_records: 9,
        max_bytes: 1 << 20,
        whole_batch: true,
        with_contents: true,
    };
    let fetched = cluster
        .read(&[history], Isolation::ReadUncommitted)
        .await
        .unwrap()
        .remove(0);
    let causes: Vec<_> = (fetched.unwrap().records.into_iter())
        .map(|record| {
            events::decode(&record.value.unwrap())
                .unwrap()
                .cause
                .describe()
        })
        .collect();
    assert_eq!(causes, ["worker joined", "worker was evicted"]);
}

#[tokio::test]
async fn a_change_is_reported_only_once_it_would_survive_a_power_cut() {
    let disk = SimulatedDisk::new();
    let cluster = open(&disk);
    commit(&cluster, 7, CommitMode::Stopped).await.1.unwrap();
    for seed in 0..8 {
        let snapshot = open(&disk.after_power_cut(seed))
            .snapshot(&Scope::default())
            .await;
        assert_eq!(snapshot.unwrap().groups[0].commits[0].offset, 7);
    }
    disk.fail_after(0, Fault::SyncFails);
    assert!(
        cluster
            .delete_offsets(&"g".into(), &[orders()])
            .await
            .is_err()
    );
}

#[tokio::test]
async fn a_snapshot_covers_its_scope_and_the_topics_of_its_groups() {
    let cluster = open(&SimulatedDisk::new());
    start_consumer(&cluster).await;
    let everything = cluster.snapshot(&Scope::default()).await.unwrap();
    assert!(everything.topics[OFFSETS_TOPIC].internal && everything.topics[EVENTS_TOPIC].internal);
    let scope = Scope {
        groups: Some(vec!["g".into(), "absent".into()]),
        topics: Some(vec!["absent".into()]),
        ..Scope::default()
    };
    let narrow = cluster.snapshot(&scope).await.unwrap();
    assert_eq!(Vec::from_iter(narrow.topics.keys()), [&orders().topic]);
    assert_eq!(narrow.unknown_topics["absent"], Unknown::Missing);
    assert_eq!(narrow.groups, everything.groups);
    assert_eq!(
        narrow.groups[0].members[0].positions,
        Some(vec![(orders(), 5)])
    );
}
