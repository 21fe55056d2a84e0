//! The view from the topics' side.

use lagtop_common::model::{GroupId, OFFSETS_TOPIC, Snapshot};

use super::{GroupView, OffsetsTopicHealth, TopicView, logs::Logs};

const BUSIEST_SHOWN: usize = 5;

/// Without their groups; see [`add_group`].
pub fn views(snapshot: &Snapshot, logs: &mut Logs) -> Vec<TopicView> {
    snapshot
        .topics
        .iter()
        .map(|(name, topic)| TopicView {
            name: name.clone(),
            records: topic
                .partitions
                .iter()
                .flatten()
                .map(|bounds| bounds.end.abs_diff(bounds.start.min(bounds.end)))
                .reduce(u64::saturating_add),
            produced_per_second: logs.topic(name).and_then(|logs| {
                logs.partitions
                    .iter()
                    .filter_map(|log| log.produced_per_second())
                    .reduce(|a, b| a + b)
            }),
            silence: logs.traffic(name).and_then(|it| it.silence(None)),
            topic: topic.clone(),
            groups: Vec::new(),
        })
        .collect()
}

pub fn add_group(topics: &mut [TopicView], group: &GroupView) {
    for rows in group.by_topic() {
        if let Ok(index) = topics.binary_search_by(|topic| topic.name.cmp(&rows[0].partition.topic))
        {
            let total = rows.iter().map(|row| &row.lag).collect();
            topics[index].groups.push((group.id.clone(), total));
        }
    }
}

pub fn offsets_topic_health<'a>(
    topics: &[TopicView],
    commit_rates: impl Iterator<Item = (&'a GroupId, f32)>,
) -> Option<OffsetsTopicHealth> {
    let topic = topics
        .iter()
        .find(|topic| topic.name.as_str() == OFFSETS_TOPIC)?;
    let mut busiest: Vec<_> = commit_rates.filter(|(_, rate)| *rate >= 0.05).collect();
    busiest.sort_by(|a, b| b.1.total_cmp(&a.1));
    Some(OffsetsTopicHealth {
        records: topic.records,
        size_bytes: topic.topic.size_bytes,
        commits_per_second: topic.produced_per_second,
        busiest: busiest
            .into_iter()
            .take(BUSIEST_SHOWN)
            .map(|(group, rate)| (group.clone(), rate))
            .collect(),
    })
}
