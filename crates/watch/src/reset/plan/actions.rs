//! The new offsets of each action, by the rules of Kafka's own tool where it has any.

use std::collections::BTreeMap;

use lagtop_common::model::{
    Bounds, Offset, Record, TopicPartition, Unknown,
    human::{counted, exact},
};

use super::{
    COUNTED_OFFSETS, Kind, SHOWN_RECORDS,
    build::{Builder, Lookups, Title, already_passed, readable_group, stored},
    select::{missing_group, needs_naming, of_group, select},
};
use crate::reset::{
    Selection, Target,
    error::{Error, refuse},
};

impl Builder<'_> {
    pub fn reset(&mut self, selection: &Selection, target: &Target, lookups: &Lookups) -> Title {
        let source = match target {
            Target::Group(id) => match readable_group(id, self.snapshot)? {
                None => refuse!("{}", missing_group(id, self.snapshot)),
                source => source,
            },
            _ => None,
        };
        if let Some(source) = source.filter(|_| self.request.source().is_some()) {
            self.plan.source_members.clone_from(&source.members);
        }
        let (mut deleted, mut too_recent, mut not_in_source) = (Vec::new(), Vec::new(), Vec::new());
        let mut none_then = Vec::new();
        let selected = select(self.request, selection, self.snapshot)?;
        let only_then = lookups.commits_then.keys().filter(|it| {
            selected.binary_search(it).is_err() && !needs_naming(self.request, &it.topic)
        });
        let only_then: Vec<_> = only_then
            .filter(|_| *selection == Selection::Group)
            .cloned()
            .collect();
        for partition in selected {
            if self.snapshot.bounds(&partition) == Err(Unknown::Missing) {
                deleted.push(partition);
                continue;
            }
            let Bounds { start, end, .. } = self.bounds(&partition)?;
            let current = self.current(&partition);
            let wanted = match target {
                Target::Earliest => start,
                Target::Latest => end,
                Target::Current => {
                    self.set(&partition, current.unwrap_or(end));
                    continue;
                }
                Target::Offset(offset) => *offset,
                Target::Shift(by) => match current {
                    Some(current) => current.saturating_add(*by),
                    None => refuse!("{} has no commit on {partition} to shift", self.plan.group),
                },
                Target::Time(_) => match lookups.offsets_at_time.get(&partition) {
                    // The lookup is later than the snapshot, so it may lie past the end seen there.
                    Some(offset) => end.min(*offset),
                    None => {
                        too_recent.push(partition.clone());
                        end
                    }
                },
                Target::AsOf(_) => match lookups.commits_then.get(&partition) {
                    Some(offset) => *offset,
                    None => {
                        none_then.push(partition);
                        continue;
                    }
                },
                Target::Cluster(_) => unreachable!("a move has its own steps"),
                Target::Group(_) => match stored(source, &partition) {
                    Some(stored) => stored.offset,
                    None => {
                        not_in_source.push(partition);
                        continue;
                    }
                },
            };
            self.set_clamped(&partition, wanted)?;
        }
        let mut internal = Vec::from_iter(of_group(self.request, self.snapshot));
        internal.retain(|it| needs_naming(self.request, &it.topic));
        self.warn_of(
            &internal,
            "left out unless named, as Kafka Streams fills its internal topics from its input",
        );
        self.warn_of(&deleted, "left out, as the topic no longer has them");
        self.warn_of(
            &too_recent,
            "no record is that recent, so the log end is used",
        );
        self.warn_of(
            &not_in_source,
            "left out, as the other group has no commit there",
        );
        self.warn_of(
            &none_then,
            "left as it is, as the group had no commit there then",
        );
        self.warn_of(
            &only_then,
            "left out, as the commit that the group had there is gone",
        );
        if let Selection::Topics(topics) = selection {
            let whole = topics.iter().filter(|chosen| chosen.partitions.is_none());
            let sized =
                whole.filter_map(|chosen| self.snapshot.topics.get_key_value(&chosen.topic));
            self.plan.whole_topics = sized
                .map(|(name, topic)| (name.clone(), topic.partitions.len()))
                .collect();
        }
        Ok((Kind::Reset, format!("reset {target}")))
    }

    pub fn commit(&mut self, partition: &TopicPartition, offset: Offset) -> Title {
        let Bounds { start, end, .. } = self.bounds(partition)?;
        if !(start..=end).contains(&offset) {
            let [offset, start, end] = [offset, start, end].map(exact);
            refuse!("offset {offset} is outside {partition}, which runs from {start} to {end}");
        }
        self.set(partition, offset);
        Ok((
            Kind::Commit,
            format!("commit {} on {partition}", exact(offset)),
        ))
    }

    pub fn skip(
        &mut self,
        partition: &TopicPartition,
        count: usize,
        records: Vec<Record>,
    ) -> Title {
        self.bounds(partition)?;
        let Some(last) = records.last().map(|record| record.offset) else {
            let group = &self.plan.group;
            match self.current(partition) {
                Some(_) => refuse!("{group} has no unread record on {partition} to skip"),
                None => refuse!("{group} has no commit on {partition} to skip from"),
            }
        };
        if records.len() < count {
            self.warn(format!("only {} to skip", counted(records.len(), "record")));
        }
        let title = self.move_past(partition, last, records.first());
        self.plan.skipped_records = records.into_iter().take(SHOWN_RECORDS).collect();
        title
    }

    pub fn skip_past(
        &mut self,
        partition: &TopicPartition,
        last: Offset,
        mut records: Vec<Record>,
    ) -> Title {
        let start = self.bounds(partition)?.start;
        let from = self
            .current(partition)
            .filter(|it| *it >= 0)
            .map(|it| it.max(start));
        // Those that were not read can be counted only as offsets.
        let is_counted = !records.is_empty() && from > Some(last.saturating_sub(COUNTED_OFFSETS));
        let title = self.move_past(partition, last, records.first().filter(|_| is_counted))?;
        let shown = records.pop();
        let named = shown.as_ref().map_or(last, |it| it.offset);
        let (bound, before) = match is_counted {
            true => ("", records.len() as u64),
            false => ("up to ", from.map_or(0, |from| named.abs_diff(from))),
        };
        if before > 0 {
            let (before, named) = (counted(before, "record"), exact(named));
            self.warn(format!(
                "it also skips {bound}{before} before offset {named}"
            ));
        }
        self.plan.skipped_records.extend(shown);
        Ok(title)
    }

    fn move_past(
        &mut self,
        partition: &TopicPartition,
        last: Offset,
        first: Option<&Record>,
    ) -> Title {
        let Bounds { start, stable, end } = self.bounds(partition)?;
        if self.current(partition) > Some(last) {
            return Err(already_passed(&self.plan.group, partition, last));
        }
        if !(start..end).contains(&last) {
            refuse!("{partition} has no record at offset {}", exact(last));
        }
        let first = first.map(|record| record.offset);
        if first.max(self.current(partition)) >= Some(stable) {
            refuse!(
                "{partition} is held at offset {} by an open transaction, not by a record: a skip would \
                 lose records and leave read_committed consumers waiting. Have its producer commit or \
                 abort it, or wait for its transaction.timeout.ms",
                exact(stable)
            );
        }
        self.set(partition, last + 1);
        Ok((
            Kind::Skip,
            format!("skip past {} on {partition}", exact(last)),
        ))
    }

    pub fn import(&mut self, offsets: &BTreeMap<TopicPartition, Offset>) -> Title {
        for (partition, offset) in offsets {
            self.set_clamped(partition, *offset)?;
        }
        Ok((Kind::Import, "import offsets".to_owned()))
    }

    pub fn delete(&mut self, selection: &Selection) -> Result<(), Error> {
        for partition in select(self.request, selection, self.snapshot)? {
            if stored(self.group, &partition).is_some() {
                self.push(&partition, None);
            }
        }
        Ok(())
    }
}
