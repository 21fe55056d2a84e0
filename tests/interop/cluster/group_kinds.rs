//! Groups that are not plain consumers, joined by hand so that no Connect or Streams runtime is needed.

use bytes::Bytes;
use kacrab_protocol::generated::*;
use serde_json::{Value, json};

use super::{
    by_hand::{ask, text},
    scene::{Scene, column, find},
};
use crate::{
    kafka::{Kafka, unique},
    support::wait_for,
};

/// A topic with five records, on a broker whose coordinator is up.
fn scene() -> (Scene, String, String) {
    let (scene, topic) = (Scene::new(Kafka::Latest.address()), unique("kinds"));
    scene.topic(&topic, 1);
    scene.produce(&topic, &[5]);
    scene.commit(&unique("kinds"), &topic, &[0]);
    (scene, topic, unique("kinds"))
}

/// A lone member whose subscription and assignment are gibberish.
fn join_classic(scene: &Scene, group: &str, protocol_type: &str) {
    let payload = Bytes::from_static(b"\x00\x09\x7f\xff\xff\xff");
    let protocol = JoinGroupRequestProtocol::default()
        .with_name(text("own"))
        .with_metadata(payload.clone());
    let join = JoinGroupRequestData::default()
        .with_group_id(text(group))
        .with_session_timeout_ms(300_000)
        .with_protocol_type(text(protocol_type))
        .with_protocols(vec![protocol]);
    let joined = JoinGroupResponseData::read(
        &mut ask(scene, ApiKey::JoinGroup, 0, |body, version| {
            join.write(body, version)
        }),
        0,
    )
    .unwrap();
    let assignment = SyncGroupRequestAssignment::default()
        .with_member_id(joined.member_id.clone())
        .with_assignment(payload);
    let sync = SyncGroupRequestData::default()
        .with_group_id(text(group))
        .with_generation_id(joined.generation_id)
        .with_member_id(joined.member_id)
        .with_assignments(vec![assignment]);
    let synced = SyncGroupResponseData::read(
        &mut ask(scene, ApiKey::SyncGroup, 0, |body, version| {
            sync.write(body, version)
        }),
        0,
    )
    .unwrap();
    assert_eq!(synced.error_code, 0);
}

/// The group's report, which must be the same whether it was listed or asked for by name.
fn labelled(scene: &Scene, group: &str, kind: &str) -> Value {
    let named = scene.report(group, &[]);
    let everything = scene
        .home
        .run(&["lag", "-b", &scene.address, "--format", "json"])
        .json();
    assert_eq!(find(&everything, group), Some(&named));
    assert_eq!(
        json!([named["type"], named["members"], named["error"]]),
        json!([kind, 1, null])
    );
    named
}

#[test]
fn a_malformed_payload_costs_only_the_owner() {
    let (scene, topic, group) = scene();
    scene.commit(&group, &topic, &[2]);
    join_classic(&scene, &group, "consumer");
    let report = labelled(&scene, &group, "classic");
    assert_eq!(
        (&report["lag"], column(&report, "client_id")),
        (&json!(3), json!([null]))
    );
}

#[test]
fn connect_and_unheard_of_protocols_are_labelled() {
    let (scene, ..) = scene();
    for protocol_type in ["connect", "sr"] {
        let group = unique("kinds");
        join_classic(&scene, &group, protocol_type);
        assert_eq!(
            labelled(&scene, &group, protocol_type)["partitions"],
            json!([])
        );
    }
}

#[test]
fn a_streams_group_owns_the_source_partitions_of_its_tasks() {
    use streams_group_heartbeat_request::{Subtopology, Topology};
    let (scene, topic, group) = scene();
    scene.commit(&group, &topic, &[1]);
    let subtopology = Subtopology::default()
        .with_subtopology_id(text("0"))
        .with_source_topics(vec![text(&topic)]);
    let heartbeat = StreamsGroupHeartbeatRequestData::default()
        .with_group_id(text(&group))
        .with_member_id(text("member"));
    let mut request = heartbeat
        .clone()
        .with_rebalance_timeout_ms(300_000)
        .with_process_id(Some(text("process")))
        .with_topology(Some(Box::new(
            Topology::default().with_subtopologies(vec![subtopology]),
        )))
        .with_active_tasks(Some(Vec::new()))
        .with_standby_tasks(Some(Vec::new()))
        .with_warmup_tasks(Some(Vec::new()));
    wait_for("a task", || {
        let mut reply = ask(&scene, ApiKey::StreamsGroupHeartbeat, 0, |body, version| {
            request.write(body, version)
        });
        let reply = StreamsGroupHeartbeatResponseData::read(&mut reply, 0).unwrap();
        assert_eq!(reply.error_code, 0, "{reply:?}");
        request = heartbeat.clone().with_member_epoch(reply.member_epoch);
        reply.active_tasks.filter(|tasks| !tasks.is_empty())
    });
    let report = labelled(&scene, &group, "streams");
    assert_eq!(
        (&report["lag"], column(&report, "client_id")),
        (&json!(4), json!(["by-hand"]))
    );
}
