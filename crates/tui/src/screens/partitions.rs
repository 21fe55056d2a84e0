//! The selected group: its verdict with the evidence, and its partitions.

use std::cmp::Reverse;

use lagtop_common::model::{GroupKind, Member, Timestamp, Unknown, human, text::printable};
use lagtop_watch::lag::{Caveat, GroupView, Lag, PartitionView, Verdict};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::{chrome, groups, members, redrive};
use crate::{
    layout::Layout,
    state::{SortKey, State},
    theme::{Theme, tinted},
    widgets::{
        canvas::{Canvas, Corner, below},
        figures,
        figures::whole_seconds,
        offset_bar,
        table::{Column, Table},
        text::{paragraph, run_on, wrap},
    },
};

type Row<'a> = &'a PartitionView;

pub fn draw(canvas: &mut Canvas, state: &State, layout: &Layout, group: &GroupView) {
    let theme = canvas.theme;
    let inner = canvas.pane(
        layout.detail,
        chrome::title(theme, &group.id, facts(group, state.view.taken_at)),
    );
    if !state.marks.is_empty() {
        let marked = format!("{} marked", state.marks.len());
        canvas.caption(layout.detail, Corner::TopRight, tinted(marked, theme.mark));
    }
    let mut sentences = diagnosis(state, group, inner.width.into()).into_iter();
    let room = usize::from(layout.diagnosis_rows);
    for (row, mut line) in sentences
        .by_ref()
        .take(room)
        .collect::<Vec<_>>()
        .into_iter()
        .enumerate()
    {
        line.extend((row + 1 == room && sentences.len() > 0).then(|| theme.muted(" …")));
        canvas.line(inner, row, line);
    }

    let area = below(inner, layout.diagnosis_rows);
    let list = &state.lists.partitions;
    if list.rows().is_empty() {
        let why = match group.is_source() {
            true => "It reads no topic, so it has no lag",
            false => "No committed or assigned partitions",
        };
        return canvas.centered(area, vec![theme.muted(why).into()]);
    }
    draw_table(canvas, state, area, group);
    chrome::position(
        canvas,
        layout.detail,
        &list.cursor,
        area.height.saturating_sub(1),
    );
    // The column of notes is one of the first to go, so the selected row's note is always here too.
    if let Some(row) = state.partition() {
        let note = note(row, state.view.taken_at).map(|note| format!("{}: {note}", row.partition));
        canvas.caption(
            layout.detail,
            Corner::BottomLeft,
            theme.muted(note.unwrap_or_default()),
        );
    }
}

fn facts(group: &GroupView, now: Timestamp) -> Vec<String> {
    if group.is_source() {
        return vec!["source connector".to_owned()];
    }
    let read_ago = |at| format!("read {} ago", whole_seconds(now.since(at)));
    let mut facts = Vec::from_iter(group.read_at.map(read_ago));
    facts.push(group.state.label().to_owned());
    facts.extend(
        group
            .member_count()
            .map(|count| human::counted(count, "member")),
    );
    facts.extend(match &group.kind {
        GroupKind::Classic => None,
        GroupKind::Consumer => Some("KIP-848".to_owned()),
        other => Some(other.label().to_owned()),
    });
    facts.extend(group.assignor.clone().filter(|name| !name.is_empty()));
    // Otherwise the verdict says for how long.
    let is_unsaid = !group.abandoned && group.verdict != Verdict::NoConsumers;
    if let Some(idle) = group.idle().filter(|_| is_unsaid) {
        facts.push(format!("idle for {}", idle.age(now)));
    }
    if group.total.unknown_partitions > 0 {
        facts.push(format!(
            "lag unknown on {}",
            human::counted(group.total.unknown_partitions, "partition")
        ));
    }
    facts
}

