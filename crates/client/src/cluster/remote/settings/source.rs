//! Where a setting's value comes from: the file itself, the environment or a command.
//!
//! Errors name the setting, never its value or its command line, which may hold a secret.

use std::{fmt, process::Stdio, time::Duration};

use lagtop_common::model::{human, text::printable};
use secrecy::SecretString;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
};

use crate::document::without_urls;

/// Long enough to unlock a password manager.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

#[derive(Clone, PartialEq, Eq)]
pub enum Source {
    Text(String),
    Env(String),
    Command(String),
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

impl Source {
    pub async fn resolve(&self, setting: &str) -> Result<SecretString, String> {
        let value = match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Env(name) => variable(name),
            Self::Command(line) => {
                let mut shell = Command::new("sh");
                shell.args(["-c", line]);
                output_of(shell).await
            }
        };
        value
            .map(SecretString::from)
            .map_err(|why| format!("cannot get {setting}: {why}"))
    }
}

pub fn variable(name: &str) -> Result<String, String> {
    // Anything else may be the secret itself, written where its variable's name belongs.
    let is_name = name
        .bytes()
        .all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == b'_');
    std::env::var(name).map_err(|_| {
        if is_name {
            format!("the environment variable {name} is not set")
        } else {
            "its environment variable is not set; `env` takes a variable's name, not its value"
                .to_owned()
        }
    })
}

/// An error speaks of "its command".
pub async fn output_of(command: Command) -> Result<String, String> {
    let output = tokio::time::timeout(COMMAND_TIMEOUT, run(command)).await;
    output.map_err(|_| {
        format!(
            "its command did not end within {}",
            human::span(COMMAND_TIMEOUT)
        )
    })?
}

async fn run(mut command: Command) -> Result<String, String> {
    let failed = |error: std::io::Error| match error.kind() {
        std::io::ErrorKind::NotFound => "its command was not found on the PATH".to_owned(),
        _ => format!("its command could not be run: {error}"),
    };
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(failed)?;
    let (stdout, stderr) = (capture(child.stdout.take()), capture(child.stderr.take()));
    let (stdout, stderr, status) =
        tokio::try_join!(stdout, stderr, child.wait()).map_err(failed)?;
    // The shell would repeat the command's first word, which may be the secret itself.
    if let Some(126 | 127) = status.code() {
        return Err(format!(
            "its command was not found, or cannot be run ({status})"
        ));
    } else if !status.success() {
        let last_words = stderr
            .lines()
            .last()
            .map(|line| format!(": {}", printable(&without_urls(line, |_| true))));
        return Err(format!(
            "its command failed ({status}){}",
            last_words.unwrap_or_default()
        ));
    }
    match stdout.trim_end_matches(['\r', '\n']) {
        "" => Err("its command printed nothing".into()),
        value => Ok(value.to_owned()),
    }
}

async fn capture(pipe: Option<impl AsyncRead + Unpin>) -> std::io::Result<String> {
    let mut output = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await?;
    }
    Ok(String::from_utf8_lossy(&output).into_owned())
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[tokio::test]
    async fn a_command_gives_its_output_without_the_line_end() {
        let secret = Source::Command("echo ' two words'".into())
            .resolve("x")
            .await;
        assert_eq!(secret.unwrap().expose_secret(), " two words");
    }

    #[tokio::test]
    async fn a_failure_names_the_setting_and_the_cause_but_no_secret() {
        for (source, cause) in [
            (
                Source::Command("echo hunter2; echo locked >&2; exit 3".into()),
                "3): locked",
            ),
            (Source::Command("true hunter2".into()), "printed nothing"),
            (Source::Command("https://host/hunter2".into()), "not found"),
            (
                Source::Command("echo no https://host/hunter2 >&2; false".into()),
                "no https://…",
            ),
            (Source::Env("https://host/hunter2".into()), "not its value"),
            (Source::Command("yes hunter2".into()), "failed"),
            (
                Source::Env("LAGTOP_NEVER_SET".into()),
                "LAGTOP_NEVER_SET is not set",
            ),
        ] {
            let error = source.resolve("sasl.password").await.unwrap_err();
            assert!(
                error.contains("sasl.password") && error.contains(cause),
                "{error}"
            );
            assert!(!error.contains("hunter2"));
        }
    }
}
