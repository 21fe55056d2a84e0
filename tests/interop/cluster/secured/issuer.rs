//! An OIDC token endpoint over HTTPS. Its tokens are unsigned, which Kafka's default validator accepts.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use base64::prelude::*;
use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::json;

/// A token for `admin` that expires this many seconds from now.
pub fn token(lifetime_seconds: i64) -> String {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs() as i64;
    let parts = [
        json!({"alg": "none"}),
        json!({"sub": "admin", "exp": now + lifetime_seconds}),
    ];
    parts
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()) + ".")
        .concat()
}

/// Returns the URL. It serves client `app` with the scope `lag read`, until the tests end.
#[expect(deprecated, reason = "the ring provider, as in the product")]
pub fn start(certificates: &Path, lifetime_seconds: i64) -> String {
    let chain = vec![CertificateDer::from_pem_file(certificates.join("broker.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(certificates.join("broker.key")).unwrap();
    let config = Arc::new(
        ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/token", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let tls = ServerConnection::new(config.clone()).unwrap();
            let _ = answer(StreamOwned::new(tls, socket), lifetime_seconds);
        }
    });
    url
}

fn answer(
    stream: StreamOwned<ServerConnection, TcpStream>,
    lifetime_seconds: i64,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while stream.read_line(&mut head)? > 2 {}
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut form = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut form)?;
    let is_known = head.starts_with("POST /token ")
        && head.contains(&format!(
            "Basic {}\r",
            BASE64_STANDARD.encode("app:app-secret")
        ))
        && form == b"grant_type=client_credentials&scope=lag%20read";
    let (status, body) = if is_known {
        (
            "200 OK",
            json!({"access_token": token(lifetime_seconds)}).to_string(),
        )
    } else {
        (
            "401 Unauthorized",
            json!({"error": "invalid_client"}).to_string(),
        )
    };
    write!(
        stream.get_mut(),
        "HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )?;
    stream.get_mut().flush()
}

/// In librdkafka's spelling.
pub fn properties(url: &str) -> String {
    format!(
        "{}sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.method=oidc\nhttps.ca.location=ca.pem\n\
         sasl.oauthbearer.token.endpoint.url={url}\nsasl.oauthbearer.scope=lag read\n\
         sasl.oauthbearer.client.id=app\nsasl.oauthbearer.client.secret=app-secret\n",
        super::TRUSTING
    )
}
