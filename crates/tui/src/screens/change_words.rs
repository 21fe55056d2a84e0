//! What the dialog of a change says at each stage, and the keys that it offers.

use lagtop_common::model::{human, text::printable};
use lagtop_watch::reset::{EVICTION_WARNING, Live, Plan, Progress, typed};
use ratatui::text::Span;

use super::preview;
use crate::{
    state::{ARMED_FOR, Change, FieldKind, Intent, Stage, State},
    theme::tinted,
    widgets::figures::whole_seconds,
};

/// Most urgent first, since a small screen cuts from the end.
pub fn sentences(state: &State, change: &Change) -> Vec<Span<'static>> {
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
                let or_else = match plan.live() {
                    Live::Impossible(_) => "",
                    _ => ", or be evicted",
                };
                sentences.push(warning(&format!(
                    "{}. They must stop first{or_else}.",
                    plan.occupants()
                )));
            }
            sentences.extend(plan.moving_source().map(|why| warning(&format!("{why}."))));
            if let Some(source) = plan.source().filter(|_| plan.can_wait()) {
                sentences.push(theme.text(format!(
                    "Applied when empty, it waits for both groups and then reads the offsets of {source} again."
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
            if matches!(
                progress,
                Progress::WaitingForEmpty(_) | Progress::WaitingForSource(..)
            ) {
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
        let group = change.group.as_ref().and_then(|id| state.view.group(id));
        let row = group.and_then(|group| group.partition(partition));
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
            row.and_then(|row| group?.position(row))
                .map(|offset| format!("The consumer has read up to {}.", human::exact(offset))),
        );
        return facts.join(" ");
    }
    let zone = typed::zone_name(&state.zone, state.now);
    let in_zone =
        |examples| format!("{examples} In {zone}, like the clock above, unless you add a zone.");
    match kind {
        FieldKind::Offset => "The next offset to read, on each partition in the scope.",
        FieldKind::Shift => "Records to move by: -1000 reads them again, 50 skips them.",
        FieldKind::Time => return in_zone("Such as 15m ago, 14:30, yesterday 9:00 or 2026-01-31 12:00."),
        FieldKind::AsOf => return in_zone("Back to where its commits stood at a time, such as 15m ago or 14:30."),
        FieldKind::Group => "The group whose offsets to copy.",
        FieldKind::DeadLetter => "The topic that gets a copy of each skipped record first. Leave it empty for none.",
        FieldKind::File => "The file that each skipped record is added to first, as a line of JSON. Leave it empty for none.",
    }
    .to_owned()
}

pub fn keys(change: &Change) -> Vec<(&'static str, &'static str)> {
    let scope = (change.scopes.rows().len() > 1).then_some(("tab", "scope"));
    let cancel = ("esc", "cancel");
    match &change.stage {
        Stage::Open | Stage::Planning(_) => scope.into_iter().chain([cancel]).collect(),
        Stage::Typing(_) if change.intent == Intent::Skip => {
            vec![("enter", "preview"), ("esc", "back")]
        }
        Stage::Typing(_) => vec![("enter", "preview"), cancel],
        Stage::Preview(plan) => answers(plan)
            .into_iter()
            .chain([cancel])
            .chain(scope)
            .chain(
                [("d", "dead-letter"), ("s", "save")]
                    .into_iter()
                    .filter(|_| change.intent == Intent::Skip),
            )
            .chain(plan.moves_metadata().then(|| match plan.keeps_metadata() {
                true => ("m", "drop metadata"),
                false => ("m", "keep metadata"),
            }))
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
        Stage::Applying {
            progress: Progress::Stopping,
            ..
        } => {
            vec![
                ("enter", "wait in the background"),
                ("esc", "leave it unconfirmed"),
            ]
        }
        Stage::Applying { .. } => vec![("enter", "wait in the background"), cancel],
        Stage::Done(_) => vec![("enter", "close")],
    }
}

fn answers(plan: &Plan) -> Vec<(&'static str, &'static str)> {
    match (plan.is_blocked(), plan.live()) {
        (true, Live::Impossible(_)) => vec![("w", "apply when empty")],
        (true, _) => vec![("w", "apply when empty"), ("L", "apply live")],
        (false, Live::NeedsForce(_)) if plan.can_wait() => {
            vec![
                ("y", "apply"),
                ("w", "apply when empty"),
                ("L", "apply and watch"),
            ]
        }
        (false, _) if plan.can_wait() => vec![("y", "apply"), ("w", "apply when empty")],
        (false, Live::NeedsForce(_)) => vec![("y", "apply"), ("L", "apply and watch")],
        (false, _) => vec![("y", "apply")],
    }
}
