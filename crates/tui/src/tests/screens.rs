//! What each screen looks like. Review a change with `cargo insta review`, or set `INSTA_UPDATE=always`.

use std::{sync::Arc, time::Duration};

use insta::assert_snapshot;
use lagtop_common::model::Unknown;
use lagtop_watch::{
    lag::View,
    monitor::{Feed, Playback},
    reset::Guards,
    testing::{
        cluster::{bounds, orders},
        traffic,
    },
};
use ratatui::style::{Color, Modifier};

use super::{Desk, text_of};
use crate::{theme::to_ascii, update::Event};

#[test]
fn the_first_screen_at_three_sizes() {
    let mut desk = Desk::incidents();
    for (width, height) in [(80, 24), (120, 36), (200, 50)] {
        desk.resize(width, height);
        assert_snapshot!(format!("groups_{width}x{height}"), desk.screen());
    }
}

#[tokio::test]
async fn every_other_screen() {
    for (name, keys, width, height) in [
        ("topics", "2", 120, 36),
        ("members", "3", 80, 24),
        ("members_wide", "3", 200, 50),
        ("rebalances", "4", 120, 36),
        ("heatmap", "5", 80, 24),
        ("records", "v", 80, 24),
        ("help", "?", 120, 36),
        ("reset_running", "R e", 80, 24),
        ("reset_stopped", "/ a r c enter R s - 5 0 0 enter", 120, 36),
    ] {
        let mut desk = Desk::incidents();
        desk.resize(width, height);
        if desk.work(keys).await.state.pauses.asking.is_some() {
            desk.look();
        }
        assert_snapshot!(name, desk.screen());
    }
}

#[test]
fn the_ascii_fallback_has_a_stand_in_for_every_glyph() {
    for keys in ["", "enter space", "2", "3", "4", "5", "R"] {
        let mut buffer = Desk::incidents().press(keys).buffer();
        let questions = text_of(&buffer).matches('?').count();
        to_ascii(&mut buffer);
        let screen = text_of(&buffer);
        assert!(
            screen.is_ascii() && screen.matches('?').count() == questions,
            "{screen}"
        );
    }
}

#[test]
fn what_is_not_known_is_never_a_number() {
    let mut desk = Desk::new(Guards::default());
    let mut cluster = desk.cluster.state();
    cluster.orders().partitions = vec![
        bounds(50, 100),
        Err(Unknown::Denied("Describe on topic orders".into())),
        bounds(10, 100),
        bounds(0, 7),
        bounds(0, 9),
    ];
    cluster.store("billing", &orders(3), 12, None);
    cluster.store("billing", &orders(4), 9, None);
    cluster.start("billing");
    cluster.snapshot.gaps = vec!["broker 2 did not list its groups".to_owned()];
    drop(cluster);
    desk.resize(150, 22);
    desk.poll();
    assert_snapshot!(desk.screen());
}

#[test]
fn loading_empty_and_disconnected_say_what_is_going_on() {
    let mut desk = Desk::new(Guards::default());
    desk.shows("Connecting to test");

    let error = Some("connection refused by 10.0.0.1:9092".to_owned());
    desk.send(Event::Feed(Feed {
        error,
        failed_polls: 2,
        ..Feed::default()
    }));
    desk.shows("connection refused by 10.0.0.1:9092");
    desk.shows("Still trying, after 2 failed polls");

    desk.state.source.listening = Some("127.0.0.1:9092".to_owned());
    desk.show(Arc::new(View::default()));
    desk.shows("bootstrap.servers=127.0.0.1:9092");
}

