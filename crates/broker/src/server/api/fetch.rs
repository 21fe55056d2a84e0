//! Fetch, with long polling. Sessions are declined, so every request names all its partitions.

use std::{sync::Arc, time::Duration};

use lagtop_common::{
    model::{Isolation, Offset},
    wire::{ErrorCode, messages::*},
};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    Call, Outcome,
    call::{check_leader_epoch, isolation, keep_last_mentions},
    fetch_reply,
};
use crate::{
    engine,
    engine::{Engine, Log, Room, Slice, any_readable},
    server::connection::Hangup,
};

/// Kafka's `fetch.max.bytes`.
const MAX_REPLY_BYTES: usize = 55 << 20;
/// While a reply is short of `min_bytes`, it is read again no more often than this.
const GATHERING_PAUSE: Duration = Duration::from_millis(5);

pub type Found = Result<Slice, ErrorCode>;

struct Plan {
    /// In the request's order.
    reads: Vec<Result<Read, ErrorCode>>,
    max_bytes: usize,
    isolation: Isolation,
}

struct Read {
    log: Arc<Log>,
    from: Offset,
    max_bytes: usize,
}

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let mut request: FetchRequestData = call.request()?;
    keep_last_mentions(
        &mut request.topics,
        |it| (&it.topic, &mut it.partitions),
        |it| it.partition,
    );
    if request.session_epoch > 0 {
        let code = ErrorCode::FetchSessionIdNotFound.code();
        return call.reply(&FetchResponseData::default().with_error_code(code));
    }
    let wait = Duration::from_millis(request.max_wait_ms.max(0) as u64);
    let deadline = Instant::now() + wait.min(call.engine.settings().connection_max_idle);
    let plan = Arc::new(Plan::new(call.engine, &request));
    let found = loop {
        let found = read(&call, &plan).await?;
        let bytes: usize = found.iter().flatten().map(|slice| slice.bytes.len()).sum();
        // A read ends at a limit or with its segment; waiting would then add nothing.
        let is_final = |found: &Found| {
            (found.as_ref().ok()).is_none_or(|slice| {
                bytes > 0 && slice.next < slice.bounds.visible_end(plan.isolation)
            })
        };
        if bytes >= request.min_bytes.max(0) as usize
            || found.iter().any(is_final)
            || Instant::now() >= deadline
        {
            break found;
        }
        let positions: Vec<_> = (plan.reads.iter().flatten().zip(found.iter().flatten()))
            .map(|(read, slice)| {
                (
                    read.log.clone(),
                    slice.next.max(slice.bounds.visible_end(plan.isolation)),
                )
            })
            .collect();
        if bytes > 0 {
            sleep_until(deadline.min(Instant::now() + GATHERING_PAUSE)).await;
        }
        let _ = timeout_at(deadline, any_readable(&positions, plan.isolation)).await;
    };
    fetch_reply::encode(call.header, &request.topics, found, plan.isolation)
}

async fn read(call: &Call<'_>, plan: &Arc<Plan>) -> Result<Vec<Found>, Hangup> {
    if (plan.reads.iter().flatten()).all(|read| read.log.is_fresh(read.from)) {
        return Ok(plan.read(call.engine));
    }
    let plan = plan.clone();
    call.blocking(&call.shared.reading, move |engine| plan.read(engine))
        .await
}

impl Plan {
    fn new(engine: &Engine, request: &FetchRequestData) -> Self {
        let mut reads = Vec::new();
        for wanted in &request.topics {
            let topic = engine.topic(wanted.topic.as_str());
            reads.extend(wanted.partitions.iter().map(|partition| {
                let topic = topic.as_ref().ok_or(ErrorCode::UnknownTopicOrPartition)?;
                let log = check_leader_epoch(partition.current_leader_epoch)
                    .and(topic.log(partition.partition));
                Ok(Read {
                    log: log.map_err(|error| error.code)?.clone(),
                    from: partition.fetch_offset,
                    max_bytes: partition.partition_max_bytes.max(0) as usize,
                })
            }));
        }
        Self {
            reads,
            max_bytes: MAX_REPLY_BYTES.min(request.max_bytes.max(0) as usize),
            isolation: isolation(request.isolation_level),
        }
    }

    fn read(&self, engine: &Engine) -> Vec<Found> {
        let mut taken = 0;
        let read_one = |read: &Result<Read, ErrorCode>| {
            let read = read.as_ref().map_err(|code| *code)?;
            let limit = read.max_bytes.min(self.max_bytes.saturating_sub(taken));
            // Only the reply's first batch may pass the limits.
            let room = match taken {
                0 => Room::AtLeastOneBatch(limit),
                _ => Room::AtMost(limit),
            };
            let slice = read
                .log
                .fetch(read.from, room, self.isolation)
                .map_err(|error| {
                    let error = engine::Error::from(error);
                    engine.complain(&error);
                    error.code
                })?;
            taken += slice.bytes.len();
            Ok(slice)
        };
        self.reads.iter().map(read_one).collect()
    }
}