/// The verdict with its evidence, the first cause once one is found, and any further notes.
pub fn diagnosis(state: &State, group: &GroupView, width: usize) -> Vec<Line<'static>> {
    let (theme, mut lines) = (state.themes.current(), verdict(state, group, width));
    let notes = group.notes.join(" · ");
    let letters = redrive::of_group(state, &group.id);
    let Some(cause) = state
        .answer_for(group)
        .and_then(|it| it.diagnosis.causes.first())
    else {
        lines.extend(letters.iter().flat_map(|it| paragraph(it, width)));
        lines.extend(
            paragraph(&theme.muted(notes), width)
                .into_iter()
                .filter(|it| it.width() > 0),
        );
        return lines;
    };
    match lines.len() {
        1 => lines.push(Line::default()),
        _ => run_on(&mut lines, &theme.muted("·"), width),
    }
    run_on(
        &mut lines,
        &tinted(format!("{}:", cause.label()), theme.accent),
        width,
    );
    run_on(
        &mut lines,
        &theme.bright(printable(&cause.summary).into_owned()),
        width,
    );
    if let Some(letters) = &letters {
        run_on(&mut lines, &theme.muted("·"), width);
        run_on(&mut lines, letters, width);
    }
    if !notes.is_empty() {
        run_on(&mut lines, &theme.muted(format!("· {notes}")), width);
    }
    lines
}

/// The verdict, since when it holds, and its evidence.
pub fn verdict(state: &State, group: &GroupView, width: usize) -> Vec<Line<'static>> {
    let (theme, now) = (state.themes.current(), state.view.taken_at);
    let mut first = theme.verdict_of(group);
    let lasted = match group.abandoned {
        true => (group.idle()).map(|idle| format!(", idle for {}", idle.age(now))),
        false => (group.trouble_began().filter(|began| began.at < now)).map(|began| {
            let words = began.bound.words();
            format!(
                " since {words}{}",
                figures::clock(began.at, now, &state.zone)
            )
        }),
    };
    first.extend(lasted.map(|lasted| theme.muted(lasted)));
    first.push_span("  ");
    let opening = wrap(&group.evidence, width.saturating_sub(first.width())).swap_remove(0);
    let rest = group.evidence[opening.len()..].trim_start();
    first.push_span(theme.bright(opening));

    let mut lines = vec![first];
    if !rest.is_empty() {
        lines.extend(paragraph(&theme.bright(rest.to_owned()), width));
    }
    lines
}

fn draw_table(canvas: &mut Canvas, state: &State, area: Rect, group: &GroupView) {
    let list = &state.lists.partitions;
    let visible = list.visible(area.height.saturating_sub(1)).iter();
    let rows: Vec<&PartitionView> = visible
        .filter_map(|partition| group.partition(partition))
        .collect();
    let theme = canvas.theme;
    let mut columns = columns(state, group);
    columns.insert(
        0,
        Column::words("", 0, 1, |row: &Row| {
            match state.marks.contains(&row.partition) {
                true => tinted("✓", theme.mark),
                false => Span::raw(""),
            }
        }),
    );
    let table = Table {
        columns,
        rows,
        cursor: Some(&list.cursor),
        focused: state.in_detail,
    };
    table.draw(canvas, area);
}

/// The partitions that one member owns, problems first.
pub fn draw_for_member(
    canvas: &mut Canvas,
    state: &State,
    area: Rect,
    group: &GroupView,
    member: &Member,
) {
    let theme = canvas.theme;
    let inner = canvas.pane(area, chrome::title(theme, "Partitions", []));
    let owned = member.assignment.iter();
    let mut rows: Vec<_> = owned.filter_map(|it| group.partition(it)).collect();
    if rows.is_empty() {
        return canvas.centered(inner, vec![theme.muted("None assigned").into()]);
    }
    rows.sort_by_key(|row| Reverse(row.is_problem()));
    let room = usize::from(inner.height.saturating_sub(1));
    if rows.len() > room {
        let more = format!("{} more", rows.split_off(room).len());
        canvas.caption(area, Corner::BottomRight, theme.muted(more));
    }
    let table = Table {
        columns: columns(state, group),
        rows,
        cursor: None,
        focused: false,
    };
    table.draw(canvas, inner);
}

