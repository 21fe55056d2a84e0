//! The table of groups.

use ratatui::{
    layout::Rect,
    style::Color,
    text::{Line, Span},
};

use super::chrome;
use crate::{
    common::model::{GroupKind, human, text::printable},
    watch::{
        lag::{GroupView, Series, Verdict},
        tui::{
            state::{SortKey, State},
            theme::{Theme, tinted},
            widgets::{
                canvas::Canvas,
                chart::sparkline,
                table::{Column, Table},
            },
        },
    },
};

pub fn draw(canvas: &mut Canvas, state: &State, area: Rect) {
    let theme = canvas.theme;
    let inner = chrome::main_pane(canvas, state, area);
    let list = &state.lists.groups;
    let height = inner.height.saturating_sub(1);
    let rows: Vec<&GroupView> = list
        .visible(height)
        .iter()
        .filter_map(|id| state.view.group(id))
        .collect();
    let now = state.view.taken_at;
    type Row<'a> = &'a GroupView;
    let columns = vec![
        Column::name("GROUP", 0, 10, |group: &Row| {
            theme.bright(group.id.to_string())
        })
        .sorts_by(SortKey::Name),
        Column::words("STATUS", 0, 14, |group: &Row| match group.loses_data_in {
            Some(left) if group.verdict != Verdict::LosingData => {
                let mut line = theme.verdict(group.verdict);
                line.push_span(tinted(
                    format!(", loss in {}", human::span(left)),
                    theme.critical,
                ));
                line
            }
            _ => theme.verdict(group.verdict),
        })
        .sorts_by(SortKey::Status),
        Column::number("LAG", 0, 6, |group: &Row| {
            theme.total(
                group.total,
                theme.alarm(group.verdict.severity(), theme.bright),
            )
        })
        .sorts_by(SortKey::Lag),
        Column::picture("TREND", 2, (12, 24), |group: &Row, width| {
            trend(state, group.series, group.verdict, width)
        }),
        Column::number("AGE", 1, 6, |group: &Row| theme.age(group.age)).sorts_by(SortKey::Age),
        Column::number("IN/s", 3, 5, |group: &Row| theme.rate(group.rates.produced))
            .sorts_by(SortKey::Rate),
        Column::number("OUT/s", 3, 5, |group: &Row| {
            theme.rate(group.rates.consumed)
        }),
        Column::number("CATCH UP", 5, 6, |group: &Row| {
            theme.catch_up(group.catch_up)
        }),
        Column::number("MEMBERS", 4, 2, |group: &Row| {
            group
                .member_count()
                .map_or(theme.unknown(), |count| theme.count(count))
        }),
        Column::words("STATE", 6, 9, |group: &Row| group_state(theme, group)),
        Column::number("LAST COMMIT", 7, 9, |group: &Row| {
            theme.ago(group.last_commit, now)
        }),
        Column::words("WHY", 8, 44, |group: &Row| match group.is_problem() {
            true => theme.text(group.evidence.clone()),
            false => theme.muted(group.evidence.clone()),
        }),
    ];
    let table = Table {
        columns,
        rows,
        cursor: Some(&list.cursor),
        focused: !state.in_detail,
    };
    table.draw(canvas, inner);
    chrome::position(canvas, area, &list.cursor, height);
}

/// The colour of a picture: loud for trouble, and quiet otherwise.
pub fn picture_color(theme: &Theme, verdict: Verdict) -> Color {
    theme.alarm(verdict.severity(), theme.faded(theme.series, 0.35))
}

pub fn trend(state: &State, series: Series, verdict: Verdict, width: usize) -> Line<'static> {
    let theme = state.themes.current();
    let values = state.window().sample(&state.view.history, series, width);
    sparkline(&values, theme.faded(picture_color(theme, verdict), 0.35))
}

/// Groups that are not plain consumers are called what they are.
fn group_state(theme: &Theme, group: &GroupView) -> Span<'static> {
    let word = match (&group.kind, &group.state) {
        (GroupKind::Connect | GroupKind::Share | GroupKind::Streams | GroupKind::Other(_), _) => {
            group.kind.label()
        }
        (_, state) if state.is_rebalancing() => "Rebalance",
        (_, state) => state.label(),
    };
    // Padded, so that a passing rebalance does not shift the columns.
    let word = format!("{:<9}", printable(word));
    match group.state.is_rebalancing() {
        true => tinted(word, theme.mark),
        false => theme.muted(word),
    }
}
