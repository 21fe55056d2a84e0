//! The layout of a data folder: its version, its lock, and one subfolder for each topic.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use lagtop_common::{
    disk::{Access, Disk, Lock},
    model::{TopicId, TopicName},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    Damage, Result, StorageError, checkpoint,
    error::{IoContext, optional},
    segment::SegmentName,
};

/// Covers every file in the folder.
const FORMAT: u32 = 1;
const IDENTITY_FILE: &str = "lagtop.json";
const TOPICS_FOLDER: &str = "topics";
const TOPIC_FILE: &str = "topic.json";
/// Marks a file or a topic's folder that is not finished, or is on its way out.
pub const DRAFT_EXTENSION: &str = "new";
const DELETED_EXTENSION: &str = "deleted";

/// Whether an engine has ever been opened here.
pub fn is_data_folder(folder: &Path) -> bool {
    identity_path(folder).is_file() || folder.join(checkpoint::FILE_NAME).is_file()
}

pub fn identity_path(folder: &Path) -> PathBuf {
    folder.join(IDENTITY_FILE)
}

pub fn topic_file(topic_folder: &Path) -> PathBuf {
    topic_folder.join(TOPIC_FILE)
}

#[derive(Serialize, Deserialize)]
struct Identity {
    format: u32,
    #[serde(default)]
    cluster_id: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicEntry {
    pub name: TopicName,
    pub id: TopicId,
    pub partitions: i32,
    /// Only the settings that were made for this topic.
    pub configs: BTreeMap<String, String>,
}

/// A topic's folder as it was found.
pub struct Listing {
    pub entry: TopicEntry,
    pub folder: PathBuf,
    /// Sorted by [`SegmentName::sort_key`].
    pub segments: Vec<SegmentName>,
    /// If it is set, `entry` is what a repair would write.
    pub fault: Option<TopicFault>,
}

pub struct TopicFault {
    pub damage: Damage,
    /// Whether the entry rests on nothing but the names of files.
    pub is_guessed: bool,
}

pub struct Folder {
    disk: Arc<dyn Disk>,
    pub path: PathBuf,
    pub cluster_id: String,
}

impl Folder {
    /// Locks the folder, making it if need be. Syncs nothing, so that a first start is quick.
    pub fn open(disk: Arc<dyn Disk>, path: &Path) -> Result<(Self, Lock)> {
        // Before anything is created, so that a folder we must refuse stays untouched.
        read_identity(&*disk, path)?;
        disk.create_folder(path).cannot("create", path)?;
        let lock = lock(&*disk, path)?;
        let cluster_id = match read_identity(&*disk, path)? {
            Some(identity) => identity.cluster_id,
            None => write_identity(&*disk, path)?,
        };
        let path = path.into();
        Ok((
            Self {
                disk,
                path,
                cluster_id,
            },
            lock,
        ))
    }

    /// Makes the folder's own files durable, whichever process wrote them. Comes before the first topic.
    pub fn establish(&self) -> Result<()> {
        sync_identity(&*self.disk, &self.path)?;
        let topics = self.topics();
        (self.disk.create_folder_durably(&topics)).cannot("create", &topics)?;
        self.disk.sync_folder(&topics).cannot("sync", &topics)
    }

    pub fn topics(&self) -> PathBuf {
        self.path.join(TOPICS_FOLDER)
    }

    /// The name is there for people; it is cut to leave room for the id within a file name's 255 bytes.
    pub fn topic(&self, entry: &TopicEntry) -> PathBuf {
        let name: String = entry.name.chars().take(200).collect();
        let id = Uuid::from_bytes(entry.id.0).simple();
        self.topics().join(format!("{name}-{id}"))
    }

    /// Every topic, after removing what an interrupted change left behind.
    pub fn list(&self) -> Result<Vec<Listing>> {
        let topics = self.topics();
        let names = optional(self.disk.list(&topics)).cannot("list", &topics)?;
        let mut listings = Vec::new();
        for folder in names.into_iter().flatten().map(|name| topics.join(name)) {
            if has_extension(&folder, DELETED_EXTENSION) || has_extension(&folder, DRAFT_EXTENSION)
            {
                // Until the new name is durable, a power cut could bring the topic back without its files.
                self.disk.sync_folder(&topics).cannot("sync", &topics)?;
                self.disk.remove(&folder).cannot("remove", &folder)?;
            } else {
                listings.extend(self.list_topic(folder)?);
            }
        }
        Ok(listings)
    }

    fn list_topic(&self, folder: PathBuf) -> Result<Option<Listing>> {
        let names = match self.disk.list(&folder) {
            // A file manager's note, for example.
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => return Ok(None),
            names => names.cannot("list", &folder)?,
        };
        let mut segments = Vec::new();
        for name in names {
            if has_extension(Path::new(&name), DRAFT_EXTENSION) {
                let draft = folder.join(&name);
                self.disk.remove(&draft).cannot("remove", &draft)?;
            }
            segments.extend(SegmentName::parse(&name));
        }
        segments.sort_unstable_by_key(SegmentName::sort_key);

        let path = topic_file(&folder);
        let partitions_used = segments.last().map_or(0, |last| last.partition);
        let json = optional(self.disk.read(&path)).cannot("read", &path)?;
        let read = match json.map(|json| serde_json::from_slice::<TopicEntry>(&json)) {
            Some(Ok(entry))
                if self.topic(&entry) == folder && entry.partitions > partitions_used =>
            {
                Ok(entry)
            }
            Some(Ok(_)) => Err(Damage::new(
                &path,
                0,
                "it does not match the folder that it is in",
            )),
            Some(Err(error)) => Err(Damage::new(&path, error.column() as u64, error)),
            None => Err(Damage::new(&path, 0, "the file is missing")),
        };
        let (entry, fault) = match read {
            Ok(entry) => (entry, None),
            Err(damage) => {
                let guess = guess_entry(&folder, partitions_used.saturating_add(1));
                let guess = guess.ok_or_else(|| damage.clone())?;
                let is_guessed = true;
                (guess, Some(TopicFault { damage, is_guessed }))
            }
        };
        Ok(Some(Listing {
            entry,
            folder,
            segments,
            fault,
        }))
    }

