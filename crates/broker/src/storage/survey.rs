//! Tells what is sound, torn and lost in one partition's files, and changes nothing.
//!
//! A start and `verify` both go by this, so they cannot disagree on what a fault means.

use std::{ops::Range, path::Path};

use bytes::Bytes;
use lagtop_common::{
    disk::{Access, Disk},
    format::batch::Batch,
    model::Offset,
};

use super::{
    Damage, Result,
    checkpoint::Recorded,
    error::IoContext,
    markers,
    segment::{Facts, SegmentName},
    walk::Walk,
};

pub struct Surveyor<'a> {
    pub disk: &'a dyn Disk,
    pub folder: &'a Path,
    pub partition: i32,
    /// The partition's files, in order.
    pub names: &'a [SegmentName],
    pub recorded: Recorded,
    /// Whether unsynced writes may have reached the disk out of order. If not, only the very last can be torn.
    pub power_was_cut: bool,
    /// Whether retention may have removed files that the checkpoint still lists.
    pub may_have_expired: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    PastCheckpoint,
    EveryByte,
}

#[derive(Default)]
pub struct Survey {
    /// The files that make up the log, missing ones too. They leave no hole.
    pub parts: Vec<Part>,
    /// Files that a rewrite has superseded, or that follow a torn write.
    pub obsolete: Vec<SegmentName>,
    /// Files that claim another's offsets.
    pub strays: Vec<Damage>,
    /// Offsets at the start whose files are gone, as retention may have left them.
    pub expired: Range<Offset>,
    /// Where an unfinished write ends the log.
    pub torn: Option<Damage>,
}

pub struct Part {
    pub name: SegmentName,
    /// `None` if the file is missing.
    pub size: Option<u64>,
    /// The front of the file, where it was taken on the checkpoint's word.
    pub unread: Option<Facts>,
    /// The runs of sound batches after that, by position.
    sound: Vec<Range<usize>>,
    pub losses: Vec<Loss>,
    /// The offset that it reaches, lost ones included.
    pub next: Offset,
}

pub struct Loss {
    pub damage: Damage,
    pub offsets: Range<Offset>,
    /// What the file holds in their place.
    pub remains: Bytes,
}

impl Survey {
    pub fn losses(&self) -> impl Iterator<Item = &Loss> {
        self.parts.iter().flat_map(|part| &part.losses)
    }
}

impl Part {
    fn supersedes(&self, other: SegmentName) -> bool {
        other.base == self.name.base || (self.name.generation > 0 && other.base < self.next)
    }
}

