//! Since when groups have had neither a commit nor a change of members, by the cluster's own record.

use std::{collections::BTreeMap, time::Duration};

use lagtop_client::cluster::Scope;
use lagtop_common::model::{GroupId, OFFSETS_TOPIC, Timestamp};

use super::{Changer, Error};
use crate::{
    lag::{Began, Bound},
    past::{self, Ask, Budget},
};

const PATIENCE: Duration = Duration::from_secs(60);
/// A broker's clock may be this far behind ours.
const CLOCK_SLACK: Duration = Duration::from_mins(1);

/// The last sign of life of each group of which the cluster tells it.
#[derive(Debug, Default)]
pub struct Idleness {
    pub read_at: Timestamp,
    pub since: BTreeMap<GroupId, Began>,
}

impl Changer {
    pub async fn idleness(&self, groups: Vec<GroupId>) -> Result<Idleness, Error> {
        let ask = Ask {
            groups,
            only_last_write: true,
            ..Ask::default()
        };
        self.last_writes(ask).await
    }

    /// Those of the `groups` that are not known to have stayed idle since an earlier look.
    pub async fn woken(
        &self,
        groups: Vec<GroupId>,
        earlier: &Idleness,
    ) -> Result<Vec<GroupId>, Error> {
        let since = earlier.read_at - CLOCK_SLACK;
        let ask = Ask {
            groups: groups.clone(),
            since,
            ..Ask::default()
        };
        let now = self.last_writes(ask).await?;
        let has_woken = |id: &GroupId| match (earlier.since.get(id), now.since.get(id)) {
            (Some(then), Some(now)) => now.at > then.at.max(since),
            _ => true,
        };
        Ok(groups.into_iter().filter(has_woken).collect())
    }

    async fn last_writes(&self, ask: Ask) -> Result<Idleness, Error> {
        let scope = Scope::of(ask.groups.clone(), vec![OFFSETS_TOPIC.into()]);
        let snapshot = self.cluster.snapshot(&scope).await?;
        let budget = Budget::new(self.past.bytes(), 0, PATIENCE);
        let groups = past::read(&*self.cluster, &snapshot, &ask, &budget)
            .await
            .groups;
        let dated = (groups.into_iter()).filter_map(|(id, past)| Some((id, past.last_write?)));
        Ok(Idleness {
            read_at: snapshot.taken_at,
            // "About" leaves room for members that came, read nothing and went.
            since: dated.filter(|(_, it)| it.bound != Bound::About).collect(),
        })
    }
}
