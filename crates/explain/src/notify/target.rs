//! One attempt to hand notices over: to standard output, to a URL or to a command.

use std::{
    io::{self, Write},
    process::Stdio,
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use hyper::{Request, Uri, header};
use lagtop_client::{
    cluster::Tls,
    http::{Http, place},
};
use lagtop_common::model::human::span;
use percent_encoding::percent_decode_str;
use rustix::process::{Pid, Signal, kill_process_group};
use secrecy::{ExposeSecret, SecretString};
use tokio::{io::AsyncWriteExt, process::Command, task::spawn_blocking, time::timeout};

use super::{
    format::Format,
    message::{Notice, Sender},
    pagerduty, reply, words,
};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
/// A receiver that is slow to answer has mostly taken the message, and would show each repeat.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(90);
/// Express, behind many receivers, refuses more than 100 KiB.
pub const MAX_BODY_BYTES: usize = 96 << 10;

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Lines {
    #[default]
    Text,
    /// A webhook's body on each line
    Json,
}

pub enum Target {
    Output(Lines),
    Post(Box<Endpoint>),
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
    /// It will take nothing until someone mends it.
    GiveUp,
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
            Self::Post(it) => Some(place(&it.url)),
            Self::Output(_) | Self::Command(_) => None,
        }
    }

    /// Whether each send may disturb a person. The others take any number of notices as they are.
    pub fn is_for_people(&self) -> bool {
        match self {
            Self::Post(it) => it.format.is_for_people(),
            Self::Command(_) => true,
            Self::Output(_) => false,
        }
    }

    pub fn is_alertmanager(&self) -> bool {
        matches!(self, Self::Post(it) if it.format == Format::Alertmanager)
    }

    /// How many of these, from the first on, go into one message.
    pub fn fitting(&self, sender: &Sender, notices: &[Notice]) -> usize {
        let format = match self {
            Self::Post(it) if it.format == Format::PagerDuty => return 1,
            Self::Post(it) => it.format,
            Self::Output(_) | Self::Command(_) => return notices.len(),
        };
        let size = |count: usize| format.bodies(sender, &notices[..count], "").concat().len();
        let mut count = notices.len();
        while count > 1 && size(count) > MAX_BODY_BYTES {
            count = count.div_ceil(2);
        }
        count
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
            Self::Post(it) => {
                for body in it.format.bodies(sender, notices, it.key.expose_secret()) {
                    it.post(body).await?;
                }
                Ok(())
            }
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

/// Kills a command with all that it started, also when `watch` ends in mid-attempt.
struct Running(Option<Pid>);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.map(|group| kill_process_group(group, Signal::KILL));
    }
}

async fn run(line: &str, body: &[u8]) -> Result<(), String> {
    let failed = |error| format!("could not be run: {error}");
    let mut command = Command::new("sh");
    command.args(["-c", line]).process_group(0);
    // Standard output is for incidents alone.
    command.stdin(Stdio::piped()).stdout(io::stderr());
    let mut child = command.spawn().map_err(failed)?;
    let mut running = Running(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let input = child.stdin.take();
    let feed = async move {
        // A command need not read it.
        let _ = input?.write_all(body).await;
        Some(())
    };
    let ended = timeout(COMMAND_TIMEOUT, async {
        tokio::join!(feed, child.wait()).1
    });
    let Ok(status) = ended.await else {
        return Err(format!("did not end within {}", span(COMMAND_TIMEOUT)));
    };
    running.0 = None;
    match status.map_err(failed)? {
        status if status.success() => Ok(()),
        status => Err(format!("failed ({status})")),
    }
}

pub struct Endpoint {
    url: Uri,
    format: Format,
    /// PagerDuty's routing key.
    key: SecretString,
    http: Http,
}

impl Endpoint {
    /// An error is the rest of a sentence about the URL, and does not repeat it.
    pub fn new(url: &str, format: Option<Format>) -> Result<Self, String> {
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
        let http = Http::new(tls.config()).waiting(ANSWER_TIMEOUT);
        let format = format.unwrap_or_else(|| Format::of(&url));
        let (url, key) = match format {
            Format::PagerDuty => pagerduty::split(&url)?,
            // Otherwise it answers 204 also for a message that it then loses.
            Format::Discord if !url.query().is_some_and(|it| it.contains("wait=")) => {
                let join = if url.query().is_some() { '&' } else { '?' };
                (
                    format!("{url}{join}wait=true").parse().unwrap_or(url),
                    SecretString::default(),
                )
            }
            _ => (url, SecretString::default()),
        };
        Ok(Self {
            url,
            format,
            key,
            http,
        })
    }

    async fn post(&self, body: Vec<u8>) -> Result<(), Failure> {
        let mut request =
            Request::post(&self.url).header(header::CONTENT_TYPE, self.format.content_type());
        if let Some((login, _)) = (self.url.authority()).and_then(|it| it.as_str().rsplit_once('@'))
        {
            let login = STANDARD.encode(Vec::from_iter(percent_decode_str(login)));
            request = request.header(header::AUTHORIZATION, format!("Basic {login}"));
        }
        let reply = self.http.send(request, body.into()).await?;
        reply::judge(&self.url, &reply)
    }
}
