//! Everything that the dashboard knows. Only `update` changes it.

mod change;
mod clusters;
mod consent;
mod explanations;
mod filter;
mod finding;
mod group_rows;
mod kept;
mod list;
mod listing;
mod redrive;
mod viewer;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

pub use change::*;
pub use clusters::{ClusterRow, Health, Problems};
pub use consent::{Asking, Pauses};
pub use explanations::{Answer, Explanations};
pub use finding::{Look, Prompt, Search, Sight};
pub use group_rows::GroupRow;
use jiff::tz::TimeZone;
pub use kept::{Kept, Sampled};
use lagtop_common::model::{Bounds, GroupId, MemberId, Timestamp, TopicName, TopicPartition};
use lagtop_watch::{
    lag::{Bound, GroupView, MemberView, PartitionView, TopicView, Total, View},
    monitor::Feed,
    reset::{Entry, Guards},
};
pub use list::{Cursor, List, Sort, SortKey};
pub use listing::{Lists, Summary};
use ratatui::{layout::Size, style::Color};
pub use redrive::{DeadLetters, RedriveStage, Redriving};
use tui_input::Input;
pub use viewer::{Page, PageRequest, ValueFormat, Viewer};

use super::{action::Action, keymap::Keymap, theme::Themes, widgets::window::Window};

/// The spans that charts zoom through.
pub const ZOOMS: [Duration; 9] = [
    Duration::from_mins(1),
    Duration::from_mins(2),
    Duration::from_mins(5),
    Duration::from_mins(15),
    Duration::from_hours(1),
    Duration::from_hours(6),
    Duration::from_hours(24),
    Duration::from_hours(3 * 24),
    Duration::from_hours(14 * 24),
];
/// Further back, charts have only the history store.
const WIDEST_REBUILT_ZOOM: usize = 6;
/// Left alone, charts widen with the history up to this zoom.
const WIDEST_AUTOMATIC_ZOOM: usize = 2;
const WIDEST_TROUBLE_ZOOM: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Groups,
    Topics,
    Members,
    Rebalances,
    Heatmap,
    Journal,
    Incidents,
}

/// In the order of [`Tab`], each with the action that opens it.
pub const TABS: [(Tab, Action); 7] = [
    (Tab::Groups, Action::Groups),
    (Tab::Topics, Action::Topics),
    (Tab::Members, Action::Members),
    (Tab::Rebalances, Action::Rebalances),
    (Tab::Heatmap, Action::Heatmap),
    (Tab::Journal, Action::Journal),
    (Tab::Incidents, Action::Incidents),
];

/// The lists that can be moved in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Groups,
    Partitions,
    Topics,
    TopicPartitions,
    Members,
    Rebalances,
    Journal,
    Incidents,
    Records,
}

/// What is being watched: the plain facts of a session.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub name: String,
    pub color: Option<Color>,
    /// In words, if not every group is watched.
    pub chosen_groups: Option<String>,
    pub listening: Option<String>,
    pub interval: Duration,
    pub has_store: bool,
    /// `None` for a recording, which has no records to read and no offsets to change.
    pub guards: Option<Guards>,
}

/// What takes the keys while it is open.
#[derive(Debug)]
pub enum Dialog {
    Filter,
    Find(Prompt),
    Silence(GroupId, Prompt),
    Help {
        scroll: usize,
    },
    /// Of the selected group.
    Explanation {
        scroll: usize,
    },
    Quit,
    Clusters(List<String>),
    Change(Box<Change>),
    Abort(Aborting),
    Redrive(Box<Redriving>),
}

/// A sentence that replaces the key hints for a moment.
#[derive(Clone, Debug)]
pub struct Notice {
    pub text: Result<String, String>,
    pub until: Timestamp,
}

/// This cluster's part of the journal.
#[derive(Debug, Default)]
pub struct Journal {
    /// Newest first; `None` until it has been read.
    pub entries: Option<Vec<Arc<Entry>>>,
    /// Why some or all of it could not be read.
    pub problem: Option<String>,
    pub asked_at: Option<Timestamp>,
}

pub struct State {
    pub themes: Themes,
    pub keymap: Keymap,
    pub zone: TimeZone,
    pub size: Size,
    pub now: Timestamp,
    /// Those that can be switched to, and the one on screen.
    pub clusters: Vec<ClusterRow>,
    pub is_demo: bool,

    pub source: Source,
    pub feed: Feed,
    /// The view on screen: the feed's, unless paused.
    pub view: Arc<View>,
    pub summary: Summary,
    pub paused: bool,
    /// Connections to the engine in this process, whichever cluster is on screen.
    pub outside_clients: usize,
    pub journal: Journal,
    pub kept: Kept,
    pub explanations: Explanations,
    pub dead_letters: DeadLetters,

