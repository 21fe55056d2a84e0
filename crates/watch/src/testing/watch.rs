//! One simulated group under an analyzer.

use super::traffic::{Simulation, Workload};
use crate::lag::{Analyzer, GroupView, Observation, Thresholds};

pub struct Watch(pub Simulation, pub Analyzer);

impl Watch {
    pub fn of(group: &str) -> Self {
        let workload = Workload::new(group, "orders", 3, 50.0);
        Self(
            Simulation::new(1, vec![workload]),
            Analyzer::new(Thresholds::default()),
        )
    }

    pub fn workload(&mut self) -> &mut Workload {
        &mut self.0.workloads[0]
    }

    /// The group after so many polls, each of which is `altered` first.
    pub fn after_altered(&mut self, polls: usize, alter: impl Fn(&mut Observation)) -> GroupView {
        let views = (0..polls).map(|_| {
            let mut observation = self.0.poll();
            alter(&mut observation);
            self.1.observe(&observation).groups.remove(0)
        });
        views.last().unwrap()
    }

    pub fn after(&mut self, polls: usize) -> GroupView {
        self.after_altered(polls, |_| {})
    }
}
