//! The set of topics. A [`Topic`] never changes: a new one, sharing its logs, takes its place.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use lagtop_common::{
    model::{TopicId, TopicName, TopicSnapshot},
    wire::ErrorCode,
};
use parking_lot::{Mutex, RwLock};

use super::{Engine, Error, Log, Result, Settings, TopicConfig, internal::InternalTopics};
use crate::storage::{StoredTopic, TopicEntry};

const MAX_TOPICS: usize = 50_000;
/// Over all topics.
pub const MAX_PARTITIONS: usize = 200_000;
const MAX_NAME_BYTES: usize = 249;

pub struct Topic {
    pub name: TopicName,
    pub id: TopicId,
    pub config: TopicConfig,
    pub(super) logs: Vec<Arc<Log>>,
    pub(super) internal: bool,
}

impl Topic {
    pub(super) fn new(entry: TopicEntry, logs: Vec<Arc<Log>>, settings: &Settings) -> Result<Self> {
        Ok(Self {
            config: TopicConfig::new(entry.configs, settings)?,
            name: entry.name,
            id: entry.id,
            logs,
            internal: false,
        })
    }

    pub(super) fn entry(&self) -> TopicEntry {
        TopicEntry {
            name: self.name.clone(),
            id: self.id,
            partitions: self.partition_count(),
            configs: self.config.overrides.clone(),
        }
    }

    pub fn partition_count(&self) -> i32 {
        self.logs.len() as i32
    }

    pub fn is_internal(&self) -> bool {
        self.internal
    }

    pub fn log(&self, partition: i32) -> Result<&Arc<Log>> {
        let found = usize::try_from(partition)
            .ok()
            .and_then(|index| self.logs.get(index));
        found.ok_or_else(|| {
            let message = format!("topic {} has no partition {partition}", self.name);
            Error::new(ErrorCode::UnknownTopicOrPartition, message)
        })
    }

    pub fn snapshot(&self) -> TopicSnapshot {
        let policy = &self.config.policy;
        TopicSnapshot {
            id: Some(self.id),
            internal: self.internal,
            compacted: policy.compact,
            retention: policy.retention_age.filter(|_| policy.delete),
            size_bytes: Some(self.logs.iter().map(|log| log.size_bytes()).sum()),
            partitions: self.logs.iter().map(|log| Ok(log.bounds())).collect(),
            ..TopicSnapshot::default()
        }
    }

    /// Refuses to let a client write to, alter or delete one of the engine's own topics.
    pub(super) fn check_open_to_clients(&self) -> Result<()> {
        if self.internal {
            let message = format!(
                "{} is the engine's own topic, and can only be read",
                self.name
            );
            return Err(Error::new(ErrorCode::InvalidTopicException, message));
        }
        Ok(())
    }
}

pub(super) struct Topics {
    table: RwLock<Table>,
    /// Held through a change, which syncs, so that lookups need not wait for it.
    changing: Mutex<()>,
}

#[derive(Default)]
struct Table {
    by_name: BTreeMap<TopicName, Arc<Topic>>,
    by_id: HashMap<TopicId, Arc<Topic>>,
    /// Each name, behind its [`metric_name`].
    by_metric_name: BTreeSet<(String, TopicName)>,
    /// Neither count takes in the engine's own topics.
    topics: usize,
    partitions: usize,
}

impl Table {
    fn insert(&mut self, topic: Arc<Topic>) {
        self.remove(&topic.name);
        if !topic.internal {
            self.topics += 1;
            self.partitions += topic.logs.len();
        }
        (self.by_metric_name).insert((metric_name(&topic.name), topic.name.clone()));
        self.by_id.insert(topic.id, topic.clone());
        self.by_name.insert(topic.name.clone(), topic);
    }

    fn colliding_with(&self, name: &str) -> Option<TopicName> {
        let first = (metric_name(name), TopicName::default());
        let (found, topic) = self.by_metric_name.range(&first..).next()?;
        (*found == first.0).then(|| topic.clone())
    }

