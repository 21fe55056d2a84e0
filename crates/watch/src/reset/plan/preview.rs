//! A plan in consequences: what is read again, what is never read, and for how long.

use std::{fmt::Display, time::Duration};

use lagtop_common::model::{
    Member, Offset, Timestamp,
    human::{counted, span},
    text::printable,
};

use super::{Kind, Plan, Step};
use crate::lag::{CatchUp, Lag};

/// A list in a sentence names this many, and counts the rest.
const NAMED: usize = 4;

/// What a step does to its partition. Counts are offsets, so at most that many records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Movement {
    Unchanged,
    Replays(u64),
    Skips(u64),
    /// There was no commit.
    Starts,
    Deletes,
}

impl Display for Movement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unchanged => f.pad("unchanged"),
            Self::Replays(count) => f.pad(&format!("replays {}", counted(*count, "record"))),
            Self::Skips(count) => f.pad(&format!("skips {}", counted(*count, "record"))),
            Self::Starts => f.pad("first commit"),
            Self::Deletes => f.pad("deletes the commit"),
        }
    }
}

impl Step {
    /// Whether an offset past the log end was asked for.
    pub(in crate::reset) fn overshoots(&self) -> bool {
        self.clamped_from > self.new_offset()
    }

    /// Consumers take a negative commit for none.
    fn is_first(&self) -> bool {
        self.new.is_some() && self.old_offset() < Some(0)
    }

    /// Where the unread records begin. A first commit that lands on the log end unasked passes over all of them.
    fn position(&self) -> Option<Offset> {
        let passed = self
            .bounds
            .filter(|log| self.overshoots() && log.start < log.end);
        let commit = self.old_offset().filter(|offset| *offset >= 0);
        commit.or(passed.map(|log| log.start))
    }

    /// The offsets between the old commit and the new, as far as the log holds them.
    pub(in crate::reset) fn crossed(&self) -> Option<std::ops::Range<Offset>> {
        let within = |offset: Offset| {
            self.bounds
                .map_or(offset, |b| offset.min(b.end).max(b.start))
        };
        let (old, new) = (within(self.position()?), within(self.new_offset()?));
        Some(old.min(new)..old.max(new))
    }

    pub fn movement(&self) -> Movement {
        let count = self
            .crossed()
            .map_or(0, |range| range.end.abs_diff(range.start));
        match (self.position(), self.new_offset()) {
            (_, None) => Movement::Deletes,
            (None, Some(_)) => Movement::Starts,
            (old, new) if new < old => Movement::Replays(count),
            (old, new) if new > old => Movement::Skips(count),
            _ => Movement::Unchanged,
        }
    }

    fn lag_at(&self, commit: Option<Offset>) -> Option<u64> {
        Lag::of(commit, Ok(self.bounds?), None).records()
    }

    pub fn lag_after(&self) -> Option<u64> {
        self.lag_at(self.new_offset())
    }

    fn catch_up(&self) -> Option<CatchUp> {
        let lag = self.lag_after()?;
        if lag == 0 {
            return Some(CatchUp::Done);
        }
        let consumed = self.rates.consumed.filter(|rate| *rate > 0.0)?;
        let gain = f64::from(consumed - self.rates.produced?);
        // A consumer with next to nothing left to read has not shown how fast it can go.
        let backlog = self.lag_at(self.old_offset())? as f64 / f64::from(consumed);
        if backlog < 10.0 {
            return None;
        }
        let time = Duration::try_from_secs_f64((lag as f64 / gain).ceil());
        Some(time.map_or(CatchUp::Never, CatchUp::In))
    }
}

impl Plan {
    /// The whole plan in a few sentences, without its warnings.
    pub fn consequences(&self) -> Vec<String> {
        let mut sentences = Vec::from_iter(self.accuracy());
        sentences.extend(self.total("Replays", |movement| match movement {
            Movement::Replays(count) => Some(count),
            _ => None,
        }));
        sentences.extend(self.total("Skips", |movement| match movement {
            Movement::Skips(count) => Some(count),
            _ => None,
        }));
        let copies = self.copies.as_ref();
        sentences.extend(copies.map(|it| format!("First copies them to {}.", it.place())));
        let partitions = |holds: fn(&Step) -> bool| {
            let count = self.steps.iter().filter(|step| holds(step)).count();
            (count > 0).then(|| counted(count, "partition"))
        };
        let (commit, setting) = match self.is_share() {
            true => ("start offset", "share.auto.offset.reset"),
            false => ("commit", "auto.offset.reset"),
        };
        if let Some(partitions) = partitions(Step::is_first) {
            sentences.push(format!("Sets a first {commit} on {partitions}."));
        }
        if let Some(partitions) = partitions(|step| step.new.is_none()) {
            sentences.push(format!(
                "Deletes the {commit} on {partitions}; a consumer then follows {setting}."
            ));
        }
        match (self.kind, self.creates_group, self.is_share()) {
            (Kind::Undo, true, true) => sentences.push("Creates the share group again.".into()),
            (Kind::Undo, true, false) => {
                sentences.push("Creates it again, as a consumer group.".into())
            }
            (Kind::Undo, ..) if self.deletes_group => {
                sentences.push("Deletes the group, which that change created.".into())
            }
            _ => {}
        }
        if sentences.is_empty() && self.awaited.is_empty() {
            sentences.push(match self.kind {
                Kind::DeleteGroup => "Deletes the group, which undo cannot bring back.".to_owned(),
                _ => "No offset moves.".to_owned(),
            });
        }
        if let Some(partitions) =
            partitions(Step::leaves_metadata).filter(|_| self.moves_metadata())
        {
            sentences.push(match self.keeps_metadata() {
                true => format!(
                    "Keeps the commit metadata on {partitions}, though it describes the old offset."
                ),
                false => format!(
                    "Drops the commit metadata on {partitions}, as it describes the old offset."
                ),
            });
        }
        if let Some(partitions) = partitions(|step| step.clamped_from.is_some()) {
            sentences.push(format!("The target is clamped to the log on {partitions}."));
        }
        sentences.extend(self.backlog());
        sentences
    }