fn columns<'a>(state: &'a State, group: &'a GroupView) -> Vec<Column<'a, Row<'a>>> {
    let (theme, now) = (state.themes.current(), state.view.taken_at);
    let position = match group.kind {
        GroupKind::Share => "DONE UP TO",
        _ => "COMMITTED",
    };
    vec![
        Column::name("PARTITION", 0, 10, |row: &Row| {
            theme.partition(&row.partition)
        })
        .sorts_by(SortKey::Name),
        Column::words("STATUS", 2, 14, |row: &Row| status(theme, row)).sorts_by(SortKey::Status),
        Column::number("START", 4, 5, |row: &Row| match row.bounds {
            Some(bounds) => theme.muted(human::exact(bounds.start)),
            None => theme.unknown(),
        }),
        Column::number(position, 1, 7, |row: &Row| theme.exact(row.committed)),
        Column::number("LOG END", 1, 7, |row: &Row| {
            theme.exact(row.bounds.map(|bounds| bounds.end))
        }),
        Column::number("LAG", 0, 6, |row: &Row| lag(theme, row)).sorts_by(SortKey::Lag),
        Column::picture("POSITION", 6, (12, 24), |row: &Row, width| {
            match row.bounds {
                Some(bounds) => offset_bar::position(
                    theme,
                    bounds,
                    row.committed,
                    groups::picture_color(theme, row.verdict),
                    width,
                ),
                None => Line::default(),
            }
        }),
        Column::number("AGE", 0, 6, move |row: &Row| theme.age(row.age(now)))
            .sorts_by(SortKey::Age),
        Column::number("IN/s", 8, 5, |row: &Row| theme.rate(row.rates.produced))
            .sorts_by(SortKey::Rate),
        Column::number("OUT/s", 8, 5, |row: &Row| theme.rate(row.rates.consumed)),
        Column::name("OWNER", 3, 10, |row: &Row| match group.owner(row) {
            Some(owner) => theme.text(members::name(group, owner)),
            None => {
                (group.reader(row)).map_or(theme.unknown(), |them| theme.text(them.into_owned()))
            }
        }),
        Column::words("NOTE", 7, 28, move |row: &Row| {
            theme.muted(note(row, now).unwrap_or_default())
        }),
    ]
}

/// The reason for an unknown lag says more than the verdict "unknown".
fn status(theme: &Theme, row: &PartitionView) -> Line<'static> {
    match row.lag {
        Lag::Unknown(Unknown::Denied(_)) => tinted("? denied", theme.warning).into(),
        Lag::Unknown(_) => tinted("? unavailable", theme.warning).into(),
        Lag::AheadOfLog { .. } => tinted("? ahead of log", theme.warning).into(),
        _ if row.no_longer_read => theme.muted("· not read").into(),
        Lag::NoCommit { held: 0 } => theme.muted("· empty").into(),
        Lag::NoCommit { .. } if row.verdict == Verdict::Unknown => {
            theme.muted("? no commit").into()
        }
        _ => theme.verdict(row.verdict),
    }
}

pub fn lag(theme: &Theme, row: &PartitionView) -> Line<'static> {
    let color = theme.alarm(row.verdict.severity(), theme.bright);
    match row.lag.records() {
        Some(0) => theme.muted("0").into(),
        Some(records) => vec![
            theme.sign(row.precision()),
            tinted(human::exact(records), color),
        ]
        .into(),
        None => theme.unknown().into(),
    }
}

/// What the figures of a row do not say.
fn note(row: &PartitionView, now: Timestamp) -> Option<String> {
    let mut notes = Vec::from_iter(row.remark());
    notes.extend(row.caveat.as_deref().map(|caveat| match *caveat {
        Caveat::LastKnown(lag, seen) => {
            let ago = whole_seconds(now.since(seen));
            format!("lag was {} {ago} ago", human::exact(lag))
        }
        Caveat::LosesDataIn(left) => {
            format!(
                "retention deletes unread records in {}",
                whole_seconds(left)
            )
        }
    }));
    (!notes.is_empty()).then(|| notes.join("; "))
}
