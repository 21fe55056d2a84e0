use ErrorCode::{
    FencedInstanceId, GroupMaxSizeReached, IllegalGeneration, InconsistentGroupProtocol,
    InvalidGroupId, InvalidSessionTimeout, MemberIdRequired, RebalanceInProgress, UnknownMemberId,
};
use lagtop_common::{format::member::decode_assignment, model::GroupState};

use super::*;

fn rejoin(caller: &Caller, name: &str) -> Join {
    Join {
        member: caller.member.clone(),
        instance_id: caller.instance_id.clone(),
        ..join(name)
    }
}

fn static_join(name: &str) -> Join {
    Join {
        instance_id: Some(format!("pod-{name}")),
        ..join(name)
    }
}

/// `a` leads and owns partitions 0 and 1; `b` owns 2 and 3.
fn pair(rig: &mut Rig, first_join: fn(&str) -> Join) -> [Caller; 2] {
    let a = rig.alone(first_join("a"));
    let tickets = [first_join("b"), rejoin(&a, "a")].map(|it| rig.send_join(it));
    let [b, a] = rig.finish(tickets);
    [a, b]
}

fn refusal(rig: &mut Rig, request: Join) -> ErrorCode {
    let ticket = rig.send_join(request);
    rig.joined(ticket).unwrap().unwrap_err().code
}

#[test]
fn a_newcomer_waits_for_the_others_and_the_rebalance_is_recorded() {
    let mut rig = Rig::new();
    let a = rig.alone(join("a"));
    assert_eq!(
        rig.last_rebalance(),
        "a joined, 0s: 0 ->a 1 ->a 2 ->a 3 ->a"
    );
    let b = rig.send_join(join("b"));
    rig.advance(Duration::from_secs(2));
    assert!(rig.joined(b).is_none());
    assert_eq!(rig.heartbeat(&a), Err(RebalanceInProgress));
    assert_eq!(rig.commit(&a, orders(3), 9), Ok(()));
    let again = rig.send_join(rejoin(&a, "a"));
    let current = Caller {
        generation: 2,
        ..a.clone()
    };
    assert_eq!(
        rig.commit(&current, orders(3), 10),
        Err(RebalanceInProgress)
    );
    rig.finish([b, again]);
    assert_eq!(rig.last_rebalance(), "b joined, 2s: 2 a>b 3 a>b");
    assert_eq!(rig.commit(&a, orders(3), 11), Err(IllegalGeneration));
    assert_eq!(rig.offset(&orders(3)), Some(9));
}

#[test]
fn a_silent_member_times_out_and_is_fenced() {
    let mut rig = Rig::new();
    let [a, b] = pair(&mut rig, join);
    rig.advance(SESSION - MOMENT);
    assert_eq!(rig.heartbeat(&b), Ok(()));
    rig.advance(MOMENT);
    assert_eq!(rig.heartbeat(&b), Err(RebalanceInProgress));
    rig.alone(rejoin(&b, "b"));
    assert_eq!(rig.last_rebalance(), "a timed out, 0s: 0 a>b 1 a>b");
    assert_eq!(rig.commit(&a, orders(0), 1), Err(UnknownMemberId));
}

#[test]
fn a_member_that_heartbeats_and_never_rejoins_is_dropped_at_the_rebalance_timeout() {
    let mut rig = Rig::new();
    let a = rig.alone(join("a"));
    let b = rig.send_join(join("b"));
    for _ in 0..6 {
        assert_eq!(rig.heartbeat(&a), Err(RebalanceInProgress));
        rig.advance(REBALANCE / 6);
    }
    rig.finish([b]);
    assert_eq!(
        rig.last_rebalance(),
        "b joined, 30s: 0 a>b 1 a>b 2 a>b 3 a>b"
    );
    assert_eq!(rig.rebalances.last().unwrap().left[0].client_id, "a");
}

#[test]
fn a_leader_that_never_assigns_is_dropped() {
    let mut rig = Rig::new();
    let [a, b] = pair(&mut rig, join);
    for request in [rejoin(&a, "a"), rejoin(&b, "b")] {
        rig.send_join(request);
    }
    let [a, b] = [a, b].map(|it| Caller {
        generation: 3,
        ..it
    });
    let waiting = rig.send_sync(&b, &BTreeMap::new());
    for _ in 0..6 {
        assert_eq!(rig.heartbeat(&a), Ok(()));
        rig.advance(REBALANCE / 6);
    }
    assert_eq!(rig.synced(waiting), Some(Err(RebalanceInProgress)));
    assert_eq!(rig.heartbeat(&a), Err(UnknownMemberId));
    rig.alone(rejoin(&b, "b"));
    assert_eq!(rig.rebalances.last().unwrap().rounds, 2);
}

