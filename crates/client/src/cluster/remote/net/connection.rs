//! One connection, used by one task at a time. Requests may be pipelined; replies come in order.
//!
//! A connection on which a reply is still owed is never reused, so dropping a future is always safe.

use std::{io, marker::PhantomData, ops::RangeInclusive, sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use futures_util::FutureExt;
use lagtop_common::{
    wire,
    wire::{
        ApiKey, ErrorCode, KafkaString, Request, Versions, WireError,
        messages::{ApiVersionsRequestData, MetadataRequestData},
    },
};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, ReadHalf, WriteHalf},
    time::{Instant, timeout},
};

use super::{Fault, fault::Stage};
use crate::{
    cluster::{Traffic, remote::settings::Settings},
    route::{Address, Stream},
};

/// The slowest that a reply may arrive.
const BYTES_PER_TIMEOUT: usize = 1 << 20;
/// Event Hubs drops a connection after four idle minutes, and gateways do so without a word.
const MAX_IDLE: Duration = Duration::from_mins(3);

/// The versions that lagtop speaks. Those that name topics by id alone are left out.
fn spoken(key: ApiKey) -> RangeInclusive<i16> {
    match key {
        // Before v4, asking about a topic may create it.
        ApiKey::Metadata => 4..=12,
        ApiKey::ListOffsets => 2..=7,
        ApiKey::OffsetFetch | ApiKey::OffsetCommit => 2..=9,
        ApiKey::Fetch => 4..=12,
        ApiKey::Produce => 3..=9,
        // Later versions are for brokers, or raise the epoch at every commit.
        ApiKey::AddPartitionsToTxn | ApiKey::EndTxn => 0..=3,
        ApiKey::LeaveGroup => 3..=5,
        ApiKey::DeleteTopics => 1..=5,
        ApiKey::SaslHandshake => 1..=1,
        ApiKey::ApiVersions => 0..=3,
        _ => 0..=i16::MAX,
    }
}

fn max_reply_bytes(key: ApiKey) -> usize {
    match key {
        ApiKey::ApiVersions | ApiKey::SaslHandshake | ApiKey::SaslAuthenticate => 64 << 10,
        ApiKey::Fetch => 128 << 20,
        _ => 32 << 20,
    }
}

/// A request whose reply has yet to be read.
#[must_use]
pub struct Pending<R> {
    version: i16,
    correlation_id: i32,
    bytes: usize,
    sent_at: Instant,
    request: PhantomData<R>,
}

pub struct Connection {
    /// As advertised, wherever the socket leads.
    pub address: Address,
    reader: BufReader<ReadHalf<Box<dyn Stream>>>,
    writer: WriteHalf<Box<dyn Stream>>,
    outbox: BytesMut,
    versions: Versions,
    client_id: KafkaString,
    pub timeout: Duration,
    /// Whether it has been seen to lead to the right cluster.
    pub is_admitted: bool,
    stage: Stage,
    last_sent: i32,
    last_answered: i32,
    answered_at: Instant,
    /// When the SASL session is to be renewed.
    renew_at: Option<Instant>,
    /// Of all connections to the cluster.
    traffic: Arc<Mutex<Traffic>>,
}

impl Connection {
    pub async fn open(
        address: &Address,
        settings: &Settings,
        traffic: Arc<Mutex<Traffic>>,
    ) -> Result<Self, Fault> {
        let is_tunnelled = settings.route.has_proxy() || settings.route.maps(address);
        let mut connection = match Self::greet(address, settings, traffic).await {
            Err(fault) if is_tunnelled => Err(fault.in_a_tunnel(settings.tls.is_some())),
            outcome => outcome,
        }?;
        connection.stage = Stage::FirstRequest;
        connection.log_in(settings).await?;
        Ok(connection)
    }

