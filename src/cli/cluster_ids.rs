//! Remembers the ids that named clusters have answered with, so that their guards hold at any address.
//! A second file has those of the addresses that were watched, so that their history is found while they are down.

use std::{collections::BTreeMap, io, path::Path};

use lagtop_common::disk::{Disk, RealDisk, parent};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
/// A name keeps its earlier ids too: a port-forward that once led elsewhere must not lift a guard.
const IDS_PER_NAME: usize = 16;
const MAX_ID_BYTES: usize = 256;
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct ClusterIds {
    version: u32,
    /// By name in `config.toml`, or by address. The latest is last.
    #[serde(default)]
    ids: BTreeMap<String, Vec<String>>,
}

impl ClusterIds {
    pub fn load(path: &Path) -> io::Result<Self> {
        match RealDisk.size(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            Ok(size) if size > MAX_FILE_BYTES => return Err(io::ErrorKind::FileTooLarge.into()),
            _ => {}
        }
        let known: Self = serde_json::from_slice(&RealDisk.read(path)?)?;
        if known.version > VERSION {
            return Err(io::Error::other("it is from a newer lagtop"));
        }
        Ok(known)
    }

    pub fn of(&self, name: &str) -> &[String] {
        self.ids.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn remember(path: &Path, name: &str, id: &str) -> io::Result<()> {
        let is_known = |known: &Self| known.of(name).last().is_some_and(|last| last == id);
        if is_known(&Self::load(path)?) {
            return Ok(());
        } else if id.len() > MAX_ID_BYTES {
            return Err(io::Error::other("the id is too long"));
        }
        RealDisk.create_folder_durably(parent(path))?;
        let _lock = RealDisk.lock(&path.with_extension("lock"))?;
        let mut known = Self::load(path)?;
        known.version = VERSION;
        let ids = known.ids.entry(name.to_owned()).or_default();
        ids.retain(|known| known != id);
        ids.push(id.to_owned());
        ids.drain(..ids.len().saturating_sub(IDS_PER_NAME));
        RealDisk.replace(path, &serde_json::to_vec_pretty(&known)?)
    }
}