    fn total(&self, verb: &str, count: fn(Movement) -> Option<u64>) -> Option<String> {
        let steps = || {
            self.steps
                .iter()
                .filter(|step| count(step.movement()).is_some())
        };
        let counts = steps().filter_map(|step| count(step.movement()));
        let records = counted(counts.reduce(u64::saturating_add)?, "record");
        let partitions = counted(steps().count(), "partition");
        let times = || {
            steps()
                .flat_map(|step| step.span)
                .flat_map(<[Timestamp; 2]>::from)
        };
        let written = match times().min().zip(times().max()) {
            Some((first, last)) if last.since(first).as_secs() > 0 => {
                format!(", written over {} from {first}", span(last.since(first)))
            }
            Some((first, _)) => format!(", written at {first}"),
            None => String::new(),
        };
        Some(format!("{verb} {records} on {partitions}{written}."))
    }

    /// Time to catch up follows the worst partition.
    fn backlog(&self) -> Option<String> {
        let lags = self.steps.iter().filter_map(Step::lag_after);
        let lag = lags.reduce(u64::saturating_add).filter(|lag| *lag > 0)?;
        let times: Option<Vec<_>> = self.steps.iter().map(Step::catch_up).collect();
        let outlook = match times.and_then(|times| times.into_iter().max()) {
            Some(CatchUp::In(time)) => format!("about {} to catch up at present rates", span(time)),
            Some(CatchUp::Never) => "at present rates it never catches up".to_owned(),
            _ => "time to catch up is unknown".to_owned(),
        };
        Some(format!(
            "Leaves {} to read; {outlook}.",
            counted(lag, "record")
        ))
    }

    /// Who is in the way: `billing has 2 members: billing-1 (10.0.0.7), billing-2 (10.0.0.8)`.
    pub fn occupants(&self) -> String {
        format!("{} has {}", self.group, name_members(&self.members))
    }

    /// The group whose offsets are copied, with its cluster if that is another.
    pub fn source_name(&self) -> Option<String> {
        let moved = self.moves_from().map(ToString::to_string);
        moved.or(self.source().map(ToString::to_string))
    }

    /// Says so if that group is running.
    pub fn moving_source(&self) -> Option<String> {
        let source = self
            .source_name()
            .filter(|_| !self.source_members.is_empty())?;
        let members = name_members(&self.source_members);
        Some(format!(
            "{source} is running, so the offsets to copy are still moving; it has {members}"
        ))
    }
}

pub fn name_members(members: &[Member]) -> String {
    let names = members.iter().map(|member| {
        let name = [member.client_id.as_str(), member.id.as_str()];
        let name = name
            .into_iter()
            .find(|name| !name.is_empty())
            .unwrap_or_default();
        let host = Some(member.host.trim_start_matches('/')).filter(|host| !host.is_empty());
        let instance = member
            .instance_id
            .as_ref()
            .map(|id| format!("static instance {id}"));
        let details: Vec<_> = host.into_iter().chain(instance.as_deref()).collect();
        match details.join(", ").as_str() {
            "" => printable(name).into_owned(),
            details => format!("{} ({})", printable(name), printable(details)),
        }
    });
    format!("{}: {}", counted(members.len(), "member"), name_some(names))
}

pub fn name_some(items: impl ExactSizeIterator<Item = impl Display>) -> String {
    let unnamed = items.len().saturating_sub(NAMED);
    let named: Vec<_> = items.take(NAMED).map(|item| item.to_string()).collect();
    match unnamed {
        0 => named.join(", "),
        _ => format!("{} and {unnamed} more", named.join(", ")),
    }
}
