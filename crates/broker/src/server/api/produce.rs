//! Produce: one batch for each partition.

use lagtop_common::{
    format::batch::{Batch, Codec},
    wire,
    wire::{ApiKey, ErrorCode, messages::*},
};

use super::{
    Call, Outcome, Reply,
    call::{code, message},
};
use crate::{
    engine,
    engine::{Engine, Topic},
    server::connection::Hangup,
};

const OLDEST_VERSION: i16 = 3;
/// Topics and partitions in one request.
const MAX_ENTRIES: usize = 50_000;

pub async fn handle(call: Call<'_>) -> Outcome {
    let version = call.version;
    if version < OLDEST_VERSION {
        return Err(Hangup::Version {
            api: ApiKey::Produce,
            version,
        });
    }
    let request = wire::decode_produce(call.body.clone(), version, MAX_ENTRIES)?;
    let acks = request.acks;
    let mut batches = (request
        .topic_data
        .iter()
        .flat_map(|topic| &topic.partition_data))
    .filter_map(|partition| Batch::first(partition.records.as_ref()?).ok());
    // A few compressed bytes can be much work.
    let mut responses = if batches.any(|batch| batch.header.codec() != Ok(Codec::None)) {
        let append = move |engine: &Engine| append_all(engine, request);
        call.blocking(&call.shared.decompressing, append).await?
    } else {
        append_all(call.engine, request)
    };

    let mut partitions = (responses.iter_mut()).flat_map(|topic| &mut topic.partition_responses);
    if acks == 0 {
        // Closing the connection is the only way to tell such a producer.
        return match partitions.find(|partition| partition.error_code != 0) {
            Some(failed) => {
                let reason = failed.error_message.take().unwrap_or_default();
                Err(engine::Error::new(failed.error_code.into(), reason).into())
            }
            None => Ok(Reply::default()),
        };
    }
    if let Err(error) = call.engine.settled().await {
        call.engine.complain(&error);
        for partition in partitions.filter(|partition| partition.error_code == 0) {
            *partition = refusal(partition.index, error.clone());
        }
    }
    call.reply(&ProduceResponseData::default().with_responses(responses))
}

fn append_all(engine: &Engine, request: ProduceRequestData) -> Vec<TopicProduceResponse> {
    let append_topic = |data: TopicProduceData| {
        let topic = match request.acks {
            -1..=1 => engine.existing_topic(data.name.as_str()),
            _ => Err(engine::Error::new(
                ErrorCode::InvalidRequiredAcks,
                "acks must be 0, 1 or all",
            )),
        };
        let append_partition = |data: &PartitionProduceData| {
            (topic.clone().and_then(|topic| append(engine, &topic, data))).unwrap_or_else(|error| {
                engine.complain(&error);
                refusal(data.index, error)
            })
        };
        TopicProduceResponse::default()
            .with_partition_responses(data.partition_data.iter().map(append_partition).collect())
            .with_name(data.name)
    };
    request.topic_data.into_iter().map(append_topic).collect()
}

fn append(
    engine: &Engine,
    topic: &Topic,
    data: &PartitionProduceData,
) -> Result<PartitionProduceResponse, engine::Error> {
    let appended = engine.append_foreign(
        topic,
        data.index,
        data.records.as_deref().unwrap_or_default(),
    )?;
    Ok(PartitionProduceResponse {
        index: data.index,
        base_offset: appended.offset,
        log_append_time_ms: appended.time.map_or(-1, |time| time.0),
        log_start_offset: topic.log(data.index)?.bounds().start,
        ..Default::default()
    })
}

fn refusal(index: i32, error: engine::Error) -> PartitionProduceResponse {
    let outcome = Err::<(), _>(error);
    PartitionProduceResponse {
        index,
        base_offset: -1,
        error_code: code(&outcome),
        error_message: message(&outcome),
        ..Default::default()
    }
}
