//! What Kafka's own client does, on the mock.

use lagtop_common::{
    model::Unknown,
    wire::{ApiKey, ErrorCode},
};

use super::{
    faults::{is_whole, poll, rewind},
    mock::Mock,
};
use crate::cluster::{Cluster, CommitMode, Scope};

#[tokio::test]
async fn a_read_is_repeated_after_an_error_that_passes_and_a_change_is_not() {
    let mock = Mock::start(1, 2).await;
    let remote = mock.client().await;
    for error in [
        (ApiKey::ListOffsets, ErrorCode::RequestTimedOut),
        (ApiKey::ListOffsets, ErrorCode::ReplicaNotAvailable),
        (ApiKey::ListOffsets, ErrorCode::KafkaStorageError),
        (ApiKey::ListGroups, ErrorCode::CoordinatorLoadInProgress),
    ] {
        mock.world.lock().errors = vec![error; 4];
        assert!(is_whole(&poll(&remote).await, 2), "{error:?}");
        assert_eq!(mock.world.lock().errors, []);
    }

    mock.world.lock().errors = vec![(ApiKey::OffsetCommit, ErrorCode::RequestTimedOut)];
    let outcomes = (remote.commit(&"g0".into(), &rewind(), CommitMode::Stopped)).await;
    assert!(outcomes.unwrap()[0].result.is_err());
    assert_eq!(mock.world.lock().count(ApiKey::OffsetCommit), 1);
}

#[tokio::test]
async fn the_error_in_a_greeting_is_heeded() {
    let mock = Mock::start(1, 1).await;
    mock.world.lock().errors = vec![(ApiKey::ApiVersions, ErrorCode::UnsupportedVersion)];
    mock.client().await.inabilities().await.unwrap();
    assert_eq!(mock.world.lock().count(ApiKey::ApiVersions), 2);

    mock.world.lock().errors = vec![(ApiKey::ApiVersions, ErrorCode::InvalidRequest)];
    let error = mock.client().await.inabilities().await.unwrap_err();
    assert!(error.to_string().contains("error 42"), "{error}");
}

#[tokio::test]
async fn a_coordinator_is_dialled_where_it_was_said_to_be() {
    let mock = Mock::start(2, 2).await;
    let first = mock.world.lock().ports[0];
    mock.world.lock().advertised = vec![first];
    let scope = Scope {
        groups: Some(vec!["g1".into()]),
        ..Scope::default()
    };
    let snapshot = mock.client().await.snapshot(&scope).await.unwrap();
    let group = snapshot.group("g1").unwrap();
    assert_eq!((&group.unknown, group.commits.len()), (&None, 2));
}

#[tokio::test]
async fn a_denied_topic_is_not_asked_about_at_every_poll() {
    let mock = Mock::start(1, 1).await;
    mock.world.lock().denied.insert("secret".into(), 0);
    let remote = mock.client().await;
    let scope = Scope {
        topics: Some(vec!["secret".into()]),
        ..Scope::default()
    };
    for _ in 0..3 {
        let snapshot = remote.snapshot(&scope).await.unwrap();
        assert!(matches!(
            snapshot.unknown_topics["secret"],
            Unknown::Denied(_)
        ));
    }
    assert_eq!(mock.world.lock().denied["secret"], 1);
}
