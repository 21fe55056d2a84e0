//! The bottom row while a record is being looked for, or a silence typed.

use lagtop_common::model::{GroupId, human::exact, text::printable};
use lagtop_watch::monitor::Silenced;
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::chrome::hint;
use crate::{
    action::Action,
    state::{Prompt, Search, State},
    theme::tinted,
    widgets::{
        canvas::{Canvas, cells, indented},
        figures::clock,
        text::{join_fitting, paragraph, shorten},
    },
};

pub fn prompt(canvas: &mut Canvas, row: Rect, prompt: &Prompt) {
    let (label, example, other) = match prompt.is_place {
        true => ("go to", "such as 4711, 15m ago, 14:30", "find text"),
        false => (
            "find",
            "in keys, headers and values",
            "go to an offset or time",
        ),
    };
    ask(canvas, row, prompt, label, example, ("tab", other));
}

pub fn silence(canvas: &mut Canvas, state: &State, row: Rect, group: &GroupId, prompt: &Prompt) {
    let label = format!("silence {} for", shorten(&printable(group), 24));
    let example = match state.silence_of(group).map(Silenced::from) {
        Some(it) => {
            let words = it.words(|at| clock(at, state.now, &state.zone));
            format!("a new time, or end; {}", shorten(&printable(&words), 48))
        }
        None => "a time and a reason: 2h deploy".to_owned(),
    };
    ask(canvas, row, prompt, &label, &example, ("enter", "apply"));
}

fn ask(
    canvas: &mut Canvas,
    row: Rect,
    prompt: &Prompt,
    label: &str,
    example: &str,
    (key, does): (&str, &str),
) {
    let theme = canvas.theme;
    let label = theme.key(label.to_owned());
    let indent = label.width().max(5) + 1;
    let mut hints = vec![
        (0, hint(theme, key, does)),
        (1, hint(theme, "esc", "cancel")),
    ];
    if prompt.input.value().is_empty() {
        hints.insert(0, (0, theme.muted(example.to_owned()).into()));
    }
    let room = usize::from(row.width).saturating_sub(indent + 6 + prompt.input.value().len());
    let hints = join_fitting(hints, &Span::raw("  "), room);
    let width = row.width.saturating_sub(cells(hints.width() + 1));
    canvas.line(row, 0, label);
    canvas.input(
        indented(Rect { width, ..row }, cells(indent)),
        &prompt.input,
    );
    canvas.right(row, 0, hints);

    if let Some(mistake) = &prompt.mistake {
        let sentence = tinted(format!("▲ {}", printable(mistake)), theme.warning);
        let lines = paragraph(&sentence, row.width.into());
        let height = cells(lines.len()).min(4).min(row.y);
        let above = Rect {
            y: row.y - height,
            height,
            ..row
        };
        canvas.clear(Rect {
            x: 0,
            width: canvas.buffer.area.width,
            ..above
        });
        canvas.lines(above, lines);
    }
}

pub fn progress(canvas: &mut Canvas, state: &State, row: Rect, search: &Search) {
    let theme = canvas.theme;
    let [done, whole] = [&search.done(), &search.whole].map(|it| exact(it.end - it.start));
    let words = Line::from(vec![
        tinted(
            format!("▶ {}: ", shorten(&printable(&search.text), 24)),
            theme.mark,
        ),
        theme.text(format!("searched {done} of {whole}; ")),
        theme.key(state.keymap.label(Action::Back)),
        theme.text(" stops"),
    ]);
    canvas.line(row, 0, words);
}
