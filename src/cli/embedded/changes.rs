//! Changing the engine on an operator's behalf.

use lagtop_broker::{
    engine::{Engine, Error, groups::Exchange},
    group::{CheckpointRefused, PartitionCommit},
};
use lagtop_client::cluster::{
    ClusterError, CommitMode, CommitOutcome, NewOffset, NewRecord, NewTopic, Refusal, Sequenced,
    Stored,
};
use lagtop_common::{
    format::offsets_topic::OffsetValue,
    model::{GroupId, Offset, TopicName, TopicPartition, Unknown},
    wire::ErrorCode,
};

pub fn commit(
    engine: &Engine,
    group: &GroupId,
    offsets: Vec<NewOffset>,
    mode: CommitMode,
) -> Result<Vec<CommitOutcome>, ClusterError> {
    let commit = |new: NewOffset| PartitionCommit {
        partition: new.partition,
        offset: new.offset,
        leader_epoch: None,
        metadata: new.metadata,
    };
    let offsets: Vec<_> = offsets.into_iter().map(commit).collect();
    Ok(match mode {
        CommitMode::Stopped | CommitMode::Evicting => {
            let exchanges = engine
                .groups()
                .reset(group, &offsets, mode == CommitMode::Evicting);
            outcomes(synced(engine, exchanges)?, refusal)
        }
        CommitMode::Share => return Err(ClusterError::settings("the engine has no share groups")),
        CommitMode::Checkpoint => {
            let exchanges = engine.groups().checkpoint(group, &offsets);
            outcomes(synced(engine, exchanges)?, |refused| match refused {
                CheckpointRefused::NotStored(code) => refusal(code),
                other => Refusal::Other(other.to_string()),
            })
        }
    })
}

fn outcomes<E>(exchanges: Vec<Exchange<E>>, refusal: fn(E) -> Refusal) -> Vec<CommitOutcome> {
    let stored = |value: OffsetValue| Stored {
        offset: value.offset,
        metadata: value.metadata,
    };
    let outcome = |exchange: Exchange<E>| CommitOutcome {
        before: Ok(exchange.before.map(stored)),
        result: exchange.result.map_err(refusal),
        after: Ok(exchange.after.map(stored)),
    };
    exchanges.into_iter().map(outcome).collect()
}

pub fn delete_offsets(
    engine: &Engine,
    group: &GroupId,
    partitions: &[TopicPartition],
) -> Result<Vec<Result<(), Refusal>>, ClusterError> {
    let outcomes = synced(engine, engine.groups().delete_offsets(group, partitions))?;
    let outcomes = outcomes.unwrap_or_else(|code| vec![Err(code); partitions.len()]);
    Ok(outcomes.into_iter().map(|it| it.map_err(refusal)).collect())
}

pub fn delete_group(engine: &Engine, group: &GroupId) -> Result<Result<(), Refusal>, ClusterError> {
    Ok(synced(engine, engine.groups().delete_group(group))?.map_err(refusal))
}

pub fn create_topic(engine: &Engine, topic: &NewTopic) -> Result<(), Refusal> {
    if topic.replication_factor.is_some_and(|factor| factor != 1) {
        let reason = "the embedded engine is one node, so the replication factor must be 1";
        return Err(Refusal::Other(reason.to_owned()));
    }
    let created = engine.create_topic(&topic.name, topic.partitions, &topic.configs);
    created.map(drop).map_err(failure)
}

pub fn delete_topic(engine: &Engine, topic: &TopicName) -> Result<(), Refusal> {
    engine.delete_topic(topic).map_err(failure)
}

pub fn produce(
    engine: &Engine,
    partition: &TopicPartition,
    records: &[NewRecord],
    transaction: Option<Sequenced>,
) -> Result<Offset, Refusal> {
    let mut appended = Ok(0);
    for batch in NewRecord::batches(records, engine.now(), transaction) {
        appended = engine.append(partition, &batch);
        if !appended
            .as_ref()
            .is_err_and(|error| error.code == ErrorCode::MessageTooLarge)
        {
            break;
        }
    }
    let first = appended.map_err(|error| {
        let code = error.code;
        failure(error).of_batch(code)
    })?;
    engine.settle().map_err(failure)?;
    Ok(first)
}

fn synced<T>(engine: &Engine, written: Result<T, Error>) -> Result<T, ClusterError> {
    let synced = written.and_then(|result| engine.sync().map(|()| result));
    synced.map_err(ClusterError::unavailable)
}

fn refusal(code: ErrorCode) -> Refusal {
    let other = |reason: &str| Refusal::Other(reason.to_owned());
    match code {
        ErrorCode::UnknownMemberId | ErrorCode::NonEmptyGroup => Refusal::GroupHasMembers,
        ErrorCode::GroupSubscribedToTopic => Refusal::Subscribed,
        ErrorCode::UnknownTopicOrPartition | ErrorCode::GroupIdNotFound => {
            Refusal::Unknown(Unknown::Missing)
        }
        ErrorCode::OffsetMetadataTooLarge => {
            other("the metadata is longer than offset.metadata.max.bytes")
        }
        ErrorCode::InvalidGroupId => other("the group's name is blank or too long"),
        ErrorCode::PolicyViolation | ErrorCode::InvalidCommitOffsetSize => {
            other("the engine holds as many groups and offsets as it can; delete some first")
        }
        code => Refusal::Other(code.to_string()),
    }
}

pub fn failure(error: Error) -> Refusal {
    match error.code {
        ErrorCode::UnknownTopicOrPartition => Refusal::Unknown(Unknown::Missing),
        _ => Refusal::Other(error.to_string()),
    }
}
