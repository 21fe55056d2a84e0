//! The rows of the groups list: the worst and newest trouble first, and abandoned groups folded at the end.

use std::{collections::HashMap, time::Duration};

use lagtop_common::model::{GroupId, Timestamp};
use lagtop_watch::lag::GroupView;

use super::{
    Sort, SortKey, State,
    listing::{age_rank, arrange, rate_rank},
};

/// A group's own past moves the start of its trouble by less than this.
const ABOUT_TOGETHER: Duration = Duration::from_secs(90);

/// Rows keep their places for this long after someone has moved through them.
const STILL_MOVING: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq)]
pub enum GroupRow {
    Group(GroupId),
    /// Stands for the abandoned groups, and heads them when it is open.
    Fold,
}

impl GroupRow {
    pub fn id(&self) -> Option<&GroupId> {
        match self {
            Self::Group(id) => Some(id),
            Self::Fold => None,
        }
    }
}

#[derive(Default)]
pub struct Fold {
    pub is_open: bool,
    /// Those that pass the filter. Empty when there is no such row.
    pub groups: Vec<GroupId>,
}

impl State {
    pub fn selected_group(&self) -> Option<&GroupId> {
        self.lists.groups.selected()?.id()
    }

    pub fn is_on_fold(&self) -> bool {
        self.lists.groups.selected() == Some(&GroupRow::Fold)
    }

    /// Selects the first listed group that is wanted, and returns whether there is one.
    pub fn select_group(&mut self, wanted: impl Fn(&GroupId) -> bool) -> bool {
        (self.lists.groups).select_where(|row| row.id().is_some_and(&wanted))
    }

    pub fn set_fold_open(&mut self, is_open: bool) {
        self.lists.groups.select_where(|row| *row == GroupRow::Fold);
        self.lists.fold.is_open = is_open;
        self.relist();
    }

    pub(super) fn list_groups(&mut self) {
        let (filter, sort) = (self.needle(), self.lists.groups.cursor.sort);
        let shown = self.view.groups.iter().filter(|group| {
            let topics = group.by_topic().map(|rows| &*rows[0].partition.topic);
            let clients = group.members.iter().map(|row| &*row.member.client_id);
            (!self.only_problems || group.needs_a_look())
                && filter.shows(&group.id, topics.chain(clients), [*group])
        });
        let mut sorted = arrange(shown, sort, |group| rank(group, sort.key));
        let is_moving =
            |(at, then): (Timestamp, Sort)| then == sort && self.now.since(at) < STILL_MOVING;
        if self.lists.moved_at.is_some_and(is_moving) && self.lists.groups.cursor.chosen {
            let listed = self.lists.groups.rows().iter().filter_map(GroupRow::id);
            let places: HashMap<_, _> = listed.zip(0..).collect();
            sorted.sort_by_key(|group| places.get(&group.id).copied().unwrap_or(usize::MAX));
        }
        let (mut abandoned, mut listed): (Vec<_>, Vec<_>) =
            sorted.into_iter().partition(|group| group.abandoned);
        // A fold would save no room, or would hide the very groups that were searched for.
        if abandoned.len() == 1 || (listed.is_empty() && !filter.is_empty()) {
            listed.append(&mut abandoned);
        }
        // Reading the selected group's past dates it better. Were it to sink for that, the next would be
        // selected and read, and so on down the list.
        let is_selected = |group: &&GroupView| self.selected_group() == Some(&group.id);
        if let Some(index) = listed.iter().position(is_selected)
            && !self.lists.groups.cursor.chosen
            && sort == Sort::default()
            && are_alike(listed[0], listed[index])
        {
            listed[..=index].rotate_right(1);
        }
        let folded: Vec<_> = abandoned.iter().map(|group| group.id.clone()).collect();
        // The selection must never pass to another group unseen: the next key may change its offsets.
        let holds_selection = self.lists.groups.cursor.chosen
            && self.selected_group().is_some_and(|id| folded.contains(id));
        let is_open = self.lists.fold.is_open || holds_selection;

        let row = |group: &GroupView| GroupRow::Group(group.id.clone());
        let mut rows: Vec<_> = listed.into_iter().map(row).collect();
        rows.extend((!folded.is_empty()).then_some(GroupRow::Fold));
        rows.extend(abandoned.into_iter().filter(|_| is_open).map(row));
        self.lists.groups.replace(rows, PartialEq::eq);
        self.lists.fold = Fold {
            is_open,
            groups: folded,
        };
    }
}

fn are_alike(a: &GroupView, b: &GroupView) -> bool {
    let dates = a.trouble_date().zip(b.trouble_date());
    a.verdict == b.verdict && dates.is_some_and(|(a, b)| a.since(b) <= ABOUT_TOGETHER)
}

/// The second figure decides among equals in the first.
fn rank(group: &GroupView, key: SortKey) -> Option<(u64, i64)> {
    let figure = match key {
        // Healthy groups rank alike, so they do not trade places at every poll.
        SortKey::Status if group.needs_a_look() => {
            let began = group.trouble_date().map_or(0, |date| date.0);
            return Some((group.verdict as u64, began));
        }
        SortKey::Lag => group.total.lag,
        SortKey::Age => age_rank(group.age),
        SortKey::Rate => rate_rank(group.rates.produced),
        _ => None,
    };
    Some((figure?, 0))
}
