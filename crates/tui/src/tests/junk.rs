//! Real trouble among 200 dead groups, the filter, and figures that are only bounds.

use std::{sync::Arc, time::Duration};

use lagtop_watch::{
    lag::{Began, Bound, GroupView, Lag, Verdict, View},
    reset::Guards,
    testing::traffic::{incidents, view_after},
};

use super::Desk;
use crate::update::{Effect, Event};

const LIVE: [&str; 6] = [
    "billing",
    "mailer",
    "search",
    "archiver",
    "analytics",
    "checkout",
];

/// The simulated incidents, and 200 copies of `archiver` that were abandoned two days ago.
fn view(change: impl FnOnce(&mut View)) -> Arc<View> {
    let mut observations = incidents();
    let snapshot = &mut observations.last_mut().unwrap().snapshot;
    let archiver = snapshot.group("archiver").unwrap().clone();
    for number in 0..200 {
        let mut copy = archiver.clone();
        let family = if number < 120 {
            "ci-pr"
        } else {
            "console-consumer"
        };
        copy.id = format!("{family}-{}", 4_000 + number).into();
        snapshot.groups.push(copy);
    }
    snapshot.groups.sort_by(|a, b| a.id.cmp(&b.id));
    let mut view = view_after(&observations);
    for group in view.groups.iter_mut().filter(|it| !LIVE.contains(&&*it.id)) {
        (group.verdict, group.abandoned) = (Verdict::NoConsumers, true);
        group.idle_since = Some(view.taken_at - Duration::from_hours(48));
    }
    change(&mut view);
    Arc::new(view)
}

fn desk(change: impl FnOnce(&mut View)) -> Desk {
    let mut desk = Desk::new(Guards::default());
    desk.show(view(change));
    desk
}

fn group<'a>(view: &'a mut View, id: &str) -> &'a mut GroupView {
    view.groups.iter_mut().find(|it| &*it.id == id).unwrap()
}

impl Desk {
    fn filter(&mut self, text: &str) -> Vec<&str> {
        self.press("/ esc /").send(Event::Paste(text.into()));
        self.press("enter").groups()
    }
}

#[test]
fn abandoned_groups_are_no_problem_and_fold_into_a_row_that_opens() {
    let mut desk = desk(|_| {});
    assert_eq!(desk.groups(), LIVE);
    desk.shows("■ 4 problems");
    desk.resize(80, 24);
    insta::assert_snapshot!("fold", desk.press("G").screen());
    desk.press("D").shows("Select a group");
    assert_eq!(desk.press("enter").groups().len(), 206);
    assert_eq!(desk.press("j").selected_group(), "ci-pr-4000");
    desk.shows("abandoned, idle for at least 2d");
    assert_eq!(desk.press("esc").groups(), LIVE);
    assert!(desk.state.is_on_fold());
    assert_eq!(desk.press("!").groups(), LIVE[..4]);
    assert!(!desk.screen().contains("▸"));
}

#[test]
fn the_fold_can_be_drawn_in_any_view_at_any_size() {
    let mut desk = desk(|view| view.groups.retain(|group| group.abandoned));
    desk.shows("no problems");
    for (width, height) in [(40, 10), (60, 15), (120, 36), (200, 50)] {
        desk.resize(width, height);
        for keys in ["1", "5", "1 enter", "v y space enter"] {
            desk.press(keys).press("z").shows("200");
        }
    }
}

#[test]
fn a_selected_group_stays_selected_when_it_is_abandoned() {
    let mut desk = desk(|_| {});
    assert_eq!(desk.press("j j j").selected_group(), "archiver");
    desk.show(view(|view| group(view, "archiver").abandoned = true));
    assert_eq!(desk.selected_group(), "archiver");
    desk.shows("■ 3 problems");
}

#[test]
fn among_equal_verdicts_the_newest_trouble_is_first_and_says_how_well_its_start_is_known() {
    let mut desk = desk(|view| {
        let now = view.taken_at;
        for (id, minutes, bound) in [
            ("billing", 50, Bound::AtLeast),
            ("mailer", 9, Bound::About),
            ("search", 2, Bound::Exact),
        ] {
            let at = now - Duration::from_mins(minutes);
            let group = group(view, id);
            (group.verdict, group.began) = (Verdict::Stalled, Began { at, bound });
        }
    });
    assert_eq!(desk.groups()[..3], ["search", "mailer", "billing"]);
    desk.shows("stalled since 12:02:00 ");
    desk.press("j").shows("stalled since about 11:55:00");
    desk.press("j").shows("stalled since at least 11:14:00");
    desk.shows("≥50m");
}

