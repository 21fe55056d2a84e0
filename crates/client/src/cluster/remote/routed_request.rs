//! Takes items to the brokers that must answer for them: one batch for each broker, all brokers at
//! once, and again for those items whose leader or coordinator turns out to have moved.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use futures_util::future::join_all;
use lagtop_common::{model::TopicPartition, wire::KafkaString};
use tokio::time::Instant;

use super::{
    Remote,
    miss::{Miss, Retry},
    net::Broker,
    topology::Destination,
};
use crate::cluster::ClusterError;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// For reads, which are soon repeated anyway. Their pauses add up to 140 ms.
pub const MAX_READ_RETRIES: u32 = 4;

/// One outcome for each item, in order.
pub type Outcomes<T> = Vec<Result<T, Miss>>;

#[async_trait]
pub trait RoutedRequest: Sync {
    type Item: Sync;
    type Answer: Send;
    /// A change waits out elections, up to the timeout.
    const IS_CHANGE: bool = false;

    fn destination(item: &Self::Item) -> Destination<'_>;

    /// An error stands for every item.
    async fn ask(
        &self,
        broker: &Broker,
        items: &[&Self::Item],
    ) -> Result<Outcomes<Self::Answer>, Miss>;
}

impl Remote {
    /// Fails only if no broker could be asked where the items belong.
    pub(super) async fn run<E: RoutedRequest>(
        &self,
        request: &E,
        items: &[E::Item],
    ) -> Result<Outcomes<E::Answer>, ClusterError> {
        let deadline = Instant::now() + self.settings.timeout;
        let mut outcomes: Outcomes<E::Answer> = vec_of(items.len(), Miss::left_out());
        let mut open: Vec<usize> = (0..items.len()).collect();
        for attempt in 0.. {
            let destinations: Vec<_> = open
                .iter()
                .map(|&index| E::destination(&items[index]))
                .collect();
            match self.look_up(&destinations, attempt > 0).await {
                Err(error) if attempt == 0 => return Err(error),
                Err(_) => break,
                Ok(()) => {}
            }
            if E::IS_CHANGE {
                self.admission.allow_changes()?;
            }
            let mut batches = HashMap::<_, (Arc<Broker>, Vec<usize>)>::new();
            for (&index, destination) in open.iter().zip(destinations) {
                match self.topology.lock().locate(destination) {
                    Ok(broker) => {
                        let batch = batches.entry(Arc::as_ptr(broker).addr());
                        batch
                            .or_insert_with(|| (broker.clone(), Vec::new()))
                            .1
                            .push(index);
                    }
                    Err(miss) => outcomes[index] = Err(miss),
                }
            }
            let mut asked = Vec::new();
            for (broker, indexes) in batches.into_values() {
                asked.push(async move {
                    let batch: Vec<_> = indexes.iter().map(|&index| &items[index]).collect();
                    let answers = request.ask(&broker, &batch).await;
                    indexes
                        .into_iter()
                        .zip(answers.unwrap_or_else(|miss| vec_of(batch.len(), miss)))
                });
            }
            for (index, outcome) in join_all(asked).await.into_iter().flatten() {
                outcomes[index] = outcome;
            }
            open.retain(|&index| {
                outcomes[index]
                    .as_ref()
                    .is_err_and(|miss| match miss.retry {
                        Retry::Never => false,
                        Retry::Once | Retry::Smaller => attempt == 0,
                        Retry::Soon | Retry::Later if E::IS_CHANGE => Instant::now() < deadline,
                        Retry::IfRead if E::IS_CHANGE => false,
                        Retry::Soon | Retry::IfRead => attempt < MAX_READ_RETRIES,
                        Retry::Later => false,
                    })
            });
            if open.is_empty() {
                break;
            }
            pause_after(attempt).await;
        }
        Ok(outcomes)
    }

    /// Brings the topology up to date for these destinations: all of them if `stale`, else the unknown.
    async fn look_up(
        &self,
        destinations: &[Destination<'_>],
        stale: bool,
    ) -> Result<(), ClusterError> {
        let (mut topics, mut groups, mut brokers) = (BTreeSet::new(), Vec::new(), false);
        for &destination in destinations {
            if !stale && self.topology.lock().locate(destination).is_ok() {
                continue;
            }
            // A coordinator is named with its address.
            brokers |= stale
                || !matches!(destination, Destination::Coordinator(_))
                || self.topology.lock().brokers.is_empty();
            match destination {
                Destination::Leader(partition) => topics.extend([partition.topic.clone()]),
                Destination::Coordinator(group) => groups.push(group.clone()),
                Destination::Controller | Destination::Broker(_) => {}
            }
        }
        if brokers {
            self.refresh(Some(&Vec::from_iter(topics))).await?;
        }
        if !groups.is_empty() {
            self.find_coordinators(&groups).await?;
        }
        Ok(())
    }
}

/// The first retry comes at once.
pub async fn pause_after(attempt: u32) {
    if let Some(pauses) = attempt.checked_sub(1) {
        tokio::time::sleep(LONGEST_PAUSE.min(FIRST_PAUSE * (1 << pauses.min(8)))).await;
    }
}

fn vec_of<T>(count: usize, miss: Miss) -> Outcomes<T> {
    (0..count).map(|_| Err(miss.clone())).collect()
}

/// Nests per-partition entries under their topics, as requests hold them.
pub fn by_topic<'a, P>(
    entries: impl IntoIterator<Item = (&'a TopicPartition, P)>,
) -> BTreeMap<&'a str, Vec<P>> {
    let mut topics = BTreeMap::<_, Vec<P>>::new();
    for (partition, entry) in entries {
        topics
            .entry(partition.topic.as_str())
            .or_default()
            .push(entry);
    }
    topics
}

/// A reply's per-partition entries, found by name: a broker may answer in any order, or not for all.
pub struct Replies<P>(HashMap<String, HashMap<i32, P>>);

impl<P> Replies<P> {
    pub fn new(topics: impl Iterator<Item = (KafkaString, Vec<P>)>, number: fn(&P) -> i32) -> Self {
        let mut replies = HashMap::<_, HashMap<_, _>>::new();
        for (topic, partitions) in topics {
            let numbered = partitions.into_iter().map(|entry| (number(&entry), entry));
            replies
                .entry(topic.to_string())
                .or_default()
                .extend(numbered);
        }
        Self(replies)
    }

    pub fn get(&self, partition: &TopicPartition) -> Result<&P, Miss> {
        let topic = self.0.get(partition.topic.as_str());
        topic
            .and_then(|topic| topic.get(&partition.partition))
            .ok_or_else(Miss::left_out)
    }
}
