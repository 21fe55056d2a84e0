//! Follows a silent topic to the group that writes it, and on to the root of the silence. It never guesses a writer.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use lagtop_common::model::{
    GroupId, TopicName,
    human::{counted, some_of},
};

use super::{Applications, Bound, Condition, GroupView, Proof, Silence, Thresholds, Verdict};

const LONGEST_CHAIN: usize = 8;
/// A writer's trouble may be dated this much later than its last record.
const DATING_SLACK: Duration = Duration::from_mins(3);

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub topic: TopicName,
    pub silence: Silence,
    pub writer: GroupId,
    pub proof: Proof,
}

type Writers = BTreeMap<TopicName, Vec<(GroupId, Proof)>>;

impl GroupView {
    /// Whether it would write nothing, whatever came.
    pub fn has_stopped(&self) -> bool {
        let is_down = self.verdict >= Verdict::NoConsumers && self.verdict != Verdict::Growing;
        (is_down && !self.abandoned) || self.is_paused()
    }
}

/// Gives each starved group its chain, and has each root name what it starves. The `groups` are sorted.
pub fn trace(groups: &mut [GroupView], applications: &Applications, thresholds: &Thresholds) {
    let mut writers = applications.writers.clone();
    for group in groups
        .iter()
        .filter(|_| thresholds.groups.iter().any(|it| !it.writes.is_empty()))
    {
        for topic in thresholds
            .limits(&group.id)
            .into_iter()
            .flat_map(|it| &it.writes)
        {
            let known = writers.entry(topic.clone()).or_default();
            known.push((group.id.clone(), Proof::Declared));
        }
    }
    if writers.is_empty() {
        return;
    }
    let mut starved = BTreeMap::<_, (BTreeSet<_>, Vec<_>)>::new();
    for index in 0..groups.len() {
        let mut seen = BTreeSet::from([&groups[index].id]);
        let (mut chain, has_root) = climb(groups, &groups[index], &writers, &mut seen);
        chain.reverse();
        let is_news = chain
            .first()
            .is_some_and(|link| link.silence.usual_rate.is_some());
        if groups[index].abandoned
            || !(has_root || is_news || groups[index].verdict == Verdict::Starved)
        {
            continue;
        }
        let root = chain.last().and_then(|link| place(groups, &link.writer));
        if let Some(root) =
            root.filter(|root| groups[*root].trouble_began().is_some() && !groups[*root].abandoned)
        {
            let (topics, readers) = starved.entry(root).or_default();
            topics.extend(chain.iter().map(|link| link.topic.clone()));
            readers.push(groups[index].id.clone());
            // The root is paged for.
            if let Condition::Holds { is_due, .. } = &mut groups[index].conditions.starved {
                *is_due = false;
            }
        }
        groups[index].upstream = chain;
    }
    for (root, (topics, readers)) in starved {
        let count = counted(readers.len(), "group");
        groups[root].evidence += &format!(
            "; nothing reaches {}, which starves {count}: {}",
            some_of(topics),
            some_of(readers)
        );
    }
}

fn place(groups: &[GroupView], id: &GroupId) -> Option<usize> {
    groups.binary_search_by(|group| group.id.cmp(id)).ok()
}

/// The links above a group, the furthest first, and whether that one's writer has stopped.
fn climb<'a>(
    groups: &'a [GroupView],
    group: &'a GroupView,
    writers: &Writers,
    seen: &mut BTreeSet<&'a GroupId>,
) -> (Vec<Link>, bool) {
    let mut longest = Vec::new();
    for (topic, silence) in &group.silences {
        for (id, proof) in writers.get(topic).into_iter().flatten() {
            let Some(writer) = place(groups, id).map(|index| &groups[index]) else {
                continue;
            };
            if seen.len() > LONGEST_CHAIN || !seen.insert(&writer.id) {
                continue;
            }
            let began = writer
                .trouble_began()
                .filter(|it| it.bound != Bound::AtLeast);
            let is_in_time = began.is_none_or(|began| began.at <= silence.since.at + DATING_SLACK);
            let (mut chain, has_root) = match writer.has_stopped() && is_in_time {
                true => (Vec::new(), true),
                false => climb(groups, writer, writers, seen),
            };
            chain.push(Link {
                topic: topic.clone(),
                silence: *silence,
                writer: id.clone(),
                proof: *proof,
            });
            if has_root {
                return (chain, true);
            } else if chain.len() > longest.len() {
                longest = chain;
            }
        }
    }
    (longest, false)
}
