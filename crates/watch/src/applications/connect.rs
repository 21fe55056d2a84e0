//! Kafka Connect's status topics: finds them, follows them, and tells each connector's state.
//!
//! The config topic holds secrets, and is never read. It has one partition, so a topic of one partition is looked
//! into only if its name says that it holds statuses.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use lagtop_client::cluster::{Cluster, Read, Scope, read_locally};
use lagtop_common::model::{
    GroupId, GroupKind, GroupSnapshot, Isolation, Offset, Record, Snapshot, Timestamp, TopicName,
    TopicPartition, TopicSnapshot, Unknown,
};
use serde::Deserialize;

use crate::lag::{Connector, ConnectorState, Failure, Proof};

const GROUP_PREFIX: &str = "connect-";
const CLIENT_PREFIX: &str = "connector-consumer-";
const READ_EVERY: Duration = Duration::from_secs(10);
const SEARCH_EVERY: Duration = Duration::from_mins(10);
/// So many topics have their first key looked at in one search.
const MAX_CANDIDATES: usize = 32;
/// Of statuses, in one round. The next goes on from there.
const MAX_BYTES: usize = 16 << 20;
const BYTES_PER_READ: usize = 1 << 20;
const MAX_STATUSES: usize = 100_000;
const MAX_EARLIER_STATES: usize = 32;
const MAX_ERROR_CHARACTERS: usize = 300;

/// What the records of status topics add up to.
#[derive(Clone, Default)]
pub struct Statuses {
    /// By connector and task. `None` is the connector itself.
    states: BTreeMap<(String, Option<i32>), Status>,
    /// Each connector with a topic that it has used.
    topics: BTreeSet<(String, TopicName)>,
}

#[derive(Clone)]
struct Status {
    state: ConnectorState,
    at: Timestamp,
    failure: Option<Failure>,
    earlier: Vec<(Timestamp, ConnectorState)>,
}

#[derive(Deserialize)]
struct StatusValue {
    state: String,
    trace: Option<String>,
    #[serde(default)]
    worker_id: String,
}

impl Statuses {
    /// Takes the records of each partition in order, and passes over any that is no status.
    pub fn take(&mut self, record: &Record) -> Option<()> {
        let key = str::from_utf8(record.key.as_deref()?)
            .ok()?
            .strip_prefix("status-")?;
        let has_room = self.states.len() + self.topics.len() < MAX_STATUSES;
        let (name, task) = match key.split_once('-')? {
            ("connector", name) => (name, None),
            ("task", task) => task
                .rsplit_once('-')
                .and_then(|(name, number)| Some((name, Some(number.parse().ok()?))))?,
            ("topic", link) => {
                let (topic, name) = link.split_once(":connector-")?;
                let link = (name.to_owned(), topic.into());
                self.topics.remove(&link);
                self.topics
                    .extend((has_room && record.value.is_some()).then_some(link));
                return Some(());
            }
            _ => return None,
        };
        let key = (name.to_owned(), task);
        let before = self.states.remove(&key);
        let value: StatusValue = serde_json::from_slice(record.value.as_deref()?).ok()?;
        let at = record.timestamp.unwrap_or_default();
        let state = match value.state.as_str() {
            "PAUSED" => ConnectorState::Paused,
            "STOPPED" => ConnectorState::Stopped,
            _ => ConnectorState::Running,
        };
        let failure = (value.state == "FAILED").then(|| {
            let (exception, message) = root_cause(value.trace.as_deref().unwrap_or_default());
            Failure {
                task,
                at,
                worker: value.worker_id,
                exception,
                message,
            }
        });
        let mut status = before.unwrap_or(Status {
            state,
            at,
            failure: None,
            earlier: Vec::new(),
        });
        status.failure = failure;
        // Workers write a state again at each rebalance.
        if status.state != state {
            let earlier = &mut status.earlier;
            earlier.extend(task.is_none().then_some((status.at, status.state)));
            earlier.drain(..earlier.len().saturating_sub(MAX_EARLIER_STATES));
            (status.at, status.state) = (at, state);
        }
        self.states.extend(has_room.then_some((key, status)));
        Some(())
    }

    /// By name. The tasks of one that was deleted may linger, and do not count.
    pub fn connectors(&self) -> Vec<Connector> {
        let mut all = Vec::<Connector>::new();
        for ((name, task), status) in &self.states {
            if task.is_none() {
                all.push(Connector {
                    name: name.clone(),
                    state: status.state,
                    since: status.at,
                    earlier: status.earlier.clone(),
                    ..Connector::default()
                });
            }
            if let Some(connector) = all.last_mut().filter(|it| it.name == *name) {
                connector.tasks += usize::from(task.is_some());
                connector.failures.extend(status.failure.clone());
                connector.failures.sort_by_key(|failure| failure.at);
            }
        }
        all
    }
}

