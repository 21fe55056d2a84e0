//! One broker's few connections, its throttle, and whether it is answering.
//!
//! A broker that lets a request time out is called silent. Calls then fail at once, and a background
//! task waits for it instead, so a frozen broker delays one poll and not every poll.
//! All of this is kept for each [`Lane`].

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use lagtop_common::{
    model::human,
    wire::{ApiKey, Request, messages::MetadataRequestData},
};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};

use super::{Admission, Connection, Fault, Pending, admission::PACE_WINDOW, advice};
use crate::{
    cluster::{
        ErrorKind,
        remote::{
            miss::{Miss, Retry},
            settings::Settings,
        },
    },
    route::Address,
};

/// Kafka serves one request at a time on a connection, so requests that may overlap need several.
const MAX_CONNECTIONS: usize = 3;
const MAX_THROTTLE: Duration = Duration::from_secs(5 * 60);
/// A change waits for replication, and giving up early leaves its outcome unknown.
const MIN_CHANGE_TIMEOUT: Duration = Duration::from_secs(30);
/// A broker that falls silent again within this many timeouts is left alone for as long.
const RELAPSE_TIMEOUTS: u32 = 3;
/// How long a lane stays frugal after a throttle has ended.
const THROTTLE_MEMORY: Duration = Duration::from_secs(60);
/// After "Too many connects", which other clients can cause as well.
const MAX_LOGIN_RETRIES: usize = 3;

/// A quota mutes the connection that exceeded it, and a read from cold storage holds its connection up.
/// So what touches records stays apart from what lag depends on.
#[derive(Clone, Copy)]
pub enum Lane {
    Offsets,
    Records,
}

pub struct Broker {
    pub address: Address,
    settings: Arc<Settings>,
    admission: Arc<Admission>,
    permits: [Semaphore; 2],
    state: Mutex<State>,
    this: Weak<Self>,
}

#[derive(Default)]
struct State {
    node: Option<i32>,
    ever_reached: bool,
    ever_answered: bool,
    is_warm: bool,
    lanes: [LaneState; 2],
}

#[derive(Default)]
struct LaneState {
    idle: Vec<Connection>,
    silent: Option<Miss>,
    revived_at: Option<Instant>,
    throttled_until: Option<Instant>,
}

