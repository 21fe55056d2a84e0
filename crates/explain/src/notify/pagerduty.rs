//! Notices as events for PagerDuty's Events API, version 2.

use hyper::Uri;
use lagtop_common::{format::checksum, model::text::printable};
use secrecy::SecretString;
use serde_json::{Value, json};

use super::{
    message::{Event, Notice, Sender, severity},
    words,
};

/// Of a name. With the checksum and the rest, a `dedup_key` stays within its 255 characters.
const MAX_NAME_BYTES: usize = 200;

/// What a bare routing key stands for.
pub fn url(key_or_url: &str) -> String {
    match key_or_url {
        url if url.contains("://") => url.to_owned(),
        key => format!("https://events.pagerduty.com/integration/{key}/enqueue"),
    }
}

/// The endpoint for events at that host, and the routing key. An error is the rest of a sentence about the URL.
pub fn split(url: &Uri) -> Result<(Uri, SecretString), &'static str> {
    let lacking = "needs a routing key, as in https://events.pagerduty.com/integration/KEY/enqueue";
    let in_path = url.path().strip_prefix("/integration/");
    let mut query = url.query().unwrap_or_default().split('&');
    let key = (in_path.and_then(|rest| rest.split('/').next()))
        .or_else(|| query.find_map(|pair| pair.strip_prefix("routing_key=")))
        .filter(|key| !key.is_empty() && key.bytes().all(|it| it.is_ascii_alphanumeric()));
    let mut parts = url.clone().into_parts();
    parts.path_and_query = "/v2/enqueue".parse().ok();
    Ok((
        Uri::from_parts(parts).or(Err(lacking))?,
        key.ok_or(lacking)?.into(),
    ))
}

/// A trigger on an open alert only adds to its log and wakes nobody. So a worse grade is a new alert, which replaces the old.
pub fn events(sender: &Sender, notice: &Notice, key: &str) -> Vec<Value> {
    let incident = &notice.incident;
    let event = |action: &str, grade: &str| {
        let name = format!("{}/{}", sender.cluster, incident.id);
        let (sum, name) = (checksum(&[name.as_bytes()]), printable(&name));
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        json!({"routing_key": key, "event_action": action, "dedup_key": format!("{name}/{grade}/{sum:08x}")})
    };
    if notice.event == Event::Resolved {
        return vec![event("resolve", &notice.told_as)];
    }
    let message = words::message(sender, &[notice], 1);
    let mut trigger = event("trigger", &notice.told_as);
    trigger["client"] = "lagtop".into();
    trigger["payload"] = json!({
        "summary": message.lines[0],
        "source": words::clipped(&sender.cluster),
        "severity": if notice.is_sample() { "info" } else { severity(&notice.told_as) },
        "timestamp": incident.began.at.to_string(),
        "class": incident.name(),
        "custom_details": {"details": message.lines[1..], "commands": message.commands},
    });
    if let Some(group) = &incident.group {
        trigger["payload"]["component"] = words::clipped(group).into();
    }
    let over = (notice.was.as_ref()).or(notice.is_sample().then_some(&notice.told_as));
    let resolve = over.map(|grade| event("resolve", grade));
    [trigger].into_iter().chain(resolve).collect()
}
