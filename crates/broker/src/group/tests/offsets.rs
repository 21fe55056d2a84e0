use ErrorCode::{
    GroupIdNotFound, GroupSubscribedToTopic, InvalidCommitOffsetSize, NonEmptyGroup,
    OffsetMetadataTooLarge, PolicyViolation, UnknownMemberId, UnknownTopicOrPartition,
    UnstableOffsetCommit,
};
use lagtop_common::model::GroupKind;

use super::*;

const DAY: Duration = Duration::from_hours(24);
const WEEK: Duration = Duration::from_hours(7 * 24);
const SWEEP: Duration = Duration::from_mins(10);

fn refunds(partition: i32) -> TopicPartition {
    TopicPartition::new("refunds", partition)
}

/// A member that outlasts any wait in these tests.
fn patient() -> Join {
    Join {
        client: Client::in_process("a"),
        session_timeout: 3 * WEEK,
        ..join("a")
    }
}

impl Rig {
    fn commit_in_transaction(&mut self, producer: i64, partition: TopicPartition, offset: Offset) {
        let request = CommitRequest::new(outsider(), vec![at(partition, offset)]);
        assert_eq!(self.send_commit(&request, Some(producer)), [Ok(())]);
    }

    fn delete_offsets(&mut self, partitions: &[TopicPartition]) -> Result<Outcomes, ErrorCode> {
        self.run(|coordinator, step| coordinator.delete_offsets(&group(), partitions, step))
    }

    fn delete_group(&mut self) -> Result<(), ErrorCode> {
        self.run(|coordinator, step| coordinator.delete_group(&group(), step))
    }
}

#[test]
fn a_commit_can_partly_succeed_and_its_value_is_never_checked() {
    let mut rig = Rig::new();
    let noted = |partition, note: &str| PartitionCommit {
        metadata: Some(note.into()),
        ..at(partition, -7)
    };
    let offsets = vec![
        noted(orders(0), "note"),
        noted(orders(4), ""),
        noted(orders(1), &"x".repeat(4_097)),
    ];
    assert_eq!(
        rig.send_commit(&CommitRequest::new(outsider(), offsets), None),
        [
            Ok(()),
            Err(UnknownTopicOrPartition),
            Err(OffsetMetadataTooLarge)
        ]
    );
    rig.restart();
    let snapshot = rig.snapshot();
    assert_eq!(
        (&snapshot.kind, snapshot.commits.len()),
        (&GroupKind::Simple, 1)
    );
    let commit = &snapshot.commits[0];
    assert_eq!(
        (
            commit.offset,
            commit.metadata.as_deref(),
            commit.committed_at
        ),
        (-7, Some("note"), Some(rig.now))
    );
}

#[test]
fn a_commit_that_was_never_written_is_not_in_force() {
    let mut rig = Rig::new();
    let request = CommitRequest::new(outsider(), vec![at(orders(0), 1)]);
    assert_eq!(
        rig.coordinator
            .commit(&request, false, &mut Step::at(rig.now)),
        [Ok(())]
    );
    assert_eq!(rig.coordinator.list(), []);
}

#[test]
fn an_operator_commits_to_a_running_group_only_by_evicting_it() {
    let mut rig = Rig::new();
    let a = rig.alone(join("a"));
    assert_eq!(rig.commit(&outsider(), refunds(0), 0), Err(UnknownMemberId));
    let request = CommitRequest::new(outsider(), vec![at(orders(0), 0)]);
    let outcomes = rig.run(|coordinator, step| {
        coordinator.evict_all(&group(), step);
        coordinator.commit(&request, false, step)
    });
    assert_eq!(outcomes, [Ok(())]);
    rig.restart();
    assert_eq!(rig.commit(&a, orders(0), 50), Err(UnknownMemberId));
    assert_eq!(rig.offset(&orders(0)), Some(0));
}

#[test]
fn a_checkpoint_goes_no_further_than_the_consumer_has_read() {
    let mut rig = Rig::new();
    let a = rig.alone(patient());
    rig.coordinator
        .report_positions(&a, vec![(orders(0), 40), (orders(1), 3), (refunds(0), 9)]);
    let checkpoint = |rig: &mut Rig| {
        let offsets = [at(orders(0), 40), at(orders(1), 4), at(refunds(0), 1)];
        rig.run(|coordinator, step| coordinator.checkpoint(&group(), &offsets, step))
    };
    assert_eq!(
        checkpoint(&mut rig),
        [
            Ok(()),
            Err(CheckpointRefused::PastPosition(3)),
            Err(CheckpointRefused::NoReader)
        ]
    );
    assert_eq!(
        (rig.offset(&orders(0)), rig.heartbeat(&a)),
        (Some(40), Ok(()))
    );
    rig.send_join(join("b"));
    assert_eq!(checkpoint(&mut rig)[0], Err(CheckpointRefused::Rebalancing));
}

#[test]
fn offsets_in_a_transaction_wait_for_its_end_and_the_later_record_wins() {
    let mut rig = Rig::new();
    rig.commit(&outsider(), orders(0), 1).unwrap();
    rig.commit_in_transaction(7, orders(0), 2);
    rig.commit_in_transaction(7, orders(1), 2);
    rig.commit_in_transaction(8, orders(2), 2);
    rig.commit(&outsider(), orders(1), 3).unwrap();
    rig.restart();
    assert_eq!(rig.offset(&orders(0)), Some(1));
    let stable = rig.coordinator.committed("g", Some(&[orders(0)]), true);
    assert_eq!(stable, [(orders(0), Err(UnstableOffsetCommit))]);
    rig.end_transaction(7, true);
    rig.end_transaction(8, false);
    assert_eq!(
        [0, 1, 2].map(|it| rig.offset(&orders(it))),
        [Some(2), Some(3), None]
    );
}

