//! The table of groups.

use lagtop_common::model::{GroupKind, Timestamp, human, text::printable};
use lagtop_watch::lag::{GroupView, Verdict};
use ratatui::{
    layout::Rect,
    style::Color,
    text::{Line, Span},
};

use super::chrome;
use crate::{
    state::{SortKey, State},
    theme::{Theme, tinted},
    widgets::{
        canvas::Canvas,
        chart::sparkline,
        table::{Column, Table},
    },
};

/// `None` is the row into which abandoned groups fold.
type Row<'a> = Option<&'a GroupView>;

pub fn draw(canvas: &mut Canvas, state: &State, area: Rect) {
    let theme = canvas.theme;
    let inner = chrome::main_pane(canvas, state, area);
    let list = &state.lists.groups;
    let height = inner.height.saturating_sub(1);
    let rows = list.visible(height).iter();
    let rows = rows.map(|row| state.view.group(row.id()?)).collect();
    let (now, fold) = (state.view.taken_at, &state.lists.fold);
    let columns = vec![
        Column::name("GROUP", 0, 10, |row: &Row| match row {
            Some(group) if group.abandoned => theme.muted(group.id.to_string()),
            Some(group) => theme.bright(group.id.to_string()),
            None => {
                let arrow = if fold.is_open { '▾' } else { '▸' };
                theme.text(format!(
                    "{arrow} {}",
                    human::counted(fold.groups.len(), "group")
                ))
            }
        })
        .sorts_by(SortKey::Name),
        Column::words("STATUS", 0, 14, |row: &Row| match row {
            Some(group) => status(state, group),
            None => theme.muted("○ abandoned").into(),
        })
        .sorts_by(SortKey::Status),
        Column::number("FOR", 4, 6, of_group(|group| lasted(theme, group, now))),
        Column::number(
            "LAG",
            0,
            6,
            of_group(|group| {
                let color = match group.abandoned {
                    true => theme.muted,
                    false => theme.alarm(group.verdict.severity(), theme.bright),
                };
                theme.sum(group.total.lag, group.precision(), color)
            }),
        )
        .sorts_by(SortKey::Lag),
        Column::picture("TREND", 2, (10, 24), |row: &Row, width| match row {
            Some(group) if !group.abandoned => trend(state, group, width),
            _ => Line::default(),
        }),
        Column::number("AGE", 0, 6, of_group(|group| theme.age(group.age))).sorts_by(SortKey::Age),
        Column::number("USUAL", 1, 5, of_group(|group| usual(theme, group))),
        Column::number(
            "IN/s",
            3,
            5,
            of_group(|group| theme.rate(group.rates.produced)),
        )
        .sorts_by(SortKey::Rate),
        Column::number(
            "OUT/s",
            3,
            5,
            of_group(|group| theme.rate(group.rates.consumed)),
        ),
        Column::number(
            "CATCH UP",
            5,
            6,
            of_group(|group| theme.catch_up(group.catch_up)),
        ),
        Column::number(
            "MEMBERS",
            4,
            2,
            of_group(|group| {
                group
                    .member_count()
                    .map_or(theme.unknown(), |count| theme.count(count))
            }),
        ),
        Column::words("STATE", 6, 9, of_group(|group| group_state(theme, group))),
        Column::number(
            "LAST COMMIT",
            7,
            9,
            of_group(|group| theme.ago(group.last_commit, now)),
        ),
        Column::words(
            "WHY",
            8,
            44,
            of_group(|group| match group.needs_a_look() {
                true => theme.text(group.evidence.clone()),
                false => theme.muted(group.evidence.clone()),
            }),
        ),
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

/// A cell that the folded row leaves empty.
fn of_group<L: Into<Line<'static>>>(
    cell: impl Fn(&GroupView) -> L,
) -> impl Fn(&Row) -> Line<'static> {
    move |row| row.map_or_else(Line::default, |group| cell(group).into())
}

fn status(state: &State, group: &GroupView) -> Line<'static> {
    let theme = state.themes.current();
    let mut line = theme.verdict_of(group);
    line.extend(super::redrive::count_of(state, &group.id));
    let silence = state.silence_of(&group.id);
    line.extend(silence.map(|_| theme.muted(", silenced")));
    if let Some(left) = group.loses_data_in
        && group.verdict != Verdict::LosingData
        && !group.abandoned
    {
        line.push_span(tinted(
            format!(", loss in {}", human::span(left)),
            theme.critical,
        ));
    }
    line
}

/// What its age usually reaches, or else may.
fn usual(theme: &Theme, group: &GroupView) -> Span<'static> {
    match (group.max_age, group.usual.age) {
        (Some(limit), _) => theme.muted(format!("≤{}", human::span(limit))),
        (None, Some(usual)) => theme.muted(human::roughly(usual)),
        (None, None) => Span::default(),
    }
}

/// How long the trouble has lasted, or an abandoned group has been idle.
fn lasted(theme: &Theme, group: &GroupView, now: Timestamp) -> Line<'static> {
    let began = match group.abandoned {
        true => group.idle(),
        false => group.trouble_began().filter(|began| began.at < now),
    };
    began.map_or_else(Line::default, |began| theme.age(Some(began.age(now))))
}

/// The colour of a picture: loud for trouble, and quiet otherwise.
pub fn picture_color(theme: &Theme, verdict: Verdict) -> Color {
    theme.alarm(verdict.severity(), theme.faded(theme.series, 0.35))
}

fn trend(state: &State, group: &GroupView, width: usize) -> Line<'static> {
    let theme = state.themes.current();
    let values = state.lag_of(&group.id, state.window(), width).values;
    sparkline(
        &values,
        theme.faded(picture_color(theme, group.verdict), 0.35),
    )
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