    async fn greet(
        address: &Address,
        settings: &Settings,
        traffic: Arc<Mutex<Traffic>>,
    ) -> Result<Self, Fault> {
        let began = Instant::now();
        let socket = settings.route.connect(address, settings.timeout).await;
        let socket = socket.map_err(Fault::Unreached)?;
        let stream: Box<dyn Stream> = match &settings.tls {
            Some(tls) => Box::new(
                timeout(settings.timeout, tls.connect(&address.host, socket))
                    .await
                    .map_err(|_| Fault::Silent(settings.timeout))?
                    .map_err(Fault::Handshake)?,
            ),
            None => Box::new(socket),
        };
        let name = settings.route.name(address);
        tracing::debug!("{name}: connected in {:.1?}", began.elapsed());
        let (reader, writer) = tokio::io::split(stream);
        let mut connection = Self {
            address: address.clone(),
            reader: BufReader::new(reader),
            writer,
            outbox: BytesMut::new(),
            versions: Versions::default(),
            client_id: settings.client_id.clone(),
            timeout: settings.timeout,
            is_admitted: false,
            stage: Stage::Greeting,
            last_sent: 0,
            last_answered: 0,
            answered_at: began,
            renew_at: None,
            traffic,
        };
        connection.agree_on_versions().await?;
        Ok(connection)
    }

    /// Later versions than 0 add nothing that is needed here. A broker that has dropped it names those it takes.
    async fn agree_on_versions(&mut self) -> Result<(), Fault> {
        let pending = self.send_at(&ApiVersionsRequestData::default(), 0)?;
        let mut reply = self.receive(pending, self.timeout).await?;
        self.versions = Versions::advertised(&reply);
        if reply.error_code == ErrorCode::UnsupportedVersion.code()
            && let Some(version) = self.version(ApiKey::ApiVersions)
        {
            let mut request = ApiVersionsRequestData::default();
            if version >= 3 {
                request.client_software_name = wire::string("lagtop");
                request.client_software_version = wire::string(env!("CARGO_PKG_VERSION"));
            }
            reply = self.ask(&request).await?;
            self.versions = Versions::advertised(&reply);
        }
        wire::check(reply.error_code).map_err(Fault::Unwelcoming)
    }

    /// Readies an idle connection for more work, or gives it up if the broker has.
    pub async fn resume(mut self, settings: &Settings) -> Result<Option<Self>, Fault> {
        if self.answered_at.elapsed() > MAX_IDLE || self.reader.fill_buf().now_or_never().is_some()
        {
            return Ok(None);
        }
        if self.renew_at.is_some_and(|due| Instant::now() >= due) {
            match self.log_in(settings).await {
                Ok(()) => {}
                Err(silent @ Fault::Silent(_)) => return Err(silent),
                Err(_) => return Ok(None),
            }
        }
        Ok(Some(self))
    }

    async fn log_in(&mut self, settings: &Settings) -> Result<(), Fault> {
        if let Some(sasl) = &settings.sasl {
            let began = Instant::now();
            let lifetime = sasl.log_in(self).await?;
            self.renew_at = lifetime.and_then(|lifetime| began.checked_add(lifetime / 4 * 3));
        }
        Ok(())
    }

    /// These settings have served before, so a hang-up is no sign of a missing login.
    pub fn assume_working(&mut self) {
        self.stage = Stage::Working;
    }

    pub fn ask_for_cluster_id(&mut self) -> Result<Pending<MetadataRequestData>, Fault> {
        let request = MetadataRequestData::default()
            .with_topics(Some(Vec::new()))
            .with_allow_auto_topic_creation(false);
        self.send(&request)
    }

    pub fn is_reusable(&self) -> bool {
        self.last_sent == self.last_answered
    }

    pub fn version(&self, key: ApiKey) -> Option<i16> {
        // Leader epochs, which later versions add, are of no use here and cost bytes for every partition.
        let lean = (key == ApiKey::ListOffsets).then(|| self.versions.pick(key, 2..=3));
        (lean.flatten()).or_else(|| self.versions.pick(key, spoken(key)))
    }

