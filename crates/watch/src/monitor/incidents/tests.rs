use Verdict::*;
use lagtop_common::model::{TopicPartition, Unknown as Why};

use super::*;
use crate::lag::{Lag, Leap, PartitionView, Thresholds, Total, View};

fn minute(number: i64) -> Timestamp {
    Timestamp(1_800_000_000_000 + number * 60_000)
}

/// `billing` at that minute, with a lag of ten times the minute and a trouble that has just begun.
fn view(at: i64, verdict: Verdict) -> View {
    let group = GroupView {
        id: "billing".into(),
        verdict,
        began: Began::exactly(minute(at)),
        total: Total {
            lag: Some(at.unsigned_abs() * 10),
            unknown_partitions: 0,
        },
        evidence: format!("{} at {at}", verdict.name()),
        conditions: crate::testing::traffic::due(),
        ..GroupView::default()
    };
    View {
        groups: vec![group],
        ..View::default()
    }
}

/// A poll a minute; `None` fails.
fn after(verdicts: &[Option<Verdict>]) -> Incidents {
    let thresholds = Thresholds {
        resolved_after: Duration::from_mins(2),
        ..Thresholds::default()
    };
    let mut incidents = Incidents::new(&thresholds, Origin::Observed);
    for (at, verdict) in (0..).zip(verdicts) {
        let view = verdict.map(|verdict| view(at, verdict));
        incidents.follow(minute(at), view.as_ref().ok_or("no answer"), false);
    }
    incidents
}

fn end(at: i64, how: Ending) -> Option<End> {
    let at = minute(at);
    Some(End { at, how })
}

#[test]
fn a_flapping_verdict_is_one_incident_with_its_worst_verdict_and_its_peak() {
    let flapping = [Growing, Steady, Stalled, Unknown, Steady, Growing];
    let verdicts = flapping.into_iter().chain([Draining, CaughtUp, CaughtUp]);
    let verdicts: Vec<_> = verdicts.map(Some).collect();
    assert!(after(&verdicts[..8]).ended.is_empty());
    let [incident] = after(&verdicts).ended.try_into().unwrap();
    assert_eq!(incident.id, "billing/growing/2027-01-15T08:00:00Z");
    assert_eq!(
        (incident.verdict, &*incident.evidence, incident.peak_lag),
        (Stalled, "stalled at 2", Some(50))
    );
    assert_eq!(incident.end, end(6, Ending::Recovered));
}

#[test]
fn a_later_spell_with_the_same_start_is_another_incident() {
    let mut incidents = after(&[NoConsumers, CaughtUp, CaughtUp, CaughtUp].map(Some));
    let mut again = view(9, NoConsumers);
    again.groups[0].began = Began::exactly(minute(0));
    incidents.follow(minute(9), Ok(&again), false);
    let [first, second] = join(incidents.all().cloned().collect()).try_into().unwrap();
    assert_ne!(first.id, second.id);
    assert_eq!([first.began.at, second.began.at], [minute(0), minute(9)]);
}

#[test]
fn an_outage_is_an_incident_of_its_own_and_resolves_nothing() {
    let outage = [Some(Stalled), None, None, None, None, Some(Unknown)];
    assert_eq!(after(&outage[..2]).open.len(), 1, "one failed poll");
    let incidents = after(&[&outage[..], &[Some(Unknown), Some(Stalled)]].concat());
    let [lost] = &incidents.ended[..] else {
        panic!("{:?}", incidents.ended)
    };
    assert_eq!(
        (&lost.group, lost.began.at, lost.end, &*lost.evidence),
        (&None, minute(1), end(5, Ending::Recovered), "no answer")
    );
    let open: Vec<_> = incidents.open.values().map(|it| it.began.at).collect();
    assert_eq!(open, [minute(0)]);
}

#[test]
fn a_group_that_is_left_or_deleted_is_not_said_to_have_recovered() {
    let ending = |change: fn(&mut View)| {
        let mut incidents = after(&[Some(NoConsumers)]);
        for at in 1..4 {
            let mut view = view(at, NoConsumers);
            change(&mut view);
            incidents.follow(minute(at), Ok(&view), false);
        }
        incidents.ended.pop().and_then(|it| it.end)
    };
    let abandon = |view: &mut View| view.groups[0].abandoned = true;
    assert_eq!(ending(abandon), end(1, Ending::Abandoned));
    assert_eq!(ending(|view| view.groups.clear()), end(1, Ending::Gone));
    let unlisted = |view: &mut View| (view.groups, view.gaps) = (vec![], vec!["broker 2".into()]);
    assert_eq!(ending(unlisted), None);
}

