//! Topics, with the selected one's partitions and readers, and the health of `__consumer_offsets`.

use lagtop_common::model::{Bounds, GroupId, OFFSETS_TOPIC, Unknown, human};
use lagtop_watch::lag::{Bound, OffsetsTopicHealth, TopicView, Total};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::{chrome, history, redrive};
use crate::{
    layout::Layout,
    state::{SortKey, State},
    theme::tinted,
    widgets::{
        canvas::{Canvas, Corner, below, cells},
        table::{Column, Table},
    },
};

pub fn draw(canvas: &mut Canvas, state: &State, layout: &Layout) {
    let Some(topic) = state
        .lists
        .topics
        .selected()
        .and_then(|name| state.topic(name))
    else {
        let inner = chrome::main_pane(canvas, state, layout.body);
        return chrome::empty_list(canvas, state, inner, "No topics yet");
    };
    draw_topics(canvas, state, layout.main);
    history::draw_below_details(canvas, state, layout.chart);
    let health = state.view.offsets_topic.as_ref();
    let is_offsets_topic = topic.name.as_str() == OFFSETS_TOPIC;
    match health {
        // On a narrow screen, its health stands in for its partitions until they are asked for.
        Some(health) if is_offsets_topic && layout.side.is_empty() && !state.in_detail => {
            draw_health(canvas, layout.detail, health);
        }
        _ => draw_partitions(canvas, state, layout.detail, topic),
    }
    match health {
        Some(health) if is_offsets_topic => draw_health(canvas, layout.side, health),
        Some(health) if layout.side.height >= 14 => {
            let least = layout.detail.height.min(layout.side.height / 2);
            let height = cells(topic.groups.len() + 3).clamp(least, layout.side.height / 2);
            draw_readers(
                canvas,
                state,
                Rect {
                    height,
                    ..layout.side
                },
                topic,
            );
            draw_health(canvas, below(layout.side, height), health);
        }
        _ => draw_readers(canvas, state, layout.side, topic),
    }
}

fn draw_topics(canvas: &mut Canvas, state: &State, area: Rect) {
    let theme = canvas.theme;
    let inner = chrome::main_pane(canvas, state, area);
    let (list, height) = (&state.lists.topics, inner.height.saturating_sub(1));
    let rows: Vec<&TopicView> = list
        .visible(height)
        .iter()
        .filter_map(|name| state.topic(name))
        .collect();
    type Row<'a> = &'a TopicView;
    let columns = vec![
        Column::name("TOPIC", 0, 12, |row: &Row| match row.topic.internal {
            true => theme.muted(row.name.to_string()),
            false => theme.bright(row.name.to_string()),
        })
        .sorts_by(SortKey::Name),
        Column::words("STATUS", 1, 16, |row: &Row| {
            match row
                .topic
                .partitions
                .iter()
                .filter(|log| log.is_err())
                .count()
            {
                0 => match row.silence.filter(|it| it.usual_rate.is_some()) {
                    Some(it) => theme.text(format!(
                        "◌ silent {}",
                        human::roughly(state.view.taken_at.since(it.since.at))
                    )),
                    None => Span::raw(""),
                },
                failed => tinted(format!("? {failed} unavailable"), theme.warning),
            }
        }),
        Column::number("DEAD LETTERS", 1, 6, |row: &Row| {
            redrive::in_topic(state, &row.name).unwrap_or_default()
        }),
        Column::number("PARTS", 1, 3, |row: &Row| {
            theme.count(row.topic.partitions.len())
        }),
        Column::number("OFFSETS", 1, 6, |row: &Row| {
            theme.sum(row.records, row.precision(), theme.text)
        })
        .sorts_by(SortKey::Size),
        Column::number("SIZE", 4, 6, |row: &Row| theme.bytes(row.topic.size_bytes)),
        Column::number("IN/s", 2, 5, |row: &Row| {
            theme.rate(row.produced_per_second)
        })
        .sorts_by(SortKey::Rate),
        Column::number("WORST LAG", 0, 6, |row: &Row| {
            let (worst, precision) = state.worst_lag(row);
            theme.sum(worst, precision, theme.bright)
        })
        .sorts_by(SortKey::Lag),
        Column::words("RETENTION", 5, 13, |row: &Row| {
            match (row.topic.compacted, row.topic.retention) {
                (true, None) => theme.text("compact"),
                (true, Some(kept)) => theme.text(format!("compact, {}", human::span(kept))),
                (false, kept) => theme.duration(kept),
            }
        }),
        Column::words("READ BY", 3, 14, |row: &Row| {
            let (abandoned, live): (Vec<_>, Vec<_>) =
                (row.groups.iter()).partition(|(id, _)| state.is_abandoned(id));
            let mut names: Vec<_> = live.iter().take(20).map(|(id, _)| id.to_string()).collect();
            names.extend((!abandoned.is_empty()).then(|| format!("{} abandoned", abandoned.len())));
            theme.muted(names.join(", "))
        }),
    ];
    Table {
        columns,
        rows,
        cursor: Some(&list.cursor),
        focused: !state.in_detail,
    }
    .draw(canvas, inner);
    chrome::position(canvas, area, &list.cursor, height);
}

