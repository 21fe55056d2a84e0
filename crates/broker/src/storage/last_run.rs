//! The two notes that one process leaves for the next: that it stopped cleanly, and that it made a repair.

use std::path::Path;

use lagtop_common::disk::{Access, Disk};
use serde::{Deserialize, Serialize};

use super::{
    Result, TopicEntry,
    checkpoint::{frame, unframe},
    error::{IoContext, optional},
};

const CLEAN_STOP_FILE: &str = "clean-stop";
const REPAIRED_FILE: &str = "repaired";
const VERSION: u8 = 1;

/// What a start can tell of how the folder was left.
#[derive(Clone, Copy, Debug)]
pub struct LastRun {
    /// The boot in which the engine synced all that it had acknowledged, and stopped.
    pub stopped_cleanly_in: Option<u128>,
    /// Whether the machine has restarted since the checkpoint was written.
    pub rebooted: bool,
    /// Whether a repair has given up records since.
    pub repaired: bool,
}

/// While this note is there, the folder holds exactly what it and the checkpoint say.
#[derive(Serialize, Deserialize)]
pub struct CleanStop {
    pub boot_id: u128,
    /// Of the checkpoint. Beside any other, the note means nothing.
    pub checksum: u32,
    pub topics: Vec<TopicEntry>,
}

impl CleanStop {
    /// A note that cannot be read is no note: the stop then counts as a crash.
    pub fn read(disk: &dyn Disk, folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(CLEAN_STOP_FILE);
        let bytes = optional(disk.read(&path)).cannot("read", &path)?;
        Ok(bytes.and_then(|bytes| match unframe(&mut &bytes[..])? {
            [VERSION, body @ ..] => postcard::from_bytes(body).ok(),
            _ => None,
        }))
    }

    pub fn write(&self, disk: &dyn Disk, folder: &Path, durably: bool) -> Result<()> {
        let path = folder.join(CLEAN_STOP_FILE);
        let bytes = frame(&(VERSION, self), &path)?;
        let written = match durably {
            true => disk.replace(&path, &bytes),
            false => (disk.open(&path, Access::Create)).and_then(|it| it.write_at(0, &[&bytes])),
        };
        written.cannot("write", &path)
    }

    pub fn remove(disk: &dyn Disk, folder: &Path) -> Result<()> {
        let path = folder.join(CLEAN_STOP_FILE);
        disk.remove(&path).cannot("remove", &path)
    }
}

/// Comes before the repair, so that one which is cut short is not forgotten.
pub fn note_repair(disk: &dyn Disk, folder: &Path) -> Result<()> {
    let path = folder.join(REPAIRED_FILE);
    disk.replace(&path, &[VERSION]).cannot("write", &path)
}

pub fn was_repaired(disk: &dyn Disk, folder: &Path) -> bool {
    disk.size(&folder.join(REPAIRED_FILE)).is_ok()
}

pub fn forget_repair(disk: &dyn Disk, folder: &Path) -> Result<()> {
    let path = folder.join(REPAIRED_FILE);
    (disk.remove(&path).and_then(|()| disk.sync_folder(folder))).cannot("remove", &path)
}
