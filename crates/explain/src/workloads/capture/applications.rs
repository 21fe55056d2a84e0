//! What the cluster knew of its applications over time: quotas, transactional ids and streams groups.

use std::collections::BTreeMap;

use lagtop_client::cluster::{FetchQuota, QuotaName, StreamsStatus, remote::streams_group};
use lagtop_common::{
    model::{GroupId, Timestamp},
    wire::{Message, messages::StreamsGroupDescribeResponseData},
};
use serde::Deserialize;

use super::{file::Latin1, groups::Descriptions, value_at};

/// A list of the changes of each answer. Older captures have none.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Packed {
    quotas: Vec<(Timestamp, Vec<Quota>)>,
    transactional_ids: Vec<(Timestamp, Vec<(String, i64)>)>,
    /// Whole replies to StreamsGroupDescribe v0, so that the code which reads a live one reads these.
    streams: Vec<(Timestamp, Latin1)>,
}

#[derive(Deserialize)]
struct Quota {
    /// Names by their types. `None` is the default.
    entity: BTreeMap<String, Option<String>>,
    bytes_per_second: f64,
}

#[derive(Default)]
pub struct Applications {
    quotas: Vec<(Timestamp, Vec<Quota>)>,
    transactional_ids: Vec<(Timestamp, Vec<(String, i64)>)>,
    streams: BTreeMap<GroupId, Vec<(Timestamp, StreamsStatus)>>,
}

impl Packed {
    /// Adds the streams groups to `described`.
    pub fn unpack(
        self,
        described: &mut BTreeMap<GroupId, Descriptions>,
    ) -> anyhow::Result<Applications> {
        let mut streams = BTreeMap::<_, Vec<_>>::new();
        for (at, Latin1(mut reply)) in self.streams {
            let reply = StreamsGroupDescribeResponseData::decode(&mut reply, 0)?;
            for (group, status) in reply.groups.iter().filter_map(streams_group) {
                let id = group.id.clone();
                streams.entry(id.clone()).or_default().push((at, status));
                described.entry(id).or_default().push((at, group));
            }
        }
        Ok(Applications {
            quotas: self.quotas,
            transactional_ids: self.transactional_ids,
            streams,
        })
    }
}

impl Applications {
    /// `None` if the capture did not keep quotas.
    pub fn quotas_at(&self, time: Timestamp) -> Option<Vec<FetchQuota>> {
        let quotas = value_at(&self.quotas, time).into_iter().flatten();
        (!self.quotas.is_empty()).then(|| quotas.map(Quota::unpack).collect())
    }

    /// `None` if the capture did not keep the list.
    pub fn transactional_ids_at(&self, time: Timestamp) -> Option<Vec<(String, i64)>> {
        let ids = value_at(&self.transactional_ids, time);
        (!self.transactional_ids.is_empty()).then(|| ids.cloned().unwrap_or_default())
    }

    pub fn streams_status_at(&self, group: &GroupId, time: Timestamp) -> Option<&StreamsStatus> {
        value_at(self.streams.get(group)?, time)
    }
}

impl Quota {
    fn unpack(&self) -> FetchQuota {
        let name_of = |entity_type: &str| {
            let name = self.entity.get(entity_type)?.clone();
            Some(name.map_or(QuotaName::Default, QuotaName::Named))
        };
        FetchQuota {
            user: name_of("user"),
            client_id: name_of("client-id"),
            bytes_per_second: self.bytes_per_second,
        }
    }
}
