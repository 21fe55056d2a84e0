//! Creating and deleting topics.

use std::{slice, time::Duration};

use async_trait::async_trait;
use lagtop_common::{
    model::{TopicName, Unknown},
    wire,
    wire::{ApiKey, ErrorCode, messages::*},
};
use tokio::time::Instant;

use super::{Change, submit, verdict};
use crate::cluster::{
    NewTopic, Refusal,
    remote::{
        Remote,
        miss::{Miss, Right},
        net::{Broker, Lease},
        topology::Destination,
    },
};

const CLUSTER_DEFAULT: i16 = -1;
/// Kafka 2.4, the first that takes `CLUSTER_DEFAULT`.
const FIRST_VERSION_WITH_DEFAULTS: i16 = 4;
const BROKER_RESOURCE: i8 = 4;
const USUAL_REPLICAS: usize = 3;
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
        let mut lease = broker.lease_for_change().await?;
        let (partitions, replicas) =
            match lease.supports(ApiKey::CreateTopics, FIRST_VERSION_WITH_DEFAULTS) {
                true => (CLUSTER_DEFAULT.into(), CLUSTER_DEFAULT),
                false => defaults(&mut lease).await?,
            };
        let topic = CreatableTopic::default()
            .with_name(wire::string(&new.name))
            .with_num_partitions(new.partitions.unwrap_or(partitions))
            .with_replication_factor(new.replication_factor.unwrap_or(replicas))
            .with_configs(configs.collect());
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

/// The partitions and replicas that this broker would give a topic, or the usual ones if it will not say.
async fn defaults(lease: &mut Lease<'_>) -> Result<(i32, i16), Miss> {
    let request = MetadataRequestData::default().with_topics(Some(Vec::new()));
    let cluster = lease.ask(&request).await?;
    // A broker describes only itself, and this one is the controller.
    let resource = DescribeConfigsResource::default()
        .with_resource_type(BROKER_RESOURCE)
        .with_resource_name(cluster.controller_id.to_string().into())
        .with_configuration_keys(None);
    let request = DescribeConfigsRequestData::default().with_resources(vec![resource]);
    let results = lease.ask(&request).await?.results;
    let setting = |name: &str| {
        let mut configs = results.iter().flat_map(|result| &result.configs);
        let config = configs.find(|config| config.name.as_str() == name)?;
        config.value.as_ref()?.as_str().parse::<i16>().ok()
    };
    let usual_replicas = cluster.brokers.len().min(USUAL_REPLICAS) as i16;
    Ok((
        setting("num.partitions").unwrap_or(1).into(),
        setting("default.replication.factor").unwrap_or(usual_replicas),
    ))
}

pub struct DeleteTopic<'a>(pub &'a TopicName);

#[async_trait]
impl Change for DeleteTopic<'_> {
    type Answer = ();

    fn destination(&self) -> Destination<'_> {
        Destination::Controller
    }

    async fn make(&self, broker: &Broker) -> Result<Result<(), Refusal>, Miss> {
        let mut lease = broker.lease_for_change().await?;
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
    pub(in crate::cluster::remote) async fn await_metadata(&self, topic: &TopicName, exists: bool) {
        let deadline = Instant::now() + MAX_WAIT_FOR_METADATA;
        while let Ok(layouts) = self.refresh(Some(slice::from_ref(topic))).await
            && matches!(layouts.get(topic), Some(Err(Unknown::Missing))) == exists
            && Instant::now() < deadline
        {
            tokio::time::sleep(METADATA_CHECK_INTERVAL).await;
        }
    }
}
