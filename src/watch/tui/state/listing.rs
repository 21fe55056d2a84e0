//! Filtering and sorting. It happens when the view, the filter or the order changes, never for a move.

use std::{cmp::Reverse, sync::Arc};

use super::{List, Pane, Sort, SortKey, State, Tab};
use crate::{
    common::model::{GroupId, MemberId, TopicName, TopicPartition},
    watch::{
        lag::{Age, GroupView, PartitionView, RebalanceView, Severity, TopicView, Verdict, View},
        reset::Entry,
    },
};

pub struct Lists {
    pub groups: List<GroupId>,
    /// Those of the selected group.
    pub partitions: List<TopicPartition>,
    pub topics: List<TopicName>,
    /// Those of the selected topic.
    pub topic_partitions: List<TopicPartition>,
    pub members: List<(GroupId, MemberId)>,
    pub rebalances: List<RebalanceView>,
    pub journal: List<Arc<Entry>>,
    partitions_of: Option<GroupId>,
}

impl Default for Lists {
    fn default() -> Self {
        Self {
            groups: List::default(),
            partitions: List::default(),
            topics: List::sorted_by(SortKey::Name),
            topic_partitions: List::default(),
            members: List::sorted_by(SortKey::Name),
            rebalances: List::sorted_by(SortKey::Time),
            journal: List::default(),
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
            Self::TopicPartitions | Self::Journal | Self::Records => &[],
        }
    }
}

/// Figures over the whole view, which a frame should not have to count.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    pub problems: usize,
    pub worst: Option<Severity>,
    /// Of any one group.
    pub most_partitions: usize,
}

impl Summary {
    pub fn of(view: &View) -> Self {
        let groups = || view.groups.iter();
        Self {
            problems: groups().filter(|group| group.is_problem()).count(),
            worst: groups().map(|group| group.verdict.severity()).max(),
            most_partitions: groups()
                .map(|group| group.partitions.len())
                .max()
                .unwrap_or(0),
        }
    }
}

/// Matches anywhere in a name, in either case.
struct Filter(String);

impl Filter {
    fn matches(&self, name: &str) -> bool {
        if self.0.is_empty() {
            true
        } else if name.is_ascii() {
            let mut windows = name.as_bytes().windows(self.0.len());
            windows.any(|window| window.eq_ignore_ascii_case(self.0.as_bytes()))
        } else {
            name.to_lowercase().contains(&self.0)
        }
    }

    fn matches_group(&self, group: &GroupView) -> bool {
        self.matches(&group.id)
            || group
                .by_topic()
                .any(|rows| self.matches(&rows[0].partition.topic))
            || group
                .members
                .iter()
                .any(|row| self.matches(&row.member.client_id))
    }
}

/// Largest first and unknown last. Rows that rank alike stay in their order, which is by name.
fn arrange<R>(
    rows: impl Iterator<Item = R>,
    sort: Sort,
    rank: impl Fn(&R) -> Option<u64>,
) -> Vec<R> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_cached_key(|row| Reverse(rank(row)));
    if sort.reversed {
        rows.reverse();
    }
    rows
}

/// Healthy rows rank alike, so they do not trade places at every poll.
fn trouble(is_problem: bool, verdict: Verdict) -> Option<u64> {
    is_problem.then_some(verdict as u64)
}

fn age_rank(age: Option<Age>) -> Option<u64> {
    age.map(|age| age.duration().as_secs())
}

fn rate_rank(per_second: Option<f32>) -> Option<u64> {
    per_second.map(|rate| (rate * 1_000.0) as u64)
}

impl State {
    fn needle(&self) -> Filter {
        Filter(self.filter.value().trim().to_lowercase())
    }

    fn hides(&self, group: &str) -> bool {
        self.only_problems && !self.view.group(group).is_some_and(GroupView::is_problem)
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

    fn list_groups(&mut self) {
        let (filter, sort) = (self.needle(), self.lists.groups.cursor.sort);
        let shown = self.view.groups.iter().filter(|group| {
            (!self.only_problems || group.is_problem()) && filter.matches_group(group)
        });
        let rows = arrange(shown, sort, |group| match sort.key {
            SortKey::Status => trouble(group.is_problem(), group.verdict),
            SortKey::Lag => group.total.lag,
            SortKey::Age => age_rank(group.age),
            SortKey::Rate => rate_rank(group.rates.produced),
            _ => None,
        });
        let rows = rows.into_iter().map(|group| group.id.clone()).collect();
        self.lists.groups.replace(rows, PartialEq::eq);
    }

    fn list_partitions(&mut self) {
        let selected = self.lists.groups.selected().cloned();
        if self.lists.partitions_of != selected {
            self.lists.partitions_of = selected;
            self.lists.partitions.cursor.chosen = false;
            self.marks.clear();
        }
        let (filter, sort) = (self.needle(), self.lists.partitions.cursor.sort);
        let rows = self.group().map_or_else(Vec::new, |group| {
            let matches = |row: &PartitionView| {
                filter.matches(&group.id)
                    || filter.matches(&row.partition.topic)
                    || group
                        .owner(row)
                        .is_some_and(|owner| filter.matches(&owner.client_id))
            };
            let hide_healthy =
                self.only_problems && group.partitions.iter().any(PartitionView::is_problem);
            let shown = group
                .partitions
                .iter()
                .filter(|row| matches(row) && (!hide_healthy || row.is_problem()));
            let rows = arrange(shown, sort, |row| match sort.key {
                SortKey::Status => trouble(row.is_problem(), row.verdict),
                SortKey::Lag => row.lag.records(),
                SortKey::Age => age_rank(row.age),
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
            let readers = || topic.groups.iter().map(|(group, _)| group);
            let is_whole = topic.topic.partitions.iter().all(Result::is_ok);
            (filter.matches(&topic.name) || readers().any(|group| filter.matches(group)))
                && (!self.only_problems || !is_whole || readers().any(|group| !self.hides(group)))
        };
        let rows = arrange(
            self.view.topics.iter().filter(is_shown),
            sort,
            |topic| match sort.key {
                SortKey::Lag => topic.groups.iter().filter_map(|(_, total)| total.lag).max(),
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
            .filter(|group| !self.only_problems || group.is_problem());
        let members = groups.flat_map(|group| group.members.iter().map(move |row| (group, row)));
        let shown = members.filter(|(group, row)| {
            let instance = row.member.instance_id.as_deref().unwrap_or_default();
            let names = [
                &*group.id,
                &row.member.client_id,
                &row.member.host,
                instance,
            ];
            names.iter().any(|name| filter.matches(name))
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
            let culprit = row.rebalance.cause.member();
            !self.hides(&row.rebalance.group)
                && (filter.matches(&row.rebalance.group)
                    || culprit.is_some_and(|member| {
                        filter.matches(&member.client_id) || filter.matches(&member.host)
                    }))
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
            .filter(|entry| filter.matches(&entry.group))
            .cloned()
            .collect();
        self.lists.journal.replace(rows, |a, b| a.id == b.id);
    }
}
