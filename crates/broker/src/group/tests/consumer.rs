use ErrorCode::{
    FencedInstanceId, FencedMemberEpoch, GroupIdNotFound, InconsistentGroupProtocol,
    InvalidRegularExpression, InvalidRequest, StaleMemberEpoch, UnknownMemberId,
    UnreleasedInstanceId, UnsupportedAssignor, UnsupportedVersion,
};
use lagtop_common::model::{GroupKind, GroupState};

use super::*;

fn heartbeat(name: &str, epoch: i32) -> ConsumerHeartbeat {
    ConsumerHeartbeat {
        group: group(),
        member: name.into(),
        client: client(name),
        epoch,
        ..ConsumerHeartbeat::default()
    }
}

fn member(name: &str, generation: i32) -> Caller {
    Caller {
        member: name.into(),
        generation,
        ..outsider()
    }
}

impl Rig {
    /// The member's epoch, and the numbers of its partitions if it is told them.
    fn told(&mut self, request: ConsumerHeartbeat) -> (i32, Option<Vec<i32>>) {
        let reply = self.beat(request).unwrap();
        let numbers = reply
            .assignment
            .map(|it| it.into_iter().map(|(_, number)| number).collect());
        (reply.epoch, numbers)
    }

    fn owning(&self, name: &str, epoch: i32, numbers: &[i32]) -> ConsumerHeartbeat {
        let topic = self.topics["orders"].id;
        ConsumerHeartbeat {
            owned: Some(numbers.iter().map(|&number| (topic, number)).collect()),
            ..heartbeat(name, epoch)
        }
    }

    /// `a` has all four partitions, and has been told to give two up to `b`.
    fn mid_hand_over() -> Self {
        let mut rig = Self::new();
        assert_eq!(rig.told(first_heartbeat("a")), (1, Some(vec![0, 1, 2, 3])));
        assert_eq!(rig.told(first_heartbeat("b")), (2, Some(vec![])));
        assert_eq!(rig.told(heartbeat("a", 1)), (1, Some(vec![0, 1])));
        rig
    }
}

#[test]
fn a_partition_moves_only_once_its_owner_has_let_go_even_across_a_restart() {
    for restart in [false, true] {
        let mut rig = Rig::mid_hand_over();
        if restart {
            rig.restart();
        }
        rig.advance(Duration::from_secs(1));
        assert_eq!(rig.told(rig.owning("a", 1, &[0, 1, 3])), (1, None));
        assert_eq!(rig.told(heartbeat("b", 2)), (2, None));
        assert_eq!(rig.commit(&member("a", 1), orders(3), 7), Ok(()));
        assert_eq!(rig.snapshot().state, GroupState::Reconciling);
        assert_eq!(rig.told(rig.owning("a", 1, &[0, 1])), (2, None));
        assert_eq!(rig.told(heartbeat("b", 2)), (2, Some(vec![2, 3])));
        assert_eq!(rig.snapshot().state, GroupState::Stable);
        if !restart {
            assert_eq!(rig.last_rebalance(), "b joined, 1s: 2 a>b 3 a>b");
        }
    }
}

#[test]
fn an_older_epoch_commits_only_what_it_has_held_throughout() {
    let mut rig = Rig::mid_hand_over();
    rig.told(rig.owning("a", 1, &[0, 1]));
    assert_eq!(rig.commit(&member("a", 1), orders(0), 1), Ok(()));
    assert_eq!(
        rig.commit(&member("a", 1), orders(3), 1),
        Err(StaleMemberEpoch)
    );
    assert_eq!(
        rig.commit(&member("a", 3), orders(0), 1),
        Err(StaleMemberEpoch)
    );
    assert_eq!(rig.commit(&outsider(), orders(0), 1), Err(UnknownMemberId));
    assert_eq!(
        rig.coordinator.check_reader(&member("a", 1)),
        Err(StaleMemberEpoch)
    );
    let old_client = CommitRequest {
        before_kip_848: true,
        ..CommitRequest::new(member("a", 2), vec![at(orders(0), 1)])
    };
    assert_eq!(
        rig.send_commit(&old_client, None),
        [Err(UnsupportedVersion)]
    );
}

#[test]
fn a_lost_reply_is_forgiven_and_any_other_epoch_is_fenced() {
    let mut rig = Rig::mid_hand_over();
    rig.told(rig.owning("a", 1, &[0, 1]));
    assert_eq!(rig.told(rig.owning("a", 1, &[0, 1])).0, 2);
    assert_eq!(
        rig.beat(rig.owning("a", 1, &[0, 3])),
        Err(FencedMemberEpoch)
    );
    assert_eq!(rig.beat(heartbeat("a", 9)), Err(FencedMemberEpoch));
    assert_eq!(rig.told(first_heartbeat("a")), (2, Some(vec![0, 1])));
}

#[test]
fn a_member_that_will_not_let_go_is_removed_at_its_rebalance_timeout() {
    let mut rig = Rig::mid_hand_over();
    rig.advance(REBALANCE - MOMENT);
    rig.told(heartbeat("a", 1));
    rig.advance(MOMENT);
    assert_eq!(rig.beat(heartbeat("a", 1)), Err(UnknownMemberId));
    assert_eq!(rig.told(heartbeat("b", 2)), (3, Some(vec![0, 1, 2, 3])));
    rig.advance(Settings::default().consumer_session_timeout);
    assert_eq!(
        rig.last_rebalance(),
        "b timed out, 0s: 0 b>- 1 b>- 2 b>- 3 b>-"
    );
}

