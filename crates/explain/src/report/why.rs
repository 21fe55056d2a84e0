//! Only the problems, worst first: the verdict, since when, the evidence, and the causes.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    io::{self, Write},
};

use jiff::tz::TimeZone;
use lagtop_common::model::{
    GroupId, Timestamp,
    human::{counted, exact},
    text::printable,
};
use lagtop_watch::{
    lag::{GroupView, PartitionView, Verdict, View},
    monitor::Incident,
    past::moment::Blank,
    reset::{name_some, typed::echo_time},
};

use super::{clock::Clock, history::spell};
pub use super::{
    dead_letters::DeadLetters, machine::why::write as write_json, ticket::write as write_markdown,
};
use crate::cause::{Cause, Diagnoses, Diagnosis, Kind};

const MAX_ROWS: usize = 10;
/// Stopped groups all read alike, and dozens of them would push the rest off a terminal.
const MAX_STOPPED: usize = 3;
const MAX_ENDED: usize = 3;

pub struct Why<'a> {
    pub(super) cluster: &'a str,
    pub(super) at: Timestamp,
    pub(super) is_rebuilt: bool,
    /// Worst first.
    pub listed: Vec<&'a GroupView>,
    /// They were asked about by name, and are told in full.
    pub(super) named: &'a [GroupId],
    /// Those of them that people get only the names of.
    further_stopped: Vec<&'a GroupId>,
    /// Groups of which nothing is known for that time.
    pub(super) blanks: Vec<(&'a GroupId, Blank)>,
    pub(super) unjudged: Vec<&'a GroupView>,
    pub(super) healthy: usize,
    pub(super) abandoned: usize,
    pub(super) diagnoses: &'a Diagnoses,
    /// Incidents of the last hour that are over.
    pub ended: &'a [Incident],
    /// Why groups may be absent.
    gaps: &'a [String],
    pub dead_letters: DeadLetters<'a>,
}

impl<'a> Why<'a> {
    /// The `named` groups are listed whatever their state, and so are those with a diagnosis. A view that was
    /// rebuilt comes with its `blanks`.
    pub fn new(
        cluster: &'a str,
        view: &'a View,
        blanks: Option<&'a BTreeMap<GroupId, Blank>>,
        named: &'a [GroupId],
        diagnoses: &'a Diagnoses,
    ) -> Self {
        let is_listed = |group: &&GroupView| {
            group.needs_a_look() || named.contains(&group.id) || diagnoses.contains_key(&group.id)
        };
        let (mut listed, mut rest): (Vec<_>, Vec<_>) = view.groups.iter().partition(is_listed);
        listed.sort_by_key(|it| Reverse(it.urgency()));
        let roots = view
            .groups
            .iter()
            .filter_map(|it| Some(&it.upstream.last()?.writer));
        let roots = HashSet::<_>::from_iter(roots);
        let has_more_to_say = |id: &GroupId| {
            let first = diagnoses.get(id).and_then(|it| it.causes.first());
            first.is_some_and(|it| matches!(it.kind, Kind::SharedDependency | Kind::PollTimeout))
                || roots.contains(id)
        };
        let is_stopped =
            |it: &&&GroupView| it.verdict == Verdict::NoConsumers && !has_more_to_say(&it.id);
        let stopped = listed.iter().filter(is_stopped).map(|it| &it.id);
        let further_stopped = stopped.filter(|id| !named.contains(id)).skip(MAX_STOPPED);
        let further_stopped = further_stopped.collect();
        let abandoned = rest.extract_if(.., |it| it.abandoned).count();
        let unjudged = rest.extract_if(.., |it| it.verdict == Verdict::Unknown);
        let mut unjudged: Vec<_> = unjudged.collect();
        unjudged.sort_by_key(|group| Reverse(group.total.lag));
        let is_news =
            |(id, blank): &(&GroupId, Blank)| *blank != Blank::NoCommits || named.contains(id);
        let each_blank = blanks.into_iter().flatten().map(|(id, blank)| (id, *blank));
        Self {
            cluster,
            at: view.taken_at,
            is_rebuilt: blanks.is_some(),
            listed,
            named,
            further_stopped,
            blanks: each_blank.filter(is_news).collect(),
            unjudged,
            healthy: rest.len(),
            abandoned,
            diagnoses,
            ended: &[],
            gaps: &view.gaps,
            dead_letters: DeadLetters::default(),
        }
    }

