//! Kerberos, as SASL's GSSAPI (RFC 4752), with a keytab or a ticket cache.
//!
//! Tickets from a keytab stay in memory, where the library renews them. The user's own cache never gets them.

mod advice;
mod gss;

use std::{
    ffi::{CStr, CString},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use lagtop_common::model::{human, text::printable};
use tokio::sync::{Mutex, oneshot};

use self::gss::{Context, Failure, Gss};
use crate::cluster::{
    ClusterError, ErrorKind,
    remote::{
        net::Fault,
        settings::{Jaas, Values, files, keys},
    },
};

/// Kafka brokers offer only this: TLS is what protects their traffic.
const NO_SECURITY_LAYER: u8 = 1;
const NO_LIBRARY: &str = "Kerberos needs the system's GSS library, and none could be loaded; \
    install libgssapi-krb5-2 (Debian, Ubuntu) or krb5-libs (Red Hat, Alpine)";

pub struct Kerberos {
    gss: Gss,
    service: String,
    principal: Option<String>,
    /// Where the library is to look, if not in its usual places.
    store: Vec<(&'static CStr, CString)>,
    has_keytab: bool,
    /// One request to the KDC at a time: the first ticket serves all, and a silent KDC holds one thread.
    turn: Arc<Mutex<()>>,
}

/// What follows the first message of a login.
pub struct Exchange {
    context: Context,
    pub is_over: bool,
}

impl Kerberos {
    pub fn new(values: &Values, jaas: &Jaas) -> Result<Self, String> {
        let is_optional = jaas.is_true("useTicketCache");
        let java_keytab = (jaas.option("keyTab").map(path_in))
            .filter(|path| jaas.is_true("useKeyTab") && (!is_optional || path.exists()));
        let (keytab, principal) = match values.get(keys::KEYTAB) {
            Some(keytab) => (Some(path_in(keytab)), values.get(keys::PRINCIPAL)),
            None => (java_keytab, jaas.option("principal")),
        };
        let store = match (&keytab, jaas.option("ticketCache")) {
            (Some(keytab), _) => {
                // The library would only say that it found no ticket.
                files::read(keytab)?;
                vec![
                    (c"client_keytab", format!("FILE:{}", keytab.display())),
                    (c"ccache", format!("MEMORY:{}", uuid::Uuid::new_v4())),
                ]
            }
            (None, Some(cache)) => vec![(c"ccache", path_in(cache).display().to_string())],
            (None, None) => Vec::new(),
        };
        let gss = Gss::load().ok_or(NO_LIBRARY)?;
        if !store.is_empty() && !gss.has_stores() {
            return Err(
                "this system's GSS library cannot be given a keytab or a ticket cache; \
                run kinit, and leave them out of the properties"
                    .into(),
            );
        }
        let store = (store.into_iter()).map(|(key, path)| Ok((key, CString::new(path)?)));
        let service = values.get(keys::SERVICE).or(jaas.option("serviceName"));
        Ok(Self {
            gss,
            service: service.unwrap_or("kafka").to_owned(),
            principal: principal.map(str::to_owned),
            store: (store.collect::<Result<_, _>>())
                .map_err(|_: std::ffi::NulError| "the ticket cache's path is not valid")?,
            has_keytab: keytab.is_some(),
            turn: Arc::default(),
        })
    }

    /// Gets a ticket for the broker, and makes the first message of it.
    pub async fn begin(
        &self,
        broker: &str,
        patience: Duration,
    ) -> Result<(Exchange, Vec<u8>), ClusterError> {
        let (gss, principal, store) = (self.gss, self.principal.clone(), self.store.clone());
        let service = format!("{}@{broker}", self.service);
        let ask = move || -> Result<_, Failure> {
            let mut context = gss.begin(principal.as_deref(), &store, &service)?;
            context.step(&[]).map(|message| (context, message))
        };
        let answer = async {
            let (turn, (sender, answer)) =
                (self.turn.clone().lock_owned().await, oneshot::channel());
            // Not one of the runtime's threads, which would keep lagtop from exiting.
            let thread = std::thread::Builder::new().spawn(move || {
                let _ = sender.send(ask());
                drop(turn);
            });
            thread.ok()?;
            answer.await.ok()
        };
        match tokio::time::timeout(patience, answer).await {
            Ok(Some(Ok((context, message)))) => {
                let is_over = false;
                Ok((Exchange { context, is_over }, message))
            }
            Ok(Some(Err(failure))) => Err(advice::explain(&failure, self.has_keytab)),
            Ok(None) | Err(_) => Err(ClusterError::new(
                ErrorKind::Unavailable,
                format!(
                    "the KDC did not answer within {}; {}",
                    human::span(patience),
                    advice::FIND_THE_KDC
                ),
            )),
        }
    }
}

impl Exchange {
    pub fn answer(&mut self, challenge: &[u8]) -> Result<Vec<u8>, Fault> {
        let failed = |failure: Failure| {
            Fault::Login(format!(
                "did not prove itself to Kerberos ({:.200}); check that its name leads to the right host",
                printable(&failure.words)
            ))
        };
        if !self.context.is_complete {
            return self.context.step(challenge).map_err(failed);
        }
        match self.context.unwrap(challenge).map_err(failed)?[..] {
            [layers, _, _, _] if layers & NO_SECURITY_LAYER != 0 => {
                self.is_over = true;
                (self.context.wrap(&[NO_SECURITY_LAYER, 0, 0, 0])).map_err(failed)
            }
            _ => Err(Fault::Login(
                "wants Kerberos to protect the traffic, which Kafka's clients leave to TLS".into(),
            )),
        }
    }
}

/// A path as Java's or MIT's settings write it.
fn path_in(setting: &str) -> PathBuf {
    let prefixes = ["file://", "file:", "FILE:"];
    let path = (prefixes.iter()).find_map(|prefix| setting.strip_prefix(prefix));
    files::expand(Path::new(
        &path.unwrap_or(setting).replace("${user.home}", "~"),
    ))
}
