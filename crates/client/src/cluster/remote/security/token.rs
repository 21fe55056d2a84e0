//! OAUTHBEARER tokens, from a setting, a file or a token endpoint.

use std::{path::PathBuf, time::Duration};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use lagtop_common::model::Timestamp;
use secrecy::{ExposeSecret, SecretString};

use super::{
    oidc::Oidc,
    renewed::{Fetched, Renewed},
};
use crate::cluster::{
    ClusterError,
    remote::settings::{Jaas, Source, Values, files, keys},
};

enum Issuer {
    Given(Source),
    File(PathBuf),
    Oidc(Box<Oidc>),
}

pub struct Tokens {
    issuer: Issuer,
    held: Renewed<SecretString>,
}

impl Tokens {
    /// `None` if no issuer is named. The options that start with `oauth.` are Strimzi's.
    pub fn new(values: &Values, jaas: &Jaas) -> Result<Option<Self>, String> {
        let url = (values.get(keys::OIDC_URL)).or(jaas.option("oauth.token.endpoint.uri"));
        let issuer = if let Some(source) = values.deferred(keys::TOKEN) {
            Issuer::Given(source.clone())
        } else if let Some(token) = jaas.option("oauth.access.token") {
            Issuer::Given(Source::Text(token.into()))
        } else if let Some(path) = (url.and_then(|url| url.strip_prefix("file:")))
            .or(jaas.option("oauth.access.token.location"))
        {
            Issuer::File(path.into())
        } else if let Some(url) = url {
            Issuer::Oidc(Oidc::new(url, values, jaas)?.into())
        } else {
            return Ok(None);
        };
        let held = Renewed::new();
        Ok(Some(Self { issuer, held }))
    }

    pub async fn get(&self) -> Result<SecretString, ClusterError> {
        self.held.get(self.fetch()).await
    }

    pub async fn forget(&self) {
        self.held.forget().await;
    }

    async fn fetch(&self) -> Fetched<SecretString> {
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
        Ok((token.into(), jwt_lifetime(token).or(lifetime)))
    }
}

fn jwt_lifetime(token: &str) -> Option<Duration> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let expiry_seconds =
        serde_json::from_slice::<serde_json::Value>(&claims).ok()?["exp"].as_f64()?;
    Some(Timestamp((expiry_seconds * 1000.0) as i64).since(Timestamp::now()))
}