impl Surveyor<'_> {
    pub fn survey(&self, depth: Depth) -> Result<Survey> {
        let (start, durable_end) = (self.recorded.start, self.recorded.end());
        let mut survey = Survey::default();
        match self.names.first() {
            Some(first) if first.base > start && self.may_have_expired => {
                survey.expired = start..first.base;
            }
            Some(first) if first.base > start => survey.parts.push(self.missing(start..first.base)),
            None if durable_end > 0 => survey.parts.push(self.missing(start..durable_end)),
            _ => {}
        }
        for (index, &name) in self.names.iter().enumerate() {
            let previous = survey.parts.last();
            let reached = previous.map_or(name.base, |previous| previous.next);
            if survey.torn.is_some() || previous.is_some_and(|it| it.supersedes(name)) {
                survey.obsolete.push(name);
                continue;
            } else if name.base < reached {
                let reason = format!("the file before it already holds offset {}", name.base);
                survey.strays.push(self.damage(name, 0, reason));
                continue;
            } else if name.base > reached && reached >= durable_end && self.power_was_cut {
                survey.torn = Some(self.damage(name, 0, "what came before it was not synced"));
                survey.obsolete.push(name);
                continue;
            } else if name.base > reached {
                survey.parts.push(self.missing(reached..name.base));
            }
            let (part, torn) = self.examine(name, &self.names[index + 1..], depth)?;
            survey.parts.push(part);
            survey.torn = torn;
        }
        if let Some(last) = survey.parts.last().filter(|last| last.next < durable_end) {
            survey.parts.push(self.missing(last.next..durable_end));
        }
        Ok(survey)
    }

    /// Also gives the torn write with which the file ends the log, if it does.
    fn examine(
        &self,
        name: SegmentName,
        later: &[SegmentName],
        depth: Depth,
    ) -> Result<(Part, Option<Damage>)> {
        let path = self.folder.join(name.to_string());
        let size = self.disk.size(&path).cannot("measure", &path)?;
        let known = (self.recorded.segment_at(name.base)).filter(|facts| facts.name == name);
        let synced_size = known.map_or(0, |facts| facts.size);
        let unread = known.filter(|_| depth == Depth::PastCheckpoint && size >= synced_size);
        let (position, offset) = unread.map_or((0, name.base), |facts| (facts.size, facts.next));
        let bytes = self.map(&path, position as usize..size as usize)?;
        let mut walk = Walk {
            path: &path,
            rest: &bytes,
            position,
            offset,
        };

        let durable_end = self.recorded.end();
        let (mut sound, mut losses, mut run_start) = (Vec::new(), Vec::new(), position);
        let (next, torn) = loop {
            let fault = match walk.next_verified() {
                Ok(Some(_)) => continue,
                Ok(None) if walk.position < synced_size => Some(walk.damage(format!(
                    "the file ends there, but {synced_size} bytes were synced"
                ))),
                Ok(None) => None,
                Err(damage) => Some(damage),
            };
            if run_start < walk.position {
                sound.push(run_start as usize..walk.position as usize);
            }
            let (reached, rest) = (walk.offset, walk.rest);
            let Some(damage) = fault else {
                break (reached, None);
            };
            let may_be_torn = reached >= durable_end;
            if may_be_torn && self.power_was_cut {
                break (reached, Some(damage));
            }
            let (until, remains, resumes) = if walk.skip_damage() {
                (walk.offset, &rest[..rest.len() - walk.rest.len()], true)
            } else if may_be_torn && later.is_empty() {
                // A marker that was written whole may be all that tells how its transaction ended.
                if markers::mend(rest).is_none() {
                    break (reached, Some(damage));
                }
                (reached + 1, rest, false)
            } else {
                let mut bases = later.iter().map(|later| later.base);
                let successor = bases.find(|base| *base >= reached && *base > name.base);
                (successor.unwrap_or(durable_end.max(reached)), rest, false)
            };
            losses.push(Loss {
                damage,
                offsets: reached..until,
                remains: bytes.slice_ref(remains),
            });
            if !resumes {
                break (until, None);
            }
            run_start = walk.position;
        };
        let part = Part {
            name,
            size: Some(size),
            unread,
            sound,
            losses,
            next,
        };
        Ok((part, torn))
    }

    fn missing(&self, offsets: Range<Offset>) -> Part {
        let (from, until) = (offsets.start, offsets.end);
        // The start may lie inside a file; anywhere else, a hole begins where a file would.
        let holder = (self.recorded.segment_at(from))
            .filter(|facts| facts.name.base == from || self.is_before_first_file(from));
        let emptied = self.names.iter().find(|name| name.base == from).copied();
        let name = emptied
            .or(holder.map(|facts| facts.name))
            .unwrap_or(SegmentName {
                partition: self.partition,
                base: from,
                generation: 0,
            });
        let reason =
            format!("the file is missing, and with it the offsets from {from} up to {until}");
        let loss = Loss {
            damage: self.damage(name, 0, reason),
            offsets,
            remains: Bytes::new(),
        };
        Part {
            name,
            size: None,
            unread: None,
            sound: Vec::new(),
            losses: vec![loss],
            next: until,
        }
    }

    fn is_before_first_file(&self, offset: Offset) -> bool {
        self.names.first().is_none_or(|first| offset < first.base)
    }

    fn damage(&self, name: SegmentName, position: u64, reason: impl ToString) -> Damage {
        Damage::new(&self.folder.join(name.to_string()), position, reason)
    }

    /// Visits the batches that the survey has read and found sound.
    pub fn each_batch(
        &self,
        part: &Part,
        mut visit: impl FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        for run in &part.sound {
            let bytes = self.map(&self.folder.join(part.name.to_string()), run.clone())?;
            (Batch::all(&bytes).flatten()).try_for_each(|batch| visit(&batch))?;
        }
        Ok(())
    }

    fn map(&self, path: &Path, range: Range<usize>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let file = self.disk.open(path, Access::Read).cannot("open", path)?;
        Ok(file.map(range.end).cannot("map", path)?.slice(range))
    }
}
