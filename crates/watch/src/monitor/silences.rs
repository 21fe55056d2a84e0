//! Groups that page nobody for a time: one file for all clusters, which every watcher reads at each poll.
//!
//! Whatever is wrong with the file silences nothing.

use std::{
    io::{self, ErrorKind},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use lagtop_client::cluster::{Glob, GroupFilter};
use lagtop_common::{
    disk::{Disk, parent},
    model::{GroupId, Timestamp, human::parse_span, text::printable},
};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
const MAX_SILENCES: usize = 1_000;
const MAX_REASON_CHARS: usize = 200;
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Longer than this, it would be forgotten.
const LONGEST: Duration = Duration::from_hours(30 * 24);
/// A clock that is set back by more than this suspends a silence, and so cannot stretch it.
const CLOCK_SLACK: Duration = Duration::from_mins(1);

/// As it is stored. A field may be added, and none changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Silence {
    pub id: u64,
    /// Its name or address, which counts only while an id is unknown.
    pub cluster: String,
    pub cluster_id: Option<String>,
    pub groups: Vec<GroupId>,
    #[serde(rename = "match")]
    pub matching: Vec<Glob>,
    pub since: Timestamp,
    pub until: Timestamp,
    pub reason: String,
}

impl Silence {
    /// An error says what to write instead.
    pub fn parse_length(text: &str) -> Result<Duration, String> {
        match parse_span(text)? {
            length if (Duration::from_secs(1)..=LONGEST).contains(&length) => Ok(length),
            _ => Err("a silence lasts from 1s to 30d; for good, use --ignore".into()),
        }
    }

    pub fn parse_reason(text: &str) -> Result<String, String> {
        match text.trim() {
            text if text.chars().count() <= MAX_REASON_CHARS => Ok(text.to_owned()),
            _ => Err(format!(
                "shorten the reason to {MAX_REASON_CHARS} characters"
            )),
        }
    }

