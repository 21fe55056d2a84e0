//! Changes applied to a cluster in memory, with the journal on a simulated disk.

mod abort;
mod apply;
mod consent;
mod dead_letter;
mod fuzz;
mod last_change;
mod live;
mod model;
mod undo;

use lagtop_common::{model::Offset, testing::disk::SimulatedDisk};

use super::*;
use crate::testing::cluster::FakeCluster;

pub(super) struct Scene {
    pub cluster: FakeCluster,
    pub disk: SimulatedDisk,
    pub changer: Changer,
}

impl Scene {
    pub fn new() -> Self {
        let (cluster, disk) = (FakeCluster::new(), SimulatedDisk::new());
        let changer = cluster.changer(Guards::default(), &disk);
        Self {
            cluster,
            disk,
            changer,
        }
    }

    pub async fn plan(&self, action: Action) -> Plan {
        let request = Request::new("billing".into(), action);
        self.changer.plan(&request).await.unwrap()
    }

    pub async fn apply(&self, plan: &Plan, mode: Mode) -> Result<Applied, Error> {
        let consent = Consent { mode, typed: None };
        self.changer
            .apply(plan, &consent, &Tracker::default())
            .await
    }

    pub async fn change(&self, action: Action) -> Result<Applied, Error> {
        self.apply(&self.plan(action).await, Mode::Now).await
    }

    pub async fn plan_undo(&self) -> Result<Plan, Error> {
        self.changer.plan_last_undo().await
    }

    pub fn offsets(&self) -> Vec<Offset> {
        let commits = self.cluster.state().group("billing").commits.clone();
        commits.iter().map(|commit| commit.offset).collect()
    }
}

/// The plan for a request that needs no lookup in the logs.
pub fn plan_for(
    request: &Request,
    snapshot: &lagtop_common::model::Snapshot,
) -> Result<Plan, Error> {
    super::plan::build(request, snapshot, super::plan::Lookups::default())
}

pub(super) fn rewind() -> Action {
    Action::Reset(Selection::topic("orders".into()), Target::Earliest)
}
