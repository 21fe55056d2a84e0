//! Connections to brokers: opening them, keeping them, and saying why one failed.

mod admission;
mod broker;
mod connection;
mod fault;

use std::io;

pub use admission::Admission;
pub use broker::{Broker, Lane, Lease};
pub use connection::{Connection, Pending};
pub use fault::Fault;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};

use super::{security::Tls, settings::Address};

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("its name does not resolve")]
    Resolve,
    #[error("{0}")]
    Connect(io::Error),
    #[error("{0}")]
    Handshake(io::Error),
}

/// Has no timeout of its own.
async fn dial(address: &Address, tls: Option<&Tls>) -> Result<Box<dyn Stream>, DialError> {
    let found = tokio::net::lookup_host((address.host.as_str(), address.port)).await;
    let found: Vec<_> = found.map_err(|_| DialError::Resolve)?.collect();
    let socket = TcpStream::connect(&found[..])
        .await
        .map_err(DialError::Connect)?;
    socket.set_nodelay(true).map_err(DialError::Connect)?;
    Ok(match tls {
        Some(tls) => Box::new(
            tls.connect(&address.host, socket)
                .await
                .map_err(DialError::Handshake)?,
        ),
        None => Box::new(socket),
    })
}
