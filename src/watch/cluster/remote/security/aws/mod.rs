//! MSK's IAM login: a presigned request to connect, which the broker has AWS check. Nothing here talks to AWS.

mod profile;
mod sources;

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{self, SignableBody, SignableRequest, SignatureLocation, SigningSettings},
    sign::v4,
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use secrecy::SecretString;

use self::{profile::Profile, sources::Sources};
use super::{oidc::urlencode, renewed::Renewed};
use crate::watch::cluster::{
    ClusterError,
    remote::settings::{Jaas, Values},
};

const SERVICE: &str = "kafka-cluster";
const ACTION: &str = "kafka-cluster:Connect";
const PAYLOAD_VERSION: &str = "2020_10_22";
const USER_AGENT: &str = concat!("lagtop/", env!("CARGO_PKG_VERSION"));
const SIGNATURE_LIFETIME: Duration = Duration::from_mins(15);

type Query = Vec<(&'static str, String)>;

pub struct Iam {
    sources: Sources,
    credentials: Renewed<Credentials>,
}

impl Iam {
    pub fn new(values: &Values, jaas: &Jaas) -> Self {
        Self {
            sources: Sources::new(values, jaas),
            credentials: Renewed::new(),
        }
    }

    /// The one message of `AWS_MSK_IAM`, which is signed for this broker alone.
    pub async fn payload(&self, broker: &str) -> Result<Vec<u8>, ClusterError> {
        let query = self.presign(broker, &self.region(broker)?).await?;
        let rest = [
            ("version", PAYLOAD_VERSION),
            ("host", broker),
            ("user-agent", USER_AGENT),
        ];
        let fields = query.iter().map(|(name, value)| (*name, value.as_str()));
        let fields = (fields.chain(rest)).map(|(name, value)| (name.to_lowercase(), value));
        Ok(serde_json::json!(BTreeMap::from_iter(fields))
            .to_string()
            .into())
    }

    /// The token for `OAUTHBEARER`: a URL, signed for the broker's whole region.
    pub async fn token(&self, broker: &str) -> Result<SecretString, ClusterError> {
        let region = self.region(broker)?;
        let host = format!("kafka.{region}.amazonaws.com");
        let mut query = self.presign(&host, &region).await?;
        query.push(("User-Agent", USER_AGENT.into()));
        let pairs = (query.iter()).map(|(name, value)| format!("{name}={}", urlencode(value)));
        let url = format!("https://{host}/?{}", Vec::from_iter(pairs).join("&"));
        Ok(URL_SAFE_NO_PAD.encode(url).into())
    }

    pub async fn forget(&self) {
        self.credentials.forget().await;
    }

    fn region(&self, broker: &str) -> Result<String, ClusterError> {
        let named = (region_in(broker).map(str::to_owned))
            .or_else(|| profile::variable("AWS_REGION"))
            .or_else(|| profile::variable("AWS_DEFAULT_REGION"));
        if let Some(region) = named {
            return Ok(region);
        }
        let profile = Profile::read(self.sources.profile()).map_err(ClusterError::settings)?;
        profile.get("region").ok_or_else(|| {
            ClusterError::settings(
                "an IAM login needs the cluster's region, and the broker's name has none; set AWS_REGION",
            )
        })
    }

    async fn presign(&self, host: &str, region: &str) -> Result<Query, ClusterError> {
        let credentials = self.credentials.get(self.sources.fetch()).await?;
        sign(host, region, credentials).map_err(|_| {
            ClusterError::settings(format!(
                "cannot sign an IAM login for {host:?}; use the name that MSK gives, with --map if need be"
            ))
        })
    }
}

fn sign(host: &str, region: &str, credentials: Credentials) -> anyhow::Result<Query> {
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(SIGNATURE_LIFETIME);
    let identity = credentials.into();
    let params = v4::SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name(SERVICE)
        .time(SystemTime::now())
        .settings(settings)
        .build()?;
    let url = format!("https://{host}/?Action={}", urlencode(ACTION));
    let request = SignableRequest::new("GET", url, std::iter::empty(), SignableBody::empty())?;
    let (instructions, _) = http_request::sign(request, &params.into())?.into_parts();
    let signed = (instructions.into_parts().1.into_iter()).map(|(name, it)| (name, it.into()));
    Ok([("Action", ACTION.into())]
        .into_iter()
        .chain(signed)
        .collect())
}

/// MSK's names end like `kafka.eu-west-1.amazonaws.com`.
fn region_in(host: &str) -> Option<&str> {
    let labels: Vec<_> = host.split('.').collect();
    labels.windows(3).rev().find_map(|labels| match labels {
        ["kafka" | "kafka-serverless", region, "amazonaws" | "api"] => Some(*region),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_region_is_taken_only_from_a_name_of_msks() {
        for (host, region) in [
            (
                "b-1.kafka.x1.c2.kafka.us-gov-west-1.amazonaws.com",
                Some("us-gov-west-1"),
            ),
            (
                "boot-x.c1.kafka-serverless.eu-west-1.amazonaws.com",
                Some("eu-west-1"),
            ),
            (
                "b-1.a.x1.c2.kafka.cn-north-1.amazonaws.com.cn",
                Some("cn-north-1"),
            ),
            ("kafka.our-site-1.example.com", None),
        ] {
            assert_eq!(region_in(host), region);
        }
    }
}
