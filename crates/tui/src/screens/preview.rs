//! A plan, partition by partition.

use lagtop_client::records::{Insight, one_line};
use lagtop_common::model::{Offset, human};
use lagtop_watch::reset::{Movement, Plan, Step};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::records;
use crate::{
    state::{Cursor, State},
    theme::{Theme, tinted},
    widgets::{
        canvas::Canvas,
        figures::{clock, whole_seconds},
        offset_bar,
        table::{Column, Table},
        text::fit,
    },
};

pub fn commit(theme: &Theme, offset: Option<Offset>) -> Span<'static> {
    offset.map_or(theme.muted("none"), |offset| {
        theme.text(human::exact(offset))
    })
}

pub fn draw_steps(canvas: &mut Canvas, state: &State, area: Rect, plan: &Plan, cursor: &Cursor) {
    let theme = canvas.theme;
    let color = |step: &Step| match step.movement() {
        _ if plan.is_checkpoint() => theme.ok,
        Movement::Unchanged => theme.muted,
        Movement::Replays(_) | Movement::Starts => theme.accent,
        Movement::Skips(_) => theme.warning,
        Movement::Deletes => theme.critical,
    };
    type Row<'a> = &'a Step;
    let columns = vec![
        Column::name("PARTITION", 0, 10, |step: &Row| {
            theme.partition(&step.partition)
        }),
        Column::number("OLD", 0, 4, |step: &Row| commit(theme, step.old_offset())),
        Column::number("NEW", 0, 4, |step: &Row| {
            theme.strong(commit(theme, step.new_offset()).content)
        }),
        Column::picture(
            "START TO END",
            3,
            (12, 22),
            |step: &Row, width| match step.bounds {
                Some(bounds) => offset_bar::change(
                    theme,
                    bounds,
                    step.old_offset(),
                    step.new_offset(),
                    color(step),
                    width,
                ),
                None => Line::default(),
            },
        ),
        Column::words("EFFECT", 0, 10, |step: &Row| {
            let effect = match plan.is_checkpoint() {
                true => "checkpoint".to_owned(),
                false => step.movement().to_string(),
            };
            tinted(effect.trim_end_matches(" records").to_owned(), color(step))
        }),
        Column::number("CLAMPED FROM", 2, 4, |step: &Row| {
            tinted(
                step.clamped_from.map(human::exact).unwrap_or_default(),
                theme.warning,
            )
        }),
        Column::number("SPAN", 5, 4, |step: &Row| {
            theme.text(
                step.span
                    .map(|(first, last)| whole_seconds(last.since(first)))
                    .unwrap_or_default(),
            )
        }),
        Column::number("NEXT RECORD", 4, 8, |step: &Row| {
            theme.text(
                step.target_time
                    .map(|time| clock(time, state.now, &state.zone))
                    .unwrap_or_default(),
            )
        }),
        Column::number("LAG AFTER", 6, 4, |step: &Row| {
            theme.exact(step.lag_after())
        }),
    ];
    let window = cursor.window(area.height.saturating_sub(1).into());
    let cursor = Some(cursor).filter(|_| window.len() < plan.steps.len());
    let rows = plan.steps.get(window).unwrap_or_default().iter().collect();
    Table {
        columns,
        rows,
        cursor,
        focused: true,
    }
    .draw(canvas, area);
}

/// The records that a skip passes over, so that nobody skips one unseen.
pub fn skipped_records(theme: &Theme, plan: &Plan) -> Vec<Span<'static>> {
    const SHOWN_COLUMNS: usize = 200;
    let mut sentences = Vec::new();
    for record in &plan.skipped_records {
        let insight = Insight::of(&plan.insights, record);
        let key = record.key.as_deref();
        let key = key.map(|key| format!(", key {}", one_line(key, insight.decoded.key.as_ref())));
        let words = format!(
            "Record {}{}: {}",
            human::exact(record.offset),
            key.unwrap_or_default(),
            records::summary(theme, record, insight).content
        );
        sentences.push(tinted(
            fit(words.into(), SHOWN_COLUMNS).to_string(),
            theme.accent,
        ));
        sentences.extend(records::remarks(theme, insight));
    }
    sentences
}
