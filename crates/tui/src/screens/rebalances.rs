//! Rebalances: the whole history with each group's timeline, and the selected group's latest.

use std::collections::BTreeMap;

use lagtop_common::model::{
    Cause, Certainty, GroupId, MemberRef, Rebalance, human, text::printable,
};
use lagtop_watch::lag::{GroupView, RebalanceView};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::{chrome, history};
use crate::{
    layout::Layout,
    state::{SortKey, State},
    theme::{Theme, tinted},
    widgets::{
        canvas::{Canvas, Corner},
        figures::{clock, member_name, partition_list},
        table::{Column, Table},
        text::paragraph,
    },
};

type Row<'a> = &'a RebalanceView;

pub fn draw(canvas: &mut Canvas, state: &State, layout: &Layout) {
    let theme = canvas.theme;
    let list = &state.lists.rebalances;
    let Some(selected) = list.selected() else {
        let inner = chrome::main_pane(canvas, state, layout.body);
        return chrome::empty_list(canvas, state, inner, "No rebalances seen yet");
    };
    let inner = chrome::main_pane(canvas, state, layout.main);
    let height = inner.height.saturating_sub(1);
    let mut columns = columns(state);
    columns.insert(
        1,
        Column::name("GROUP", 0, 8, |row: &Row| {
            theme.bright(row.rebalance.group.to_string())
        })
        .sorts_by(SortKey::Name),
    );
    columns.extend([
        Column::number("MEMBERS", 4, 2, |row: &Row| {
            theme.count(row.rebalance.members)
        }),
        Column::number("EPOCH", 5, 2, |row: &Row| theme.exact(row.rebalance.epoch)),
        Column::name("HOST", 6, 12, |row: &Row| {
            let host = row
                .rebalance
                .cause
                .member()
                .map_or("", |member| member.host.trim_start_matches('/'));
            theme.muted(printable(host).into_owned())
        }),
        Column::words("PARTITIONS MOVED", 7, 20, |row: &Row| {
            theme.muted(partition_list(
                row.rebalance.moves.iter().map(|change| &change.partition),
            ))
        }),
    ]);
    let rows = list.visible(height).iter().collect();
    Table {
        columns,
        rows,
        cursor: Some(&list.cursor),
        focused: true,
    }
    .draw(canvas, inner);
    canvas.caption(
        layout.main,
        Corner::TopRight,
        theme.muted(provenance(state.view.rebalance_source)),
    );
    chrome::position(canvas, layout.main, &list.cursor, height);
    draw_details(canvas, state, layout.detail, selected);
    draw_timelines(canvas, state, layout.side);
}

pub fn draw_recent(canvas: &mut Canvas, state: &State, area: Rect, group: &GroupView) {
    let theme = canvas.theme;
    let is_inferred = state.view.rebalance_source == Some(Certainty::Inferred);
    let all = state.view.rebalances.iter();
    let own = all.filter(|row| row.rebalance.group == group.id);
    // The list has those from before watching began, and the count those that the list has dropped.
    let listed = own.clone().map(|row| u64::from(row.rebalance.rounds));
    let known = listed.sum::<u64>().max(group.rebalances);
    let count = format!(
        "{}{} known",
        if is_inferred { "at least " } else { "" },
        human::exact(known)
    );
    let inner = canvas.pane(
        area,
        chrome::title(theme, "Rebalances", (known > 0).then_some(count)),
    );
    let rows: Vec<_> = own.take(inner.height.saturating_sub(1).into()).collect();
    if rows.is_empty() {
        let none = match group.known_since {
            since if since.0 == 0 => "None".to_owned(),
            since => format!(
                "None since {}",
                clock(since, state.view.taken_at, &state.zone)
            ),
        };
        return canvas.centered(inner, vec![theme.muted(none).into()]);
    }
    Table {
        columns: columns(state),
        rows,
        cursor: None,
        focused: false,
    }
    .draw(canvas, inner);
    canvas.caption(
        area,
        Corner::BottomLeft,
        flapping(theme, group).unwrap_or_default(),
    );
}

fn flapping(theme: &Theme, group: &GroupView) -> Option<Span<'static>> {
    let member = group.flapping.as_ref()?;
    Some(tinted(
        format!("◆ {} is flapping", member.with_host()),
        theme.warning,
    ))
}

fn name_in(rebalance: &Rebalance, member: &MemberRef) -> String {
    let movers = rebalance
        .moves
        .iter()
        .flat_map(|change| change.from.iter().chain(&change.to));
    let others = movers.chain(&rebalance.joined).chain(&rebalance.left);
    member_name(
        (&member.client_id, &member.id),
        others.map(|other| (other.client_id.as_str(), &other.id)),
    )
}

fn provenance(certainty: Option<Certainty>) -> &'static str {
    match certainty {
        Some(Certainty::Exact) => "recorded by the engine",
        Some(Certainty::Logged) => "read from __consumer_offsets",
        Some(Certainty::Inferred) => "inferred from polls: at least these",
        None => "",
    }
}