    pub tab: Tab,
    /// Whether the keys move in the view's second list.
    pub in_detail: bool,
    pub lists: Lists,
    pub filter: Input,
    pub only_problems: bool,
    /// Partitions of the selected group.
    pub marks: BTreeSet<TopicPartition>,
    /// An index into [`ZOOMS`], once one has been chosen.
    pub zoom: Option<usize>,
    fitting_zoom: usize,
    /// The chart shows time behind, and not lag.
    pub charts_age: bool,
    /// What the monitor was last told of the time on screen.
    pub told_span: Duration,
    pub viewer: Option<Viewer>,
    pub dialog: Option<Dialog>,
    pub pauses: Pauses,
    /// A change that is armed or being watched, with its dialog put away.
    pub background: Option<Box<Change>>,
    pub notice: Option<Notice>,
    /// The groups that the monitor was last told are on screen.
    pub watched: Vec<GroupId>,
}

impl State {
    pub fn new(themes: Themes, keymap: Keymap, source: Source) -> Self {
        Self {
            themes,
            keymap,
            zone: TimeZone::UTC,
            size: Size::default(),
            now: Timestamp::default(),
            clusters: Vec::new(),
            is_demo: false,
            source,
            feed: Feed::default(),
            view: Arc::default(),
            summary: Summary::default(),
            paused: false,
            outside_clients: 0,
            journal: Journal::default(),
            kept: Kept::default(),
            explanations: Explanations::default(),
            dead_letters: DeadLetters::default(),
            tab: Tab::default(),
            in_detail: false,
            lists: Lists::default(),
            filter: Input::default(),
            only_problems: false,
            marks: BTreeSet::new(),
            zoom: None,
            fitting_zoom: 0,
            charts_age: false,
            told_span: Duration::ZERO,
            viewer: None,
            dialog: None,
            pauses: Pauses::default(),
            background: None,
            notice: None,
            watched: Vec::new(),
        }
    }

    /// Forgets all that belonged to the previous cluster.
    pub fn switch_to(&mut self, source: Source) {
        *self = Self {
            zone: self.zone.clone(),
            clusters: std::mem::take(&mut self.clusters),
            size: self.size,
            outside_clients: self.outside_clients,
            now: self.now,
            ..Self::new(self.themes.clone(), self.keymap.clone(), source)
        };
    }

    pub fn notify(&mut self, text: Result<String, String>) {
        let until = self.now + Duration::from_secs(if text.is_ok() { 5 } else { 12 });
        self.notice = Some(Notice { text, until });
    }

    pub fn pane(&self) -> Pane {
        match (self.tab, self.in_detail) {
            _ if self.viewer.is_some() => Pane::Records,
            (Tab::Groups, false) => Pane::Groups,
            (Tab::Groups, true) | (Tab::Heatmap, _) => Pane::Partitions,
            (Tab::Topics, false) => Pane::Topics,
            (Tab::Topics, true) => Pane::TopicPartitions,
            (Tab::Members, _) => Pane::Members,
            (Tab::Rebalances, _) => Pane::Rebalances,
            (Tab::Journal, _) => Pane::Journal,
            (Tab::Incidents, _) => Pane::Incidents,
        }
    }

    pub fn cursor_mut(&mut self, pane: Pane) -> Option<&mut Cursor> {
        Some(match pane {
            Pane::Groups => &mut self.lists.groups.cursor,
            Pane::Partitions => &mut self.lists.partitions.cursor,
            Pane::Topics => &mut self.lists.topics.cursor,
            Pane::TopicPartitions => &mut self.lists.topic_partitions.cursor,
            Pane::Members => &mut self.lists.members.cursor,
            Pane::Rebalances => &mut self.lists.rebalances.cursor,
            Pane::Journal => &mut self.lists.journal.cursor,
            Pane::Incidents => &mut self.lists.incidents.cursor,
            Pane::Records => &mut self.viewer.as_mut()?.records.cursor,
        })
    }

    pub fn group(&self) -> Option<&GroupView> {
        self.view.group(self.selected_group()?)
    }

    pub fn partition(&self) -> Option<&PartitionView> {
        self.group()?.partition(self.lists.partitions.selected()?)
    }

    pub fn topic(&self, name: &TopicName) -> Option<&TopicView> {
        let index = self
            .view
            .topics
            .binary_search_by(|topic| topic.name.cmp(name));
        index.ok().map(|index| &self.view.topics[index])
    }

    /// How far the total of one of a topic's readers may be from the truth.
    pub fn precision_on(&self, topic: &TopicView, (id, total): &(GroupId, Total)) -> Bound {
        let rows = self
            .view
            .group(id)
            .into_iter()
            .flat_map(|it| &it.partitions);
        Bound::of(*total, rows.filter(|row| row.partition.topic == topic.name))
    }

    pub fn is_abandoned(&self, id: &str) -> bool {
        self.view.group(id).is_some_and(|group| group.abandoned)
    }

