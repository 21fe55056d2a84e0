//! `history` in Markdown: the facts of a post-mortem, for people to add the reasons to.
//!
//! It has lists and no tables, in whose cells a name could end the cell.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use lagtop_common::model::{
    Rebalance, Timestamp,
    human::{counted, exact, roughly, whole_span},
};
use lagtop_watch::{
    lag::{Age, Bound},
    monitor::{Ending, Incident, MAX_REVIEWS, Review, Timeline},
    reset::{Entry, typed::echo_time},
};

use super::{
    clock::Clock,
    history::{no_incidents, spell},
    ticket::{code, prose, write_chart},
};

/// Of an incident's rebalances, the timeline has so many of the first and of the last.
const REBALANCES_TOLD: usize = 3;

/// `journal` has the cluster's changes.
pub fn write(
    cluster: &str,
    timeline: &Timeline,
    reviews: &[Review],
    journal: &[Entry],
    out: &mut impl Write,
) -> io::Result<()> {
    let [since, until] = [timeline.since, timeline.until].map(|at| echo_time(at, &TimeZone::UTC));
    let clock = Clock(timeline.until);
    writeln!(out, "## Post-mortem: consumer lag on {}\n", code(cluster))?;
    writeln!(out, "From {since} to {until}.")?;
    for gap in &timeline.gaps {
        writeln!(out, "\nGroups may be missing: {}.", prose(gap))?;
    }
    if reviews.is_empty() {
        return writeln!(out, "\n{}", no_incidents(timeline));
    }
    let mut events = Vec::new();
    for review in reviews {
        let changes = Vec::from_iter(journal.iter().filter(|entry| {
            review.incident.group.as_ref() == Some(&entry.group)
                && (review.chart.since..=review.chart.until).contains(&entry.at)
                && entry.may_have_changed()
        }));
        write_incident(review, changes.len(), clock, out)?;
        let name = name(&review.incident);
        let own = story(review, &changes).into_iter();
        events.extend(own.map(|(at, bound, what)| (at, bound, format!("{name} {what}"))));
    }
    // Two incidents of one group can share a margin.
    events.sort_by(|a, b| (a.0, &a.2).cmp(&(b.0, &b.2)));
    events.dedup();
    writeln!(out, "\n### Timeline (UTC)\n")?;
    for (at, bound, what) in events {
        let remark = match bound {
            Bound::Exact => "",
            Bound::About | Bound::AtMost => " (about then)",
            Bound::AtLeast => " (then or earlier)",
        };
        writeln!(out, "- **{}** {what}{remark}", clock.at(at))?;
    }
    if let rest @ 1.. = timeline.incidents.len().saturating_sub(reviews.len()) {
        let (rest, flags) = (
            counted(rest, "more incident"),
            "`--group` and `--since` choose",
        );
        writeln!(out, "\n{rest}, beyond the {MAX_REVIEWS} worst; {flags}.")?;
    }
    Ok(())
}

fn name(incident: &Incident) -> String {
    (incident.group.as_deref()).map_or("The cluster".to_owned(), code)
}

fn write_incident(
    review: &Review,
    changes: usize,
    clock: Clock,
    out: &mut impl Write,
) -> io::Result<()> {
    let incident = &review.incident;
    writeln!(
        out,
        "\n### {}: {}\n",
        name(incident),
        spell(incident, clock)
    )?;
    let mut fact = |name: &str, text: Option<String>| {
        let text = text.map_or("not known".to_owned(), |text| prose(&text));
        writeln!(out, "- **{name}:** {text}")
    };
    if incident.group.is_none() {
        return fact("Evidence", Some(incident.evidence.clone()));
    }
    let cause = incident.cause();
    match cause.as_ref().and_then(|it| it.split_once(": ")) {
        Some((label, summary)) => fact(label, Some(summary.to_owned()))?,
        None => fact("Cause", None)?,
    }
    fact("Evidence", Some(incident.evidence.clone()))?;
    fact("Longest wait", longest_wait(review))?;
    fact("Late records", late_records(review))?;
    let peak = incident.peak_lag.map(|lag| {
        let (words, at) = (incident.peak_precision.words(), clock.at(incident.peak_at));
        format!("{words}{} at {at}", exact(lag))
    });
    fact("Highest lag seen", peak)?;
    let rounds = |all: &Vec<Rebalance>| all.iter().map(|it| u64::from(it.rounds)).sum::<u64>();
    fact(
        "Rebalances",
        review.rebalances.as_ref().map(rounds).map(exact),
    )?;
    let changes = format!("{} in this machine's journal", exact(changes as u64));
    fact("Offset changes", Some(changes))?;
    (review.chart.lines.iter()).try_for_each(|line| write_chart(line, &review.chart, out))
}

