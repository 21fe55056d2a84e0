//! Writes the next generation of a segment. It gets its name only once it is whole and synced.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use lagtop_common::{
    disk::{Access, Disk, File},
    format::batch::{Batch, fillers},
    model::{Offset, Timestamp},
};

use super::{
    Result,
    error::IoContext,
    folder::DRAFT_EXTENSION,
    segment::{Facts, Segment, SegmentName},
};

const BUFFER_BYTES: usize = 256 << 10;

pub struct Rewrite<'a> {
    disk: &'a dyn Disk,
    draft: Draft<'a>,
    file: Arc<dyn File>,
    segment: Segment,
    unwritten: Vec<u8>,
    /// The offset up to which the old files are replaced.
    covered: Offset,
    last_written: Timestamp,
}

/// Removes the file of a rewrite that was given up.
struct Draft<'a>(&'a dyn Disk, PathBuf);

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        let _ = self.0.remove(&self.1);
    }
}

impl<'a> Rewrite<'a> {
    pub fn begin(disk: &'a dyn Disk, folder: &Path, old: SegmentName) -> Result<Self> {
        let facts = Facts::empty(old.next_generation(), Timestamp::default());
        let segment = Segment::new(folder, facts);
        let path = segment.path.with_added_extension(DRAFT_EXTENSION);
        let file = disk.open(&path, Access::Create).cannot("create", &path)?;
        file.truncate(0).cannot("truncate", &path)?;
        Ok(Self {
            disk,
            draft: Draft(disk, path),
            file,
            segment,
            unwritten: Vec::new(),
            covered: old.base,
            last_written: Timestamp::default(),
        })
    }

    pub fn size(&self) -> u64 {
        self.segment.facts.size
    }

    /// Adds a batch, which may start later than the last one ended.
    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        self.fill_up_to(batch.header.base_offset())?;
        self.write(batch)
    }

    /// Declares that all which stays of an old segment has been pushed.
    pub fn cover(&mut self, old: &Facts) {
        self.covered = old.next;
        self.last_written = old.last_written;
    }

    /// The caller syncs the folder before it removes the old files.
    pub fn finish(mut self) -> Result<Segment> {
        self.fill_up_to(self.covered)?;
        self.flush()?;
        let (draft, mut segment) = (&self.draft.1, self.segment);
        self.file.sync().cannot("sync", draft)?;
        (self.disk.rename(draft, &segment.path)).cannot("rename", draft)?;
        segment.synced_size = segment.facts.size;
        segment.facts.began = self.last_written;
        segment.facts.last_written = self.last_written;
        Ok(segment)
    }

    fn fill_up_to(&mut self, offset: Offset) -> Result<()> {
        fillers(self.segment.facts.next..offset)
            .try_for_each(|header| self.write(&Batch { header, body: &[] }))
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.unwritten.extend_from_slice(batch.header.as_bytes());
        self.unwritten.extend_from_slice(batch.body);
        (self.segment).note(batch, self.last_written, self.last_written);
        if self.unwritten.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let position = self.size() - self.unwritten.len() as u64;
        (self.file.write_at(position, &[&self.unwritten])).cannot("write", &self.draft.1)?;
        self.unwritten.clear();
        Ok(())
    }
}