#[test]
fn a_backlog_that_goes_in_a_leap_is_not_said_to_have_been_read() {
    let ending = |at, by| {
        let mut incidents = after(&[Some(CaughtUp), Some(Stalled)]);
        for now in 2..5 {
            let mut view = view(now, CaughtUp);
            view.groups[0].leaps = vec![Leap {
                at: minute(at),
                by,
                partitions: 1,
                is_doubtful: true,
            }];
            incidents.follow(minute(now), Ok(&view), false);
        }
        incidents.ended.pop().and_then(|it| it.end)
    };
    assert_eq!(ending(2, 5_000), end(2, Ending::Leapt));
    assert_eq!(ending(0, 5_000), end(2, Ending::Recovered));
    assert_eq!(ending(2, -5_000), end(2, Ending::Recovered));
}

#[test]
fn an_idle_group_raises_nothing_until_its_past_is_known_nor_if_it_is_abandoned() {
    let (mut incidents, mut view) = (after(&[]), view(0, NoConsumers));
    assert!(!incidents.follow(minute(0), Ok(&view), true));
    view.groups[0].abandoned = true;
    assert!(!incidents.follow(minute(1), Ok(&view), false));
}

#[test]
fn accounts_of_one_spell_are_joined_under_the_id_that_was_announced() {
    let account = |id: &str, origin, began, last_seen, end| Incident {
        id: id.into(),
        group: Some("billing".into()),
        began: Began::exactly(minute(began)),
        last_seen: minute(last_seen),
        peak_lag: Some(last_seen.unsigned_abs()),
        origin,
        end,
        ..Incident::default()
    };
    let joined = join(vec![
        account("rebuilt", Origin::Rebuilt, 0, 8, end(16, Ending::Recovered)),
        account("told", Origin::Announced, 1, 5, end(5, Ending::Unseen)),
        account("seen", Origin::Observed, 2, 9, end(10, Ending::Recovered)),
        account("next", Origin::Announced, 9, 20, None),
    ]);
    let facts = joined.iter().map(|it| (&*it.id, it.end, it.peak_lag));
    assert_eq!(
        Vec::from_iter(facts),
        [
            ("told", end(10, Ending::Recovered), Some(9)),
            ("next", None, Some(20))
        ]
    );
}

fn row(topic: &str, lag: Lag, verdict: Verdict) -> PartitionView {
    PartitionView {
        partition: TopicPartition::new(TopicName::from(topic), 0),
        bounds: None,
        committed: None,
        lag,
        caveat: None,
        compacted: false,
        no_longer_read: false,
        owner: None,
        verdict,
        waiting_since: None,
        is_queued: false,
        rates: Default::default(),
        oldest: None,
        catch_up: None,
        last_advance: None,
        series: Default::default(),
    }
}

/// A poll every two seconds, with the default thresholds.
fn sighted(seconds: u64, poll: impl Fn(u64) -> Option<Blindness>) -> Incidents {
    let mut incidents = Incidents::new(&Thresholds::default(), Origin::Observed);
    for second in (0..seconds).step_by(2) {
        let (mut view, blindness) = (View::default(), poll(second));
        view.gaps.extend(blindness.map(|_| "broker 2".to_owned()));
        incidents.is_replaced = blindness == Some(Blindness::Replaced);
        let view = Some(&view).filter(|_| blindness < Some(Blindness::Total));
        incidents.follow(
            minute(0) + Duration::from_secs(second),
            view.ok_or("no answer"),
            false,
        );
    }
    incidents
}

fn degrees(incidents: &Incidents) -> Vec<(Blindness, bool)> {
    incidents
        .all()
        .map(|it| (it.blindness, it.end.is_some()))
        .collect()
}

#[test]
fn a_link_that_is_mostly_down_is_one_incident_and_a_rare_failure_is_none() {
    let link = |down: u64, up: u64| {
        move |second: u64| (second % (down + up) < down).then_some(Blindness::Total)
    };
    for seconds in [26, 600] {
        assert_eq!(
            degrees(&sighted(seconds, link(12, 2))),
            [(Blindness::Total, false)]
        );
    }
    assert!(degrees(&sighted(600, link(12, 60))).is_empty());
}

