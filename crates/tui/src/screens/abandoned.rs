//! What stands behind the folded row: the abandoned groups by family, and how to be rid of them.

use std::{cmp::Reverse, collections::BTreeMap};

use lagtop_common::model::human;
use lagtop_watch::lag::{Began, GroupView};
use ratatui::layout::Rect;

use super::chrome;
use crate::{
    state::State,
    theme::tinted,
    widgets::{
        canvas::{Canvas, Corner, below, cells},
        table::{Column, Table},
        text::paragraph,
    },
};

const EXPLANATION: &str = "They have no members, and are long idle or were console consumers, so they \
    count neither as problems nor in the total lag.";
const ADVICE: [(&str, &str); 2] = [
    ("hide", "lagtop --ignore GLOB"),
    ("remove", "lagtop delete-group --match GLOB --idle-for 2d"),
];

struct Family<'a> {
    /// Names a family of one.
    example: &'a str,
    groups: usize,
    /// Of the last to fall idle, if that is known of each.
    idle: Option<Began>,
}

pub fn draw(canvas: &mut Canvas, state: &State, area: Rect) {
    let theme = canvas.theme;
    let ids = &state.lists.fold.groups;
    let name = human::counted(ids.len(), "abandoned group");
    let inner = canvas.pane(area, chrome::title(theme, &name, []));
    let mut explanation = paragraph(&theme.muted(EXPLANATION), inner.width.into());
    explanation
        .extend(ADVICE.map(|(aim, command)| theme.field(aim, tinted(command, theme.accent))));
    let table = below(inner, cells(explanation.len() + 1));
    canvas.lines(inner, explanation);

    let mut rows = families(ids.iter().filter_map(|id| state.view.group(id)));
    let room = usize::from(table.height.saturating_sub(1));
    if rows.len() > room {
        let more = format!("{} more", rows.split_off(room).len());
        canvas.caption(area, Corner::BottomRight, theme.muted(more));
    }
    type Row<'a> = (&'a str, Family<'a>);
    let columns = vec![
        Column::name("NAMES", 0, 10, |(stem, family): &Row| match family.groups {
            1 => theme.foreign(family.example),
            _ => theme.foreign(&format!("{stem}*")),
        }),
        Column::number("GROUPS", 0, 6, |(_, family): &Row| {
            theme.count(family.groups)
        }),
        Column::number("IDLE", 1, 6, |(_, family): &Row| {
            theme.age(family.idle.map(|idle| idle.age(state.view.taken_at)))
        }),
    ];
    Table {
        columns,
        rows,
        cursor: None,
        focused: false,
    }
    .draw(canvas, table);
}

/// Generated names differ from their first digit on. The largest family comes first.
fn families<'a>(groups: impl Iterator<Item = &'a GroupView>) -> Vec<(&'a str, Family<'a>)> {
    let mut families = BTreeMap::<_, Family>::new();
    for group in groups {
        let digit = group.id.find(|character: char| character.is_ascii_digit());
        let stem = digit.map_or(&*group.id, |digit| {
            let word = group.id[..digit].rfind(['-', '_', '.']);
            &group.id[..word.map_or(digit, |separator| separator + 1)]
        });
        let family = families.entry(stem).or_insert_with(|| Family {
            example: &group.id,
            groups: 0,
            idle: group.idle(),
        });
        family.groups += 1;
        let both = family.idle.zip(group.idle());
        family.idle = both.map(|(a, b)| if a.at < b.at { b } else { a });
    }
    let mut families = Vec::from_iter(families);
    families.sort_by_key(|(_, family)| Reverse(family.groups));
    families
}
