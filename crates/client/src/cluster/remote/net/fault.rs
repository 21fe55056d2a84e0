//! Why a connection failed, in words that name the likely cause and the setting to change.

use std::{io, time::Duration};

use lagtop_common::{
    model::human,
    wire::{ApiKey, ErrorCode, WireError},
};
use rustls::{AlertDescription, CertificateError};

use crate::{
    cluster::{
        ClusterError, ErrorKind,
        remote::{
            miss::{Retry, in_words},
            settings::{Settings, keys},
        },
    },
    route::{Hop, Unreached},
};

/// How far a connection had come. A broker that dislikes a client just hangs up, so this is the only clue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Greeting,
    FirstRequest,
    Working,
}

#[derive(Debug)]
pub enum Fault {
    Unreached(Unreached),
    /// A tunnel took the connection, and dropped it before a byte came back.
    DeadEnd,
    Handshake(io::Error),
    /// The error in its ApiVersions reply.
    Unwelcoming(ErrorCode),
    Silent(Duration),
    Broken(Stage, WireError),
    /// The reply is not to the request that was next.
    OutOfStep(Stage),
    Unsupported(ApiKey),
    Unsendable(WireError),
    /// What the broker did, as the rest of a sentence about it.
    Login(String),
    /// As `Login`, where it turned the credentials down.
    Refused(String),
    /// MSK's limit on new IAM connections, which says nothing of the credentials.
    TooManyConnects,
    /// No login was tried, since one was refused lately. A whole sentence.
    Paused(String),
    /// No fault of the broker's.
    Credentials(ClusterError),
    WrongCluster {
        found: String,
        opened: String,
    },
}

const NOT_KAFKA: &str = "does not speak Kafka's protocol; check the port";
const DEAD_END: &str = "hung up without a word: either the tunnel or proxy cannot reach it, \
    or security.protocol does not match its listener";
const NOT_TLS: &str = "did not complete a TLS handshake, so it is probably a plaintext listener; \
    check the port, or set security.protocol to PLAINTEXT or SASL_PLAINTEXT";

impl Fault {
    /// Whether the broker is out of reach, as opposed to reached and disagreeing with us.
    pub fn is_outage(&self) -> bool {
        matches!(
            self,
            Self::Silent(_)
                | Self::DeadEnd
                | Self::Unreached(Unreached {
                    hop: Hop::Proxy | Hop::Server,
                    ..
                })
                | Self::Broken(Stage::Working, WireError::Io(_))
        )
    }

    pub fn is_silence(&self) -> bool {
        matches!(
            self,
            Self::Silent(_)
                | Self::Unreached(Unreached {
                    is_silence: true,
                    ..
                })
        )
    }

    /// `ssh` and `kubectl` accept a connection first, and hang up if they cannot pass it on.
    pub fn in_a_tunnel(self, has_tls: bool) -> Self {
        match &self {
            Self::Handshake(error) if tls_failure(error).is_none() => Self::DeadEnd,
            Self::Broken(Stage::Greeting, WireError::Io(_)) if !has_tls => Self::DeadEnd,
            _ => self,
        }
    }

    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Refused(_) | Self::Paused(_) => ErrorKind::LoginRefused,
            Self::Unreached(Unreached {
                hop: Hop::ProxyLogin,
                ..
            }) => ErrorKind::LoginRefused,
            Self::Credentials(error) => error.kind,
            Self::WrongCluster { .. } => ErrorKind::WrongCluster,
            Self::Login(_)
            | Self::Handshake(_)
            | Self::Broken(Stage::Greeting | Stage::FirstRequest, _)
            | Self::OutOfStep(Stage::Greeting) => ErrorKind::Settings,
            _ => ErrorKind::Unavailable,
        }
    }

    pub fn retry(&self) -> Retry {
        match self {
            Self::Broken(Stage::Working, WireError::Io(_) | WireError::FrameSize { .. }) => {
                Retry::Smaller
            }
            _ if self.is_outage() => Retry::Once,
            _ => Retry::Never,
        }
    }

    /// A sentence whose subject is `broker`.
    pub fn explain(&self, broker: &str, settings: &Settings) -> String {
        let predicate = match self {
            Self::Credentials(error) => return error.to_string(),
            Self::Paused(sentence) => return sentence.clone(),
            Self::Login(predicate) | Self::Refused(predicate) => predicate.clone(),
            Self::WrongCluster { found, opened } => {
                format!("belongs to cluster {found}, not to cluster {opened}, which lagtop opened")
            }
            Self::Unreached(unreached) => unreached.to_string(),
            Self::TooManyConnects => "takes no more IAM logins for now (Too many connects); look for clients that keep reconnecting".into(),
            Self::DeadEnd => DEAD_END.into(),
            Self::Handshake(error) => tls_failure(error).unwrap_or_else(|| NOT_TLS.into()),
            Self::Unwelcoming(code) => {
                format!("did not say which requests it takes: {}", in_words(*code))
            }
            Self::Silent(waited) => format!("did not answer within {}", human::span(*waited)),
            Self::Broken(stage, WireError::Io(error)) => {
                tls_failure(error).unwrap_or_else(|| hung_up(*stage, settings).into())
            }
            Self::Broken(Stage::Greeting, WireError::FrameSize { length, .. }) => {
                match &length.to_be_bytes() {
                    [0x15 | 0x16, 3, ..] => {
                        "expects TLS; set security.protocol to SSL or SASL_SSL".into()
                    }
                    b"HTTP" => "is a web server, not a Kafka broker; check the port".into(),
                    _ => NOT_KAFKA.into(),
                }
            }
            Self::Broken(Stage::Greeting, _) | Self::OutOfStep(Stage::Greeting) => NOT_KAFKA.into(),
            Self::Broken(_, error) => format!("sent a reply that cannot be read: {error}"),
            Self::OutOfStep(_) => "sent a reply to a request that was not made".into(),
            Self::Unsupported(ApiKey::Metadata) => {
                "is a KRaft controller, or a broker older than Kafka 1.0; use a broker's port"
                    .into()
            }
            Self::Unsupported(key) => {
                format!("does not support the {key:?} request in a version that lagtop can use")
            }
            Self::Unsendable(error) => format!("cannot be sent this request: {error}"),
        };
        format!("{broker} {predicate}")
    }
}