fn draw_partitions(canvas: &mut Canvas, state: &State, area: Rect, topic: &TopicView) {
    let theme = canvas.theme;
    let logs = &topic.topic.partitions;
    let inner = canvas.pane(
        area,
        chrome::title(
            theme,
            &topic.name,
            [human::counted(logs.len(), "partition")],
        ),
    );
    let (cursor, height) = (
        &state.lists.topic_partitions.cursor,
        inner.height.saturating_sub(1),
    );
    let held = |bounds: &Bounds| bounds.end.abs_diff(bounds.start.min(bounds.end));
    let fullest = logs.iter().flatten().map(held).max().unwrap_or(0).max(1);
    type Row<'a> = (usize, &'a Result<Bounds, Unknown>);
    let rows = cursor
        .window(height.into())
        .filter_map(|index| Some((index, logs.get(index)?)))
        .collect();
    let columns = vec![
        Column::number("PARTITION", 0, 2, |(index, _): &Row| {
            theme.bright(index.to_string())
        }),
        Column::number("START", 2, 6, |(_, log): &Row| {
            theme.exact(log.as_ref().ok().map(|bounds| bounds.start))
        }),
        Column::number("LOG END", 0, 7, |(_, log): &Row| {
            theme.exact(log.as_ref().ok().map(|bounds| bounds.end))
        }),
        Column::number("OFFSETS", 3, 7, |(_, log): &Row| {
            let records = log.as_ref().ok().map(held);
            let precision = Bound::new(false, topic.topic.compacted && records > Some(0));
            vec![theme.sign(precision), theme.exact(records)]
        }),
        Column::picture("", 4, (8, 40), |(_, log): &Row, width| {
            let share = log
                .as_ref()
                .map_or(0.0, |bounds| held(bounds) as f64 / fullest as f64);
            tinted(
                "━".repeat((share * width as f64).ceil() as usize),
                theme.faded(theme.series, 0.35),
            )
            .into()
        }),
        Column::words("NOTE", 1, 20, |(_, log): &Row| match log {
            Ok(bounds) if bounds.stable < bounds.end => theme.muted(format!(
                "open transaction from {}",
                human::exact(bounds.stable)
            )),
            Ok(_) => Span::raw(""),
            Err(why) => tinted(why.to_string(), theme.warning),
        }),
    ];
    Table {
        columns,
        rows,
        cursor: Some(cursor),
        focused: state.in_detail,
    }
    .draw(canvas, inner);
    chrome::position(canvas, area, cursor, height);
}

fn draw_readers(canvas: &mut Canvas, state: &State, area: Rect, topic: &TopicView) {
    let theme = canvas.theme;
    let inner = canvas.pane(
        area,
        chrome::title(
            theme,
            "Read by",
            [human::counted(topic.groups.len(), "group")],
        ),
    );
    if topic.groups.is_empty() {
        return canvas.centered(inner, vec![theme.muted("No group reads this topic").into()]);
    }
    type Row<'a> = &'a (GroupId, Total);
    let mut rows: Vec<Row> = topic.groups.iter().collect();
    rows.sort_by_key(|(id, total)| (state.is_abandoned(id), std::cmp::Reverse(total.lag)));
    rows.truncate(inner.height.saturating_sub(1).into());
    if rows.len() < topic.groups.len() {
        canvas.caption(
            area,
            Corner::BottomRight,
            theme.muted("furthest behind first"),
        );
    }
    let columns = vec![
        Column::name("GROUP", 0, 10, |(id, _): &Row| theme.foreign(id)),
        Column::words("STATUS", 1, 14, |(id, _): &Row| {
            state
                .view
                .group(id)
                .map_or_else(Line::default, |group| theme.verdict_of(group))
        }),
        Column::number("LAG", 0, 6, |reader: &Row| {
            theme.sum(
                reader.1.lag,
                state.precision_on(topic, reader),
                theme.bright,
            )
        }),
    ];
    Table {
        columns,
        rows,
        cursor: None,
        focused: false,
    }
    .draw(canvas, inner);
}

fn draw_health(canvas: &mut Canvas, area: Rect, health: &OffsetsTopicHealth) {
    let theme = canvas.theme;
    let inner = canvas.pane(
        area,
        chrome::title(theme, OFFSETS_TOPIC, ["health".to_owned()]),
    );
    let mut lines = vec![
        theme.field(
            "records",
            theme.scaled(health.records.map(|count| count as f64), theme.text),
        ),
        theme.field("size", theme.bytes(health.size_bytes)),
        theme.field("commits/s", theme.rate(health.commits_per_second)),
    ];
    for (index, (group, rate)) in health.busiest.iter().enumerate() {
        let rate = theme.text(format!("{:<6}", human::short(f64::from(*rate))));
        lines.push(theme.field(
            if index == 0 { "busiest" } else { "" },
            vec![rate, theme.foreign(group)],
        ));
    }
    lines.truncate(inner.height.into());
    canvas.lines(inner, lines);
}
