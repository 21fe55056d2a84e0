//! What each action does while no dialog is open.

use std::time::Duration;

use lagtop_common::model::{GroupId, human};
use lagtop_watch::monitor::{Control, PlaybackControl};

use super::{
    Effect, copy, dialogs, explanation, finding, kept, redrive, show_newest_view, silence,
    start_change, viewer,
};
use crate::{
    DemoAction,
    action::{Action, Section},
    layout::Layout,
    state::{Dialog, List, Pane, Prompt, Sort, State, TABS, Tab, ZOOMS},
};

const INTERVALS_MS: [u64; 8] = [250, 500, 1_000, 2_000, 5_000, 10_000, 30_000, 60_000];
const SEEK: Duration = Duration::from_secs(10);
const JUMP: Duration = Duration::from_mins(5);

pub fn perform(state: &mut State, action: Action) -> Vec<Effect> {
    let concerns_the_group = matches!(action.entry().section, Section::Offsets | Section::Demo)
        || matches!(
            action,
            Action::Open | Action::Explain | Action::Records | Action::Heatmap | Action::Silence
        );
    state.lists.groups.cursor.chosen |= concerns_the_group && state.group().is_some();
    state.lists.partitions.cursor.chosen |= action.entry().section == Section::Offsets;
    let play = |control| vec![Effect::Monitor(Control::Playback(control))];
    let tab_after = |steps: usize| TABS[(state.tab as usize + steps) % TABS.len()].0;
    match action {
        Action::Up
        | Action::Down
        | Action::PageUp
        | Action::PageDown
        | Action::Top
        | Action::Bottom => {
            let lists = Layout::of(state).lists(state);
            let rows = lists.iter().find(|(pane, _)| *pane == state.pane());
            let distance = distance(action, rows.map_or(1, |(_, rows)| rows.height));
            return move_in(state, state.pane(), distance.unwrap_or(0));
        }
        Action::Open if state.pane() == Pane::Incidents => return kept::open(state),
        Action::Open => open(state),
        Action::Back => match finding::stop(state) {
            Some(effects) => return effects,
            None => back(state),
        },
        Action::PreviousGroup | Action::NextGroup if state.viewer.is_some() => {}
        Action::PreviousGroup => return move_in(state, Pane::Groups, -1),
        Action::NextGroup => return move_in(state, Pane::Groups, 1),

        Action::NextView => show(state, tab_after(1)),
        Action::PreviousView => show(state, tab_after(TABS.len() - 1)),
        Action::Groups => show(state, Tab::Groups),
        Action::Topics => show(state, Tab::Topics),
        Action::Members => show(state, Tab::Members),
        Action::Rebalances => show(state, Tab::Rebalances),
        Action::Heatmap => show(state, Tab::Heatmap),
        Action::Journal => show(state, Tab::Journal),
        Action::Incidents => show(state, Tab::Incidents),
        Action::Explain => explanation::open(state),
        Action::Records => return viewer::open(state),

        Action::Mark => mark(state),
        Action::Redrive => return redrive::start(state),
        Action::Commit | Action::Reset | Action::Skip | Action::Undo | Action::Delete => {
            return start_change::start(state, action);
        }

        Action::Filter if state.viewer.is_some() => {
            state.dialog = Some(Dialog::Find(Prompt::default()))
        }
        Action::NextIncident | Action::PreviousIncident if state.viewer.is_some() => {
            return finding::start(state, None, action == Action::PreviousIncident);
        }
        Action::Problems if state.viewer.is_some() => {}
        Action::Filter => state.dialog = Some(Dialog::Filter),
        Action::Problems => {
            state.only_problems = !state.only_problems;
            state.relist();
        }
        Action::Sort | Action::Reverse => sort(state, action == Action::Reverse),
        Action::ZoomIn => state.zoom = Some(state.zoom_level().saturating_sub(1)),
        Action::ZoomOut => state.zoom = Some((state.zoom_level() + 1).min(ZOOMS.len() - 1)),
        Action::ChartAge => state.charts_age = !state.charts_age,
        Action::Format => viewer::next_format(state),
        Action::Theme => {
            state.themes.advance();
            state.notify(Ok(format!("Theme: {}", state.themes.current().name)));
        }

        Action::Pause if state.is_replay() => return play(PlaybackControl::TogglePlay),
        Action::Increase if state.is_replay() => return play(PlaybackControl::Faster),
        Action::Decrease if state.is_replay() => return play(PlaybackControl::Slower),
        Action::Pause if state.kept.shows_moment => kept::leave_moment(state),
        Action::Pause => {
            state.paused = !state.paused && state.feed.view.is_some();
            show_newest_view(state);
        }
        Action::Increase | Action::Decrease => {
            return change_interval(state, action == Action::Increase);
        }
        Action::Copy => return copy::selected_row(state),
        Action::Silence => silence::open(state),
        Action::SaveHistory if state.is_replay() => {
            state.notify(Err("This is a recording already".into()))
        }
        Action::SaveHistory => return vec![Effect::SaveHistory],
        Action::Clusters => choose_cluster(state),
        Action::Help => state.dialog = Some(Dialog::Help { scroll: 0 }),
        Action::Quit => return dialogs::quit(state),

        Action::StopConsumers => return steer_demo(state, DemoAction::Stop),
        Action::StartConsumers => return steer_demo(state, DemoAction::Start),
        Action::AddConsumer => return steer_demo(state, DemoAction::Add),
        Action::RemoveConsumer => return steer_demo(state, DemoAction::Remove),

        Action::SeekBack if state.is_replay() => return play(PlaybackControl::Back(SEEK)),
        Action::SeekForward if state.is_replay() => return play(PlaybackControl::Forward(SEEK)),
        Action::JumpBack if state.is_replay() => return play(PlaybackControl::Back(JUMP)),
        Action::JumpForward if state.is_replay() => return play(PlaybackControl::Forward(JUMP)),
        Action::NextIncident if state.is_replay() => return play(PlaybackControl::NextIncident),
        Action::PreviousIncident if state.is_replay() => {
            return play(PlaybackControl::PreviousIncident);
        }
        Action::SeekBack
        | Action::SeekForward
        | Action::JumpBack
        | Action::JumpForward
        | Action::NextIncident
        | Action::PreviousIncident => {}
    }
    Vec::new()
}

