//! The record viewer: a page of records, and the selected one in full.

use lagtop_client::records::{Insight, Reading, one_line, origin};
use lagtop_common::model::{Offset, Record, RecordKind, human, text::printable};
use ratatui::{
    style::Modifier,
    text::{Line, Span},
};

use super::chrome;
use crate::{
    layout::Layout,
    state::{State, ValueFormat, Viewer},
    theme::{Theme, tinted},
    widgets::{
        canvas::{Canvas, Corner, inside},
        figures::{clock, local_time, whole_seconds},
        table::{Column, Table},
        text::{paragraph, shorten, wrap},
    },
};

pub fn draw(canvas: &mut Canvas, state: &State, layout: &Layout, viewer: &Viewer) {
    let (theme, partition) = (canvas.theme, &viewer.request.partition);
    let group = viewer.group.as_ref().and_then(|id| state.view.group(id));
    let committed = group.and_then(|group| group.partition(partition)?.committed);
    let mut facts = Vec::from_iter(group.map(|group| match committed {
        Some(offset) => format!("{} is at {}", group.id, human::exact(offset)),
        None => format!("{} has no commit", group.id),
    }));
    facts.push(format!(
        "log {} to {}",
        human::exact(viewer.bounds.start),
        human::exact(viewer.bounds.end)
    ));
    let title = chrome::title(theme, &partition.to_string(), facts);

    let Some(selected) = viewer.records.selected().filter(|_| viewer.error.is_none()) else {
        let inner = canvas.pane(layout.body, title);
        let words = match &viewer.error {
            Some(error) => tinted(
                format!("The records cannot be read: {}", printable(error)),
                theme.warning,
            ),
            None if viewer.is_loading => theme.muted("Reading…"),
            None => theme.muted("There are no records here"),
        };
        return canvas.centered(inner, paragraph(&words, inner.width.min(72).into()));
    };

    let inner = canvas.pane(layout.main, title);
    type Row<'a> = &'a Record;
    let columns = vec![
        Column::number("OFFSET", 0, 6, |record: &Row| {
            theme.bright(human::exact(record.offset))
        }),
        Column::words("", 1, 6, |record: &Row| match record.offset {
            offset if Some(offset) == committed => tinted("← next", theme.mark),
            offset if is_held(viewer, offset) => theme.muted("held"),
            _ => Span::raw(""),
        }),
        Column::number("TIME", 2, 8, |record: &Row| {
            record.timestamp.map_or(theme.unknown(), |time| {
                theme.muted(clock(time, state.now, &state.zone))
            })
        }),
        Column::name("KEY", 3, 12, |record: &Row| match record.key.as_deref() {
            Some(key) if !record.kind.is_marker() && viewer.decoded(record).is_none() => {
                let reading = viewer.insight(record).decoded.key.as_ref();
                theme.text(shorten(&one_line(key, reading), 24))
            }
            _ => Span::raw(""),
        }),
        Column::words("VALUE", 0, 20, |record: &Row| {
            viewer.decoded(record).map_or_else(
                || summary(theme, record, viewer.insight(record)),
                |words| theme.text(words),
            )
        }),
    ];
    let rows = viewer
        .records
        .visible(inner.height.saturating_sub(1))
        .iter()
        .collect();
    Table {
        columns,
        rows,
        cursor: Some(&viewer.records.cursor),
        focused: viewer.scroll.is_none(),
    }
    .draw(canvas, inner);
    canvas.caption(
        layout.main,
        Corner::BottomRight,
        theme.muted(if viewer.is_loading {
            "reading…"
        } else {
            "viewing moves no offset"
        }),
    );

    let mut facts = Vec::from_iter(
        selected
            .value
            .iter()
            .map(|it| human::counted(it.len(), "byte")),
    );
    facts.extend(
        viewer
            .shown(selected)
            .map(|(format, _)| format!("as {}", format.label())),
    );
    facts.extend(
        viewer
            .insight(selected)
            .decoded
            .value
            .as_ref()
            .map(Reading::label),
    );
    let title = chrome::title(
        theme,
        &format!("Offset {}", human::exact(selected.offset)),
        facts,
    );
    let inner = canvas.pane(layout.detail, title);
    let lines = details(state, viewer, selected, inner.width.into());
    canvas.lines(
        inner,
        lines.into_iter().skip(viewer.scroll.unwrap_or(0)).collect(),
    );
    if viewer.scroll.is_some() {
        canvas.caption(
            layout.detail,
            Corner::TopRight,
            tinted("↑↓ scroll", theme.accent),
        );
    }
}

/// How many lines of the selected record do not fit.
pub fn record_overflow(state: &State, viewer: &Viewer) -> usize {
    let area = inside(Layout::of(state).detail);
    let lines = viewer
        .records
        .selected()
        .map(|record| details(state, viewer, record, area.width.into()));
    lines
        .unwrap_or_default()
        .len()
        .saturating_sub(area.height.into())
}

fn is_held(viewer: &Viewer, offset: Offset) -> bool {
    (viewer.bounds.stable..viewer.bounds.end).contains(&offset)
}

