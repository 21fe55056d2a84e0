//! Dead letters on screen: how many wait, and the dialog that sends them back.

use lagtop_common::model::{GroupId, TopicName, human, text::printable};
use lagtop_watch::{lag::Bound, reset::redrive::Fate};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::{chrome, dialogs};
use crate::{
    layout::Layout,
    state::{RedriveStage, Redriving, State},
    theme::tinted,
    widgets::{
        canvas::{Canvas, below, cells},
        figures::whole_seconds,
        table::{Column, Table},
        text::paragraph,
    },
};

const WIDTH: u16 = 110;

fn figure(letters: u64, bound: Bound) -> String {
    let sign = match bound {
        Bound::Exact => "",
        Bound::About => "~",
        Bound::AtLeast => "≥",
        Bound::AtMost => "≤",
    };
    format!("{sign}{}", human::short(letters as f64))
}

/// `12 for 5m`.
pub fn in_topic(state: &State, topic: &TopicName) -> Option<Span<'static>> {
    let (theme, waiting) = (
        state.themes.current(),
        state.dead_letters.waiting.get(topic)?,
    );
    let (letters, bound, since) = waiting.letters(None);
    let age = since.map(|it| format!(" for {}", whole_seconds(state.now.since(it))));
    Some(match letters {
        _ if waiting.unknown.is_some() => theme.unknown(),
        0 => theme.muted("0"),
        _ => tinted(
            figure(letters, bound) + &age.unwrap_or_default(),
            theme.warning,
        ),
    })
}

/// What follows a group's verdict in its row.
pub fn count_of(state: &State, group: &GroupId) -> Option<Span<'static>> {
    let counts = state.letters_of(group).map(|it| it.letters(Some(group)));
    let (letters, bound, _) = counts.reduce(|a, b| {
        (
            a.0.saturating_add(b.0),
            if a.1 == b.1 { a.1 } else { Bound::About },
            None,
        )
    })?;
    let words = format!(", {} dead", figure(letters, bound));
    Some(tinted(words, state.themes.current().warning))
}

/// What follows its evidence and its cause.
pub fn of_group(state: &State, group: &GroupId) -> Option<Span<'static>> {
    let sentences = state.letters_of(group).filter_map(|waiting| {
        let (.., since) = waiting.letters(Some(group));
        let age =
            since.map(|it| format!(", the oldest for {}", whole_seconds(state.now.since(it))));
        Some(waiting.headline(Some(group))? + &age.unwrap_or_default())
    });
    let words = sentences.reduce(|a, b| format!("{a}; {b}"))?;
    Some(tinted(words, state.themes.current().warning))
}

pub fn draw(canvas: &mut Canvas, state: &State, layout: &Layout, dialog: &Redriving) {
    let (theme, choice) = (canvas.theme, &dialog.choice);
    let (mut rows, mut sentences) = (Vec::new(), Vec::new());
    let mut keys = vec![("e", "exception"), ("p", "pace"), ("esc", "cancel")];
    match &dialog.stage {
        RedriveStage::Reading => sentences.push(theme.muted("Reading the dead letters…")),
        RedriveStage::Sending(progress) => {
            sentences.push(theme.bright(format!("{progress}…")));
            keys = vec![("esc", "stop")];
        }
        RedriveStage::Preview(plan) | RedriveStage::Naming(plan, _) => {
            rows = plan.account.tally.rows(state.now);
            sentences.push(theme.bright(match plan.account.tally.letters(Fate::goes) {
                0 => "There is nothing to send.".to_owned(),
                going => format!("This will send {} back.", human::counted(going, "letter")),
            }));
            sentences.extend(plan.preview().into_iter().map(|it| theme.text(it)));
            if plan.has_work() {
                keys.insert(0, ("y", "send"));
            }
        }
    }
    let typed = match &dialog.stage {
        RedriveStage::Naming(_, typed) => Some(typed),
        _ => None,
    };
    let width = layout.body.width.min(WIDTH).saturating_sub(4).into();
    let mut lines = vec![Line::default()];
    lines.extend(sentences.iter().flat_map(|it| paragraph(it, width)));
    let mut ending = vec![Line::default()];
    if typed.is_some() {
        ending.insert(
            0,
            theme
                .strong("This cluster is protected. Type the topic's name:")
                .into(),
        );
        keys = vec![("enter", "send"), ("esc", "cancel")];
    }
    // The sentences are what is agreed to, so the table gives way to them.
    let room = usize::from(layout.body.height)
        .saturating_sub(lines.len() + ending.len() + 4)
        .max(2);
    if rows.len() > room {
        let more = rows.split_off(room - 1).len();
        lines.insert(
            0,
            theme
                .muted(format!("and {}", human::counted(more, "more row")))
                .into(),
        );
    }
    let table_rows = if rows.is_empty() {
        0
    } else {
        cells(rows.len() + 2)
    };
    let area = layout.change_dialog(WIDTH, table_rows + cells(lines.len() + ending.len() + 2));
    let facts = [
        Some(choice.topic.to_string()),
        (choice.error.as_ref()).map(|it| format!("only {}", printable(&it.pattern()))),
        choice.rate.map(|it| human::per_time(it.get().into())),
    ];
    let inner = canvas.dialog(
        area,
        chrome::title(theme, "Redrive", facts.into_iter().flatten()),
    );
    draw_table(
        canvas,
        below(
            Rect {
                height: table_rows.min(inner.height),
                ..inner
            },
            1,
        ),
        &rows,
    );
    let last = below(inner, inner.height.saturating_sub(cells(ending.len())));
    canvas.lines(below(inner, table_rows), lines);
    if let Some(typed) = typed {
        canvas.clear(last);
        canvas.lines(last, ending);
        canvas.input(below(last, 1), typed);
    }
    dialogs::answers(canvas, state, area, &keys);
}

fn draw_table(canvas: &mut Canvas, area: Rect, rows: &[[String; 7]]) {
    let theme = canvas.theme;
    let cell = |index: usize| {
        move |row: &&[String; 7]| match row[0] == Fate::Goes.to_string() {
            true => theme.bright(row[index].clone()),
            false => theme.muted(row[index].clone()),
        }
    };
    let columns = vec![
        Column::words("ACTION", 0, 11, cell(0)),
        Column::number("LETTERS", 0, 7, cell(1)),
        Column::name("SOURCE", 0, 10, cell(2)),
        Column::name("GROUP", 3, 10, cell(3)),
        Column::name("EXCEPTION", 0, 20, cell(4)),
        Column::number("OLDEST", 1, 6, cell(5)),
        Column::number("NEWEST", 2, 6, cell(6)),
    ];
    Table {
        columns,
        rows: rows.iter().collect(),
        cursor: None,
        focused: false,
    }
    .draw(canvas, area);
}