#[test]
fn leaving_is_told_from_being_evicted() {
    let mut rig = Rig::new();
    let [a, b] = pair(&mut rig, join);
    assert_eq!(rig.leave(&b, "b"), Ok(()));
    let a = rig.alone(rejoin(&a, "a"));
    assert_eq!(rig.last_rebalance(), "b left, 0s: 2 b>a 3 b>a");
    assert_eq!(rig.leave(&a, "operator"), Ok(()));
    assert_eq!(
        rig.last_rebalance(),
        "a was evicted, 0s: 0 a>- 1 a>- 2 a>- 3 a>-"
    );
    assert_eq!(rig.snapshot().state, GroupState::Empty);
    assert_eq!(rig.leave(&a, "a"), Err(UnknownMemberId));
}

#[test]
fn a_cooperative_hand_over_is_two_rebalances() {
    let mut rig = Rig::new();
    let a = rig.alone(join("a")).member;
    let mut b = MemberId::default();
    let mut held: Vec<_> = (0..4).map(orders).collect();
    for expected in ["b joined, 0s: 2 a>- 3 a>-", "a rejoined, 0s: 2 ->b 3 ->b"] {
        let subscription = Subscription {
            owned: held,
            ..reading("orders")
        };
        let protocols = vec![offering("range", &subscription)];
        let mut requests = [
            Join {
                member: a.clone(),
                protocols,
                ..join("a")
            },
            Join {
                member: b.clone(),
                ..join("b")
            },
        ];
        requests.sort_by_key(|it| !it.member.is_empty());
        let joined = requests
            .map(|it| rig.send_join(it))
            .map(|it| rig.joined(it).unwrap().unwrap());
        let leader = joined.iter().find(|it| it.member == a).unwrap();
        let assignments = rig.assign(leader, assignors::cooperative_sticky);
        let caller = Caller {
            member: a.clone(),
            generation: leader.generation,
            ..outsider()
        };
        rig.send_sync(&caller, &assignments);
        assert_eq!(rig.last_rebalance(), expected);
        held = assignments[&a].clone();
        b = assignments.into_keys().find(|id| *id != a).unwrap();
    }
}

#[test]
fn a_static_member_returns_without_a_rebalance_and_fences_its_past_self() {
    let mut rig = Rig::new();
    let [a, b] = pair(&mut rig, static_join);
    let rebalances = rig.rebalances.len();
    let ticket = rig.send_join(static_join("a"));
    let joined = rig.joined(ticket).unwrap().unwrap();
    assert_eq!(
        (joined.generation, &joined.leader),
        (a.generation, &a.member)
    );
    rig.restart();
    let returned = Caller {
        member: joined.member,
        ..a.clone()
    };
    let ticket = rig.send_sync(&returned, &BTreeMap::new());
    let assignment = rig.synced(ticket).unwrap().unwrap().assignment;
    assert_eq!(
        decode_assignment(&assignment),
        Some(vec![orders(0), orders(1)])
    );
    assert_eq!(rig.commit(&a, orders(0), 1), Err(FencedInstanceId));
    assert_eq!(
        (rig.heartbeat(&b), rig.rebalances.len()),
        (Ok(()), rebalances)
    );

    let ticket = rig.send_join(Join {
        can_skip_assignment: true,
        ..static_join("a")
    });
    let joined = rig.joined(ticket).unwrap().unwrap();
    assert!(joined.skip_assignment && joined.leader == joined.member);
}

#[test]
fn a_static_member_that_returns_with_other_topics_causes_a_rebalance() {
    let mut rig = Rig::new();
    let [a, _] = pair(&mut rig, static_join);
    let protocols = vec![offering("range", &reading("refunds"))];
    rig.send_join(Join {
        protocols,
        ..static_join("b")
    });
    assert_eq!(rig.heartbeat(&a), Err(RebalanceInProgress));
}

