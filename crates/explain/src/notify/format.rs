//! What each service wants to be posted, and which service a URL belongs to.

use hyper::Uri;
use serde::Deserialize;
use serde_json::json;

use super::{
    alertmanager,
    message::{Notice, Sender, by_urgency},
    pagerduty,
    words::{self, MAX_NAMED, Message},
};
use crate::report::history::json_line;

/// Of a chat message's text, in bytes: Slack cuts at 40,000, and Google Chat refuses 32,000. Teams refuses
/// 28 KB, and counts UTF-16 and the card around the text.
const MAX_TEXT_BYTES: usize = 9_000;
const MAX_DISCORD_BYTES: usize = 2_000;
/// Discord's flag that keeps a URL from unfolding into a preview.
const SUPPRESS_EMBEDS: u32 = 1 << 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// lagtop's own, whose `text` Mattermost shows.
    Json,
    Slack,
    Teams,
    Discord,
    GoogleChat,
    #[serde(rename = "pagerduty")]
    PagerDuty,
    #[serde(skip)]
    Alertmanager,
}

impl Format {
    pub fn of(url: &Uri) -> Self {
        let host = url.host().unwrap_or_default().to_ascii_lowercase();
        let is_under = |domains: &[&str]| {
            let mut rests = domains.iter().filter_map(|it| host.strip_suffix(it));
            rests.any(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        let path = url.path().trim_end_matches('/');
        if is_under(&["events.pagerduty.com", "events.eu.pagerduty.com"]) {
            Self::PagerDuty
        } else if is_under(&["chat.googleapis.com"]) {
            Self::GoogleChat
        } else if is_under(&[
            "webhook.office.com",
            "logic.azure.com",
            "api.powerplatform.com",
        ]) {
            Self::Teams
        } else if is_under(&["discord.com", "discordapp.com"]) {
            // It also takes Slack's form, under this path.
            if path.ends_with("/slack") {
                Self::Slack
            } else {
                Self::Discord
            }
        } else if is_under(&["hooks.slack.com"]) && path.starts_with("/services/") {
            // Its other paths are workflows, which pick their variables from any JSON.
            Self::Slack
        } else {
            Self::Json
        }
    }

    /// Whether a message is read by people, who want a storm as one. The others track each incident.
    pub fn is_for_people(self) -> bool {
        !matches!(self, Self::PagerDuty | Self::Alertmanager)
    }

    pub fn content_type(self) -> &'static str {
        match self {
            Self::Teams | Self::GoogleChat => "application/json; charset=UTF-8",
            _ => "application/json",
        }
    }

    /// The requests that tell of these notices, in order. Only PagerDuty needs more than one, and a `key`.
    pub fn bodies(self, sender: &Sender, notices: &[Notice], key: &str) -> Vec<Vec<u8>> {
        let fitted = |escape, max_bytes| fit(sender, notices, escape, max_bytes);
        let text = |escape, max_bytes| fitted(escape, max_bytes).markdown(escape);
        let body = match self {
            Self::Json => return vec![sender.body(notices)],
            Self::Alertmanager => return vec![alertmanager::body(sender, notices)],
            Self::PagerDuty => {
                let events = notices
                    .iter()
                    .flat_map(|it| pagerduty::events(sender, it, key));
                return events.map(|it| json_line(&it)).collect();
            }
            Self::Slack => json!({"text": text(words::for_slack, MAX_TEXT_BYTES)}),
            Self::GoogleChat => json!({"text": text(for_google_chat, MAX_TEXT_BYTES)}),
            Self::Discord => json!({
                "content": text(for_discord, MAX_DISCORD_BYTES),
                "allowed_mentions": {"parse": []},
                "flags": SUPPRESS_EMBEDS,
            }),
            Self::Teams => card(&fitted(str::to_owned, MAX_TEXT_BYTES)),
        };
        vec![json_line(&body)]
    }
}

/// It names fewer of many, and then loses lines from the end.
fn fit(
    sender: &Sender,
    notices: &[Notice],
    escape: fn(&str) -> String,
    max_bytes: usize,
) -> Message {
    let notices = by_urgency(notices);
    let is_too_long = |message: &Message| message.markdown(escape).len() > max_bytes;
    let mut message = words::message(sender, &notices, MAX_NAMED);
    for named in (1..MAX_NAMED).rev() {
        if is_too_long(&message) {
            message = words::message(sender, &notices, named);
        }
    }
    while is_too_long(&message)
        && message
            .commands
            .pop()
            .or_else(|| message.lines.pop())
            .is_some()
    {}
    message
}

/// It reads `<users/all>` as a mention and `<url|text>` as a link, and has no escape for them.
fn for_google_chat(text: &str) -> String {
    words::replaced(
        text,
        &[("<", "‹"), (">", "›"), ("](", "]\u{200b}("), ("`", "'")],
    )
}

fn for_discord(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        escaped.extend("\\*_~`|[]<>#".contains(character).then_some('\\'));
        escaped.push(character);
    }
    escaped
}

/// An Adaptive Card, which workflows and the older connectors both take. A `TextRun` is never read as Markdown.
fn card(message: &Message) -> serde_json::Value {
    let block = |text: &String, weight: &str, font: &str| {
        let run = json!({"type": "TextRun", "text": text, "weight": weight, "fontType": font});
        json!({"type": "RichTextBlock", "spacing": "Small", "inlines": [run]})
    };
    let weights = std::iter::once("Bolder").chain(std::iter::repeat("Default"));
    let lines =
        (message.lines.iter().zip(weights)).map(|(it, weight)| block(it, weight, "Default"));
    let commands = message
        .commands
        .iter()
        .map(|it| block(it, "Default", "Monospace"));
    json!({
        "type": "message",
        "attachments": [{
            "contentType": "application/vnd.microsoft.card.adaptive",
            "contentUrl": null,
            "content": {
                "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
                "type": "AdaptiveCard",
                "version": "1.2",
                "body": Vec::from_iter(lines.chain(commands)),
            },
        }],
    })
}