#[test]
fn only_what_no_member_reads_can_be_deleted() {
    let mut rig = Rig::new();
    assert_eq!(rig.delete_offsets(&[orders(0)]), Err(GroupIdNotFound));
    let a = rig.alone(join("a"));
    for partition in [orders(0), refunds(0)] {
        rig.commit(&a, partition, 1).unwrap();
    }
    assert_eq!(
        rig.delete_offsets(&[orders(0), refunds(0), refunds(9)]),
        Ok(vec![
            Err(GroupSubscribedToTopic),
            Ok(()),
            Err(UnknownTopicOrPartition)
        ])
    );
    assert_eq!(rig.delete_group(), Err(NonEmptyGroup));
    rig.leave(&a, "a").unwrap();
    rig.commit_in_transaction(7, orders(1), 1);
    assert_eq!(rig.delete_group(), Ok(()));
    rig.end_transaction(7, true);
    assert_eq!(
        (rig.coordinator.list(), rig.coordinator.state_bytes),
        (vec![], 0)
    );
    assert_eq!(rig.replayed().list(), []);
}

#[test]
fn a_topic_takes_its_offsets_with_it_even_if_the_engine_crashes_in_between() {
    let mut rig = Rig::new();
    for partition in [orders(0), refunds(0)] {
        rig.commit(&outsider(), partition, 1).unwrap();
    }
    let before = rig.log.clone();
    rig.set_topic("orders", None);
    assert_eq!(
        (rig.offset(&orders(0)), rig.offset(&refunds(0))),
        (None, Some(1))
    );
    rig.set_topic("orders", Some(4));
    rig.log = before;
    rig.restart();
    assert_eq!(
        (rig.offset(&orders(0)), rig.offset(&refunds(0))),
        (None, Some(1))
    );
}

#[test]
fn a_classic_group_keeps_what_it_reads_and_the_rest_for_a_week_after_it_empties() {
    let mut rig = Rig::new();
    let a = rig.alone(patient());
    for partition in [orders(0), refunds(0)] {
        rig.commit(&a, partition, 1).unwrap();
    }
    rig.advance(WEEK + SWEEP);
    assert_eq!(
        (rig.offset(&orders(0)), rig.offset(&refunds(0))),
        (Some(1), None)
    );
    assert_eq!(rig.snapshot().expires_at, None);
    rig.leave(&a, "a").unwrap();
    let expiry = rig.now + WEEK;
    rig.advance(6 * DAY);
    rig.commit(&outsider(), orders(0), 0).unwrap();
    rig.restart();
    assert_eq!(
        rig.snapshot().expires_at,
        Some(expiry),
        "a reset does not restart the clock"
    );
    rig.advance(DAY + SWEEP);
    assert_eq!(rig.coordinator.list(), []);
}

#[test]
fn other_groups_count_from_each_commit_or_by_its_own_retention() {
    let mut rig = Rig::new();
    rig.commit(&outsider(), orders(0), 1).unwrap();
    rig.commit(&outsider(), orders(3), 1).unwrap();
    rig.commit_in_transaction(7, orders(3), 2);
    rig.advance(2 * DAY);
    rig.commit(&outsider(), orders(1), 1).unwrap();
    let brief = CommitRequest {
        retention: Some(DAY),
        ..CommitRequest::new(outsider(), vec![at(orders(2), 1)])
    };
    rig.send_commit(&brief, None);
    rig.restart();
    let kept = |rig: &Rig| [0, 1, 2, 3].map(|it| rig.offset(&orders(it)).is_some());
    rig.advance(DAY + SWEEP);
    assert_eq!(kept(&rig), [true, true, false, true]);
    rig.advance(4 * DAY);
    assert_eq!(kept(&rig), [false, true, false, true]);
}

#[test]
fn a_kip_848_group_gets_no_fresh_week_when_it_empties() {
    let mut rig = Rig::with(Settings {
        consumer_session_timeout: 2 * WEEK,
        ..Settings::default()
    });
    rig.commit(&outsider(), orders(0), 1).unwrap();
    rig.beat(first_heartbeat("a")).unwrap();
    rig.advance(2 * WEEK - MOMENT);
    assert_eq!(rig.offset(&orders(0)), Some(1));
    rig.advance(2 * SWEEP);
    assert_eq!(rig.coordinator.list(), []);
}

#[test]
fn at_the_limit_on_memory_old_commits_move_and_nothing_new_is_taken() {
    let mut rig = Rig::new();
    rig.commit(&outsider(), orders(0), 1).unwrap();
    rig.coordinator.state_bytes += settings::MAX_STATE_BYTES;
    assert_eq!(rig.commit(&outsider(), orders(0), 2), Ok(()));
    assert_eq!(
        rig.commit(&outsider(), orders(1), 2),
        Err(InvalidCommitOffsetSize)
    );
    assert_eq!(
        rig.commit(&Caller::outsider("new".into()), orders(0), 2),
        Err(PolicyViolation)
    );
}
