//! Why the selected group is in trouble: each cause with its proof, and the keys that lead to a fix.

use lagtop_common::model::text::printable;
use lagtop_explain::cause::{Cause, Task};
use lagtop_watch::lag::GroupView;
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::{chrome, dialogs, partitions};
use crate::{
    action::Action,
    layout::Layout,
    state::State,
    theme::{Theme, bold, tinted},
    widgets::{
        canvas::{Canvas, Corner, cells},
        figures::whole_seconds,
        text::paragraph,
    },
};

const WIDTH: u16 = 116;

/// The key that takes a step in the dashboard, and its word. The other steps show what is on screen already.
pub fn letter_of(task: &Task) -> Option<(char, &'static str)> {
    match task {
        Task::View(..) => Some(('v', "view")),
        Task::Skip(..) => Some(('x', "skip")),
        Task::Undo(_) => Some(('u', "undo")),
        Task::ResetAsOf(_) => Some(('R', "reset")),
        Task::Abort(_) => Some(('A', "abort")),
        Task::Lag | Task::History | Task::Topics | Task::Why(_) | Task::Restart(_) => None,
    }
}

/// The lines of the dialog, and the keys that it offers so far.
struct Page<'a> {
    state: &'a State,
    theme: &'a Theme,
    width: usize,
    lines: Vec<Line<'static>>,
    keys: Vec<(char, &'static str)>,
}

impl<'a> Page<'a> {
    fn of(state: &'a State, layout: &Layout, group: &GroupView) -> Self {
        let (theme, width) = (
            state.themes.current(),
            layout.body.width.min(WIDTH).saturating_sub(4).into(),
        );
        let mut page = Self {
            state,
            theme,
            width,
            lines: partitions::verdict(state, group, width),
            keys: Vec::new(),
        };
        (group.notes.iter()).for_each(|note| page.add(Span::raw(""), theme.muted(note.clone())));
        let Some(answer) = state.answer_for(group) else {
            page.section(theme.muted("Looking for the cause…"));
            return page;
        };
        let diagnosis = &answer.diagnosis;
        diagnosis.causes.iter().for_each(|cause| page.cause(cause));
        if *diagnosis == Default::default() {
            page.section(theme.text("It shows no trouble to explain."));
        }
        for (heading, sentences) in diagnosis.remainder(true) {
            page.section(theme.strong(heading));
            sentences.iter().for_each(|it| page.point(it));
        }
        page
    }

    /// The sentence wraps beside the lead.
    fn add(&mut self, lead: Span<'static>, sentence: Span<'static>) {
        let (indent, mut lead) = (lead.width(), Some(lead));
        for mut line in paragraph(&sentence, self.width.saturating_sub(indent)) {
            line.spans
                .insert(0, lead.take().unwrap_or_else(|| " ".repeat(indent).into()));
            self.lines.push(line);
        }
    }

    fn section(&mut self, heading: Span<'static>) {
        self.lines.extend([Line::default(), heading.into()]);
    }

    fn point(&mut self, sentence: &str) {
        self.add(
            self.theme.muted("  · "),
            self.theme.text(printable(sentence).into_owned()),
        );
    }

    fn cause(&mut self, cause: &Cause) {
        let theme = self.theme;
        self.lines.push(Line::default());
        let label = bold(tinted(format!("{}  ", cause.label()), theme.accent));
        self.add(label, theme.strong(printable(&cause.summary).into_owned()));
        cause.details().for_each(|it| self.point(it));
        self.add(
            theme.muted("  Next  "),
            theme.bright(printable(&cause.advice).into_owned()),
        );
        for step in &cause.next {
            let is_allowed = self.state.can_change() || matches!(step.task, Task::View(..));
            let key = letter_of(&step.task).filter(|key| is_allowed && !self.keys.contains(key));
            self.keys.extend(key);
            let lead = theme.key(format!("{:>6}  ", key.map_or(' ', |(letter, _)| letter)));
            self.add(lead, theme.muted(step.command.clone()));
        }
    }

    /// With the number of lines that do not fit.
    fn area(&self, layout: &Layout) -> (Rect, usize) {
        let area = layout.change_dialog(WIDTH, cells(self.lines.len() + 2));
        (
            area,
            (self.lines.len() + 2).saturating_sub(area.height.into()),
        )
    }
}

pub fn explanation_overflow(state: &State) -> usize {
    let layout = Layout::of(state);
    (state.group()).map_or(0, |group| Page::of(state, &layout, group).area(&layout).1)
}

pub fn draw(canvas: &mut Canvas, state: &State, layout: &Layout, scroll: usize) {
    let Some(group) = state.group() else { return };
    let (theme, page) = (canvas.theme, Page::of(state, layout, group));
    let (area, overflow) = page.area(layout);
    let inner = canvas.dialog(area, chrome::title(theme, "Why", [group.id.to_string()]));
    for (row, line) in page
        .lines
        .into_iter()
        .skip(scroll.min(overflow))
        .enumerate()
    {
        canvas.line(inner, row, line);
    }
    let age = state
        .answer_for(group)
        .map(|it| state.age_of(it))
        .filter(|it| it.as_secs() > 0);
    let age = age.map(|it| format!("looked {} ago", whole_seconds(it)));
    canvas.caption(area, Corner::TopRight, theme.muted(age.unwrap_or_default()));
    let mut keys = Vec::from_iter(page.keys.iter().map(|(key, does)| (key.to_string(), *does)));
    keys.extend((overflow > 0).then(|| ("↑↓".to_owned(), "scroll")));
    keys.extend([
        (state.keymap.label(Action::Copy), "copy as Markdown"),
        ("esc".to_owned(), "close"),
    ]);
    dialogs::keys(
        canvas,
        area,
        &Vec::from_iter(keys.iter().map(|(key, does)| (key.as_str(), *does))),
    );
}
