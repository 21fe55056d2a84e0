//! SOCKS5 and HTTP CONNECT. After the handshake a proxy only passes bytes on.
//!
//! A proxy's URL may hold a password, so no message repeats it.

use std::{fmt, net::SocketAddr, str::FromStr, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use http_body_util::Empty;
use hyper::{Request, StatusCode, Uri, client::conn::http1, header};
use hyper_util::{client::proxy::matcher::Matcher, rt::TokioIo};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use tokio::{net::TcpStream, time::timeout};

use super::{Address, Hop, Unreached, socks, tcp};

const DEFAULT_SOCKS_PORT: u16 = 1080;
const DEFAULT_HTTP_PORT: u16 = 80;

#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Proxy {
    scheme: Scheme,
    address: Address,
    /// The user and the password.
    login: Option<[String; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scheme {
    /// Names are resolved here. The other two resolve them at the proxy.
    Socks5,
    Socks5h,
    Http,
}

const SCHEMES: [(&str, Scheme); 3] = [
    ("socks5", Scheme::Socks5),
    ("socks5h", Scheme::Socks5h),
    ("http", Scheme::Http),
];

impl Proxy {
    /// For an `https` URL that `NO_PROXY` does not exempt, the one in `HTTPS_PROXY` or `ALL_PROXY`.
    pub fn from_environment(url: &Uri) -> Result<Option<Self>, String> {
        if url.scheme_str() != Some("https") || Matcher::from_env().intercept(url).is_none() {
            return Ok(None);
        }
        let mut set = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var(name).ok()?)));
        let parse = |(name, value): (&str, String)| {
            let scheme = if value.contains("://") { "" } else { "http://" };
            (format!("{scheme}{value}").parse()).map_err(|why| format!("{name} {why}"))
        };
        (set.find(|(_, value)| !value.is_empty()).map(parse)).transpose()
    }

    pub(super) async fn connect(
        &self,
        server: &Address,
        patience: Duration,
    ) -> Result<TcpStream, Unreached> {
        if self.scheme != Scheme::Socks5 {
            return self.open(server.clone(), patience).await;
        }
        let found = tcp::resolve(server).await.map_err(|unresolved| {
            let advice = "with socks5h:// the proxy would resolve it";
            Unreached::at(Hop::Server, format!("{unresolved} here ({advice})"))
        })?;
        let open = |found: SocketAddr| {
            let (host, port) = (found.ip().to_string(), found.port());
            self.open(Address { host, port }, patience)
        };
        tcp::to_any(found, open).await
    }

    async fn open(&self, server: Address, patience: Duration) -> Result<TcpStream, Unreached> {
        let socket = tcp::connect(&self.address, patience).await;
        let socket = socket.map_err(|failure| Unreached {
            is_silence: failure.is_silence,
            ..self.failed(
                Hop::Proxy,
                format!("{failure}; check its address, and that it is running"),
            )
        })?;
        let handshake = async {
            match self.scheme {
                Scheme::Http => self.tunnel(socket, &server).await,
                Scheme::Socks5 | Scheme::Socks5h => self.socks(socket, &server).await,
            }
        };
        (timeout(patience, handshake).await).unwrap_or_else(|_| {
            let silence = Unreached::silence(patience);
            Err(Unreached {
                words: format!("{silence} through the proxy at {}", self.address),
                ..silence
            })
        })
    }

    async fn socks(&self, mut socket: TcpStream, server: &Address) -> Result<TcpStream, Unreached> {
        match socks::connect(&mut socket, self.login.as_ref(), server).await {
            Ok(()) => Ok(socket),
            Err(socks::Failure::NotSocks) => Err(self.misunderstood("SOCKS5")),
            Err(socks::Failure::Login) => Err(self.refused_login()),
            Err(socks::Failure::Beyond(why)) => Err(self.got_no_further(why)),
        }
    }

    async fn tunnel(&self, socket: TcpStream, server: &Address) -> Result<TcpStream, Unreached> {
        let server = server.to_string();
        let mut request = Request::connect(&server).header(header::HOST, &server);
        if let Some(login) = &self.login {
            let login = format!("Basic {}", STANDARD.encode(login.join(":")));
            request = request.header(header::PROXY_AUTHORIZATION, login);
        }
        let request = (request.body(Empty::<Bytes>::new()))
            .map_err(|_| Unreached::at(Hop::Server, "has a host name that is not valid"))?;
        let broken = |_| self.misunderstood("HTTP");
        let (mut sender, connection) =
            (http1::handshake(TokioIo::new(socket)).await).map_err(broken)?;
        tokio::spawn(connection.with_upgrades());
        let response = sender.send_request(request).await.map_err(broken)?;
        match response.status() {
            status if status.is_success() => {}
            StatusCode::PROXY_AUTHENTICATION_REQUIRED | StatusCode::UNAUTHORIZED => {
                return Err(self.refused_login());
            }
            status @ (StatusCode::FORBIDDEN | StatusCode::METHOD_NOT_ALLOWED) => {
                let words = format!("answered {status}; have it allow CONNECT to {server}");
                return Err(self.failed(Hop::Proxy, words));
            }
            status => return Err(self.got_no_further(&status.to_string())),
        }
        let upgraded = hyper::upgrade::on(response).await.map_err(broken)?;
        let parts = upgraded.downcast::<TokioIo<TcpStream>>();
        Ok(parts.expect("the socket that went in").io.into_inner())
    }

    fn failed(&self, hop: Hop, predicate: impl fmt::Display) -> Unreached {
        let proxy = &self.address;
        let words = format!("cannot be reached: the proxy at {proxy} {predicate}");
        Unreached::at(hop, words)
    }

    fn got_no_further(&self, why: &str) -> Unreached {
        self.failed(Hop::Server, format!("could not connect to it ({why})"))
    }

    fn misunderstood(&self, protocol: &str) -> Unreached {
        let words = format!("hung up, or does not speak {protocol}; check its scheme and port");
        self.failed(Hop::Proxy, words)
    }

    fn refused_login(&self) -> Unreached {
        let words = match self.login {
            Some(_) => "refused the login; check the user name and password in its URL",
            None => "wants a login; put USER:PASSWORD@ before the host in its URL",
        };
        self.failed(Hop::ProxyLogin, words)
    }
}

impl FromStr for Proxy {
    /// The rest of a sentence about the setting.
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        let (name, rest) = url.trim().split_once("://").unwrap_or_default();
        let known = SCHEMES.iter().find(|it| it.0.eq_ignore_ascii_case(name));
        let &(_, scheme) = known.ok_or("must start with socks5h://, socks5:// or http://")?;
        let (login, place) = match rest.rsplit_once('@') {
            Some((login, place)) => (Some(login.split_once(':').unwrap_or((login, ""))), place),
            None => (None, rest),
        };
        let port = match scheme {
            Scheme::Http => DEFAULT_HTTP_PORT,
            _ => DEFAULT_SOCKS_PORT,
        };
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Ok(Self {
            scheme,
            address: Address::parse(place, Some(port))
                .ok_or("must end in HOST:PORT, like socks5h://localhost:1080")?,
            login: login.map(|(user, password)| [user, password].map(decode)),
        })
    }
}

impl TryFrom<String> for Proxy {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        url.parse()
    }
}

/// The URL, with placeholders for a login.
impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = SCHEMES.iter().find(|it| it.1 == self.scheme);
        let scheme = known.map_or("", |it| it.0);
        let login = self.login.as_ref().map_or("", |_| "USER:PASSWORD@");
        write!(f, "{scheme}://{login}{}", self.address)
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
