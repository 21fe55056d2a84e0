//! Where AWS credentials come from. What takes a request to AWS (SSO, roles, an instance's own) is left to the AWS CLI.

use std::time::Duration;

use aws_credential_types::Credentials;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::process::Command;

use super::profile::{Profile, variable};
use crate::{
    common::model::Timestamp,
    watch::cluster::{
        ClusterError,
        remote::{
            security::renewed::Fetched,
            settings::{Jaas, Source, Values, keys, output_of},
        },
    },
};

const KEY_VARIABLES: [&str; 3] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
];
const KEY_SETTINGS: [&str; 3] = [
    "aws_access_key_id",
    "aws_secret_access_key",
    "aws_session_token",
];
/// The keys with which `awsRoleArn` is assumed.
const ROLE_KEY_OPTIONS: [&str; 3] = [
    "awsRoleAccessKeyId",
    "awsRoleSecretAccessKey",
    "awsRoleSessionToken",
];
/// A profile with one of these is someone else than its keys say.
const INDIRECT_SETTINGS: [&str; 3] = ["role_arn", "sso_session", "sso_start_url"];

type Outcome = Result<(Credentials, Option<Duration>), String>;

pub struct Sources {
    given: Option<Source>,
    /// With the options of AWS's own login module.
    jaas: Jaas,
}

impl Sources {
    pub fn new(values: &Values, jaas: &Jaas) -> Self {
        Self {
            given: values.deferred(keys::AWS_CREDENTIALS).cloned(),
            jaas: jaas.clone(),
        }
    }

    pub fn profile(&self) -> Option<&str> {
        self.jaas.option("awsProfileName")
    }

    pub async fn fetch(&self) -> Fetched<Credentials> {
        self.first_that_is_set()
            .await
            .map_err(ClusterError::settings)
    }

    /// One that fails does not yield to the next, which would log in as someone else.
    async fn first_that_is_set(&self) -> Outcome {
        let failed = |source: &str, why| format!("cannot get AWS credentials from {source}: {why}");
        if let Some(given) = &self.given {
            let printed = given.resolve(keys::AWS_CREDENTIALS).await?;
            return parse(printed).map_err(|why| failed(keys::AWS_CREDENTIALS, why));
        }
        if let Some(role) = self.jaas.option("awsRoleArn") {
            return run(self.assume(role)).await.map_err(|why| {
                let advice = "it needs a login that may assume awsRoleArn";
                failed("the AWS CLI", format!("{why}; {advice}"))
            });
        }
        if let Some(credentials) = lasting(KEY_VARIABLES.map(variable))
            && self.profile().is_none()
        {
            return Ok((credentials, None));
        }
        let profile = Profile::read(self.profile()).map_err(|why| failed("their files", why))?;
        if (INDIRECT_SETTINGS.iter()).all(|setting| profile.get(setting).is_none()) {
            if let Some(credentials) = lasting(KEY_SETTINGS.map(|key| profile.get(key))) {
                return Ok((credentials, None));
            }
            if let Some(line) = profile.get("credential_process") {
                let mut shell = Command::new("sh");
                shell.args(["-c", &line]);
                let source = format!("the credential_process of profile {:?}", profile.name);
                return run(shell).await.map_err(|why| failed(&source, why));
            }
        }
        let export = self.cli("configure export-credentials --format process");
        run(export).await.map_err(|why| {
            let advice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
                or with version 2.9 or later run aws configure or aws sso login";
            failed("the AWS CLI", format!("{why}; {advice}"))
        })
    }

    fn cli(&self, words: &str) -> Command {
        let mut command = Command::new("aws");
        command.args(words.split(' '));
        command.args(self.profile().map(|name| format!("--profile={name}")));
        command
    }

    fn assume(&self, role: &str) -> Command {
        let option = |name| self.jaas.option(name);
        let mut command = self.cli("sts assume-role --query Credentials --output json");
        for (flag, value) in [
            ("role-arn", Some(role)),
            (
                "role-session-name",
                option("awsRoleSessionName").or(Some("lagtop")),
            ),
            ("external-id", option("awsRoleExternalId")),
            ("region", option("awsStsRegion")),
        ] {
            command.args(value.map(|value| format!("--{flag}={value}")));
        }
        if let keys @ [Some(_), Some(_), _] = ROLE_KEY_OPTIONS.map(option) {
            for (name, value) in KEY_VARIABLES.into_iter().zip(keys) {
                match value {
                    Some(value) => command.env(name, value),
                    None => command.env_remove(name),
                };
            }
        }
        command
    }
}

fn lasting([id, secret, token]: [Option<String>; 3]) -> Option<Credentials> {
    Some(Credentials::new(id?, secret?, token, None, "lagtop"))
}

async fn run(command: Command) -> Outcome {
    parse(output_of(command).await?.into())
}

/// What a `credential_process` prints.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Printed {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<jiff::Timestamp>,
}

fn parse(output: SecretString) -> Outcome {
    // The parser's own words may quote a key.
    let printed: Printed = serde_json::from_str(output.expose_secret()).map_err(
        |_| "it must give JSON with AccessKeyId and SecretAccessKey, as a credential_process does",
    )?;
    let left = |end: jiff::Timestamp| Timestamp(end.as_millisecond()).since(Timestamp::now());
    let lifetime = printed.expiration.map(left);
    if lifetime == Some(Duration::ZERO) {
        return Err("they have expired, or this machine's clock is wrong".into());
    }
    let (id, secret) = (printed.access_key_id, printed.secret_access_key);
    let token = printed.session_token.filter(|token| !token.is_empty());
    Ok((
        Credentials::new(id, secret, token, None, "lagtop"),
        lifetime,
    ))
}
