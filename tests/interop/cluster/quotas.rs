//! A broker that throttles lagtop.

use rdkafka::producer::{BaseRecord, Producer};

use super::scene::Scene;
use crate::{
    kafka::{Kafka, Tool, unique},
    support::{PATIENCE, Server, http, wait_for},
};

#[test]
fn a_fetch_quota_costs_ages_and_never_gives_a_wrong_figure() {
    let (scene, name) = (Scene::new(Kafka::Latest.address()), unique("quota"));
    scene.topic(&name, 1);
    let (producer, large) = (scene.producer(None), vec![b'v'; 900_000]);
    let record = BaseRecord::<str, _>::to(&name).payload(&large);
    producer.send(record).unwrap();
    producer.flush(PATIENCE).unwrap();
    scene.commit(&name, &name, &[0]);
    let properties = scene.home.path().join("client.properties");
    std::fs::write(properties, format!("client.id={name}\n")).unwrap();
    let report = || scene.report(&name, &["--age", "--command-config", "client.properties"]);
    assert!(report()["partitions"][0]["age_seconds"].is_number());

    let quota = format!("--alter --client {name} --add-config consumer_byte_rate=1024");
    let configs = Tool("org.apache.kafka.tools.ConfigCommand");
    Kafka::Latest
        .run(configs, &scene.address, &Vec::from_iter(quota.split(' ')))
        .ok();
    // The broker now withholds the record and asks for minutes of silence.
    let throttled = wait_for("the quota to apply", || {
        Some(report()).filter(|report| report["partitions"][0]["age_seconds"].is_null())
    });
    assert_eq!(throttled["lag"], 1);

    let export = format!(
        "export -b {} --command-config client.properties --metrics 127.0.0.1:0 --interval 100ms",
        scene.address
    );
    let exporter = Server::start(scene.home.command(&Vec::from_iter(export.split(' '))));
    let metrics = wait_for("twenty polls", || {
        let metrics = http::get(&exporter.address, "/metrics")?;
        let polls = (metrics.lines()).find_map(|line| line.strip_prefix("lagtop_polls_total "))?;
        (polls.parse::<f64>().ok()? >= 20.0).then_some(metrics)
    });
    assert!(
        metrics.contains("lagtop_poll_failures_total 0"),
        "{metrics}"
    );

    let consume = ["consume", "-b", &scene.address, "--topic", &name];
    let more = ["--command-config", "client.properties"];
    (scene.home.run(&[&consume[..], &more].concat())).fails_with(1, "is throttling lagtop");
}