impl Broker {
    pub fn new(address: Address, settings: Arc<Settings>, admission: Arc<Admission>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            address,
            settings,
            admission,
            permits: [MAX_CONNECTIONS; 2].map(Semaphore::new),
            state: Mutex::default(),
            this: this.clone(),
        })
    }

    pub fn set_node(&self, node: i32) {
        self.state.lock().node = Some(node);
    }

    pub fn name(&self) -> String {
        let address = self.settings.route.name(&self.address);
        match self.state.lock().node {
            Some(node) => format!("broker {node} at {address}"),
            None => address,
        }
    }

    /// Unless its address has led to this cluster before, tries it. An error is a sentence.
    pub async fn try_out(&self, patience: Duration) -> Result<(), String> {
        if !self.state.lock().ever_reached {
            let opened = tokio::time::timeout(patience, self.open_admitted()).await;
            let opened = opened.unwrap_or(Err(Fault::Silent(patience)));
            let connection = opened.map_err(|fault| fault.explain(&self.name(), &self.settings))?;
            self.lane(Lane::Offsets).idle.push(connection);
        }
        Ok(())
    }

    /// Opens in the background, once, the connections that a poll comes to use.
    pub fn warm_up(self: &Arc<Self>) {
        if std::mem::replace(&mut self.state.lock().is_warm, true) {
            return;
        }
        for lane in [Lane::Offsets; MAX_CONNECTIONS]
            .into_iter()
            .chain([Lane::Records])
        {
            let broker = self.clone();
            tokio::spawn(async move { broker.add_connection(lane).await });
        }
    }

    /// Unless every permit of the lane has one already.
    async fn add_connection(&self, lane: Lane) {
        let permits = &self.permits[lane as usize];
        let _permit = permits.acquire().await;
        let is_wanted = {
            let state = self.lane(lane);
            state.silent.is_none() && state.idle.len() <= permits.available_permits()
        };
        if is_wanted {
            match self.open().await {
                Ok(connection) => self.lane(lane).idle.push(connection),
                Err(fault) => drop(self.failed(lane, &fault)),
            }
        }
    }

    pub async fn lease(&self) -> Result<Lease<'_>, Miss> {
        self.lease_on(Lane::Offsets).await
    }

    /// A read's answer can be thrown away, but a change must not leave before the cluster is known.
    pub async fn lease_for_change(&self) -> Result<Lease<'_>, Miss> {
        let mut lease = self.lease().await?;
        lease.ask_for_admission()?;
        lease.await_admission().await?;
        lease.timeout = lease.timeout.max(MIN_CHANGE_TIMEOUT);
        Ok(lease)
    }

    pub async fn lease_on(&self, lane: Lane) -> Result<Lease<'_>, Miss> {
        let permit = self.permits[lane as usize]
            .acquire()
            .await
            .expect("the semaphore is never closed");
        for lane in [Lane::Offsets, lane] {
            if let Some(silent) = self.lane(lane).silent.clone() {
                return Err(silent);
            }
        }
        let throttle = self.throttle(lane);
        if throttle > self.settings.timeout {
            return Err(self.throttling(Retry::Never));
        } else if !throttle.is_zero() {
            tokio::time::sleep(throttle).await;
        }
        let connection = self
            .connection(lane)
            .await
            .map_err(|fault| self.failed(lane, &fault))?;
        Ok(Lease {
            broker: self,
            lane,
            connection: Some(connection),
            cluster_id: None,
            timeout: self.settings.timeout,
            _permit: permit,
        })
    }

    pub async fn ask<R: Request>(&self, request: &R) -> Result<R::Response, Miss> {
        self.lease().await?.ask(request).await
    }

    fn lane(&self, lane: Lane) -> MappedMutexGuard<'_, LaneState> {
        MutexGuard::map(self.state.lock(), |state| &mut state.lanes[lane as usize])
    }

    async fn connection(&self, lane: Lane) -> Result<Connection, Fault> {
        loop {
            let Some(idle) = self.lane(lane).idle.pop() else {
                break;
            };
            if let Some(connection) = idle.resume(&self.settings).await? {
                return Ok(connection);
            }
        }
        self.open().await
    }

    async fn open(&self) -> Result<Connection, Fault> {
        let (address, logins) = (&self.address, &self.admission.logins);
        logins.lock().ask(address, Instant::now())?;
        let mut opened = self.open_paced().await;
        for _ in 0..MAX_LOGIN_RETRIES {
            if matches!(opened, Err(Fault::TooManyConnects)) {
                tokio::time::sleep(PACE_WINDOW.mul_f64(1.0 + fastrand::f64() / 2.0)).await;
                opened = self.open_paced().await;
            }
        }
        let mut connection = opened.inspect_err(|fault| {
            if fault.kind() == ErrorKind::LoginRefused {
                let why = fault.explain(&self.name(), &self.settings);
                logins.lock().refused(address, why, Instant::now());
            }
        })?;
        logins.lock().accepted(address);
        if self.state.lock().ever_answered {
            connection.assume_working();
        }
        Ok(connection)
    }

    async fn open_paced(&self) -> Result<Connection, Fault> {
        if self
            .settings
            .sasl
            .as_ref()
            .is_some_and(|sasl| sasl.is_iam())
        {
            let pace = || {
                self.admission
                    .logins
                    .lock()
                    .pace(&self.address, Instant::now())
            };
            while let Err(later) = pace() {
                tokio::time::sleep_until(later).await;
            }
        }
        Connection::open(
            &self.address,
            &self.settings,
            self.admission.traffic.clone(),
        )
        .await
    }

    async fn open_admitted(&self) -> Result<Connection, Fault> {
        let mut connection = self.open().await?;
        let asked = connection.ask_for_cluster_id()?;
        self.admit(&mut connection, asked).await?;
        Ok(connection)
    }

    async fn admit(
        &self,
        connection: &mut Connection,
        asked: Pending<MetadataRequestData>,
    ) -> Result<(), Fault> {
        let reply = connection.receive(asked, self.settings.timeout).await?;
        (self.admission).check_cluster(reply.cluster_id.map(|id| id.to_string()))?;
        connection.is_admitted = true;
        self.state.lock().ever_reached = true;
        Ok(())
    }

    pub fn throttling(&self, retry: Retry) -> Miss {
        let why = format!(
            "{} is throttling lagtop; check the quota of this user or client id",
            self.name()
        );
        Miss::unavailable(why, retry)
    }

    fn throttle(&self, lane: Lane) -> Duration {
        let until = self.lane(lane).throttled_until;
        until.map_or(Duration::ZERO, |until| until.duration_since(Instant::now()))
    }

    fn failed(&self, lane: Lane, fault: &Fault) -> Miss {
        let mut why = fault.explain(&self.name(), &self.settings);
        if !self.state.lock().ever_reached {
            let advertised = self.admission.advertised.lock();
            let advice = advice::for_unreached(fault, &self.address, &advertised, &self.settings);
            why.extend(advice.map(|advice| format!("; {advice}")));
        } else if matches!(fault, Fault::WrongCluster { .. }) {
            why += "; check any port-forward, or start again if the cluster was replaced";
        }
        let miss = Miss {
            kind: fault.kind(),
            ..Miss::unavailable(why, fault.retry())
        };
        tracing::debug!("{}", miss.why);
        let mut state = self.lane(lane);
        if fault.is_silence() && state.silent.is_none() {
            state.silent = Some(miss.clone());
            state.idle.clear();
            // A broker with a stuck disk greets at once and then falls silent again.
            let rest = self.settings.timeout * RELAPSE_TIMEOUTS;
            let relapsed = state.revived_at.is_some_and(|at| at.elapsed() < rest);
            tokio::spawn(await_answer(
                self.this.clone(),
                lane,
                if relapsed { rest } else { Duration::ZERO },
            ));
        }
        miss
    }
}

