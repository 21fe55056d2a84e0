//! Turns routes into receivers. Routes that lead to the same place share one, which is told once.

use std::sync::Arc;

use secrecy::ExposeSecret;

use super::{
    Lines, Route, alertmanager,
    message::{Notice, Sender},
    routes::{Destination, Interest},
    target::{Endpoint, Target},
};
use crate::{common::format::checksum, watch::monitor::Incident};

#[derive(Clone)]
pub struct Receiver {
    /// For people and metrics. It holds no secret.
    pub name: String,
    /// Finds its queue after a restart, whatever has become of the other routes.
    pub(super) key: String,
    pub(super) target: Arc<Target>,
    interests: Vec<Interest>,
}

impl Receiver {
    pub fn standard_output(lines: Lines) -> Self {
        Self {
            name: "standard output".to_owned(),
            key: "output".to_owned(),
            target: Arc::new(Target::Output(lines)),
            interests: vec![Interest::default()],
        }
    }

    pub(super) fn wants(&self, incident: &Incident, verdict: &str) -> bool {
        (self.interests.iter()).any(|it| it.covers(incident.group.as_ref(), verdict))
    }

    /// One attempt, past the queue. An error is the rest of a sentence about the receiver.
    pub async fn try_once(&self, sender: &Sender, notice: Notice) -> Result<(), String> {
        let sent = self.target.send(sender, &[notice]).await;
        sent.map_err(|failure| failure.why)
    }
}

/// Fetches the secrets, and connects to nothing.
pub async fn receivers<'a>(
    routes: impl IntoIterator<Item = &'a Route>,
) -> Result<Vec<Receiver>, String> {
    let mut all = Vec::<Receiver>::new();
    for route in routes {
        let (kind, source) = match &route.to {
            Destination::Webhook(source) => ("webhook", source),
            Destination::Alertmanager(source) => ("alertmanager", source),
            Destination::Command(source) => ("command", source),
        };
        let secret = source.resolve(&format!("a route's {kind}")).await?;
        let text = secret.expose_secret().trim();
        let key = format!("{kind}-{:08x}", checksum(&[text.as_bytes()]));
        if let Some(same) = all.iter_mut().find(|it| it.key == key) {
            same.interests.push(route.interest.clone());
            continue;
        }
        let endpoint =
            |url: &str| Endpoint::new(url).map_err(|why| format!("the {kind} URL {why}"));
        let target = match route.to {
            Destination::Webhook(_) => Target::Webhook(endpoint(text)?),
            Destination::Alertmanager(_) => {
                Target::Alertmanager(endpoint(&alertmanager::url(text))?)
            }
            Destination::Command(_) => Target::Command(text.into()),
        };
        let plain = target
            .place()
            .map_or(kind.to_owned(), |place| format!("{kind} {place}"));
        let mut name = plain.clone();
        for number in 2.. {
            if all.iter().all(|it| it.name != name) {
                break;
            }
            name = format!("{plain} ({number})");
        }
        all.push(Receiver {
            name,
            key,
            target: Arc::new(target),
            interests: vec![route.interest.clone()],
        });
    }
    Ok(all)
}