/// The class and the message of a Java trace's last `Caused by:`, or else of its first line.
fn root_cause(trace: &str) -> (Option<String>, Option<String>) {
    let caused = trace
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix("Caused by: "));
    let line = caused.or(trace.lines().next()).unwrap_or_default();
    let is_class = |it: &str| {
        it.contains('.')
            && it
                .chars()
                .all(|it| it.is_alphanumeric() || "._$".contains(it))
    };
    let (class, message) = match line.split_once(':').unwrap_or((line, "")) {
        (class, message) if is_class(class) => (class, message),
        _ => ("", line),
    };
    let text = |it: &str| {
        Some(String::from_iter(
            it.trim().chars().take(MAX_ERROR_CHARACTERS),
        ))
        .filter(|it| !it.is_empty())
    };
    (text(class), text(message))
}

type Written = BTreeMap<TopicName, Vec<(GroupId, Proof)>>;

/// What is kept from one round to the next.
#[derive(Default)]
pub(super) struct Watch {
    /// `None` while a round has it.
    round: Option<Round>,
    began_at: Option<Timestamp>,
    has_ended: bool,
    connectors: Vec<Arc<Connector>>,
    topics: BTreeSet<(String, TopicName)>,
    /// The groups in which sinks were seen, by connector.
    sinks: BTreeMap<String, GroupId>,
}

#[derive(Default)]
pub(super) struct Round {
    statuses: Statuses,
    /// Where to read on.
    places: BTreeMap<TopicPartition, Offset>,
    search_at: Timestamp,
    now: Timestamp,
}

/// The connector whose tasks are the group's members.
fn sink_of(group: &GroupSnapshot) -> Option<&str> {
    if group.kind.is_mirror() {
        return Some("MirrorSourceConnector");
    }
    let task = group
        .members
        .first()?
        .client_id
        .strip_prefix(CLIENT_PREFIX)?;
    Some(task.rsplit_once('-')?.0)
}

impl Watch {
    pub fn is_starting(&self) -> bool {
        self.began_at.is_some() && !self.has_ended
    }

    pub fn next_round(&mut self, snapshot: &Snapshot, scope: &Scope) -> Option<Round> {
        let now = snapshot.taken_at;
        let is_of_connect = |group: &GroupSnapshot| {
            group.kind == GroupKind::Connect
                || group.id.starts_with(GROUP_PREFIX)
                || sink_of(group).is_some()
        };
        let named = scope.groups.iter().flatten().chain(&scope.filter.named);
        let patterns = scope.filter.matching.iter().map(|glob| glob.pattern());
        let mut named = named.map(|id| id.as_str().to_owned()).chain(patterns);
        let is_wanted = !self.connectors.is_empty()
            || named.any(|id| id.starts_with(GROUP_PREFIX))
            || snapshot.groups.iter().any(is_of_connect);
        let round = match self.began_at {
            _ if !is_wanted => None,
            None => Some(Round::default()),
            Some(at) => self
                .round
                .take_if(|_| !(at..at + READ_EVERY).contains(&now)),
        }?;
        self.began_at = Some(now);
        Some(Round { now, ..round })
    }

    pub fn take(&mut self, round: Round) {
        self.connectors = round
            .statuses
            .connectors()
            .into_iter()
            .map(Arc::new)
            .collect();
        self.topics.clone_from(&round.statuses.topics);
        self.round = Some(round);
        self.has_ended = true;
    }

    /// The connectors in scope, and the topics that the sources among them write.
    pub fn known(
        &mut self,
        snapshot: &Snapshot,
        scope: &Scope,
    ) -> (BTreeMap<GroupId, Arc<Connector>>, Written) {
        let (mut connectors, mut written) = (BTreeMap::new(), Written::new());
        if self.connectors.is_empty() {
            return (connectors, written);
        }
        self.sinks.retain(|_, id| snapshot.group(id).is_some());
        let sinks = snapshot
            .groups
            .iter()
            .filter_map(|it| Some((sink_of(it)?.to_owned(), it.id.clone())));
        self.sinks.extend(sinks);
        for connector in &self.connectors {
            let usual = || format!("{GROUP_PREFIX}{}", connector.name).as_str().into();
            let id = self
                .sinks
                .get(&connector.name)
                .cloned()
                .unwrap_or_else(usual);
            if !scope.covers(&id) {
                continue;
            }
            // A sink's topics are those that it reads.
            let links = self
                .topics
                .range((connector.name.clone(), TopicName::default())..);
            let links = links
                .take_while(|(name, _)| *name == connector.name && snapshot.group(&id).is_none());
            for (_, topic) in links {
                written
                    .entry(topic.clone())
                    .or_default()
                    .push((id.clone(), Proof::Connect));
            }
            connectors.insert(id, connector.clone());
        }
        (connectors, written)
    }
}

