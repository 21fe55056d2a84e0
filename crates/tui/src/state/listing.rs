//! Filtering and sorting. It happens when the view, the filter or the order changes, never for a move.

use std::{cmp::Reverse, sync::Arc};

use lagtop_common::model::{GroupId, MemberId, Timestamp, TopicName, TopicPartition};
use lagtop_watch::{
    lag::{Age, Bound, GroupView, PartitionView, RebalanceView, TopicView, Total, View},
    monitor::Incident,
    reset::Entry,
};

use super::{
    GroupRow, List, Pane, Problems, Sort, SortKey, State, Tab, filter::Filter, group_rows::Fold,
};

pub struct Lists {
    pub groups: List<GroupRow>,
    pub fold: Fold,
    /// When someone last moved through the groups, and their order then.
    pub moved_at: Option<(Timestamp, Sort)>,
    /// Those of the selected group.
    pub partitions: List<TopicPartition>,
    pub topics: List<TopicName>,
    /// The topics that the monitor was last told are on screen.
    pub told_topics: Vec<TopicName>,
    /// Those of the selected topic.
    pub topic_partitions: List<TopicPartition>,
    pub members: List<(GroupId, MemberId)>,
    pub rebalances: List<RebalanceView>,
    pub journal: List<Arc<Entry>>,
    pub incidents: List<Arc<Incident>>,
    partitions_of: Option<GroupId>,
}

impl Default for Lists {
    fn default() -> Self {
        Self {
            groups: List::default(),
            fold: Fold::default(),
            moved_at: None,
            partitions: List::default(),
            topics: List::sorted_by(SortKey::Name),
            told_topics: Vec::new(),
            topic_partitions: List::default(),
            members: List::sorted_by(SortKey::Name),
            rebalances: List::sorted_by(SortKey::Time),
            journal: List::default(),
            incidents: List::default(),
            partitions_of: None,
        }
    }
}

impl Pane {
    pub fn sort_keys(self) -> &'static [SortKey] {
        use SortKey::*;
        match self {
            Self::Groups | Self::Partitions => &[Status, Lag, Age, Rate, Name],
            Self::Topics => &[Name, Lag, Rate, Size],
            Self::Members => &[Name, Lag],
            Self::Rebalances => &[Time, Duration, Lag, Name],
            Self::TopicPartitions | Self::Journal | Self::Incidents | Self::Records => &[],
        }
    }
}

/// Figures over the whole view, which a frame should not have to count.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    pub problems: Problems,
    pub abandoned: usize,
    /// Of the groups that are not abandoned, whose lag only ever grows.
    pub total: Total,
    pub precision: Bound,
    /// Of any one group.
    pub most_partitions: usize,
}

impl Summary {
    pub fn of(view: &View) -> Self {
        let groups = || view.groups.iter();
        let live = || groups().filter(|group| !group.abandoned);
        Self {
            problems: Problems::of(view),
            abandoned: groups().count() - live().count(),
            total: live().map(|group| group.total).sum(),
            precision: live()
                .map(GroupView::precision)
                .fold(Bound::Exact, Bound::and),
            most_partitions: groups()
                .map(|group| group.partitions.len())
                .max()
                .unwrap_or(0),
        }
    }
}

/// Largest first and unknown last. Rows that rank alike stay in their order, which is by name.
pub fn arrange<R, K: Ord>(
    rows: impl Iterator<Item = R>,
    sort: Sort,
    rank: impl Fn(&R) -> Option<K>,
) -> Vec<R> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_cached_key(|row| Reverse(rank(row)));
    if sort.reversed {
        rows.reverse();
    }
    rows
}

pub fn age_rank(age: Option<Age>) -> Option<u64> {
    age.map(|age| age.duration().as_secs())
}

pub fn rate_rank(per_second: Option<f32>) -> Option<u64> {
    per_second.map(|rate| (rate * 1_000.0) as u64)
}

impl State {
    pub(super) fn needle(&self) -> Filter {
        Filter::new(self.filter.value())
    }

    fn hides(&self, group: &str) -> bool {
        self.only_problems && !self.view.group(group).is_some_and(GroupView::needs_a_look)
    }

    /// Rebuilds the lists on screen.
    pub fn relist(&mut self) {
        self.list_groups();
        match self.tab {
            Tab::Groups | Tab::Heatmap => {}
            Tab::Topics => self.list_topics(),
            Tab::Members => self.list_members(),
            Tab::Rebalances => self.list_rebalances(),
            Tab::Journal => self.list_journal(),
            Tab::Incidents => self.list_incidents(),
        }
        self.relist_details();
    }

    /// Rebuilds the lists that follow a selection.
    pub fn relist_details(&mut self) {
        self.list_partitions();
        let topic = self
            .lists
            .topics
            .selected()
            .and_then(|name| self.topic(name));
        let partitions = topic.into_iter().flat_map(|topic| {
            (0..topic.topic.partitions.len())
                .map(|index| TopicPartition::new(topic.name.clone(), index as i32))
        });
        let partitions = partitions.collect();
        self.lists
            .topic_partitions
            .replace(partitions, PartialEq::eq);
    }

