//! Notices for people: as a line of a log, and as a chat message in which nothing from the cluster is markup.

use std::collections::BTreeMap;

use lagtop_common::model::{
    Timestamp,
    human::{counted, exact, roughly, span, whole_span},
    text::printable,
};
use lagtop_watch::{
    lag::Bound,
    monitor::{Blindness, Ending, Incident},
};

use super::message::{Event, Notice, Sender};
use crate::{cause::Step, report::Clock};

/// A message about many incidents names so many.
pub const MAX_NAMED: usize = 10;
/// Of one line of a chat message. A group's name alone can take 32 KiB.
const MAX_LINE_BYTES: usize = 600;
const MAX_COMMANDS: usize = 3;

/// What follows a headline.
pub struct Details {
    pub sentences: Vec<String>,
    pub commands: Vec<String>,
}

pub fn line(sender: &Sender, notice: &Notice) -> String {
    let (at, event, cluster) = (notice.at, notice.event.name(), &sender.cluster);
    let first = format!("{at} {event:<8} {cluster}: {}", headline(notice));
    let Details {
        sentences,
        commands,
    } = details(sender, notice);
    let parts = [vec![first], sentences, commands].concat();
    format!("{}\n", printable(&parts.join(" | ")))
}

/// Plain text, each line printable and of bounded length.
pub struct Message {
    pub lines: Vec<String>,
    pub commands: Vec<String>,
}

impl Message {
    pub fn markdown(&self, escape: fn(&str) -> String) -> String {
        // One that would have to be altered is better left to `causes`.
        let is_inert = |it: &&String| !it.contains(['`', '@', '<', '>', '&']);
        let commands = self
            .commands
            .iter()
            .filter(is_inert)
            .map(|it| format!("`{it}`"));
        Vec::from_iter(self.lines.iter().map(|it| escape(it)).chain(commands)).join("\n")
    }
}

/// The most urgent notice comes first. Of many, so many are `named`.
pub fn message(sender: &Sender, notices: &[&Notice], named: usize) -> Message {
    let (first, cluster) = (notices[0], &sender.cluster);
    let Details {
        sentences,
        mut commands,
    } = details(sender, first);
    let mut lines = match notices {
        [_] if first.event == Event::Resolved => {
            vec![format!("Resolved on {cluster}: {}", headline(first))]
        }
        [_] => vec![format!("On {cluster}, {}", headline(first))],
        _ => digest(cluster, notices, named),
    };
    if notices.len() > 1 && !sentences.is_empty() {
        let group = first.incident.group.as_deref().unwrap_or("the cluster");
        lines.push(format!("About {group}:"));
    }
    commands.retain(|it| clipped(it) == *it);
    let lines = lines.iter().chain(&sentences).map(|it| clipped(it));
    Message {
        lines: lines.collect(),
        commands,
    }
}

/// For Slack and Mattermost.
pub fn chat(sender: &Sender, notices: &[&Notice]) -> String {
    message(sender, notices, MAX_NAMED).markdown(for_slack)
}

fn digest(cluster: &str, notices: &[&Notice], named: usize) -> Vec<String> {
    let mut kinds = BTreeMap::<_, u64>::new();
    (notices.iter()).for_each(|it| *kinds.entry(it.incident.label()).or_default() += 1);
    let kinds = Vec::from_iter(
        kinds
            .iter()
            .map(|(kind, count)| format!("{} {kind}", exact(*count))),
    );
    let (count, event) = (counted(notices.len(), "incident"), notices[0].event.name());
    let mut lines = vec![format!(
        "On {cluster}, {count} {event}: {}",
        kinds.join(", ")
    )];
    lines.extend(
        notices
            .iter()
            .take(named)
            .map(|it| format!("• {}", headline(it))),
    );
    if let rest @ 1.. = notices.len().saturating_sub(named) {
        lines.push(format!("• and {} more", exact(rest as u64)));
    }
    lines
}

pub fn clipped(text: &str) -> String {
    let text = printable(text);
    let kept = &text[..text.floor_char_boundary(MAX_LINE_BYTES)];
    kept.to_owned() + if kept.len() < text.len() { "…" } else { "" }
}

pub fn replaced(text: &str, pairs: &[(&str, &str)]) -> String {
    (pairs.iter()).fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
}

/// Slack reads `<...>` as a mention or a link, and Mattermost also `@name` and Markdown.
pub fn for_slack(text: &str) -> String {
    let escapes = [
        ("&", "&amp;"),
        ("<", "&lt;"),
        (">", "&gt;"),
        ("@", "@\u{200b}"),
        ("](", "]\u{200b}("),
        ("`", "'"),
    ];
    replaced(text, &escapes)
}

