//! ListOffsets: a log's start, its end, or the offset at a time.

use std::collections::HashMap;

use lagtop_common::{
    model::{Isolation, Offset, Timestamp},
    wire::{ErrorCode, messages::*},
};

use super::{
    Call, Outcome,
    call::{check_leader_epoch, code, invalid_request, isolation, repeated},
};
use crate::{
    engine,
    engine::{Engine, LEADER_EPOCH, Log},
};

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const GREATEST_TIMESTAMP: i64 = -3;
const NO_TIME: Timestamp = Timestamp(-1);

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: ListOffsetsRequestData = call.request()?;
    let version = call.version;
    let reads_records = (request.topics.iter().flat_map(|topic| &topic.partitions))
        .any(|partition| ![LATEST, EARLIEST].contains(&partition.timestamp));
    let answer = move |engine: &Engine| answer(engine, &request, version);
    let topics = match reads_records {
        true => call.blocking(&call.shared.decompressing, answer).await?,
        false => answer(call.engine),
    };
    call.reply(&ListOffsetsResponseData::default().with_topics(topics))
}

fn answer(
    engine: &Engine,
    request: &ListOffsetsRequestData,
    version: i16,
) -> Vec<ListOffsetsTopicResponse> {
    // By topic first: a name may take 32 KiB, too much to hash for every partition.
    let mut named = HashMap::<_, Vec<_>>::new();
    for topic in &request.topics {
        let numbers = topic.partitions.iter().map(|it| it.partition_index);
        named
            .entry(topic.name.as_str())
            .or_default()
            .extend(numbers);
    }
    let twice: HashMap<_, _> = (named.into_iter())
        .map(|(name, numbers)| (name, repeated(numbers.into_iter())))
        .collect();
    let isolation = isolation(if request.replica_id == -1 {
        request.isolation_level
    } else {
        0
    });
    let answer_topic = |wanted: &ListOffsetsTopic| {
        let topic = engine.existing_topic(wanted.name.as_str());
        let twice = &twice[wanted.name.as_str()];
        let answer_partition = |partition: &ListOffsetsPartition| {
            let index = partition.partition_index;
            let found = match twice.contains(&index) {
                true => Err(invalid_request("the partition is named twice")),
                false => topic.clone().and_then(|topic| {
                    check_leader_epoch(partition.current_leader_epoch)?;
                    look_up(topic.log(index)?, partition.timestamp, isolation, version)
                }),
            };
            let error_code = code(&found);
            let (offset, time) = found
                .inspect_err(|error| engine.complain(error))
                .ok()
                .flatten()
                .unwrap_or((-1, NO_TIME));
            ListOffsetsPartitionResponse {
                partition_index: index,
                error_code,
                timestamp: time.0,
                offset,
                leader_epoch: if version >= 4 && offset >= 0 {
                    LEADER_EPOCH
                } else {
                    -1
                },
                ..Default::default()
            }
        };
        ListOffsetsTopicResponse::default()
            .with_name(wanted.name.clone())
            .with_partitions(wanted.partitions.iter().map(answer_partition).collect())
    };
    request.topics.iter().map(answer_topic).collect()
}

fn look_up(
    log: &Log,
    wanted: i64,
    isolation: Isolation,
    version: i16,
) -> Result<Option<(Offset, Timestamp)>, engine::Error> {
    let bounds = log.bounds();
    let end = bounds.visible_end(isolation);
    let found = match wanted {
        LATEST => return Ok(Some((end, NO_TIME))),
        EARLIEST => return Ok(Some((bounds.start, NO_TIME))),
        GREATEST_TIMESTAMP if version >= 7 => log.latest_record()?,
        0.. => log.offset_at(Timestamp(wanted))?,
        _ => {
            return Err(engine::Error::new(
                ErrorCode::UnsupportedVersion,
                "unknown kind of offset",
            ));
        }
    };
    Ok(found.filter(|(offset, _)| *offset < end))
}
