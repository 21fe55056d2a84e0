//! Notices as alerts for Alertmanager's API, version 2.

use std::time::Duration;

use lagtop_common::model::{Timestamp, text::printable};
use serde_json::json;

use super::{
    message::{Notice, Sender, severity},
    words,
};
use crate::report::history::json_line;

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
    let mut alerts = Vec::new();
    for notice in notices {
        let present = alert(
            sender,
            notice,
            &notice.told_as,
            notice.incident.end.map(|end| end.at),
        );
        // Labels are an alert's identity, so a worse one takes the place of the old.
        let old = (notice.was.as_ref()).map(|was| alert(sender, notice, was, Some(notice.at)));
        alerts.extend(old.filter(|old| old["labels"] != present["labels"]));
        alerts.push(present);
    }
    json_line(&alerts)
}

fn alert(
    sender: &Sender,
    notice: &Notice,
    grade: &str,
    end: Option<Timestamp>,
) -> serde_json::Value {
    let (incident, now) = (&notice.incident, Timestamp::now());
    let mut labels = json!({
        "alertname": if incident.group.is_some() { "ConsumerGroupIncident" } else { "ClusterOutOfSight" },
        "cluster": printable(&sender.cluster),
        "verdict": if incident.group.is_some() { grade } else { incident.name() },
        "severity": severity(grade),
    });
    if let Some(group) = &incident.group {
        labels["consumergroup"] = printable(group).into();
    }
    let lifetime = if notice.is_sample() {
        SAMPLE_LIFETIME
    } else {
        LIFETIME
    };
    let end = end.unwrap_or(now + lifetime);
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
