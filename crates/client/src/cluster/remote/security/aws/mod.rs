//! MSK's IAM login: a presigned request to connect, which the broker has AWS check.

mod endpoints;
mod environment;
mod profile;
mod sources;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{self, SignableBody, SignableRequest, SignatureLocation, SigningSettings},
    sign::v4,
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use regex_lite::Regex;
use secrecy::SecretString;

use self::{environment::Environment, sources::Sources};
use super::{oidc::urlencode, renewed::Renewed};
use crate::cluster::{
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
            sources: Sources::new(values, jaas, Environment::of_process()),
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
        let url = format!("https://{host}/?{}", encode(&query));
        Ok(URL_SAFE_NO_PAD.encode(url).into())
    }

    pub async fn forget(&self) {
        self.credentials.forget().await;
    }

    fn region(&self, broker: &str) -> Result<String, ClusterError> {
        let region = match region_in(broker) {
            Some(region) => Some(region.to_owned()),
            None => self.sources.region().map_err(ClusterError::settings)?,
        };
        region.ok_or_else(|| {
            ClusterError::settings(
                "an IAM login needs the cluster's region, and the broker's name has none; set AWS_REGION",
            )
        })
    }

    async fn presign(&self, host: &str, region: &str) -> Result<Query, ClusterError> {
        let credentials = self.credentials.get(self.sources.fetch(region)).await?;
        let (url, query) = (format!("https://{host}/"), vec![("Action", ACTION.into())]);
        sign(&url, query, SERVICE, region, credentials).map_err(|_| {
            ClusterError::settings(format!(
                "cannot sign an IAM login for {host:?}; use the name that MSK gives, with --map if need be"
            ))
        })
    }
}

fn encode(query: &[(&str, String)]) -> String {
    let pairs = query
        .iter()
        .map(|(name, value)| format!("{name}={}", urlencode(value)));
    Vec::from_iter(pairs).join("&")
}

/// Adds to the query of a GET what makes it presigned.
fn sign(
    url: &str,
    mut query: Query,
    service: &str,
    region: &str,
    credentials: Credentials,
) -> anyhow::Result<Query> {
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(SIGNATURE_LIFETIME);
    let identity = credentials.into();
    let params = v4::SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name(service)
        .time(SystemTime::now())
        .settings(settings)
        .build()?;
    let url = format!("{url}?{}", encode(&query));
    let request = SignableRequest::new("GET", url, std::iter::empty(), SignableBody::empty())?;
    let (instructions, _) = http_request::sign(request, &params.into())?.into_parts();
    let signed = (instructions.into_parts().1.into_iter()).map(|(name, it)| (name, it.into()));
    query.extend(signed);
    Ok(query)
}

/// MSK's names end like `kafka.eu-west-1.amazonaws.com`. A name of one's own may have the region anywhere.
fn region_in(host: &str) -> Option<&str> {
    static REGION: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"\b[a-z]{2}(-gov|-iso[a-z]?)?-(central|(north|south)(east|west)?|east|west)-\d\b";
        Regex::new(pattern).expect("it is valid")
    });
    let labels: Vec<_> = host.split('.').collect();
    let of_msk = labels.windows(3).rev().find_map(|labels| match labels {
        ["kafka" | "kafka-serverless", region, "amazonaws" | "api"] => Some(*region),
        _ => None,
    });
    of_msk.or_else(|| Some(REGION.find(host)?.as_str()))
}
