//! How one lagtop finds another that serves a data folder.
//!
//! The server keeps the `address` file locked, so one left by a killed process is never believed.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    net::SocketAddr,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

const FILE_NAME: &str = "address";

/// Where the lagtop that serves this folder listens, if one does.
pub fn served_at(folder: &Path) -> Option<String> {
    let file = File::open(folder.join(FILE_NAME)).ok()?;
    let Err(TryLockError::WouldBlock) = file.try_lock_shared() else {
        return None;
    };
    Some(io::read_to_string(file).ok()?.trim().to_owned())
}

/// Keeps an address in the folder for as long as it lives.
pub struct Announcement {
    path: PathBuf,
    _locked: File,
}

impl Announcement {
    /// The caller holds the folder's lock.
    pub fn new(folder: &Path, address: SocketAddr) -> io::Result<Self> {
        let path = folder.join(FILE_NAME);
        let mut file = (File::options().write(true).create(true).truncate(true))
            .mode(0o600)
            .open(&path)?;
        file.write_all(format!("{address}\n").as_bytes())?;
        file.lock()?;
        Ok(Self {
            path,
            _locked: file,
        })
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