    fn remove(&mut self, name: &TopicName) {
        if let Some(old) = self.by_name.remove(name) {
            self.by_id.remove(&old.id);
            self.by_metric_name
                .remove(&(metric_name(name), name.clone()));
            if !old.internal {
                self.topics -= 1;
                self.partitions -= old.logs.len();
            }
        }
    }
}

impl Topics {
    pub fn new(
        settings: &Settings,
        internal: &InternalTopics,
        stored: Vec<StoredTopic>,
    ) -> Result<Self> {
        let mut table = Table::default();
        internal.all().for_each(|topic| table.insert(topic.clone()));
        for (entry, logs) in stored {
            let name = entry.name.clone();
            let topic = Topic::new(entry, logs, settings).map_err(|error| {
                Error::new(
                    error.code,
                    format!("mend topic.json of topic {name}: {error}"),
                )
            })?;
            table.insert(Arc::new(topic));
        }
        Ok(Self {
            table: RwLock::new(table),
            changing: Mutex::new(()),
        })
    }
}

impl Engine {
    /// Sorted by name, internal ones included.
    pub fn topics(&self) -> Vec<Arc<Topic>> {
        self.topics.table.read().by_name.values().cloned().collect()
    }

    pub fn topic(&self, name: &str) -> Option<Arc<Topic>> {
        self.topics.table.read().by_name.get(name).cloned()
    }

    pub fn topic_by_id(&self, id: TopicId) -> Option<Arc<Topic>> {
        self.topics.table.read().by_id.get(&id).cloned()
    }

    pub fn existing_topic(&self, name: &str) -> Result<Arc<Topic>> {
        self.topic(name).ok_or_else(|| {
            let name: String = name.chars().take(MAX_NAME_BYTES).collect();
            Error::new(
                ErrorCode::UnknownTopicOrPartition,
                format!("there is no topic {name:?}"),
            )
        })
    }

    /// [`Self::existing_topic`], for the requests in which Kafka tells an illegal name from an unknown one.
    pub fn validly_named_topic(&self, name: &str) -> Result<Arc<Topic>> {
        check_name(name).and_then(|()| self.existing_topic(name))
    }

    /// Creates the topic on first use, unless `auto.create.topics.enable` is off.
    pub fn topic_or_create(&self, name: &str) -> Result<Arc<Topic>> {
        if self.settings.auto_create_topics && self.topic(name).is_none() {
            match self.create_topic(name, None, &[]) {
                Err(error) if error.code == ErrorCode::TopicAlreadyExists => {}
                created => return created,
            }
        }
        self.existing_topic(name)
    }

    pub fn create_topic(
        &self,
        name: &str,
        partitions: Option<i32>,
        configs: &[(String, String)],
    ) -> Result<Arc<Topic>> {
        let _changing = self.topics.changing.lock();
        let (partitions, config) = self.check_new_topic(name, partitions, configs)?;
        let entry = TopicEntry {
            name: name.into(),
            id: TopicId(uuid::Uuid::new_v4().into_bytes()),
            partitions,
            configs: config.overrides,
        };
        self.install(entry, &[])
    }

    /// What [`Self::create_topic`] would make of these.
    pub fn check_new_topic(
        &self,
        name: &str,
        partitions: Option<i32>,
        configs: &[(String, String)],
    ) -> Result<(i32, TopicConfig)> {
        check_name(name)?;
        if self.topic(name).is_some() {
            let message = format!("topic {name} already exists");
            return Err(Error::new(ErrorCode::TopicAlreadyExists, message));
        }
        if let Some(other) = self.topics.table.read().colliding_with(name) {
            let message = format!(
                "topic {name} collides with {other}: as in Kafka, names must differ in more than '.' and '_'"
            );
            return Err(Error::new(ErrorCode::InvalidTopicException, message));
        }
        if self.topics.table.read().topics >= MAX_TOPICS {
            let message = format!("the engine holds its limit of {MAX_TOPICS} topics; delete some");
            return Err(Error::new(ErrorCode::PolicyViolation, message));
        }
        let partitions = partitions.unwrap_or(self.settings.default_partitions);
        self.check_partition_count(0, partitions)?;
        let config = TopicConfig::requested(configs.iter().cloned().collect(), &self.settings)?;
        Ok((partitions, config))
    }

