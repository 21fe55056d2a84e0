//! What a reset to the commits of a past time needs to know, and why it refuses.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use lagtop_client::cluster::Scope;
use lagtop_common::model::{
    GroupId, GroupKind, OFFSETS_TOPIC, Offset, Timestamp, TopicPartition, human::exact,
};

use super::{
    Changer,
    error::{Error, refuse},
    name_some,
    typed::echo_time,
};
use crate::{
    lag::Gap,
    past::standing::{self, Doubt},
};

impl Changer {
    /// The group's commits at `time`: all of those on the `partitions`, and any others that were seen.
    /// One of the `partitions` that is not known for certain refuses the whole.
    pub(super) async fn commits_as_of(
        &self,
        group: &GroupId,
        partitions: &[TopicPartition],
        time: Timestamp,
    ) -> Result<BTreeMap<TopicPartition, Offset>, Error> {
        let mut topics: Vec<_> = partitions.iter().map(|it| it.topic.clone()).collect();
        topics.dedup();
        topics.push(OFFSETS_TOPIC.into());
        let scope = Scope {
            groups: Some(vec![group.clone()]),
            topics: Some(topics),
            ..Scope::default()
        };
        let snapshot = self.cluster.snapshot(&scope).await?;
        let when = echo_time(time, &TimeZone::system());
        if time > snapshot.taken_at {
            refuse!("{when} is in the future; give an earlier time");
        }
        let found = super::plan::readable_group(group, &snapshot)?;
        if found.is_some_and(|found| found.kind == GroupKind::Share) {
            refuse!(
                "{group} is a share group, whose past the cluster does not tell; reset it to a time instead"
            );
        }
        // Times near 1970 have other meanings in Kafka's request.
        let time = time.max(Timestamp(i32::MAX.into()));
        let found = standing::read(
            &*self.cluster,
            &snapshot,
            (group, partitions),
            time,
            self.past,
        )
        .await;
        let doubted = partitions
            .iter()
            .filter_map(|it| Some((it, found.get(it)?.err()?)));
        let doubted: Vec<_> = doubted.collect();
        if let Some(&(first, doubt)) = doubted.first() {
            let names = name_some(doubted.iter().map(|(partition, _)| partition));
            let why = explain(first, doubt);
            refuse!("cannot tell where {group} stood on {names} at {when}: {why}");
        }
        let stood = |(partition, stood)| match stood {
            Ok(Some(stood)) | Err(Doubt::Deleted { stood, .. }) => Some((partition, stood)),
            _ => None,
        };
        Ok(found.into_iter().filter_map(stood).collect())
    }
}

fn explain(partition: &TopicPartition, doubt: Doubt) -> String {
    const INSTEAD: &str = "a reset to that time by the records' timestamps needs no commits";
    let echo = |time| echo_time(time, &TimeZone::system());
    match doubt {
        Doubt::Gap(Gap::OverBudget, _) => {
            "those commits were not read within the [past] limits of config.toml; raise them, or try again".to_owned()
        }
        Doubt::Gap(gap, Some(since)) => {
            format!("{}, and none is missing only since {}; {INSTEAD}", gap.reason(), echo(since))
        }
        Doubt::Gap(gap, None) => format!("{}; {INSTEAD}", gap.reason()),
        Doubt::Deleted { stood, at } => format!(
            "its commit on {partition} was deleted at {}, as happens when a topic is recreated; \
             if the topic is still the same, reset to offset {}",
            echo(at),
            exact(stood)
        ),
        Doubt::OtherLog => format!(
            "the log of {partition} is not the one that it read then: it was recreated or truncated; {INSTEAD}"
        ),
        Doubt::OpenTransaction => format!(
            "a transaction on {OFFSETS_TOPIC} has been open since before then; try again once it has ended"
        ),
    }
}
