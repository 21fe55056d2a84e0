//! A schema registry over HTTP, reached by the same route as its cluster's brokers.

use async_trait::async_trait;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures_util::future::select_ok;
use hyper::{Request, StatusCode, Uri, header};
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::OnceCell;

use super::{
    security::{Tls, Tokens, extensions},
    settings::{
        Jaas, Properties, Values, keys,
        registry::{POOL_HEADER, reworded},
    },
};
use crate::{
    cluster::{Registry, RegistryError},
    http::{Http, place},
};

/// Its settings are read when it is first asked, so that a mistake in them costs only the decoding.
pub struct RemoteRegistry {
    properties: Properties,
    client: OnceCell<Client>,
}

struct Client {
    /// Of one registry. Never empty.
    urls: Vec<Uri>,
    http: Http,
    headers: Vec<(&'static str, String)>,
    /// `user:password`.
    login: Option<SecretString>,
    tokens: Option<Tokens>,
}

impl RemoteRegistry {
    /// `None` if the properties name no registry.
    pub fn named_in(properties: &Properties) -> Option<Self> {
        properties.has_registry().then(|| Self {
            properties: properties.clone(),
            client: OnceCell::new(),
        })
    }
}

#[async_trait]
impl Registry for RemoteRegistry {
    async fn get(&self, path: &str) -> Result<Option<Bytes>, RegistryError> {
        let client = self
            .client
            .get_or_try_init(|| Client::new(&self.properties));
        let client = (client.await)
            .map_err(|why| format!("the schema registry cannot be used: {}", reworded(why)))
            .map_err(RegistryError::Outage)?;
        let asked = client
            .urls
            .iter()
            .map(|url| Box::pin(client.get(url, path)));
        Ok(select_ok(asked).await?.0)
    }
}

impl Client {
    async fn new(given: &Properties) -> Result<Self, String> {
        let properties = given.of_registry();
        let values = Values::resolve(&properties).await?;
        let has_scheme = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https"));
        let urls = values.get(keys::BOOTSTRAP).unwrap_or_default().split(',');
        let urls = urls.map(|url| url.trim().parse().ok().filter(has_scheme));
        let urls: Vec<Uri> =
            (urls.collect::<Option<_>>()).ok_or("its URL must look like https://registry:8081")?;
        let tls = match urls.iter().any(|url| url.scheme_str() == Some("https")) {
            true => Tls::for_brokers(&values)?,
            false => Tls::trusting_nobody()?,
        };
        let jaas = Jaas::find(&values)?;
        let user = values.get(keys::USERNAME).or(jaas.option("username"));
        let password = values.get(keys::PASSWORD).or(jaas.option("password"));
        let user = user.map(|user| format!("{user}:")).unwrap_or_default();
        let mut headers = given.registry_headers();
        if headers.iter().all(|(name, _)| *name != POOL_HEADER) {
            // The brokers' extensions are here only if the registry inherits their login.
            let pool = extensions(&values, &jaas)
                .find_map(|pair| Some(pair.strip_prefix("identityPoolId=")?.to_owned()));
            headers.extend(pool.map(|pool| (POOL_HEADER, pool)));
        }
        Ok(Self {
            urls,
            http: Http::new(tls.config()).through(values.route.clone()),
            headers,
            login: password.map(|password| format!("{user}{password}").into()),
            tokens: Tokens::new(&values, &jaas)?,
        })
    }

    async fn get(&self, url: &Uri, path: &str) -> Result<Option<Bytes>, RegistryError> {
        let (scheme, place) = (url.scheme_str().unwrap_or_default(), place(url));
        let sentence = |why: String| format!("the schema registry at {place} {why}");
        let failed = |why| RegistryError::Outage(sentence(why));
        let base = url.path().trim_end_matches('/');
        let mut request = Request::get(format!("{scheme}://{place}{base}{path}"));
        let authorization = self.authorization(url).await.map_err(failed)?;
        if let Some(authorization) = &authorization {
            request = request.header(header::AUTHORIZATION, authorization.expose_secret());
        }
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let reply = self
            .http
            .send(request, Bytes::new())
            .await
            .map_err(failed)?;
        let status = reply.status();
        let body: Option<serde_json::Value> = serde_json::from_slice(reply.body()).ok();
        // A plain 404 is about the path: 40401 to 40403 are about a subject, a version or a schema.
        let code = body.and_then(|body| body["error_code"].as_u64());
        // Older registries, and some of other makers, have neither of these.
        let is_optional = path.starts_with("/schemas/guids/")
            || (path.starts_with("/schemas/") && path.contains("/versions"));
        let advice = match status {
            StatusCode::OK => return Ok(Some(reply.into_body())),
            StatusCode::NOT_FOUND if code > Some(404) || is_optional => return Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if authorization.is_none() => {
                "set basic.auth.user.info or bearer.auth.token"
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                if let Some(tokens) = &self.tokens
                    && status == StatusCode::UNAUTHORIZED
                {
                    tokens.forget().await;
                }
                "check its credentials, and that they may read schemas"
            }
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                "it will be asked again"
            }
            _ => "check its URL",
        };
        let why = format!("answered {status}; {advice}");
        Err(match status {
            // Rights are given subject by subject.
            StatusCode::FORBIDDEN => RegistryError::Schema(sentence(why)),
            _ => failed(why),
        })
    }

    async fn authorization(&self, url: &Uri) -> Result<Option<SecretString>, String> {
        let in_url = url.authority().and_then(|it| it.as_str().rsplit_once('@'));
        let login: Vec<u8> = match (in_url, &self.tokens, &self.login) {
            (Some((login, _)), ..) => percent_decode_str(login).collect(),
            (_, Some(tokens), _) => {
                let token = (tokens.get().await)
                    .map_err(|why| format!("needs a token: {}", reworded(why.to_string())))?;
                return Ok(Some(format!("Bearer {}", token.expose_secret()).into()));
            }
            (.., Some(login)) => login.expose_secret().into(),
            _ => return Ok(None),
        };
        Ok(Some(
            format!("Basic {}", BASE64_STANDARD.encode(login)).into(),
        ))
    }
}
