//! Request counts, moves, silence and nonsense, on the mock.

use std::time::Duration;

use lagtop_common::{
    model::{Isolation, Snapshot, Timestamp, TopicPartition, Unknown},
    testing::{relay, waiting::eventually},
    wire::ApiKey,
};
use tokio::{io::AsyncWriteExt, net::TcpListener};

use super::{
    mock::Mock,
    replies::{COMMITTED, LOG_END},
};
use crate::cluster::{
    Cluster, CommitMode, ErrorKind, NewOffset, Read, Scope,
    remote::{Properties, Remote},
};

pub async fn poll(remote: &Remote) -> Snapshot {
    remote.snapshot(&Scope::default()).await.unwrap()
}

pub fn is_whole(snapshot: &Snapshot, groups: usize) -> bool {
    let bounds = &snapshot.topics["t"].partitions;
    snapshot.gaps.is_empty()
        && snapshot.groups.len() == groups
        && bounds
            .iter()
            .all(|bounds| bounds.as_ref().is_ok_and(|bounds| bounds.end == LOG_END))
        && snapshot.groups.iter().all(|group| {
            let commits = group
                .commits
                .iter()
                .map(|commit| (commit.partition.partition, commit.offset));
            group.members.len() == 1
                && commits.eq((0..bounds.len() as i32).map(|number| (number, COMMITTED)))
        })
}

pub fn rewind() -> [NewOffset; 1] {
    [NewOffset {
        partition: TopicPartition::new("t", 0),
        offset: 0,
        metadata: None,
    }]
}

#[tokio::test]
async fn more_groups_cost_no_more_requests() {
    let mut counts = Vec::new();
    for groups in [1_200, 7_500] {
        let mock = Mock::start(3, groups).await;
        let remote = mock.client().await;
        assert!(is_whole(&poll(&remote).await, groups));
        let world = mock.world.lock();
        let [connections, metadata] =
            [ApiKey::ApiVersions, ApiKey::Metadata].map(|key| world.count(key));
        assert!(metadata <= connections + 1);
        counts.push(world.seen.len() - connections - metadata);
    }
    // For each broker a listing, a describe, four OffsetFetch and three ListOffsets.
    assert_eq!(counts, [3 * 9; 2]);
}

#[tokio::test]
async fn checking_the_cluster_costs_a_read_no_round_trip() {
    let mock = Mock::start(1, 1).await;
    assert!(is_whole(&poll(&mock.client().await).await, 1));
    let opening = [
        (ApiKey::ApiVersions, false),
        (ApiKey::Metadata, true),
        (ApiKey::Metadata, false),
    ];
    assert_eq!(mock.world.lock().seen[..3], opening);
}

#[tokio::test]
async fn a_group_that_is_left_out_costs_no_request() {
    let mock = Mock::start(3, 300).await;
    let remote = mock.client().await;
    let mut scope = Scope::default();
    scope.filter.ignoring.push("g*".parse().unwrap());
    assert!(is_whole(&remote.snapshot(&scope).await.unwrap(), 0));
    let asked = [
        ApiKey::OffsetFetch,
        ApiKey::DescribeGroups,
        ApiKey::FindCoordinator,
    ];
    assert_eq!(asked.map(|key| mock.world.lock().count(key)), [0; 3]);
    // One that was watched a moment ago does not linger.
    assert!(is_whole(&poll(&remote).await, 300));
    scope.filter.named.push("g7".into());
    assert!(is_whole(&remote.snapshot(&scope).await.unwrap(), 1));
}

#[tokio::test]
async fn replies_that_are_too_large_are_asked_for_in_parts() {
    let mock = Mock::start(1, 400).await;
    let hang_up_on_large = |key, frame: &mut Vec<u8>, _| {
        if matches!(key, ApiKey::OffsetFetch | ApiKey::DescribeGroups) && frame.len() > 1_000 {
            frame.clear();
        }
    };
    mock.world.lock().tamper = Some(Box::new(hang_up_on_large));
    assert!(is_whole(&poll(&mock.client().await).await, 400));
    assert!(mock.world.lock().count(ApiKey::OffsetFetch) > 40);
}

#[tokio::test]
async fn a_broker_that_cannot_batch_gets_its_requests_pipelined() {
    let mock = Mock::start(1, 50).await;
    let old = relay::start(&mock.address(), &[(ApiKey::OffsetFetch, 7)]).await;
    let properties = Properties::default().with_timeout(Duration::from_secs(60));
    let remote = Remote::open(Some(&old), &properties).await.unwrap();
    assert!(is_whole(&poll(&remote).await, 50));
    let world = mock.world.lock();
    let with_more_behind = world
        .seen
        .iter()
        .filter(|seen| **seen == (ApiKey::OffsetFetch, true));
    assert_eq!(
        (world.count(ApiKey::OffsetFetch), with_more_behind.count()),
        (50, 49)
    );
}

