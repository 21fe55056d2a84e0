//! The services that give a pod or a task its credentials: STS, and the container's own agent.
//!
//! They are not the cluster's servers, so they are not reached through its tunnel. Tokens are read anew each time,
//! since Kubernetes replaces them.

use std::{net::IpAddr, path::Path};

use aws_credential_types::Credentials;
use bytes::Bytes;
use hyper::{Request, Response, Uri, header, http::request};
use lagtop_common::model::text::printable;

use super::{
    Query, encode,
    environment::Environment,
    sign,
    sources::{Issued, Outcome, parse},
};
use crate::{
    cluster::remote::{security::Tls, settings::files},
    http::{Http, place},
};

pub const WEB_IDENTITY_FILE: &str = "AWS_WEB_IDENTITY_TOKEN_FILE";
const RELATIVE_URI: &str = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI";
const FULL_URI: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";
const ECS_AGENT: &str = "169.254.170.2";
/// With ECS's, those of EKS Pod Identity.
const AGENTS: [&str; 3] = [ECS_AGENT, "169.254.170.23", "[fd00:ec2::23]"];
const STS_VERSION: &str = "2011-06-15";

pub struct Sts<'a> {
    pub environment: &'a Environment,
    pub region: &'a str,
}

impl Sts<'_> {
    /// The token is the whole proof, so the request is not signed.
    pub async fn assume_with_web_identity(&self, token_file: &str) -> Outcome {
        let role = self
            .environment
            .get("AWS_ROLE_ARN")
            .ok_or("AWS_ROLE_ARN is not set")?;
        let session = self
            .environment
            .get("AWS_ROLE_SESSION_NAME")
            .unwrap_or("lagtop");
        let form = encode(&[
            ("Action", "AssumeRoleWithWebIdentity".into()),
            ("Version", STS_VERSION.into()),
            ("RoleArn", role.into()),
            ("RoleSessionName", session.into()),
            (
                "WebIdentityToken",
                files::read_secret(Path::new(token_file))?,
            ),
        ]);
        let request = Request::post(self.url())
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        credentials_in(send(request, form.into()).await?)
    }

    pub async fn assume(&self, mut query: Query, own: Credentials) -> Outcome {
        query.extend([
            ("Action", "AssumeRole".into()),
            ("Version", STS_VERSION.into()),
        ]);
        let url = self.url();
        let query = sign(&url, query, "sts", self.region, own)
            .map_err(|_| "the URL of STS is not valid")?;
        credentials_in(
            send(
                Request::get(format!("{url}?{}", encode(&query))),
                Bytes::new(),
            )
            .await?,
        )
    }

    fn url(&self) -> String {
        let given = self.environment.get("AWS_ENDPOINT_URL_STS");
        match given.or(self.environment.get("AWS_ENDPOINT_URL")) {
            Some(url) => format!("{}/", url.trim_end_matches('/')),
            None if self.region.starts_with("cn-") => {
                format!("https://sts.{}.amazonaws.com.cn/", self.region)
            }
            None => format!("https://sts.{}.amazonaws.com/", self.region),
        }
    }
}

/// STS answers in XML. None of these values holds a character that XML escapes.
fn credentials_in(reply: Response<Bytes>) -> Outcome {
    let xml = String::from_utf8_lossy(reply.body());
    let element = |name: &str| {
        let (_, rest) = xml.split_once(&format!("<{name}>"))?;
        Some(rest.split_once('<')?.0.trim().to_owned())
    };
    let issued = || {
        Some(Issued {
            access_key_id: element("AccessKeyId")?,
            secret_access_key: element("SecretAccessKey")?,
            session_token: element("SessionToken"),
            expiration: Some(element("Expiration")?.parse().ok()?),
        })
    };
    let refused = || {
        // Its message may quote the request.
        let code = element("Code").map(|code| format!(", {:.80}", printable(&code)));
        let (status, code) = (reply.status(), code.unwrap_or_default());
        format!("STS gave none ({status}{code}); check the role's name and its trust policy")
    };
    issued()
        .filter(|_| reply.status().is_success())
        .ok_or_else(refused)?
        .checked()
}

/// `None` outside a container that has an agent.
pub fn container_url(environment: &Environment) -> Option<Result<Uri, String>> {
    let relative = environment
        .get(RELATIVE_URI)
        .map(|path| format!("http://{ECS_AGENT}{path}"));
    let url = relative.as_deref().or(environment.get(FULL_URI))?;
    // The token and the keys must not cross a network in the clear.
    let is_safe = |url: &Uri| {
        let host = url.host().unwrap_or_default();
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        url.scheme_str() == Some("https")
            || host == "localhost"
            || AGENTS.contains(&host)
            || address.is_ok_and(|it| it.is_loopback())
    };
    let unsafe_url = || {
        format!(
            "{FULL_URI} must be an https URL, or lead to loopback or to the agent of ECS or EKS"
        )
    };
    Some(url.parse().ok().filter(is_safe).ok_or_else(unsafe_url))
}

pub async fn ask_container(url: Uri, environment: &Environment) -> Outcome {
    let token = match environment.get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
        Some(path) => Some(files::read_secret(Path::new(path))?),
        None => environment
            .get("AWS_CONTAINER_AUTHORIZATION_TOKEN")
            .map(str::to_owned),
    };
    let mut request = Request::get(url);
    if let Some(token) = token {
        request = request.header(header::AUTHORIZATION, token);
    }
    let reply = send(request, Bytes::new()).await?;
    if !reply.status().is_success() {
        let status = reply.status();
        return Err(format!(
            "it answered {status}; check the role of the pod or the task"
        ));
    }
    parse(String::from_utf8_lossy(reply.body()).as_ref().into())
}

async fn send(request: request::Builder, body: Bytes) -> Result<Response<Bytes>, String> {
    let url = request.uri_ref().cloned().unwrap_or_default();
    let tls = match url.scheme_str() {
        Some("https") => Tls::for_https(None, None)?,
        _ => Tls::trusting_nobody()?,
    };
    let reply = Http::new(tls.config()).send(request, body).await;
    reply.map_err(|why| format!("the server at {} {why}", place(&url)))
}