/// Whether the figures cover all of the incident, and all of its backlog.
fn is_whole(review: &Review) -> bool {
    let is_dated = review.incident.began.bound != Bound::AtLeast;
    let until = Some(review.chart.until);
    (review.waits).is_some_and(|it| is_dated && it.is_whole && it.last_late < until)
}

fn longest_wait(review: &Review) -> Option<String> {
    let counted = review.waits.and_then(|it| it.longest);
    let longest = counted.map(Age::duration).max(review.incident.peak_age)?;
    let bound = counted.filter(|_| is_whole(review)).map(Age::bound);
    let usual = review.group().and_then(|group| group.usual.age);
    let usual = usual.map_or(String::new(), |it| format!("; usually {}", roughly(it)));
    let (words, longest) = (bound.unwrap_or(Bound::AtLeast).words(), whole_span(longest));
    Some(format!("{words}{longest}{usual}"))
}

fn late_records(review: &Review) -> Option<String> {
    let (waits, limit) = (review.waits?, whole_span(review.limit()));
    let limit = match review.group()?.max_age {
        Some(_) => format!("its limit of {limit}"),
        None => limit,
    };
    let count = match (waits.late, is_whole(review)) {
        (0, true) => "none".to_owned(),
        (0, false) => return None,
        (late, true) => format!("about {}", exact(late)),
        (late, false) => format!("at least {}", exact(late)),
    };
    Some(format!("{count} waited longer than {limit}"))
}

/// What happened to the group, each with its time.
fn story(review: &Review, changes: &[&Entry]) -> Vec<(Timestamp, Bound, String)> {
    let (incident, began) = (&review.incident, review.incident.began);
    let start = format!("got into trouble: {}", incident.label());
    let mut events = vec![(began.at, began.bound, start)];
    if let Some(end) = incident.end {
        let how = match end.how {
            Ending::Recovered => "recovered",
            Ending::Leapt => "recovered by a leap of its commits, and may have skipped records",
            Ending::Abandoned => "counted as abandoned",
            Ending::Gone => "was gone, or its topic was",
            Ending::Unseen => "was last seen, still in trouble",
        };
        events.push((end.at, Bound::About, how.to_owned()));
    }
    let last_late = review.waits.and_then(|it| it.last_late);
    if let Some(at) = last_late.filter(|_| is_whole(review)) {
        events.push((
            at,
            Bound::About,
            "committed its last late record".to_owned(),
        ));
    }
    let rebalances = review.rebalances.as_deref().unwrap_or_default();
    let untold = REBALANCES_TOLD..rebalances.len().saturating_sub(REBALANCES_TOLD);
    for (index, it) in rebalances.iter().enumerate() {
        let what = if untold.len() < 2 || !untold.contains(&index) {
            let (members, cause) = (counted(it.members, "member"), it.cause.member());
            let cause = cause.map_or(String::new(), |_| format!(": {}", it.cause.describe()));
            prose(&format!("rebalanced to {members}{cause}"))
        } else if index == untold.start {
            format!(
                "rebalanced {} more from here on",
                counted(untold.len(), "time")
            )
        } else {
            continue;
        };
        events.push((it.finished_at, Bound::Exact, what));
    }
    events.extend(changes.iter().map(|it| {
        let (id, user, summary, result) = (it.id, &it.user, &it.summary, it.result());
        let what = format!("was changed by {user}: {summary}; {result} (change {id})");
        (it.at, Bound::Exact, prose(&what))
    }));
    events
}
