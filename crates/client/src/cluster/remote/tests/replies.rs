//! What the mock's brokers answer when nothing tampers with them.

use bytes::{Bytes, BytesMut};
use lagtop_common::{
    format::{batch::Builder, member::encode_assignment},
    model::{Timestamp, TopicPartition},
    wire,
    wire::{ApiKey, ErrorCode, KafkaString, Request, RequestHeader, messages::*, string},
};

use super::mock::World;

pub const LOG_END: i64 = 100;
pub const COMMITTED: i64 = 40;

pub fn write(
    frame: &mut BytesMut,
    node: usize,
    header: &RequestHeader,
    body: Bytes,
    world: &mut World,
) {
    fn reply<R: Request>(
        (frame, header, mut body): (&mut BytesMut, &RequestHeader, Bytes),
        answer: impl FnOnce(R) -> R::Response,
    ) {
        let request = R::decode(&mut body, header.version).unwrap();
        wire::encode_response(frame, header, &answer(request)).unwrap();
    }
    let call = (frame, header, body);
    let mut broker = Broker { node, world };
    match header.key {
        ApiKey::ApiVersions => reply(call, |_: ApiVersionsRequestData| {
            versions().with_error_code(broker.world.next_error(header.key))
        }),
        ApiKey::Metadata => reply(call, |request| broker.metadata(request)),
        ApiKey::ListGroups => reply(call, |_: ListGroupsRequestData| broker.list_groups()),
        ApiKey::FindCoordinator => reply(call, |request| broker.find_coordinator(request)),
        ApiKey::DescribeGroups => reply(call, |request| broker.describe_groups(request)),
        ApiKey::OffsetFetch => reply(call, |request| broker.offset_fetch(request)),
        ApiKey::OffsetCommit => reply(call, |request| broker.offset_commit(request)),
        ApiKey::LeaveGroup => reply(call, |_: LeaveGroupRequestData| Default::default()),
        ApiKey::ListOffsets => reply(call, |request| broker.list_offsets(request)),
        ApiKey::Fetch => reply(call, |request| fetch(request, broker.world)),
        ApiKey::SaslHandshake => reply(call, |_: SaslHandshakeRequestData| Default::default()),
        ApiKey::SaslAuthenticate => reply(call, |_: SaslAuthenticateRequestData| {
            let accepted = SaslAuthenticateResponseData::default();
            match broker.world.login_refusals.pop() {
                Some(why) => accepted
                    .with_error_code(ErrorCode::SaslAuthenticationFailed.code())
                    .with_error_message(Some(string(why))),
                None => accepted,
            }
        }),
        other => panic!("{other:?} was not advertised"),
    }
}

fn versions() -> ApiVersionsResponseData {
    use ApiKey::*;
    let keys = [
        ApiVersions,
        Metadata,
        ListGroups,
        FindCoordinator,
        DescribeGroups,
        OffsetFetch,
        OffsetCommit,
        LeaveGroup,
        ListOffsets,
        Fetch,
        SaslHandshake,
        SaslAuthenticate,
    ];
    let range = |key| {
        ApiVersion::default()
            .with_api_key(key as i16)
            .with_max_version(99)
    };
    ApiVersionsResponseData::default().with_api_keys(keys.map(range).into())
}

pub fn brokers(world: &World, node: usize) -> MetadataResponseData {
    let broker = |(node, port): (i32, &u16)| {
        MetadataResponseBroker::default()
            .with_node_id(node)
            .with_host(string("127.0.0.1"))
            .with_port((*port).into())
    };
    let id = if world.strangers.contains(&node) {
        "theirs"
    } else {
        "ours"
    };
    let ports = match world.advertised.is_empty() {
        true => &world.ports,
        false => &world.advertised,
    };
    MetadataResponseData::default()
        .with_cluster_id(Some(string(id)))
        .with_throttle_time_ms(world.throttle_ms)
        .with_brokers((0..).zip(ports).map(broker).collect())
}

struct Broker<'a> {
    node: usize,
    world: &'a mut World,
}