#[test]
fn lasting_blindness_hides_no_worse_one() {
    use Blindness::{Partial, Replaced, Total};
    let poll = |second: u64| match second {
        40 | 100..200 | 400..500 => Some(Total),
        500.. => Some(Replaced),
        _ => Some(Partial),
    };
    assert_eq!(degrees(&sighted(100, poll)), [(Partial, false)]);
    assert_eq!(sighted(130, poll).open[&None].evidence, "no answer");
    assert_eq!(
        degrees(&sighted(400, poll)),
        [(Total, true), (Partial, false)]
    );
    assert_eq!(
        degrees(&sighted(500, poll)),
        [(Total, true), (Total, false)]
    );
    assert_eq!(
        degrees(&sighted(600, poll)),
        [(Total, true), (Replaced, false)]
    );
}

#[test]
fn a_deleted_topic_ends_an_incident_as_gone_and_a_denied_one_does_not() {
    let ending = |verdict: Verdict, rows: fn() -> Vec<PartitionView>, is_denied: bool| {
        let (mut incidents, mut first) = (after(&[]), view(0, Stalled));
        first.groups[0].partitions = vec![row("orders", Lag::Ok { behind: 9 }, Stalled)].into();
        incidents.follow(minute(0), Ok(&first), false);
        (incidents.withheld).extend(is_denied.then(|| ("billing".into(), "denied".to_owned())));
        for at in 1..4 {
            let mut view = view(at, verdict);
            view.groups[0].partitions = rows().into();
            incidents.follow(minute(at), Ok(&view), false);
        }
        (
            incidents.ended.pop().and_then(|it| it.end),
            incidents.open.len(),
        )
    };
    let deleted = || vec![row("orders", Lag::Unknown(Why::Missing), Unknown)];
    assert_eq!(ending(Unknown, deleted, false), (end(1, Ending::Gone), 0));
    assert_eq!(ending(CaughtUp, Vec::new, false), (end(1, Ending::Gone), 0));
    assert_eq!(ending(CaughtUp, Vec::new, true), (None, 2));
}

#[test]
fn new_trouble_after_a_long_doubt_is_another_incident() {
    let incidents = after(&[Stalled, Unknown, Unknown, Unknown, Unknown, Stalled].map(Some));
    let spells = Vec::from_iter(incidents.all().map(|it| (it.began.at, it.end)));
    assert_eq!(
        spells,
        [(minute(0), end(0, Ending::Unseen)), (minute(5), None)]
    );
}

/// Of a group whose consumer died at minute 0, polled at these hours.
fn deserted(hours: impl Iterator<Item = i64>, lag: fn(u64) -> Lag) -> Incidents {
    let mut incidents = after(&[]);
    for hour in hours {
        let mut view = view(0, NoConsumers);
        let (group, lag) = (&mut view.groups[0], lag(hour.unsigned_abs()));
        (group.abandoned, group.idle_since) = (hour >= 26, Some(minute(0)));
        group.total.lag = lag.records();
        group.partitions = vec![row("orders", lag, NoConsumers)].into();
        incidents.follow(minute(hour * 60), Ok(&view), false);
    }
    incidents
}

#[test]
fn a_dead_consumer_stays_in_trouble_while_records_come_and_its_loss_is_told() {
    let incidents = deserted(0..200, |hour| match hour {
        ..168 => Lag::Ok { behind: hour },
        _ => Lag::BehindRetention {
            behind: 168,
            lost: hour - 168,
        },
    });
    let all = Vec::from_iter(incidents.all().map(|it| (it.verdict, it.end)));
    assert_eq!(all, [(LosingData, None)]);
    let quiet = deserted(0..30, |_| Lag::Ok { behind: 9 });
    assert_eq!(quiet.ended[0].end, end(26 * 60, Ending::Abandoned));
}

#[test]
fn a_clock_that_steps_ahead_ends_nothing() {
    let incidents = deserted((0..3).chain(100..104), |_| Lag::Ok { behind: 9 });
    assert!(incidents.all().map(|it| it.end).eq([None]));
    let mut incidents = after(&[Stalled, CaughtUp].map(Some));
    incidents.follow(minute(60), Ok(&view(60, CaughtUp)), false);
    assert!(incidents.ended.is_empty());
}
