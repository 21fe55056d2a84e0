//! One broker's few connections, its throttle, and whether it is answering.
//!
//! A broker that lets a request time out is called silent. Calls then fail at once, and a background
//! task waits for it instead, so a frozen broker delays one poll and not every poll.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};

use super::{Connection, Fault, Pending};
use crate::{
    common::{
        model::human,
        wire::{ApiKey, Request},
    },
    watch::cluster::remote::{
        miss::{Miss, Retry},
        settings::{Address, Settings},
    },
};

/// Kafka serves one request at a time on a connection, so requests that may overlap need several.
const MAX_CONNECTIONS: usize = 3;
const MAX_THROTTLE: Duration = Duration::from_secs(5 * 60);
/// A change waits for replication, and giving up early leaves its outcome unknown.
const MIN_CHANGE_TIMEOUT: Duration = Duration::from_secs(30);
/// A broker that falls silent again within this many timeouts is left alone for as long.
const RELAPSE_TIMEOUTS: u32 = 3;

pub struct Broker {
    pub address: Address,
    settings: Arc<Settings>,
    permits: Semaphore,
    state: Mutex<State>,
    this: Weak<Self>,
}

#[derive(Default)]
struct State {
    node: Option<i32>,
    idle: Vec<Connection>,
    ever_reached: bool,
    ever_answered: bool,
    silent: Option<Miss>,
    revived_at: Option<Instant>,
    throttled_until: Option<Instant>,
}

impl Broker {
    pub fn new(address: Address, settings: Arc<Settings>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            address,
            settings,
            permits: Semaphore::new(MAX_CONNECTIONS),
            state: Mutex::default(),
            this: this.clone(),
        })
    }

    pub fn set_node(&self, node: i32) {
        self.state.lock().node = Some(node);
    }

    pub fn name(&self) -> String {
        match self.state.lock().node {
            Some(node) => format!("broker {node} at {}", self.address),
            None => self.address.to_string(),
        }
    }

    pub async fn lease(&self) -> Result<Lease<'_>, Miss> {
        let permit = self
            .permits
            .acquire()
            .await
            .expect("the semaphore is never closed");
        if let Some(silent) = self.state.lock().silent.clone() {
            return Err(silent);
        }
        let throttle = self.throttle();
        if throttle > self.settings.timeout {
            return Err(self.throttling(Retry::Never));
        } else if !throttle.is_zero() {
            tokio::time::sleep(throttle).await;
        }
        let connection = self
            .connection()
            .await
            .map_err(|fault| self.failed(&fault))?;
        Ok(Lease {
            broker: self,
            connection: Some(connection),
            timeout: self.settings.timeout,
            _permit: permit,
        })
    }

    pub async fn ask<R: Request>(&self, request: &R) -> Result<R::Response, Miss> {
        self.lease().await?.ask(request).await
    }

    async fn connection(&self) -> Result<Connection, Fault> {
        loop {
            let Some(idle) = self.state.lock().idle.pop() else {
                break;
            };
            if let Some(connection) = idle.resume(&self.settings).await? {
                return Ok(connection);
            }
        }
        let mut connection = Connection::open(&self.address, &self.settings).await?;
        let mut state = self.state.lock();
        state.ever_reached = true;
        if state.ever_answered {
            connection.assume_working();
        }
        Ok(connection)
    }

    pub fn throttling(&self, retry: Retry) -> Miss {
        let why = format!(
            "{} is throttling lagtop; check the quota of this user or client id",
            self.name()
        );
        Miss::unavailable(why, retry)
    }

    fn throttle(&self) -> Duration {
        let until = self.state.lock().throttled_until;
        until.map_or(Duration::ZERO, |until| until.duration_since(Instant::now()))
    }

    fn failed(&self, fault: &Fault) -> Miss {
        let mut why = fault.explain(&self.name(), &self.settings);
        let mut state = self.state.lock();
        if fault.is_outage() && !state.ever_reached {
            why += if self.settings.bootstrap.contains(&self.address) {
                "; check the address, and that the broker is up"
            } else {
                "; the cluster advertises this address, so if the broker is up, check its advertised.listeners"
            };
        }
        let miss = Miss::unavailable(why, fault.retry());
        if matches!(fault, Fault::Silent(_)) && state.silent.is_none() {
            state.silent = Some(miss.clone());
            state.idle.clear();
            // A broker with a stuck disk greets at once and then falls silent again.
            let rest = self.settings.timeout * RELAPSE_TIMEOUTS;
            let relapsed = state.revived_at.is_some_and(|at| at.elapsed() < rest);
            tokio::spawn(await_answer(
                self.this.clone(),
                if relapsed { rest } else { Duration::ZERO },
            ));
        }
        miss
    }
}

/// Any answer ends the silence, a refusal too: failures that come quickly hold up nothing.
async fn await_answer(broker: Weak<Broker>, rest: Duration) {
    tokio::time::sleep(rest).await;
    while let Some(broker) = broker.upgrade() {
        let outcome = Connection::open(&broker.address, &broker.settings).await;
        if !matches!(outcome, Err(Fault::Silent(_))) {
            let mut state = broker.state.lock();
            state.silent = None;
            state.revived_at = Some(Instant::now());
            return;
        }
    }
}

/// The sole use of one connection, which goes back to its broker when dropped.
pub struct Lease<'a> {
    broker: &'a Broker,
    /// `None` only while being dropped.
    connection: Option<Connection>,
    timeout: Duration,
    _permit: SemaphorePermit<'a>,
}

impl Lease<'_> {
    pub fn for_change(mut self) -> Self {
        self.timeout = self.timeout.max(MIN_CHANGE_TIMEOUT);
        self
    }

    /// What to allow the broker for its own waiting: less than lagtop waits, so that its verdict arrives.
    pub fn broker_timeout_ms(&self) -> i32 {
        (self.timeout / 4 * 3)
            .as_millis()
            .try_into()
            .unwrap_or(i32::MAX)
    }

    pub fn supports(&mut self, key: ApiKey, version: i16) -> bool {
        self.connection().version(key) >= Some(version)
    }

    pub async fn ask<R: Request>(&mut self, request: &R) -> Result<R::Response, Miss> {
        let pending = self.send(request)?;
        self.receive(pending).await
    }

    pub fn send<R: Request>(&mut self, request: &R) -> Result<Pending<R>, Miss> {
        let sent = self.connection().send(request);
        sent.map_err(|fault| self.broker.failed(&fault))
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
        // A throttling broker reads no further request until the time is up.
        let patience = self.timeout + self.broker.throttle().min(self.timeout);
        let response = self.connection().receive(pending, patience).await;
        let response = response.map_err(|fault| self.broker.failed(&fault))?;
        self.broker.state.lock().ever_answered = true;
        let throttle = R::throttle(&response).min(MAX_THROTTLE);
        if !throttle.is_zero() {
            tracing::info!(
                "{} throttles lagtop for {}",
                self.broker.name(),
                human::span(throttle)
            );
            let mut state = self.broker.state.lock();
            state.throttled_until = state.throttled_until.max(Some(Instant::now() + throttle));
        }
        Ok(response)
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
        self.broker.state.lock().idle.extend(reusable);
    }
}
