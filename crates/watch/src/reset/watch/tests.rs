//! Each test is a run of commits after a change, on a log that ended at 20,000.

use lagtop_common::model::Member;

use super::*;
use crate::{
    reset::{Action, Entry, Request, plan_for},
    testing::cluster::{FakeCluster, bounds, orders},
};

/// A look is a commit and the partition's owner; without one, the group has no members.
fn judge(kind: GroupKind, old: Offset, target: Offset, looks: &[(Offset, &str)]) -> Held {
    let cluster = FakeCluster::new();
    let mut state = cluster.state();
    state.orders().partitions[0] = bounds(0, 20_000);
    state.store("billing", &orders(0), old, None);
    let member = state.start("billing").clone();
    state.group("billing").kind = kind;
    let request = Request::new("billing".into(), Action::Commit(orders(0), target));
    let plan = plan_for(&request, &state.snapshot).unwrap();
    let mut watch = Watch::new(&plan, &Entry::of(&plan, "test", None).rows);
    for (commit, owner) in looks {
        state.store("billing", &orders(0), *commit, None);
        let owner = (!owner.is_empty()).then(|| Member {
            id: (*owner).into(),
            ..member.clone()
        });
        state.group("billing").members = owner.into_iter().collect();
        watch.observe(&plan.group, Some(&state.snapshot));
    }
    watch.verdict().held
}

fn rewound(looks: &[(Offset, &str)]) -> Held {
    judge(GroupKind::Consumer, 10_000, 1_000, looks)
}

#[test]
fn a_commit_below_the_old_offset_proves_the_replay() {
    assert_eq!(
        rewound(&[(1_000, ""), (1_000, "a"), (1_500, "a")]),
        Held::Yes
    );
    assert_eq!(
        rewound(&[(5_000, "a"), (9_000, "a"), (13_000, "a")]),
        Held::Yes
    );
}

#[test]
fn a_stale_commit_that_the_replay_corrects_does_no_harm() {
    assert_eq!(
        rewound(&[(1_000, "a"), (10_000, "a"), (1_200, "a")]),
        Held::Yes
    );
}

#[test]
fn a_jump_back_to_the_old_offset_is_an_overwrite() {
    assert_eq!(
        rewound(&[(1_000, "a"), (10_020, "a"), (10_040, "a")]),
        Held::Overwritten
    );
    assert_eq!(
        rewound(&[(1_100, "a"), (1_200, "a"), (10_020, "a")]),
        Held::Overwritten
    );
    assert_eq!(rewound(&[(1_000, ""), (20_000, "")]), Held::Overwritten);
}

#[test]
fn what_progress_could_also_explain_is_not_called() {
    assert_eq!(rewound(&[(1_000, "a"), (20_000, "a")]), Held::CouldNotTell);
    assert_eq!(rewound(&[(1_000, "a"), (1_000, "a")]), Held::CouldNotTell);
    assert_eq!(
        rewound(&[(6_000, "a"), (10_020, "a"), (10_500, "b")]),
        Held::CouldNotTell
    );
    let before_a_marker = judge(GroupKind::Classic, 19_999, 0, &[(19_999, "a")]);
    assert_eq!(before_a_marker, Held::CouldNotTell);
    assert_eq!(rewound(&[]), Held::CouldNotTell);
    assert_eq!(
        judge(GroupKind::Classic, 1_010, 1_000, &[(1_030, "a")]),
        Held::CouldNotTell
    );
}

#[test]
fn a_move_forward_holds_unless_the_commit_falls_back() {
    let forward = |kind, target, looks| judge(kind, 1_000, target, looks);
    assert_eq!(
        forward(GroupKind::Classic, 1_001, &[(1_400, "a")]),
        Held::Yes
    );
    assert_eq!(
        forward(GroupKind::Classic, 20_000, &[(20_000, "a")]),
        Held::Yes
    );
    assert_eq!(
        forward(GroupKind::Consumer, 1_001, &[(1_400, "a")]),
        Held::CouldNotTell
    );
    assert_eq!(
        forward(GroupKind::Consumer, 5_000, &[(1_020, "a"), (6_000, "a")]),
        Held::Overwritten
    );
}