/// How many rows an action moves, if it is a move.
pub fn distance(action: Action, page: u16) -> Option<isize> {
    let page = page.max(1) as isize;
    match action {
        Action::Up => Some(-1),
        Action::Down => Some(1),
        Action::PageUp => Some(-page),
        Action::PageDown => Some(page),
        Action::Top => Some(isize::MIN),
        Action::Bottom => Some(isize::MAX),
        _ => None,
    }
}

pub fn move_in(state: &mut State, pane: Pane, rows: isize) -> Vec<Effect> {
    if pane == Pane::Records {
        return viewer::move_by(state, rows);
    }
    if let Some(cursor) = state.cursor_mut(pane) {
        cursor.move_by(rows);
    }
    if pane == Pane::Groups {
        state.lists.moved_at = Some((state.now, state.lists.groups.cursor.sort));
    }
    match pane {
        Pane::Groups | Pane::Topics => state.relist_details(),
        Pane::Partitions => state.lists.groups.cursor.chosen = true,
        _ => {}
    }
    Vec::new()
}

pub fn show(state: &mut State, tab: Tab) {
    (state.tab, state.in_detail, state.viewer) = (tab, false, None);
    state.kept.wanted_moment = None;
    // A moment is rebuilt from groups alone.
    if tab != Tab::Groups {
        kept::leave_moment(state);
    }
    state.relist();
}

fn open(state: &mut State) {
    let is_on_fold = state.is_on_fold();
    let lists = &mut state.lists;
    let group = match state.tab {
        _ if state.viewer.is_some() => return viewer::toggle_scrolling(state),
        Tab::Groups | Tab::Heatmap if is_on_fold => {
            return state.set_fold_open(!state.lists.fold.is_open);
        }
        Tab::Groups | Tab::Heatmap => {
            lists.partitions.cursor.chosen = true;
            state.in_detail = !lists.partitions.rows().is_empty();
            state.tab = Tab::Groups;
            return;
        }
        Tab::Topics => {
            lists.topics.cursor.chosen = true;
            state.in_detail = !lists.topic_partitions.rows().is_empty();
            return;
        }
        Tab::Members => lists.members.selected().map(|(group, _)| group),
        Tab::Rebalances => lists.rebalances.selected().map(|row| &row.rebalance.group),
        Tab::Journal => lists.journal.selected().map(|entry| &entry.group),
        Tab::Incidents => None,
    };
    if let Some(group) = group.cloned() {
        go_to_group(state, &group);
    }
}

