//! What a locked data folder holds, beside what it should hold. A start and `verify` both begin here.

use std::collections::{HashMap, HashSet};

use lagtop_common::disk::Disk;

use super::{
    Damage, Result, StorageError, TopicEntry,
    checkpoint::{Checkpoint, Contents},
    folder::{Folder, Listing, TopicFault},
    last_run::{self, CleanStop, LastRun},
    survey::Surveyor,
};

/// What only the engine knows of topics.
pub struct TopicRules<'a> {
    /// The topics that cannot be deleted.
    pub permanent: Vec<TopicEntry>,
    /// Whether retention removes files of this topic.
    pub expires: Box<dyn Fn(&TopicEntry) -> bool + 'a>,
}

pub struct Inventory<'a> {
    pub last_run: LastRun,
    /// If it is damaged, the logs are taken as they would be without one.
    pub checkpoint_damage: Option<Damage>,
    disk: &'a dyn Disk,
    rules: &'a TopicRules<'a>,
    recorded: Contents,
}

impl<'a> Inventory<'a> {
    /// Also lists the topics, those whose folder is missing too.
    pub fn take(
        disk: &'a dyn Disk,
        folder: &Folder,
        checkpoint: &Checkpoint,
        rules: &'a TopicRules<'a>,
    ) -> Result<(Self, Vec<Listing>)> {
        let (recorded, checkpoint_damage) = match checkpoint.read(disk) {
            Err(StorageError::Damaged(damage)) => (Contents::default(), Some(damage)),
            contents => (contents?, None),
        };
        let stop = CleanStop::read(disk, &folder.path)?;
        let stop = stop.filter(|stop| Some(stop.checksum) == recorded.checksum);
        let last_run = LastRun {
            stopped_cleanly_in: stop.as_ref().map(|stop| stop.boot_id),
            // Without a checkpoint nothing tells torn from damaged, and refusing loses nothing.
            rebooted: (recorded.boot_id).is_some_and(|then| then != checkpoint.boot_id),
            repaired: last_run::was_repaired(disk, &folder.path),
        };

        // After a crash, any other topic may have been deleted on request.
        let written = (rules.permanent.iter()).filter(|it| recorded.logs.contains_key(&(it.id, 0)));
        let expected = written.chain(stop.iter().flat_map(|stop| &stop.topics));
        let listings = reconcile(folder, &recorded, expected)?;
        let inventory = Self {
            last_run,
            checkpoint_damage,
            disk,
            rules,
            recorded,
        };
        Ok((inventory, listings))
    }

    /// Once for each partition.
    pub fn surveyor<'b>(&mut self, listing: &'b Listing, partition: i32) -> Surveyor<'b>
    where
        'a: 'b,
    {
        let place = |partition| (listing.segments).partition_point(|it| it.partition < partition);
        let names = &listing.segments[place(partition)..place(partition + 1)];
        let recorded = self.recorded.take((listing.entry.id, partition));
        Surveyor {
            disk: self.disk,
            folder: &listing.folder,
            partition,
            names,
            power_was_cut: self.last_run.rebooted,
            // On a full disk, retention does not wait for the checkpoint.
            may_have_expired: self.last_run.stopped_cleanly_in.is_none()
                && (names.first()).is_some_and(|first| first.base > recorded.start)
                && (self.rules.expires)(&listing.entry),
            recorded,
        }
    }
}

/// The topics on the disk, with what `expected` and the checkpoint can tell of the damaged and missing ones.
fn reconcile<'a>(
    folder: &Folder,
    recorded: &Contents,
    expected: impl Iterator<Item = &'a TopicEntry>,
) -> Result<Vec<Listing>> {
    let mut expected: HashMap<_, _> = expected.map(|entry| (entry.id, entry)).collect();
    let mut listings = folder.list()?;
    // Of two folders with one id, the sound one comes first.
    listings.sort_by_key(|listing| listing.fault.is_some());
    let mut seen = HashSet::new();
    for listing in &mut listings {
        let id = listing.entry.id;
        let (known, is_copy) = (expected.remove(&id), !seen.insert(id));
        let Some(fault) = &mut listing.fault else {
            continue;
        };
        if is_copy {
            return Err(fault.damage.clone().into());
        } else if let Some(known) = known.filter(|known| folder.topic(known) == listing.folder) {
            listing.entry = known.clone();
            fault.is_guessed = false;
        } else {
            let recorded = recorded.logs.keys().filter(|(topic, _)| *topic == id);
            let counts = recorded.map(|(_, partition)| partition + 1);
            listing.entry.partitions = counts.fold(listing.entry.partitions, i32::max);
        }
    }
    listings.extend(expected.into_values().map(|entry| {
        let folder = folder.topic(entry);
        Listing {
            entry: entry.clone(),
            segments: Vec::new(),
            fault: Some(TopicFault {
                damage: Damage::new(&folder, 0, "the topic's folder is missing"),
                is_guessed: false,
            }),
            folder,
        }
    }));
    Ok(listings)
}
