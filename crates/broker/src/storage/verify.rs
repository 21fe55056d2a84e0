//! Reads every byte of a data folder's logs, and on request rewrites what is damaged without the damage.

use std::{
    ops::{Range, RangeBounds},
    path::Path,
    sync::Arc,
};

use lagtop_common::{
    disk::Disk,
    model::{Offset, RecordKind, Timestamp, TopicName, TopicPartition},
};

use super::{
    Damage, Result, StorageError,
    checkpoint::Checkpoint,
    error::IoContext,
    folder::{self, Folder},
    inventory::{Inventory, TopicRules},
    last_run,
    markers::{self, Restored, Restorer},
    rewrite::Rewrite,
    segment::{Facts, remove_files},
    survey::{Depth, Part, Survey, Surveyor},
};

/// Added to the name of a file that a repair has replaced.
const DAMAGED_EXTENSION: &str = "damaged";

#[derive(Debug, Default)]
pub struct Report {
    pub partitions: usize,
    pub bytes: u64,
    pub findings: Vec<Finding>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Finding {
    Lost {
        damage: Damage,
        partition: TopicPartition,
        offsets: Range<Offset>,
    },
    Checkpoint(Damage),
    Identity(Damage),
    /// A topic's description. If it is guessed, the topic's own configs are lost.
    Topic {
        damage: Damage,
        topic: TopicName,
        is_guessed: bool,
    },
    /// An unfinished write past the checkpoint, which the next start cuts off.
    TornTail(Damage),
    /// The oldest offsets are gone since the checkpoint, as retention may have left them.
    Expired(TopicPartition, Range<Offset>),
    /// A repair writes this marker again, at an offset that is lost.
    Marker {
        partition: TopicPartition,
        offset: Offset,
        commit: bool,
    },
    /// The transaction with this record may have lost its marker, and nothing tells how it ended.
    InDoubt {
        partition: TopicPartition,
        producer_id: i64,
        offset: Offset,
    },
}

impl Finding {
    /// Whether it calls for a repair.
    pub fn is_damage(&self) -> bool {
        matches!(
            self,
            Self::Lost { .. } | Self::Checkpoint(_) | Self::Identity(_) | Self::Topic { .. }
        )
    }
}

/// Needs the folder's lock. A repair keeps each file that it replaces, under another name.
pub fn verify(
    disk: Arc<dyn Disk>,
    path: &Path,
    rules: &TopicRules,
    repair: bool,
) -> Result<Report> {
    let mut report = Report::default();
    let checkpoint = Checkpoint::new(path, disk.boot_id());
    let (folder, _lock) = match Folder::open(disk.clone(), path) {
        // The checkpoint shows that the folder is ours all the same.
        Err(StorageError::Foreign(_))
            if checkpoint.read(&*disk).is_ok_and(|it| it.boot_id.is_some()) =>
        {
            let identity = folder::identity_path(path);
            let damage = Damage::new(&identity, 0, "the file is missing or cannot be read");
            report.findings.push(Finding::Identity(damage));
            if !repair {
                return Ok(report);
            }
            set_aside(&*disk, &identity)?;
            folder::replace_identity(&*disk, path)?;
            Folder::open(disk.clone(), path)?
        }
        opened => opened?,
    };
    let disk = &*disk;
    let (mut inventory, listings) = Inventory::take(disk, &folder, &checkpoint, rules)?;
    if let Some(damage) = inventory.checkpoint_damage.take() {
        if repair {
            set_aside(disk, &checkpoint.path)?;
            disk.sync_folder(path).cannot("sync", path)?;
        }
        report.findings.push(Finding::Checkpoint(damage));
    }
    for listing in &listings {
        if let Some(fault) = &listing.fault {
            if repair {
                set_aside(disk, &folder::topic_file(&listing.folder))?;
                folder.restore_topic(listing)?;
            }
            report.findings.push(Finding::Topic {
                damage: fault.damage.clone(),
                topic: listing.entry.name.clone(),
                is_guessed: fault.is_guessed,
            });
        }
        for number in 0..listing.entry.partitions {
            let surveyor = inventory.surveyor(listing, number);
            let survey = surveyor.survey(Depth::EveryByte)?;
            let restored = restore_markers(&surveyor, &survey)?;
            let partition = TopicPartition::new(listing.entry.name.clone(), number);
            report.add(&partition, &survey, &restored);
            if repair && (survey.losses().next().is_some() || !survey.strays.is_empty()) {
                last_run::note_repair(disk, path)?;
                repair_log(&surveyor, &survey, &restored)?;
            }
        }
    }
    Ok(report)
}

impl Report {
    fn add(&mut self, partition: &TopicPartition, survey: &Survey, restored: &Restored) {
        self.partitions += 1;
        self.bytes += survey.parts.iter().filter_map(|it| it.size).sum::<u64>();
        let findings = &mut self.findings;
        if !survey.expired.is_empty() {
            findings.push(Finding::Expired(partition.clone(), survey.expired.clone()));
        }
        let losses = (survey.losses()).map(|loss| (&loss.damage, loss.offsets.clone()));
        let strays = survey.strays.iter().map(|damage| (damage, 0..0));
        findings.extend(losses.chain(strays).map(|(damage, offsets)| Finding::Lost {
            damage: damage.clone(),
            partition: partition.clone(),
            offsets,
        }));
        findings.extend(restored.markers.iter().filter_map(|(&offset, marker)| {
            Some(Finding::Marker {
                partition: partition.clone(),
                offset,
                commit: markers::placed(offset, marker)?.marker_kind()? == RecordKind::CommitMarker,
            })
        }));
        let in_doubt = restored.in_doubt.iter();
        findings.extend(in_doubt.map(|&(producer_id, offset)| Finding::InDoubt {
            partition: partition.clone(),
            producer_id,
            offset,
        }));
        findings.extend(survey.torn.clone().map(Finding::TornTail));
    }
}

fn restore_markers(surveyor: &Surveyor, survey: &Survey) -> Result<Restored> {
    if survey.losses().next().is_none() {
        return Ok(Restored::default());
    }
    let mut restorer = Restorer::new(&surveyor.recorded, survey);
    for part in &survey.parts {
        surveyor.each_batch(part, |batch| {
            restorer.note(batch);
            Ok(())
        })?;
    }
    Ok(restorer.finish())
}

fn repair_log(surveyor: &Surveyor, survey: &Survey, restored: &Restored) -> Result<()> {
    let Surveyor { disk, folder, .. } = *surveyor;
    let sync = || disk.sync_folder(folder).cannot("sync", folder);
    for stray in &survey.strays {
        set_aside(disk, &stray.path)?;
    }
    for part in survey.parts.iter().filter(|part| !part.losses.is_empty()) {
        rewrite(surveyor, part, restored)?;
        sync()?;
        let path = folder.join(part.name.to_string());
        set_aside(disk, &path)?;
        remove_files(disk, &path)?;
    }
    sync()
}

fn rewrite(surveyor: &Surveyor, part: &Part, restored: &Restored) -> Result<()> {
    let mut output = Rewrite::begin(surveyor.disk, surveyor.folder, part.name)?;
    let mut written = part.name.base;
    surveyor.each_batch(part, |batch| {
        push_markers(&mut output, restored, written..batch.header.base_offset())?;
        written = batch.header.next_offset();
        output.push(batch)
    })?;
    push_markers(&mut output, restored, written..part.next)?;
    output.cover(&Facts {
        next: part.next,
        ..Facts::empty(part.name, Timestamp::now())
    });
    output.finish().map(drop)
}

fn push_markers(
    output: &mut Rewrite,
    restored: &Restored,
    offsets: impl RangeBounds<Offset>,
) -> Result<()> {
    (restored.markers.range(offsets))
        .filter_map(|(&offset, marker)| markers::placed(offset, marker))
        .try_for_each(|marker| output.push(&marker))
}

/// A file that is missing needs no keeping.
fn set_aside(disk: &dyn Disk, path: &Path) -> Result<()> {
    if disk.size(path).is_err() {
        return Ok(());
    }
    let kept = path.with_added_extension(DAMAGED_EXTENSION);
    disk.rename(path, &kept).cannot("rename", path)
}
