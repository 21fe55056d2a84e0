//! OAUTHBEARER tokens: fetched on demand, shared by all connections, replaced before they expire.

use std::{path::PathBuf, time::Duration};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use secrecy::{ExposeSecret, SecretString};
use tokio::{sync::Mutex, time::Instant};

use super::oidc::Oidc;
use crate::{
    common::model::Timestamp,
    watch::cluster::{
        ClusterError,
        remote::settings::{Jaas, Source, Values, files, keys},
    },
};

/// For a token that does not say when it expires.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(60);
const MAX_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// Spares the issuer one request for each broker when it is failing.
const FAILURE_MEMORY: Duration = Duration::from_secs(1);

enum Issuer {
    Given(Source),
    File(PathBuf),
    Oidc(Box<Oidc>),
}

pub struct Tokens {
    issuer: Issuer,
    /// The last outcome, and until when it stands.
    held: Mutex<Option<(Result<SecretString, ClusterError>, Instant)>>,
}

impl Tokens {
    pub fn new(values: &Values, jaas: &Jaas, given: Option<&Source>) -> Result<Self, String> {
        let issuer = match (given, values.get(keys::OIDC_URL)) {
            (Some(source), _) => Issuer::Given(source.clone()),
            (None, Some(url)) => match url.strip_prefix("file:") {
                Some(path) => Issuer::File(path.into()),
                None => Issuer::Oidc(Oidc::new(url, values, jaas)?.into()),
            },
            (None, None) => {
                return Err(format!(
                    "OAUTHBEARER needs a token, and lagtop cannot run Java callback handlers; \
                     set {} or {}.command",
                    keys::OIDC_URL,
                    keys::TOKEN
                ));
            }
        };
        Ok(Self {
            issuer,
            held: Mutex::new(None),
        })
    }

    pub async fn get(&self) -> Result<SecretString, ClusterError> {
        let mut held = self.held.lock().await;
        if let Some((outcome, until)) = &*held
            && Instant::now() < *until
        {
            return outcome.clone();
        }
        let (outcome, keep) = match self.fetch().await {
            // Sooner than a session is renewed, so that a renewal never presents the token it began with.
            Ok((token, lifetime)) => (Ok(token), lifetime.min(MAX_LIFETIME) / 2),
            Err(why) => (Err(why), FAILURE_MEMORY),
        };
        *held = Some((outcome.clone(), Instant::now() + keep));
        outcome
    }

    /// A broker refused the token, so the next login gets another.
    pub async fn forget(&self) {
        *self.held.lock().await = None;
    }

    async fn fetch(&self) -> Result<(SecretString, Duration), ClusterError> {
        let (token, lifetime) = match &self.issuer {
            Issuer::Given(source) => (
                source
                    .resolve(keys::TOKEN)
                    .await
                    .map_err(ClusterError::settings)?,
                None,
            ),
            Issuer::File(path) => (
                files::read_secret(path)
                    .map_err(ClusterError::settings)?
                    .into(),
                None,
            ),
            Issuer::Oidc(oidc) => oidc.fetch().await?,
        };
        let token = token.expose_secret().trim();
        if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic() && c != '"') {
            return Err(ClusterError::settings(
                "the OAUTHBEARER token is not one word; its source must give the token alone",
            ));
        }
        let lifetime = jwt_lifetime(token).or(lifetime).unwrap_or(ASSUMED_LIFETIME);
        Ok((token.into(), lifetime))
    }
}

fn jwt_lifetime(token: &str) -> Option<Duration> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let expiry_seconds =
        serde_json::from_slice::<serde_json::Value>(&claims).ok()?["exp"].as_f64()?;
    Some(Timestamp((expiry_seconds * 1000.0) as i64).since(Timestamp::now()))
}
