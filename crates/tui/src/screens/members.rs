//! Members: of every group in their own view, and of the selected group where there is room.

use lagtop_common::model::{Member, human};
use lagtop_watch::lag::{GroupView, MemberView};
use ratatui::{layout::Rect, text::Line};

use super::{chrome, history, partitions};
use crate::{
    layout::Layout,
    state::{SortKey, State},
    theme::{Theme, tinted},
    widgets::{
        canvas::{Canvas, Corner},
        figures::{member_name, partition_list},
        table::{Column, Table},
        text::wrap,
    },
};

type Row<'a> = (&'a GroupView, &'a MemberView);

pub fn draw(canvas: &mut Canvas, state: &State, layout: &Layout) {
    let theme = canvas.theme;
    let list = &state.lists.members;
    let Some(selected) = list.selected().and_then(|key| state.member(key)) else {
        let inner = chrome::main_pane(canvas, state, layout.body);
        return chrome::empty_list(canvas, state, inner, "No group has members");
    };
    let inner = chrome::main_pane(canvas, state, layout.main);
    let height = inner.height.saturating_sub(1);
    let mut columns = columns(theme);
    columns.insert(
        0,
        Column::name("GROUP", 0, 8, |(group, _): &Row| theme.foreign(&group.id))
            .sorts_by(SortKey::Name),
    );
    columns.push(Column::words("ASSIGNED", 6, 20, |(_, row): &Row| {
        theme.muted(partition_list(&row.member.assignment))
    }));
    let rows = list
        .visible(height)
        .iter()
        .filter_map(|key| state.member(key))
        .collect();
    Table {
        columns,
        rows,
        cursor: Some(&list.cursor),
        focused: true,
    }
    .draw(canvas, inner);
    chrome::position(canvas, layout.main, &list.cursor, height);
    draw_details(canvas, layout.detail, selected);
    partitions::draw_for_member(canvas, state, layout.side, selected.0, &selected.1.member);
    history::draw_below_details(canvas, state, layout.chart);
}

pub fn draw_for_group(canvas: &mut Canvas, area: Rect, group: &GroupView) {
    let theme = canvas.theme;
    let inner = canvas.pane(area, chrome::title(theme, "Members", []));
    if group.members.is_empty() {
        let words = if group.unknown.is_some() {
            "Not known"
        } else {
            "None"
        };
        return canvas.centered(inner, vec![theme.muted(words).into()]);
    }
    let room = usize::from(inner.height.saturating_sub(1));
    let rows = group
        .members
        .iter()
        .take(room)
        .map(|row| (group, row))
        .collect();
    Table {
        columns: columns(theme),
        rows,
        cursor: None,
        focused: false,
    }
    .draw(canvas, inner);
    if group.members.len() > room {
        canvas.caption(
            area,
            Corner::BottomRight,
            theme.muted(format!("{} more", group.members.len() - room)),
        );
    }
}

pub fn name(group: &GroupView, member: &Member) -> String {
    let others = group
        .members
        .iter()
        .map(|row| (row.member.client_id.as_str(), &row.member.id));
    member_name((&member.client_id, &member.id), others)
}

fn columns<'a>(theme: &'a Theme) -> Vec<Column<'a, Row<'a>>> {
    vec![
        Column::name("CLIENT", 0, 10, |(group, row): &Row| {
            let mut line = Line::from(theme.bright(name(group, &row.member)));
            let is_flapping = group.flapping.as_ref().is_some_and(|flapping| {
                flapping.client_id == row.member.client_id && flapping.host == row.member.host
            });
            line.extend(is_flapping.then(|| tinted(" ◆ flapping", theme.warning)));
            line
        }),
        Column::name("HOST", 2, 12, |(_, row): &Row| {
            theme.foreign(row.member.host.trim_start_matches('/'))
        }),
        Column::name("INSTANCE", 3, 12, |(_, row): &Row| {
            theme.foreign(row.member.instance_id.as_deref().unwrap_or_default())
        }),
        Column::number("PARTS", 1, 3, |(group, row): &Row| {
            match row.member.assignment.len() {
                0 if group.state.is_rebalancing() => theme.unknown(),
                count => theme.count(count),
            }
        }),
        Column::number("LAG", 0, 6, |(group, row): &Row| {
            theme.sum(row.total.lag, group.precision_for(row), theme.bright)
        })
        .sorts_by(SortKey::Lag),
        Column::picture("SHARE", 5, (6, 20), |(group, row): &Row, width| {
            let Some((own, all)) = row.total.lag.zip(group.total.lag) else {
                return Line::default();
            };
            let filled =
                ((own as f64 / all.max(1) as f64).min(1.0) * width as f64).round() as usize;
            let color = super::groups::picture_color(theme, group.verdict);
            vec![
                tinted("━".repeat(filled), color),
                theme.faint("─".repeat(width - filled)),
            ]
            .into()
        }),
    ]
}

fn draw_details(canvas: &mut Canvas, area: Rect, (group, row): Row) {
    let (theme, member) = (canvas.theme, &row.member);
    let owned = match member.assignment.len() {
        0 if group.state.is_rebalancing() => "rebalancing".to_owned(),
        count => human::counted(count, "partition"),
    };
    let facts = [group.id.to_string(), owned];
    let inner = canvas.pane(area, chrome::title(theme, &name(group, member), facts));
    let topics = member.subscription.as_ref().map(|topics| {
        topics
            .iter()
            .map(|topic| topic.as_str())
            .collect::<Vec<_>>()
    });
    let mut lines = vec![
        theme.field("member id", theme.foreign(&member.id)),
        theme.field(
            "instance id",
            member
                .instance_id
                .as_ref()
                .map_or(theme.muted("none: a dynamic member"), |id| {
                    theme.foreign(id)
                }),
        ),
        theme.field("host", theme.foreign(member.host.trim_start_matches('/'))),
        theme.field(
            "subscribed",
            topics.map_or(theme.unknown(), |topics| theme.foreign(&topics.join(", "))),
        ),
    ];
    let assigned = wrap(
        &partition_list(&member.assignment),
        usize::from(inner.width).saturating_sub(12),
    );
    let labels = ["assigned"].into_iter().chain(std::iter::repeat(""));
    lines.extend(
        labels
            .zip(assigned)
            .map(|(label, line)| theme.field(label, theme.text(line))),
    );
    canvas.lines(inner, lines);
}
