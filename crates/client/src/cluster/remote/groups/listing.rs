//! ListGroups. Each broker lists only the groups that it coordinates.

use futures_util::future::join_all;
use lagtop_common::{
    model::{GroupKind, GroupState, OFFSETS_TOPIC, human},
    wire,
    wire::messages::{ListGroupsRequestData, ListGroupsResponseData, ListedGroup},
};

use super::{describe::Wanted, members::classic_kind};
use crate::cluster::{
    ClusterError,
    remote::{
        Remote,
        discovery::all_failed,
        miss::{Miss, Retry},
        net::Broker,
        routed_request::{MAX_READ_RETRIES, pause_after},
        topology::Layouts,
    },
};

impl Remote {
    /// Notes each group's coordinator on the way. Fails only if no broker can be asked.
    pub(super) async fn list_groups(
        &self,
        gaps: &mut Vec<String>,
    ) -> Result<Vec<Wanted>, ClusterError> {
        let brokers = self.topology.lock().brokers.clone();
        let asked: Vec<_> = brokers.values().map(|broker| list(broker)).collect();
        let replies = join_all(asked).await;
        if !replies.is_empty() && replies.iter().all(Result::is_err) {
            let misses: Vec<_> = replies.into_iter().filter_map(Result::err).collect();
            return Err(all_failed(&misses));
        }
        let mut groups = Vec::new();
        let mut topology = self.topology.lock();
        for ((node, broker), reply) in brokers.iter().zip(replies) {
            let reply = match reply {
                Ok(reply) => reply,
                Err(miss) => {
                    gaps.push(miss.why.to_string());
                    continue;
                }
            };
            if let Err(code) = wire::check(reply.error_code) {
                gaps.push(format!(
                    "{} did not list all its groups: {}",
                    broker.name(),
                    Miss::from(code).why
                ));
            }
            for group in reply.groups.iter().map(wanted) {
                topology.coordinators.insert(group.id.clone(), Ok(*node));
                groups.push(group);
            }
        }
        Ok(groups)
    }
}

/// Asks again while the broker is loading its groups, or after it hung up.
async fn list(broker: &Broker) -> Result<ListGroupsResponseData, Miss> {
    let mut attempt = 0;
    loop {
        let reply = broker.ask(&ListGroupsRequestData::default()).await;
        let retry = match &reply {
            Ok(reply) => wire::check(reply.error_code)
                .err()
                .map(|code| Miss::from(code).retry),
            Err(miss) => Some(miss.retry),
        };
        match retry {
            Some(Retry::Soon | Retry::IfRead) if attempt < MAX_READ_RETRIES => {}
            Some(Retry::Smaller) if attempt == 0 => {}
            _ => return reply,
        }
        pause_after(attempt).await;
        attempt += 1;
    }
}

/// A broker that has been down for some seconds is no longer in the metadata, so nothing fails to list
/// its groups. Only the offsets topic shows that they are gone.
pub fn orphans(layouts: &Layouts) -> Option<String> {
    let leaders = &layouts.get(OFFSETS_TOPIC)?.as_ref().ok()?.leaders;
    let leaderless = leaders.iter().filter(|leader| leader.is_none()).count();
    (leaderless > 0).then(|| {
        format!(
            "no leader for {} of {OFFSETS_TOPIC}, so some groups cannot be listed",
            human::counted(leaderless, "partition")
        )
    })
}

fn wanted(group: &ListedGroup) -> Wanted {
    let kind = match group.group_type.as_str().to_lowercase().as_str() {
        "" | "classic" => classic_kind(group.protocol_type.as_str()),
        "consumer" => GroupKind::Consumer,
        "share" => GroupKind::Share,
        "streams" => GroupKind::Streams,
        newer => GroupKind::Other(newer.to_owned()),
    };
    let state = match group.group_state.as_str() {
        "" => GroupState::Unknown,
        state => GroupState::from_label(state),
    };
    Wanted {
        id: group.group_id.as_str().into(),
        listed: Some((kind, state)),
    }
}
