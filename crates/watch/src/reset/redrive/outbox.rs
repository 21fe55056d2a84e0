//! Writes one chunk of letters and then the checkpoints that cover it: in one transaction, where there are any.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures_util::{StreamExt, stream};
use lagtop_client::{
    cluster::{Batch, Cluster, NewRecord, Refusal, TransactionalProducer},
    records::{append_within, first_batch},
};
use lagtop_common::model::{TopicPartition, Unknown};

use super::{
    Fate, Redrive,
    checkpoint::{self, Marker},
    walk::Item,
};
use crate::reset::{Error, error::refuse};

const PARTITIONS_AT_ONCE: usize = 16;

pub struct Outbox<'a> {
    pub cluster: &'a dyn Cluster,
    pub plan: &'a Redrive,
    pub producer: Option<&'a dyn TransactionalProducer>,
    /// By the number of their partition.
    pub markers: Vec<Marker>,
    /// The records that the producer has written to each partition.
    pub sequences: HashMap<TopicPartition, usize>,
}

/// The letters for one partition, and the place of each in its chunk.
#[derive(Default)]
struct Parcel {
    places: Vec<usize>,
    records: Vec<NewRecord>,
    /// So many went together with those of the other parcels.
    written: usize,
}

#[derive(Default)]
struct Delivered {
    written: usize,
    /// The places of the letters that were not written, and what is to become of them.
    left: Vec<(usize, Fate)>,
    /// Set if the run cannot go on.
    failure: Option<String>,
}