impl Broker<'_> {
    fn coordinator(&self, group: &KafkaString) -> usize {
        let number = group
            .as_str()
            .strip_prefix('g')
            .and_then(|number| number.parse().ok());
        self.world.owner(number.unwrap_or(0))
    }

    fn group_error(&self, group: &KafkaString) -> i16 {
        if self.coordinator(group) == self.node {
            0
        } else {
            ErrorCode::NotCoordinator.code()
        }
    }

    fn partitions(&self) -> std::ops::Range<i32> {
        0..self.world.ports.len() as i32
    }

    fn metadata(&mut self, request: MetadataRequestData) -> MetadataResponseData {
        assert!(!request.allow_auto_topic_creation);
        let denied = request.topics.into_iter().flatten().filter_map(|asked| {
            *self.world.denied.get_mut(asked.name.as_ref()?.as_str())? += 1;
            let topic = MetadataResponseTopic::default().with_name(asked.name);
            Some(topic.with_error_code(ErrorCode::TopicAuthorizationFailed.code()))
        });
        let mut topics: Vec<_> = denied.collect();
        let partition = |number| {
            let leader = self.world.owner(number as usize) as i32;
            MetadataResponsePartition::default()
                .with_partition_index(number)
                .with_leader_id(leader)
        };
        let topic = |name| {
            let topic = MetadataResponseTopic::default().with_name(Some(string(name)));
            topic.with_partitions(self.partitions().map(partition).collect())
        };
        topics.extend([topic("t"), topic(lagtop_common::model::OFFSETS_TOPIC)]);
        brokers(self.world, self.node).with_topics(topics)
    }

    fn list_groups(&mut self) -> ListGroupsResponseData {
        if let error @ 1.. = self.world.next_error(ApiKey::ListGroups) {
            return ListGroupsResponseData::default().with_error_code(error);
        }
        let own = (0..self.world.groups).filter(|number| self.world.owner(*number) == self.node);
        let listed = |number| {
            ListedGroup::default()
                .with_group_id(format!("g{number}").into())
                .with_protocol_type(string("consumer"))
        };
        ListGroupsResponseData::default().with_groups(own.map(listed).collect())
    }

    fn find_coordinator(&self, request: FindCoordinatorRequestData) -> FindCoordinatorResponseData {
        let found = |key| {
            Coordinator::default()
                .with_node_id(self.coordinator(&key) as i32)
                .with_host(string("127.0.0.1"))
                .with_port(self.world.ports[self.coordinator(&key)].into())
                .with_key(key)
        };
        FindCoordinatorResponseData::default()
            .with_coordinators(request.coordinator_keys.into_iter().map(found).collect())
    }

    fn describe_groups(&self, request: DescribeGroupsRequestData) -> DescribeGroupsResponseData {
        let member = DescribedGroupMember::default()
            .with_member_id(string("m"))
            .with_member_assignment(encode_assignment(&[TopicPartition::new("t", 0)]));
        let described = |group| {
            describe_groups_response::DescribedGroup::default()
                .with_error_code(self.group_error(&group))
                .with_group_id(group)
                .with_group_state(string("Stable"))
                .with_protocol_type(string("consumer"))
                .with_members(vec![member.clone()])
        };
        DescribeGroupsResponseData::default()
            .with_groups(request.groups.into_iter().map(described).collect())
    }

    fn offset_fetch(&self, request: OffsetFetchRequestData) -> OffsetFetchResponseData {
        if request.groups.is_empty() {
            let entry = |number| {
                OffsetFetchResponsePartition::default()
                    .with_partition_index(number)
                    .with_committed_offset(COMMITTED)
            };
            let topic = OffsetFetchResponseTopic::default()
                .with_name(string("t"))
                .with_partitions(self.partitions().map(entry).collect());
            return OffsetFetchResponseData::default()
                .with_error_code(self.group_error(&request.group_id))
                .with_topics(vec![topic]);
        }
        let entry = |number| {
            OffsetFetchResponsePartitions::default()
                .with_partition_index(number)
                .with_committed_offset(COMMITTED)
        };
        let topic = OffsetFetchResponseTopics::default()
            .with_name(string("t"))
            .with_partitions(self.partitions().rev().map(entry).collect());
        let group = |group: OffsetFetchRequestGroup| {
            OffsetFetchResponseGroup::default()
                .with_error_code(self.group_error(&group.group_id))
                .with_group_id(group.group_id)
                .with_topics(vec![topic.clone()])
        };
        OffsetFetchResponseData::default()
            .with_groups(request.groups.into_iter().rev().map(group).collect())
    }

    fn offset_commit(&mut self, request: OffsetCommitRequestData) -> OffsetCommitResponseData {
        let error = self.world.next_error(ApiKey::OffsetCommit);
        let entry = OffsetCommitResponsePartition::default()
            .with_error_code(error.max(self.group_error(&request.group_id)));
        let topic = OffsetCommitResponseTopic::default()
            .with_name(string("t"))
            .with_partitions(vec![entry]);
        OffsetCommitResponseData::default().with_topics(vec![topic])
    }

    fn list_offsets(&mut self, request: ListOffsetsRequestData) -> ListOffsetsResponseData {
        let end = self.world.stale_ends.pop().unwrap_or(LOG_END);
        let error = self.world.next_error(ApiKey::ListOffsets);
        let entry = |asked: ListOffsetsPartition| {
            let leads = self.world.owner(asked.partition_index as usize) == self.node;
            ListOffsetsPartitionResponse::default()
                .with_partition_index(asked.partition_index)
                .with_error_code(if leads {
                    error
                } else {
                    ErrorCode::NotLeaderOrFollower.code()
                })
                .with_offset(if asked.timestamp == -2 { 0 } else { end })
        };
        let topic = |asked: ListOffsetsTopic| {
            ListOffsetsTopicResponse::default()
                .with_name(asked.name)
                .with_partitions(asked.partitions.into_iter().map(entry).collect())
        };
        ListOffsetsResponseData::default()
            .with_topics(request.topics.into_iter().map(topic).collect())
    }
}

/// Fills only the first partition, as a broker with tiered storage does.
fn fetch(request: FetchRequestData, world: &World) -> FetchResponseData {
    assert_eq!((request.max_wait_ms, request.session_epoch), (0, -1));
    if world.fetch_throttle_ms > 0 {
        return FetchResponseData::default().with_throttle_time_ms(world.fetch_throttle_ms);
    }
    let mut batch = Builder::new();
    batch.push(Timestamp(1), None, Some(b"value"));
    let mut records = Some(batch.finish());
    let topic = |asked: fetch_request::FetchTopic| {
        let partitions = asked.partitions.iter().map(|asked| {
            fetch_response::PartitionData::default()
                .with_partition_index(asked.partition)
                .with_high_watermark(LOG_END)
                .with_records(records.take())
        });
        FetchableTopicResponse::default()
            .with_partitions(partitions.collect())
            .with_topic(asked.topic)
    };
    FetchResponseData::default().with_responses(request.topics.into_iter().map(topic).collect())
}
