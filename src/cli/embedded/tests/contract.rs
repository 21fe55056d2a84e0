//! What every [`Cluster`] must do alike. Members and transactions come from librdkafka, over the wire.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use lagtop_client::cluster::*;
use lagtop_common::{
    model::*,
    testing::waiting::{PATIENCE, eventually},
};
use rdkafka::{
    ClientConfig,
    consumer::{BaseConsumer, Consumer},
    producer::{BaseProducer, BaseRecord, Producer},
};

pub struct Subject {
    pub cluster: Arc<dyn Cluster>,
    /// Where clients reach the same cluster.
    pub address: String,
    /// The values of `group.protocol` whose groups it can describe.
    pub protocols: &'static [&'static str],
}

pub async fn holds_for(subject: Subject) {
    subject.topics_come_and_go().await;
    subject.placements_name_the_broker_and_are_shared().await;
    subject.records_are_read_by_offset_and_by_time().await;
    subject.offsets_are_stored_and_deleted().await;
    subject.transactions_show_in_bounds_and_records().await;
    for protocol in subject.protocols {
        subject
            .a_running_group_is_moved_only_by_eviction(protocol)
            .await;
    }
}

fn unique(prefix: &str) -> String {
    format!("{prefix}-{:08x}", fastrand::u32(..))
}

fn at(topic: &TopicName, number: i32) -> TopicPartition {
    TopicPartition::new(topic.clone(), number)
}

fn read(partition: TopicPartition, from: Offset, max_records: usize, max_bytes: usize) -> Read {
    Read {
        partition,
        from,
        max_records,
        max_bytes,
        whole_batch: true,
        with_contents: true,
    }
}

fn new_offset(partition: TopicPartition, offset: Offset, metadata: Option<&str>) -> NewOffset {
    NewOffset {
        partition,
        offset,
        metadata: metadata.map(Into::into),
    }
}

fn new_topic(name: &TopicName, configs: &[(&str, &str)]) -> NewTopic {
    NewTopic {
        name: name.clone(),
        partitions: Some(2),
        replication_factor: Some(1),
        configs: configs
            .iter()
            .map(|&(name, value)| (name.into(), value.into()))
            .collect(),
    }
}

const MISSING: Refusal = Refusal::Unknown(Unknown::Missing);

impl Subject {
    async fn create(&self, configs: &[(&str, &str)]) -> TopicName {
        let name = unique("contract").into();
        self.cluster
            .create_topic(&new_topic(&name, configs))
            .await
            .unwrap()
            .unwrap();
        name
    }

    async fn append(&self, partition: &TopicPartition, count: usize, size: usize) -> Offset {
        let record = NewRecord {
            key: Some("key".into()),
            value: Some(Bytes::from(vec![b'v'; size])),
            ..NewRecord::default()
        };
        self.cluster
            .produce(partition, &vec![record; count])
            .await
            .unwrap()
            .unwrap()
    }

    async fn look(&self, groups: &[&GroupId], topics: &[&TopicName]) -> Snapshot {
        let groups = Some(groups.iter().copied().cloned().collect());
        let topics = Some(topics.iter().copied().cloned().collect());
        self.cluster
            .snapshot(&Scope {
                groups,
                topics,
                ..Scope::default()
            })
            .await
            .unwrap()
    }

