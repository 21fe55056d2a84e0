//! What a cluster held while many workloads ran on it, and the truth about each. See `docs/workloads.md`.
//!
//! A [`Capture`] never changes, and a [`Playback`] serves it as a cluster at any moment.

mod applications;
mod file;
mod groups;
mod log;
mod playback;
mod simulated;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use lagtop_common::model::{GroupId, Timestamp, TopicId, TopicName, TopicPartition};
pub use playback::Playback;
use serde::Deserialize;

use self::{applications::Applications, groups::Group, log::Log};

/// The captures in `tests/captures`. Rules may be tuned on them, so figures come from a new seed.
pub const SEEDS: [u64; 3] = [1, 2, 3];
const APPLICATION_SEEDS: [u64; 3] = [1, 2, 6021];

/// One group, and the truth about it.
#[derive(Clone, Debug, Deserialize)]
pub struct Scene {
    pub name: String,
    pub group: GroupId,
    pub story: String,
    pub truth: Truth,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Truth {
    /// In order of time. A healthy scene has none.
    pub troubles: Vec<Trouble>,
    /// Before this, the group has not shown its habit twice, so no verdict on it is wrong.
    pub judged_from: Option<Timestamp>,
    /// From here on a page is fair, although the scene's own trouble has not begun.
    pub fair_from: Option<Timestamp>,
    /// Its trouble shows neither as lag nor as rebalances.
    pub leaves_no_lag: bool,
    /// The first causes that are right, by their names in JSON.
    pub causes: Vec<String>,
    /// Advice that would do damage: `skip`, `scale` or `wait`.
    pub harmful: Vec<String>,
    /// The least number of consumers that keeps up, where more are the cure.
    pub consumers_needed: Option<usize>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Trouble {
    pub began: Timestamp,
    /// When the consumers worked again. Their backlog lasts a little longer.
    pub ended: Option<Timestamp>,
    /// A verdict is owed this long after it began.
    #[serde(deserialize_with = "file::millis")]
    pub due: Duration,
    /// How far from `began` a verdict may date it.
    #[serde(deserialize_with = "file::millis")]
    pub slack: Duration,
}

impl Truth {
    pub fn is_healthy(&self) -> bool {
        self.troubles.is_empty()
    }

    pub fn trouble_at(&self, time: Timestamp) -> Option<&Trouble> {
        self.troubles
            .iter()
            .find(|trouble| trouble.began <= time && trouble.ended.is_none_or(|end| time < end))
    }
}

struct Topic {
    id: TopicId,
    compacted: bool,
    logs: Vec<Log>,
}

pub struct Capture {
    /// Such as `seed 1`, for the messages of tests.
    pub name: String,
    pub start: Timestamp,
    pub length: Duration,
    scenes: Vec<Scene>,
    topics: BTreeMap<TopicName, Topic>,
    groups: BTreeMap<GroupId, Group>,
    transactions: Vec<file::Transaction>,
    witnessed: file::Witnessed,
    applications: Applications,
}

impl Capture {
    /// One of [`SEEDS`]. It is read once, and shared by all tests.
    pub fn load(seed: u64) -> Arc<Self> {
        static LOADED: [OnceLock<Arc<Capture>>; SEEDS.len()] =
            [const { OnceLock::new() }; SEEDS.len()];
        let index = SEEDS.iter().position(|known| *known == seed);
        let index = index.unwrap_or_else(|| panic!("the seeds are {SEEDS:?}, not {seed}"));
        LOADED[index]
            .get_or_init(|| Self::kept("seed", seed))
            .clone()
    }

    /// The capture that `LAGTOP_CAPTURE` names, or else those of all [`SEEDS`].
    pub fn all() -> Vec<Arc<Self>> {
        match std::env::var_os("LAGTOP_CAPTURE") {
            Some(path) => vec![Self::open(&PathBuf::from(path))],
            None => SEEDS.map(Self::load).into(),
        }
    }

    /// The scenes with Connect, Spring and Streams: the capture that `LAGTOP_CAPTURE` names, or else those kept.
    pub fn applications() -> Vec<Arc<Self>> {
        static LOADED: OnceLock<Vec<Arc<Capture>>> = OnceLock::new();
        let read = || match std::env::var_os("LAGTOP_CAPTURE") {
            Some(path) => vec![Self::open(&PathBuf::from(path))],
            None => APPLICATION_SEEDS
                .map(|seed| Self::kept("applications", seed))
                .into(),
        };
        LOADED.get_or_init(read).clone()
    }

    /// Scenes with days of past, which no run on Kafka has time for.
    pub fn simulated(seed: u64) -> Arc<Self> {
        Arc::new(simulated::simulate(seed))
    }

    fn kept(set: &str, seed: u64) -> Arc<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/captures");
        Self::open(&folder.join(format!("{set}-{seed}.json.gz")))
    }

    fn open(path: &Path) -> Arc<Self> {
        let capture = std::fs::read(path)
            .map_err(anyhow::Error::from)
            .and_then(|packed| file::unpack(&packed));
        Arc::new(capture.unwrap_or_else(|why| panic!("cannot read {}: {why}", path.display())))
    }

    pub fn end(&self) -> Timestamp {
        self.start + self.length
    }

    pub fn scenes(&self) -> &[Scene] {
        &self.scenes
    }

    pub fn scene(&self, name: &str) -> &Scene {
        let found = self.scenes.iter().find(|scene| scene.name == name);
        found.unwrap_or_else(|| panic!("{} has no scene {name}", self.name))
    }

    /// A cluster with a clock of its own, set to `now`.
    pub fn cluster_at(self: &Arc<Self>, now: Timestamp) -> Playback {
        Playback::new(self.clone(), now)
    }

    /// How long the oldest record past the group's commits had been in the log, whatever its stamp says.
    /// Markers and partitions without a commit do not count. Records that were deleted unread do.
    pub fn true_age(&self, group: &GroupId, time: Timestamp) -> Duration {
        let commits = self.groups.get(group).map(|group| group.commits_at(time));
        let commits = commits.unwrap_or_default();
        let arrivals = commits
            .iter()
            .filter_map(|commit| self.log(&commit.partition)?.arrival_from(commit.offset));
        time.since(arrivals.min().unwrap_or(time))
    }

    /// How many records were older than `limit` and still not committed at some time `during` a period, and the
    /// longest wait. It goes record by record, a tenth of a second at a time.
    pub fn true_waits(
        &self,
        group: &GroupId,
        during: RangeInclusive<Timestamp>,
        limit: Duration,
    ) -> (u64, Duration) {
        let (mut late, mut longest) = (BTreeMap::<_, BTreeSet<_>>::new(), Duration::ZERO);
        let earlier = |at: &Timestamp| Some(*at - Duration::from_millis(100));
        let times = std::iter::successors(Some(*during.end()), earlier);
        for at in times.take_while(|at| during.contains(at)) {
            longest = longest.max(self.true_age(group, at));
            for commit in self.groups[group].commits_at(at) {
                let Some(log) = self.log(&commit.partition) else {
                    continue;
                };
                // Those after a record that a later time has found late were judged then.
                let late = late.entry(commit.partition).or_default();
                for offset in commit.offset.. {
                    let is_late = log.arrival_from(offset).is_some_and(|it| it + limit < at);
                    if !(is_late && late.insert(offset)) {
                        break;
                    }
                }
            }
        }
        (late.values().map(|it| it.len() as u64).sum(), longest)
    }

    fn log(&self, partition: &TopicPartition) -> Option<&Log> {
        let logs = &self.topics.get(&partition.topic)?.logs;
        logs.get(usize::try_from(partition.partition).ok()?)
    }
}

/// The last value that was set by then, of changes in order of time.
fn value_at<T>(changes: &[(Timestamp, T)], time: Timestamp) -> Option<&T> {
    let known = changes.partition_point(|(at, _)| *at <= time);
    changes[..known].last().map(|(_, value)| value)
}
