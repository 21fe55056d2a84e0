//! The selected row as a line of text, for a chat message or a ticket.

use lagtop_common::model::text::printable;
use lagtop_watch::lag::Bound;

use super::Effect;
use crate::{
    state::{Pane, State},
    widgets::figures::partition_list,
};

pub fn selected_row(state: &mut State) -> Vec<Effect> {
    let Some(text) = describe(state) else {
        return Vec::new();
    };
    let first_line: String = text
        .lines()
        .next()
        .unwrap_or_default()
        .chars()
        .take(60)
        .collect();
    let more = if first_line.len() < text.len() {
        "…"
    } else {
        ""
    };
    state.notify(Ok(format!("Copied: {first_line}{more}")));
    vec![Effect::Copy(text)]
}

fn known(number: Option<impl ToString>) -> String {
    number.map_or_else(|| "unknown".to_owned(), |number| number.to_string())
}

fn figure(name: &str, number: Option<u64>, precision: Bound) -> String {
    let sign = match precision {
        Bound::AtLeast if number.is_some() => ">=",
        Bound::AtMost if number.is_some() => "<=",
        Bound::About if number.is_some() => "~",
        _ => "=",
    };
    format!("{name}{sign}{}", known(number))
}

fn describe(state: &State) -> Option<String> {
    let lists = &state.lists;
    let line = match state.pane() {
        Pane::Groups => {
            let group = state.group()?;
            let lag = figure("lag", group.total.lag, group.precision());
            format!(
                "{} {lag} {}: {}",
                group.id,
                group.verdict.label(),
                group.evidence
            )
        }
        Pane::Partitions => {
            let (group, row) = (state.group()?, state.partition()?);
            format!(
                "{} {} start={} committed={} end={} {} owner={}{}",
                group.id,
                row.partition,
                known(row.bounds.map(|bounds| bounds.start)),
                known(row.committed),
                known(row.bounds.map(|bounds| bounds.end)),
                figure("lag", row.lag.records(), row.precision()),
                &group.reader(row).unwrap_or("none".into()),
                row.remark()
                    .map(|remark| format!(" ({remark})"))
                    .unwrap_or_default(),
            )
        }
        Pane::Topics => {
            let topic = state.topic(lists.topics.selected()?)?;
            format!(
                "{} partitions={} {}",
                topic.name,
                topic.topic.partitions.len(),
                figure("records", topic.records, topic.precision())
            )
        }
        Pane::TopicPartitions => {
            let partition = lists.topic_partitions.selected()?;
            let bounds = state.bounds(partition);
            format!(
                "{partition} start={} end={}",
                known(bounds.map(|bounds| bounds.start)),
                known(bounds.map(|bounds| bounds.end))
            )
        }
        Pane::Members => {
            let (group, row) = state.member(lists.members.selected()?)?;
            let member = &row.member;
            format!(
                "{} {} host={} id={} {} {}",
                group.id,
                member.client_id,
                member.host,
                member.id,
                figure("lag", row.total.lag, group.precision_for(row)),
                partition_list(&member.assignment)
            )
        }
        Pane::Rebalances => {
            let event = &lists.rebalances.selected()?.rebalance;
            format!(
                "{} {} {} moved={}",
                event.finished_at,
                event.group,
                event.cause.describe(),
                event.moves.len()
            )
        }
        Pane::Journal => {
            let entry = lists.journal.selected()?;
            format!(
                "{} {} {} {} {}: {}",
                entry.id,
                entry.at,
                entry.user,
                entry.group,
                entry.summary,
                entry.result()
            )
        }
        Pane::Incidents => {
            let it = state.incident()?;
            format!(
                "{} {} since={} until={} {}: {}",
                it.group.as_deref().unwrap_or("cluster"),
                it.label(),
                it.began.at,
                it.end.map_or("open".to_owned(), |end| end.at.to_string()),
                figure("peak", it.peak_lag, it.peak_precision),
                it.summary().unwrap_or(&it.evidence)
            )
        }
        Pane::Records => {
            let viewer = state.viewer.as_ref()?;
            let (format, value) = viewer.shown(viewer.records.selected()?)?;
            return Some(format.lines(value, usize::MAX).join("\n"));
        }
    };
    Some(printable(&line).into_owned())
}