    /// Among the topic's readers that are not abandoned.
    pub fn worst_lag(&self, topic: &TopicView) -> (Option<u64>, Bound) {
        let readers = topic.groups.iter().filter(|(id, _)| !self.is_abandoned(id));
        readers.fold((None, Bound::Exact), |(worst, precision), reader| {
            (
                worst.max(reader.1.lag),
                precision.and(self.precision_on(topic, reader)),
            )
        })
    }

    pub fn bounds(&self, partition: &TopicPartition) -> Option<Bounds> {
        let logs = &self.topic(&partition.topic)?.topic.partitions;
        logs.get(usize::try_from(partition.partition).ok()?)?
            .clone()
            .ok()
    }

    pub fn member(&self, (group, id): &(GroupId, MemberId)) -> Option<(&GroupView, &MemberView)> {
        let group = self.view.group(group)?;
        let member = group.members.iter().find(|row| row.member.id == *id)?;
        Some((group, member))
    }

    /// The group that the selected row concerns; of a topic's readers, the one in most trouble.
    pub fn charted_group(&self) -> Option<&GroupView> {
        let lists = &self.lists;
        self.view.group(match self.tab {
            Tab::Groups | Tab::Heatmap => self.selected_group()?,
            Tab::Topics => {
                // Healthy readers rank alike, or the chart would change at every poll.
                let readers = self.topic(lists.topics.selected()?)?.groups.iter().rev();
                let worst = readers.max_by_key(|(id, total)| {
                    let group = self.view.group(id)?;
                    Some((!group.abandoned, group.is_problem().then_some(total.lag)))
                });
                &worst?.0
            }
            Tab::Members => &lists.members.selected()?.0,
            Tab::Rebalances => &lists.rebalances.selected()?.rebalance.group,
            Tab::Journal => &lists.journal.selected()?.group,
            Tab::Incidents => return None,
        })
    }

    /// The journal lists every change, whatever has become of its group.
    pub fn shows_only_problems(&self) -> bool {
        self.only_problems && self.tab != Tab::Journal
    }

    pub fn is_replay(&self) -> bool {
        self.source.guards.is_none()
    }

    pub fn is_protected(&self) -> bool {
        (self.source.guards.as_ref()).is_some_and(|guards| guards.protected)
    }

    pub fn can_change(&self) -> bool {
        !self.kept.shows_moment
            && self
                .source
                .guards
                .as_ref()
                .is_some_and(|guards| guards.read_only.is_none())
    }

    /// Whether polls have failed or fallen silent, so that the figures on screen are old.
    pub fn is_stale(&self) -> bool {
        let patience = (self.source.interval + self.feed.poll_took) * 3 + Duration::from_secs(5);
        let is_late = |view: &Arc<View>| self.now.since(view.taken_at) > patience;
        self.feed.error.is_some()
            || (!self.is_replay() && self.feed.view.as_ref().is_some_and(is_late))
    }

    pub fn zoom_level(&self) -> usize {
        self.zoom.unwrap_or(self.fitting_zoom)
    }

    /// Widens the charts with what is known, and further to show how the worst trouble began.
    pub fn fit_zoom(&mut self) {
        let (groups, now) = (self.view.groups.iter(), self.view.taken_at);
        let first_known = |group: &GroupView| {
            let mut points = group.rebuilt.as_ref()?.total.iter();
            points.find_map(|(at, lag)| lag.and(Some(*at)))
        };
        let start = groups
            .clone()
            .filter_map(first_known)
            .chain(self.view.history.start())
            .chain(self.kept.lag.as_ref().and_then(|it| it.first_seen()))
            .min();
        let held = now.since(start.unwrap_or(now));
        let filled = ZOOMS[..=WIDEST_AUTOMATIC_ZOOM]
            .iter()
            .rposition(|span| *span * 3 / 4 <= held);
        let problems = groups.filter(|group| group.is_problem());
        let worst = problems.max_by_key(|group| (group.verdict, group.began.at));
        let lasted = worst.map(|group| now.since(group.began.at).min(held));
        let showing = lasted.and_then(|it| {
            ZOOMS[..=WIDEST_TROUBLE_ZOOM]
                .iter()
                .position(|span| *span > it)
        });
        self.fitting_zoom = filled.max(showing).unwrap_or(0);
    }

    /// How far back the selected group's past is wanted.
    pub fn wanted_span(&self) -> Duration {
        let least = self.zoom.unwrap_or(WIDEST_AUTOMATIC_ZOOM);
        ZOOMS[self.zoom_level().max(least).min(WIDEST_REBUILT_ZOOM)]
    }

    pub fn window(&self) -> Window {
        Window {
            end: self.view.taken_at,
            span: ZOOMS[self.zoom_level()],
        }
    }
}
