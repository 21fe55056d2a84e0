//! Describing groups. Each kind has its own request, and to the others it looks dead or absent.
//!
//! A group is first tried as the kind it was listed as. It is tried as every other kind before it is
//! called missing, since old brokers list no kinds and a group can change its kind.

use std::collections::HashMap;

use lagtop_common::{
    model::{GroupId, GroupKind, GroupSnapshot, GroupState, Unknown},
    wire,
    wire::{ApiKey, KafkaString, messages::*},
};

use super::members::{self, Described};
use crate::cluster::remote::{
    miss::Miss,
    net::{Broker, Lease},
    routed_request::Outcomes,
};

pub struct Wanted {
    pub id: GroupId,
    /// What this poll's listing said, if it named the group.
    pub listed: Option<(GroupKind, GroupState)>,
}

impl Wanted {
    pub fn by_name(id: &GroupId) -> Self {
        Self {
            id: id.clone(),
            listed: None,
        }
    }

    /// All that is known of the group without describing it.
    pub fn outline(&self) -> GroupSnapshot {
        let (kind, state) = self
            .listed
            .clone()
            .unwrap_or((GroupKind::default(), GroupState::Unknown));
        GroupSnapshot {
            id: self.id.clone(),
            kind,
            state,
            ..Default::default()
        }
    }

    fn likely_protocol(&self) -> Protocol {
        match self.listed {
            Some((GroupKind::Consumer, _)) => Protocol::Consumer,
            Some((GroupKind::Streams, _)) => Protocol::Streams,
            Some((GroupKind::Share, _)) => Protocol::Share,
            _ => Protocol::Classic,
        }
    }

    /// Describing an empty classic group adds nothing to its listing.
    fn is_fully_listed(&self) -> bool {
        matches!(self.listed, Some((_, GroupState::Empty)))
            && self.likely_protocol() == Protocol::Classic
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Protocol {
    Classic,
    Consumer,
    Streams,
    Share,
}

/// Each group without its commits. `Unknown::Missing` is a group that no request found.
pub async fn describe(
    broker: &Broker,
    groups: &[&Wanted],
    most_per_request: usize,
) -> Result<Outcomes<GroupSnapshot>, Miss> {
    let from_listing = |group: &&Wanted| {
        group
            .is_fully_listed()
            .then(|| group.outline())
            .ok_or(Unknown::Missing.into())
    };
    let mut outcomes: Outcomes<_> = groups.iter().map(from_listing).collect();
    if outcomes.iter().all(Result::is_ok) {
        return Ok(outcomes);
    }
    let mut lease = broker.lease().await?;
    for as_listed in [true, false] {
        for protocol in [
            Protocol::Classic,
            Protocol::Consumer,
            Protocol::Streams,
            Protocol::Share,
        ] {
            let is_due = |&index: &usize| {
                matches!(
                    outcomes[index],
                    Err(Miss {
                        why: Unknown::Missing,
                        ..
                    })
                ) && (groups[index].likely_protocol() == protocol) == as_listed
            };
            let due: Vec<_> = (0..groups.len()).filter(is_due).collect();
            for chunk in due.chunks(most_per_request) {
                let ids = chunk
                    .iter()
                    .map(|&index| wire::string(&groups[index].id))
                    .collect();
                let mut described: HashMap<_, _> = protocol
                    .describe(&mut lease, ids)
                    .await?
                    .into_iter()
                    .collect();
                for &index in chunk {
                    if let Some(outcome) = described.remove(&groups[index].id) {
                        outcomes[index] = outcome;
                    }
                }
            }
        }
    }
    Ok(outcomes)
}

impl Protocol {
    /// A broker without the request has no such groups.
    async fn describe(
        self,
        lease: &mut Lease<'_>,
        ids: Vec<KafkaString>,
    ) -> Result<Vec<Described>, Miss> {
        Ok(match self {
            Self::Classic => {
                let reply = lease
                    .ask(&DescribeGroupsRequestData::default().with_groups(ids))
                    .await?;
                reply.groups.iter().map(members::classic).collect()
            }
            Self::Consumer if lease.supports(ApiKey::ConsumerGroupDescribe, 0) => {
                let reply = lease
                    .ask(&ConsumerGroupDescribeRequestData::default().with_group_ids(ids))
                    .await?;
                reply.groups.iter().map(members::consumer).collect()
            }
            Self::Streams if lease.supports(ApiKey::StreamsGroupDescribe, 0) => {
                let reply = lease
                    .ask(&StreamsGroupDescribeRequestData::default().with_group_ids(ids))
                    .await?;
                reply.groups.iter().map(members::streams).collect()
            }
            Self::Share if lease.supports(ApiKey::ShareGroupDescribe, 0) => {
                let reply = lease
                    .ask(&ShareGroupDescribeRequestData::default().with_group_ids(ids))
                    .await?;
                reply.groups.iter().map(members::share).collect()
            }
            _ => Vec::new(),
        })
    }
}
