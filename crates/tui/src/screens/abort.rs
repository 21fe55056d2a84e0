//! The preview of aborting a transaction.

use ratatui::text::Line;

use super::{chrome, dialogs};
use crate::{
    layout::Layout,
    state::{Aborting, State},
    widgets::{
        canvas::{Canvas, below, cells},
        figures::whole_seconds,
        text::paragraph,
    },
};

const WIDTH: u16 = 84;

pub fn draw(canvas: &mut Canvas, state: &State, layout: &Layout, stage: &Aborting) {
    let (theme, watched) = (canvas.theme, whole_seconds(Aborting::WATCH));
    let (partition, mut sentences) = match stage {
        Aborting::Watching(partition) => {
            let sentence = format!("Watching for {watched} whether it is still being written…");
            (partition, vec![theme.muted(sentence)])
        }
        Aborting::Preview(plan) | Aborting::Naming(plan, _) => {
            let summary = format!(
                "This will {}. It wrote nothing in {watched}.",
                plan.summary()
            );
            let effects = plan.preview(state.now).into_iter().map(|it| theme.text(it));
            (
                &plan.partition,
                [theme.bright(summary)].into_iter().chain(effects).collect(),
            )
        }
    };
    let keys: &[_] = match stage {
        Aborting::Watching(_) => &[("esc", "cancel")],
        Aborting::Preview(_) => &[("y", "abort"), ("esc", "cancel")],
        Aborting::Naming(..) => {
            sentences.push(theme.strong("This cluster is protected. Type the topic's name:"));
            &[("enter", "abort"), ("esc", "cancel")]
        }
    };
    let width = layout.body.width.min(WIDTH).saturating_sub(4).into();
    let spaced = |sentence| {
        [Line::default()]
            .into_iter()
            .chain(paragraph(sentence, width))
    };
    let lines = Vec::from_iter(sentences.iter().flat_map(spaced));
    let area = layout.change_dialog(WIDTH, cells(lines.len() + 3));
    let inner = canvas.dialog(
        area,
        chrome::title(theme, "Abort a transaction", [partition.to_string()]),
    );
    canvas.lines(inner, lines);
    if let Aborting::Naming(_, typed) = stage {
        let row = below(inner, inner.height.saturating_sub(1));
        canvas.clear(row);
        canvas.input(row, typed);
    }
    dialogs::answers(canvas, state, area, keys);
}