#[test]
fn an_id_that_is_never_used_holds_a_rebalance_up_for_one_session() {
    let mut rig = Rig::new();
    let [a, _] = ["a", "b"].map(|name| {
        let ticket = rig.send_join(Join {
            id_first: true,
            ..join(name)
        });
        let refused = rig.joined(ticket).unwrap().unwrap_err();
        assert_eq!(refused.code, MemberIdRequired);
        refused.member.unwrap()
    });
    let ticket = rig.send_join(Join {
        member: a,
        ..join("a")
    });
    rig.advance(SESSION - MOMENT);
    assert!(rig.joined(ticket).is_none());
    rig.advance(MOMENT);
    assert_eq!(rig.joined(ticket).unwrap().unwrap().members.len(), 1);
}

#[test]
fn the_initial_delay_gathers_members_into_one_generation() {
    let delay = Duration::from_secs(3);
    let mut rig = Rig::with(Settings {
        initial_rebalance_delay: delay,
        ..Settings::default()
    });
    let tickets = ["a", "b"].map(|name| {
        rig.advance(delay - MOMENT);
        rig.send_join(join(name))
    });
    rig.advance(delay);
    assert_eq!(rig.finish(tickets).map(|it| it.generation), [1, 1]);
}

#[test]
fn members_vote_on_a_protocol_that_all_of_them_offer() {
    let mut rig = Rig::new();
    let offer = |names: &[&str], request: Join| Join {
        protocols: names
            .iter()
            .map(|it| offering(it, &reading("orders")))
            .collect(),
        ..request
    };
    let a = rig.alone(offer(&["sticky", "range"], join("a")));
    assert_eq!(rig.snapshot().assignor.unwrap(), "sticky");
    assert_eq!(
        refusal(&mut rig, offer(&["other"], join("b"))),
        InconsistentGroupProtocol
    );
    let requests = [join("b"), offer(&["sticky", "range"], rejoin(&a, "a"))];
    let tickets = requests.map(|it| rig.send_join(it));
    rig.finish(tickets);
    assert_eq!(rig.snapshot().assignor.unwrap(), "range");
}

#[test]
fn bad_joins_are_refused_and_create_no_group() {
    let mut rig = Rig::with(Settings {
        max_members: 1,
        ..Settings::default()
    });
    let cases = [
        (
            Join {
                group: "".into(),
                ..join("a")
            },
            InvalidGroupId,
        ),
        (
            Join {
                group: "g".repeat(5_000).into(),
                ..join("a")
            },
            InvalidGroupId,
        ),
        (
            Join {
                session_timeout: MOMENT,
                ..join("a")
            },
            InvalidSessionTimeout,
        ),
        (
            Join {
                client: Client::in_process(&"c".repeat(40_000)),
                ..join("a")
            },
            ErrorCode::InvalidRequest,
        ),
        (
            Join {
                protocols: Vec::new(),
                ..join("a")
            },
            InconsistentGroupProtocol,
        ),
        (
            Join {
                member: "ghost".into(),
                ..join("a")
            },
            UnknownMemberId,
        ),
    ];
    for (request, code) in cases {
        assert_eq!(refusal(&mut rig, request), code);
    }
    assert_eq!(rig.coordinator.list(), []);
    let a = rig.alone(join("a"));
    assert_eq!(refusal(&mut rig, join("b")), GroupMaxSizeReached);
    let mut heavy = rejoin(&a, "a");
    heavy.protocols[0].metadata = vec![0; settings::MAX_GROUP_BYTES].into();
    assert_eq!(refusal(&mut rig, heavy), GroupMaxSizeReached);
}

#[test]
fn a_leader_that_rejoins_after_a_topic_grew_is_not_blamed() {
    let mut rig = Rig::new();
    let a = rig.alone(join("a"));
    rig.set_topic("orders", Some(5));
    rig.alone(rejoin(&a, "a"));
    assert_eq!(rig.last_rebalance(), "topics changed, 0s: 4 ->a");
}

#[test]
fn after_a_restart_network_members_carry_on_and_in_process_ones_are_gone() {
    let mut rig = Rig::new();
    let [a, b] = pair(&mut rig, join);
    rig.advance(SESSION - MOMENT);
    rig.restart();
    rig.advance(SESSION - MOMENT);
    assert_eq!(
        (rig.heartbeat(&a), rig.commit(&b, orders(2), 1)),
        (Ok(()), Ok(()))
    );

    let mut rig = Rig::new();
    rig.alone(Join {
        client: Client::in_process("a"),
        ..join("a")
    });
    rig.restart();
    assert_eq!(rig.snapshot().state, GroupState::Empty);
}
