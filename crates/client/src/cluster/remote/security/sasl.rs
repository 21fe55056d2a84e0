//! Logging in: PLAIN, SCRAM, OAUTHBEARER, Kerberos and IAM. The same exchange renews a session (KIP-368).

use std::time::Duration;

use lagtop_common::{
    wire,
    wire::{
        ErrorCode, KafkaString,
        messages::{
            SaslAuthenticateRequestData, SaslAuthenticateResponseData, SaslHandshakeRequestData,
        },
    },
};
use rsasl::prelude::{Mechname, SASLClient, SASLConfig};
use secrecy::{ExposeSecret, SecretString};

use super::{aws::Iam, kerberos::Kerberos, token::Tokens};
use crate::cluster::remote::{
    net::{Connection, Fault},
    settings::{Jaas, Values, keys},
};

const SUPPORTED: &str = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, GSSAPI or AWS_MSK_IAM";
const IAM_HANDLER: &str = ".IAMOAuthBearerLoginCallbackHandler";
/// Kafka allows 16,384. A far larger count would only keep a thread busy.
const MAX_SCRAM_ITERATIONS: u32 = 100_000;
/// A login takes three.
const MAX_KERBEROS_STEPS: usize = 8;

pub struct Sasl {
    mechanism: String,
    credentials: Credentials,
}

enum Credentials {
    Password {
        user: String,
        password: SecretString,
    },
    Bearer {
        tokens: Box<Tokens>,
        extensions: String,
    },
    Iam(Box<Iam>),
    Kerberos(Kerberos),
}

impl Sasl {
    pub fn new(values: &Values) -> Result<Self, String> {
        let jaas = Jaas::find(values)?;
        let has_no_other_login = jaas.module.is_empty()
            && values.get(keys::USERNAME).is_none()
            && values.deferred(keys::TOKEN).is_none();
        let mechanism = match values.get(keys::MECHANISM) {
            Some(mechanism) => mechanism.to_uppercase(),
            // Kafka's default.
            None if has_no_other_login || jaas.module.ends_with("Krb5LoginModule") => {
                "GSSAPI".into()
            }
            None => return Err(format!("sasl.mechanism is not set; set it to {SUPPORTED}")),
        };
        let credentials = match mechanism.as_str() {
            "PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512" => Credentials::password(values, &jaas),
            "OAUTHBEARER" => Credentials::bearer(values, &jaas),
            "GSSAPI" => Kerberos::new(values, &jaas).map(Credentials::Kerberos),
            "AWS_MSK_IAM" => Ok(Credentials::Iam(Iam::new(values, &jaas).into())),
            other => Err(format!(
                "sasl.mechanism {other:?} is not supported; use {SUPPORTED}"
            )),
        }?;
        Ok(Self {
            mechanism,
            credentials,
        })
    }

    pub fn is_iam(&self) -> bool {
        matches!(self.credentials, Credentials::Iam(_))
    }

    /// Returns how long the session lasts, if the broker ends sessions.
    pub async fn log_in(&self, connection: &mut Connection) -> Result<Option<Duration>, Fault> {
        let last = match &self.credentials {
            Credentials::Password { user, password } => {
                self.handshake(connection).await?;
                let password = password.expose_secret();
                if self.mechanism == "PLAIN" {
                    self.step(connection, format!("\0{user}\0{password}").into())
                        .await?
                } else {
                    self.scram(connection, user, password).await?
                }
            }
            Credentials::Bearer { tokens, extensions } => {
                let token = tokens.get().await.map_err(Fault::Credentials)?;
                let reply = self.bearer(connection, &token, extensions).await;
                if reply.is_err() {
                    tokens.forget().await;
                }
                reply?
            }
            Credentials::Iam(iam) => {
                let reply = self.iam(connection, iam).await;
                if matches!(reply, Err(Fault::Refused(_))) {
                    iam.forget().await;
                }
                reply?
            }
            Credentials::Kerberos(kerberos) => self.kerberos(connection, kerberos).await?,
        };
        let lifetime = u64::try_from(last.session_lifetime_ms)
            .ok()
            .filter(|millis| *millis > 0);
        Ok(lifetime.map(Duration::from_millis))
    }

