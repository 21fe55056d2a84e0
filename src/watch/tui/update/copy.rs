//! The selected row as a line of text, for a chat message or a ticket.

use super::Effect;
use crate::{
    common::model::text::printable,
    watch::tui::{
        state::{Pane, State},
        widgets::figures::partition_list,
    },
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

fn describe(state: &State) -> Option<String> {
    let lists = &state.lists;
    let line = match state.pane() {
        Pane::Groups => {
            let group = state.group()?;
            let at_least = if group.total.lag.is_some() && group.total.unknown_partitions > 0 {
                ">"
            } else {
                ""
            };
            format!(
                "{} lag{at_least}={} {}: {}",
                group.id,
                known(group.total.lag),
                group.verdict.label(),
                group.evidence
            )
        }
        Pane::Partitions => {
            let (group, row) = (state.group()?, state.partition()?);
            format!(
                "{} {} start={} committed={} end={} lag={} owner={}",
                group.id,
                row.partition,
                known(row.bounds.map(|bounds| bounds.start)),
                known(row.committed),
                known(row.bounds.map(|bounds| bounds.end)),
                known(row.lag.records()),
                group.owner(row).map_or("none", |owner| &owner.client_id),
            )
        }
        Pane::Topics => {
            let topic = state.topic(lists.topics.selected()?)?;
            format!(
                "{} partitions={} records={}",
                topic.name,
                topic.topic.partitions.len(),
                known(topic.records)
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
                "{} {} host={} id={} lag={} {}",
                group.id,
                member.client_id,
                member.host,
                member.id,
                known(row.total.lag),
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
        Pane::Records => {
            let viewer = state.viewer.as_ref()?;
            let value = viewer.records.selected()?.value.as_deref()?;
            return Some(viewer.format_of(value).lines(value, usize::MAX).join("\n"));
        }
    };
    Some(printable(&line).into_owned())
}
