//! A consumer's settings. Names and defaults are those of Kafka's Java client.

use std::{collections::BTreeSet, fmt, time::Duration};

use lagtop_common::model::{GroupId, Isolation, TopicName, TopicPartition};

use super::{Assignor, Consumer, RebalanceListener, membership::Membership};
use crate::client::{Engine, Error, ErrorKind, Result};

/// Where to read when a partition has no commit, or its position lies outside the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OffsetReset {
    /// From the oldest record that is kept.
    Earliest,
    /// Only what is produced from now on.
    #[default]
    Latest,
    /// Nowhere: polls fail until [`Consumer::seek`] says where.
    None,
}

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub group: GroupId,
    pub client_id: String,
    pub auto_commit: Option<Duration>,
    pub auto_offset_reset: OffsetReset,
    pub isolation: Isolation,
    pub assignor: Assignor,
    pub max_poll_records: usize,
    pub max_poll_interval: Duration,
    pub offset_retention: Option<Duration>,
}

/// Sets up a [`Consumer`]. Finish with [`subscribe`](Self::subscribe) or [`assign`](Self::assign).
#[must_use]
pub struct ConsumerBuilder {
    engine: Engine,
    settings: Settings,
    listener: Option<Box<dyn RebalanceListener>>,
}

impl ConsumerBuilder {
    pub(in crate::client) fn new(engine: &Engine, group: &str) -> Self {
        Self {
            engine: engine.clone(),
            settings: Settings {
                group: group.into(),
                client_id: format!("consumer-{group}"),
                auto_commit: Some(Duration::from_secs(5)),
                auto_offset_reset: OffsetReset::default(),
                isolation: Isolation::default(),
                assignor: Assignor::default(),
                max_poll_records: 500,
                max_poll_interval: Duration::from_mins(5),
                offset_retention: None,
            },
            listener: None,
        }
    }

    /// `client.id`: the name under which the dashboard shows this consumer.
    pub fn client_id(mut self, id: &str) -> Self {
        id.clone_into(&mut self.settings.client_id);
        self
    }

    /// `auto.commit.interval.ms`, or `None` for `enable.auto.commit=false`. The default is 5 seconds.
    ///
    /// A poll commits what earlier polls returned, as do a revocation and [`Consumer::close`].
    pub fn auto_commit(mut self, interval: Option<Duration>) -> Self {
        self.settings.auto_commit = interval;
        self
    }

    /// `auto.offset.reset`. The default is [`OffsetReset::Latest`].
    pub fn auto_offset_reset(mut self, policy: OffsetReset) -> Self {
        self.settings.auto_offset_reset = policy;
        self
    }

    /// `isolation.level`. The default is [`Isolation::ReadUncommitted`].
    pub fn isolation(mut self, isolation: Isolation) -> Self {
        self.settings.isolation = isolation;
        self
    }

    /// `partition.assignment.strategy`. The default is [`Assignor::Range`].
    pub fn assignor(mut self, assignor: Assignor) -> Self {
        self.settings.assignor = assignor;
        self
    }

    /// `max.poll.records`. The default is 500, and the least is 1.
    pub fn max_poll_records(mut self, records: usize) -> Self {
        self.settings.max_poll_records = records.max(1);
        self
    }

    /// `max.poll.interval.ms`: a member that does not poll for this long loses its partitions.
    /// The default is 5 minutes. Polling is the heartbeat, so this is the session timeout too.
    pub fn max_poll_interval(mut self, interval: Duration) -> Self {
        self.settings.max_poll_interval = interval;
        self
    }

    /// How long each of this consumer's commits is kept, in place of `offsets.retention.minutes`.
    /// A commit never expires while the group is subscribed to its topic.
    pub fn offset_retention(mut self, retention: Duration) -> Self {
        self.settings.offset_retention = Some(retention);
        self
    }

    /// Told when a subscribed consumer's partitions change.
    pub fn listener(mut self, listener: impl RebalanceListener + 'static) -> Self {
        self.listener = Some(Box::new(listener));
        self
    }

    /// A member of the group, sharing these topics' partitions with the others. It joins at its first poll.
    pub fn subscribe(
        self,
        topics: impl IntoIterator<Item = impl Into<TopicName>>,
    ) -> Result<Consumer> {
        let topics: BTreeSet<TopicName> = topics.into_iter().map(Into::into).collect();
        for topic in &topics {
            let found = self.engine.core().topic_or_create(topic);
            match found.map_err(Error::from_engine) {
                // Its partitions are assigned once somebody creates it.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                other => drop(other?),
            }
        }
        let membership = Membership::new(&self.settings, topics);
        Ok(Consumer::new(
            self.engine,
            self.settings,
            Some(membership),
            self.listener,
        ))
    }

    /// A reader of exactly these partitions. It joins no group, and can commit while the group has no members.
    pub fn assign(self, partitions: impl IntoIterator<Item = TopicPartition>) -> Result<Consumer> {
        let mut consumer = Consumer::new(self.engine, self.settings, None, None);
        for partition in partitions {
            consumer.engine.offsets(&partition)?;
            consumer.cursors.add(partition);
        }
        Ok(consumer)
    }
}

impl fmt::Debug for ConsumerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ConsumerBuilder")
            .field(&self.settings)
            .finish()
    }
}
