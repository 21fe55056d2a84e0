//! A partition's log from start to end, with a group's commit on it.

use lagtop_common::model::{Bounds, Offset};
use ratatui::{
    style::Color,
    text::{Line, Span},
};

use crate::theme::{Theme, tinted};

/// The cell of an offset. Only the very start and end get the outer cells.
fn cell_of(offset: Offset, bounds: Bounds, width: usize) -> usize {
    let last = width.saturating_sub(1);
    if offset >= bounds.end {
        last
    } else if offset <= bounds.start {
        0
    } else {
        let share = offset.abs_diff(bounds.start) as f64 / bounds.end.abs_diff(bounds.start) as f64;
        (1 + (share * last.saturating_sub(1) as f64) as usize).min(last.saturating_sub(1))
    }
}

/// `────●━━━`: what has been read is thin, and what has not is thick.
pub fn position(
    theme: &Theme,
    bounds: Bounds,
    commit: Option<Offset>,
    color: Color,
    width: usize,
) -> Line<'static> {
    let Some(commit) = commit.filter(|offset| *offset >= 0) else {
        return theme.faint("·".repeat(width)).into();
    };
    let at = cell_of(commit, bounds, width);
    let mark = match commit {
        _ if commit < bounds.start => "←",
        _ if commit > bounds.end => "→",
        _ => "●",
    };
    let unread = "━".repeat(width.saturating_sub(at + 1));
    vec![
        theme.faint("─".repeat(at)),
        tinted(format!("{mark}{unread}"), color),
    ]
    .into()
}

/// `──●━━○──`: from the hollow commit to the solid one. What is replayed or skipped is thick.
pub fn change(
    theme: &Theme,
    bounds: Bounds,
    from: Option<Offset>,
    to: Option<Offset>,
    color: Color,
    width: usize,
) -> Line<'static> {
    let [from, to] = [from, to].map(|offset| offset.map(|offset| cell_of(offset, bounds, width)));
    let crossed = from
        .zip(to)
        .map_or(0..0, |(from, to)| from.min(to)..from.max(to));
    let span = |cell: usize| -> Span<'static> {
        match Some(cell) {
            here if here == to => tinted("●", color),
            here if here == from => theme.muted("○"),
            _ if crossed.contains(&cell) => tinted("━", color),
            _ => theme.faint("─"),
        }
    };
    (0..width).map(span).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: Bounds = Bounds {
        start: 100,
        stable: 1_100,
        end: 1_100,
    };

    #[test]
    fn any_lag_at_all_shows() {
        let bar = |commit| position(&Theme::default(), LOG, commit, Color::Reset, 6).to_string();
        assert_eq!(
            [
                Some(1_100),
                Some(1_099),
                Some(100),
                Some(7),
                Some(2_000),
                None
            ]
            .map(bar),
            ["─────●", "────●━", "●━━━━━", "←━━━━━", "─────→", "······"]
        );
    }

    #[test]
    fn a_rewind_is_drawn_from_the_old_commit_to_the_new() {
        let bar = change(
            &Theme::default(),
            LOG,
            Some(900),
            Some(100),
            Color::Reset,
            7,
        );
        assert_eq!(bar.to_string(), "●━━━━○─");
    }
}
