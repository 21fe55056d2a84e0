//! Keeps up with the end of one internal topic, at a bounded pace.

use std::{collections::HashMap, time::Duration};

use lagtop_client::cluster::Cluster;
use lagtop_common::model::{Offset, Snapshot, Timestamp, TopicPartition};

use crate::{
    lag::Gap,
    monitor::probe::DENIED_PAUSE,
    past::{
        Budget,
        offsets_reader::{Piece, read_on},
    },
};

const BYTES_PER_SECOND: f64 = 256.0 * 1024.0;
const MAX_BYTES_PER_POLL: f64 = 2.0 * 1024.0 * 1024.0;
/// How far before the end reading begins, so that recent history is there at once.
const BACKLOG_RECORDS: Offset = 500;
/// A reader that falls this far behind jumps to the end.
const MAX_BEHIND_RECORDS: Offset = 50_000;
const MAX_RECORDS_PER_ROUND: Offset = 20_000;
/// After a jump or a failed read, polls find the rebalances for this long. No round takes longer.
const DISTRUST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Follower {
    /// The last round reached the end of every partition.
    pub is_caught_up: bool,
    /// Each partition's next offset to read, and its log end at the last round.
    cursors: HashMap<i32, (Offset, Offset)>,
    /// Bytes read that time has yet to pay for.
    debt: f64,
    last_round: Timestamp,
    paused_until: Timestamp,
    distrusted_until: Timestamp,
}

impl Follower {
    pub fn is_trusted(&self, now: Timestamp) -> bool {
        self.distrusted_until <= now
    }

    /// What the topic has gained. The `snapshot` holds that topic alone, if it exists.
    pub async fn follow(&mut self, cluster: &dyn Cluster, snapshot: &Snapshot) -> Vec<Piece> {
        let now = snapshot.taken_at;
        let rested = now.since(std::mem::replace(&mut self.last_round, now));
        self.debt = (self.debt - rested.as_secs_f64() * BYTES_PER_SECOND).max(0.0);
        self.is_caught_up = false;
        let topic = snapshot.topics.first_key_value();
        let Some((name, topic)) = topic.filter(|_| self.paused_until <= now) else {
            return Vec::new();
        };
        let mut unread = Vec::new();
        for (number, bounds) in (0..).zip(&topic.partitions) {
            let Ok(log) = bounds else { continue };
            let (next, end) = (self.cursors.entry(number))
                .or_insert((log.end.saturating_sub(BACKLOG_RECORDS), log.end));
            if log.end < *end || log.end.saturating_sub(*next) > MAX_BEHIND_RECORDS {
                *next = log.end;
                self.distrusted_until = self.distrusted_until.max(now + DISTRUST);
            }
            (*next, *end) = (log.start.max(*next), log.end);
            let partition = TopicPartition::new(name.clone(), number);
            let to = log.end.min(next.saturating_add(MAX_RECORDS_PER_ROUND));
            unread.extend((*next < to).then(|| Piece::new(partition, *next, to)));
        }
        let budget = Budget::new((MAX_BYTES_PER_POLL - self.debt) as usize, 0, DISTRUST);
        let (pieces, failures) = read_on(cluster, snapshot, unread, &budget).await;
        if failures.contains(&Gap::Hidden) {
            self.paused_until = now + DENIED_PAUSE;
        }
        if !failures.is_empty() {
            self.distrusted_until = self.paused_until.max(now) + DISTRUST;
        }
        for piece in &pieces {
            self.debt += piece.bytes as f64;
            self.cursors.entry(piece.partition.partition).or_default().0 = piece.next;
        }
        self.is_caught_up = topic.partitions.iter().all(Result::is_ok)
            && self.cursors.values().all(|(next, end)| next >= end);
        pieces
    }
}
