//! What a receiver's answer means. Of its body only a code is ever shown, since the rest may repeat the URL.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use hyper::{HeaderMap, Response, StatusCode, Uri, header};

use super::target::{Failure, Remedy};

const MAX_CODE_BYTES: usize = 64;
/// Teams' connectors answer 200, and give the true status after these words.
const TEAMS_STATUS: &str = "returned HTTP error ";
const TEAMS_FAILURE: &str = "Webhook message delivery failed";

pub fn judge(url: &Uri, reply: &Response<Bytes>) -> Result<(), Failure> {
    let text = String::from_utf8_lossy(reply.body());
    let json: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    // Slack's are like `channel_is_archived`.
    let code = Some(json["error"].as_str().unwrap_or(text.trim())).filter(|it| {
        let is_code = it.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
        is_code && it.contains('_') && it.len() <= MAX_CODE_BYTES && !url.to_string().contains(*it)
    });
    // Discord's are numbers, and 10015 is a webhook that was deleted.
    let code = code.or((json["code"] == 10_015).then_some("unknown_webhook"));
    let mut status = reply.status();
    let mut why = format!("answered {status}");
    if status.is_success() {
        let inner =
            (text.split_once(TEAMS_STATUS)).and_then(|(_, rest)| rest.get(..3)?.parse().ok());
        if inner.is_none() && json["ok"] != false && !text.starts_with(TEAMS_FAILURE) {
            return Ok(());
        }
        why += ", but says that it failed";
        if let Some(inner) = inner {
            status = inner;
            why += &format!(" with {status}");
        }
    }
    why.extend(code.map(|code| format!(" ({code})")));
    let remedy = match status {
        StatusCode::BAD_REQUEST
        | StatusCode::PAYLOAD_TOO_LARGE
        | StatusCode::UNPROCESSABLE_ENTITY => Remedy::Drop,
        // Without a code, it may be a proxy whose server is being deployed.
        StatusCode::FORBIDDEN | StatusCode::NOT_FOUND | StatusCode::GONE if code.is_some() => {
            Remedy::GiveUp
        }
        _ => Remedy::Retry(retry_after(reply.headers()).unwrap_or_default()),
    };
    Err(Failure { why, remedy })
}

pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    let until = || {
        httpdate::parse_http_date(text)
            .ok()?
            .duration_since(SystemTime::now())
            .ok()
    };
    text.parse().ok().map(Duration::from_secs).or_else(until)
}
