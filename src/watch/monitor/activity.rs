//! Follows a cluster's internal topics for what polls cannot see: rebalances, and when groups commit.
//!
//! This is an extra. It reads within a budget, jumps ahead when it cannot keep up, and skips what it
//! does not understand; lag never depends on it.

use std::{cmp::Reverse, collections::HashMap, time::Duration};

use super::probe::DENIED_PAUSE;
use crate::{
    common::{
        format::{
            events,
            member::{CONSUMER_PROTOCOL, decode_assignment},
            offsets_topic::{Change, ClassicGroup, Entry},
        },
        model::{
            Certainty, EVENTS_TOPIC, Isolation, Member, OFFSETS_TOPIC, Offset, Record, RecordKind,
            Snapshot, Timestamp, TopicPartition, Unknown,
        },
    },
    watch::{
        cluster::{Cluster, Read},
        lag::{Activity, Generation},
    },
};

/// For each of the two topics.
const BYTES_PER_SECOND: f64 = 256.0 * 1024.0;
const MAX_BYTES_PER_POLL: usize = 2 << 20;
/// A share smaller than this would fit too few batches to be of use.
const MIN_BYTES_PER_READ: usize = 16 << 10;
/// How far before the end reading begins, so that recent history is there at once.
const BACKLOG_RECORDS: Offset = 500;
/// A reader that falls this far behind jumps to the end.
const MAX_BEHIND_RECORDS: Offset = 50_000;
const MAX_RECORDS_PER_READ: usize = 20_000;
/// After a jump or a failed read, polls find the rebalances for this long.
const DISTRUST: Duration = Duration::from_secs(60);
/// Older commits than the last poll are backlog and count toward no rate, give or take the broker's clock.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct ActivityReader {
    events: Follower,
    offsets: Follower,
}

#[derive(Default)]
struct Follower {
    /// The next offset to read, and whether the batch there needs more room than its share.
    cursors: HashMap<i32, (Offset, bool)>,
    last_poll: Option<Timestamp>,
    paused_until: Timestamp,
    distrusted_until: Timestamp,
}

impl ActivityReader {
    pub async fn read(&mut self, cluster: &dyn Cluster, snapshot: &Snapshot) -> Activity {
        let watched_since = self.offsets.last_poll.unwrap_or(snapshot.taken_at);
        let (events, offsets) = tokio::join!(
            self.events.follow(cluster, snapshot, EVENTS_TOPIC),
            self.offsets.follow(cluster, snapshot, OFFSETS_TOPIC)
        );
        let sources = [
            (EVENTS_TOPIC, &self.events, Certainty::Exact),
            (OFFSETS_TOPIC, &self.offsets, Certainty::Logged),
        ];
        let source = sources.into_iter().find(|(topic, follower, _)| {
            snapshot.topics.contains_key(*topic) && follower.distrusted_until <= snapshot.taken_at
        });
        let mut activity = Activity {
            source: source.map(|(_, _, certainty)| certainty),
            ..Activity::default()
        };
        if activity.source == Some(Certainty::Exact) {
            activity.rebalances = events
                .iter()
                .filter_map(|(record, _)| events::decode(record.value.as_ref()?).ok())
                .collect();
        }
        for (record, isolation) in offsets {
            let Some(Ok(Entry { group, change })) = record
                .key
                .as_ref()
                .map(|key| Entry::decode(key, record.value.as_deref()))
            else {
                continue;
            };
            match change {
                // Past an open transaction, a commit may yet be aborted.
                Change::Offset(_, Some(value)) if isolation == Isolation::ReadCommitted => {
                    let seen = activity.commits.entry(group).or_default();
                    seen.count += u32::from(value.committed_at >= watched_since - CLOCK_SLACK);
                    seen.latest = seen.latest.max(value.committed_at);
                }
                Change::Classic(Some(state)) if activity.source == Some(Certainty::Logged) => {
                    let at = record.timestamp.unwrap_or(snapshot.taken_at);
                    activity
                        .generations
                        .entry(group)
                        .or_default()
                        .push(generation(state, at));
                }
                _ => {}
            }
        }
        activity
    }
}

fn generation(state: ClassicGroup, at: Timestamp) -> Generation {
    let has_assignments = state.protocol_type == CONSUMER_PROTOCOL;
    let members = state.members.into_iter().map(|member| Member {
        assignment: decode_assignment(&member.assignment)
            .filter(|_| has_assignments)
            .unwrap_or_default(),
        id: member.id,
        client_id: member.client_id,
        host: member.host,
        ..Member::default()
    });
    Generation {
        epoch: Some(state.generation),
        at,
        members: members.collect(),
    }
}

