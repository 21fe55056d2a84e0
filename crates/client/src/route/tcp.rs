//! A socket to whichever address of a name answers.

use std::{io, net::SocketAddr, time::Duration};

use rustix::net::sockopt;
use tokio::{net::TcpStream, time::timeout};

use super::{Address, Hop, Unreached, first_success};

/// How long one address has to itself, as RFC 8305 advises.
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 16;
/// Well below the four to six minutes after which cloud gateways forget a quiet connection.
const KEEPALIVE: Duration = Duration::from_secs(60);

pub async fn connect(address: &Address, patience: Duration) -> Result<TcpStream, Unreached> {
    let connect = async { to_any(resolve(address).await?, open).await };
    (timeout(patience, connect).await).unwrap_or_else(|_| Err(Unreached::silence(patience)))
}

pub async fn resolve(address: &Address) -> Result<Vec<SocketAddr>, Unreached> {
    let found = tokio::net::lookup_host((address.host.as_str(), address.port)).await;
    Ok(found
        .map_err(|_| unresolved())?
        .take(MAX_ADDRESSES)
        .collect())
}

pub async fn to_any<F: Future<Output = Result<TcpStream, Unreached>>>(
    addresses: Vec<SocketAddr>,
    open: impl Fn(SocketAddr) -> F,
) -> Result<TcpStream, Unreached> {
    let outcome = first_success(addresses.into_iter().map(open).collect(), HEAD_START).await;
    // A family that this machine lacks fails first, and says least.
    outcome.map_err(|mut failures| failures.pop().unwrap_or_else(unresolved))
}

fn unresolved() -> Unreached {
    Unreached::at(Hop::Server, "has a host name that does not resolve")
}

pub async fn open(address: SocketAddr) -> Result<TcpStream, Unreached> {
    let opened = TcpStream::connect(address).await.and_then(|socket| {
        socket.set_nodelay(true)?;
        sockopt::set_socket_keepalive(&socket, true)?;
        sockopt::set_tcp_keepidle(&socket, KEEPALIVE)?;
        Ok(socket)
    });
    opened.map_err(|error| {
        let words = match error.kind() {
            io::ErrorKind::ConnectionRefused => {
                "refused the connection: nothing is listening on that port".into()
            }
            _ => format!("cannot be reached: {error}"),
        };
        Unreached::at(Hop::Server, words)
    })
}
