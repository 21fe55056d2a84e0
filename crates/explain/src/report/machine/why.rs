//! `why` in JSON.

use std::io::{self, Write};

use lagtop_common::model::Offset;
use lagtop_watch::lag::{GroupView, Verdict};
use serde::Serialize;

use super::{TerminalSafe, history::Incident};
use crate::{
    cause::{Cause, Diagnosis},
    report::why::{Why, telling_rows},
};

#[derive(Serialize)]
struct Document<'a> {
    taken_at: String,
    cluster: &'a str,
    source: &'static str,
    groups: Vec<Group<'a>>,
    others: Others,
    ended: Vec<Incident<'a>>,
    dead_letters: Vec<serde_json::Value>,
}

#[derive(Default, Serialize)]
struct Group<'a> {
    group: &'a str,
    verdict: &'static str,
    since: Option<String>,
    since_bound: Option<&'static str>,
    lag: Option<u64>,
    lag_bound: Option<&'static str>,
    #[serde(flatten)]
    wait: super::Wait,
    evidence: &'a str,
    causes: &'a [Cause],
    ruled_out: &'a [String],
    unchecked: &'a [String],
    notes: &'a [String],
    suspect: bool,
    abandoned: bool,
    gap: Option<&'static str>,
    partitions: Vec<Partition<'a>>,
}

#[derive(Serialize)]
struct Partition<'a> {
    topic: &'a str,
    partition: i32,
    verdict: &'static str,
    committed: Option<Offset>,
    log_end: Option<Offset>,
    lag: Option<u64>,
    client_id: Option<&'a str>,
}

/// How many groups are not listed.
#[derive(Serialize)]
struct Others {
    healthy: usize,
    unknown: usize,
    abandoned: usize,
}

fn judged<'a>(group: &'a GroupView, diagnosis: &'a Diagnosis) -> Group<'a> {
    let partitions = telling_rows(group).into_iter().map(|row| Partition {
        topic: &row.partition.topic,
        partition: row.partition.partition,
        verdict: row.verdict.name(),
        committed: row.committed,
        log_end: row.bounds.map(|bounds| bounds.end),
        lag: row.lag.records(),
        client_id: group.owner(row).map(|member| member.client_id.as_str()),
    });
    Group {
        group: &group.id,
        verdict: group.verdict.name(),
        since: group.trouble_began().map(|began| began.at.to_string()),
        since_bound: group.trouble_began().map(|began| began.bound.name()),
        lag: group.total.lag,
        lag_bound: group.total.lag.map(|_| group.precision().name()),
        wait: super::Wait::of(group),
        evidence: &group.evidence,
        causes: &diagnosis.causes,
        ruled_out: &diagnosis.ruled_out,
        unchecked: &diagnosis.unchecked,
        notes: &group.notes,
        suspect: group.suspect,
        abandoned: group.abandoned,
        gap: None,
        partitions: partitions.collect(),
    }
}

pub fn write(why: &Why, out: &mut impl Write) -> io::Result<()> {
    let blanks = why.blanks.iter().map(|(id, blank)| Group {
        group: id,
        verdict: Verdict::Unknown.name(),
        evidence: blank.reason(),
        gap: Some(blank.name()),
        ..Group::default()
    });
    let none = Diagnosis::default();
    let groups = why.listed.iter();
    let groups = groups.map(|it| judged(it, why.diagnoses.get(&it.id).unwrap_or(&none)));
    let document = Document {
        taken_at: why.at.to_string(),
        cluster: why.cluster,
        source: if why.is_rebuilt {
            "rebuilt"
        } else {
            "observed"
        },
        groups: groups.chain(blanks).collect(),
        dead_letters: why.dead_letters.to_json(),
        others: Others {
            healthy: why.healthy,
            unknown: why.unjudged.len(),
            abandoned: why.abandoned,
        },
        ended: why.ended.iter().map(Incident::from).collect(),
    };
    document.serialize(&mut serde_json::Serializer::with_formatter(
        &mut *out,
        TerminalSafe,
    ))?;
    writeln!(out)
}