    /// Whether some group could be judged, or there is none to judge.
    pub fn has_answer(&self) -> bool {
        let judged = self.listed.len() + self.unjudged.len() + self.healthy + self.abandoned;
        judged > 0 || self.blanks.iter().all(|(_, it)| *it == Blank::NoCommits)
    }

    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let when = echo_time(self.at, &TimeZone::system());
        let how = if self.is_rebuilt { ", rebuilt" } else { "" };
        writeln!(out, "{} at {when}{how}", printable(self.cluster))?;
        for (group, fellows) in self.findings() {
            writeln!(out, "\n{}: {}", printable(&group.id), self.headline(group))?;
            for sentence in [&group.evidence]
                .into_iter()
                .chain(&group.notes)
                .chain(&fellows)
            {
                writeln!(out, "  {}", printable(sentence))?;
            }
            if let Some(diagnosis) = self.diagnoses.get(&group.id) {
                write_diagnosis(diagnosis, self.named.contains(&group.id), out)?;
            }
        }
        self.dead_letters.write_text(out)?;
        let closing = self.closing();
        if !closing.is_empty() {
            writeln!(out)?;
        }
        (closing.iter()).try_for_each(|sentence| writeln!(out, "{}", printable(sentence)))
    }

    /// The listed groups, for people. Of those that one broker or one dependency troubles only the worst is kept,
    /// with a sentence that names the others. A starved group is named by its root.
    pub(super) fn findings(&self) -> Vec<(&'a GroupView, Option<String>)> {
        let common = |group: &GroupView| {
            let first = self.diagnoses.get(&group.id)?.causes.first()?;
            let common = (first.subject.broker, first.subject.together_with.as_ref());
            (common != (None, None) && !self.named.contains(&group.id)).then_some(common)
        };
        let mut fellows = BTreeMap::<_, Vec<_>>::new();
        for group in &self.listed {
            common(group)
                .into_iter()
                .for_each(|it| fellows.entry(it).or_default().push(&group.id));
        }
        let finding = |group: &&'a GroupView| {
            let Some(common) = common(group) else {
                return Some((*group, None));
            };
            let others = fellows.remove(&common)?.split_off(1);
            let (count, names) = (
                counted(others.len(), "more group"),
                name_some(others.iter()),
            );
            Some((
                *group,
                (!others.is_empty()).then(|| format!("the same holds for {count}: {names}")),
            ))
        };
        let further: HashSet<_> = self.further_stopped.iter().collect();
        let told = self.listed.iter().filter(|it| !further.contains(&&it.id));
        let has_root = |group: &&&GroupView| {
            let root = group
                .upstream
                .last()
                .and_then(|link| self.listed.iter().find(|it| it.id == link.writer));
            root.is_some_and(|it| it.trouble_began().is_some())
                && group.verdict <= Verdict::Starved
                && !self.named.contains(&group.id)
        };
        told.filter(|it| !has_root(it))
            .filter_map(finding)
            .collect()
    }

    /// `stalled for 10m39s, since 11:49:21 UTC; lag 2,499`
    pub(super) fn headline(&self, group: &GroupView) -> String {
        let mut words = match group.verdict {
            Verdict::Unknown if group.suspect => "suspect".to_owned(),
            Verdict::Unknown => "no verdict".to_owned(),
            verdict => verdict.label().to_owned(),
        };
        if let Some(began) = group.trouble_began() {
            words = format!("{words} {}", Clock(self.at).lasting(began));
        }
        if group.abandoned {
            words += "; abandoned";
        }
        format!("{words}; {}", lag(group))
    }

    /// What became of the groups that are not listed. It never calls a cluster well that it could not judge.
    pub(super) fn closing(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        if !self.further_stopped.is_empty() {
            let groups = name_some(self.further_stopped.iter());
            sentences.push(format!(
                "No consumers either for {groups}; --group says more, and --ignore leaves them out."
            ));
        }
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for (id, blank) in &self.blanks {
            by_reason.entry(blank.reason()).or_default().push(*id);
        }
        for (reason, groups) in by_reason {
            let groups = name_some(groups.iter());
            sentences.push(format!("That time is not known for {groups}: {reason}."));
        }
        if !self.unjudged.is_empty() {
            let groups = name_some(
                self.unjudged
                    .iter()
                    .map(|it| format!("{} ({})", it.id, lag(it))),
            );
            sentences.push(match self.is_rebuilt {
                true => format!("No verdict for {groups}; --group says why."),
                false => format!("No verdict yet for {groups}; --group says why, and --observe 2m watches for one."),
            });
        }
        sentences.extend((self.gaps.iter()).map(|gap| format!("Groups may be missing: {gap}.")));
        let is_alone = sentences.is_empty() && self.listed.is_empty();
        let is_all_well = is_alone && !self.dead_letters.has_news();
        sentences.extend(self.dead_letters.closing());
        let noun = if is_alone { "group" } else { "other group" };
        let mut counts = [(self.healthy, "healthy"), (self.abandoned, "abandoned")]
            .into_iter()
            .filter(|(count, _)| *count > 0);
        let counts = match (counts.next(), counts.next()) {
            (Some((count, state)), None) => Some(format!("{} {state}.", counted(count, noun))),
            (Some((count, state)), Some((more, other))) => {
                let more = exact(more as u64);
                Some(format!("{} {state}, {more} {other}.", counted(count, noun)))
            }
            _ => None,
        };
        sentences.extend(match counts {
            Some(counts) if is_all_well => Some(format!("No problems: {counts}")),
            None if is_all_well && self.is_rebuilt => {
                Some("No group found that had commits then.".into())
            }
            None if is_all_well => Some("No groups found.".into()),
            counts => counts,
        });
        for incident in self.ended.iter().rev().take(MAX_ENDED) {
            let name = incident.group.as_deref().unwrap_or("the cluster");
            let spell = spell(incident, Clock(self.at));
            sentences.push(format!("Over by now: {name}, {spell}."));
        }
        sentences.extend(match self.ended.len().saturating_sub(MAX_ENDED) {
            _ if self.ended.is_empty() => None,
            0 => Some("lagtop history says more.".to_owned()),
            rest => Some(format!("lagtop history has {rest} more.")),
        });
        sentences
    }
}