    /// The topic appears whole or not at all. The caller syncs [`Folder::topics`].
    pub fn create_topic(&self, entry: &TopicEntry) -> Result<()> {
        let folder = self.topic(entry);
        let draft = folder.with_added_extension(DRAFT_EXTENSION);
        self.disk.create_folder(&draft).cannot("create", &draft)?;
        let created = self
            .write_topic(&draft, entry)
            .and_then(|()| self.disk.rename(&draft, &folder).cannot("rename", &draft));
        // Clients retry on a full disk, and each attempt has a folder of its own.
        created.inspect_err(|_| drop(self.disk.remove(&draft)))
    }

    pub fn write_topic(&self, folder: &Path, entry: &TopicEntry) -> Result<()> {
        let path = folder.join(TOPIC_FILE);
        (json_line(entry).and_then(|json| self.disk.replace(&path, &json))).cannot("write", &path)
    }

    pub fn restore_topic(&self, listing: &Listing) -> Result<()> {
        let folder = &listing.folder;
        (self.disk.create_folder_durably(folder)).cannot("create", folder)?;
        self.write_topic(folder, &listing.entry)
    }

    /// Renames the topic's folder away. The caller syncs [`Folder::topics`], then removes the returned path.
    pub fn retire_topic(&self, entry: &TopicEntry) -> Result<PathBuf> {
        let folder = self.topic(entry);
        let retired = folder.with_added_extension(DELETED_EXTENSION);
        (self.disk.rename(&folder, &retired)).cannot("rename", &folder)?;
        Ok(retired)
    }
}

/// What a topic's folder tells by its name. Nothing expires, since how long it should stay is not known.
fn guess_entry(folder: &Path, partitions: i32) -> Option<TopicEntry> {
    let (name, id) = folder.file_name()?.to_str()?.rsplit_once('-')?;
    let configs = ["retention.ms", "retention.bytes"].map(|name| (name.into(), "-1".into()));
    Some(TopicEntry {
        name: name.into(),
        id: TopicId(Uuid::try_parse(id).ok()?.into_bytes()),
        partitions,
        configs: configs.into(),
    })
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

fn json_line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok((serde_json::to_string(value)? + "\n").into_bytes())
}

fn lock(disk: &dyn Disk, folder: &Path) -> Result<Lock> {
    // A process that was killed a moment ago may not have let go yet.
    const PATIENCE: Duration = Duration::from_millis(100);
    let (path, began) = (folder.join("lock"), Instant::now());
    loop {
        match disk.try_lock(&path).cannot("lock", &path)? {
            Some(lock) => return Ok(lock),
            None if began.elapsed() < PATIENCE => std::thread::sleep(PATIENCE / 20),
            None => return Err(StorageError::Locked(folder.into())),
        }
    }
}

/// `None` for a folder that has never held a topic and has no whole identity.
fn read_identity(disk: &dyn Disk, folder: &Path) -> Result<Option<Identity>> {
    let path = folder.join(IDENTITY_FILE);
    let read = || {
        let json = optional(disk.read(&path)).cannot("read", &path)?;
        Ok::<_, StorageError>(json.and_then(|json| serde_json::from_slice::<Identity>(&json).ok()))
    };
    // Looked at first, since another process may be making both, the identity before the topics.
    let has_topics = disk.size(&folder.join(TOPICS_FOLDER)).is_ok();
    match read()? {
        Some(Identity { format: found, .. }) if found > FORMAT => {
            Err(StorageError::Newer { path, found })
        }
        None if has_topics => Err(StorageError::Foreign(folder.into())),
        identity => Ok(identity),
    }
}

/// Durably gives a folder that has lost its identity a new one.
pub fn replace_identity(disk: &dyn Disk, folder: &Path) -> Result<()> {
    write_identity(disk, folder)?;
    sync_identity(disk, folder)
}

fn sync_identity(disk: &dyn Disk, folder: &Path) -> Result<()> {
    let path = identity_path(folder);
    let file = disk.open(&path, Access::Write);
    file.and_then(|file| file.sync()).cannot("sync", &path)?;
    disk.sync_folder(folder).cannot("sync", folder)
}

fn write_identity(disk: &dyn Disk, folder: &Path) -> Result<String> {
    use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
    let identity = Identity {
        format: FORMAT,
        cluster_id: URL_SAFE_NO_PAD.encode(Uuid::new_v4()),
    };
    let path = folder.join(IDENTITY_FILE);
    let write = || {
        let file = disk.open(&path, Access::Create)?;
        file.truncate(0)?;
        file.write_at(0, &[&json_line(&identity)?])
    };
    write().cannot("write", &path)?;
    Ok(identity.cluster_id)
}