    fn client(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.address);
        config
    }

    async fn topics_come_and_go(&self) {
        let kept = self.create(&[("retention.ms", "3600000")]).await;
        let compacted = self.create(&[("cleanup.policy", "compact")]).await;
        let again = self
            .cluster
            .create_topic(&new_topic(&kept, &[]))
            .await
            .unwrap();
        assert!(again.unwrap_err().to_string().contains("already exists"));

        let absent = unique("absent").into();
        let snapshot = self.look(&[], &[&kept, &compacted, &absent]).await;
        let details = |name| {
            snapshot.topics.get(name).map(|topic: &TopicSnapshot| {
                (topic.partitions.len(), topic.compacted, topic.retention)
            })
        };
        assert_eq!(
            details(&kept),
            Some((2, false, Some(Duration::from_secs(3600))))
        );
        assert_eq!(details(&compacted), Some((2, true, None)));
        assert_eq!(snapshot.topics.len(), 2);
        assert_eq!(snapshot.bounds(&at(&absent, 0)), Err(Unknown::Missing));
        assert!(
            snapshot.cluster_id.is_some() && snapshot.brokers > 0 && snapshot.groups.is_empty()
        );

        assert_eq!(self.cluster.delete_topic(&kept).await.unwrap(), Ok(()));
        assert_eq!(
            self.cluster.delete_topic(&absent).await.unwrap(),
            Err(MISSING),
            "looking created it"
        );
        assert!(self.look(&[], &[&kept]).await.topics.is_empty());
        self.cluster
            .create_topic(&new_topic(&kept, &[]))
            .await
            .unwrap()
            .unwrap();
        let (old, new) = (
            snapshot.topics[&kept].id,
            self.look(&[], &[&kept]).await.topics[&kept].id,
        );
        assert!(old != new || old.is_none());
    }

    async fn placements_name_the_broker_and_are_shared(&self) {
        let topic = self.create(&[]).await;
        let first = self.look(&[], &[&topic]).await;
        let (&node, address) = first.addresses.first_key_value().unwrap();
        assert!(address.starts_with("127.0.0.1:") && first.addresses.len() == 1);
        let alone = Placement {
            leader: Some(node),
            replicas: vec![node],
            in_sync: vec![node],
        };
        let placements = &first.topics[&topic].placements;
        assert_eq!(placements[..], [alone.clone(), alone]);
        let second = self.look(&[], &[&topic]).await;
        assert!(Arc::ptr_eq(placements, &second.topics[&topic].placements));
    }

    async fn records_are_read_by_offset_and_by_time(&self) {
        let topic = self.create(&[]).await;
        let (first, second) = (at(&topic, 0), at(&topic, 1));
        assert_eq!(self.append(&first, 3, 5_000).await, 0);
        assert_eq!(self.append(&first, 2, 1).await, 3);
        assert_eq!(self.append(&second, 1, 1).await, 0);
        let record = [NewRecord::default()];
        assert_eq!(
            self.cluster.produce(&at(&topic, 2), &record).await.unwrap(),
            Err(MISSING)
        );
        let bounds = self.look(&[], &[&topic]).await.bounds(&first);
        assert_eq!(
            bounds,
            Ok(Bounds {
                start: 0,
                stable: 5,
                end: 5
            })
        );

        let reads = [
            // Too small for its batch, which must not starve the reads beside it.
            read(first.clone(), 0, 9, 200),
            read(second.clone(), 0, 9, 200),
            read(first.clone(), 3, 9, 200),
            read(first.clone(), 1, 3, 1 << 20),
            read(first.clone(), 5, 9, 1 << 20),
            read(first.clone(), 6, 9, 1 << 20),
            read(at(&topic, 2), 0, 9, 1 << 20),
            // No room for it, and not the first of its request.
            read(second.clone(), 0, 9, 1),
        ];
        let answers = self
            .cluster
            .read(&reads, Isolation::ReadUncommitted)
            .await
            .unwrap();
        let found = |index: usize| {
            let fetched = answers[index].as_ref().unwrap();
            (
                Vec::from_iter(fetched.records.iter().map(|record| record.offset)),
                fetched.next,
            )
        };
        assert_eq!([0, 7].map(found), [(vec![0, 1, 2], 3), (vec![0], 1)]);
        assert_eq!(
            [1, 2, 3, 4].map(found),
            [
                (vec![0], 1),
                (vec![3, 4], 5),
                (vec![1, 2, 3], 4),
                (vec![], 5)
            ]
        );
        assert!(
            matches!(answers[5], Err(Unknown::Unavailable(_))),
            "{:?}",
            answers[5]
        );
        assert_eq!(answers[6], Err(Unknown::Missing));

        let written = answers[1].as_ref().unwrap().records[0].timestamp.unwrap();
        let asked = [second.clone(), second, at(&topic, 2)];
        for (time, expected) in [
            (Timestamp(-1), Some((0, written))),
            (written, Some((0, written))),
            (Timestamp(written.0 + 1), None),
        ] {
            let answers = self.cluster.offsets_at(&asked, time).await.unwrap();
            assert_eq!(answers, [Ok(expected), Ok(expected), Err(Unknown::Missing)]);
        }
        let times = [written.0 + 1, written.0, -1, written.0 + 1];
        let places = times.map(|time| (asked[0].clone(), Timestamp(time)));
        let (answers, found) = (
            self.cluster.offsets_at_each(&places).await,
            Some((0, written)),
        );
        assert_eq!(answers.unwrap(), [None, found, found, None].map(Ok));
    }

    async fn offsets_are_stored_and_deleted(&self) {
        let (topic, group) = (self.create(&[]).await, GroupId::from(unique("stored")));
        assert!(self.look(&[&group], &[]).await.groups.is_empty());
        let stored = |offset, metadata: Option<&str>| {
            Ok(Some(Stored {
                offset,
                metadata: metadata.map(Into::into),
            }))
        };
        let offsets = [
            new_offset(at(&topic, 1), -5, None),
            new_offset(at(&topic, 0), 7, Some("state")),
            new_offset(at(&topic, 2), 1, None),
        ];
        let outcomes = self
            .cluster
            .commit(&group, &offsets, CommitMode::Stopped)
            .await
            .unwrap();
        let outcomes = Vec::from_iter(
            outcomes
                .into_iter()
                .map(|outcome| (outcome.before, outcome.result, outcome.after)),
        );
        assert_eq!(
            outcomes,
            [
                (Ok(None), Ok(()), stored(-5, None)),
                (Ok(None), Ok(()), stored(7, Some("state"))),
                (Ok(None), Err(MISSING), Ok(None))
            ]
        );
        let offsets = [new_offset(at(&topic, 0), 0, None)];
        let outcome = self
            .cluster
            .commit(&group, &offsets, CommitMode::Evicting)
            .await
            .unwrap()
            .remove(0);
        assert_eq!(
            (outcome.before, outcome.after),
            (stored(7, Some("state")), stored(0, None))
        );

        let everything = self.cluster.snapshot(&Scope::default()).await.unwrap();
        assert!(everything.topics[OFFSETS_TOPIC].internal);
        for snapshot in [self.look(&[&group], &[]).await, everything] {
            let found = snapshot.group(&group).unwrap();
            assert_eq!(
                (&found.kind, &found.state, &found.unknown),
                (&GroupKind::Simple, &GroupState::Empty, &None)
            );
            assert_eq!(
                Vec::from_iter(found.commits.iter().map(|commit| commit.offset)),
                [0, -5]
            );
            assert!(snapshot.bounds(&at(&topic, 1)).is_ok());
        }

        let doomed = [at(&topic, 1), at(&topic, 2)];
        assert_eq!(
            self.cluster.delete_offsets(&group, &doomed).await.unwrap(),
            [Ok(()), Err(MISSING)]
        );
        assert_eq!(self.look(&[&group], &[]).await.groups[0].commits.len(), 1);
        assert_eq!(self.cluster.delete_group(&group).await.unwrap(), Ok(()));
        assert_eq!(
            self.cluster.delete_group(&group).await.unwrap(),
            Err(MISSING)
        );
        assert_eq!(
            self.cluster
                .delete_offsets(&group, &doomed[..1])
                .await
                .unwrap(),
            [Err(MISSING)]
        );
        assert!(
            self.cluster
                .snapshot(&Scope::default())
                .await
                .unwrap()
                .group(&group)
                .is_none()
        );
    }

    async fn transactions_show_in_bounds_and_records(&self) {
        const TIMEOUT: Duration = Duration::from_mins(9);
        let (topic, id, began) = (self.create(&[]).await, unique("writer"), Timestamp::now());
        let producer: BaseProducer = self
            .client()
            .set("transactional.id", &id)
            .set("transaction.timeout.ms", TIMEOUT.as_millis().to_string())
            .create()
            .unwrap();
        producer.init_transactions(PATIENCE).unwrap();
        let write = || {
            producer.begin_transaction().unwrap();
            producer
                .send(BaseRecord::<str, str>::to(&topic).partition(0).payload("v"))
                .unwrap();
            producer.flush(PATIENCE).unwrap();
        };
        write();
        producer.commit_transaction(PATIENCE).unwrap();
        write();
        producer.abort_transaction(PATIENCE).unwrap();
        write();
        let partition = at(&topic, 0);
        eventually("the last stable offset", async || {
            let bounds = self.look(&[], &[&topic]).await.bounds(&partition);
            (bounds
                == Ok(Bounds {
                    start: 0,
                    stable: 4,
                    end: 5,
                }))
            .then_some(())
        })
        .await;

        let ids = self.cluster.transactional_ids().await.unwrap().unwrap();
        let listed = ids.iter().find(|(listed, _)| *listed == id).unwrap();
        let both = [partition.clone(), at(&topic, 1)];
        let producers = self.cluster.producers(&both).await.unwrap();
        let writer = &producers[0].as_ref().unwrap()[0];
        assert!(writer.id == listed.1 && writer.last_write >= Some(began));
        assert_eq!(producers[1], Ok(Vec::new()));

        use RecordKind::*;
        for (isolation, kinds) in [
            (
                Isolation::ReadCommitted,
                &[Data, CommitMarker, Aborted, AbortMarker][..],
            ),
            (
                Isolation::ReadUncommitted,
                &[Data, CommitMarker, Data, AbortMarker, Data],
            ),
        ] {
            let reads = [read(partition.clone(), 0, 9, 1 << 20)];
            let fetched = self
                .cluster
                .read(&reads, isolation)
                .await
                .unwrap()
                .remove(0)
                .unwrap();
            assert_eq!(
                Vec::from_iter(fetched.records.iter().map(|record| record.kind)),
                kinds
            );
        }

        let asked = [partition.clone(), at(&topic, 1), at(&topic, 2)];
        let mut found = self.cluster.open_transactions(&asked).await.unwrap();
        assert_eq!(found[1..], [Ok(Vec::new()), Err(Unknown::Missing)]);
        let [open] = &found.remove(0).unwrap()[..] else {
            panic!("one transaction is open");
        };
        let Standing::Known(known) = &open.standing else {
            panic!("{open:?} has a coordinator");
        };
        assert_eq!((open.first_offset, &known.partitions[..]), (4, &asked[..1]));
        assert_eq!((&known.transactional_id, known.timeout), (&id, TIMEOUT));
        for time in [known.started, open.last_write] {
            assert!((began..=Timestamp::now()).contains(&time.unwrap()));
        }
        let aborted = self.cluster.abort_transaction(&partition, open).await;
        assert_eq!(aborted, Ok(Ok(())));
        eventually("the abort", async || {
            let found = self.cluster.open_transactions(&asked[..1]).await;
            (found == Ok(vec![Ok(Vec::new())])).then_some(())
        })
        .await;
        assert!(producer.commit_transaction(PATIENCE).is_err());
    }

    async fn a_running_group_is_moved_only_by_eviction(&self, protocol: &str) {
        let (topic, group) = (self.create(&[]).await, GroupId::from(unique("running")));
        let mut config = self.client();
        config
            .set("group.id", group.as_str())
            .set("group.protocol", protocol);
        let consumer: BaseConsumer = config
            .set("client.id", "worker")
            .set("enable.auto.commit", "false")
            .create()
            .unwrap();
        consumer.subscribe(&[&topic]).unwrap();
        let settled = async || {
            consumer.poll(Duration::ZERO);
            let found = self.look(&[&group], &[]).await.groups.pop()?;
            (found.state == GroupState::Stable && found.members.first()?.assignment.len() == 2)
                .then_some(found)
        };
        let found = eventually("a stable group", &settled).await;
        let kind = if protocol == "classic" {
            GroupKind::Classic
        } else {
            GroupKind::Consumer
        };
        assert_eq!(found.kind, kind);
        assert!(found.assignor.is_some() && found.commits.is_empty());
        let member = &found.members[0];
        assert_eq!(
            (member.client_id.as_str(), member.host.as_str()),
            ("worker", "/127.0.0.1")
        );
        assert_eq!(member.subscription, Some(vec![topic.clone()]));
        assert_eq!(member.assignment, [at(&topic, 0), at(&topic, 1)]);
        let everything = self.cluster.snapshot(&Scope::default()).await.unwrap();
        assert_eq!(everything.group(&group), Some(&found));

        let offsets = [new_offset(at(&topic, 0), 0, None)];
        let commit = async |mode| {
            self.cluster
                .commit(&group, &offsets, mode)
                .await
                .unwrap()
                .remove(0)
        };
        assert_eq!(
            commit(CommitMode::Stopped).await.result,
            Err(Refusal::GroupHasMembers)
        );
        assert!(commit(CommitMode::Checkpoint).await.result.is_err());
        assert_eq!(
            self.cluster
                .delete_offsets(&group, &[at(&topic, 0)])
                .await
                .unwrap(),
            [Err(Refusal::Subscribed)]
        );
        assert_eq!(
            self.cluster.delete_group(&group).await.unwrap(),
            Err(Refusal::GroupHasMembers)
        );

        // Over the wire, the member may be back before the commit.
        let outcome = eventually("an eviction to succeed", async || {
            settled().await?;
            Some(commit(CommitMode::Evicting).await)
                .filter(|outcome| outcome.result != Err(Refusal::GroupHasMembers))
        })
        .await;
        let after = Ok(Some(Stored {
            offset: 0,
            metadata: None,
        }));
        assert_eq!(
            outcome,
            CommitOutcome {
                before: Ok(None),
                result: Ok(()),
                after
            }
        );
    }
}
