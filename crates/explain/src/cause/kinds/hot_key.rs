//! One key floods a partition, and a partition has only ever one consumer.

use std::cmp::Reverse;

use lagtop_client::records::KeySample;
use lagtop_common::model::{human::counted, text::printable};
use lagtop_watch::lag::PartitionView;

use super::{Case, Cause, Found, Kind, Miss, flow, has, ruled_out};
use crate::cause::{
    Subject, Task,
    flow::{Flow, arrival, per_second},
};

/// A hot partition gets this many times the average of the others.
const HOT_PARTITION: f64 = 1.8;
/// A hot key has this share of its partition's records.
const HOT_SHARE: f64 = 0.3;
/// A smaller sample shows nothing.
const FEWEST_RECORDS: usize = 50;
const KEYS_TOLD: usize = 3;
const QUOTED_CHARACTERS: usize = 120;

pub fn check(case: &Case, found: &[Cause]) -> Found {
    let flow = flow(case, found)?;
    let rate = |row: &PartitionView| arrival(case, &[row], flow.window);
    let mut hot = case.behind();
    hot.retain(|row| case.skew(row, rate) >= HOT_PARTITION);
    if hot.is_empty() {
        return ruled_out("a hot key: the partitions that are behind get no more than their share");
    }
    let sampled = hot
        .iter()
        .filter_map(|row| Some((*row, case.facts.keys.get(&row.partition)?)));
    let sampled = Vec::from_iter(sampled.filter(|(_, sample)| sample.records >= FEWEST_RECORDS));
    let causes = sampled
        .iter()
        .filter_map(|(row, sample)| describe(case, &flow, row, sample));
    let mut causes = Vec::from_iter(causes);
    for cause in causes
        .iter_mut()
        .filter(|_| has(found, Kind::SlowerConsumers))
    {
        (cause.is_proven, cause.is_secondary) = (false, true);
    }
    match sampled.first() {
        None => Err(Miss::Moot),
        Some((row, sample)) if causes.is_empty() => ruled_out(format!(
            "a hot key: {} gets more than its share, but no key stands out in {}",
            row.partition,
            counted(sample.records, "record")
        )),
        Some(_) => Ok(causes),
    }
}

fn describe(case: &Case, flow: &Flow, row: &PartitionView, sample: &KeySample) -> Option<Cause> {
    let mut keys = Vec::from_iter(&sample.counts);
    keys.sort_by_key(|(key, count)| (Reverse(**count), *key));
    let share_of = |count: usize| count as f64 / sample.records as f64;
    let percent = |count| format!("{:.0}%", share_of(count) * 100.0);
    let &(key, &count) = keys
        .first()
        .filter(|(_, count)| share_of(**count) >= HOT_SHARE)?;
    let (partition, rate) = (&row.partition, |row: &PartitionView| {
        arrival(case, &[row], flow.window)
    });
    let arrives = rate(row)?;
    let of_topic = case
        .rows()
        .filter(|it| it.partition.topic == partition.topic);
    let of_topic: f64 = of_topic.filter_map(rate).sum();
    let reader = flow.busy.iter().find(|it| it.rows[0].owner == row.owner)?;
    let (reads, is_beyond_one) = (per_second(reader.reads), arrives > reader.reads);
    let told = |key: &[u8]| excerpt(sample.decoded.get(key).map_or(key, |json| json.as_bytes()));
    let top = keys.iter().take(KEYS_TOLD);
    let top =
        Vec::from_iter(top.map(|(key, count)| format!("{} ({})", told(key), percent(**count))));
    let summary = format!(
        "one key makes {} of the records on {partition}",
        percent(count)
    );
    Some(Cause {
        is_proven: flow.is_exact
            && arrives * share_of(count) > reader.reads
            && share_of(count) > 0.5,
        forbids_scaling: is_beyond_one,
        proof: vec![
            format!(
                "{partition} gets {} of its topic's {}",
                per_second(arrives),
                per_second(of_topic)
            ),
            match is_beyond_one {
                true => format!(
                    "its consumer manages {reads}, and more consumers will not help: a partition has only one"
                ),
                false => format!(
                    "its consumer manages {reads}, which would do if it had no other partition"
                ),
            },
        ],
        contents: vec![format!(
            "top keys of {}: {}",
            counted(sample.records, "record"),
            top.join(", ")
        )],
        redacted: vec![format!(
            "that key has {}, in a sample of {}",
            counted(key.len(), "byte"),
            counted(sample.records, "record")
        )],
        advice: "find who sends that key; throttle it, or spread its records over more keys".into(),
        next: case.steps(row.committed.map(|at| Task::View(partition.clone(), at))),
        subject: Subject {
            partition: Some(partition.clone()),
            key: Some(
                sample
                    .decoded
                    .get(key)
                    .cloned()
                    .unwrap_or_else(|| String::from_utf8_lossy(key).into_owned()),
            ),
            key_share: Some((share_of(count) * 1_000.0).round() / 1_000.0),
            ..Subject::default()
        },
        ..Cause::likely(Kind::HotKey, summary)
    })
}

/// The start of a key, as text.
fn excerpt(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(QUOTED_CHARACTERS * 4)]);
    let start = String::from_iter(text.chars().take(QUOTED_CHARACTERS));
    let more = if start.len() < text.len() { "…" } else { "" };
    format!("{}{more}", printable(&start))
}
