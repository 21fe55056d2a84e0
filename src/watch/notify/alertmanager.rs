//! Notices as alerts for Alertmanager's API, version 2.

use std::time::Duration;

use serde_json::json;

use super::{
    message::{Notice, Sender},
    words,
};
use crate::{
    common::model::{Timestamp, text::printable},
    watch::{
        lag::{Severity, Verdict},
        report::history::json_line,
    },
};

const PATH: &str = "/api/v2/alerts";
/// Alertmanager forgets its alerts when it restarts, so the open ones are sent again and again.
pub const REPEAT_EVERY: Duration = Duration::from_mins(1);
/// It resolves an alert that has run out, which must not happen just because lagtop is down for a while.
const LIFETIME: Duration = Duration::from_hours(24);
const SAMPLE_LIFETIME: Duration = Duration::from_mins(5);

pub fn url(given: &str) -> String {
    format!(
        "{}{PATH}",
        given.trim_end_matches('/').trim_end_matches(PATH)
    )
}

pub fn body(sender: &Sender, notices: &[Notice]) -> Vec<u8> {
    json_line(&Vec::from_iter(notices.iter().map(|it| alert(sender, it))))
}

/// Labels are an alert's identity, so they stay as they were when it opened.
fn alert(sender: &Sender, notice: &Notice) -> serde_json::Value {
    let (incident, now) = (&notice.incident, Timestamp::now());
    let is_critical =
        |it: &Verdict| it.name() == notice.opened_as && it.severity() == Severity::Critical;
    let mut labels = json!({
        "alertname": if incident.group.is_some() { "ConsumerGroupIncident" } else { "ClusterOutOfSight" },
        "cluster": printable(&sender.cluster),
        "verdict": notice.opened_as,
        "severity": if Verdict::ALL.iter().any(is_critical) { "critical" } else { "warning" },
    });
    if let Some(group) = &incident.group {
        labels["consumergroup"] = printable(group).into();
    }
    let lifetime = if notice.is_sample() {
        SAMPLE_LIFETIME
    } else {
        LIFETIME
    };
    let end = incident.end.map_or(now + lifetime, |end| end.at);
    // Its templates put annotations into chat messages as they are.
    let text = words::chat(sender, &[notice]);
    let (summary, description) = text.split_once('\n').unwrap_or((&text, ""));
    json!({
        "labels": labels,
        "annotations": {"summary": summary, "description": description},
        "startsAt": incident.began.at.min(end).to_string(),
        "endsAt": end.to_string(),
    })
}