    async fn handshake(&self, connection: &mut Connection) -> Result<(), Fault> {
        let request =
            SaslHandshakeRequestData::default().with_mechanism(wire::string(&self.mechanism));
        let reply = connection.ask(&request).await;
        let no_sasl = || {
            Fault::Login(
                "does not use SASL on this port; set security.protocol to PLAINTEXT or SSL".into(),
            )
        };
        let reply = match reply {
            Err(Fault::Unsupported(_)) => return Err(no_sasl()),
            other => other?,
        };
        wire::check(reply.error_code).map_err(|code| match code {
            ErrorCode::UnsupportedSaslMechanism => {
                let offered: Vec<_> = reply.mechanisms.iter().map(KafkaString::as_str).collect();
                Fault::Login(format!(
                    "does not offer {}; set sasl.mechanism to {}",
                    self.mechanism,
                    offered.join(" or ")
                ))
            }
            ErrorCode::IllegalSaslState => no_sasl(),
            other => self.refused(&other.to_string()),
        })
    }

    async fn step(
        &self,
        connection: &mut Connection,
        message: Vec<u8>,
    ) -> Result<SaslAuthenticateResponseData, Fault> {
        let request = SaslAuthenticateRequestData::default().with_auth_bytes(message.into());
        let reply = connection.ask(&request).await?;
        wire::check(reply.error_code).map_err(|code| {
            self.refused(
                &reply
                    .error_message
                    .as_ref()
                    .map_or(code.to_string(), ToString::to_string),
            )
        })?;
        Ok(reply)
    }

    async fn bearer(
        &self,
        connection: &mut Connection,
        token: &SecretString,
        extensions: &str,
    ) -> Result<SaslAuthenticateResponseData, Fault> {
        self.handshake(connection).await?;
        let token = token.expose_secret();
        let message = format!("n,,\x01auth=Bearer {token}\x01{extensions}\x01");
        let reply = self.step(connection, message.into()).await?;
        // A refusal comes as a challenge that holds the reason.
        match &reply.auth_bytes[..] {
            [] => Ok(reply),
            reason => Err(self.refused(&String::from_utf8_lossy(reason))),
        }
    }

    async fn iam(
        &self,
        connection: &mut Connection,
        iam: &Iam,
    ) -> Result<SaslAuthenticateResponseData, Fault> {
        let host = connection.address.host.clone();
        if self.mechanism == "OAUTHBEARER" {
            let token = iam.token(&host).await.map_err(Fault::Credentials)?;
            return self.bearer(connection, &token, "").await;
        }
        let payload = iam.payload(&host).await.map_err(Fault::Credentials)?;
        self.handshake(connection).await?;
        self.step(connection, payload).await
    }

    async fn kerberos(
        &self,
        connection: &mut Connection,
        kerberos: &Kerberos,
    ) -> Result<SaslAuthenticateResponseData, Fault> {
        // First, so that a mechanism which was merely left out is told as that, and not as a missing ticket.
        self.handshake(connection).await?;
        let begun = kerberos.begin(&connection.address.host, connection.timeout);
        let (mut exchange, mut message) = begun.await.map_err(Fault::Credentials)?;
        for _ in 0..MAX_KERBEROS_STEPS {
            let reply = self.step(connection, message).await?;
            if exchange.is_over {
                return Ok(reply);
            }
            message = exchange.answer(&reply.auth_bytes)?;
        }
        Err(Fault::Login("did not end the Kerberos exchange".into()))
    }