fn columns<'a>(state: &'a State) -> Vec<Column<'a, Row<'a>>> {
    let theme = state.themes.current();
    vec![
        Column::number("TIME", 0, 8, |row: &Row| {
            state.themes.current().muted(clock(
                row.rebalance.finished_at,
                state.view.taken_at,
                &state.zone,
            ))
        })
        .sorts_by(SortKey::Time),
        Column::name("CAUSE", 0, 21, |row: &Row| cause(theme, &row.rebalance)),
        Column::number("TOOK", 1, 5, |row: &Row| match row.rebalance.duration {
            Some(took) if (1..10).contains(&took.as_secs()) => {
                theme.text(format!("{:.1}s", took.as_secs_f64()))
            }
            Some(took) if took.as_millis() == 0 => theme.text("<1ms"),
            took => theme.duration(took),
        })
        .sorts_by(SortKey::Duration),
        Column::number("MOVED", 2, 2, |row: &Row| {
            theme.count(row.rebalance.moves.len())
        }),
        Column::number("LAG COST", 3, 5, |row: &Row| {
            theme.scaled(row.lag_cost.map(|cost| cost as f64), theme.text)
        })
        .sorts_by(SortKey::Lag),
    ]
}

/// The member's name is a span of its own, so that shortening it spares what happened.
fn cause(theme: &Theme, rebalance: &Rebalance) -> Line<'static> {
    let name = rebalance
        .cause
        .member()
        .map(MemberRef::name)
        .unwrap_or_default();
    let words = rebalance.cause.describe();
    let event = words.strip_prefix(&name).unwrap_or(&words).to_owned();
    let name = rebalance
        .cause
        .member()
        .map(|member| name_in(rebalance, member));
    let mut line = Line::from(theme.text(name.unwrap_or_default()));
    line.push_span(match rebalance.cause {
        Cause::TimedOut(_) | Cause::TooSlow(_) => tinted(event, theme.warning),
        _ => theme.muted(event),
    });
    line.extend((rebalance.rounds > 1).then(|| theme.muted(format!(" ×{}", rebalance.rounds))));
    line
}

fn draw_details(canvas: &mut Canvas, state: &State, area: Rect, row: &RebalanceView) {
    let (theme, rebalance) = (canvas.theme, &row.rebalance);
    let facts = [
        clock(rebalance.finished_at, state.view.taken_at, &state.zone),
        rebalance.cause.describe(),
    ];
    let inner = canvas.pane(area, chrome::title(theme, &rebalance.group, facts));
    let mut lines = Vec::from_iter(
        state
            .view
            .group(&rebalance.group)
            .and_then(|group| flapping(theme, group))
            .map(Line::from),
    );
    for (label, members) in [("joined", &rebalance.joined), ("left", &rebalance.left)] {
        let names: Vec<_> = members.iter().map(MemberRef::with_host).collect();
        lines.extend((!names.is_empty()).then(|| theme.field(label, theme.text(names.join(", ")))));
    }
    let name = |member: &Option<MemberRef>| {
        member
            .as_ref()
            .map_or("nobody".to_owned(), |member| name_in(rebalance, member))
    };
    let mut handovers = BTreeMap::<_, Vec<_>>::new();
    for change in &rebalance.moves {
        handovers
            .entry((name(&change.from), name(&change.to)))
            .or_default()
            .push(&change.partition);
    }
    lines.push(theme.field(
        "moved",
        theme.text(human::counted(rebalance.moves.len(), "partition")),
    ));
    for ((from, to), partitions) in handovers {
        let handover = format!("  {from} → {to}: {}", partition_list(partitions));
        lines.extend(paragraph(&theme.bright(handover), inner.width.into()));
    }
    lines.push(theme.field("source", theme.muted(provenance(Some(rebalance.certainty)))));
    canvas.lines(inner, lines);
}

/// A row for each group that rebalanced within the window, the busiest first.
fn draw_timelines(canvas: &mut Canvas, state: &State, area: Rect) {
    let (theme, window) = (canvas.theme, state.window());
    let inner = canvas.pane(
        area,
        chrome::title(theme, "Timeline", [history::span_fact(state)]),
    );
    let mut groups = BTreeMap::<&GroupId, Vec<&Rebalance>>::new();
    let events = state.view.rebalances.iter().map(|row| &*row.rebalance);
    for event in events.take_while(|event| event.finished_at > window.end - window.span) {
        groups.entry(&event.group).or_default().push(event);
    }
    if groups.is_empty() {
        return canvas.centered(inner, vec![theme.muted("None in this time").into()]);
    }
    let mut rows: Vec<_> = groups.into_values().collect();
    rows.sort_by_key(|events| std::cmp::Reverse(events.len()));
    rows.truncate(inner.height.saturating_sub(1).into());
    type Events<'a> = Vec<&'a Rebalance>;
    let columns = vec![
        Column::name("GROUP", 0, 6, |events: &Events| {
            theme.foreign(&events[0].group)
        }),
        Column::number("COUNT", 1, 2, |events: &Events| {
            theme.exact(Some(
                events
                    .iter()
                    .map(|event| u64::from(event.rounds))
                    .sum::<u64>(),
            ))
        }),
        Column::picture("", 0, (10, 400), |events: &Events, width| {
            let mut track = vec![theme.faint("─"); width];
            for column in events
                .iter()
                .filter_map(|event| window.bucket(event.finished_at, width))
            {
                track[column] = tinted("◆", theme.mark);
            }
            track.into()
        }),
    ];
    Table {
        columns,
        rows,
        cursor: None,
        focused: false,
    }
    .draw(canvas, inner);
    canvas.caption(
        area,
        Corner::BottomRight,
        theme.muted(history::newest(state)),
    );
}
