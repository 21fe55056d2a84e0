//! The reverse of a journalled change: exactly what was there, without clamping.

use lagtop_common::model::{Unknown, text::printable};

use super::{
    Kind,
    build::{Builder, Title, stored},
};
use crate::{
    lag::Lag,
    reset::{Entry, error::refuse},
};

impl Builder<'_> {
    pub(super) fn undo(&mut self, entry: &Entry) -> Title {
        if entry.cluster_id != self.snapshot.cluster_id {
            let cluster = printable(&entry.cluster);
            refuse!("change {} was made on another cluster, {cluster}", entry.id);
        }
        let [mut gone, mut moved, mut expired, mut ahead]: [Vec<_>; 4] = Default::default();
        for row in entry.rows.iter().filter(|row| row.has_moved()) {
            let partition = &row.partition;
            let note = |list: &mut Vec<_>| list.push(partition.clone());
            let bounds = self.snapshot.bounds(partition);
            let topic = self.snapshot.topics.get(&partition.topic);
            let ids = row.topic_id.zip(topic.and_then(|topic| topic.id));
            if bounds == Err(Unknown::Missing) || ids.is_some_and(|(then, now)| then != now) {
                note(&mut gone);
                continue;
            }
            let current = stored(self.group, partition);
            if current.is_none() && row.old.is_none() {
                continue;
            }
            if current != row.new && current != row.old {
                note(&mut moved);
            }
            match Lag::of(row.old.as_ref().map(|old| old.offset), bounds, None) {
                Lag::BehindRetention { .. } => note(&mut expired),
                Lag::AheadOfLog { .. } => note(&mut ahead),
                _ => {}
            }
            self.push(partition, row.old.clone());
        }
        if self.plan.steps.is_empty() {
            let id = entry.id;
            let why = match (entry.has_moved(), gone.is_empty()) {
                (false, _) => {
                    format!("change {id} moved no offset, so there is nothing to take back")
                }
                (_, true) => format!("nothing of change {id} is left to take back"),
                (_, false) => {
                    format!("the topic of change {id} was deleted since, and its offsets with it")
                }
            };
            // Among other groups it is journalled all the same, or the undo would stay unfinished.
            if !self.request.series.is_some_and(|series| series.has_company) {
                refuse!("{why}");
            }
            self.warn(why);
        }
        // Left behind empty, it would still hold the name. Members or other commits make it somebody's.
        self.plan.deletes_group = entry.created_group
            && !self.plan.steps.is_empty()
            && !self.plan.sets_offsets()
            && self.group.is_some_and(|group| {
                group.members.is_empty() && group.commits.len() == self.plan.steps.len()
            });
        self.warn_of(&gone, "left out, as the topic was deleted since");
        self.warn_of(&moved, "the group has moved on since that change");
        self.warn_of(
            &expired,
            "retention has removed the old position, so consumers will follow auto.offset.reset",
        );
        self.warn_of(
            &ahead,
            "the old position is past the log end, so consumers will follow auto.offset.reset",
        );
        if let Some(copies) = &entry.copies {
            self.warn(format!("the copies remain in {}", copies.place()));
        }
        Ok((Kind::Undo, entry.summary_of_undo()))
    }
}