    /// Whether a topic may go from `present` partitions to `wanted`.
    pub fn check_partition_count(&self, present: i32, wanted: i32) -> Result<()> {
        if wanted <= present {
            let message = format!("the number of partitions must be above {present}, not {wanted}");
            return Err(Error::new(ErrorCode::InvalidPartitions, message));
        }
        if self.topics.table.read().partitions + (wanted - present) as usize > MAX_PARTITIONS {
            let message =
                format!("that would pass the engine's limit of {MAX_PARTITIONS} partitions in all");
            return Err(Error::new(ErrorCode::PolicyViolation, message));
        }
        Ok(())
    }

    pub fn grow_topic(&self, name: &str, partitions: i32) -> Result<()> {
        let _changing = self.topics.changing.lock();
        let topic = self.existing_topic(name)?;
        topic.check_open_to_clients()?;
        self.check_partition_count(topic.partition_count(), partitions)?;
        self.install(
            TopicEntry {
                partitions,
                ..topic.entry()
            },
            &topic.logs,
        )
        .map(drop)
    }

    /// Replaces the topic's own configs with what `change` makes of the topic as it is.
    pub fn configure_topic(
        &self,
        name: &str,
        validate_only: bool,
        change: impl FnOnce(&Topic) -> Result<BTreeMap<String, String>>,
    ) -> Result<()> {
        let _changing = self.topics.changing.lock();
        let topic = self.existing_topic(name)?;
        topic.check_open_to_clients()?;
        let configs = TopicConfig::requested(change(&topic)?, &self.settings)?.overrides;
        if !validate_only {
            self.install(
                TopicEntry {
                    configs,
                    ..topic.entry()
                },
                &topic.logs,
            )?;
        }
        Ok(())
    }

    fn install(&self, entry: TopicEntry, old_logs: &[Arc<Log>]) -> Result<Arc<Topic>> {
        self.store.save_topic(&entry)?;
        let logs = [
            old_logs,
            &self.store.new_logs(&entry, old_logs.len() as i32),
        ]
        .concat();
        let topic = Arc::new(Topic::new(entry, logs, &self.settings)?);
        self.topics.table.write().insert(topic.clone());
        if topic.logs.len() > old_logs.len() {
            self.groups.refresh_topic(self, &topic.name);
        }
        Ok(topic)
    }

    pub fn delete_topic(&self, name: &str) -> Result<()> {
        let _changing = self.topics.changing.lock();
        let topic = self.existing_topic(name)?;
        topic.check_open_to_clients()?;
        self.store.delete_topic(&topic.entry(), &topic.logs)?;
        self.topics.table.write().remove(&topic.name);
        self.groups.refresh_topic(self, &topic.name);
        Ok(())
    }
}

/// Kafka's metrics cannot tell `a.b` from `a_b`, so it lets only one of them exist.
fn metric_name(name: &str) -> String {
    name.replace('.', "_")
}

/// Kafka's rule, which also makes a name safe as part of a path.
fn check_name(name: &str) -> Result<()> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if name.len() > MAX_NAME_BYTES || ["", ".", ".."].contains(&name) || !name.bytes().all(allowed)
    {
        let message = format!(
            "a topic's name is 1 to {MAX_NAME_BYTES} ASCII letters, digits, '.', '_' and '-', and not \".\" or \"..\""
        );
        return Err(Error::new(ErrorCode::InvalidTopicException, message));
    }
    Ok(())
}
