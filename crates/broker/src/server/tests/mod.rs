//! Requests go straight into a connection, as bytes, and replies are read with the codec.

mod admin;
mod fuzz;
mod records;

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use lagtop_common::{
    format::batch::Builder,
    model::Timestamp,
    testing::disk::SimulatedDisk,
    wire,
    wire::{Request, messages::*, string},
};
use tokio::io::AsyncReadExt;

use super::{
    Endpoint, Shared,
    connection::{self, Hangup, Peer},
};
use crate::engine::{Engine, Options};

struct Broker {
    shared: Shared,
    peer: Peer,
    disk: SimulatedDisk,
}

impl Broker {
    /// Has topic `orders`, of two partitions.
    fn new(sync_always: bool) -> Self {
        let disk = SimulatedDisk::new();
        let mut options = Options {
            disk: Arc::new(disk.clone()),
            background: false,
            ..Options::new("/data")
        };
        options.settings.sync_always = sync_always;
        let engine = Engine::open(options).unwrap();
        engine.create_topic("orders", Some(2), &[]).unwrap();
        let broker = Endpoint {
            host: "localhost".into(),
            port: 1,
        };
        let peer = Peer {
            host: "/127.0.0.1".into(),
            broker,
        };
        Self {
            shared: Shared::new(engine),
            peer,
            disk,
        }
    }

    /// Sends the bytes and leaves. Returns what came back.
    async fn send(&self, bytes: &[u8]) -> Result<Bytes, Hangup> {
        let mut replies = Vec::new();
        connection::serve(&self.shared, &self.peer, bytes, &mut replies).await?;
        Ok(replies.into())
    }

    async fn ask<R: Request>(&self, request: &R, version: i16) -> R::Response {
        let (mut client, server) = tokio::io::duplex(1 << 20);
        let frame = frame(request, version);
        let (silence, _kept_open) = tokio::io::duplex(1);
        let reply = async {
            let length = wire::read_length(&mut client, usize::MAX)
                .await
                .unwrap()
                .unwrap();
            wire::read_body(&mut client, length).await.unwrap()
        };
        let input = AsyncReadExt::chain(&frame[..], silence);
        tokio::select! {
            reply = reply => wire::decode_response::<R>(reply, version).unwrap(),
            ended = connection::serve(&self.shared, &self.peer, input, server) => {
                panic!("{:?} version {version}: {ended:?}", R::KEY)
            }
        }
    }

    async fn produce(&self, partition: i32, batch: Bytes) -> PartitionProduceResponse {
        let mut response = self.ask(&produce(partition, batch), 9).await;
        response.responses.remove(0).partition_responses.remove(0)
    }
}

fn versions<R: Request>() -> std::ops::RangeInclusive<i16> {
    super::api::find(R::KEY as i16).unwrap().versions.clone()
}

fn frame<R: Request>(request: &R, version: i16) -> BytesMut {
    let mut frame = BytesMut::new();
    wire::encode_request(&mut frame, request, version, 7, &string("test")).unwrap();
    frame
}

fn batch(mut builder: Builder, time: i64, value_bytes: usize) -> Bytes {
    builder.push(Timestamp(time), Some(b"key"), Some(&vec![7; value_bytes]));
    builder.finish()
}

fn produce(partition: i32, batch: Bytes) -> ProduceRequestData {
    let partition = PartitionProduceData::default()
        .with_index(partition)
        .with_records(Some(batch));
    let topic = TopicProduceData::default()
        .with_name(string("orders"))
        .with_partition_data(vec![partition]);
    ProduceRequestData::default()
        .with_acks(-1)
        .with_topic_data(vec![topic])
}

/// Reads each partition of `orders` from its offset, without waiting.
fn fetch(offsets: &[i64]) -> FetchRequestData {
    let partitions = offsets.iter().zip(0..).map(|(offset, index)| {
        fetch_request::FetchPartition::default()
            .with_partition(index)
            .with_fetch_offset(*offset)
            .with_partition_max_bytes(1 << 20)
    });
    let topic = fetch_request::FetchTopic::default()
        .with_topic(string("orders"))
        .with_partitions(partitions.collect());
    FetchRequestData::default().with_topics(vec![topic])
}

fn list_offsets(timestamps: &[i64]) -> ListOffsetsRequestData {
    let partitions = timestamps
        .iter()
        .map(|time| ListOffsetsPartition::default().with_timestamp(*time));
    let topic = ListOffsetsTopic::default()
        .with_name(string("orders"))
        .with_partitions(partitions.collect());
    ListOffsetsRequestData::default()
        .with_replica_id(-1)
        .with_topics(vec![topic])
}

fn metadata(name: &str) -> MetadataRequestData {
    let topic = MetadataRequestTopic::default().with_name(Some(string(name)));
    MetadataRequestData::default().with_topics(Some(vec![topic]))
}

fn create_topic(name: &str) -> CreateTopicsRequestData {
    let config = CreatableTopicConfig::default()
        .with_name(string("retention.ms"))
        .with_value(Some(string("5")));
    let topic = CreatableTopic::default()
        .with_name(string(name))
        .with_num_partitions(2)
        .with_replication_factor(-1)
        .with_configs(vec![config]);
    CreateTopicsRequestData::default().with_topics(vec![topic])
}
