//! A cluster of scripted brokers on loopback, for what a real one will not do on request.
//!
//! It has one topic, `t`, with a partition for each broker, and groups `g0`, `g1`, ... of one member each.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use bytes::{Bytes, BytesMut};
use lagtop_common::{
    wire,
    wire::{ApiKey, ErrorCode, RequestHeader},
};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::replies;
use crate::cluster::remote::{Properties, Remote};

/// Changes a reply frame, which it gets without the length. The first `usize` bytes must stay, since
/// they hold addresses. An emptied frame closes the connection.
pub type Tamper = Box<dyn FnMut(ApiKey, &mut Vec<u8>, usize) + Send>;

#[derive(Default)]
pub struct World {
    pub ports: Vec<u16>,
    /// The ports that the metadata gives in place of those, and not FindCoordinator.
    pub advertised: Vec<u16>,
    pub groups: usize,
    /// Topics that may not be described, and how often each was asked about.
    pub denied: HashMap<String, usize>,
    /// Errors to give before the usual answers, the last first.
    pub errors: Vec<(ApiKey, ErrorCode)>,
    /// Reasons to refuse logins for, the last first.
    pub login_refusals: Vec<&'static str>,
    /// Brokers that belong to another cluster.
    pub strangers: HashSet<usize>,
    /// Partition or group `n` belongs to broker `n + shift`, modulo their number.
    pub shift: usize,
    /// The shift grows by one just before the next request of this kind is answered.
    pub move_before: Option<ApiKey>,
    pub frozen: HashSet<usize>,
    pub throttle_ms: i32,
    pub fetch_throttle_ms: i32,
    /// Log ends to give before the usual one, the last first.
    pub stale_ends: Vec<i64>,
    pub tamper: Option<Tamper>,
    /// Each request, and whether another had already arrived behind it.
    pub seen: Vec<(ApiKey, bool)>,
}

impl World {
    pub fn owner(&self, number: usize) -> usize {
        (number + self.shift) % self.ports.len()
    }

    pub fn next_error(&mut self, key: ApiKey) -> i16 {
        let error = self.errors.pop_if(|(asked, _)| *asked == key);
        error.map_or(0, |(_, code)| code.code())
    }

    pub fn count(&self, key: ApiKey) -> usize {
        self.seen.iter().filter(|(seen, _)| *seen == key).count()
    }
}

pub struct Mock {
    pub world: Arc<Mutex<World>>,
    _brokers: JoinSet<()>,
}

impl Mock {
    pub async fn start(brokers: usize, groups: usize) -> Self {
        let world = Arc::new(Mutex::new(World {
            groups,
            ..Default::default()
        }));
        let mut tasks = JoinSet::new();
        for node in 0..brokers {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            world
                .lock()
                .ports
                .push(listener.local_addr().unwrap().port());
            let world = world.clone();
            tasks.spawn(async move {
                while let Ok((socket, _)) = listener.accept().await {
                    tokio::spawn(serve(node, socket, world.clone()));
                }
            });
        }
        Self {
            world,
            _brokers: tasks,
        }
    }

    pub async fn client(&self) -> Remote {
        self.client_with(Duration::from_secs(60)).await
    }

    pub async fn client_with(&self, timeout: Duration) -> Remote {
        let properties = Properties::default().with_timeout(timeout);
        Remote::open(Some(&self.address()), &properties)
            .await
            .unwrap()
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.world.lock().ports[0])
    }
}

async fn serve(node: usize, socket: TcpStream, world: Arc<Mutex<World>>) -> Option<()> {
    socket.set_nodelay(true).ok()?;
    let mut socket = BufReader::with_capacity(1 << 20, socket);
    loop {
        let length = wire::read_length(&mut socket, 1 << 24).await.ok()??;
        let mut body = wire::read_body(&mut socket, length).await.ok()?;
        let header = RequestHeader::decode(&mut body).unwrap();
        world
            .lock()
            .seen
            .push((header.key, !socket.buffer().is_empty()));
        while world.lock().frozen.contains(&node) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let frame = answer(node, &header, body, &mut world.lock());
        if frame.is_empty() {
            return None;
        }
        let length = (frame.len() as u32).to_be_bytes();
        socket
            .write_all(&[&length[..], &frame].concat())
            .await
            .ok()?;
    }
}

fn answer(node: usize, header: &RequestHeader, body: Bytes, world: &mut World) -> Vec<u8> {
    if world
        .move_before
        .take_if(|key| *key == header.key)
        .is_some()
    {
        world.shift += 1;
    }
    let mut frame = BytesMut::new();
    replies::write(&mut frame, node, header, body, world);
    let mut frame = frame[4..].to_vec();
    let mut addresses = BytesMut::new();
    if header.key == ApiKey::Metadata {
        wire::encode_response(&mut addresses, header, &replies::brokers(world, node)).unwrap();
    }
    if let Some(tamper) = &mut world.tamper {
        let kept = match header.key {
            ApiKey::FindCoordinator => frame.len(),
            _ => addresses.len().saturating_sub(4),
        };
        tamper(header.key, &mut frame, kept);
    }
    frame
}