impl Outbox<'_> {
    /// Corrects the fates of those that did not go. After `Ok` the chunk is settled as they say, even if it comes
    /// with a reason to stop: what has been written is better committed, since most consumers read it anyway.
    pub async fn send(&mut self, chunk: &mut [Item]) -> Result<Option<String>, Error> {
        let mut parcels = BTreeMap::<_, Parcel>::new();
        for (place, item) in chunk.iter_mut().enumerate() {
            if let Some((partition, record)) = item.delivery.take() {
                let parcel = parcels.entry(partition).or_default();
                parcel.places.push(place);
                parcel.records.push(record);
            }
        }
        let (mut failure, mut changed) = (None, BTreeSet::new());
        let is_open = !parcels.is_empty();
        if let Some(producer) = self.producer.filter(|_| is_open) {
            for (partition, why) in enlist(producer, parcels.keys()).await? {
                let places = parcels.remove(&partition).unwrap_or_default().places;
                places
                    .into_iter()
                    .for_each(|it| chunk[it].fate = Fate::Stays(why.as_str().into()));
            }
            self.begin(producer, &mut parcels).await?;
        }
        let deliveries =
            Vec::from_iter(parcels.iter().map(|(to, parcel)| self.deliver(to, parcel)));
        let deliveries: Vec<_> = stream::iter(deliveries)
            .buffered(PARTITIONS_AT_ONCE)
            .collect()
            .await;
        for (partition, delivered) in parcels.into_keys().zip(deliveries) {
            let delivered = match delivered {
                Ok(delivered) => delivered,
                Err(unconfirmed) if self.producer.is_some() => {
                    refuse!("{}", unconfirmed.failure.unwrap_or_default())
                }
                Err(unconfirmed) => unconfirmed,
            };
            *self.sequences.entry(partition).or_default() += delivered.written;
            delivered
                .left
                .into_iter()
                .for_each(|(place, fate)| chunk[place].fate = fate);
            failure = failure.or(delivered.failure);
        }
        for item in &*chunk {
            self.markers[item.index].mark(item.label.class, item.offset, item.fate.goes());
            changed.extend(item.fate.goes().then_some(item.index));
        }
        if is_open {
            self.commit(changed).await?;
        }
        Ok(failure)
    }

    /// Writes each parcel's first batch, which is mostly all of it. One that is refused is left to [`Self::deliver`].
    async fn begin(
        &self,
        producer: &dyn TransactionalProducer,
        parcels: &mut BTreeMap<TopicPartition, Parcel>,
    ) -> Result<(), Error> {
        let batches = Vec::from_iter(parcels.iter().map(|(to, parcel)| {
            let before = self.sequences.get(to).copied().unwrap_or(0);
            Batch::after(before, to, first_batch(&parcel.records, usize::MAX))
        }));
        let counts = Vec::from_iter(batches.iter().map(|batch| batch.records.len()));
        let answers = counts.into_iter().zip(producer.produce(&batches).await);
        for ((to, parcel), (count, answer)) in parcels.iter_mut().zip(answers) {
            match answer {
                Ok(written) => parcel.written = written.map_or(0, |_| count),
                Err(why) => refuse!("cannot write to {to}: {why}"),
            }
        }
        Ok(())
    }

    /// `Err` if it is not known whether the last batch was written.
    async fn deliver(&self, to: &TopicPartition, parcel: &Parcel) -> Result<Delivered, Delivered> {
        let (mut delivered, mut next) = (Delivered::default(), parcel.written);
        delivered.written = parcel.written;
        loop {
            let within = self.within(to, delivered.written);
            let appended = append_within(self.cluster, within, to, &parcel.records[next..]).await;
            delivered.written += appended.count;
            next += appended.count;
            let Some(failure) = appended.failure else {
                return Ok(delivered);
            };
            let (count, fate) = match &failure.refusal {
                Some(Refusal::BadBatch(why)) => (
                    1,
                    Fate::Stays(format!("{} refuses it: {why}", to.topic).into()),
                ),
                Some(Refusal::Unknown(Unknown::Denied(_) | Unknown::Missing)) => {
                    (usize::MAX, Fate::Stays(failure.why.into()))
                }
                _ => {
                    delivered.failure = Some(failure.why);
                    (usize::MAX, Fate::NotChosen)
                }
            };
            let left = parcel.places[next..].iter().take(count);
            next += left.len();
            delivered
                .left
                .extend(left.map(|place| (*place, fate.clone())));
            if failure.refusal.is_none() {
                return Err(delivered);
            }
        }
    }

    fn within(
        &self,
        to: &TopicPartition,
        more: usize,
    ) -> Option<(&dyn TransactionalProducer, usize)> {
        Some((self.producer?, self.sequences.get(to).unwrap_or(&0) + more))
    }

    async fn commit(&mut self, changed: BTreeSet<usize>) -> Result<(), Error> {
        let record = |index: usize| {
            let of = TopicPartition::new(self.plan.choice.topic.clone(), index as i32);
            self.markers[index].tidy();
            self.markers[index]
                .checkpoint
                .to_record(&of, self.plan.topic_id)
        };
        let (log, records) = (
            checkpoint::partition(),
            Vec::from_iter(changed.into_iter().map(record)),
        );
        self.write_checkpoints(&log, &records).await?;
        if let Some(producer) = self.producer
            && let Err(why) = producer.end(true).await?
        {
            refuse!("cannot commit the transaction: {why}");
        }
        Ok(())
    }

    pub async fn write_checkpoints(
        &mut self,
        log: &TopicPartition,
        records: &[NewRecord],
    ) -> Result<(), Error> {
        let appended = append_within(self.cluster, self.within(log, 0), log, records).await;
        *self.sequences.entry(log.clone()).or_default() += appended.count;
        appended
            .failure
            .map_or(Ok(()), |it| Err(Error::Refused(it.why)))
    }
}

/// Opens a transaction on these partitions and on the checkpoints. Returns those that it may not write to, and why.
async fn enlist(
    producer: &dyn TransactionalProducer,
    partitions: impl Iterator<Item = &TopicPartition>,
) -> Result<Vec<(TopicPartition, String)>, Error> {
    let all = Vec::from_iter(
        [checkpoint::partition()]
            .into_iter()
            .chain(partitions.cloned()),
    );
    let mut refused = Vec::new();
    if producer.add(&all).await?.is_err() {
        for (place, topic) in all.chunk_by(|a, b| a.topic == b.topic).enumerate() {
            let Err(refusal) = producer.add(topic).await? else {
                continue;
            };
            let why = format!("cannot write to {}: {refusal}", topic[0].topic);
            if place == 0 || !matches!(refusal, Refusal::Unknown(_)) {
                refuse!("{why}");
            }
            refused.extend(topic.iter().map(|it| (it.clone(), why.clone())));
        }
    }
    Ok(refused)
}
