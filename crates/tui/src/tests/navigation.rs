//! Moving about: selection, filter, order, pause, the mouse, and the record viewer.

use std::{sync::Arc, time::Duration};

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use lagtop_watch::{
    monitor::{Control, PlaybackControl},
    reset::Guards,
    testing::{
        cluster::{bounds, orders},
        traffic::{Simulation, Workload, view_after},
    },
};

use super::{
    super::state::{ClusterRow, Health},
    Desk,
};
use crate::{
    DemoAction,
    state::{Pane, Source, Tab},
    update::{Effect, Event},
};

impl Desk {
    /// Uses the mouse where `text` first appears.
    fn point_at(&mut self, text: &str, kind: MouseEventKind) {
        let screen = self.screen();
        let (row, line) = screen
            .lines()
            .enumerate()
            .find(|(_, line)| line.contains(text))
            .unwrap();
        let column = line[..line.find(text).unwrap()].chars().count();
        self.send(Event::Mouse(MouseEvent {
            kind,
            column: column as u16,
            row: row as u16,
            modifiers: KeyModifiers::NONE,
        }));
    }

    fn selected_offset(&self) -> i64 {
        self.state
            .viewer
            .as_ref()
            .unwrap()
            .records
            .selected()
            .unwrap()
            .offset
    }
}

#[test]
fn the_worst_problem_is_selected_before_any_key() {
    let desk = Desk::incidents();
    assert_eq!(
        desk.groups(),
        [
            "billing",
            "mailer",
            "search",
            "archiver",
            "analytics",
            "checkout"
        ]
    );
    assert_eq!(desk.state.lists.partitions.selected(), Some(&orders(3)));
    desk.shows("orders/3 has not moved");
}

#[test]
fn the_selection_survives_sorting_and_filtering() {
    let mut desk = Desk::incidents();
    desk.press("j j s");
    assert_eq!(
        (desk.groups()[0], desk.selected_group()),
        ("analytics", "search")
    );
    assert_eq!(desk.press("S").groups()[5], "analytics");
    assert_eq!(desk.press("!").groups().len(), 4);
    assert_eq!(desk.selected_group(), "search");
}

#[test]
fn the_filter_finds_a_group_by_its_topic_in_either_case() {
    let mut desk = Desk::incidents();
    assert_eq!(desk.press("/ P A Y m enter").groups(), ["checkout"]);
    assert_eq!(desk.press("esc").groups().len(), 6);
    assert_eq!(desk.selected_group(), "checkout");
    assert_eq!(desk.press("/ a r c h").groups(), ["search", "archiver"]);
    assert_eq!(desk.selected_group(), "archiver");
    desk.press("esc / q q").shows("Nothing matches \"qq\"");
    assert!(!desk.effects.contains(&Effect::Quit));
}

#[test]
fn a_move_does_not_list_the_groups_again() {
    let workloads =
        (0..300).map(|number| Workload::new(&format!("group-{number:03}"), "orders", 1, 1.0));
    let mut desk = Desk::new(Guards::default());
    desk.show(Arc::new(view_after(&[Simulation::new(
        1,
        workloads.collect(),
    )
    .poll()])));
    let rows = desk.state.lists.groups.rows().as_ptr();
    for key in ["j", "pgdn", "enter", "esc", "G"] {
        assert_eq!(
            desk.press(key).state.lists.groups.rows().as_ptr(),
            rows,
            "{key}"
        );
    }
    desk.shows("300 of 300");
    let Some(Effect::Monitor(Control::Focus(on_screen))) = desk.effects.back() else {
        panic!("the monitor was not told what is on screen");
    };
    assert!(on_screen[0].as_str() == "group-299" && on_screen.len() < 36);
}

#[test]
fn pausing_holds_the_view_until_it_is_resumed() {
    let mut desk = Desk::billing(Guards::default());
    desk.press("p").cluster.state().orders().partitions[0] = bounds(10, 7_777);
    desk.poll();
    assert!(!desk.screen().contains("7,777"));
    desk.press("p").shows("7,777");
}

