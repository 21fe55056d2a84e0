//! Quotas and streams groups, on Apache Kafka. No client library of the tests sets either up.

use lagtop_common::{
    model::{GroupId, GroupState, TopicName, Unknown},
    testing::waiting::{PATIENCE, eventually},
    wire::{
        self, Request,
        messages::{
            AlterClientQuotasRequestData, StreamsGroupHeartbeatRequestData,
            alter_client_quotas_request::{EntityData, EntryData, OpData},
            streams_group_heartbeat_request::{Subtopology, TaskOffset, TopicInfo, Topology},
        },
    },
};

use crate::cluster::{
    Cluster, FetchQuota, NewTopic, QuotaName, Scope, TaskProgress,
    remote::{Properties, Remote},
};

async fn kafka() -> Remote {
    let address = std::env::var("LAGTOP_KAFKA").expect("tests/interop/run sets this");
    let properties = Properties::default().with_timeout(PATIENCE);
    Remote::open(Some(&address), &properties).await.unwrap()
}

async fn ask<R: Request>(kafka: &Remote, request: &R) -> R::Response {
    let answer = kafka.first_answer(|broker| async move { broker.ask(request).await });
    answer.await.unwrap()
}

fn unique(prefix: &str) -> String {
    format!("{prefix}-{:08x}", fastrand::u32(..))
}

fn quota(entity: &[(&str, Option<&str>)], key: &str) -> EntryData {
    let entity = entity.iter().map(|(entity_type, name)| {
        EntityData::default()
            .with_entity_type(wire::string(entity_type))
            .with_entity_name(name.map(wire::string))
    });
    let change = OpData::default()
        .with_key(wire::string(key))
        .with_value(5_000.0);
    EntryData::default()
        .with_entity(entity.collect())
        .with_ops(vec![change])
}

#[tokio::test]
#[ignore = "needs Apache Kafka: run tests/interop/run"]
async fn only_fetch_quotas_are_listed_each_with_its_entity_on_kafka() {
    let (kafka, reader, writer) = (kafka().await, unique("reader"), unique("writer"));
    let request = AlterClientQuotasRequestData::default().with_entries(vec![
        quota(&[("client-id", Some(&writer))], "producer_byte_rate"),
        quota(&[("client-id", Some(&reader))], "consumer_byte_rate"),
        quota(
            &[("user", Some(&reader)), ("client-id", None)],
            "consumer_byte_rate",
        ),
    ]);
    ask(&kafka, &request).await;
    let expected = [
        (None, QuotaName::Named(reader.clone())),
        (Some(QuotaName::Named(reader)), QuotaName::Default),
    ];
    let expected = expected.map(|(user, client_id)| FetchQuota {
        user,
        client_id: Some(client_id),
        bytes_per_second: 5_000.0,
    });
    let quotas = eventually("the quotas", async || {
        let quotas = kafka.fetch_quotas().await.unwrap().unwrap();
        expected
            .iter()
            .all(|quota| quotas.contains(quota))
            .then_some(quotas)
    })
    .await;
    let writer = Some(QuotaName::Named(writer));
    assert!(quotas.iter().all(|quota| quota.client_id != writer));
}

#[tokio::test]
#[ignore = "needs Apache Kafka: run tests/interop/run"]
async fn a_streams_group_tells_its_missing_topic_and_then_its_progress_on_kafka() {
    let (kafka, group) = (kafka().await, GroupId::from(unique("streams")));
    let [source, changelog] = ["input", "changelog"].map(|role| TopicName::from(unique(role)));
    eventually("a coordinator", async || {
        (kafka.streams_status(&group).await.unwrap() == Err(Unknown::Missing)).then_some(())
    })
    .await;

    let store = TopicInfo::default().with_name(wire::string(&changelog));
    let subtopology = Subtopology::default()
        .with_subtopology_id(wire::string("0"))
        .with_source_topics(vec![wire::string(&source)])
        .with_state_changelog_topics(vec![store]);
    let topology = Topology::default().with_subtopologies(vec![subtopology]);
    let heartbeat = StreamsGroupHeartbeatRequestData::default()
        .with_group_id(wire::string(&group))
        .with_member_id(wire::string("member"));
    let join = (heartbeat.clone())
        .with_rebalance_timeout_ms(300_000)
        .with_process_id(Some(wire::string("process")))
        .with_topology(Some(Box::new(topology)))
        .with_active_tasks(Some(Vec::new()))
        .with_standby_tasks(Some(Vec::new()))
        .with_warmup_tasks(Some(Vec::new()));
    let mut epoch = ask(&kafka, &join).await.member_epoch;
    let scope = Scope {
        groups: Some(vec![group.clone()]),
        ..Scope::default()
    };
    let snapshot = kafka.snapshot(&scope).await.unwrap();
    assert_eq!(snapshot.groups[0].state, GroupState::from_label("NotReady"));
    let status = kafka.streams_status(&group).await.unwrap().unwrap();
    assert_eq!(status.source_topics, std::slice::from_ref(&source));
    assert_eq!(
        (status.internal_topics, status.reason),
        (vec![changelog], None)
    );

    let topic = NewTopic {
        name: source,
        partitions: Some(1),
        replication_factor: Some(1),
        configs: Default::default(),
    };
    kafka.create_topic(&topic).await.unwrap().unwrap();
    let sum = |offset| {
        let task = TaskOffset::default().with_subtopology_id(wire::string("0"));
        Some(vec![task.with_offset(offset)])
    };
    let report = heartbeat
        .with_task_offsets(sum(40))
        .with_task_end_offsets(sum(100));
    let task = eventually("a task", async || {
        let reply = ask(&kafka, &report.clone().with_member_epoch(epoch)).await;
        assert_eq!(reply.error_code, 0, "{reply:?}");
        epoch = reply.member_epoch;
        kafka
            .streams_status(&group)
            .await
            .unwrap()
            .unwrap()
            .tasks
            .pop()
    })
    .await;
    let expected = TaskProgress {
        client_id: snapshot.groups[0].members[0].client_id.clone(),
        subtopology: "0".into(),
        partition: 0,
        is_active: true,
        offset: 40,
        end_offset: Some(100),
    };
    assert_eq!(task, expected);
}
