//! The dead letters in `why`: a section of their own, since the group that writes them may have no lag at all.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    time::Duration,
};

use lagtop_common::model::{
    Timestamp,
    human::{counted, exact, whole_span},
    text::printable,
};
use lagtop_watch::reset::{
    name_some,
    redrive::{Count, Failure, Waiting},
};
use serde_json::{Value, json};

use super::{
    clock::Clock,
    ticket::{code, prose, write_block},
};
use crate::cause::Step;

/// A topic whose newest letter is older gets one sentence.
const NEW_FOR: Duration = Duration::from_hours(24);
const MAX_SECTIONS: usize = 10;
const MAX_FAILURES: usize = 10;
const ADVICE: &str = "Once what they failed on is repaired, send them back.";

#[derive(Clone, Copy, Default)]
pub struct DeadLetters<'a> {
    pub topics: &'a [Waiting],
    /// Those that choose the cluster on a command line.
    pub flags: &'a [(&'static str, String)],
    pub now: Timestamp,
}

impl DeadLetters<'_> {
    fn is_new(&self, waiting: &Waiting) -> bool {
        let mut times = waiting.failures.iter().map(|(_, count)| count.newest);
        times.any(|it| it.is_none_or(|time| self.now.since(time) < NEW_FOR))
    }

    fn new_ones(&self) -> impl Iterator<Item = &Waiting> {
        self.topics
            .iter()
            .filter(|it| self.is_new(it))
            .take(MAX_SECTIONS)
    }

    pub(super) fn has_news(&self) -> bool {
        self.new_ones().next().is_some()
    }

    fn headline(&self, waiting: &Waiting) -> String {
        let groups = BTreeSet::from_iter(
            waiting
                .failures
                .iter()
                .filter_map(|(it, _)| it.group.as_ref()),
        );
        let parts = [
            (!groups.is_empty()).then(|| format!("{}: ", name_some(groups.iter()))),
            waiting.headline(None),
            (waiting.since).map(|it| format!(", since {} UTC", Clock(self.now).at(it))),
        ];
        parts.into_iter().flatten().collect()
    }

    /// Sentences, each with an exception's message.
    fn failures<'a>(&self, waiting: &'a Waiting) -> Vec<(String, Option<&'a str>)> {
        let line = |(failure, count): &'a (Failure, Count)| {
            let parts = [
                Some(exact(count.letters)),
                failure.source.as_ref().map(|it| format!(" from {it}")),
                failure.exception.as_ref().map(|it| format!(" with {it}")),
                (count.newest)
                    .map(|it| format!(", the last {} ago", whole_span(self.now.since(it)))),
            ];
            (
                parts.into_iter().flatten().collect(),
                count.message.as_deref(),
            )
        };
        let mut lines = Vec::from_iter(waiting.failures.iter().take(MAX_FAILURES).map(line));
        if let more @ 1.. = waiting.failures.len() - lines.len() {
            lines.push((format!("and {}", counted(more, "more kind")), None));
        }
        if waiting.unread > 0 {
            lines.push((
                format!("{} not read", counted(waiting.unread, "other offset")),
                None,
            ));
        }
        lines
    }

    fn command(&self, waiting: &Waiting) -> String {
        let topic = [("--topic", waiting.topic.as_str().to_owned())];
        Step::command_line("redrive", &topic, self.flags).unwrap_or_default()
    }

    pub(super) fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        for waiting in self.new_ones() {
            writeln!(out, "\n{}", self.headline(waiting))?;
            for (sentence, message) in self.failures(waiting) {
                writeln!(out, "  - {}", printable(&sentence))?;
                (message.iter()).try_for_each(|it| writeln!(out, "      {}", printable(it)))?;
            }
            writeln!(out, "  Next: {ADVICE}\n    {}", self.command(waiting))?;
        }
        Ok(())
    }

    /// A message can quote its record.
    pub(super) fn write_markdown(
        &self,
        shows_records: bool,
        out: &mut impl Write,
    ) -> io::Result<()> {
        for waiting in self.new_ones() {
            writeln!(out, "\n### {}\n", prose(&self.headline(waiting)))?;
            for (sentence, message) in self.failures(waiting) {
                let message = message
                    .filter(|_| shows_records)
                    .map(|it| format!(": {}", code(it)));
                writeln!(out, "- {}{}", prose(&sentence), message.unwrap_or_default())?;
            }
            writeln!(out, "- Next: {ADVICE}")?;
            write_block("sh", &format!("{}\n", self.command(waiting)), out)?;
        }
        Ok(())
    }

    /// Of the topics that have no section.
    pub(super) fn closing(&self) -> impl Iterator<Item = String> {
        let (new, old): (Vec<_>, Vec<_>) = self.topics.iter().partition(|it| self.is_new(it));
        let (unknown, old): (Vec<_>, Vec<_>) = old.into_iter().partition(|it| it.unknown.is_some());
        let counts = |topics: &[&Waiting]| {
            let counts = Vec::from_iter(topics.iter().filter_map(|it| it.headline(None)));
            (!counts.is_empty()).then(|| name_some(counts.iter()))
        };
        let why = unknown.first().and_then(|it| it.unknown.as_ref());
        let names = name_some(unknown.iter().map(|it| &it.topic));
        let sentences = [
            counts(&new[new.len().min(MAX_SECTIONS)..]).map(|it| format!("Also, {it}.")),
            counts(&old).map(|it| format!("From earlier, {it}.")),
            why.map(|why| format!("Dead letters are not counted in {names}: {why}.")),
        ];
        sentences.into_iter().flatten()
    }

    pub(super) fn to_json(self) -> Vec<Value> {
        let time = |time: Option<Timestamp>| time.map(|it| it.to_string());
        let failure = |(failure, count): &(Failure, Count)| {
            json!({
                "group": failure.group, "source": failure.source, "exception": failure.exception,
                "letters": count.letters, "oldest": time(count.oldest), "newest": time(count.newest),
            })
        };
        let topic = |it: &Waiting| {
            let known = it.unknown.is_none().then(|| it.letters(None));
            json!({
                "topic": it.topic, "waiting": known.map(|it| it.0), "waiting_bound": known.map(|it| it.1.name()),
                "since": time(it.since), "new": self.is_new(it), "unknown": it.unknown,
                "failures": Vec::from_iter(it.failures.iter().map(failure)),
            })
        };
        self.topics.iter().map(topic).collect()
    }
}