#[test]
fn stale_figures_stay_dimmed_and_with_their_age() {
    let mut desk = Desk::incidents();
    let live = desk.buffer();
    desk.state.now = desk.state.now + Duration::from_secs(42);
    let error = Some("no broker answers".to_owned());
    desk.send(Event::Feed(Feed {
        error,
        ..desk.state.feed.clone()
    }));
    for text in ["offline 42s old", "no broker answers", "billing"] {
        desk.shows(text);
    }
    let (name, one_row_down) = (&live[(2, 4)], &desk.buffer()[(2, 5)]);
    assert_eq!(name.symbol(), one_row_down.symbol());
    assert_ne!(name.fg, one_row_down.fg);
}

#[test]
fn a_recording_shows_where_it_stands() {
    let mut desk = Desk::incidents();
    let at = desk.state.now;
    let playback = Playback {
        start: at - Duration::from_mins(4),
        end: at + Duration::from_mins(4),
        at,
        playing: true,
        speed: 8,
        cut_off: true,
    };
    desk.state.source.guards = None;
    desk.state.now = at + Duration::from_hours(900);
    desk.send(Event::Feed(Feed {
        playback: Some(playback),
        ..desk.state.feed.clone()
    }));
    for text in [
        "▶ replay 8x",
        "2026-01-31 12:04:00  ━━",
        "━●─",
        "12:08:00, cut off",
        "n/N incident",
    ] {
        desk.shows(text);
    }
}

#[test]
fn a_replay_that_stops_at_an_incident_selects_its_group() {
    let mut desk = Desk::incidents();
    let mut view = traffic::view_after(&traffic::incidents());
    let at = view.taken_at;
    let archiver = view.groups.iter_mut().find(|it| &*it.id == "archiver");
    archiver.unwrap().since = at;
    assert_ne!(desk.selected_group(), "archiver");
    desk.send(Event::Feed(Feed {
        view: Some(Arc::new(view)),
        playback: Some(Playback {
            start: at,
            end: at + Duration::from_mins(4),
            at,
            playing: false,
            speed: 4,
            cut_off: false,
        }),
        ..Feed::default()
    }));
    assert_eq!(desk.selected_group(), "archiver");
    desk.shows("replay 4x paused");
}

#[test]
fn a_topics_sums_say_when_they_are_partial() {
    let mut desk = Desk::new(Guards::default());
    let mut cluster = desk.cluster.state();
    cluster.orders().partitions[2] = Err(Unknown::Unavailable("no leader".into()));
    cluster.store("audit", &orders(2), 10, None);
    drop(cluster);
    desk.poll();
    desk.press("2").shows("≥180");
    desk.shows("≥100");
}

#[tokio::test]
async fn the_journal_claims_no_order_or_narrowing_that_it_lacks() {
    let screen = Desk::incidents().work("! 6").await.screen();
    assert!(
        screen.contains("No changes on this cluster yet"),
        "{screen}"
    );
    for text in ["only problems", "! problems", "s sort"] {
        assert!(!screen.contains(text), "{screen}");
    }
}

#[test]
fn the_question_before_quitting_outlasts_its_reason() {
    let mut desk = Desk::incidents();
    desk.send(Event::Tick(2));
    desk.press("q").shows("The engine stops with the dashboard");
    desk.send(Event::Tick(0));
    desk.shows("The other programs have left");
}

#[test]
fn a_clusters_badge_outlasts_a_dialog() {
    let mut desk = Desk::incidents();
    desk.state.source.color = Some(Color::Red);
    let buffer = desk.press("R").buffer();
    let badge = buffer.content.iter().find(|cell| cell.fg == Color::Red);
    assert!(badge.unwrap().modifier.contains(Modifier::REVERSED));
}

#[test]
fn members_that_share_a_client_id_are_told_apart() {
    let mut desk = Desk::new(Guards::default());
    for (id, partition) in [("worker-1-3f9a", 0), ("worker-1-77c0", 1)] {
        let mut cluster = desk.cluster.state();
        let member = cluster.start("billing");
        (member.id, member.assignment) = (id.into(), vec![orders(partition)]);
    }
    desk.poll();
    desk.shows("worker-1·3f9a");
    desk.press("3").shows("worker-1·77c0");
}
