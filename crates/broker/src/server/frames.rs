//! Reads one connection's requests. Memory follows the bytes that arrive, not the length that is claimed.

use std::{io, time::Duration};

use bytes::{BufMut, Bytes, BytesMut};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    time::timeout,
};

use super::{
    api::{self, Api},
    budget::{Budget, Claim},
    connection::Hangup,
};

const READ_AHEAD_BYTES: usize = 8 << 10;
/// A request must arrive whole within this time of its first byte.
const ARRIVAL_TIME: Duration = Duration::from_secs(30);
/// How long a producer's buffer is kept for its next request.
const BUFFER_LINGER: Duration = Duration::from_secs(1);

pub struct Frames<'a, R> {
    reader: BufReader<R>,
    budget: &'a Budget,
    /// Used again and again for a producer's requests, since fresh pages cost more than the copy into them.
    buffer: BytesMut,
    buffer_bytes: usize,
    claim: Claim<'a>,
}

impl<'a, R: AsyncRead + Unpin> Frames<'a, R> {
    pub fn new(reader: R, budget: &'a Budget) -> Self {
        Self {
            reader: BufReader::with_capacity(READ_AHEAD_BYTES, reader),
            budget,
            buffer: BytesMut::new(),
            buffer_bytes: 0,
            claim: None,
        }
    }

    /// The next request without its length. `None` when the client has left, or been silent for `idle`.
    pub async fn next(&mut self, idle: Duration) -> Result<Option<(&'static Api, Bytes)>, Hangup> {
        if self.buffer_bytes > 0
            && (!self.budget.can_spare(self.buffer_bytes)
                || timeout(BUFFER_LINGER, self.reader.fill_buf())
                    .await
                    .is_err())
        {
            self.release_buffer();
        }
        match timeout(idle, self.reader.fill_buf()).await {
            Ok(Ok([_, ..])) => {}
            _ => return Ok(None),
        }
        let frame = timeout(ARRIVAL_TIME, self.read()).await;
        frame
            .map_err(|_| Hangup::Stalled("sending a request"))?
            .map(Some)
    }

    /// Completes if the client leaves without sending anything more.
    pub async fn closed(&mut self) {
        if let Ok([_, ..]) = self.reader.fill_buf().await {
            std::future::pending().await
        }
    }

    async fn read(&mut self) -> Result<(&'static Api, Bytes), Hangup> {
        let (length, key) = (self.reader.read_i32().await?, self.reader.read_i16().await?);
        let api = api::find(key).ok_or(Hangup::UnknownApi(key))?;
        let limit = api.max_request_bytes;
        let length = (usize::try_from(length).ok())
            .filter(|length| (2..=limit).contains(length))
            .ok_or(Hangup::Oversized { length, limit })?;

        // Parts of other requests may live on in a group, and must not keep a large buffer alive.
        if !api.is_produce() || !self.buffer.try_reclaim(self.buffer_bytes) {
            self.release_buffer();
        }
        self.make_room(length)?;
        self.buffer.put_i16(key);
        while self.buffer.len() < length {
            self.make_room(length)?;
            let missing = length - self.buffer.len();
            if self
                .reader
                .read_buf(&mut (&mut self.buffer).limit(missing))
                .await?
                == 0
            {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            }
        }
        let frame = self.buffer.split().freeze();
        if !api.is_produce() {
            self.release_buffer();
        }
        Ok((api, frame))
    }

    fn make_room(&mut self, length: usize) -> Result<(), Hangup> {
        if self.buffer.len() == self.buffer_bytes {
            let bytes = (self.buffer_bytes * 2)
                .max(READ_AHEAD_BYTES * 4)
                .min(length);
            self.claim = self.budget.claim(bytes)?;
            let mut larger = BytesMut::with_capacity(bytes);
            larger.extend_from_slice(&self.buffer);
            (self.buffer, self.buffer_bytes) = (larger, bytes);
        }
        Ok(())
    }

    fn release_buffer(&mut self) {
        (self.buffer, self.buffer_bytes, self.claim) = (BytesMut::new(), 0, None);
    }
}