impl Follower {
    /// The records that the topic gained, in order within each partition, and how each was read.
    async fn follow(
        &mut self,
        cluster: &dyn Cluster,
        snapshot: &Snapshot,
        topic: &str,
    ) -> Vec<(Record, Isolation)> {
        let now = snapshot.taken_at;
        let budget = self
            .last_poll
            .replace(now)
            .map_or(MAX_BYTES_PER_POLL, |last| {
                (now.since(last).as_secs_f64() * BYTES_PER_SECOND) as usize
            });
        let reads = self.plan(snapshot, topic, budget.min(MAX_BYTES_PER_POLL));
        let mut records = Vec::new();
        for isolation in [Isolation::ReadCommitted, Isolation::ReadUncommitted] {
            let wanted = reads.iter().filter(|(_, needed)| *needed == isolation);
            let reads: Vec<Read> = wanted.map(|(read, _)| read.clone()).collect();
            if !reads.is_empty() {
                let found = self.read(cluster, &reads, isolation, now).await;
                records.extend(found.into_iter().map(|record| (record, isolation)));
            }
        }
        records
    }

    async fn read(
        &mut self,
        cluster: &dyn Cluster,
        reads: &[Read],
        isolation: Isolation,
        now: Timestamp,
    ) -> Vec<Record> {
        let answers = cluster.read(reads, isolation).await.unwrap_or_default();
        let mut records = Vec::new();
        for (read, answer) in reads.iter().zip(answers) {
            match answer {
                Ok(fetched) => {
                    self.cursors.insert(
                        read.partition.partition,
                        (fetched.next.max(read.from), fetched.next <= read.from),
                    );
                    records.extend(
                        fetched
                            .records
                            .into_iter()
                            .filter(|record| record.kind == RecordKind::Data),
                    );
                }
                Err(Unknown::Denied(_)) => {
                    (self.paused_until, self.distrusted_until) =
                        (now + DENIED_PAUSE, now + DENIED_PAUSE + DISTRUST)
                }
                Err(_) => self.distrusted_until = self.distrusted_until.max(now + DISTRUST),
            }
        }
        records
    }

    fn plan(&mut self, snapshot: &Snapshot, topic: &str, budget: usize) -> Vec<(Read, Isolation)> {
        let now = snapshot.taken_at;
        let Some((name, topic)) = snapshot
            .topics
            .get_key_value(topic)
            .filter(|_| self.paused_until <= now)
        else {
            return Vec::new();
        };
        let mut behind = Vec::new();
        for (partition, bounds) in (0..).zip(&topic.partitions) {
            let Ok(bounds) = bounds else { continue };
            let (next, needs_room) = self
                .cursors
                .entry(partition)
                .or_insert((bounds.end.saturating_sub(BACKLOG_RECORDS), false));
            if *next > bounds.end || bounds.end.saturating_sub(*next) > MAX_BEHIND_RECORDS {
                *next = bounds.end;
                self.distrusted_until = self.distrusted_until.max(now + DISTRUST);
            }
            *next = bounds.start.max(*next);
            // One open transaction would otherwise hide every group's rebalances for as long as it lasts.
            let isolation = if *next < bounds.stable {
                Isolation::ReadCommitted
            } else {
                Isolation::ReadUncommitted
            };
            if *next < bounds.end {
                behind.push((
                    bounds.end.saturating_sub(*next),
                    partition,
                    *next,
                    *needs_room,
                    isolation,
                ));
            }
        }
        behind.sort_unstable_by_key(|(records, ..)| Reverse(*records));
        behind.truncate((budget / MIN_BYTES_PER_READ).max(1));
        let share = (budget / behind.len().max(1)).max(MIN_BYTES_PER_READ);
        // One read a poll may exceed its share, or a large group's record would block its partition.
        let mut room_to_spare = true;
        let reads = behind
            .into_iter()
            .map(|(_, partition, from, needs_room, isolation)| {
                let is_oversized = needs_room && std::mem::take(&mut room_to_spare);
                let read = Read {
                    partition: TopicPartition::new(name.clone(), partition),
                    from,
                    max_records: MAX_RECORDS_PER_READ,
                    max_bytes: if is_oversized {
                        MAX_BYTES_PER_POLL
                    } else {
                        share
                    },
                };
                (read, isolation)
            });
        reads.collect()
    }
}
