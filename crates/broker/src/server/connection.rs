//! One client's connection: read a request, answer it, repeat.

use std::{
    io::{self, IoSlice},
    time::Duration,
};

use bytes::Bytes;
use lagtop_common::wire::WireError;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    time::timeout,
};

use super::{Endpoint, Shared, api::Reply, frames::Frames};
use crate::engine;

/// A client that takes none of its reply for this long is dropped.
const WRITE_STALL: Duration = Duration::from_secs(30);
/// Roughly how much larger a request is once decoded, with its reply under way.
const DECODED_GROWTH: usize = 16;

/// Why a connection is closed. The protocol has no way to say these to the client, so they are logged.
#[derive(Debug, thiserror::Error)]
pub enum Hangup {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("its request is malformed: {0}")]
    Malformed(#[from] WireError),
    #[error(
        "API key {0} is not served. The engine speaks Kafka's protocol in plain text, without TLS or SASL"
    )]
    UnknownApi(i16),
    #[error("version {version} of {api:?} is not served")]
    Version {
        api: lagtop_common::wire::ApiKey,
        version: i16,
    },
    #[error("its request of {length} bytes is outside the limit of {limit}")]
    Oversized { length: i32, limit: usize },
    #[error("other requests and replies hold all the memory set aside for them")]
    OutOfMemory,
    #[error("it stalled while {0}")]
    Stalled(&'static str),
    #[error(transparent)]
    Engine(#[from] engine::Error),
}

pub struct Peer {
    /// As Kafka shows it, like `/127.0.0.1`.
    pub host: String,
    /// What this client is told to connect to.
    pub broker: Endpoint,
}

pub async fn serve(
    shared: &Shared,
    peer: &Peer,
    reader: impl AsyncRead + Unpin,
    mut writer: impl AsyncWrite + Unpin,
) -> Result<(), Hangup> {
    let idle = shared.engine.settings().connection_max_idle;
    let mut frames = Frames::new(reader, &shared.budget);
    while let Some((api, frame)) = frames.next(idle).await? {
        let reply = if api.is_produce() {
            // With acks=0 a producer may leave at once, and its records still count.
            api.answer(shared, peer, frame).await?
        } else {
            let _claim = shared.budget.claim(frame.len() * DECODED_GROWTH)?;
            tokio::select! {
                biased;
                reply = api.answer(shared, peer, frame) => reply?,
                () = frames.closed() => return Ok(()),
            }
        };
        let Reply {
            parts,
            allocated_bytes,
        } = reply;
        let _claim = shared.budget.claim(allocated_bytes)?;
        write(&mut writer, &parts).await?;
    }
    Ok(())
}

async fn write(writer: &mut (impl AsyncWrite + Unpin), parts: &[Bytes]) -> Result<(), Hangup> {
    let mut slices: Vec<_> = parts.iter().map(|part| IoSlice::new(part)).collect();
    let mut left = &mut slices[..];
    while !left.is_empty() {
        let written = timeout(WRITE_STALL, writer.write_vectored(left)).await;
        match written.map_err(|_| Hangup::Stalled("taking a reply"))?? {
            0 => return Err(io::Error::from(io::ErrorKind::WriteZero).into()),
            written => IoSlice::advance_slices(&mut left, written),
        }
    }
    Ok(())
}
