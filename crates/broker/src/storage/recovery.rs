//! Rebuilds a log's state from the checkpoint and its files, reading only what the checkpoint does not cover.

use std::path::PathBuf;

use lagtop_common::{
    disk::{Access, Disk, parent},
    model::Timestamp,
};

use super::{
    Damage, Result,
    error::IoContext,
    log::State,
    producers::Producers,
    segment::{Facts, Segment, remove_files},
    survey::{Depth, Surveyor},
};

pub struct Recovered {
    pub state: State,
    /// Whether the files differ from what the checkpoint says.
    pub outdated: bool,
    pub leftovers: Option<Leftovers>,
}

/// What a crash left in a log's folder, which must go before the log takes a write.
pub struct Leftovers {
    torn: Option<Damage>,
    obsolete: Vec<PathBuf>,
}

/// Changes nothing on the disk.
pub fn recover(mut surveyor: Surveyor, now: Timestamp) -> Result<Recovered> {
    let from_scratch = is_compacted_past_checkpoint(&surveyor);
    let survey = surveyor.survey(match from_scratch {
        true => Depth::EveryByte,
        false => Depth::PastCheckpoint,
    })?;
    let losses = survey.losses().map(|loss| &loss.damage);
    if let Some(damage) = losses.chain(&survey.strays).next() {
        return Err(damage.clone().into());
    }
    if !survey.expired.is_empty() {
        tracing::warn!(
            "the offsets from {} up to {} of partition {} are gone from {}, as retention may have left them",
            survey.expired.start,
            survey.expired.end,
            surveyor.partition,
            surveyor.folder.display()
        );
    }

    let recorded = std::mem::take(&mut surveyor.recorded);
    let durable_end = recorded.end();
    let end = survey.parts.last().map_or(0, |last| last.next);
    let mut state = State {
        start: recorded.start.max(survey.expired.end),
        cleaned: recorded.cleaned,
        synced_end: durable_end,
        named_up_to: recorded.segments.last().map(|last| last.name.base),
        stamped_from: recorded.extra.map_or(end, |extra| extra.stamped_from),
        ..State::default()
    };
    if !from_scratch {
        state.recorded_end = durable_end;
        state.aborted = recorded.aborted;
        // Retention has removed batches that the checkpoint never saw, and they may have ended transactions.
        state.producers = match survey.expired.end > durable_end {
            true => Producers::default(),
            false => recorded.producers,
        };
    }
    for part in &survey.parts {
        let facts = part.unread.unwrap_or(Facts::empty(part.name, now));
        let mut segment = Segment::new(surveyor.folder, facts);
        surveyor.each_batch(part, |batch| {
            segment.note(batch, state.time_of(&facts, batch, now), now);
            if batch.header.base_offset() >= state.recorded_end {
                state.aborted.extend(state.producers.apply(batch, now));
            }
            Ok(())
        })?;
        state.segments.push(segment);
    }

    let found = state.segments.iter().map(|segment| &segment.facts);
    let outdated = !found.eq(&recorded.segments);
    let obsolete = (survey.obsolete.iter()).map(|name| surveyor.folder.join(name.to_string()));
    let leftovers = Leftovers {
        obsolete: obsolete.collect(),
        torn: survey.torn,
    };
    Ok(Recovered {
        state,
        outdated,
        leftovers: Some(leftovers).filter(|it| it.torn.is_some() || !it.obsolete.is_empty()),
    })
}

/// Compaction stays below the checkpoint, so this one has lost its later frames. The transactions
/// that it has open may have ended with markers that are gone by now.
fn is_compacted_past_checkpoint(surveyor: &Surveyor) -> bool {
    surveyor.names.windows(2).any(|pair| {
        let known = surveyor.recorded.segment_at(pair[0].base);
        let is_new = pair[0].generation > 0 && known.is_none_or(|facts| facts.name != pair[0]);
        is_new && pair[1].base > surveyor.recorded.end()
    })
}

impl Leftovers {
    pub fn clear(&self, disk: &dyn Disk) -> Result<()> {
        if let Some(Damage { path, position, .. }) = &self.torn {
            let file = disk.open(path, Access::Write).cannot("open", path)?;
            let size = file.size().cannot("measure", path)?;
            (file.truncate(*position).and_then(|()| file.sync())).cannot("truncate", path)?;
            tracing::warn!(
                "cut an unfinished write of {} bytes off the end of {}",
                size - position,
                path.display()
            );
        }
        let Some(folder) = self.obsolete.first().map(|path| parent(path)) else {
            return Ok(());
        };
        // The name of a superseding file must be durable first, and these must not come back later.
        let sync = || disk.sync_folder(folder).cannot("sync", folder);
        sync()?;
        (self.obsolete.iter()).try_for_each(|path| remove_files(disk, path))?;
        sync()
    }
}
