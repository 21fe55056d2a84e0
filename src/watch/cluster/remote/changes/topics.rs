//! Creating and deleting topics.

use std::{slice, time::Duration};

use async_trait::async_trait;
use tokio::time::Instant;

use super::{Change, submit, verdict};
use crate::{
    common::{
        model::{TopicName, Unknown},
        wire,
        wire::{ErrorCode, messages::*},
    },
    watch::cluster::{
        NewTopic, Refusal,
        remote::{
            Remote,
            miss::{Miss, Right},
            net::Broker,
            topology::Destination,
        },
    },
};

const CLUSTER_DEFAULT: i16 = -1;
const MAX_WAIT_FOR_METADATA: Duration = Duration::from_secs(5);
const METADATA_CHECK_INTERVAL: Duration = Duration::from_millis(20);

pub struct CreateTopic<'a>(pub &'a NewTopic);

#[async_trait]
impl Change for CreateTopic<'_> {
    type Answer = ();

    fn destination(&self) -> Destination<'_> {
        Destination::Controller
    }

    async fn make(&self, broker: &Broker) -> Result<Result<(), Refusal>, Miss> {
        let new = self.0;
        let configs = new.configs.iter().map(|(name, value)| {
            CreatableTopicConfig::default()
                .with_name(wire::string(name))
                .with_value(Some(wire::string(value)))
        });
        let topic = CreatableTopic::default()
            .with_name(wire::string(&new.name))
            .with_num_partitions(new.partitions.unwrap_or(CLUSTER_DEFAULT.into()))
            .with_replication_factor(new.replication_factor.unwrap_or(CLUSTER_DEFAULT))
            .with_configs(configs.collect());
        let mut lease = broker.lease().await?.for_change();
        let request = CreateTopicsRequestData::default()
            .with_topics(vec![topic])
            .with_timeout_ms(lease.broker_timeout_ms());
        let reply = submit(&mut lease, &request).await?;
        let result = reply
            .topics
            .first()
            .ok_or_else(|| Miss::left_out().unconfirmed())?;
        verdict(
            Right::Create.check_topic(result.error_code, &new.name),
            result.error_message.as_ref(),
        )
    }
}

pub struct DeleteTopic<'a>(pub &'a TopicName);

#[async_trait]
impl Change for DeleteTopic<'_> {
    type Answer = ();

    fn destination(&self) -> Destination<'_> {
        Destination::Controller
    }

    async fn make(&self, broker: &Broker) -> Result<Result<(), Refusal>, Miss> {
        let mut lease = broker.lease().await?.for_change();
        let request = DeleteTopicsRequestData::default()
            .with_topic_names(vec![wire::string(self.0)])
            .with_timeout_ms(lease.broker_timeout_ms());
        let reply = submit(&mut lease, &request).await?;
        let result = reply
            .responses
            .first()
            .ok_or_else(|| Miss::left_out().unconfirmed())?;
        if result.error_code == ErrorCode::UnknownTopicOrPartition.code() {
            return Ok(Err(Refusal::Unknown(Unknown::Missing)));
        }
        verdict(
            Right::Delete.check_topic(result.error_code, self.0),
            result.error_message.as_ref(),
        )
    }
}

impl Remote {
    /// The controller answers before the brokers have heard, and the next command would not find its topic.
    pub(in crate::watch::cluster::remote) async fn await_metadata(
        &self,
        topic: &TopicName,
        exists: bool,
    ) {
        let deadline = Instant::now() + MAX_WAIT_FOR_METADATA;
        while let Ok(layouts) = self.refresh(Some(slice::from_ref(topic))).await
            && matches!(layouts.get(topic), Some(Err(Unknown::Missing))) == exists
            && Instant::now() < deadline
        {
            tokio::time::sleep(METADATA_CHECK_INTERVAL).await;
        }
    }
}
