//! The top row: which cluster, its totals, and how fresh they are. Below it, when needed, the banner.

use lagtop_common::model::{human, text::printable};
use lagtop_watch::{lag::Severity, monitor::Playback};
use ratatui::{
    layout::{Margin, Rect},
    style::{Modifier, Style},
    text::{Line, Span},
};

use crate::{
    action::Action,
    layout::Layout,
    state::{Problems, State},
    theme::{Theme, bold, tinted},
    widgets::{
        canvas::{Canvas, cells},
        figures::{local_time, whole_seconds},
        text::{join_fitting, shorten},
    },
};

pub fn draw(canvas: &mut Canvas, state: &State, layout: &Layout) {
    let theme = canvas.theme;
    let area = layout.header.inner(Margin::new(1, 0));
    let freshness = freshness(theme, state);
    let room = usize::from(area.width).saturating_sub(freshness.width() + 3);
    let mut parts = identity(theme, state, room);
    if state.feed.view.is_some() {
        parts.extend(totals(theme, state));
    }
    parts.extend(trouble_elsewhere(theme, state));
    canvas.line(area, 0, join_fitting(parts, &Span::raw("   "), room));
    canvas.right(area, 0, freshness);

    let banner = layout.banner.inner(Margin::new(1, 0));
    if let Some(change) = state
        .background
        .as_ref()
        .filter(|_| state.feed.error.is_none())
    {
        return super::change::draw_banner(canvas, state, banner, change);
    }
    match (&state.feed.error, state.feed.playback) {
        _ if state.kept.shows_moment => {
            let [back, now] = [Action::Back, Action::Pause].map(|it| state.keymap.label(it));
            let time = local_time(state.view.taken_at, &state.zone, "%F %T");
            let keys = theme.muted(format!("  {back} incidents  {now} the present"));
            canvas.line(
                banner,
                0,
                vec![tinted(format!("As it was at {time}"), theme.mark), keys],
            );
        }
        (None, Some(playback)) => timeline(canvas, state, banner, playback),
        (Some(error), _) => canvas.line(
            banner,
            0,
            tinted(format!("× {}", printable(error)), theme.critical),
        ),
        _ if state.is_stale() => canvas.line(
            banner,
            0,
            tinted(
                "▲ The cluster is slow to answer. These figures are old.",
                theme.warning,
            ),
        ),
        _ => {
            let gaps = printable(&state.view.gaps.join("; ")).into_owned();
            canvas.line(
                banner,
                0,
                tinted(format!("▲ Groups may be missing: {gaps}"), theme.warning),
            );
        }
    }
}

fn identity(theme: &Theme, state: &State, room: usize) -> Vec<(u8, Line<'static>)> {
    let source = &state.source;
    let name = shorten(&printable(&source.name), (room / 2).max(12));
    let mut cluster = Line::from(match source.color {
        Some(color) => Span::styled(
            format!(" {name} "),
            Style::new()
                .fg(color)
                .add_modifier(Modifier::REVERSED | Modifier::BOLD),
        ),
        None => theme.strong(name),
    });
    match &source.guards {
        Some(guards) if guards.read_only.is_some() => {
            cluster.push_span(tinted(" read-only", theme.mark))
        }
        Some(guards) if guards.protected => cluster.push_span(tinted(" protected", theme.mark)),
        _ => {}
    }
    let mut parts = vec![(4, theme.key("lagtop").into()), (0, cluster)];
    if let Some(address) = &source.listening {
        parts.push((2, vec![theme.muted("on "), theme.foreign(address)].into()));
    }
    parts
}

