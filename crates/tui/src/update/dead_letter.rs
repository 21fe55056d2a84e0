//! Choosing, in a skip's dialog, where its records are set aside.

use lagtop_common::model::text::printable;
use lagtop_explain::cause::skipped_file;
use lagtop_watch::reset::{DeadLetters, Plan};
use tui_input::Input;

use super::{Effect, change::ask};
use crate::state::{Change, Field, FieldKind, Question, State};

/// How Spring, Connect's examples and others name a topic's dead letters.
const ENDINGS: [&str; 6] = [".dlq", "-dlq", "_dlq", ".dlt", "-dlt", "-dead-letter"];

/// Suggests what was chosen before, or else a topic that exists, where there is one.
pub fn field(state: &State, plan: &Plan, chosen: &DeadLetters, is_topic: bool) -> Field {
    let source = plan
        .steps
        .first()
        .map_or("", |it| it.partition.topic.as_str());
    let is_dead_letters = |name: &&str| {
        let ending = name.strip_prefix(source).map(str::to_lowercase);
        ending.is_some_and(|ending| ENDINGS.contains(&ending.as_str()))
    };
    let existing = (state.view.topics.iter().map(|it| it.name.as_str())).find(is_dead_letters);
    let (kind, suggestion) = match (is_topic, chosen.topic.as_deref().or(existing), &chosen.file) {
        (true, Some(name), _) => (FieldKind::DeadLetter, name.to_owned()),
        (true, None, _) => (FieldKind::DeadLetter, format!("{source}.dlq")),
        (false, _, Some(file)) => (FieldKind::File, file.display().to_string()),
        (false, _, None) => (FieldKind::File, skipped_file(source)),
    };
    Field {
        kind,
        input: Input::new(printable(&suggestion).into_owned()),
        is_suggestion: true,
    }
}

/// Previews the skip again: with what was typed, or else as it was.
pub fn submit(change: &mut Change, field: Option<Field>) -> Vec<Effect> {
    let Some(Question::Request(mut request)) = change.question.clone() else {
        return Vec::new();
    };
    request.dead_letters = change.dead_letters.clone();
    if let Some(field) = &field {
        let text = Some(field.input.value().trim()).filter(|text| !text.is_empty());
        match field.kind {
            FieldKind::DeadLetter => request.dead_letters.topic = text.map(Into::into),
            _ => request.dead_letters.file = text.map(Into::into),
        }
    }
    change.problem = None;
    ask(change, Question::Request(request), field)
}
