//! Kafka's own coordinator code reads what the engine writes to `__consumer_offsets`.

use super::{classic, consumer, script::Script};
use crate::{
    kafka::{Kafka, finish},
    support::Home,
};

#[test]
fn kafka_reads_the_engines_offsets_topic() {
    let home = Home::new();
    let engine = home.serve();
    for play in [consumer::play, classic::play] {
        play(&mut Script::start(&engine.address, 0));
    }
    let mut program = Kafka::Latest.program("differential/ReadOffsetsTopic.java");
    program.arg(&engine.address);
    let printed = finish(program, "").ok();
    let expected = [
        ["OffsetCommitValue(", "metadata='note "],
        [
            "GroupMetadataValue(protocolType='consumer'",
            "sessionTimeout=300000",
        ],
        ["ConsumerGroupMetadataValue(epoch=2", "metadataHash="],
        [
            "ConsumerGroupMemberMetadataValue(",
            "subscribedTopicNames=[read-",
        ],
        [
            "ConsumerGroupTargetAssignmentMetadataValue(",
            "assignmentEpoch=2",
        ],
        [
            "ConsumerGroupTargetAssignmentMemberValue(",
            "partitions=[0, 1, 2]",
        ],
        [
            "ConsumerGroupCurrentMemberAssignmentValue(",
            "assignmentEpochs=[1, 1, 1]",
        ],
    ];
    for parts in expected {
        let has_all = |line: &str| parts.iter().all(|part| line.contains(part));
        assert!(printed.lines().any(has_all), "no {parts:?} in {printed}");
    }
}