fn totals(theme: &Theme, state: &State) -> Vec<(u8, Line<'static>)> {
    let (view, summary) = (&state.view, state.summary);
    let counted = |count: usize, noun: &str| -> Line<'static> {
        let plural = if count == 1 { "" } else { "s" };
        vec![theme.count(count), theme.muted(format!(" {noun}{plural}"))].into()
    };
    let mut parts = vec![
        (8, counted(view.brokers, "broker")),
        (
            7,
            counted(
                view.topics
                    .iter()
                    .filter(|topic| !topic.topic.internal)
                    .count(),
                "topic",
            ),
        ),
        (5, counted(view.groups.len(), "group")),
    ];
    if state.kept.shows_moment {
        // Brokers and topics are not rebuilt.
        parts.drain(..2);
    }
    if summary.abandoned > 0 {
        let count = theme.count(summary.abandoned);
        parts.push((5, vec![count, theme.muted(" abandoned")].into()));
    }
    if let Some(connections) = view.outside_clients.filter(|count| *count > 0) {
        parts.push((6, counted(connections, "connection")));
    }
    if view.groups.is_empty() {
        return parts;
    }
    let mut lag = theme.sum(summary.total.lag, summary.precision, theme.bright);
    lag.spans.insert(0, theme.muted("lag "));
    parts.extend((summary.abandoned < view.groups.len()).then_some((3, lag)));
    if summary.total.unknown_partitions > 0 {
        let unknown = human::counted(summary.total.unknown_partitions, "partition");
        parts.push((6, theme.muted(format!("{unknown} unknown")).into()));
    }
    if !state.is_stale() || summary.problems.count > 0 {
        parts.push((1, problems(theme, summary.problems)));
    }
    parts
}

pub fn problems(theme: &Theme, Problems { count, worst }: Problems) -> Line<'static> {
    let problems = human::counted(count, "problem");
    match worst {
        Some(Severity::Unknown) if count == 0 => theme.muted("? no problem known").into(),
        _ if count == 0 => vec![tinted("● ", theme.ok), theme.muted("no problems")].into(),
        Some(Severity::Critical) => bold(tinted(format!("■ {problems}"), theme.critical)).into(),
        _ => tinted(format!("▲ {problems}"), theme.warning).into(),
    }
}

fn trouble_elsewhere(theme: &Theme, state: &State) -> Option<(u8, Line<'static>)> {
    let place = match Vec::from_iter(state.troubled_clusters())[..] {
        [] => return None,
        [only] => shorten(&printable(&only.name), 16),
        ref several => format!("{} other clusters", several.len()),
    };
    Some((
        2,
        tinted(format!("▲ trouble on {place}"), theme.warning).into(),
    ))
}

fn freshness(theme: &Theme, state: &State) -> Line<'static> {
    let age = whole_seconds(state.now.since(state.view.taken_at));
    let (word, color, detail) = match state.feed.playback {
        Some(playback) if playback.playing => {
            ("▶ replay", theme.mark, format!("{}x", playback.speed))
        }
        Some(playback) if playback.at >= playback.end => {
            ("■ replay", theme.mark, format!("{}x ended", playback.speed))
        }
        Some(playback) => (
            "■ replay",
            theme.mark,
            format!("{}x paused", playback.speed),
        ),
        None if state.feed.view.is_none() && state.feed.error.is_some() => {
            ("× offline", theme.critical, String::new())
        }
        None if state.feed.view.is_none() => ("○ connecting", theme.muted, String::new()),
        None if state.kept.shows_moment => ("■ past", theme.mark, format!("{age} ago")),
        None if state.paused => ("■ paused", theme.warning, format!("{age} old")),
        None if state.feed.error.is_some() => ("× offline", theme.critical, format!("{age} old")),
        None if state.is_stale() => ("▲ stale", theme.warning, format!("{age} old")),
        None => ("● live", theme.ok, human::span(state.source.interval)),
    };
    let mut line = Line::from(tinted(word, color));
    line.extend((!detail.is_empty()).then(|| theme.muted(format!(" {detail}"))));
    if state.feed.view.is_some() && state.size.width >= 100 {
        line.push_span(theme.text(local_time(state.view.taken_at, &state.zone, "  %T")));
    }
    line
}

fn timeline(canvas: &mut Canvas, state: &State, area: Rect, playback: Playback) {
    let theme = canvas.theme;
    let time = |time, format| local_time(time, &state.zone, format);
    let mut line = Line::from(theme.bright(time(playback.at, "%F %T  ")));
    let cut = if playback.cut_off { ", cut off" } else { "" };
    let end = theme.muted(format!("  {}{cut}", time(playback.end, "%T")));
    let width = area
        .width
        .saturating_sub(cells(line.width() + end.width() + 1));
    let length = playback.end.since(playback.start).as_secs_f64().max(0.001);
    let played = (playback.at.since(playback.start).as_secs_f64() / length).min(1.0);
    let behind = (played * f64::from(width)).round() as u16;
    line.push_span(tinted(
        format!("{}●", "━".repeat(behind.into())),
        theme.mark,
    ));
    line.extend([theme.faint("─".repeat((width - behind).into())), end]);
    canvas.line(area, 0, line);
}
