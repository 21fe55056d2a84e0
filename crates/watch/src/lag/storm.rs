//! Tells a group that rebalances too often from one that is merely starting or being redeployed.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use lagtop_common::model::{Certainty, GroupKind, Member, MemberRef, Rebalance, Timestamp};

use super::Thresholds;

const MAX_REMEMBERED: usize = 256;
/// A client that joins this often within the window is flapping.
const FLAPPING_JOINS: usize = 3;
/// A cooperative rebalance takes a second round, with the same members, within about this time.
const SECOND_ROUND: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub struct Storm {
    /// Those within the window, oldest first.
    recent: VecDeque<Arc<Rebalance>>,
    /// `None` while there is no storm.
    began: Option<Timestamp>,
    /// The client behind it, and how often it joined.
    flapping: Option<Box<(MemberRef, usize)>>,
}

impl Storm {
    pub fn add(&mut self, rebalance: Arc<Rebalance>) {
        if self.recent.len() == MAX_REMEMBERED {
            self.recent.pop_front();
        }
        self.recent.push_back(rebalance);
    }

    /// Starts again from all that are known, oldest first, to find out when the storm began.
    pub fn recall(
        &mut self,
        all: &[Arc<Rebalance>],
        members: &[Member],
        kind: &GroupKind,
        thresholds: &Thresholds,
    ) {
        *self = Self::default();
        for rebalance in all {
            self.update(rebalance.finished_at, members, kind, thresholds);
            self.add(rebalance.clone());
        }
    }

    pub fn update(
        &mut self,
        now: Timestamp,
        members: &[Member],
        kind: &GroupKind,
        thresholds: &Thresholds,
    ) {
        let counts = |rebalance: &Rebalance| match kind {
            // Its workers rebalance for every connector that is deployed.
            GroupKind::Connect => changes_members(rebalance),
            // Its members read on while others come and go.
            GroupKind::Share => false,
            _ => true,
        };
        self.recent
            .retain(|it| now.since(it.finished_at) <= thresholds.rebalance_window && counts(it));
        let rounds = self.first_rounds();
        let suspect = self.most_frequent_joiner(members);
        // In a rolling restart every member leaves once and joins once.
        let largest = self
            .recent
            .iter()
            .map(|rebalance| rebalance.members)
            .max()
            .unwrap_or(0);
        let beyond_a_restart = rounds as usize > 2 * largest || suspect.is_some();
        let is_raging = if self.began.is_some() {
            rounds > thresholds.max_rebalances / 2
        } else {
            rounds >= thresholds.max_rebalances && beyond_a_restart
        };
        self.began = self.began.or_else(|| self.onset()).filter(|_| is_raging);
        self.flapping = suspect
            .map(Box::new)
            .or(self.flapping.take())
            .filter(|_| is_raging);
    }

    /// A rebalance that stands far before all the others, as that of a start, is no part of their storm.
    fn onset(&self) -> Option<Timestamp> {
        let times = self.recent.iter().map(|rebalance| rebalance.finished_at);
        let (last, later) = (times.clone().next_back()?, times.clone().skip(1));
        let is_near =
            |(at, next): &(Timestamp, Timestamp)| next.since(*at) <= last.since(*next) * 2;
        let near = times.clone().zip(later).find(is_near).map(|(at, _)| at);
        near.or(times.min())
    }

    fn first_rounds(&self) -> u32 {
        let mut previous: Option<&Rebalance> = None;
        let mut rounds = 0_u32;
        for rebalance in &self.recent {
            let follows_a_change = previous.is_some_and(|previous| {
                changes_members(previous)
                    && rebalance.finished_at.since(previous.finished_at) <= SECOND_ROUND
            });
            let second_round = follows_a_change && !changes_members(rebalance);
            rounds = rounds.saturating_add(rebalance.rounds.saturating_sub(second_round.into()));
            previous = Some(rebalance);
        }
        rounds
    }

    fn most_frequent_joiner(&self, members: &[Member]) -> Option<(MemberRef, usize)> {
        let joiners = || self.recent.iter().flat_map(|rebalance| &rebalance.joined);
        // For each client id and host: how often it joined, and how many members share the two.
        let mut counts = BTreeMap::<_, (usize, usize)>::new();
        for client in joiners() {
            counts
                .entry((&client.client_id, &client.host))
                .or_default()
                .0 += 1;
        }
        for member in members {
            (counts.entry((&member.client_id, &member.host)))
                .and_modify(|(_, namesakes)| *namesakes += 1);
        }
        // Namesakes may each have joined twice: at start and in a restart.
        joiners()
            .filter_map(|client| {
                let (joins, namesakes) = counts[&(&client.client_id, &client.host)];
                (joins >= FLAPPING_JOINS && joins > 2 * namesakes).then_some((client, joins))
            })
            .max_by_key(|(_, joins)| *joins)
            .map(|(client, joins)| (client.clone(), joins))
    }

    pub fn began(&self) -> Option<Timestamp> {
        self.began
    }

    pub fn flapping(&self) -> Option<&(MemberRef, usize)> {
        self.flapping.as_deref()
    }

    /// The rebalances within the window, and whether there may have been more.
    pub fn count(&self) -> (u64, bool) {
        let rounds = self
            .recent
            .iter()
            .map(|rebalance| u64::from(rebalance.rounds))
            .sum();
        (
            rounds,
            self.recent
                .iter()
                .any(|rebalance| rebalance.certainty == Certainty::Inferred),
        )
    }
}

fn changes_members(rebalance: &Rebalance) -> bool {
    !rebalance.joined.is_empty() || !rebalance.left.is_empty()
}