    pub async fn ask<R: Request>(&mut self, request: &R) -> Result<R::Response, Fault> {
        let pending = self.send(request)?;
        self.receive(pending, self.timeout).await
    }

    /// Only queues the request. Everything queued leaves in one write, at the next `receive`.
    pub fn send<R: Request>(&mut self, request: &R) -> Result<Pending<R>, Fault> {
        let version = self.version(R::KEY).ok_or(Fault::Unsupported(R::KEY))?;
        self.send_at(request, version)
    }

    fn send_at<R: Request>(&mut self, request: &R, version: i16) -> Result<Pending<R>, Fault> {
        let correlation_id = self.last_sent.wrapping_add(1);
        let queued = self.outbox.len();
        wire::encode_request(
            &mut self.outbox,
            request,
            version,
            correlation_id,
            &self.client_id,
        )
        .map_err(Fault::Unsendable)?;
        self.last_sent = correlation_id;
        Ok(Pending {
            version,
            correlation_id,
            bytes: self.outbox.len() - queued,
            sent_at: Instant::now(),
            request: PhantomData,
        })
    }

    pub async fn receive<R: Request>(
        &mut self,
        pending: Pending<R>,
        patience: Duration,
    ) -> Result<R::Response, Fault> {
        let stage = self.stage;
        let frame = self.next_frame(max_reply_bytes(R::KEY), patience).await?;
        let (address, took) = (&self.address, pending.sent_at.elapsed());
        match R::KEY {
            // Its size gives away the length of the password.
            key @ ApiKey::SaslAuthenticate => tracing::debug!("{address}: {key:?} in {took:.1?}"),
            key => tracing::debug!(
                "{address}: {key:?} v{}, {} B out, {} B back in {took:.1?}",
                pending.version,
                pending.bytes,
                frame.len()
            ),
        }
        if R::KEY != ApiKey::SaslAuthenticate {
            let mut traffic = self.traffic.lock();
            traffic.requests += 1;
            traffic.sent_bytes += pending.bytes as u64;
            traffic.received_bytes += frame.len() as u64;
        }
        if !frame.starts_with(&pending.correlation_id.to_be_bytes()) {
            return Err(Fault::OutOfStep(stage));
        }
        let response = wire::decode_response::<R>(frame, pending.version);
        let response = response.map_err(|error| Fault::Broken(stage, error))?;
        self.last_answered = pending.correlation_id;
        self.answered_at = Instant::now();
        self.stage = Stage::Working;
        Ok(response)
    }

    /// Writes and reads at once: a broker reads no further while a reply of its own is unread.
    async fn next_frame(&mut self, limit: usize, patience: Duration) -> Result<Bytes, Fault> {
        let stage = self.stage;
        let write = async {
            self.writer.write_all_buf(&mut self.outbox).await?;
            self.writer.flush().await
        };
        let read = async {
            let length =
                within(patience, stage, wire::read_length(&mut self.reader, limit)).await?;
            let closed =
                || Fault::Broken(stage, io::Error::from(io::ErrorKind::UnexpectedEof).into());
            let length = length.ok_or_else(closed)?;
            // A slow link is not a silent broker.
            let patience = patience * (1 + length / BYTES_PER_TIMEOUT) as u32;
            within(patience, stage, wire::read_body(&mut self.reader, length)).await
        };
        let mut read = std::pin::pin!(read);
        tokio::select! {
            biased;
            // A failed write shows in the read too, and there with the peer's last words.
            _ = write => read.await,
            frame = &mut read => frame,
        }
    }
}

async fn within<T>(
    patience: Duration,
    stage: Stage,
    read: impl Future<Output = Result<T, WireError>>,
) -> Result<T, Fault> {
    let outcome = timeout(patience, read)
        .await
        .map_err(|_| Fault::Silent(patience))?;
    outcome.map_err(|error| Fault::Broken(stage, error))
}
