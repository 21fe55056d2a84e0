//! A notice, and the JSON that carries one or many.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use lagtop_common::model::Timestamp;
use lagtop_watch::{
    lag::{Began, Bound, Severity, Verdict},
    monitor::{Blindness, Incident, Origin},
};
use serde::{Deserialize, Serialize};

use super::words;
use crate::report::history::{IncidentJson, json_line};

const SAMPLE_ID: &str = "lagtop-test";
/// Trouble that began no longer ago than this is new.
const NEW_FOR: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Opened,
    Worsened,
    Resolved,
}

impl Event {
    pub fn name(self) -> &'static str {
        match self {
            Self::Opened => "opened",
            Self::Worsened => "worsened",
            Self::Resolved => "resolved",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub event: Event,
    pub at: Timestamp,
    /// The worst grade of which this receiver has been told, this notice included.
    #[serde(rename = "opened_as")]
    pub told_as: String,
    /// What that was before, if this notice changes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was: Option<String>,
    pub incident: Incident,
}

impl Notice {
    pub fn opening(incident: Incident, at: Timestamp) -> Self {
        Self {
            event: Event::Opened,
            at,
            told_as: incident.grade().to_owned(),
            was: None,
            incident,
        }
    }

    pub fn is_sample(&self) -> bool {
        self.incident.id == SAMPLE_ID
    }

    /// The most urgent sorts first. A group that has long been without members comes last, whatever its verdict and lag.
    pub fn urgency(&self) -> impl Ord + use<> {
        let it = &self.incident;
        let is_new = it.began.bound != Bound::AtLeast && self.at.since(it.began.at) <= NEW_FOR;
        let liveliness = u8::from(it.has_members) + u8::from(is_new);
        Reverse((it.group.is_none(), liveliness, it.verdict, it.peak_lag))
    }
}

pub fn by_urgency(notices: &[Notice]) -> Vec<&Notice> {
    let mut notices = Vec::from_iter(notices);
    notices.sort_by_key(|it| it.urgency());
    notices
}

/// Of an [`Incident::grade`], in Alertmanager's and PagerDuty's words.
pub fn severity(grade: &str) -> &'static str {
    let is_critical = (Verdict::ALL.iter())
        .any(|it| it.name() == grade && it.severity() == Severity::Critical)
        || (Blindness::ALL.iter()).any(|it| it.name() == grade && *it >= Blindness::Total);
    if is_critical { "critical" } else { "warning" }
}

/// For `watch --test`.
pub fn sample(now: Timestamp) -> Notice {
    let incident = Incident {
        id: SAMPLE_ID.to_owned(),
        group: Some(SAMPLE_ID.into()),
        verdict: Verdict::Stalled,
        began: Began::exactly(now),
        evidence: "this is a sample from lagtop watch --test, and nothing is wrong".to_owned(),
        origin: Origin::Announced,
        ..Incident::default()
    };
    Notice::opening(incident, now)
}

/// The cluster that notices are about.
#[derive(Clone, Default)]
pub struct Sender {
    pub cluster: String,
    /// Those that choose it on a command line.
    pub flags: Arc<[(&'static str, String)]>,
}

#[derive(Serialize)]
struct Body<'a> {
    event: Event,
    cluster: &'a str,
    #[serde(flatten)]
    incident: IncidentJson<'a>,
    text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    incidents: Vec<IncidentJson<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    test: bool,
}

impl Sender {
    /// One line. Of many notices, the most urgent stands for all, so that whatever reads one incident can read this.
    pub(super) fn body(&self, notices: &[Notice]) -> Vec<u8> {
        let notices = by_urgency(notices);
        let all = notices.iter().enumerate().filter(|_| notices.len() > 1);
        let all = all.map(|(place, it)| match IncidentJson::from(&it.incident) {
            whole if place < words::MAX_NAMED => whole,
            // Chat servers refuse a large body.
            whole => IncidentJson {
                causes: &[],
                ..whole
            },
        });
        json_line(&Body {
            event: notices[0].event,
            cluster: &self.cluster,
            incident: (&notices[0].incident).into(),
            text: words::chat(self, &notices),
            incidents: all.collect(),
            test: notices[0].is_sample(),
        })
    }
}