    fn list_partitions(&mut self) {
        let selected = self.selected_group().cloned();
        if self.lists.partitions_of != selected {
            self.lists.partitions_of = selected;
            self.lists.partitions.cursor.chosen = false;
            self.marks.clear();
        }
        let (filter, sort) = (self.needle(), self.lists.partitions.cursor.sort);
        let rows = self.group().map_or_else(Vec::new, |group| {
            let matches = |row: &PartitionView| {
                let owner = group.owner(row).map(|owner| &*owner.client_id);
                filter.wants_one_of([&*group.id, &row.partition.topic].into_iter().chain(owner))
            };
            let hide_healthy =
                self.only_problems && group.partitions.iter().any(PartitionView::is_problem);
            let shown = group
                .partitions
                .iter()
                .filter(|row| matches(row) && (!hide_healthy || row.is_problem()));
            let rows = arrange(shown, sort, |row| match sort.key {
                // Healthy rows rank alike, so they do not trade places at every poll.
                SortKey::Status => row.is_problem().then_some(row.verdict as u64),
                SortKey::Lag => row.lag.records(),
                SortKey::Age => age_rank(row.age(group.taken_at)),
                SortKey::Rate => rate_rank(row.rates.produced),
                _ => None,
            });
            rows.into_iter().map(|row| row.partition.clone()).collect()
        });
        self.lists.partitions.replace(rows, PartialEq::eq);
    }

    fn list_topics(&mut self) {
        let (filter, sort) = (self.needle(), self.lists.topics.cursor.sort);
        let is_shown = |topic: &&TopicView| {
            let readers = || topic.groups.iter().map(|(group, _)| &**group);
            let is_whole = topic.topic.partitions.iter().all(Result::is_ok);
            filter.shows(
                &topic.name,
                readers(),
                readers().filter_map(|id| self.view.group(id)),
            ) && (!self.only_problems || !is_whole || readers().any(|group| !self.hides(group)))
        };
        let rows = arrange(
            self.view.topics.iter().filter(is_shown),
            sort,
            |topic| match sort.key {
                SortKey::Lag => self.worst_lag(topic).0,
                SortKey::Rate => rate_rank(topic.produced_per_second),
                SortKey::Size => topic.records,
                _ => Some(u64::from(!topic.topic.internal)),
            },
        );
        let rows = rows.into_iter().map(|topic| topic.name.clone()).collect();
        self.lists.topics.replace(rows, PartialEq::eq);
    }

    fn list_members(&mut self) {
        let (filter, sort) = (self.needle(), self.lists.members.cursor.sort);
        let groups = self
            .view
            .groups
            .iter()
            .filter(|group| !self.only_problems || group.needs_a_look());
        let members = groups.flat_map(|group| group.members.iter().map(move |row| (group, row)));
        let shown = members.filter(|(group, row)| {
            let instance = row.member.instance_id.as_deref().unwrap_or_default();
            let names = [&*row.member.client_id, &row.member.host, instance];
            filter.shows(&group.id, names, [*group])
        });
        let rows = arrange(shown, sort, |(_, row)| {
            row.total.lag.filter(|_| sort.key == SortKey::Lag)
        });
        let rows = rows
            .into_iter()
            .map(|(group, row)| (group.id.clone(), row.member.id.clone()));
        self.lists.members.replace(rows.collect(), PartialEq::eq);
    }

    fn list_rebalances(&mut self) {
        let (filter, sort) = (self.needle(), self.lists.rebalances.cursor.sort);
        let shown = self.view.rebalances.iter().filter(|row| {
            let (group, culprit) = (&row.rebalance.group, row.rebalance.cause.member());
            let names = culprit
                .into_iter()
                .flat_map(|it| [&*it.client_id, &it.host]);
            !self.hides(group) && filter.shows(group, names, self.view.group(group))
        });
        let mut shown: Vec<_> = shown.cloned().collect();
        if sort.key == SortKey::Name {
            shown.sort_by(|a, b| a.rebalance.group.cmp(&b.rebalance.group));
        }
        let rows = arrange(shown.into_iter(), sort, |row| match sort.key {
            SortKey::Duration => row.rebalance.duration.map(|took| took.as_millis() as u64),
            SortKey::Lag => row.lag_cost,
            _ => None,
        });
        self.lists
            .rebalances
            .replace(rows, |a, b| a.rebalance == b.rebalance);
    }

    fn list_journal(&mut self) {
        let filter = self.needle();
        let entries = self.journal.entries.iter().flatten();
        let rows = entries
            .filter(|entry| filter.shows(&entry.group, [], self.view.group(&entry.group)))
            .cloned()
            .collect();
        self.lists.journal.replace(rows, |a, b| a.id == b.id);
    }
}