/// A record's value on one line.
pub fn summary(theme: &Theme, record: &Record, insight: &Insight) -> Span<'static> {
    let reading = insight.decoded.value.as_ref();
    let one_line = |value| one_line(value, reading);
    match (record.kind, record.value.as_deref()) {
        (RecordKind::CommitMarker, _) => theme.muted("(transaction committed)"),
        (RecordKind::AbortMarker, _) => theme.muted("(transaction aborted)"),
        (RecordKind::Aborted, value) => {
            theme.muted(format!("(aborted) {}", one_line(value.unwrap_or_default())))
        }
        (RecordKind::Uncommitted, value) => tinted(
            format!("(uncommitted) {}", one_line(value.unwrap_or_default())),
            theme.warning,
        ),
        (RecordKind::Data, None) => theme.muted("(null)"),
        (RecordKind::Data, Some(value)) if reading.and_then(Reading::fault).is_some() => {
            let start = match reading.map(|it| (it.json(), it.json_so_far())) {
                Some((None, Some(before))) => format!("{}…", one_line(before.as_bytes())),
                _ => one_line(value),
            };
            tinted(format!("▲ {start}"), theme.warning)
        }
        (RecordKind::Data, Some(value)) => theme.text(one_line(value)),
    }
}

/// What speaks against a record, and what kept it from being decoded.
pub fn remarks(theme: &Theme, insight: &Insight) -> Vec<Span<'static>> {
    let findings = insight.findings().into_iter();
    let findings = findings.map(|clause| tinted(format!("▲ {clause}"), theme.warning));
    findings
        .chain(
            insight
                .obstacles()
                .into_iter()
                .map(|clause| theme.muted(clause)),
        )
        .collect()
}

fn details(state: &State, viewer: &Viewer, record: &Record, width: usize) -> Vec<Line<'static>> {
    let theme = state.themes.current();
    let insight = viewer.insight(record);
    let bytes = |bytes: Option<&[u8]>, reading| {
        bytes.map_or(theme.muted("(null)"), |bytes| {
            theme.text(one_line(bytes, reading))
        })
    };
    let time = record.timestamp.map_or(vec![theme.unknown()], |time| {
        let age = format!("  {} ago", whole_seconds(state.now.since(time)));
        vec![
            theme.text(local_time(time, &state.zone, "%F %T%.3f %Z")),
            theme.muted(age),
        ]
    });
    let mut remarks = remarks(theme, insight);
    let letter = origin::Letter::of(&record.headers);
    remarks.extend(letter.map(|it| tinted(format!("Dead letter {it}"), theme.warning)));
    let mut lines = Vec::from_iter(remarks.iter().flat_map(|it| paragraph(it, width)));
    lines.extend([
        theme.field("time", time),
        theme.field(
            "key",
            bytes(record.key.as_deref(), insight.decoded.key.as_ref()),
        ),
    ]);
    for (index, (name, value)) in record.headers.iter().take(1_000).enumerate() {
        let pair = vec![
            tinted(one_line(name, None), theme.accent),
            theme.muted(": "),
            match value {
                Some(value) => theme.text(origin::header_value(name, value)),
                None => bytes(None, None),
            },
        ];
        lines.push(theme.field(if index == 0 { "headers" } else { "" }, pair));
    }
    if is_held(viewer, record.offset) {
        let stable = human::exact(viewer.bounds.stable);
        let why =
            format!("from read_committed consumers, by a transaction open at offset {stable}");
        lines.push(theme.field("held", theme.text(why)));
    }
    lines.push(Line::default());
    if let Some(words) = viewer.decoded(record) {
        lines.extend(paragraph(&theme.bright(words), width));
        lines.push(Line::default());
    }
    if record.kind != RecordKind::Data || record.value.is_none() {
        lines.push(summary(theme, record, insight).into());
    }
    lines.extend(value_lines(theme, viewer, record, width));
    lines
}

/// A value that does not decode has its bytes, with the one at fault marked, and then the fields before it.
fn value_lines(
    theme: &Theme,
    viewer: &Viewer,
    record: &Record,
    width: usize,
) -> Vec<Line<'static>> {
    let Some((format, value)) = viewer.shown(record) else {
        return Vec::new();
    };
    let lines_of = |format: ValueFormat, value| {
        let wrapped = format
            .lines(value, width)
            .into_iter()
            .flat_map(|it| wrap(&it, width));
        Vec::from_iter(wrapped.map(|line| highlight(theme, format, line)))
    };
    let mut lines = lines_of(format, value);
    let reading = viewer.insight(record).decoded.value.as_ref();
    let Some(broken) = reading.filter(|it| it.json().is_none()) else {
        return lines;
    };
    let byte = broken.fault().and_then(|fault| fault.byte);
    let place = byte.filter(|byte| format == ValueFormat::Hex && *byte < value.len());
    if let Some((row, digits)) = place.and_then(|byte| ValueFormat::place_in_hex(byte, width)) {
        let mut text = lines[row].to_string();
        let (after, at_fault) = (text.split_off(digits.end), text.split_off(digits.start));
        lines[row] = highlight(theme, format, text);
        lines[row].push_span(tinted(at_fault, theme.critical).patch_style(Modifier::REVERSED));
        lines[row].push_span(theme.text(after));
    }
    if let Some(before) = broken.json_so_far() {
        lines.extend([
            Line::default(),
            theme.muted("Decoded before the fault:").into(),
        ]);
        lines.extend(lines_of(ValueFormat::Json, before.as_bytes()));
    }
    lines
}

/// Sets off JSON's keys, and the positions in a hex dump.
fn highlight(theme: &Theme, format: ValueFormat, mut line: String) -> Line<'static> {
    let (lead, color) = match format {
        ValueFormat::Json => (line.find("\": ").map_or(0, |end| end + 1), theme.accent),
        ValueFormat::Hex => (line.find("  ").unwrap_or(0), theme.muted),
        ValueFormat::Text => (0, theme.text),
    };
    let rest = line.split_off(lead);
    vec![tinted(line, color), theme.text(rest)].into()
}