    /// Of those that name or match the group, the one that lasts longest.
    pub fn covering<'a>(silences: &'a [Self], group: &GroupId) -> Option<&'a Self> {
        let covers = |it: &&Self| {
            it.groups.contains(group) || it.matching.iter().any(|glob| glob.matches(group))
        };
        silences.iter().filter(covers).max_by_key(|it| it.until)
    }

    /// `billing, ci-*`, safe for a terminal.
    pub fn subject(&self) -> String {
        let filter = GroupFilter {
            named: self.groups.clone(),
            matching: self.matching.clone(),
            ignoring: Vec::new(),
        };
        filter.to_string()
    }

    fn is_on(&self, cluster: &str, id: Option<&str>) -> bool {
        match (self.cluster_id.as_deref(), id) {
            (Some(own), Some(id)) => own == id,
            _ => self.cluster == cluster,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct File {
    version: u32,
    /// Ids are not used again.
    last_id: u64,
    silences: Vec<Silence>,
}

/// Cheap to clone. Every call blocks, and an error names its cause and the next step.
#[derive(Clone)]
pub struct Silences {
    disk: Arc<dyn Disk>,
    path: PathBuf,
}

impl Silences {
    pub fn new(disk: Arc<dyn Disk>, path: PathBuf) -> Self {
        Self { disk, path }
    }

    /// Those that have not run out, on every cluster.
    pub fn list(&self, now: Timestamp) -> Result<Vec<Silence>, String> {
        Ok(self.read(now)?.silences)
    }

    pub fn in_force(
        &self,
        cluster: &str,
        id: Option<&str>,
        now: Timestamp,
    ) -> Result<Vec<Silence>, String> {
        let mut all = self.list(now)?;
        all.retain(|it| it.is_on(cluster, id) && it.since <= now + CLOCK_SLACK);
        Ok(all)
    }

    /// Gives it an id. It takes the place of one for the very same groups, which is how that is made longer or shorter.
    pub fn add(&self, mut new: Silence) -> Result<Silence, String> {
        self.change(new.since, |file| {
            file.silences.retain(|it| {
                !it.is_on(&new.cluster, new.cluster_id.as_deref())
                    || (&it.groups, &it.matching) != (&new.groups, &new.matching)
            });
            if file.silences.len() >= MAX_SILENCES {
                return Err(format!(
                    "there are {MAX_SILENCES} silences already; end some, or use --match"
                ));
            }
            file.last_id = file.last_id.saturating_add(1);
            new.id = file.last_id;
            file.silences.push(new.clone());
            Ok(new)
        })
    }

    pub fn end(&self, id: u64, now: Timestamp) -> Result<Silence, String> {
        self.change(now, |file| {
            let ended = file.silences.extract_if(.., |it| it.id == id).next();
            ended.ok_or_else(|| {
                format!("there is no silence {id}, or it is over; `lagtop silence` lists them")
            })
        })
    }

    fn change<T>(
        &self,
        now: Timestamp,
        change: impl FnOnce(&mut File) -> Result<T, String>,
    ) -> Result<T, String> {
        let unwritten = |error: io::Error| {
            let path = self.shown();
            format!(
                "cannot write {path}: {error}; run as the user of lagtop watch, with its XDG_STATE_HOME"
            )
        };
        (self.disk.create_folder_durably(parent(&self.path))).map_err(unwritten)?;
        let _lock = (self.disk.lock(&self.path.with_extension("lock"))).map_err(unwritten)?;
        let mut file = self.read(now)?;
        let outcome = change(&mut file)?;
        file.version = VERSION;
        let json = serde_json::to_vec(&file).map_err(|error| unwritten(error.into()))?;
        if json.len() as u64 > MAX_FILE_BYTES {
            return Err("the silences would take over 1 MiB; end some, or use --match".into());
        }
        self.disk.replace(&self.path, &json).map_err(unwritten)?;
        Ok(outcome)
    }

    fn read(&self, now: Timestamp) -> Result<File, String> {
        let file = super::read_versioned::<File>(&*self.disk, &self.path, VERSION, MAX_FILE_BYTES);
        let mut file = file.map_err(|error| {
            let advice = match error.kind() {
                ErrorKind::Unsupported => "upgrade this one",
                ErrorKind::PermissionDenied => "check its owner",
                _ => "remove it, and give the silences again",
            };
            let (path, why) = (self.shown(), error.to_string());
            format!("cannot read {path}: {}; {advice}", printable(&why))
        })?;
        file.silences.retain(|it| now < it.until);
        Ok(file)
    }

    fn shown(&self) -> String {
        printable(&self.path.display().to_string()).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use lagtop_common::testing::disk::SimulatedDisk;

    use super::*;

    #[test]
    fn a_file_of_version_1_holds_on_its_cluster_for_its_time_and_no_other_file_holds() {
        let silences = Silences::new(Arc::new(SimulatedDisk::new()), "/silences.json".into());
        let write = |text: &str| {
            silences
                .disk
                .replace(&silences.path, text.as_bytes())
                .unwrap()
        };
        write(
            r#"{"version":1,"last_id":7,"silences":[{"id":7,"cluster":"prod","cluster_id":"A",
            "groups":["a*"],"match":["ci-*"],"since":100000,"until":200000,"reason":"deploy"}]}"#,
        );
        let holds = |cluster, id, at, group: &str| {
            let found = silences.in_force(cluster, id, Timestamp(at)).unwrap();
            Silence::covering(&found, &group.into()).is_some()
        };
        assert!(
            holds("host:9092", Some("A"), 100_000, "ci-1") && holds("prod", None, 199_999, "a*")
        );
        assert!(!holds("prod", Some("B"), 100_000, "ci-1") && !holds("prod", None, 100_000, "ab"));
        assert!(!holds("prod", None, 200_000, "ci-1") && !holds("prod", None, 0, "ci-1"));

        let again = silences.list(Timestamp(0)).unwrap().remove(0);
        let again = silences.add(again).unwrap();
        assert_eq!(
            (again.id, silences.list(again.since).unwrap()),
            (8, vec![again])
        );
        for (text, advice) in [("{\"vers", "remove it"), ("{\"version\":2}", "upgrade")] {
            write(text);
            assert!(
                silences
                    .add(Silence::default())
                    .unwrap_err()
                    .contains(advice)
            );
            assert_eq!(silences.disk.read(&silences.path).unwrap(), text.as_bytes());
        }
    }
}
