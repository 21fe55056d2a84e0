//! The memory map, and the engine's only `unsafe` code.
//!
//! The map is read-only, because writing through one turns a full disk into SIGBUS. It may reach past the
//! end of its file, so no reference to the whole of it is ever made.
#![allow(unsafe_code)]

use std::{fs, io, ops::Range, sync::Arc};

use bytes::Bytes;
use memmap2::{MmapOptions, MmapRaw};

pub struct FileMap(MmapRaw);

impl FileMap {
    pub fn new(file: &fs::File, capacity: usize) -> io::Result<Self> {
        let map = MmapOptions::new().len(capacity).map_raw_read_only(file)?;
        Ok(Self(map))
    }
}

impl super::Map for FileMap {
    fn capacity(&self) -> usize {
        self.0.len()
    }

    fn slice(self: Arc<Self>, range: Range<usize>) -> Bytes {
        assert!(range.start <= range.end && range.end <= self.0.len());
        Bytes::from_owner(Window { map: self, range })
    }
}

struct Window {
    map: Arc<FileMap>,
    range: Range<usize>,
}

impl AsRef<[u8]> for Window {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: `slice` checked that the range lies in the map, which `self` keeps alive. Its caller
        // promised that these bytes are in the file and stay as they are, and the data folder's lock
        // keeps other lagtop processes from changing them.
        unsafe {
            std::slice::from_raw_parts(self.map.0.as_ptr().add(self.range.start), self.range.len())
        }
    }
}