fn hung_up(stage: Stage, settings: &Settings) -> &'static str {
    match stage {
        Stage::Greeting if settings.tls.is_some() => {
            "closed the connection after the TLS handshake; it may require a client certificate (ssl.keystore.location)"
        }
        Stage::Greeting => {
            "closed the connection without a word; check the port, and whether it needs security.protocol=SSL"
        }
        Stage::FirstRequest if settings.sasl.is_none() => {
            "closed the connection at the first request, so it probably requires a SASL login; \
             set security.protocol to SASL_SSL or SASL_PLAINTEXT"
        }
        Stage::FirstRequest => {
            "closed the connection at the login; check sasl.mechanism, and see the broker's log"
        }
        Stage::Working => "closed the connection",
    }
}

fn tls_failure(error: &io::Error) -> Option<String> {
    use AlertDescription::*;
    Some(match error.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(error) => bad_certificate(error),
        rustls::Error::AlertReceived(
            alert @ (CertificateRequired | BadCertificate | CertificateUnknown | UnknownCA
            | CertificateExpired),
        ) => format!(
            "requires a client certificate that it trusts ({alert:?}); check {}",
            keys::KEYSTORE_FILE
        ),
        rustls::Error::AlertReceived(alert @ (HandshakeFailure | ProtocolVersion)) => format!(
            "ended the TLS handshake ({alert:?}); it may require a client certificate, \
             or lack TLS 1.2 or 1.3 with a modern cipher"
        ),
        rustls::Error::InvalidMessage(_) => NOT_TLS.into(),
        other => format!("failed in TLS: {other}"),
    })
}

fn bad_certificate(error: &CertificateError) -> String {
    match error {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            format!("has a certificate from an unknown CA; point {} or ssl.ca.location at that CA", keys::TRUST_FILE)
        }
        CertificateError::NotValidForNameContext { presented, .. } if presented.is_empty() => format!(
            "has a certificate with no subject alternative name, and a common name alone is not accepted; \
             reissue it, or leave {} blank to check only its CA",
            keys::NAME_CHECK
        ),
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => format!(
            "has a certificate for another name ({error}); connect by that name, or leave {} blank to check only its CA",
            keys::NAME_CHECK
        ),
        // rustls passes these on from its certificate library without variants of their own.
        CertificateError::Other(other) => match other.to_string().as_str() {
            "UnsupportedCertVersion" => {
                "has an X.509 v1 certificate, which is not supported; reissue it with a subject alternative name".into()
            }
            "CaUsedAsEndEntity" => format!("has a self-signed certificate; add it to {}", keys::TRUST_FILE),
            _ => format!("has a certificate that is not valid: {other}"),
        },
        _ => format!("has a certificate that is not valid: {error}"),
    }
}
