//! One attempt to hand notices over: to standard output, to a URL or to a command.

use std::{
    io::{self, Write},
    process::Stdio,
    time::{Duration, SystemTime},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use hyper::{HeaderMap, Request, StatusCode, Uri, header};
use percent_encoding::percent_decode_str;
use rustix::process::{Pid, Signal, kill_process_group};
use secrecy::{ExposeSecret, SecretString};
use tokio::{io::AsyncWriteExt, process::Command, task::spawn_blocking, time::timeout};

use super::{
    alertmanager,
    message::{Notice, Sender},
    words,
};
use crate::{
    common::model::human::span,
    watch::{
        cluster::Tls,
        http::{Http, place},
    },
};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Lines {
    #[default]
    Text,
    /// A webhook's body on each line
    Json,
}

pub enum Target {
    Output(Lines),
    Webhook(Endpoint),
    Alertmanager(Endpoint),
    Command(SecretString),
}

pub struct Failure {
    /// The rest of a sentence about the receiver.
    pub why: String,
    pub remedy: Remedy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Not before this time has passed.
    Retry(Duration),
    /// The receiver objects to this very message, which must not hold up the later ones.
    Drop,
    /// Whoever read standard output has seen enough.
    Stop,
}

impl From<String> for Failure {
    fn from(why: String) -> Self {
        let remedy = Remedy::Retry(Duration::ZERO);
        Self { why, remedy }
    }
}

impl Target {
    pub fn place(&self) -> Option<String> {
        match self {
            Self::Webhook(it) | Self::Alertmanager(it) => Some(place(&it.url)),
            Self::Output(_) | Self::Command(_) => None,
        }
    }

    /// Whether each send may disturb a person. The others take any number of notices as they are.
    pub fn is_for_people(&self) -> bool {
        matches!(self, Self::Webhook(_) | Self::Command(_))
    }

    /// The notices are at least one, and all of one event.
    pub async fn send(&self, sender: &Sender, notices: &[Notice]) -> Result<(), Failure> {
        match self {
            Self::Output(form) => {
                let line = |notice: &Notice| match form {
                    Lines::Text => words::line(sender, notice).into_bytes(),
                    Lines::Json => sender.body(std::slice::from_ref(notice)),
                };
                print(notices.iter().flat_map(line).collect()).await
            }
            Self::Webhook(it) => it.post(sender.body(notices)).await,
            Self::Alertmanager(it) => it.post(alertmanager::body(sender, notices)).await,
            Self::Command(line) => Ok(run(line.expose_secret(), &sender.body(notices)).await?),
        }
    }
}

async fn print(lines: Vec<u8>) -> Result<(), Failure> {
    let printed = spawn_blocking(move || io::stdout().write_all(&lines)).await;
    printed
        .unwrap_or_else(|error| Err(error.into()))
        .map_err(|error| Failure {
            why: format!("cannot be written: {error}"),
            remedy: match error.kind() {
                io::ErrorKind::BrokenPipe => Remedy::Stop,
                _ => Remedy::Retry(Duration::ZERO),
            },
        })
}

async fn run(line: &str, body: &[u8]) -> Result<(), String> {
    let failed = |error| format!("could not be run: {error}");
    let mut command = Command::new("sh");
    command.args(["-c", line]).process_group(0);
    // Standard output is for incidents alone.
    command.stdin(Stdio::piped()).stdout(io::stderr());
    let mut child = command.spawn().map_err(failed)?;
    let (group, input) = (child.id(), child.stdin.take());
    let feed = async move {
        // A command need not read it.
        let _ = input?.write_all(body).await;
        Some(())
    };
    let ended = timeout(COMMAND_TIMEOUT, async {
        tokio::join!(feed, child.wait()).1
    });
    let Ok(status) = ended.await else {
        let group = group.and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let _ = group.map(|group| kill_process_group(group, Signal::KILL));
        return Err(format!("did not end within {}", span(COMMAND_TIMEOUT)));
    };
    match status.map_err(failed)? {
        status if status.success() => Ok(()),
        status => Err(format!("failed ({status})")),
    }
}

pub struct Endpoint {
    url: Uri,
    http: Http,
}

impl Endpoint {
    /// An error is the rest of a sentence about the URL, and does not repeat it.
    pub fn new(url: &str) -> Result<Self, String> {
        let url = url.parse::<Uri>().ok();
        let url = url.filter(|url| url.host().is_some_and(|host| !host.is_empty()));
        let url = url.ok_or("is not valid; write it like https://host/path")?;
        let tls = match url.scheme_str() {
            Some("http") => Tls::trusting_nobody()?,
            Some("https") => Tls::for_https(None, None).map_err(|_| {
                "cannot be checked: this system has no certificate authorities; install them, or set SSL_CERT_FILE"
            })?,
            _ => return Err("must start with https:// or http://".into()),
        };
        let http = Http::new(tls.config());
        Ok(Self { url, http })
    }

    async fn post(&self, body: Vec<u8>) -> Result<(), Failure> {
        let mut request = Request::post(&self.url).header(header::CONTENT_TYPE, "application/json");
        if let Some((login, _)) = (self.url.authority()).and_then(|it| it.as_str().rsplit_once('@'))
        {
            let login = STANDARD.encode(Vec::from_iter(percent_decode_str(login)));
            request = request.header(header::AUTHORIZATION, format!("Basic {login}"));
        }
        let reply = self.http.send(request, body.into()).await?;
        let remedy = match reply.status() {
            status if status.is_success() => return Ok(()),
            StatusCode::BAD_REQUEST
            | StatusCode::PAYLOAD_TOO_LARGE
            | StatusCode::UNPROCESSABLE_ENTITY => Remedy::Drop,
            _ => Remedy::Retry(retry_after(reply.headers()).unwrap_or_default()),
        };
        // Not its body, which may repeat the URL.
        let why = format!("answered {}", reply.status());
        Err(Failure { why, remedy })
    }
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
