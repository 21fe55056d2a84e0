//! What is usual for each group, so that a new process need not learn it again. One file for each cluster.

use std::{collections::BTreeMap, io, time::Duration};

use lagtop_common::{
    disk::Access,
    model::{GroupId, Timestamp},
};
use serde::{Deserialize, Serialize};

use super::Store;
use crate::lag::Usual;

const NAME: &str = "usual";
const VERSION: u32 = 1;
/// About 100,000 groups.
const MAX_BYTES: u64 = 16 << 20;

pub type Habits = BTreeMap<GroupId, (Usual, Timestamp)>;

#[derive(Default, Serialize, Deserialize)]
struct File {
    version: u32,
    /// When it was last seen, and its usual age, stand and absence in milliseconds.
    groups: BTreeMap<GroupId, (Timestamp, [Option<u64>; 3])>,
}

impl Store {
    pub fn usual(&self, cluster: &str) -> Habits {
        let file = self
            .usual_file(cluster)
            .filter(|file| file.version == VERSION);
        let groups = file.unwrap_or_default().groups.into_iter();
        groups
            .map(|(id, (at, millis))| (id, (Usual::from_millis(millis), at)))
            .collect()
    }

    /// Of two writers at once one loses, and writes again later.
    pub(in crate::monitor) fn keep_usual(
        &self,
        cluster: &str,
        habits: &Habits,
        now: Timestamp,
    ) -> io::Result<()> {
        let mut file = self.usual_file(cluster).unwrap_or_default();
        if file.version > VERSION {
            return Ok(());
        }
        let oldest = now - Duration::from_hours(24) * self.retention.keep_days.get();
        file.version = VERSION;
        file.groups.retain(|_, (at, _)| *at > oldest);
        (file.groups).extend(
            habits
                .iter()
                .map(|(id, (usual, at))| (id.clone(), (*at, usual.to_millis()))),
        );
        (self.disk).replace(
            &self.folder(cluster).join(NAME),
            &serde_json::to_vec(&file)?,
        )
    }

    /// A damaged one is as good as none: the habits are learnt again.
    fn usual_file(&self, cluster: &str) -> Option<File> {
        let file = self
            .disk
            .open(&self.folder(cluster).join(NAME), Access::Read)
            .ok()?;
        let mut json = vec![0; file.size().ok().filter(|size| *size <= MAX_BYTES)? as usize];
        file.read_at(0, &mut json).ok()?;
        serde_json::from_slice(&json).ok()
    }
}
