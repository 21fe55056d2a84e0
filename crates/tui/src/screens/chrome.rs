//! What every view has around its first pane: the names of the views, the filter and the position.

use lagtop_common::model::{human, text::printable};
use ratatui::{
    layout::Rect,
    style::Modifier,
    text::{Line, Span},
};

use crate::{
    action::Action,
    state::{Cursor, State, TABS, Tab},
    theme::{Theme, tinted},
    widgets::canvas::{Canvas, Corner},
};

/// Every view's name fits from the first width on, and with room between from the second.
const NAMED_FROM: (u16, u16) = (78, 86);

fn tab_gap(pane_width: u16) -> &'static str {
    if (NAMED_FROM.0..NAMED_FROM.1).contains(&pane_width) {
        " "
    } else {
        "  "
    }
}

/// Where there is no room for every name, only the current view keeps its own.
fn tab_labels(state: &State, pane_width: u16) -> [Line<'static>; TABS.len()] {
    let theme = state.themes.current();
    TABS.map(|(tab, action)| {
        let (key, name) = (state.keymap.label(action), action.entry().hint);
        if tab == state.tab {
            let name = theme.strong(name).patch_style(Modifier::UNDERLINED);
            vec![theme.key(format!("{key} ")), name].into()
        } else if pane_width >= NAMED_FROM.0 {
            theme.muted(format!("{key} {name}")).into()
        } else {
            theme.muted(key).into()
        }
    })
}

pub fn tab_at(state: &State, pane: Rect, x: u16) -> Option<Tab> {
    let mut end = usize::from(pane.x) + 1;
    let mut labels = TABS.into_iter().zip(tab_labels(state, pane.width));
    let hit = labels.find(|(_, label)| {
        end += label.width() + tab_gap(pane.width).len();
        usize::from(x) < end
    });
    hit.map(|((tab, _), _)| tab)
}

/// Draws the border of a view's first pane, and returns the area inside.
pub fn main_pane(canvas: &mut Canvas, state: &State, area: Rect) -> Rect {
    let theme = canvas.theme;
    let mut title = Line::default();
    for (index, label) in tab_labels(state, area.width).into_iter().enumerate() {
        title.extend((index > 0).then_some(Span::raw(tab_gap(area.width))));
        title.extend(label.spans);
    }
    let inner = canvas.pane(area, title);

    let chosen = state.source.chosen_groups.iter();
    let mut narrowing = Vec::from_iter(chosen.map(|groups| format!("groups: {groups}")));
    if !state.filter.value().is_empty() {
        narrowing.push(format!("matching \"{}\"", printable(state.filter.value())));
    }
    if state.shows_only_problems() {
        narrowing.push("only problems".to_owned());
    }
    canvas.caption(
        area,
        Corner::BottomLeft,
        tinted(narrowing.join(" · "), theme.accent),
    );
    inner
}

/// Says which row is selected, when not all of them fit.
pub fn position(canvas: &mut Canvas, pane: Rect, cursor: &Cursor, rows: u16) {
    if cursor.len() > rows.into() {
        let [at, of] = [cursor.index() + 1, cursor.len()].map(|count| human::exact(count as u64));
        canvas.caption(
            pane,
            Corner::BottomRight,
            canvas.theme.muted(format!("{at} of {of}")),
        );
    }
}

/// A pane's name, and after it whatever facts there are.
pub fn title(theme: &Theme, name: &str, facts: impl IntoIterator<Item = String>) -> Line<'static> {
    let mut line = Line::from(theme.strong(printable(name).into_owned()));
    line.extend(
        facts
            .into_iter()
            .map(|fact| theme.muted(format!(" · {}", printable(&fact)))),
    );
    line
}

pub fn hint(theme: &Theme, key: impl Into<String>, does: impl Into<String>) -> Line<'static> {
    vec![
        theme.key(key.into()),
        Span::raw(" "),
        theme.muted(does.into()),
    ]
    .into()
}

/// What an empty list says: `otherwise`, unless it is the filter that emptied it.
pub fn empty_list(canvas: &mut Canvas, state: &State, area: Rect, otherwise: &str) {
    let theme = canvas.theme;
    let lines = match (state.filter.value(), state.shows_only_problems()) {
        ("", false) => vec![theme.muted(otherwise.to_owned()).into()],
        (filter, _) => vec![
            match filter {
                "" => vec![tinted("● ", theme.ok), theme.text("No problems")].into(),
                _ => theme
                    .text(format!("Nothing matches \"{}\"", printable(filter)))
                    .into(),
            },
            hint(theme, state.keymap.label(Action::Back), "shows everything"),
        ],
    };
    canvas.centered(area, lines);
}
