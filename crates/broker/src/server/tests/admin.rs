//! Negotiation, metadata and the topic requests, in every version that is advertised.

use super::*;

#[tokio::test]
async fn too_new_an_api_versions_request_is_answered_in_version_0() {
    let broker = Broker::new(false);
    let mut request = frame(&ApiVersionsRequestData::default(), 3);
    request[7] = 99;
    let reply = broker.send(&request).await.unwrap().split_off(4);
    let response = wire::decode_response::<ApiVersionsRequestData>(reply, 0).unwrap();
    assert_eq!(
        (response.error_code, response.api_keys[0].api_key),
        (35, 18)
    );
}

#[tokio::test]
async fn metadata_creates_a_topic_only_when_the_client_allows() {
    let broker = Broker::new(false);
    for version in versions::<MetadataRequestData>() {
        let request = metadata(&format!("topic{version}"));
        if version >= 4 {
            let response = broker
                .ask(
                    &request.clone().with_allow_auto_topic_creation(false),
                    version,
                )
                .await;
            assert_eq!(response.topics[0].error_code, 3);
        }
        let response = broker.ask(&request, version).await;
        assert_eq!(
            response.topics[0].partitions[0].leader_id,
            response.brokers[0].node_id
        );
        let none = MetadataRequestData::default().with_topics(Some(Vec::new()));
        assert_eq!(
            broker.ask(&none, version).await.topics.is_empty(),
            version > 0
        );
    }
}

#[tokio::test]
async fn the_broker_describes_itself() {
    let broker = Broker::new(false);
    for version in versions::<FindCoordinatorRequestData>() {
        let keys = if version >= 4 {
            vec![string("billing")]
        } else {
            Vec::new()
        };
        let found = broker
            .ask(
                &FindCoordinatorRequestData::default().with_coordinator_keys(keys),
                version,
            )
            .await;
        assert_eq!(
            found.coordinators.first().map_or(found.port, |it| it.port),
            1
        );
    }
    for version in versions::<DescribeClusterRequestData>() {
        assert_eq!(
            broker
                .ask(&DescribeClusterRequestData::default(), version)
                .await
                .brokers
                .len(),
            1
        );
    }
    let size = broker
        .produce(1, batch(Builder::new(), 5, 100))
        .await
        .base_offset
        + batch(Builder::new(), 5, 100).len() as i64;
    for version in versions::<DescribeLogDirsRequestData>() {
        let all = DescribeLogDirsRequestData::default().with_topics(None);
        let topics = broker.ask(&all, version).await.results.remove(0).topics;
        assert_eq!(topics.last().unwrap().partitions[1].partition_size, size);
    }
    for version in versions::<OffsetForLeaderEpochRequestData>() {
        let partition = OffsetForLeaderPartition::default().with_partition(1);
        let topic = OffsetForLeaderTopic::default()
            .with_topic(string("orders"))
            .with_partitions(vec![partition]);
        let request = OffsetForLeaderEpochRequestData::default().with_topics(vec![topic]);
        assert_eq!(
            broker.ask(&request, version).await.topics[0].partitions[0].end_offset,
            1
        );
    }
}

#[tokio::test]
async fn topics_are_created_grown_and_deleted() {
    let broker = Broker::new(false);
    for version in versions::<CreateTopicsRequestData>() {
        for (validate_only, code) in [(true, 0), (false, 0), (false, 36)] {
            let request = create_topic("new").with_validate_only(validate_only);
            assert_eq!(
                broker.ask(&request, version).await.topics[0].error_code,
                code
            );
        }
        for (count, code) in [(3, 0), (3, 37)] {
            let topic = CreatePartitionsTopic::default()
                .with_name(string("new"))
                .with_count(count);
            let request = CreatePartitionsRequestData::default().with_topics(vec![topic]);
            assert_eq!(
                broker.ask(&request, version % 4).await.results[0].error_code,
                code
            );
        }
        let id = wire::uuid(broker.shared.engine.topic("new").unwrap().id);
        let request = match version - 1 {
            6 => DeleteTopicsRequestData::default().with_topics(vec![
                DeleteTopicState::default()
                    .with_name(None)
                    .with_topic_id(id),
            ]),
            _ => DeleteTopicsRequestData::default().with_topic_names(vec![string("new")]),
        };
        assert_eq!(
            broker.ask(&request, version - 1).await.responses[0].error_code,
            0
        );
    }
}

#[tokio::test]
async fn records_are_deleted_up_to_the_log_end_at_most() {
    let broker = Broker::new(false);
    for version in versions::<DeleteRecordsRequestData>() {
        let end = broker
            .produce(0, batch(Builder::new(), 5, 1))
            .await
            .base_offset
            + 1;
        for (offset, expected) in [(end + 1, (1, -1)), (-1, (0, end)), (0, (0, end))] {
            let partition = DeleteRecordsPartition::default().with_offset(offset);
            let topic = DeleteRecordsTopic::default()
                .with_name(string("orders"))
                .with_partitions(vec![partition]);
            let response = broker
                .ask(
                    &DeleteRecordsRequestData::default().with_topics(vec![topic]),
                    version,
                )
                .await;
            let answer = &response.topics[0].partitions[0];
            assert_eq!((answer.error_code, answer.low_watermark), expected);
        }
    }
}

#[tokio::test]
async fn topic_configs_are_changed_and_described() {
    use incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
    let broker = Broker::new(false);
    let steps = [
        (2, "compact", 0, "delete,compact"),
        (3, "delete", 0, "compact"),
        (0, "purge", 40, "compact"),
        (1, "", 0, "delete"),
    ];
    for ((operation, value, code, expected), version) in steps
        .into_iter()
        .zip(versions::<DescribeConfigsRequestData>())
    {
        let change = AlterableConfig::default()
            .with_name(string("cleanup.policy"))
            .with_config_operation(operation)
            .with_value(Some(string(value)));
        let resource = AlterConfigsResource::default()
            .with_resource_type(2)
            .with_resource_name(string("orders"))
            .with_configs(vec![change]);
        let request = IncrementalAlterConfigsRequestData::default().with_resources(vec![resource]);
        assert_eq!(
            broker.ask(&request, version % 2).await.responses[0].error_code,
            code
        );

        let resource = DescribeConfigsResource::default()
            .with_resource_type(2)
            .with_resource_name(string("orders"))
            .with_configuration_keys(Some(vec![string("cleanup.policy")]));
        let described = broker
            .ask(
                &DescribeConfigsRequestData::default().with_resources(vec![resource]),
                version,
            )
            .await;
        assert_eq!(
            described.results[0].configs[0].value,
            Some(string(expected))
        );
    }
}

#[tokio::test]
async fn a_small_request_for_a_large_reply_is_charged_before_the_reply_is_encoded() {
    let broker = Broker::new(false);
    let resource = |name: String| {
        broker.shared.engine.create_topic(&name, None, &[]).unwrap();
        DescribeConfigsResource::default()
            .with_resource_type(2)
            .with_resource_name(name.into())
    };
    let resources = (0..10).map(|number| resource(format!("topic{number}")));
    let request = DescribeConfigsRequestData::default().with_resources(resources.collect());
    let request = frame(&request, 4);

    let budget = &broker.shared.budget;
    let everything: Vec<_> = std::iter::from_fn(|| budget.claim(1 << 20).ok()).collect();
    assert!(matches!(
        broker.send(&request).await,
        Err(Hangup::OutOfMemory)
    ));
    drop(everything);
    // Once encoded, it is small enough to need no claim.
    assert!((1..32 << 10).contains(&broker.send(&request).await.unwrap().len()));
}
