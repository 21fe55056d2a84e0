//! Where AWS credentials come from, in the order of AWS's own plug-in. A pod or a task needs no other program;
//! SSO, a profile's role and an instance's own credentials are left to the AWS CLI.

use std::time::Duration;

use aws_credential_types::Credentials;
use hyper::Uri;
use lagtop_common::model::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::process::Command;

use super::{
    endpoints::{Sts, WEB_IDENTITY_FILE, ask_container, container_url},
    environment::Environment,
    profile::Profile,
};
use crate::cluster::{
    ClusterError,
    remote::{
        security::renewed::Fetched,
        settings::{Jaas, Source, Values, keys, output_of},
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
const AGENT: &str = "the container's agent";

pub type Outcome = Result<(Credentials, Option<Duration>), String>;

enum OwnSource<'a> {
    Keys(Credentials),
    /// The path of its token.
    WebIdentity(&'a str),
    Process {
        profile: String,
        line: String,
    },
    Container(Uri),
    Cli,
}

pub struct Sources {
    given: Option<Source>,
    /// With the options of AWS's own login module.
    jaas: Jaas,
    environment: Environment,
}

impl Sources {
    pub fn new(values: &Values, jaas: &Jaas, environment: Environment) -> Self {
        Self {
            given: values.deferred(keys::AWS_CREDENTIALS).cloned(),
            jaas: jaas.clone(),
            environment,
        }
    }

    pub fn region(&self) -> Result<Option<String>, String> {
        match self.environment.region() {
            Some(region) => Ok(Some(region.to_owned())),
            None => Ok(Profile::read(self.profile(), &self.environment)?.get("region")),
        }
    }

    /// From the first source that is set. One that fails does not yield to the next, which would log in as
    /// someone else. `region` is the cluster's.
    pub async fn fetch(&self, region: &str) -> Fetched<Credentials> {
        let own_region = self
            .jaas
            .option("awsStsRegion")
            .or(self.environment.region());
        let sts = Sts {
            environment: &self.environment,
            region: own_region.unwrap_or(region),
        };
        let fetched = match (&self.given, self.jaas.option("awsRoleArn")) {
            (Some(given), _) => {
                let printed = given.resolve(keys::AWS_CREDENTIALS).await;
                printed.and_then(|it| parse(it).map_err(failed(keys::AWS_CREDENTIALS)))
            }
            (None, Some(role)) if self.profile().is_none() => self.of_role(role, &sts).await,
            (None, _) => match self.own_source() {
                Ok(source) => self.ask(source, &sts).await,
                Err(why) => Err(why),
            },
        };
        fetched.map_err(ClusterError::settings)
    }

    fn profile(&self) -> Option<&str> {
        self.jaas.option("awsProfileName")
    }

    /// Who this process is, before any `awsRoleArn`.
    fn own_source(&self) -> Result<OwnSource<'_>, String> {
        let (environment, is_named) = (&self.environment, self.profile().is_some());
        if !is_named {
            if let Some(keys) =
                lasting(KEY_VARIABLES.map(|name| environment.get(name).map(str::to_owned)))
            {
                return Ok(OwnSource::Keys(keys));
            } else if let Some(token_file) = environment.get(WEB_IDENTITY_FILE) {
                return Ok(OwnSource::WebIdentity(token_file));
            }
        }
        let profile = Profile::read(self.profile(), environment).map_err(failed("their files"))?;
        if INDIRECT_SETTINGS
            .iter()
            .any(|setting| profile.get(setting).is_some())
        {
            Ok(OwnSource::Cli)
        } else if let Some(keys) = lasting(KEY_SETTINGS.map(|key| profile.get(key))) {
            Ok(OwnSource::Keys(keys))
        } else if let Some(line) = profile.get("credential_process") {
            Ok(OwnSource::Process {
                profile: profile.name,
                line,
            })
        } else if !is_named && let Some(url) = container_url(environment) {
            url.map(OwnSource::Container).map_err(failed(AGENT))
        } else {
            Ok(OwnSource::Cli)
        }
    }

    async fn ask(&self, source: OwnSource<'_>, sts: &Sts<'_>) -> Outcome {
        match source {
            OwnSource::Keys(keys) => Ok((keys, None)),
            OwnSource::WebIdentity(token_file) => sts
                .assume_with_web_identity(token_file)
                .await
                .map_err(failed("web identity")),
            OwnSource::Process { profile, line } => {
                let mut shell = Command::new("sh");
                shell.args(["-c", &line]);
                let source = format!("the credential_process of profile {profile:?}");
                run(shell).await.map_err(failed(&source))
            }
            OwnSource::Container(url) => ask_container(url, &self.environment)
                .await
                .map_err(failed(AGENT)),
            OwnSource::Cli => {
                let advice = "with version 2.9 or later run aws configure or aws sso login, \
                    or give the pod or the task a role, which needs no CLI";
                let export = self.cli("configure export-credentials --format process");
                run(export)
                    .await
                    .map_err(|why| failed("the AWS CLI")(format!("{why}; {advice}")))
            }
        }
    }

    async fn of_role(&self, role: &str, sts: &Sts<'_>) -> Outcome {
        let option = |name| self.jaas.option(name);
        let session = option("awsRoleSessionName").unwrap_or("lagtop");
        if option(ROLE_KEY_OPTIONS[0]).is_none()
            && let source @ (OwnSource::WebIdentity(_) | OwnSource::Container(_)) =
                self.own_source()?
        {
            let (own, _) = self.ask(source, sts).await?;
            let mut query = vec![
                ("RoleArn", role.into()),
                ("RoleSessionName", session.into()),
            ];
            query.extend(option("awsRoleExternalId").map(|id| ("ExternalId", id.into())));
            return sts.assume(query, own).await.map_err(failed("awsRoleArn"));
        }
        let advice = "it needs a login that may assume awsRoleArn";
        let assumed = run(self.assume(role, session)).await;
        assumed.map_err(|why| failed("the AWS CLI")(format!("{why}; {advice}")))
    }

    fn cli(&self, words: &str) -> Command {
        let mut command = Command::new("aws");
        command.args(words.split(' '));
        command.args(self.profile().map(|name| format!("--profile={name}")));
        command
    }

    fn assume(&self, role: &str, session: &str) -> Command {
        let option = |name| self.jaas.option(name);
        let mut command = self.cli("sts assume-role --query Credentials --output json");
        for (flag, value) in [
            ("role-arn", Some(role)),
            ("role-session-name", Some(session)),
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

fn failed(source: &str) -> impl Fn(String) -> String {
    move |why| format!("cannot get AWS credentials from {source}: {why}")
}

fn lasting([id, secret, token]: [Option<String>; 3]) -> Option<Credentials> {
    Some(Credentials::new(id?, secret?, token, None, "lagtop"))
}

async fn run(command: Command) -> Outcome {
    parse(output_of(command).await?.into())
}

/// What a `credential_process` prints, or a service answers.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Issued {
    pub access_key_id: String,
    pub secret_access_key: String,
    #[serde(alias = "Token")]
    pub session_token: Option<String>,
    pub expiration: Option<jiff::Timestamp>,
}

impl Issued {
    pub fn checked(self) -> Outcome {
        let left = |end: jiff::Timestamp| Timestamp(end.as_millisecond()).since(Timestamp::now());
        let lifetime = self.expiration.map(left);
        if lifetime == Some(Duration::ZERO) {
            return Err("they have expired, or this machine's clock is wrong".into());
        }
        let (id, secret) = (self.access_key_id, self.secret_access_key);
        let token = self.session_token.filter(|token| !token.is_empty());
        Ok((
            Credentials::new(id, secret, token, None, "lagtop"),
            lifetime,
        ))
    }
}

pub fn parse(output: SecretString) -> Outcome {
    // The parser's own words may quote a key.
    let issued: Issued = serde_json::from_str(output.expose_secret()).map_err(
        |_| "it must give JSON with AccessKeyId and SecretAccessKey, as a credential_process does",
    )?;
    issued.checked()
}