    async fn scram(
        &self,
        connection: &mut Connection,
        user: &str,
        password: &str,
    ) -> Result<SaslAuthenticateResponseData, Fault> {
        fn failed(error: impl std::fmt::Display) -> Fault {
            Fault::Login(format!("did not complete the SCRAM exchange: {error}"))
        }
        let config =
            SASLConfig::with_credentials(None, user.into(), password.into()).map_err(failed)?;
        let name = Mechname::parse(self.mechanism.as_bytes()).map_err(failed)?;
        let mut session = SASLClient::new(config)
            .start_suggested(&[name])
            .map_err(failed)?;
        let mut answer = |challenge: Option<&[u8]>| {
            let mut message = Vec::new();
            session
                .step(challenge, &mut message)
                .map(|_| message)
                .map_err(failed)
        };
        let challenge = self.step(connection, answer(None)?).await?.auth_bytes;
        let fields = String::from_utf8_lossy(&challenge);
        let iterations = fields
            .split(',')
            .find_map(|field| field.strip_prefix("i=")?.parse().ok());
        if !matches!(iterations, Some(1..=MAX_SCRAM_ITERATIONS)) {
            return Err(failed("its iteration count is out of range"));
        }
        let last = self.step(connection, answer(Some(&challenge))?).await?;
        // The broker proves in turn that it knows the password.
        answer(Some(&last.auth_bytes))?;
        Ok(last)
    }

    fn refused(&self, reason: &str) -> Fault {
        if self.is_iam() && reason.contains("Too many connects") {
            return Fault::TooManyConnects;
        }
        let mechanism = &self.mechanism;
        Fault::Refused(match &self.credentials {
            Credentials::Password { user, .. } => {
                format!(
                    "refused the {mechanism} login of {user:?}; check the user name and password ({reason:.200})"
                )
            }
            Credentials::Bearer { .. } => {
                format!(
                    "refused the {mechanism} token; check its expiry, audience and scope ({reason:.200})"
                )
            }
            Credentials::Iam(_) => format!(
                "refused the IAM login; check the credentials, this machine's clock, \
                 and that their policy allows kafka-cluster:Connect ({reason:.200})"
            ),
            Credentials::Kerberos(_) => format!(
                "refused the Kerberos ticket; check this machine's clock, and that the broker's keytab \
                 is current and has this host name ({reason:.200})"
            ),
        })
    }
}

impl Credentials {
    fn password(values: &Values, jaas: &Jaas) -> Result<Self, String> {
        if jaas.is_true("tokenauth") {
            return Err(
                "delegation tokens (tokenauth=true) are not supported; log in as a user".into(),
            );
        }
        let find = |key, option| {
            let value = values.get(key).or(jaas.option(option));
            value.ok_or_else(|| format!("the login has no {option}; set {key} or {}", keys::JAAS))
        };
        Ok(Self::Password {
            user: find(keys::USERNAME, "username")?.to_owned(),
            password: find(keys::PASSWORD, "password")?.into(),
        })
    }

    fn bearer(values: &Values, jaas: &Jaas) -> Result<Self, String> {
        let Some(tokens) = Tokens::new(values, jaas)? else {
            return match values.get(keys::HANDLER) {
                Some(class) if class.ends_with(IAM_HANDLER) => {
                    Ok(Self::Iam(Iam::new(values, jaas).into()))
                }
                _ => Err(format!(
                    "OAUTHBEARER needs a token, and lagtop cannot run Java callback handlers; \
                     set {} or {}.command",
                    keys::OIDC_URL,
                    keys::TOKEN
                )),
            };
        };
        let pairs = extensions(values, jaas).map(|pair| format!("{pair}\x01"));
        Ok(Self::Bearer {
            tokens: Box::new(tokens),
            extensions: pairs.collect(),
        })
    }
}

/// OAUTHBEARER's, each as `NAME=VALUE`.
pub fn extensions(values: &Values, jaas: &Jaas) -> impl Iterator<Item = String> {
    let java = jaas.options.iter().filter_map(|(name, value)| {
        let strimzi = name.strip_prefix("oauth.sasl.extension.");
        Some(format!(
            "{}={value}",
            name.strip_prefix("extension_").or(strimzi)?
        ))
    });
    let librdkafka = values
        .get(keys::EXTENSIONS)
        .into_iter()
        .flat_map(|list| list.split(','));
    java.chain(librdkafka.map(|pair| pair.trim().to_owned()))
}
