//! TLS towards brokers and token endpoints.

use std::{io, path::Path, sync::Arc};

use rustls::{
    ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::stores::{Purpose, Store};
use crate::cluster::remote::settings::{Values, files, keys};

pub struct Tls(TlsConnector);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Check {
    ChainAndName,
    Chain,
    Nothing,
}

impl Tls {
    pub fn for_brokers(values: &Values) -> Result<Self, String> {
        let name_check = values.get_even_blank(keys::NAME_CHECK).unwrap_or("https");
        let check = match name_check.to_lowercase().as_str() {
            _ if values.flag(keys::VERIFY)? == Some(false) => Check::Nothing,
            "https" => Check::ChainAndName,
            "" | "none" => Check::Chain,
            _ => {
                return Err(format!(
                    "{} is {name_check:?}; use https, or leave it blank",
                    keys::NAME_CHECK
                ));
            }
        };
        let password = values.get(keys::TRUST_PASSWORD);
        let trust = match (values.get(keys::TRUST_PEM), values.get(keys::TRUST_FILE)) {
            (Some(pem), _) => Some(inline(keys::TRUST_PEM, pem, Purpose::Trust)?.certificates),
            (None, path) => trusted_in(path, password)?,
        };
        Self::new(trust, check, identity(values)?)
    }

    pub fn for_https(trust_path: Option<&str>, password: Option<&str>) -> Result<Self, String> {
        Self::new(trusted_in(trust_path, password)?, Check::ChainAndName, None)
    }

    /// For a client that is given only plain HTTP, on a system that may have no authorities.
    pub fn trusting_nobody() -> Result<Self, String> {
        Self::build(
            Vec::new(),
            RootCertStore::empty(),
            Check::ChainAndName,
            None,
        )
    }

    pub fn config(&self) -> Arc<ClientConfig> {
        self.0.config().clone()
    }

    /// Without `trust`, the system's authorities are trusted.
    fn new(
        trust: Option<Vec<CertificateDer<'static>>>,
        check: Check,
        identity: Option<CertifiedKey>,
    ) -> Result<Self, String> {
        let trusted = trust.unwrap_or_else(|| rustls_native_certs::load_native_certs().certs);
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        if roots.is_empty() && check != Check::Nothing {
            return Err(format!(
                "found no certificate to trust; point {} at the cluster's CA",
                keys::TRUST_FILE
            ));
        }
        Self::build(trusted, roots, check, identity)
    }

    fn build(
        trusted: Vec<CertificateDer<'static>>,
        roots: RootCertStore,
        check: Check,
        identity: Option<CertifiedKey>,
    ) -> Result<Self, String> {
        let provider = provider();
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier {
                roots,
                trusted,
                check,
                algorithms,
            }));
        let config = match identity {
            Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
            None => builder.with_no_client_auth(),
        };
        Ok(Self(Arc::new(config).into()))
    }

    pub async fn connect(&self, host: &str, socket: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        self.0.connect(name, socket).await
    }
}

#[expect(
    deprecated,
    reason = "ring lacks only post-quantum key exchange, and keeps the build simple"
)]
fn provider() -> CryptoProvider {
    crypto::ring::default_provider()
}

fn inline(key: &str, pem: &str, purpose: Purpose) -> Result<Store, String> {
    Store::parse(pem.as_bytes(), None, purpose).map_err(|why| format!("cannot use {key}: {why}"))
}

fn from_file(path: &str, password: Option<&str>, purpose: Purpose) -> Result<Store, String> {
    let path = Path::new(path);
    Store::parse(&files::read(path)?, password, purpose)
        .map_err(|why| format!("cannot use {}: {why}", files::shown(path)))
}

/// As in librdkafka, the path may be a folder, or "probe" for the system's authorities.
fn trusted_in(
    path: Option<&str>,
    password: Option<&str>,
) -> Result<Option<Vec<CertificateDer<'static>>>, String> {
    let Some(path) = path.filter(|path| *path != "probe") else {
        return Ok(None);
    };
    let expanded = files::expand(Path::new(path));
    Ok(Some(match expanded.is_dir() {
        true => rustls_native_certs::load_certs_from_paths(None, Some(&expanded)).certs,
        false => from_file(path, password, Purpose::Trust)?.certificates,
    }))
}

/// The client's certificate and key, which may come from one store or from two places.
fn identity(values: &Values) -> Result<Option<CertifiedKey>, String> {
    let purpose = Purpose::Identity {
        key_password: values.get(keys::KEY_PASSWORD),
    };
    let password = values.get(keys::KEYSTORE_PASSWORD);
    let mut stores = Vec::new();
    for key in [keys::CERTIFICATE_PEM, keys::KEY_PEM] {
        stores.extend(
            values
                .get(key)
                .map(|pem| inline(key, pem, purpose))
                .transpose()?,
        );
    }
    for key in [keys::KEYSTORE_FILE, keys::CERTIFICATE_FILE, keys::KEY_FILE] {
        stores.extend(
            values
                .get(key)
                .map(|path| from_file(path, password, purpose))
                .transpose()?,
        );
    }
    if stores.is_empty() {
        return Ok(None);
    }
    let key = stores.iter_mut().find_map(|store| store.key.take());
    let key = key.ok_or("the client certificate has no private key; check ssl.keystore.location or ssl.key.location")?;
    let chain = stores
        .into_iter()
        .map(|store| store.certificates)
        .find(|chain| !chain.is_empty());
    let chain = chain
        .ok_or("the client's private key has no certificate; check ssl.certificate.location")?;
    let key = provider().key_provider.load_private_key(key).map_err(|_| {
        "the client's private key is of an unsupported kind; use RSA of 2048 bits or more, P-256, P-384 or Ed25519"
    })?;
    let identity = CertifiedKey::new(chain, key);
    // Any other complaint, such as an X.509 v1 certificate, is for the broker to make.
    if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err("the client's private key does not belong to its certificate".into());
    }
    Ok(Some(identity))
}

/// rustls' own checks, with the exceptions that Kafka's clients make.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    trusted: Vec<CertificateDer<'static>>,
    check: Check,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(leaf)?;
        // A broker's own certificate in the truststore needs no chain, as in Java.
        if self.check != Check::Nothing && !self.trusted.contains(leaf) {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.check == Check::ChainAndName {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
