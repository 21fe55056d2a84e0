//! Files, behind a trait so that tests can crash the machine at every write.
//!
//! Written bytes are durable only after [`File::sync`]; a created, renamed or removed name only after
//! [`Disk::sync_folder`] on its folder. Whatever is created is private to its user.

mod map;
mod real;

use std::{
    io::{self, ErrorKind},
    ops::Range,
    path::Path,
    sync::Arc,
};

use bytes::Bytes;
pub use real::RealDisk;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Reads and writes a file that exists.
    Write,
    /// Reads and writes, creating the file if need be. Never truncates.
    Create,
}

/// An exclusive lock among processes, held until it is dropped or its process ends.
pub type Lock = Box<dyn Send + Sync>;

pub trait Disk: Send + Sync {
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn File>>;

    /// A file's length in bytes.
    fn size(&self, path: &Path) -> io::Result<u64>;

    /// The names in a folder, in no order.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;

    /// Creates the folder and any missing parents. See also [`Disk::create_folder_durably`].
    fn create_folder(&self, folder: &Path) -> io::Result<()>;

    fn sync_folder(&self, folder: &Path) -> io::Result<()>;

    /// Renames within one folder, atomically replacing any file at `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file, or a folder with all in it. What is already gone is no error.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Locks the file, creating it if need be. `None` if another holder has it.
    fn try_lock(&self, path: &Path) -> io::Result<Option<Lock>>;

    /// Locks the file, creating it if need be, and waits for any other holder.
    fn lock(&self, path: &Path) -> io::Result<Lock>;

    /// Stays the same for as long as unsynced writes cannot have been lost: until the machine restarts.
    fn boot_id(&self) -> u128;

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = self.open(path, Access::Read)?;
        let mut bytes = Vec::new();
        let size = usize::try_from(file.size()?).map_err(io::Error::other)?;
        bytes.try_reserve_exact(size)?;
        bytes.resize(size, 0);
        file.read_at(0, &mut bytes)?;
        Ok(bytes)
    }

    /// Durably gives the file these contents. After a crash it has either them or the old ones.
    fn replace(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let draft = path.with_added_extension("new");
        let file = self.open(&draft, Access::Create)?;
        let written = file
            .truncate(0)
            .and_then(|()| file.write_at(0, &[contents]));
        // On a full disk, half a draft would hold on to the last free space.
        written
            .and_then(|()| file.sync())
            .inspect_err(|_| drop(self.remove(&draft)))?;
        self.rename(&draft, path)?;
        self.sync_folder(parent(path))
    }

    /// Creates the folder and any missing parents, and syncs the names that lead to it.
    fn create_folder_durably(&self, folder: &Path) -> io::Result<()> {
        self.create_folder(folder)?;
        for child in folder.ancestors().filter(|path| path.parent().is_some()) {
            match self.sync_folder(parent(child)) {
                // Folders further up may be closed to us or unable to sync; we did not make those.
                Err(error) if child != folder && is_foreign(&error) => break,
                outcome => outcome?,
            }
        }
        Ok(())
    }
}

pub trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;

    /// Fills the buffer, or fails.
    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Writes all the parts end to end. On failure some of the bytes may be in the file.
    fn write_at(&self, position: u64, parts: &[&[u8]]) -> io::Result<()>;

    fn truncate(&self, size: u64) -> io::Result<()>;

    fn sync(&self) -> io::Result<()>;

    /// Maps the first `capacity` bytes for reading. The file may be shorter and grow into the map.
    fn map(&self, capacity: usize) -> io::Result<Arc<dyn Map>>;
}

/// A read-only view of a file. It outlives the file's descriptor and its name.
pub trait Map: Send + Sync {
    fn capacity(&self) -> usize;

    /// Shares the bytes without copying. They must be written already, and never be rewritten or cut off.
    fn slice(self: Arc<Self>, range: Range<usize>) -> Bytes;
}

pub fn parent(path: &Path) -> &Path {
    let parent = path.parent().filter(|parent| *parent != Path::new(""));
    parent.unwrap_or(Path::new("."))
}

fn is_foreign(error: &io::Error) -> bool {
    use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem};
    matches!(
        error.kind(),
        PermissionDenied | ReadOnlyFilesystem | InvalidInput
    )
}