/// `billing's records have waited 6m (usually 5s): it has been stalled since 11:49:21 UTC; lag 2,499`
pub fn headline(notice: &Notice) -> String {
    let (it, clock) = (&notice.incident, Clock(Timestamp::now()));
    let name = it.group.as_deref().unwrap_or("the cluster");
    let subject = wait(it).map_or(name.to_owned(), |wait| {
        format!("{name}'s records {wait}: it")
    });
    let verb = match (notice.event, it.label()) {
        (Event::Worsened, "no consumers") => "now has",
        (Event::Worsened, _) => "is now",
        (Event::Opened, "no consumers") => "has had",
        (Event::Opened, _) => "has been",
        (Event::Resolved, "no consumers") => "had",
        (Event::Resolved, _) => "was",
    };
    let state = match it.label() {
        "growing" => "falling behind",
        _ if notice.event == Event::Worsened && it.group.is_none() => match it.blindness {
            Blindness::Withheld | Blindness::Partial => "partly out of sight",
            Blindness::Total => "wholly out of sight",
            Blindness::Replaced => "replaced by another at its address",
        },
        _ if it.group.is_none() && it.blindness == Blindness::Withheld => "partly out of sight",
        label => label,
    };
    let join = if notice.event == Event::Worsened {
        ", in trouble"
    } else {
        ""
    };
    let time = match (it.end, it.began.bound, clock.at(it.began.at)) {
        (Some(end), ..) => format!(
            "for {}, until {} UTC",
            it.began.age(end.at),
            clock.at(end.at)
        ),
        (None, Bound::Exact, time) => format!("since {time} UTC"),
        (None, Bound::About, time) => format!("since about {time} UTC"),
        (None, Bound::AtMost, time) => format!("since {time} UTC or later"),
        (None, Bound::AtLeast, time) => format!("since {time} UTC or earlier"),
    };
    let ending = match it.end.map(|end| end.how) {
        Some(Ending::Leapt) => {
            "; its commits leapt forward, so it may have skipped records: see `lagtop why`"
        }
        Some(Ending::Abandoned) => "; it now counts as abandoned",
        Some(Ending::Gone) => "; it or its topic was deleted, or it is no longer watched",
        Some(Ending::Unseen) => "; it was not seen to recover, and is in new trouble",
        _ => "",
    };
    format!("{subject} {verb} {state}{join} {time}{}{ending}", lag(it))
}

/// `have waited 6m (usually 5s)`
fn wait(incident: &Incident) -> Option<String> {
    let waited = whole_span(incident.peak_age.filter(|age| age.as_secs() > 0)?);
    let verb = if incident.end.is_some() {
        "waited"
    } else {
        "have waited"
    };
    let against = match (incident.max_age, incident.usual_age) {
        (Some(limit), _) => format!("max_age {}", span(limit)),
        (None, Some(usual)) => format!("usually {}", roughly(usual)),
        (None, None) => "usual wait unknown".to_owned(),
    };
    Some(format!("{verb} {waited} ({against})"))
}

fn lag(incident: &Incident) -> String {
    let is_present = incident.end.is_none() && incident.peak_at == incident.last_seen;
    let (name, bound) = (
        ["peak lag", "lag"][usize::from(is_present)],
        incident.peak_precision.words(),
    );
    (incident.peak_lag).map_or(String::new(), |lag| {
        format!("; {name} {bound}{}", exact(lag))
    })
}

pub fn details(sender: &Sender, notice: &Notice) -> Details {
    let (incident, is_open) = (&notice.incident, notice.event != Event::Resolved);
    // The headline has said that.
    let evidence = (incident
        .evidence
        .rsplit_once("; its oldest record has waited "))
    .filter(|_| wait(incident).is_some())
    .map_or(&*incident.evidence, |(rest, _)| rest);
    let mut sentences = Vec::from_iter(is_open.then(|| evidence.to_owned()));
    let clock = |at| format!("{} UTC", Clock(notice.at).at(at));
    let silenced = incident.silenced.iter().filter(|_| is_open);
    sentences.extend(silenced.map(|it| format!("It was {}", it.words(clock))));
    sentences.extend(incident.cause());
    let mut commands = Vec::new();
    if is_open && !notice.is_sample() {
        let (advice, next) = incident.remedy().unwrap_or_else(|| {
            let group = incident
                .group
                .iter()
                .map(|id| ("--group", id.as_str().to_owned()));
            let why = Step::command_line("why", &Vec::from_iter(group), &sender.flags);
            let advice = match incident.group {
                Some(_) => "no cause was found; see what was ruled out",
                None if incident.blindness == Blindness::Replaced => "if the new cluster is the right one, restart lagtop; until then, nothing is watched",
                None if incident.blindness == Blindness::Withheld => "check lagtop's rights and flags; until then, trouble may go untold",
                None => "check the brokers and the way to them; until then, trouble may go untold",
            };
            (advice.to_owned(), Vec::from_iter(why))
        });
        sentences.push(format!("Next: {advice}"));
        commands.extend(next.into_iter().take(MAX_COMMANDS));
    }
    Details {
        sentences,
        commands,
    }
}