#[test]
fn a_static_member_keeps_its_partitions_while_it_is_away() {
    let mut rig = Rig::new();
    let pod = |request| ConsumerHeartbeat {
        instance_id: Some("pod".into()),
        ..request
    };
    rig.told(pod(first_heartbeat("a")));
    assert_eq!(
        rig.beat(pod(first_heartbeat("a2"))),
        Err(UnreleasedInstanceId)
    );
    assert_eq!(rig.told(pod(heartbeat("a", -2))), (-2, None));
    assert_eq!(rig.commit(&outsider(), orders(0), 1), Err(UnknownMemberId));
    assert_eq!(
        rig.told(pod(first_heartbeat("a2"))),
        (1, Some(vec![0, 1, 2, 3]))
    );
    assert_eq!(rig.beat(pod(heartbeat("a", 1))), Err(FencedInstanceId));
    assert_eq!(rig.rebalances.len(), 1);
    let by_instance = Caller {
        instance_id: Some("pod".into()),
        ..outsider()
    };
    assert_eq!(rig.leave(&by_instance, "operator"), Ok(()));
    assert_eq!(rig.snapshot().state, GroupState::Empty);
}

#[test]
fn a_pattern_matches_whole_names_and_follows_the_topics() {
    let mut rig = Rig::new();
    let request = ConsumerHeartbeat {
        topics: None,
        regex: Some("re.*s|order".into()),
        ..first_heartbeat("a")
    };
    assert_eq!(rig.told(request), (1, Some(vec![0, 1])));
    rig.set_topic("unrelated", Some(1));
    rig.set_topic("returns", Some(1));
    assert_eq!(rig.told(heartbeat("a", 1)), (2, Some(vec![0, 1, 0])));
    assert_eq!(rig.last_rebalance(), "topics changed, 0s: 0 ->a");
    rig.set_topic("refunds", None);
    assert_eq!(rig.told(heartbeat("a", 2)), (2, Some(vec![0])));
}

#[test]
fn quoted_text_in_a_pattern_stands_for_itself() {
    let names = || ["a.b", "a-b", "Qa"].map(Into::into).into_iter();
    for (pattern, expected) in [
        (r"\Qa.\Eb", 1),
        (r"a\Q.b", 1),
        (r"\Qa\E.b", 2),
        (r"\\?Qa", 1),
    ] {
        let matches = crate::group::match_ahead(pattern, names());
        assert_eq!(
            matches.values().filter(|it| **it).count(),
            expected,
            "{pattern}"
        );
    }
}

#[test]
fn what_was_matched_ahead_is_not_matched_again() {
    let mut rig = Rig::new();
    let request = ConsumerHeartbeat {
        topics: None,
        regex: Some(".*".into()),
        matches: [("orders".into(), false)].into(),
        ..first_heartbeat("a")
    };
    assert_eq!(rig.told(request), (1, Some(vec![0, 1])));
    assert_eq!(
        rig.snapshot().members[0].subscription,
        Some(vec!["refunds".into()])
    );
}

#[test]
fn range_is_used_when_members_ask_for_it() {
    let mut rig = Rig::new();
    for name in ["b", "a"] {
        rig.told(ConsumerHeartbeat {
            assignor: Some("range".into()),
            ..first_heartbeat(name)
        });
    }
    assert_eq!(rig.told(heartbeat("b", 1)), (1, Some(vec![2, 3])));
}

#[test]
fn bad_heartbeats_are_refused_and_create_no_group() {
    let mut rig = Rig::new();
    let first = || first_heartbeat("a");
    let cases = [
        (
            ConsumerHeartbeat {
                topics: None,
                ..first()
            },
            InvalidRequest,
        ),
        (
            ConsumerHeartbeat {
                rebalance_timeout: None,
                ..first()
            },
            InvalidRequest,
        ),
        (
            ConsumerHeartbeat {
                regex: Some("a)(b".into()),
                ..first()
            },
            InvalidRegularExpression,
        ),
        (
            ConsumerHeartbeat {
                regex: Some("(a{999}){999}".into()),
                ..first()
            },
            InvalidRegularExpression,
        ),
        (
            ConsumerHeartbeat {
                assignor: Some("magic".into()),
                ..first()
            },
            UnsupportedAssignor,
        ),
        (heartbeat("a", -2), InvalidRequest),
        (heartbeat("a", 1), GroupIdNotFound),
    ];
    for (request, code) in cases {
        assert_eq!(rig.beat(request), Err(code));
    }
    assert_eq!(rig.coordinator.list(), []);
}

#[test]
fn a_group_changes_protocol_only_when_empty_and_keeps_its_offsets() {
    let mut rig = Rig::new();
    let a = rig.alone(join("a"));
    rig.commit(&a, orders(0), 5).unwrap();
    assert_eq!(rig.beat(first_heartbeat("b")), Err(GroupIdNotFound));
    rig.leave(&a, "a").unwrap();
    rig.told(first_heartbeat("b"));
    rig.compact();
    rig.restart();
    assert_eq!(
        (rig.snapshot().kind, rig.offset(&orders(0))),
        (GroupKind::Consumer, Some(5))
    );
    let ticket = rig.send_join(join("c"));
    assert_eq!(
        rig.joined(ticket),
        Some(Err(InconsistentGroupProtocol.into()))
    );
    rig.told(heartbeat("b", -1));
    rig.alone(join("c"));
    rig.compact();
    rig.restart();
    assert_eq!(
        (rig.snapshot().kind, rig.offset(&orders(0))),
        (GroupKind::Classic, Some(5))
    );
}
