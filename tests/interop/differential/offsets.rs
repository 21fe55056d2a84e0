//! Requests about a group's offsets, which every script mixes in.

use kacrab_protocol::{KafkaString, generated::*};

use super::{
    connection::text,
    script::{PARTITIONS, Script, named},
};

/// Who a request claims to be.
#[derive(Clone, Default)]
pub struct Claim {
    /// For the transcript.
    pub label: String,
    pub member: KafkaString,
    pub instance: Option<KafkaString>,
    pub generation: i32,
}

impl Claim {
    pub fn outsider() -> Self {
        Self {
            label: "outsider".into(),
            generation: -1,
            ..Self::default()
        }
    }

    pub fn stranger(generation: i32) -> Self {
        Self {
            label: format!("stranger in generation {}", generation.signum()),
            member: text("stranger"),
            instance: None,
            generation,
        }
    }

    pub fn shifted(mut self, by: i32) -> Self {
        self.label += &format!(" {by:+}");
        self.generation += by;
        self
    }
}

impl Script {
    pub fn offset_request(&mut self, claim: &Claim) {
        match self.random.u8(..20) {
            0..9 => self.commit(claim),
            9..14 => self.fetch_offsets(),
            14..16 => self.delete_offsets(),
            16 => self.delete_group(),
            _ => self.observe_group(),
        }
    }

    /// The partition is sometimes one that does not exist.
    fn some_partition(&mut self) -> (&'static str, KafkaString, i32) {
        let partition = self.random.i32(0..=PARTITIONS);
        match self.random.u8(..3) {
            0 => ("unread", self.other_topic.clone(), partition),
            _ => ("read", self.topic.clone(), partition),
        }
    }

    pub fn commit(&mut self, claim: &Claim) {
        let oldest = if claim.instance.is_some() { 7 } else { 2 };
        let version = if self.random.bool() {
            9
        } else {
            self.random.i16(oldest..=9)
        };
        let (label, topic, partition) = self.some_partition();
        let metadata = match self.random.u8(..8) {
            0 => Some("x".repeat(4_097)),
            1..4 => Some(format!("note {}", self.random.u8(..))),
            _ => None,
        };
        let first = OffsetCommitRequestPartition::default()
            .with_partition_index(partition)
            .with_committed_offset(self.random.i64(-3..1_000))
            .with_committed_leader_epoch(if version >= 6 {
                self.random.i32(-1..2)
            } else {
                -1
            })
            .with_committed_metadata(metadata.map(Into::into));
        let second = first
            .clone()
            .with_partition_index((partition + 1) % PARTITIONS)
            .with_committed_metadata(None);
        let topic = OffsetCommitRequestTopic::default()
            .with_name(topic)
            .with_partitions(vec![first, second]);
        let request = OffsetCommitRequestData::default()
            .with_group_id(self.group.clone())
            .with_member_id(claim.member.clone())
            .with_group_instance_id(claim.instance.clone())
            .with_generation_id_or_member_epoch(claim.generation)
            .with_topics(vec![topic]);
        let topics = self.broker.ask(&request, version).topics;
        let codes = topics.iter().flat_map(|it| &it.partitions);
        let codes = sorted(codes.map(|it| (it.partition_index, it.error_code)));
        self.note(format!(
            "commit v{version} to {label} by {}: {codes}",
            claim.label
        ));
    }

    pub fn fetch_offsets(&mut self) {
        let version = self.random.i16(1..=9);
        let require_stable = version >= 7 && self.random.bool();
        let all = version >= 2 && self.random.bool();
        let (topic, partitions) = (self.topic.clone(), Vec::from_iter(0..=PARTITIONS));
        let request = OffsetFetchRequestData::default().with_require_stable(require_stable);
        let request = if version >= 8 {
            let topic = OffsetFetchRequestTopics::default()
                .with_name(topic)
                .with_partition_indexes(partitions);
            let group = OffsetFetchRequestGroup::default().with_group_id(self.group.clone());
            request.with_groups(vec![group.with_topics((!all).then(|| vec![topic]))])
        } else {
            let topic = OffsetFetchRequestTopic::default()
                .with_name(topic)
                .with_partition_indexes(partitions);
            request
                .with_group_id(self.group.clone())
                .with_topics((!all).then(|| vec![topic]))
        };
        let response = self.broker.ask(&request, version);
        // The two generations of the response have the same fields under different types.
        macro_rules! rows {
            ($topics:expr) => {
                $topics.flat_map(|topic| {
                    let label = if topic.name == self.topic {
                        "read"
                    } else {
                        "unread"
                    };
                    topic.partitions.iter().map(move |it| {
                        format!(
                            "{label}/{} at {} epoch {} {:?} {:?}",
                            it.partition_index,
                            it.committed_offset,
                            it.committed_leader_epoch,
                            it.metadata.as_ref().map(KafkaString::as_str),
                            named(it.error_code),
                        )
                    })
                })
            };
        }
        let batched = response.groups.iter().flat_map(|group| &group.topics);
        let mut rows: Vec<_> = rows!(response.topics.iter())
            .chain(rows!(batched))
            .collect();
        rows.sort();
        let code = named(
            response
                .groups
                .first()
                .map_or(response.error_code, |it| it.error_code),
        );
        self.note(format!(
            "fetch offsets v{version}, stable {require_stable}: {code:?} {rows:?}"
        ));
    }

    pub fn delete_offsets(&mut self) {
        let (label, topic, partition) = self.some_partition();
        let partitions = [partition, (partition + 1) % PARTITIONS];
        let partitions =
            partitions.map(|it| OffsetDeleteRequestPartition::default().with_partition_index(it));
        let topic = OffsetDeleteRequestTopic::default()
            .with_name(topic)
            .with_partitions(partitions.into());
        let request = OffsetDeleteRequestData::default().with_group_id(self.group.clone());
        let response = self.broker.ask(&request.with_topics(vec![topic]), 0);
        let codes = response.topics.iter().flat_map(|it| &it.partitions);
        let codes = sorted(codes.map(|it| (it.partition_index, it.error_code)));
        self.note(format!(
            "delete offsets of {label}: {:?} {codes}",
            named(response.error_code)
        ));
    }

    fn delete_group(&mut self) {
        let version = self.random.i16(0..=2);
        let request =
            DeleteGroupsRequestData::default().with_groups_names(vec![self.group.clone()]);
        let code = self.broker.ask(&request, version).results[0].error_code;
        self.note(format!("delete group v{version}: {:?}", named(code)));
    }
}

/// A broker may answer for the partitions in any order.
fn sorted(codes: impl Iterator<Item = (i32, i16)>) -> String {
    let mut codes: Vec<_> = codes
        .map(|(partition, code)| (partition, named(code)))
        .collect();
    codes.sort_by_key(|(partition, _)| *partition);
    format!("{codes:?}")
}