#[test]
fn the_same_keys_steer_polling_or_playback() {
    let mut desk = Desk::incidents();
    let last = |desk: &mut Desk, key| desk.press(key).effects.pop_back().unwrap();
    assert_eq!(
        last(&mut desk, "+"),
        Effect::Monitor(Control::Interval(Duration::from_secs(5)))
    );
    desk.state.is_demo = true;
    assert_eq!(
        last(&mut desk, "a"),
        Effect::Demo("billing".into(), DemoAction::Add)
    );
    desk.state.source.guards = None;
    assert_eq!(
        last(&mut desk, "+"),
        Effect::Monitor(Control::Playback(PlaybackControl::Faster))
    );
    desk.press("R").shows("A recording cannot be changed");
}

#[test]
fn the_mouse_selects_rows_and_views() {
    let click = MouseEventKind::Down(MouseButton::Left);
    let mut desk = Desk::incidents();
    desk.point_at("search", click);
    assert_eq!(desk.selected_group(), "search");
    desk.point_at("search", MouseEventKind::ScrollDown);
    assert_eq!(desk.selected_group(), "archiver");
    desk.point_at("audit/2", click);
    assert_eq!(
        (
            desk.state.pane(),
            desk.state.partition().unwrap().partition.partition
        ),
        (Pane::Partitions, 2)
    );
    desk.point_at("Rebalances", click);
    assert_eq!(desk.state.tab, Tab::Rebalances);
    assert_eq!(desk.press("enter").selected_group(), "mailer");
}

#[test]
fn quitting_asks_only_while_outside_clients_are_connected() {
    let mut desk = Desk::incidents();
    desk.send(Event::Tick(2));
    desk.press("q").shows("which closes 2");
    assert!(!desk.press("q esc").effects.contains(&Effect::Quit));
    assert!(desk.press("q y").effects.contains(&Effect::Quit));
    assert!(Desk::incidents().press("q").effects.contains(&Effect::Quit));
}

#[test]
fn switching_cluster_forgets_the_previous_one() {
    let mut desk = Desk::incidents();
    let row = |name: &str| ClusterRow {
        name: name.to_owned(),
        health: Health::Unopened,
    };
    desk.send(Event::Clusters(vec![row("test"), row("production")]));
    desk.press("enter space C j enter");
    assert_eq!(
        desk.effects.back(),
        Some(&Effect::Switch("production".to_owned()))
    );
    desk.send(Event::Switched(Source {
        name: "production".to_owned(),
        ..desk.state.source.clone()
    }));
    desk.shows("Connecting to production");
    assert!(desk.state.marks.is_empty() && desk.groups().is_empty());
}

#[test]
fn a_copied_row_has_exact_figures() {
    let copied = Desk::billing(Guards::default())
        .press("enter y")
        .effects
        .pop_back();
    let row = "billing orders/0 start=10 committed=40 end=100 lag=60 owner=none";
    assert_eq!(copied, Some(Effect::Copy(row.to_owned())));
}

#[tokio::test]
async fn the_viewer_opens_at_the_commit_and_pages_through_the_log() {
    let mut desk = Desk::new(Guards::default());
    desk.cluster.state().orders().partitions[0] = bounds(10, 1_000);
    desk.poll();
    assert_eq!(desk.work("v").await.selected_offset(), 40);
    desk.shows("← next");
    assert_eq!(desk.work("k").await.selected_offset(), 39);
    assert_eq!(desk.work("G").await.selected_offset(), 999);
    assert_eq!(desk.work("g").await.selected_offset(), 10);
    assert_eq!(desk.work(&"j ".repeat(200)).await.selected_offset(), 210);
    desk.work("f").await.shows("76 61 6c 75 65");
}
