//! Looks for text in the keys, headers and values of a stretch of one partition.

use std::{ops::Range, sync::Arc};

use lagtop_common::model::{Isolation, Offset, Record, TopicPartition};

use super::{Decoder, reading::Decoded};
use crate::cluster::{Cluster, Read};

const READ_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Searched {
    pub found: Option<Offset>,
    /// Why some records could be searched only as bytes.
    pub obstacle: Option<Arc<str>>,
}

/// Finds the first match within `offsets`, or going backwards the last. Case is ignored.
pub async fn search(
    cluster: &dyn Cluster,
    decoder: &Decoder,
    partition: &TopicPartition,
    mut offsets: Range<Offset>,
    text: &str,
    backwards: bool,
) -> Result<Searched, String> {
    let (wanted, mut searched) = (text.to_lowercase(), Searched::default());
    while !offsets.is_empty() {
        let read = Read {
            partition: partition.clone(),
            from: offsets.start,
            max_records: offsets.end.abs_diff(offsets.start) as usize,
            max_bytes: READ_BYTES,
            whole_batch: true,
            with_contents: true,
        };
        let answers = cluster.read(&[read], Isolation::ReadUncommitted).await;
        let answer = answers
            .map_err(|error| error.to_string())?
            .pop()
            .transpose();
        let fetched = answer.map_err(|why| why.to_string())?.unwrap_or_default();
        if fetched.next <= offsets.start {
            return Err("the cluster sent no records".to_owned());
        }
        decoder.load(&partition.topic, &fetched.records).await;
        let is_searched = |it: &&Record| !it.kind.is_marker() && it.offset < offsets.end;
        for record in fetched.records.iter().filter(is_searched) {
            let decoded = decoder.decode(&partition.topic, record);
            searched.obstacle = (searched.obstacle).or_else(|| decoded.obstacles().next().cloned());
            if holds(record, &decoded, &wanted) {
                searched.found = Some(record.offset);
                if !backwards {
                    return Ok(searched);
                }
            }
        }
        offsets.start = fetched.next;
    }
    Ok(searched)
}

fn holds(record: &Record, decoded: &Decoded, wanted: &str) -> bool {
    let headers = record.headers.iter();
    let headers = headers.flat_map(|(name, value)| [Some(name), value]);
    let json = decoded
        .readings()
        .map(|(_, it)| Some(it.json_so_far()?.as_bytes()));
    let parts = [record.key.as_deref(), record.value.as_deref()].into_iter();
    (json.chain(parts).chain(headers).flatten()).any(|bytes| {
        String::from_utf8_lossy(bytes)
            .to_lowercase()
            .contains(wanted)
    })
}