#[tokio::test]
async fn a_move_in_the_middle_of_a_poll_is_followed() {
    let mock = Mock::start(3, 6).await;
    let remote = mock.client().await;
    for key in [
        ApiKey::OffsetFetch,
        ApiKey::DescribeGroups,
        ApiKey::ListOffsets,
        ApiKey::ListGroups,
    ] {
        assert!(is_whole(&poll(&remote).await, 6));
        mock.world.lock().move_before = Some(key);
        assert!(is_whole(&poll(&remote).await, 6), "moved before {key:?}");
    }
}

#[tokio::test]
async fn an_end_behind_a_commit_is_read_again() {
    let mock = Mock::start(1, 1).await;
    mock.world.lock().stale_ends = vec![COMMITTED - 1; 3];
    assert!(is_whole(&poll(&mock.client().await).await, 1));
}

#[tokio::test]
async fn a_frozen_broker_costs_its_own_rows_and_is_then_left_alone_until_it_answers() {
    let mock = Mock::start(3, 3).await;
    let remote = mock.client_with(Duration::from_secs(2)).await;
    assert!(is_whole(&poll(&remote).await, 3));

    // The bootstrap broker, and the one that last gave the metadata.
    mock.world.lock().frozen.insert(0);
    poll(&remote).await;
    mock.world.lock().seen.clear();
    let snapshot = poll(&remote).await;
    assert_eq!(mock.world.lock().count(ApiKey::ListGroups), 2);
    let is_silent = |why: Option<&Unknown>| {
        why.is_some_and(|why| why.to_string().contains("did not answer within 2s"))
    };
    let groups = snapshot
        .groups
        .iter()
        .map(|group| is_silent(group.unknown.as_ref()));
    let partitions = snapshot.topics["t"]
        .partitions
        .iter()
        .map(|bounds| is_silent(bounds.as_ref().err()));
    assert_eq!(Vec::from_iter(groups), [true, false, false]);
    assert_eq!(Vec::from_iter(partitions), [true, false, false]);
    assert!(snapshot.gaps[0].starts_with("broker 0 at 127.0.0.1:"));

    mock.world.lock().frozen.clear();
    eventually("the rows to return", async || {
        is_whole(&poll(&remote).await, 3).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_throttled_client_holds_its_requests() {
    let mock = Mock::start(1, 1).await;
    mock.world.lock().throttle_ms = 200_000;
    let error = mock
        .client()
        .await
        .snapshot(&Scope::default())
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("is throttling lagtop"),
        "{error}"
    );
    assert_eq!(mock.world.lock().count(ApiKey::ListGroups), 0);

    mock.world.lock().throttle_ms = 20;
    assert!(is_whole(&poll(&mock.client().await).await, 1));
}

#[tokio::test]
async fn a_broker_of_another_cluster_is_neither_read_nor_changed() {
    let mock = Mock::start(2, 2).await;
    mock.world.lock().strangers.insert(1);
    let remote = mock.client().await;
    let snapshot = poll(&remote).await;
    let names_both = |why: String| why.contains("to cluster theirs, not to cluster ours");
    let topic = &snapshot.topics["t"];
    assert!(topic.bounds(0).is_ok() && names_both(topic.bounds(1).unwrap_err().to_string()));
    assert_eq!(topic.placements[1].leader, Some(1));
    assert!(snapshot.group("g1").is_none() && names_both(snapshot.gaps[0].clone()));

    let refused = remote
        .commit(&"g1".into(), &rewind(), CommitMode::Evicting)
        .await;
    assert_eq!(refused.unwrap_err().kind, ErrorKind::WrongCluster);
    remote.forbid_changes_to("ours".into(), "guarded".into());
    let refused = remote
        .commit(&"g0".into(), &rewind(), CommitMode::Evicting)
        .await;
    assert_eq!(refused.unwrap_err().to_string(), "guarded");
    let world = mock.world.lock();
    assert_eq!(
        world.count(ApiKey::LeaveGroup) + world.count(ApiKey::OffsetCommit),
        0
    );
}

fn first_records(topic: &str) -> Read {
    Read {
        partition: TopicPartition::new(topic, 0),
        from: 0,
        max_records: 9,
        max_bytes: 999,
        whole_batch: true,
        with_contents: true,
    }
}

#[tokio::test]
async fn a_fetch_quota_holds_up_no_poll() {
    let mock = Mock::start(1, 1).await;
    mock.world.lock().fetch_throttle_ms = 200_000;
    let (remote, reads) = (mock.client().await, [first_records("t")]);
    for _ in 0..2 {
        let answers = remote.read(&reads, Isolation::ReadUncommitted).await;
        let why = answers.unwrap().remove(0).unwrap_err();
        assert!(why.to_string().contains("is throttling lagtop"), "{why}");
        assert!(is_whole(&poll(&remote).await, 1));
    }
    assert_eq!(mock.world.lock().count(ApiKey::Fetch), 1);
}

#[tokio::test]
async fn a_partition_that_a_reply_left_empty_is_asked_for_again() {
    let mock = Mock::start(1, 1).await;
    let remote = mock.client().await;
    for (whole_batch, records) in [(true, 2), (false, 1)] {
        let reads = ["t", "__consumer_offsets"].map(|topic| Read {
            whole_batch,
            with_contents: true,
            ..first_records(topic)
        });
        let answers = remote.read(&reads, Isolation::ReadUncommitted).await;
        let found = answers.unwrap().into_iter().map(|it| it.unwrap().records);
        assert_eq!(found.flatten().count(), records);
    }
}

#[tokio::test]
async fn an_eviction_and_its_commit_leave_together() {
    let mock = Mock::start(1, 1).await;
    let outcomes = mock
        .client()
        .await
        .commit(&"g0".into(), &rewind(), CommitMode::Evicting)
        .await;
    assert_eq!(outcomes.unwrap()[0].result, Ok(()));
    assert!(mock.world.lock().seen.ends_with(&[
        (ApiKey::DescribeGroups, false),
        (ApiKey::LeaveGroup, true),
        (ApiKey::OffsetFetch, true),
        (ApiKey::OffsetCommit, true),
        (ApiKey::OffsetFetch, false),
    ]));
}

#[tokio::test]
async fn a_commit_follows_its_coordinator_but_is_not_repeated_when_the_answer_is_lost() {
    let mock = Mock::start(2, 1).await;
    let (remote, group) = (mock.client().await, "g0".into());
    mock.world.lock().move_before = Some(ApiKey::OffsetFetch);
    let outcomes = remote
        .commit(&group, &rewind(), CommitMode::Stopped)
        .await
        .unwrap();
    assert_eq!(outcomes[0].result, Ok(()));
    assert_eq!(mock.world.lock().count(ApiKey::OffsetCommit), 2);

    mock.world.lock().tamper = Some(Box::new(|key, frame, _| {
        frame.retain(|_| key != ApiKey::OffsetCommit)
    }));
    let error = remote
        .commit(&group, &rewind(), CommitMode::Stopped)
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("may or may not have been made"),
        "{error}"
    );
    assert_eq!(mock.world.lock().count(ApiKey::OffsetCommit), 3);
}

#[tokio::test]
async fn another_service_on_the_port_is_named() {
    for (greeting, cause) in [
        (&b"HTTP/1.1 400 Bad Request\r\n\r\n"[..], "is a web server"),
        (b"SSH-2.0-OpenSSH\r\n", "does not speak Kafka's protocol"),
        (b"\0\0\0\x04????", "does not speak Kafka's protocol"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let remote = Remote::open(Some(&address), &Properties::default())
            .await
            .unwrap();
        let greet = async {
            let (mut socket, _) = listener.accept().await.unwrap();
            socket.write_all(greeting).await.unwrap();
            socket
        };
        let scope = Scope::default();
        let (_socket, outcome) = tokio::join!(greet, remote.snapshot(&scope));
        assert!(outcome.unwrap_err().to_string().contains(cause));
    }
}

#[tokio::test]
async fn nonsense_in_any_reply_is_survived() {
    let seeds = if std::env::var_os("LAGTOP_LONG").is_some() {
        20_000
    } else {
        300
    };
    let mock = Mock::start(2, 3).await;
    let partition = TopicPartition::new("t", 0);
    let read = [first_records("t")];
    let (mut whole, mut damaged) = (0, 0);
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        mock.world.lock().tamper = Some(Box::new(move |_, frame, kept| {
            while frame.len() > kept && random.u8(..6) == 0 {
                let at = random.usize(kept..frame.len());
                match random.u8(..8) {
                    0 => frame.truncate(at),
                    1 => frame.insert(at, random.u8(..)),
                    2..5 => frame[at] = [0, 1, 0x7f, 0xff][random.usize(..4)],
                    _ => frame[at] = random.u8(..),
                }
            }
        }));
        let remote = mock.client_with(Duration::from_millis(100)).await;
        match remote.snapshot(&Scope::default()).await {
            Ok(snapshot) if snapshot.topics.contains_key("t") && is_whole(&snapshot, 3) => {
                whole += 1
            }
            Ok(snapshot) => {
                damaged += 1;
                assert!(
                    snapshot.groups.is_sorted_by(|a, b| a.id < b.id),
                    "seed {seed}"
                );
                for group in &snapshot.groups {
                    assert!(
                        group.commits.is_sorted_by(|a, b| a.partition < b.partition),
                        "seed {seed}"
                    );
                }
                for bounds in snapshot
                    .topics
                    .values()
                    .flat_map(|topic| &topic.partitions)
                    .flatten()
                {
                    assert!(
                        (0..=bounds.end).contains(&bounds.start) && bounds.stable <= bounds.end,
                        "seed {seed}"
                    );
                }
            }
            Err(_) => {}
        }
        let answered = [
            remote
                .read(&read, Isolation::ReadCommitted)
                .await
                .map(|all| all.len()),
            remote
                .offsets_at(std::slice::from_ref(&partition), Timestamp(1))
                .await
                .map(|all| all.len()),
            remote
                .commit(&"g0".into(), &rewind(), CommitMode::Evicting)
                .await
                .map(|all| all.len()),
        ];
        assert!(
            answered.iter().flatten().all(|count| *count == 1),
            "seed {seed}"
        );
        mock.world.lock().seen.clear();
    }
    assert!(whole > 0 && damaged > 0, "{whole} whole, {damaged} damaged");
}
