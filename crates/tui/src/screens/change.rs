//! The dialog for a commit, a reset, a skip, a deletion or an undo.

use lagtop_common::model::text::printable;
use ratatui::{
    layout::Rect,
    style::Modifier,
    text::{Line, Span},
};

use super::{
    change_words::{keys, sentences},
    chrome, dialogs, journal, preview,
};
use crate::{
    action::Action,
    layout::Layout,
    state::{CHOICES, Change, Field, FieldKind, Intent, Stage, State},
    theme::{Theme, bold, tinted},
    widgets::{
        canvas::{Canvas, below, cells, indented},
        text::{join_fitting, paragraph, shorten},
    },
};

const WIDEST: u16 = 112;
const LABEL_WIDTH: u16 = 8;

pub fn draw(canvas: &mut Canvas, state: &State, layout: &Layout, change: &Change) {
    let theme = canvas.theme;
    let width = layout.body.width.min(WIDEST);
    let text_width = usize::from(width.saturating_sub(4));
    let choices = choices(theme, change, text_width);
    let sentences = sentences(state, change);
    let prose: Vec<_> = sentences
        .iter()
        .flat_map(|sentence| paragraph(sentence, text_width))
        .collect();
    let table_rows = match (&change.stage, change.plan()) {
        (Stage::Done(_), _) | (_, Some(_)) => change.rows.rows().len(),
        _ => 0,
    };
    let field = field(change);

    // The words matter more than the rows, so the table is what shrinks.
    let block = |rows: usize| cells(rows).saturating_add((rows > 0).into());
    let fixed = 3 + block(choices.len()) + block(prose.len()) + block(field.is_some().into());
    let wanted = block(table_rows).saturating_add((table_rows > 0).into());
    let table = wanted.min(layout.body.height.saturating_sub(fixed));
    let area = layout.change_dialog(width, fixed + table);
    let inner = canvas.dialog(area, title(theme, state, change));
    let mut rest = below(inner, (fixed + table <= area.height).into());
    let mut take = |rows: u16| {
        let taken = Rect {
            height: rows.saturating_sub(1).min(rest.height),
            ..rest
        };
        rest = below(rest, rows);
        taken
    };

    canvas.lines(take(block(choices.len())), choices);
    let rows = take(table);
    match (&change.stage, change.plan()) {
        (Stage::Done(applied), _) => {
            journal::draw_rows(canvas, rows, &applied.entry, Some(&change.rows.cursor))
        }
        (_, Some(plan)) => preview::draw_steps(canvas, state, rows, plan, &change.rows.cursor),
        _ => {}
    }
    if let Some((label, input, is_suggestion)) = field {
        let row = take(2);
        canvas.line(row, 0, theme.key(label));
        let typed = indented(row, LABEL_WIDTH);
        canvas.input(typed, input);
        if is_suggestion {
            let suggestion = Rect {
                width: cells(input.value().len()).min(typed.width),
                ..typed
            };
            canvas.buffer.set_style(suggestion, Modifier::REVERSED);
        }
    }
    canvas.lines(take(block(prose.len())), prose);
    dialogs::answers(canvas, state, area, &keys(change));
    if table_rows > 0 {
        chrome::position(
            canvas,
            area,
            &change.rows.cursor,
            rows.height.saturating_sub(1),
        );
    }
}

/// A change whose dialog has been put away.
pub fn draw_banner(canvas: &mut Canvas, state: &State, area: Rect, change: &Change) {
    let theme = canvas.theme;
    let Stage::Applying { plan, progress, .. } = &change.stage else {
        return;
    };
    let way_back = chrome::hint(theme, state.keymap.label(Action::Reset), "show or cancel");
    let room = Rect {
        width: area.width.saturating_sub(cells(way_back.width() + 2)),
        ..area
    };
    canvas.line(
        room,
        0,
        vec![
            bold(tinted(
                format!("▶ {} {}: ", plan.group, plan.summary),
                theme.mark,
            )),
            theme.text(progress.to_string()),
        ],
    );
    canvas.right(area, 0, way_back);
}