impl Round {
    pub async fn read(&mut self, cluster: &dyn Cluster) {
        if self.now >= self.search_at && self.search(cluster).await.is_some() {
            self.search_at = self.now + SEARCH_EVERY;
        }
        let topics = BTreeSet::from_iter(self.places.keys().map(|it| it.topic.clone()));
        if topics.is_empty() {
            return;
        }
        let Ok(logs) = cluster
            .snapshot(&Scope::of(Vec::new(), Vec::from_iter(topics)))
            .await
        else {
            return;
        };
        let mut left = MAX_BYTES;
        while left > 0 {
            let unread = |(partition, from): (&TopicPartition, &Offset)| {
                let log = logs
                    .bounds(partition)
                    .ok()
                    .filter(|log| log.end != *from && log.start < log.end)?;
                let from = if (log.start..log.end).contains(from) {
                    *from
                } else {
                    log.start
                };
                Some(read(partition.clone(), from, BYTES_PER_READ))
            };
            let reads = Vec::from_iter(self.places.iter().filter_map(unread));
            let answers = read_locally(cluster, &reads, Isolation::ReadUncommitted)
                .await
                .unwrap_or_default();
            let before = left;
            for (read, answer) in reads.into_iter().zip(answers) {
                match answer {
                    Ok(fetched) if fetched.next > read.from => {
                        let end = logs
                            .bounds(&read.partition)
                            .map_or(fetched.next, |log| log.end);
                        fetched
                            .records
                            .iter()
                            .for_each(|record| _ = self.statuses.take(record));
                        self.places.insert(read.partition, fetched.next.min(end));
                        left = left.saturating_sub(fetched.bytes.max(1));
                    }
                    // Every denial is a line in the broker's audit log.
                    Err(Unknown::Denied(_)) => drop(self.places.remove(&read.partition)),
                    _ => {}
                }
            }
            if left == before {
                return;
            }
        }
    }

    /// A status topic may have any name, so it is known by its first key.
    async fn search(&mut self, cluster: &dyn Cluster) -> Option<()> {
        let scope = Scope {
            groups: Some(Vec::new()),
            ..Scope::default()
        };
        let all = cluster.snapshot(&scope).await.ok()?;
        let mut candidates = Vec::from_iter(
            all.topics
                .iter()
                .filter(|(name, topic)| may_hold_statuses(name, topic)),
        );
        candidates.sort_by_key(|(name, topic)| (!says_status(name), topic.partitions.len() != 5));
        let first = |(name, topic): &(&TopicName, &TopicSnapshot)| {
            let mut logs = (0..).zip(&topic.partitions);
            let (number, log) = logs.find_map(|(number, log)| {
                Some((number, log.as_ref().ok().filter(|it| it.start < it.end)?))
            })?;
            Some(read(
                TopicPartition::new((*name).clone(), number),
                log.start,
                1,
            ))
        };
        let reads = Vec::from_iter(candidates.iter().filter_map(first).take(MAX_CANDIDATES));
        let answers = cluster
            .read(&reads, Isolation::ReadUncommitted)
            .await
            .ok()?;
        for (read, answer) in reads.into_iter().zip(answers) {
            let key = answer
                .ok()
                .and_then(|it| it.records.into_iter().next()?.key);
            if key.is_some_and(|key| key.starts_with(b"status-")) {
                let name = read.partition.topic;
                for number in (0..).take(all.topics[&name].partitions.len()) {
                    self.places
                        .entry(TopicPartition::new(name.clone(), number))
                        .or_insert(0);
                }
            }
        }
        Some(())
    }
}

fn says_status(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.contains("status") && !name.contains("config")
}

/// Whether a topic is compacted is not known without DescribeConfigs.
pub(super) fn may_hold_statuses(name: &str, topic: &TopicSnapshot) -> bool {
    let may_be_compacted = topic.compacted || topic.retention.is_none();
    let has_its_shape = topic.compacted && topic.partitions.len() > 1;
    !topic.internal
        && !name.ends_with("-changelog")
        && (has_its_shape || (may_be_compacted && says_status(name)))
}

fn read(partition: TopicPartition, from: Offset, max_bytes: usize) -> Read {
    Read {
        partition,
        from,
        max_records: max_bytes,
        max_bytes,
        whole_batch: true,
        with_contents: true,
    }
}
