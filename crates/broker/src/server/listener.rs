//! Binding ports, and taking connections up to a limit.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::select_all;
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinSet,
};

use super::{
    Endpoint, Server, Shared,
    connection::{self, Hangup, Peer},
};
use crate::engine::{Announcement, Engine, connection_limit};

const BACKLOG: u32 = 1_024;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub struct ListenOptions {
    /// `HOST:PORT`; port 0 takes a free one.
    pub listen: String,
    pub allow_remote: bool,
    pub advertise: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error("{flag} takes HOST:PORT, like 127.0.0.1:9092, not {given:?}")]
    Address { flag: &'static str, given: String },
    #[error(
        "{0} can be reached from other machines, and the engine has no authentication. Add --allow-remote to listen there anyway"
    )]
    BeyondLoopback(SocketAddr),
    #[error(
        "{0} is in use. If that is Kafka, watch it with `lagtop -b {0}`; otherwise choose another port with --listen"
    )]
    Busy(SocketAddr),
    #[error("cannot listen on {0}: {1}")]
    Other(SocketAddr, io::Error),
}

/// A bound port. Clients that come early wait in its backlog until [`Listener::serve`].
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    /// `None` tells each client the address by which it came.
    advertised: Option<Endpoint>,
}

impl Listener {
    /// Call it inside tokio.
    pub fn bind(options: &ListenOptions) -> Result<Self, ListenError> {
        let advertised = options
            .advertise
            .as_deref()
            .map(parse_endpoint)
            .transpose()?;
        let candidates = options.listen.to_socket_addrs().into_iter().flatten();
        let wanted =
            candidates
                .min_by_key(SocketAddr::is_ipv6)
                .ok_or_else(|| ListenError::Address {
                    flag: "--listen",
                    given: options.listen.clone(),
                })?;
        if !wanted.ip().is_loopback() && !options.allow_remote {
            return Err(ListenError::BeyondLoopback(wanted));
        }
        let bind = || {
            let socket = if wanted.is_ipv4() {
                TcpSocket::new_v4()
            } else {
                TcpSocket::new_v6()
            }?;
            socket.set_reuseaddr(true)?;
            socket.bind(wanted)?;
            let socket = socket.listen(BACKLOG)?;
            let address = socket.local_addr()?;
            Ok(Self {
                socket,
                address,
                advertised,
            })
        };
        bind().map_err(|error: io::Error| match error.kind() {
            io::ErrorKind::AddrInUse => ListenError::Busy(wanted),
            _ => ListenError::Other(wanted, error),
        })
    }

    /// Starts answering, and leaves the address in the engine's folder for other lagtops.
    pub fn serve(self, engine: Arc<Engine>) -> Server {
        self.serve_with(Vec::new(), engine)
    }

    /// [`Self::serve`] on more ports. They share the limits on connections and memory.
    pub fn serve_with(self, mut others: Vec<Self>, engine: Arc<Engine>) -> Server {
        let address = self.address;
        others.insert(0, self);
        let mut local = address;
        if address.ip().is_unspecified() {
            local.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        // On a full disk, serving reads matters more than being found.
        let announcement = Announcement::new(engine.folder(), local).inspect_err(|error| {
            tracing::warn!("cannot leave the address in the data folder: {error}")
        });
        Server {
            addresses: others.iter().map(|listener| listener.address).collect(),
            accepting: tokio::spawn(accept(others, Arc::new(Shared::new(engine)))),
            _announcement: announcement.ok(),
        }
    }
}

fn parse_endpoint(given: &str) -> Result<Endpoint, ListenError> {
    let endpoint = given.rsplit_once(':').and_then(|(host, port)| {
        let host = host.trim_matches(['[', ']']);
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte);
        let port = port.parse().ok().filter(|port| *port > 0)?;
        ((1..=253).contains(&host.len()) && host.bytes().all(allowed)).then(|| Endpoint {
            host: host.into(),
            port,
        })
    });
    endpoint.ok_or_else(|| ListenError::Address {
        flag: "--advertise",
        given: given.into(),
    })
}

async fn accept(mut listeners: Vec<Listener>, shared: Arc<Shared>) {
    let limit = connection_limit(shared.engine.settings().max_connections);
    let warnings = Arc::new(Warnings::default());
    // Dropping the set, when this task is aborted, ends every connection.
    let mut connections = JoinSet::new();
    loop {
        let accepting = listeners.iter().map(|it| Box::pin(it.socket.accept()));
        let (accepted, index, _) = select_all(accepting).await;
        let advertised = listeners[index].advertised.clone();
        // The first that is ready wins, so they take turns at being first.
        listeners.rotate_left(1);
        while connections.try_join_next().is_some() {}
        match accepted {
            Ok((_, from)) if connections.len() >= limit => warnings.warn(format_args!(
                "refused {from}: {limit} connections are open, the limit set by max.connections and ulimit -n"
            )),
            Ok((stream, from)) => {
                let (shared, warnings) = (shared.clone(), warnings.clone());
                connections.spawn(async move {
                    match converse(&shared, stream, from, advertised).await {
                        Ok(()) | Err(Hangup::Io(_)) => {}
                        Err(reason) => warnings.warn(format_args!("disconnected {from}: {reason}")),
                    }
                });
            }
            Err(error) => {
                warnings.warn(format_args!("cannot accept a connection: {error}"));
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

async fn converse(
    shared: &Shared,
    mut stream: TcpStream,
    from: SocketAddr,
    advertised: Option<Endpoint>,
) -> Result<(), Hangup> {
    let _counted = shared.engine.admit_client();
    stream.set_nodelay(true)?;
    let local = stream.local_addr()?;
    let peer = Peer {
        host: format!("/{}", from.ip().to_canonical()),
        broker: advertised.unwrap_or_else(|| Endpoint {
            host: local.ip().to_canonical().to_string(),
            port: local.port(),
        }),
    };
    let (reader, writer) = stream.split();
    connection::serve(shared, &peer, reader, writer).await
}

/// Keeps a client that reconnects in a loop from flooding the log.
#[derive(Default)]
struct Warnings(Mutex<Option<(Instant, u32)>>);

impl Warnings {
    fn warn(&self, message: std::fmt::Arguments) {
        const PER_MINUTE: u32 = 20;
        let mut window = self.0.lock();
        window.take_if(|(began, _)| began.elapsed() >= Duration::from_mins(1));
        let (_, count) = window.get_or_insert((Instant::now(), 0));
        if *count < PER_MINUTE {
            *count += 1;
            tracing::warn!("{message}");
        }
    }
}