#[test]
fn the_first_row_stays_when_its_past_dates_it_a_little_earlier() {
    let stalled = |seconds_ago: [u64; 3]| {
        view(|view| {
            let now = view.taken_at;
            let bounds = [Bound::Exact, Bound::Exact, Bound::AtLeast];
            for (index, id) in ["billing", "mailer", "search"].into_iter().enumerate() {
                let (at, bound) = (now - Duration::from_secs(seconds_ago[index]), bounds[index]);
                let group = group(view, id);
                (group.verdict, group.began) = (Verdict::Stalled, Began { at, bound });
            }
        })
    };
    let mut desk = Desk::new(Guards::default());
    desk.show(stalled([200, 201, 5]));
    assert_eq!(desk.groups()[..3], ["billing", "mailer", "search"]);
    desk.show(stalled([205, 201, 5]));
    assert_eq!(desk.selected_group(), "billing");
    desk.show(stalled([205, 20, 5]));
    assert_eq!(desk.groups()[..3], ["mailer", "billing", "search"]);
}

#[test]
fn the_filter_takes_globs_negation_and_verdicts() {
    let mut desk = desk(|_| {});
    for (typed, found) in [
        ("*ER", &["mailer", "archiver"][..]),
        ("s?arch mail", &["mailer", "search"]),
        ("a* !*ics", &["archiver"]),
        ("stalled growing", &["billing", "search"]),
        ("orders stalled", &["billing"]),
        ("payments stalled", &[]),
        ("no consumers", &["archiver"]),
        ("!ci-* !abandoned !caught_up !draining", &LIVE[..4]),
        ("!", &LIVE),
        (
            "ci-pr-411? !*[ !*2 !*3 !*4 !*5 !*6 !*7 !*8 !*9",
            &["ci-pr-4110", "ci-pr-4111"],
        ),
    ] {
        assert_eq!(desk.filter(typed), found, "{typed}");
    }
    assert_eq!(desk.filter("abandoned").len(), 200);
    // The topic that the dead groups read is not hidden with them.
    desk.filter("!ci-* !abandoned");
    desk.press("2").shows("audit");
}

#[test]
fn an_upper_bound_is_marked_wherever_the_lag_or_a_sum_of_it_shows() {
    let changes: [fn(&mut GroupView); 2] = [
        |billing| billing.partitions[3].compacted = true,
        |billing| billing.partitions[3].lag = billing.partitions[3].lag.clone().unchecked(),
    ];
    for change in changes {
        let mut desk = desk(|view| {
            change(group(view, "billing"));
            group(view, "billing").some_may_overcount = true;
        });
        for figure in ["lag ≤", "≤5.44k", "≤4,789"] {
            desk.shows(figure);
        }
        let mut copied = |keys| match desk.press(keys).effects.pop_back() {
            Some(Effect::Copy(text)) => text,
            other => panic!("{other:?}"),
        };
        assert!(copied("y").starts_with("billing lag<=5442 "));
        assert!(copied("enter y").contains(" lag<=4789 "));
        desk.press("3").shows("≤5.00k");
        desk.press("2").shows("≤5.44k");
    }
    let desk = desk(|view| {
        let billing = group(view, "billing");
        billing.partitions[0].no_longer_read = true;
        billing.partitions[1].lag = Lag::Unchecked { behind: 1 };
        (billing.total.unknown_partitions, billing.some_may_overcount) = (1, true);
    });
    desk.shows("~5.44k");
    desk.shows("· not read");
}

#[test]
fn rows_keep_their_places_while_someone_moves_through_them() {
    let mut desk = desk(|_| {});
    let worsened = |seconds_later| {
        view(|view| {
            group(view, "checkout").verdict = Verdict::LosingData;
            view.taken_at = view.taken_at + Duration::from_secs(seconds_later);
        })
    };
    desk.press("j").show(worsened(2));
    assert_eq!(desk.groups(), LIVE);
    desk.show(worsened(6));
    assert_eq!(
        (desk.groups()[0], desk.selected_group()),
        ("checkout", "mailer")
    );
}

#[test]
fn time_behind_is_charted_against_what_is_usual_on_a_small_screen() {
    let mut desk = Desk::incidents();
    desk.resize(80, 24);
    insta::assert_snapshot!("age_chart", desk.press("5 b").screen());
}