pub fn go_to_group(state: &mut State, group: &GroupId) {
    if state.view.group(group).is_none() {
        return state.notify(Err(format!("There is no group {group} now")));
    }
    if !state.select_group(|id| id == group) {
        state.lists.fold.is_open |= state.is_abandoned(group);
        show_everything(state);
        state.select_group(|id| id == group);
    }
    show(state, Tab::Groups);
}

/// Leaves one level at a time.
fn back(state: &mut State) {
    match &mut state.viewer {
        Some(viewer) if viewer.scroll.is_some() => viewer.scroll = None,
        Some(_) => state.viewer = None,
        None if state.in_detail => state.in_detail = false,
        None if state.kept.shows_moment => show(state, Tab::Incidents),
        None if !state.marks.is_empty() => state.marks.clear(),
        None if state.only_problems || !state.filter.value().is_empty() => show_everything(state),
        None if state.tab == Tab::Groups && state.lists.fold.is_open => state.set_fold_open(false),
        None => show(state, Tab::Groups),
    }
}

pub fn show_everything(state: &mut State) {
    state.filter.reset();
    state.only_problems = false;
    state.relist();
}

fn mark(state: &mut State) {
    match (state.pane(), state.lists.partitions.selected()) {
        (Pane::Partitions, Some(partition)) if state.tab == Tab::Groups => {
            if !state.marks.remove(partition) {
                state.marks.insert(partition.clone());
            }
            state.lists.partitions.cursor.move_by(1);
        }
        (Pane::Groups | Pane::Partitions, Some(_)) => {
            let open = state.keymap.label(Action::Open);
            state.notify(Ok(format!(
                "Marks go on partitions; {open} takes you to them"
            )));
        }
        _ => {}
    }
}

fn sort(state: &mut State, reverse: bool) {
    let keys = state.pane().sort_keys();
    let Some(cursor) = state.cursor_mut(state.pane()).filter(|_| !keys.is_empty()) else {
        return;
    };
    let current = keys
        .iter()
        .position(|key| *key == cursor.sort.key)
        .unwrap_or(0);
    cursor.sort = match reverse {
        true => Sort {
            reversed: !cursor.sort.reversed,
            ..cursor.sort
        },
        false => Sort {
            key: keys[(current + 1) % keys.len()],
            reversed: false,
        },
    };
    state.relist();
}

fn change_interval(state: &mut State, longer: bool) -> Vec<Effect> {
    let current = state.source.interval;
    let mut steps = INTERVALS_MS.map(Duration::from_millis).into_iter();
    let next = match longer {
        true => steps.find(|step| *step > current),
        false => steps.rfind(|step| *step < current),
    };
    state.source.interval = next.unwrap_or(current);
    state.notify(Ok(format!(
        "Polling every {}",
        human::span(state.source.interval)
    )));
    Vec::from_iter(next.map(|interval| Effect::Monitor(Control::Interval(interval))))
}

fn choose_cluster(state: &mut State) {
    if state.clusters.is_empty() {
        let advice =
            "There are no clusters to switch to here; name them in config.toml as [clusters.NAME]";
        return state.notify(Err(advice.into()));
    }
    if state.background.is_some() {
        return state.notify(Err(
            "A change is under way on this cluster; let it end, or cancel it".into(),
        ));
    }
    let mut list = List::default();
    let names = state.clusters.iter().map(|cluster| cluster.name.clone());
    list.replace(names.collect(), String::eq);
    list.select_where(|name| *name == state.source.name);
    state.dialog = Some(Dialog::Clusters(list));
}

fn steer_demo(state: &State, action: DemoAction) -> Vec<Effect> {
    let group = match state.pane() {
        Pane::Groups | Pane::Partitions => state.selected_group(),
        Pane::Members => state.lists.members.selected().map(|(group, _)| group),
        Pane::Rebalances => state
            .lists
            .rebalances
            .selected()
            .map(|row| &row.rebalance.group),
        _ => None,
    };
    Vec::from_iter(
        group
            .filter(|_| state.is_demo)
            .map(|group| Effect::Demo(group.clone(), action)),
    )
}
