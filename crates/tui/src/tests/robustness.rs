//! Any size, any keys and any text leave the dashboard standing and the terminal untouched.

use std::sync::Arc;

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use lagtop_common::model::{Record, RecordKind, Timestamp, text::printable};
use lagtop_watch::{
    reset::Guards,
    testing::{
        cluster::{bounds, orders},
        traffic::{Simulation, Workload, view_after},
    },
};
use unicode_width::UnicodeWidthStr;

use super::Desk;
use crate::{
    action::ACTIONS,
    state::Page,
    update::{Effect, Event},
};

const HOSTILE: &str = "\x1b[2J\x07\r\n\u{202e}\u{9b}注文👩‍💻e\u{301}";

fn hostile_desk() -> Desk {
    let long = "支払い-".repeat(60);
    let workloads = vec![
        Workload::new(HOSTILE, HOSTILE, 3, 5.0),
        Workload::new(&long, &long, 40, 5.0),
        Workload::new("", "t", 1, 0.0),
    ];
    let mut simulation = Simulation::new(3, workloads);
    let mut observations = vec![simulation.poll()];
    simulation.toggle_member(0, 1);
    observations.extend([simulation.poll(), simulation.poll()]);

    let mut desk = Desk::new(Guards::default());
    desk.cluster.state().snapshot = observations[2].snapshot.clone();
    desk.state.source.name = HOSTILE.to_owned();
    desk.show(Arc::new(view_after(&observations)));
    desk
}

#[track_caller]
fn assert_safe_and_aligned(desk: &Desk) {
    let screen = desk.screen();
    for line in screen.lines() {
        assert_eq!(printable(line), line, "{screen}");
        if line.starts_with(['│', '╭', '╰']) {
            assert!(line.ends_with(['│', '┃', '╮', '╯']), "{screen}");
            assert_eq!(line.width(), usize::from(desk.state.size.width), "{screen}");
        }
    }
}

#[tokio::test]
async fn names_stay_text_and_wide_characters_keep_the_borders_straight() {
    for keys in ["j", "G", "2", "3", "4", "j 5", "j v", "j R e", "j x", "j y"] {
        assert_safe_and_aligned(hostile_desk().work(keys).await);
    }
    hostile_desk().shows("\\u{1b}[2J");
}

#[test]
fn records_stay_text_in_every_format() {
    let mut desk = Desk::billing(Guards::default());
    let Some(Effect::ReadPage(request)) = desk.press("v").effects.pop_back() else {
        panic!("no page was asked for");
    };
    let record = Record {
        offset: 40,
        timestamp: Some(Timestamp(i64::MAX)),
        kind: RecordKind::Data,
        transaction: None,
        key: Some(HOSTILE.into()),
        value: Some(HOSTILE.repeat(5_000).into()),
        headers: [(HOSTILE, Some(HOSTILE))].into_iter().collect(),
    };
    desk.send(Event::Page(
        request,
        Ok(Page {
            records: vec![record],
            next: 41,
            ..Page::default()
        }),
    ));
    assert_safe_and_aligned(&desk);
    assert_safe_and_aligned(desk.press("f"));
    desk.press("enter G")
        .shows("only the first 64 KiB are shown");
}

#[test]
fn the_largest_offset_is_shown_whole_or_not_at_all() {
    let mut desk = Desk::new(Guards::default());
    desk.cluster.state().orders().partitions[0] = bounds(0, i64::MAX);
    desk.cluster
        .state()
        .store("billing", &orders(0), i64::MAX - 1, None);
    desk.poll();
    for width in (40..130).step_by(3) {
        desk.resize(width, 24);
        let screen = desk.screen();
        assert_eq!(
            screen.matches("9,223").count(),
            screen.matches("9,223,372,036,854,775,80").count(),
            "{screen}"
        );
    }
    desk.shows("9,223,372,036,854,775,806");
}

#[tokio::test]
async fn random_keys_clicks_and_sizes_never_panic() {
    let mut keys: Vec<_> = ACTIONS
        .iter()
        .flat_map(|entry| entry.keys.split(' '))
        .collect();
    keys.extend([
        "e",
        "l",
        "h",
        "(y)",
        "esc",
        "esc",
        "enter",
        "backspace",
        "注",
    ]);
    let seeds = if std::env::var_os("LAGTOP_LONG").is_some() {
        200
    } else {
        4
    };
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let mut desk = if seed % 2 == 0 {
            Desk::incidents()
        } else {
            hostile_desk()
        };
        for _ in 0..300 {
            let (widest, tallest) = [(45, 12), (90, 26), (210, 52)][random.usize(..3)];
            desk.resize(random.u16(..widest), random.u16(..tallest));
            desk.press(keys[random.usize(..keys.len())]);
            if random.u8(..8) == 0 {
                let kind = [
                    MouseEventKind::Down(MouseButton::Left),
                    MouseEventKind::ScrollDown,
                ][random.usize(..2)];
                let (column, row) = (random.u16(..widest), random.u16(..tallest));
                desk.send(Event::Mouse(MouseEvent {
                    kind,
                    column,
                    row,
                    modifiers: KeyModifiers::NONE,
                }));
            }
            desk.effects.retain(|effect| !matches!(effect, Effect::Apply(_, consent) if consent.mode != lagtop_watch::reset::Mode::Now));
            desk.answer().await;
            let screen = desk.screen();
            assert!(!screen.contains(['\x1b', '\u{202e}']), "{screen}");
        }
    }
}
