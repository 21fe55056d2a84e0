//! DescribeLogDirs: each partition's size.

use std::collections::HashSet;

use lagtop_common::{wire, wire::messages::*};

use super::{Call, Outcome};
use crate::engine::Topic;

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: DescribeLogDirsRequestData = call.request()?;
    let wanted: Option<HashSet<_>> = request.topics.as_ref().map(|topics| {
        (topics.iter())
            .flat_map(|topic| {
                topic
                    .partitions
                    .iter()
                    .map(|index| (topic.topic.as_str(), *index))
            })
            .collect()
    });
    let describe = |topic: &Topic| {
        let partitions = (0..topic.partition_count())
            .filter(|index| {
                (wanted.as_ref())
                    .is_none_or(|wanted| wanted.contains(&(topic.name.as_str(), *index)))
            })
            .map(|index| {
                DescribeLogDirsPartition::default()
                    .with_partition_index(index)
                    .with_partition_size(topic.log(index).map_or(0, |log| log.size_bytes() as i64))
            });
        DescribeLogDirsTopic::default()
            .with_name(wire::string(&topic.name))
            .with_partitions(partitions.collect())
    };
    let topics = call
        .engine
        .topics()
        .into_iter()
        .map(|topic| describe(&topic));
    let folder = DescribeLogDirsResult::default()
        .with_log_dir(wire::string(&call.engine.folder().to_string_lossy()))
        .with_topics(
            topics
                .filter(|topic| !topic.partitions.is_empty())
                .collect(),
        );
    call.reply(&DescribeLogDirsResponseData::default().with_results(vec![folder]))
}
