//! Logging in: PLAIN, SCRAM and OAUTHBEARER. The same exchange renews a session (KIP-368).

use std::time::Duration;

use rsasl::prelude::{Mechname, SASLClient, SASLConfig};
use secrecy::{ExposeSecret, SecretString};

use super::token::Tokens;
use crate::{
    common::{
        wire,
        wire::{
            ErrorCode, KafkaString,
            messages::{
                SaslAuthenticateRequestData, SaslAuthenticateResponseData, SaslHandshakeRequestData,
            },
        },
    },
    watch::cluster::remote::{
        net::{Connection, Fault},
        settings::{Jaas, Source, Values, keys},
    },
};

const SUPPORTED: &str = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER";
/// Kafka allows 16,384. A far larger count would only keep a thread busy.
const MAX_SCRAM_ITERATIONS: u32 = 100_000;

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
}

impl Sasl {
    pub fn new(values: &Values, token: Option<&Source>) -> Result<Self, String> {
        let jaas = values
            .get(keys::JAAS)
            .map(Jaas::parse)
            .transpose()?
            .unwrap_or_default();
        let mechanism = match values.get(keys::MECHANISM) {
            Some(mechanism) => mechanism.to_uppercase(),
            None if jaas.module.ends_with("Krb5LoginModule") => "GSSAPI".into(),
            None => {
                return Err(format!(
                    "sasl.mechanism is not set, and Kafka's default, Kerberos (GSSAPI), is not supported; \
                     set it to {SUPPORTED}"
                ));
            }
        };
        let credentials = match mechanism.as_str() {
            "PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512" => Credentials::password(values, &jaas),
            "OAUTHBEARER" => Credentials::bearer(values, &jaas, token),
            "GSSAPI" => Err(format!(
                "Kerberos (GSSAPI) is not supported; use a listener with mutual TLS, {SUPPORTED}"
            )),
            "AWS_MSK_IAM" => Err(format!(
                "AWS_MSK_IAM is a Java plug-in; set sasl.mechanism=OAUTHBEARER, and have {}.command run AWS's signer",
                keys::TOKEN
            )),
            other => Err(format!(
                "sasl.mechanism {other:?} is not supported; use {SUPPORTED}"
            )),
        }?;
        Ok(Self {
            mechanism,
            credentials,
        })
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
                self.handshake(connection).await?;
                let message = format!(
                    "n,,\x01auth=Bearer {}\x01{extensions}\x01",
                    token.expose_secret()
                );
                let reply = self.step(connection, message.into()).await;
                // A refusal comes as a challenge that holds the reason.
                let reply = reply.and_then(|reply| match &reply.auth_bytes[..] {
                    [] => Ok(reply),
                    reason => Err(self.refused(&String::from_utf8_lossy(reason))),
                });
                if reply.is_err() {
                    tokens.forget().await;
                }
                reply?
            }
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
        })
    }
}

impl Credentials {
    fn password(values: &Values, jaas: &Jaas) -> Result<Self, String> {
        if jaas
            .option("tokenauth")
            .is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
        {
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

    fn bearer(values: &Values, jaas: &Jaas, token: Option<&Source>) -> Result<Self, String> {
        let java = jaas.options.iter().filter_map(|(name, value)| {
            Some(format!("{}={value}\x01", name.strip_prefix("extension_")?))
        });
        let librdkafka = values
            .get(keys::EXTENSIONS)
            .into_iter()
            .flat_map(|list| list.split(','));
        Ok(Self::Bearer {
            tokens: Box::new(Tokens::new(values, jaas, token)?),
            extensions: java
                .chain(librdkafka.map(|pair| format!("{}\x01", pair.trim())))
                .collect(),
        })
    }
}