/// One group alone, in Markdown.
pub fn ticket(
    cluster: &str,
    view: &View,
    group: &GroupView,
    diagnosis: Option<&Diagnosis>,
) -> String {
    let diagnoses = Diagnoses::from_iter(diagnosis.map(|it| (group.id.clone(), it.clone())));
    let why = Why {
        listed: vec![group],
        further_stopped: Vec::new(),
        unjudged: Vec::new(),
        healthy: 0,
        abandoned: 0,
        ..Why::new(cluster, view, None, &[], &diagnoses)
    };
    let mut text = Vec::new();
    // Writing to memory does not fail.
    let _ = write_markdown(&why, None, false, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

fn write_diagnosis(diagnosis: &Diagnosis, in_full: bool, out: &mut impl Write) -> io::Result<()> {
    for cause in &diagnosis.causes {
        write_cause(cause, out)?;
    }
    for (heading, sentences) in diagnosis.remainder(in_full) {
        if let [only] = &sentences[..] {
            writeln!(out, "\n  {heading}: {}", printable(only))?;
            continue;
        }
        writeln!(out, "\n  {heading}:")?;
        (sentences.iter()).try_for_each(|it| writeln!(out, "    - {}", printable(it)))?;
    }
    Ok(())
}

fn write_cause(cause: &Cause, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "\n  {}: {}", cause.label(), printable(&cause.summary))?;
    (cause.details()).try_for_each(|it| writeln!(out, "    - {}", printable(it)))?;
    writeln!(out, "    Next: {}", printable(&cause.advice))?;
    (cause.next.iter()).try_for_each(|step| writeln!(out, "      {}", step.command))
}

fn lag(group: &GroupView) -> String {
    match group.total.lag {
        Some(0) if group.total.unknown_partitions > 0 => "no lag where it is known".to_owned(),
        Some(lag) => format!("lag {}{}", group.precision().words(), exact(lag)),
        None if group.is_source() => "a source connector".to_owned(),
        None if group.partitions.is_empty() && group.unknown.is_none() => {
            "no partitions".to_owned()
        }
        None => "lag unknown".to_owned(),
    }
}

/// The partitions that say most about the group: the worst, then those furthest behind.
pub(super) fn telling_rows(group: &GroupView) -> Vec<&PartitionView> {
    let mut rows: Vec<_> = group.partitions.iter().collect();
    rows.sort_by_key(|row| {
        let verdict = row.is_problem().then_some(row.verdict);
        Reverse((verdict, !row.no_longer_read, row.lag.records()))
    });
    rows.truncate(MAX_ROWS);
    rows
}
