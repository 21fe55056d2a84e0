//! Runs the contract against each backend.

use std::sync::Arc;

use lagtop_broker::{
    engine::{Engine, Options},
    server::{ListenOptions, Listener, Server},
};
use lagtop_client::cluster::remote::{Properties, Remote};
use lagtop_common::{
    testing::{relay, waiting::PATIENCE},
    wire::ApiKey,
};

use super::contract::{Subject, holds_for};
use crate::cli::embedded::Embedded;

const BOTH_PROTOCOLS: &[&str] = &["classic", "consumer"];

/// The newest versions of Kafka 2.4, the oldest release with every request that lagtop sends.
const KAFKA_2_4: &[(ApiKey, i16)] = &[
    (ApiKey::Metadata, 9),
    (ApiKey::ListGroups, 3),
    (ApiKey::DescribeGroups, 5),
    (ApiKey::FindCoordinator, 3),
    (ApiKey::OffsetFetch, 6),
    (ApiKey::OffsetCommit, 8),
    (ApiKey::ListOffsets, 5),
    (ApiKey::Fetch, 11),
    (ApiKey::Produce, 8),
    (ApiKey::LeaveGroup, 4),
    (ApiKey::CreateTopics, 5),
    (ApiKey::DeleteTopics, 4),
    (ApiKey::DescribeConfigs, 2),
    (ApiKey::ConsumerGroupDescribe, -1),
    (ApiKey::StreamsGroupDescribe, -1),
    (ApiKey::ShareGroupDescribe, -1),
];

/// The oldest version of each request that lagtop speaks.
const OLDEST: &[(ApiKey, i16)] = &[
    (ApiKey::Metadata, 4),
    (ApiKey::ListGroups, 0),
    (ApiKey::DescribeGroups, 0),
    (ApiKey::FindCoordinator, 0),
    (ApiKey::OffsetFetch, 2),
    (ApiKey::OffsetCommit, 2),
    (ApiKey::ListOffsets, 2),
    (ApiKey::Fetch, 4),
    (ApiKey::Produce, 3),
    (ApiKey::LeaveGroup, 3),
    (ApiKey::CreateTopics, 2),
    (ApiKey::DeleteTopics, 1),
    (ApiKey::DeleteGroups, 0),
    (ApiKey::DescribeConfigs, 1),
    (ApiKey::DescribeLogDirs, 1),
    (ApiKey::ConsumerGroupDescribe, 0),
];

async fn over_the_wire(
    address: String,
    ceilings: relay::Ceilings,
    protocols: &'static [&str],
) -> Subject {
    let properties = Properties::default().with_timeout(PATIENCE);
    let relay = relay::start(&address, ceilings).await;
    let cluster = Arc::new(Remote::open(Some(&relay), &properties).await.unwrap());
    Subject {
        cluster,
        address,
        protocols,
    }
}

/// An engine that is listening, in a folder that goes with it.
pub struct OwnEngine {
    pub engine: Arc<Engine>,
    server: Server,
    _folder: tempfile::TempDir,
}

impl OwnEngine {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut options = Options::new(folder.path().join("data"));
        options
            .settings
            .set("group.initial.rebalance.delay.ms", "0")
            .unwrap();
        let engine = Engine::open(options).unwrap();
        let listen = ListenOptions {
            listen: "127.0.0.1:0".into(),
            allow_remote: false,
            advertise: None,
        };
        let server = Listener::bind(&listen).unwrap().serve(engine.clone());
        Self {
            engine,
            server,
            _folder: folder,
        }
    }

    pub fn address(&self) -> String {
        self.server.address().to_string()
    }
}

// Several threads, because librdkafka's calls block the one that runs the test.
#[tokio::test(flavor = "multi_thread")]
async fn the_contract_holds_in_the_engines_own_process() {
    let own = OwnEngine::start();
    let cluster = Arc::new(Embedded::new(own.engine.clone()).advertising(Some(own.address())));
    holds_for(Subject {
        cluster,
        address: own.address(),
        protocols: BOTH_PROTOCOLS,
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_contract_holds_on_our_own_server() {
    for ceilings in [&[], OLDEST] {
        let own = OwnEngine::start();
        holds_for(over_the_wire(own.address(), ceilings, BOTH_PROTOCOLS).await).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broker_that_cannot_evict_or_delete_offsets_is_known_for_it() {
    const KAFKA_2_3: &[(ApiKey, i16)] = &[(ApiKey::LeaveGroup, 2), (ApiKey::OffsetDelete, -1)];
    for (ceilings, is_unable) in [(&[][..], false), (KAFKA_2_3, true)] {
        let own = OwnEngine::start();
        let subject = over_the_wire(own.address(), ceilings, BOTH_PROTOCOLS).await;
        let unable = subject.cluster.inabilities().await.unwrap();
        assert_eq!([unable.to_evict, unable.to_delete_offsets], [is_unable; 2]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broker_that_cannot_describe_transactions_is_named() {
    let own = OwnEngine::start();
    own.engine.topic_or_create("orders").unwrap();
    let ceilings = &[(ApiKey::DescribeProducers, -1)];
    let subject = over_the_wire(own.address(), ceilings, BOTH_PROTOCOLS).await;
    let found = subject.cluster.open_transactions(&[super::orders()]).await;
    let why = found.unwrap().remove(0).unwrap_err().to_string();
    assert!(why.ends_with("which came with Kafka 3.0"), "{why}");
}

fn kafka(variable: &str) -> String {
    std::env::var(variable).expect("tests/interop/run sets this")
}

#[tokio::test]
#[ignore = "needs Apache Kafka: run tests/interop/run"]
async fn the_contract_holds_on_kafka() {
    holds_for(over_the_wire(kafka("LAGTOP_KAFKA"), &[], BOTH_PROTOCOLS).await).await;
}

#[tokio::test]
#[ignore = "needs Apache Kafka: run tests/interop/run"]
async fn the_contract_holds_on_kafka_4_0() {
    holds_for(over_the_wire(kafka("LAGTOP_OLD_KAFKA"), &[], BOTH_PROTOCOLS).await).await;
}

#[tokio::test]
#[ignore = "needs Apache Kafka: run tests/interop/run"]
async fn the_contract_holds_on_kafka_capped_at_2_4() {
    holds_for(over_the_wire(kafka("LAGTOP_OLD_KAFKA"), KAFKA_2_4, &["classic"]).await).await;
}

#[tokio::test]
#[ignore = "needs Apache Kafka: run tests/interop/run"]
async fn the_contract_holds_on_kafka_capped_at_the_oldest_versions() {
    holds_for(over_the_wire(kafka("LAGTOP_KAFKA"), OLDEST, BOTH_PROTOCOLS).await).await;
}
