//! The file that skipped records are added to. Several skips may share it, so each collects its lines apart, and
//! adds them in one go under a lock.

use std::{
    fs::{File, OpenOptions, TryLockError},
    io::{self, Seek, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use lagtop_client::records::{Decoded, lines};
use lagtop_common::model::{Record, TopicPartition, text::printable};
use tokio::task::spawn_blocking;

use crate::reset::Error;

const LOCK_PATIENCE: Duration = Duration::from_secs(30);
const LOCK_INTERVAL: Duration = Duration::from_millis(20);

/// The absolute path, if it may be written to as far as can be told without trying.
pub fn usable(path: &Path) -> Result<PathBuf, Error> {
    // No shell has seen what is typed into the dashboard.
    let at_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
    let path = at_home.map_or(path.to_owned(), |(rest, home)| home.join(rest));
    let path = std::path::absolute(&path).unwrap_or(path);
    let why = match path.metadata() {
        _ if path.to_str().is_none() => "its name is not UTF-8",
        Ok(file) if !file.is_file() => "it is not a regular file",
        _ if !path.parent().is_some_and(Path::is_dir) => "its folder does not exist",
        _ => return Ok(path),
    };
    Err(unsaved(&path, why))
}

/// Lines on their way to a file. Dropping them leaves it as it was.
pub struct Spool {
    path: PathBuf,
    lines: Arc<File>,
}

impl Spool {
    pub fn new(path: &Path) -> Result<Self, Error> {
        let beside = || tempfile::tempfile_in(folder(path)).or_else(|_| tempfile::tempfile());
        // A file that cannot be opened is found out before any dead letter is sent.
        let lines = open(path).and_then(|_| beside());
        Ok(Self {
            lines: Arc::new(lines.map_err(|why| unsaved(path, why))?),
            path: path.to_owned(),
        })
    }

    pub async fn add(&self, source: &TopicPartition, records: &[Record]) -> Result<(), Error> {
        let mut text = Vec::new();
        for record in records {
            lines::write(&mut text, source, record, &Decoded::default());
            text.push(b'\n');
        }
        self.blocking(move |mut lines| lines.write_all(&text)).await
    }

    /// Returns once the lines are synced.
    pub async fn save(self) -> Result<(), Error> {
        let path = self.path.clone();
        self.blocking(move |lines| {
            let file = open(&path)?;
            lock(&file)?;
            File::open(folder(&path))?.sync_all()?;
            let length = file.metadata()?.len();
            // Half a line would keep `produce` from the lines after it.
            add_lines(&file, length, lines).inspect_err(|_| drop(file.set_len(length)))
        })
        .await
    }

    async fn blocking(
        &self,
        work: impl FnOnce(&File) -> io::Result<()> + Send + 'static,
    ) -> Result<(), Error> {
        let lines = self.lines.clone();
        let done = spawn_blocking(move || work(&lines)).await;
        let done = done.unwrap_or_else(|error| Err(error.into()));
        done.map_err(|why| unsaved(&self.path, why))
    }
}

fn open(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).append(true).create(true).mode(0o600);
    options.open(path)
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn lock(file: &File) -> io::Result<()> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                std::thread::sleep(LOCK_INTERVAL)
            }
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::other(
                    "another program keeps it locked; name another file",
                ));
            }
        }
    }
}

fn add_lines(mut file: &File, length: u64, mut lines: &File) -> io::Result<()> {
    let mut last = *b"\n";
    file.read_at(&mut last, length.saturating_sub(1))?;
    if last != *b"\n" {
        file.write_all(b"\n")?;
    }
    lines.rewind()?;
    io::copy(&mut lines, &mut file)?;
    file.sync_all()
}

fn unsaved(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::Refused(format!(
        "cannot save to {}: {why}",
        printable(&path.to_string_lossy())
    ))
}
