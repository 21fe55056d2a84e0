//! The dialog for a commit, a reset, a skip, a deletion or an undo.

use ratatui::{
    layout::Rect,
    style::Modifier,
    text::{Line, Span},
};

use super::{chrome, dialogs, journal, preview};
use crate::{
    model::{human, text::printable},
    reset::{EVICTION_WARNING, Live, Plan, Progress},
    tui::{
        action::Action,
        layout::Layout,
        state::{ARMED_FOR, CHOICES, Change, Field, FieldKind, Intent, Stage, State},
        theme::{Theme, bold, tinted},
        widgets::{
            canvas::{Canvas, below, cells, indented},
            figures::whole_seconds,
            text::{join_fitting, paragraph, shorten},
        },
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
    dialogs::keys(canvas, area, &keys(change));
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
        lines.push(row("to", targets.collect()));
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
                FieldKind::Group => "group",
            };
            Some((label, input, *is_suggestion))
        }
        Stage::Naming(_, _, input) => Some(("name", input, false)),
        _ => None,
    }
}

/// Most urgent first, since a small screen cuts from the end.
fn sentences(state: &State, change: &Change) -> Vec<Span<'static>> {
    let theme = state.themes.current();
    let warning = |text: &str| tinted(format!("▲ {text}"), theme.warning);
    let mut sentences = Vec::from_iter(
        change
            .problem
            .iter()
            .map(|problem| tinted(format!("× {}", printable(problem)), theme.critical)),
    );
    match &change.stage {
        Stage::Open if change.problem.is_some() => {}
        Stage::Open => sentences.push(
            theme.muted("Press a letter to see the preview. Nothing changes until you confirm it."),
        ),
        Stage::Typing(field) => sentences.push(theme.muted(advice(state, change, field.kind))),
        Stage::Planning(_) => sentences.push(theme.muted("Working out the preview…")),
        Stage::Preview(plan) => {
            sentences.extend(preview::skipped_records(theme, plan));
            if plan.is_blocked() {
                sentences.push(warning(&format!(
                    "{}. They must stop first, or be evicted.",
                    plan.occupants()
                )));
            }
            sentences.extend(plan.warnings.iter().map(|text| warning(text)));
            let consequences = match plan.is_checkpoint() {
                true => vec!["Commits what the running consumer has already read. Nothing is skipped, and it reads on.".to_owned()],
                false => plan.consequences(),
            };
            sentences.extend(consequences.into_iter().map(|text| theme.bright(text)));
        }
        Stage::Warned(plan) => {
            if let Live::NeedsForce(why) = plan.live() {
                sentences.push(tinted(format!("▲ {why}"), theme.critical));
            }
            if !plan.members.is_empty() {
                sentences.extend([
                    warning(EVICTION_WARNING),
                    theme.text(format!("{}.", plan.occupants())),
                ]);
            }
        }
        Stage::Naming(plan, ..) => sentences.push(warning(&format!(
            "This cluster is protected. Type {} to go ahead.",
            plan.group
        ))),
        Stage::Applying {
            progress, since, ..
        } => {
            sentences.push(tinted(format!("▶ {progress}"), theme.mark));
            if matches!(progress, Progress::WaitingForEmpty(_)) {
                let left = whole_seconds((*since + ARMED_FOR).since(state.now));
                sentences.push(theme.muted(format!(
                    "It is applied the moment the last member leaves, or given up in {left}."
                )));
            }
        }
        Stage::Done(applied) => {
            sentences.push(match applied.succeeded() {
                true => theme.bright(format!("✓ {}", applied.entry.result())),
                false => tinted(format!("× {}", applied.entry.result()), theme.critical),
            });
            sentences.extend(
                applied
                    .journal_error
                    .iter()
                    .map(|error| warning(&printable(error))),
            );
            sentences.push(theme.muted(format!(
                "The journal has it as change {}.",
                applied.entry.id
            )));
        }
    }
    sentences
}

fn advice(state: &State, change: &Change, kind: FieldKind) -> String {
    if let Intent::Commit(partition) = &change.intent {
        let row = change
            .group
            .as_ref()
            .and_then(|id| state.view.group(id)?.partition(partition));
        let mut facts = Vec::from_iter(state.bounds(partition).map(|log| {
            format!(
                "The log runs from {} to {}.",
                human::exact(log.start),
                human::exact(log.end)
            )
        }));
        facts.extend(
            row.and_then(|row| row.committed)
                .map(|offset| format!("The commit is {}.", human::exact(offset))),
        );
        facts.extend(
            row.and_then(|row| row.position)
                .map(|offset| format!("The consumer has read up to {}.", human::exact(offset))),
        );
        return facts.join(" ");
    }
    match kind {
        FieldKind::Offset => "The next offset to read, on each partition in the scope.",
        FieldKind::Shift => "Records to move by: -1000 reads them again, 50 skips them.",
        FieldKind::Time => "Such as 15m ago, 14:30, yesterday 9:00 or 2026-01-31 12:00. UTC, unless you add a zone or \"local\".",
        FieldKind::Group => "The group whose offsets to copy.",
    }
    .to_owned()
}

fn keys(change: &Change) -> Vec<(&'static str, &'static str)> {
    let scope = (change.scopes.rows().len() > 1).then_some(("tab", "scope"));
    let cancel = ("esc", "cancel");
    match &change.stage {
        Stage::Open | Stage::Planning(_) => scope.into_iter().chain([cancel]).collect(),
        Stage::Typing(_) => vec![("enter", "preview"), cancel],
        Stage::Preview(plan) => answers(plan)
            .into_iter()
            .chain([cancel])
            .chain(scope)
            .collect(),
        Stage::Warned(plan) if plan.live() == Live::Possible => {
            vec![("y", "evict and apply"), ("esc", "back")]
        }
        Stage::Warned(_) => vec![("F", "force it"), ("esc", "back")],
        Stage::Naming(..) => vec![("enter", "apply"), ("esc", "back")],
        Stage::Applying {
            progress: Progress::Watching(_),
            ..
        } => vec![
            ("enter", "watch in the background"),
            ("esc", "stop watching"),
        ],
        Stage::Applying { .. } => vec![("enter", "wait in the background"), cancel],
        Stage::Done(_) => vec![("enter", "close")],
    }
}

fn answers(plan: &Plan) -> Vec<(&'static str, &'static str)> {
    match (plan.is_blocked(), plan.live()) {
        (true, Live::Impossible(_)) => vec![("w", "apply when empty")],
        (true, _) => vec![("w", "apply when empty"), ("L", "apply live")],
        (false, Live::NeedsForce(_)) => vec![("y", "apply"), ("L", "apply and watch")],
        (false, _) => vec![("y", "apply")],
    }
}