/// Any answer ends the silence, a refusal too: failures that come quickly hold up nothing.
async fn await_answer(broker: Weak<Broker>, lane: Lane, rest: Duration) {
    tokio::time::sleep(rest).await;
    while let Some(broker) = broker.upgrade() {
        let outcome = broker.open_admitted().await;
        if !outcome.is_err_and(|fault| fault.is_silence()) {
            let mut state = broker.lane(lane);
            state.silent = None;
            state.revived_at = Some(Instant::now());
            return;
        }
    }
}

/// The sole use of one connection, which goes back to its broker when dropped.
pub struct Lease<'a> {
    broker: &'a Broker,
    lane: Lane,
    /// `None` only while being dropped.
    connection: Option<Connection>,
    /// A new connection's first read has this question in front, which saves it a round trip.
    cluster_id: Option<Pending<MetadataRequestData>>,
    timeout: Duration,
    _permit: SemaphorePermit<'a>,
}

impl Lease<'_> {
    /// What to allow the broker for its own waiting: less than lagtop waits, so that its verdict arrives.
    pub fn broker_timeout_ms(&self) -> i32 {
        (self.timeout / 4 * 3)
            .as_millis()
            .try_into()
            .unwrap_or(i32::MAX)
    }

    pub fn was_throttled(&self) -> bool {
        let until = self.broker.lane(self.lane).throttled_until;
        until.is_some_and(|until| until.elapsed() < THROTTLE_MEMORY)
    }

    pub fn supports(&mut self, key: ApiKey, version: i16) -> bool {
        self.connection().version(key) >= Some(version)
    }

    pub async fn ask<R: Request>(&mut self, request: &R) -> Result<R::Response, Miss> {
        let pending = self.send(request)?;
        self.receive(pending).await
    }

    pub fn send<R: Request>(&mut self, request: &R) -> Result<Pending<R>, Miss> {
        self.ask_for_admission()?;
        let sent = self.connection().send(request);
        sent.map_err(|fault| self.broker.failed(self.lane, &fault))
    }

    pub fn send_all<R: Request>(
        &mut self,
        requests: impl IntoIterator<Item = R>,
    ) -> Result<Vec<Pending<R>>, Miss> {
        requests
            .into_iter()
            .map(|request| self.send(&request))
            .collect()
    }

    pub async fn receive<R: Request>(&mut self, pending: Pending<R>) -> Result<R::Response, Miss> {
        self.await_admission().await?;
        // A throttling broker reads no further request until the time is up.
        let patience = self.timeout + self.broker.throttle(self.lane).min(self.timeout);
        let response = self.connection().receive(pending, patience).await;
        let response = response.map_err(|fault| self.broker.failed(self.lane, &fault))?;
        self.broker.state.lock().ever_answered = true;
        let throttle = R::throttle(&response).min(MAX_THROTTLE);
        if !throttle.is_zero() {
            tracing::debug!(
                "{} throttles lagtop for {}",
                self.broker.name(),
                human::span(throttle)
            );
            let mut state = self.broker.lane(self.lane);
            state.throttled_until = state.throttled_until.max(Some(Instant::now() + throttle));
        }
        Ok(response)
    }

    fn ask_for_admission(&mut self) -> Result<(), Miss> {
        if self.cluster_id.is_none() && !self.connection().is_admitted {
            let asked = self.connection().ask_for_cluster_id();
            self.cluster_id = Some(asked.map_err(|fault| self.broker.failed(self.lane, &fault))?);
        }
        Ok(())
    }

    async fn await_admission(&mut self) -> Result<(), Miss> {
        let (broker, lane) = (self.broker, self.lane);
        let Some(asked) = self.cluster_id.take() else {
            return Ok(());
        };
        let admitted = broker.admit(self.connection(), asked).await;
        admitted.map_err(|fault| broker.failed(lane, &fault))
    }

    fn connection(&mut self) -> &mut Connection {
        self.connection
            .as_mut()
            .expect("held until the lease is dropped")
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let reusable = self.connection.take().filter(Connection::is_reusable);
        self.broker.lane(self.lane).idle.extend(reusable);
    }
}
