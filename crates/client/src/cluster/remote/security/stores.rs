//! Certificates and keys from PEM, PKCS#12 and JKS. The format is told from the contents, as
//! `ssl.keystore.type` is often missing or wrong and Java forgives that.

use base64::{Engine, engine::general_purpose::STANDARD};
use p12_keystore::{KeyStoreEntry, Pkcs12ImportPolicy};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::jks;
use crate::document;

const JCEKS_MAGIC: &[u8] = b"\xce\xce\xce\xce";
const WRONG_PASSWORD: &str = "its password is wrong or missing";
const WRONG_KEY_PASSWORD: &str = "its key is encrypted, and ssl.key.password is wrong or missing";

#[derive(Default)]
pub struct Store {
    /// With a key, its chain, leaf first.
    pub certificates: Vec<CertificateDer<'static>>,
    pub key: Option<PrivateKeyDer<'static>>,
}

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Every certificate, and no key.
    Trust,
    /// The first key and its chain.
    Identity { key_password: Option<&'a str> },
}

impl Store {
    pub fn parse(
        contents: &[u8],
        password: Option<&str>,
        purpose: Purpose,
    ) -> Result<Self, String> {
        let text = document::decode_lossily(contents);
        if contents.is_empty() {
            Err("it is empty".into())
        } else if contents.starts_with(jks::MAGIC) {
            Self::from_jks(contents, password, purpose)
        } else if contents.starts_with(JCEKS_MAGIC) {
            Err("JCEKS is not supported; convert it with keytool -importkeystore -deststoretype pkcs12".into())
        } else if text.contains("-----BEGIN ") {
            Self::from_pem(&text, purpose)
        } else if p12_keystore::Certificate::from_der(contents).is_ok() {
            Ok(Self {
                certificates: vec![contents.to_vec().into()],
                key: None,
            })
        } else {
            Self::from_pkcs12(contents, password.unwrap_or_default(), purpose)
        }
    }

    /// Does not go by lines: a properties file joins those of an inline PEM value.
    fn from_pem(text: &str, purpose: Purpose) -> Result<Self, String> {
        let (mut store, mut converter) = (Self::default(), None);
        for section in text.split("-----BEGIN ").skip(1) {
            let (label, rest) = section.split_once("-----").unwrap_or_default();
            let (body, _) = rest
                .split_once("-----END ")
                .ok_or("a PEM section has no END line")?;
            let der = || {
                let body: String = body.split_whitespace().collect();
                STANDARD
                    .decode(body)
                    .map_err(|_| "a PEM section is not valid base64")
            };
            match purpose {
                _ if label == "CERTIFICATE" => store.certificates.push(der()?.into()),
                _ if label == "TRUSTED CERTIFICATE" => converter = Some("openssl x509"),
                _ if label == "PKCS7" => converter = Some("openssl pkcs7 -print_certs"),
                Purpose::Identity { key_password } if label.ends_with("PRIVATE KEY") => {
                    if body.contains("Proc-Type:") {
                        return Err("its key has OpenSSL's legacy encryption; convert it with openssl pkcs8 -topk8".into());
                    }
                    store.key = Some(match label {
                        "ENCRYPTED PRIVATE KEY" => decrypt(&der()?, key_password)?,
                        _ => PrivateKeyDer::try_from(der()?)?,
                    });
                }
                _ => {}
            }
        }
        match converter.filter(|_| store.certificates.is_empty()) {
            Some(command) => Err(format!(
                "its certificates are not plain PEM; convert them with {command}"
            )),
            None => Ok(store),
        }
    }

    fn from_pkcs12(contents: &[u8], password: &str, purpose: Purpose) -> Result<Self, String> {
        let policy = match purpose {
            Purpose::Trust => Pkcs12ImportPolicy::Raw,
            Purpose::Identity { .. } => Pkcs12ImportPolicy::Strict,
        };
        let keystore =
            p12_keystore::KeyStore::from_pkcs12(contents, password, policy).map_err(|error| {
                match error {
                    p12_keystore::error::Error::MacError(_) => WRONG_PASSWORD.to_owned(),
                    other => format!("it is not PEM, JKS or readable PKCS#12 ({other})"),
                }
            })?;
        let der = |certificate: &p12_keystore::Certificate| certificate.as_der().to_vec().into();
        let mut store = Self::default();
        for (_, entry) in keystore.entries() {
            match (entry, purpose) {
                (KeyStoreEntry::Certificate(certificate), Purpose::Trust) => {
                    store.certificates.push(der(certificate))
                }
                (KeyStoreEntry::PrivateKeyChain(chain), Purpose::Identity { .. }) => {
                    store.certificates = chain.certs().iter().map(der).collect();
                    store.key = Some(PrivateKeyDer::Pkcs8(chain.key().as_der().to_vec().into()));
                    break;
                }
                _ => {}
            }
        }
        Ok(store)
    }

    fn from_jks(contents: &[u8], password: Option<&str>, purpose: Purpose) -> Result<Self, String> {
        let (mut entries, is_intact) =
            jks::read(contents, password.unwrap_or_default()).ok_or("it is a damaged JKS file")?;
        // The password only guards integrity, and Java skips that check when given none.
        if password.is_some() && !is_intact {
            return Err(WRONG_PASSWORD.into());
        }
        entries.sort_by_key(|entry| entry.alias);
        let mut store = Self::default();
        for entry in entries {
            let certificates = entry.certificates.iter().map(|der| der.to_vec().into());
            match (purpose, entry.sealed_key) {
                (Purpose::Trust, _) => store.certificates.extend(certificates),
                (Purpose::Identity { key_password }, Some(sealed)) => {
                    let key = jks::unseal(sealed, key_password.or(password).unwrap_or_default());
                    store.key = Some(PrivateKeyDer::Pkcs8(key.ok_or(WRONG_KEY_PASSWORD)?.into()));
                    store.certificates.extend(certificates);
                    break;
                }
                (Purpose::Identity { .. }, None) => {}
            }
        }
        Ok(store)
    }
}

fn decrypt(der: &[u8], password: Option<&str>) -> Result<PrivateKeyDer<'static>, String> {
    let encrypted = pkcs8::EncryptedPrivateKeyInfoRef::try_from(der).map_err(|_| {
        "its key has an unsupported cipher; convert it with openssl pkcs8 -topk8 -v2 aes-256-cbc"
    })?;
    let key = encrypted
        .decrypt(password.unwrap_or_default())
        .map_err(|_| WRONG_KEY_PASSWORD)?;
    Ok(PrivateKeyDer::Pkcs8(key.as_bytes().to_vec().into()))
}
