//! Reads the facts that [`cause`](super::cause) needs, only for groups in trouble and within limits.
//!
//! It runs beside the polls, never in them. A read that fails or runs out of time costs only its own fact.

mod applications;
mod flows;
mod reads;

use std::{cmp::Reverse, collections::HashSet, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use lagtop_client::{cluster::Cluster, records::Sampler};
use lagtop_common::model::Timestamp;
use lagtop_watch::{
    lag::{GroupView, Thresholds, View},
    past::{Budget, Limits},
    reset::{Changer, Entry},
};
use tokio::time::Instant;

use super::cause::{Case, Diagnoses, Diagnosis, Facts, Journalled, Wants, add_shared_dependencies};

/// So many groups are read for at a time. The others are diagnosed from the view alone.
const MAX_GROUPS: usize = 50;
const GROUPS_AT_ONCE: usize = 8;
const PATIENCE: Duration = Duration::from_secs(20);
const SAME_TIME: Duration = Duration::from_secs(20);
const JOURNAL_ENTRIES: usize = 100;

/// Cheap to clone.
#[derive(Clone)]
pub struct Inquirer {
    pub cluster: Arc<dyn Cluster>,
    /// For its journal and its decoder.
    pub changer: Changer,
    pub thresholds: Thresholds,
    pub limits: Limits,
    /// What the command has left of them, if it answers once.
    pub budget: Option<Arc<Budget>>,
    /// Those that choose this cluster on a command line, each with its value.
    pub flags: Arc<[(&'static str, String)]>,
}

impl Inquirer {
    /// Diagnoses `groups`, which are of `view`; [`is_worth_a_case`](super::cause::is_worth_a_case) says which to ask
    /// about. A group that is not in trouble, and shows no cause, is left out.
    pub async fn explain(&self, view: &View, mut groups: Vec<&GroupView>) -> Diagnoses {
        let is_past = view.past.is_some();
        // A suspect may have had no members, and kept history holds no partitions.
        groups.retain(|it| !(is_past && (it.suspect || it.partitions.is_empty())));
        groups.sort_by_key(|it| Reverse(it.urgency()));
        let asked = groups.len();
        groups.extend(contemporaries(view, &groups));
        let ids = HashSet::<_>::from_iter(groups[..asked].iter().map(|it| &it.id));
        let none = Facts::default();
        let wants = groups.iter().map(|it| self.case(view, it, &none).wants());
        let wants = Vec::from_iter(wants.map(|it| if is_past { it.of_the_past() } else { it }));
        let mut facts = self.gather(view, &groups, &wants).await;
        if !groups.is_empty() {
            let journal = self
                .changer
                .history(JOURNAL_ENTRIES)
                .await
                .unwrap_or_default();
            for (group, facts) in groups.iter().zip(&mut facts) {
                let entries = journal.entries.iter();
                let mut entries = entries.filter(|it| !is_past || it.at <= view.taken_at);
                facts.journalled = entries
                    .find(|it| it.group == group.id && it.has_moved())
                    .map(journalled);
            }
        }
        let diagnose = |(group, facts): (&GroupView, Facts)| {
            let diagnosis: Diagnosis = self.case(view, group, &facts).diagnose();
            (group.is_problem() || !diagnosis.causes.is_empty())
                .then(|| (group.id.clone(), diagnosis))
        };
        let mut diagnoses = groups
            .iter()
            .copied()
            .zip(facts)
            .filter_map(diagnose)
            .collect();
        add_shared_dependencies(&mut diagnoses);
        diagnoses.retain(|id, _| ids.contains(id));
        for group in groups.iter().filter(|_| is_past) {
            if let Some(diagnosis) = diagnoses.get_mut(&group.id) {
                self.case(view, group, &none).fit_to_the_past(diagnosis);
            }
        }
        diagnoses
    }

    fn case<'a>(&'a self, view: &'a View, group: &'a GroupView, facts: &'a Facts) -> Case<'a> {
        Case {
            view,
            group,
            facts,
            thresholds: &self.thresholds,
            flags: &self.flags,
        }
    }

    /// One for each group.
    async fn gather(&self, view: &View, groups: &[&GroupView], wants: &[Wants]) -> Vec<Facts> {
        let (cluster, deadline) = (&*self.cluster, Instant::now() + PATIENCE);
        let wanting = (0..groups.len()).filter(|index| !wants[*index].is_empty());
        let wanting = Vec::from_iter(wanting);
        let (served, unserved) = wanting.split_at(wanting.len().min(MAX_GROUPS));
        let quotas = applications::Quotas::new();
        let sampler = Sampler::new(cluster, self.changer.decoder());
        let gather = |&it: &usize| {
            reads::gather(
                cluster,
                &sampler,
                groups[it],
                &wants[it],
                (&quotas, deadline),
            )
        };
        let reads = served.iter().map(gather);
        let reads = stream::iter(Vec::from_iter(reads))
            .buffered(GROUPS_AT_ONCE)
            .collect::<Vec<_>>();
        let flowing = served
            .iter()
            .filter_map(|&it| Some((groups[it], wants[it].flow?)));
        let flowing = Vec::from_iter(flowing.filter(|_| view.past.is_none()));
        let (read, past) = tokio::join!(
            reads,
            flows::gather(cluster, &flowing, self.limits, self.budget.as_ref())
        );
        let mut past = past.or_else(|| view.past.clone()).unwrap_or_default();
        let mut all = Vec::from_iter(groups.iter().map(|_| Facts::default()));
        for (&index, mut facts) in served.iter().zip(read) {
            facts.commits = past.groups.remove(&groups[index].id).unwrap_or_default();
            let partitions = groups[index].partitions.iter().map(|row| &row.partition);
            facts.ends = partitions
                .map(|it| (it.clone(), past.ends_of(it).to_vec()))
                .collect();
            all[index] = facts;
        }
        for &index in unserved {
            let why = format!(
                "its records and its past: only the {MAX_GROUPS} worst groups are read for at a time"
            );
            all[index].lacks.push(why);
        }
        all
    }
}

/// The other groups whose trouble began about when that of one of these did, and so may have the same cause.
fn contemporaries<'a>(view: &'a View, groups: &[&GroupView]) -> Vec<&'a GroupView> {
    let ids = HashSet::<_>::from_iter(groups.iter().map(|it| &it.id));
    let starts = Vec::from_iter(
        groups
            .iter()
            .take(MAX_GROUPS)
            .filter_map(|it| it.trouble_date()),
    );
    let is_near = |at: Timestamp| {
        starts
            .iter()
            .any(|start| (*start - SAME_TIME..=*start + SAME_TIME).contains(&at))
    };
    let others = view
        .groups
        .iter()
        .filter(|it| it.is_problem() && !ids.contains(&it.id));
    others
        .filter(|it| it.trouble_date().is_some_and(is_near))
        .take(GROUPS_AT_ONCE)
        .collect()
}

fn journalled(entry: &Entry) -> Journalled {
    let moved = entry.rows.iter().filter(|row| row.has_moved());
    let distances = moved.filter_map(|row| {
        Some(
            row.new
                .as_ref()?
                .offset
                .saturating_sub(row.old.as_ref()?.offset),
        )
    });
    let distances = Vec::from_iter(distances);
    Journalled {
        id: entry.id,
        at: entry.at,
        user: entry.user.clone(),
        summary: entry.summary.clone(),
        partitions: distances.len(),
        by: distances.into_iter().fold(0, i64::saturating_add),
    }
}