fn title(theme: &Theme, state: &State, change: &Change) -> Line<'static> {
    let verb = match change.intent {
        Intent::Reset(..) => "Reset",
        Intent::Commit(_) => "Commit",
        Intent::Skip => "Skip",
        Intent::Delete => "Delete",
        Intent::Undo => "Undo",
    };
    let group = change
        .group
        .as_ref()
        .map(|group| format!(" {}", shorten(&group.to_string(), 40)));
    let mut facts = vec![format!(
        "on {}",
        shorten(&printable(&state.source.name), 32)
    )];
    facts.extend(match (&change.intent, change.plan()) {
        (_, Some(plan)) => Some(plan.summary.clone()),
        (Intent::Commit(partition), None) => Some(partition.to_string()),
        _ => None,
    });
    chrome::title(
        theme,
        &format!("{verb}{}", group.unwrap_or_default()),
        facts,
    )
}

/// The rows of scopes and targets, while they can still be changed.
fn choices(theme: &Theme, change: &Change, width: usize) -> Vec<Line<'static>> {
    if !matches!(
        change.stage,
        Stage::Open | Stage::Typing(_) | Stage::Planning(_) | Stage::Preview(_)
    ) {
        return Vec::new();
    }
    let chosen = |label: String| theme.strong(label).patch_style(Modifier::UNDERLINED);
    let row = |label: &str, options: Vec<(u8, Line<'static>)>| {
        let mut line = join_fitting(
            options,
            &Span::raw("  "),
            width.saturating_sub(LABEL_WIDTH.into()),
        );
        line.spans
            .insert(0, theme.muted(format!("{label:<0$}", LABEL_WIDTH.into())));
        line
    };
    let mut lines = Vec::new();
    if !change.scopes.rows().is_empty() {
        let scopes = change
            .scopes
            .rows()
            .iter()
            .enumerate()
            .map(|(index, (label, _))| {
                let label = shorten(label, 32);
                match index == change.scopes.cursor.index() {
                    true => (0, vec![theme.key("● "), chosen(label)].into()),
                    false => (1, theme.muted(format!("○ {label}")).into()),
                }
            });
        lines.push(row("scope", scopes.collect()));
    }
    if let Intent::Reset(picked, _) = change.intent {
        let targets = CHOICES
            .iter()
            .map(|(letter, label, _)| match picked == Some(*letter) {
                true => (
                    0,
                    vec![theme.key(format!("{letter} ")), chosen(label.to_string())].into(),
                ),
                false => (1, chrome::hint(theme, *letter, *label)),
            });
        let mut targets: Vec<(u8, Line)> = targets.collect();
        let wanted: usize = targets.iter().map(|(_, it)| it.width() + 2).sum();
        // A target that is not shown would not be found.
        let rest = (wanted - 2 + usize::from(LABEL_WIDTH) > width)
            .then(|| targets.split_off(CHOICES.len() - 3));
        lines.push(row("to", targets));
        lines.extend(rest.map(|rest| row("", rest)));
    }
    lines
}

fn field(change: &Change) -> Option<(&'static str, &tui_input::Input, bool)> {
    match &change.stage {
        Stage::Typing(Field {
            kind,
            input,
            is_suggestion,
        }) => {
            let label = match kind {
                FieldKind::Offset => "offset",
                FieldKind::Shift => "shift",
                FieldKind::Time => "time",
                FieldKind::AsOf => "as of",
                FieldKind::Group => "group",
                FieldKind::DeadLetter => "topic",
                FieldKind::File => "file",
            };
            Some((label, input, *is_suggestion))
        }
        Stage::Naming(_, _, input) => Some(("name", input, false)),
        _ => None,
    }
}
