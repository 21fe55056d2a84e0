//! Turns routes into receivers. Routes that lead to the same place share one, which is told once.

use std::{sync::Arc, time::Duration};

use lagtop_client::cluster::Source;
use lagtop_common::format::checksum;
use lagtop_watch::monitor::Incident;
use secrecy::{ExposeSecret, SecretString};
use tokio::{sync::OnceCell, time::timeout};

use super::{
    Lines, Route, alertmanager,
    format::Format,
    message::{Notice, Sender},
    pagerduty,
    routes::{Destination, Interest},
    target::{Endpoint, Target},
};

pub(super) const OUTPUT_KEY: &str = "output";
/// A start waits so long for a command that prints a URL.
const FETCH_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Receiver {
    /// For people and metrics. It holds no secret.
    pub name: String,
    /// Finds its queue after a restart, whatever has become of the other routes.
    pub(super) key: String,
    /// Stands for the command that prints its URL. It is the `key` too, if that failed at the start.
    pub(super) fetcher: Option<String>,
    target: Arc<OnceCell<Target>>,
    to: Option<Destination>,
    interests: Vec<Interest>,
}

impl Receiver {
    pub fn standard_output(lines: Lines) -> Self {
        Self {
            name: "standard output".to_owned(),
            key: OUTPUT_KEY.to_owned(),
            fetcher: None,
            target: Arc::new(Target::Output(lines).into()),
            to: None,
            interests: vec![Interest::default()],
        }
    }

    pub(super) fn wants(&self, incident: &Incident) -> bool {
        (self.interests.iter()).any(|it| it.covers(incident.group.as_ref(), incident.name()))
    }

    /// Fetches its URL, if that has not succeeded yet. An error is the rest of a sentence about the receiver.
    pub(super) async fn target(&self) -> Result<&Target, String> {
        let fetch = async || {
            let to = self.to.as_ref().ok_or("it has no route")?;
            to.target(to.fetch().await?.expose_secret().trim())
        };
        let target = self.target.get_or_try_init(fetch).await;
        target.map_err(|why: String| format!("cannot be reached: {why}"))
    }

    /// One attempt, past the queue. An error is the rest of a sentence about the receiver.
    pub async fn try_once(&self, sender: &Sender, notice: Notice) -> Result<(), String> {
        let sent = self.target().await?.send(sender, &[notice]).await;
        sent.map_err(|failure| failure.why)
    }
}

impl Destination {
    async fn fetch(&self) -> Result<SecretString, String> {
        self.source
            .resolve(&format!("a route's {}", self.kind))
            .await
    }

    fn key(&self, text: &str) -> String {
        format!("{}-{:08x}", self.kind, checksum(&[text.as_bytes()]))
    }

    fn target(&self, text: &str) -> Result<Target, String> {
        let url = match self.format {
            _ if self.kind == "command" => return Ok(Target::Command(text.into())),
            Some(Format::Alertmanager) => alertmanager::url(text),
            Some(Format::PagerDuty) => pagerduty::url(text),
            _ => text.to_owned(),
        };
        let endpoint = Endpoint::new(&url, self.format);
        (endpoint.map(Box::new).map(Target::Post))
            .map_err(|why| format!("the {} URL {why}", self.kind))
    }
}

/// Fetches the secrets, and connects to nothing. If it `may_wait`, a command that fails is left for later.
pub async fn receivers<'a>(
    routes: impl IntoIterator<Item = &'a Route>,
    may_wait: bool,
) -> Result<Vec<Receiver>, String> {
    let mut all = Vec::<Receiver>::new();
    for Route { to, interest, .. } in routes {
        let fetcher = match &to.source {
            Source::Command(line) => Some(to.key(line)),
            Source::Text(_) | Source::Env(_) => None,
        };
        let secret = if may_wait && fetcher.is_some() {
            timeout(FETCH_PATIENCE, to.fetch())
                .await
                .ok()
                .and_then(Result::ok)
        } else {
            Some(to.fetch().await?)
        };
        let text = secret.as_ref().map(|it| it.expose_secret().trim());
        let key = text
            .map(|it| to.key(it))
            .or(fetcher.clone())
            .unwrap_or_default();
        if let Some(same) = all.iter_mut().find(|it| it.key == key) {
            same.interests.push(interest.clone());
            continue;
        }
        let target = text.map(|it| to.target(it)).transpose()?;
        let place = target.as_ref().and_then(Target::place);
        let plain = place.map_or(to.kind.to_owned(), |place| format!("{} {place}", to.kind));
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
            fetcher,
            target: Arc::new(OnceCell::new_with(target)),
            to: Some(to.clone()),
            interests: vec![interest.clone()],
        });
    }
    Ok(all)
}
