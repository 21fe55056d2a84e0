//! Turns the pieces that were read of one partition of `__consumer_offsets` into each group's past.

use std::{collections::BTreeMap, ops::RangeInclusive};

use lagtop_common::{
    format::offsets_topic::Change,
    model::{
        Commit, GroupId, GroupKind, GroupSnapshot, Offset, Snapshot, Timestamp, TopicPartition,
    },
};

use super::{
    entries::{Note, Piece, What},
    members,
    scan::Scan,
};
use crate::lag::{Began, Bound, Edge, Gap, GroupPast, PastCommit};

/// What is gathered of one group.
#[derive(Clone, Default)]
struct Draft {
    past: GroupPast,
    changes: Vec<(Timestamp, Change)>,
    last_write: Option<Timestamp>,
}

pub fn assemble(scan: Scan, snapshot: &Snapshot) -> BTreeMap<GroupId, GroupPast> {
    let now = snapshot.taken_at;
    // Compaction keeps each key's last record, so a group's last write shows through holes, but not through
    // what was not read.
    let mut firsts = scan.unbroken().iter().filter_map(|it| it.first_at);
    let read_since = firsts.next_back().unwrap_or(now);
    let is_all_read = scan.read_from() <= scan.bounds.start;
    let is_complete = scan.read_from() == 0 && !scan.pieces.iter().any(|it| it.has_hole);
    let mut pieces = scan.pieces;
    // All that is older than a hole has been compacted too.
    let last_hole = pieces.iter().position(|piece| piece.has_hole);
    pieces.reverse();
    let uncompacted = &pieces[last_hole.map_or(0, |back| pieces.len() - 1 - back)..];
    let mut blank = Draft::default();
    if is_complete {
        blank.past.whole = vec![Timestamp::default()..=now];
    } else {
        blank.past.whole = whole_stretches(uncompacted, now);
        blank.past.edge = blank.past.whole.first().map(|oldest| Edge {
            at: *oldest.start(),
            why: match last_hole.is_some() || is_all_read {
                true => Gap::Compacted,
                false => Gap::OverBudget,
            },
        });
    }
    let mut drafts: BTreeMap<_, _> = (scan.groups.into_iter())
        .map(|id| (id, blank.clone()))
        .collect();
    (pieces.chunk_by_mut(|older, newer| older.to == newer.from)).for_each(settle_transactions);
    for Note {
        group, at, what, ..
    } in pieces.into_iter().flat_map(|piece| piece.notes)
    {
        if let Some(draft) = drafts.get_mut(&group) {
            draft.add(at, what, is_complete);
        }
    }
    let finish = |(id, mut draft): (GroupId, Draft)| {
        let group = snapshot.group(&id);
        let recent = draft.past.whole_since().unwrap_or(now);
        let newer = draft.changes.partition_point(|(at, _)| *at < recent);
        let changes = draft.changes.split_off(newer);
        draft.past.generations = members::generations(changes, group, snapshot);
        let had_stopped = group.is_some_and(|it| draft.had_stopped(it, snapshot));
        let mut past = draft.past;
        past.last_write = match draft.last_write {
            Some(at) if at >= read_since => Some(Began::exactly(at)),
            Some(at) if had_stopped => Some(Began {
                at,
                bound: Bound::About,
            }),
            _ => (!is_all_read).then_some(Began::at_least(read_since)),
        };
        past.last_commit = (past.last_commit).filter(|at| *at >= read_since || had_stopped);
        // A group that left no trace in a partition that was read whole is kept somewhere else.
        (past.last_write.is_some() || group.is_none_or(|it| it.commits.is_empty()))
            .then_some((id, past))
    };
    drafts.into_iter().filter_map(finish).collect()
}

/// A commit in a transaction takes effect with its marker, or never. The `run` has no gaps, and is oldest first.
fn settle_transactions(run: &mut [Piece]) {
    let markers = run.iter().flat_map(|piece| &piece.markers);
    let ends = BTreeMap::from_iter(markers.map(|it| ((it.producer, it.offset), it.committed_at)));
    for piece in run.iter_mut().filter(|_| !ends.is_empty()) {
        piece.notes.retain_mut(|note| {
            let end = (note.producer).and_then(|producer| {
                ends.range((producer, note.offset)..=(producer, Offset::MAX))
                    .next()
            });
            let effective = end.map_or(Some(note.at), |(_, committed_at)| *committed_at);
            effective.inspect(|at| note.at = *at).is_some()
        });
    }
}

/// The times for which no record is missing, oldest first. `pieces` are oldest first too.
fn whole_stretches(pieces: &[Piece], now: Timestamp) -> Vec<RangeInclusive<Timestamp>> {
    let ends = |run: &[Piece]| {
        let from = run.iter().find_map(|it| it.whole_since);
        (from, run.iter().filter_map(|it| it.last_at).max())
    };
    let adjoining = pieces.chunk_by(|older, newer| older.to == newer.from);
    let mut times: Vec<_> = adjoining.map(ends).collect();
    if let Some((from, to)) = times.last_mut() {
        (*from, *to) = (from.or(Some(now)), Some(now).max(*to));
    }
    let stretch = |(from, to): (Option<Timestamp>, Option<Timestamp>)| Some(from?..=to?);
    times.into_iter().filter_map(stretch).collect()
}

impl Draft {
    fn add(&mut self, at: Timestamp, what: What, is_complete: bool) {
        match what {
            What::Commit(partition, offset) => {
                self.add_commit(partition, PastCommit { at, offset }, is_complete);
                // A deletion may be the broker's own doing.
                if offset.is_none() {
                    return;
                }
                self.past.last_commit = self.past.last_commit.max(Some(at));
            }
            What::CommitToFormerTopic(partition) => {
                self.add_commit(partition, PastCommit { at, offset: None }, is_complete);
                self.move_edge(at, Gap::Recreated);
            }
            What::UnreadableCommit => {
                self.distrust_before(at);
                self.past.commits.clear();
                self.past.last_commit = self.past.last_commit.max(Some(at));
            }
            What::UnreadableMembers => {
                self.distrust_before(at);
                self.changes.push((at, Change::Classic(None)));
            }
            What::Members(change) => self.changes.push((at, *change)),
        }
        self.last_write = self.last_write.max(Some(at));
    }

    /// A record could not be read, so nothing is whole across it.
    fn distrust_before(&mut self, at: Timestamp) {
        let newest = self.past.whole.last().map_or(at, |it| *it.end());
        self.past.whole.retain(|it| *it.end() >= at.min(newest));
        if let Some(first) = self.past.whole.first_mut() {
            *first = at.max(*first.start())..=at.max(*first.end());
        }
        self.move_edge(at, Gap::Hidden);
    }

    fn move_edge(&mut self, at: Timestamp, why: Gap) {
        if self.past.edge.is_none_or(|edge| edge.at < at) {
            self.past.edge = Some(Edge { at, why });
        }
    }

    fn add_commit(&mut self, partition: TopicPartition, mut commit: PastCommit, is_complete: bool) {
        let past = &mut self.past;
        let last = past.commits_of(&partition).last().copied();
        // The later in the log holds, even if the other's transaction ended after it.
        commit.at = last.map_or(commit.at, |last| last.at.max(commit.at));
        if last.is_some_and(|it| it.offset == commit.offset && past.is_whole(it.at, commit.at)) {
            return;
        }
        let is_first =
            last.is_none() && is_complete && past.whole[0].contains(&Timestamp::default());
        // Most groups that have stopped leave one commit on each partition, and no more.
        let room = || Vec::with_capacity(1 + usize::from(is_first));
        let commits = past.commits.entry(partition).or_insert_with(room);
        if is_first {
            let (at, offset) = (Timestamp::default(), None);
            commits.push(PastCommit { at, offset });
        }
        commits.push(commit);
    }

    /// Whether its older records leave it without members, and at the very commits that it has today.
    /// It may have come back in a stretch that was not read, but records are waiting that it did not consume.
    fn had_stopped(&mut self, group: &GroupSnapshot, snapshot: &Snapshot) -> bool {
        let is_unchanged = |(partition, commits): (&TopicPartition, &Vec<PastCommit>)| {
            commits.last().and_then(|it| it.offset) == group.commit(partition).map(|it| it.offset)
        };
        let older = members::generations(std::mem::take(&mut self.changes), None, snapshot);
        let was_empty = older.last().is_some_and(|last| last.members.is_empty());
        let has_work =
            |it: &Commit| (snapshot.bounds(&it.partition)).is_ok_and(|log| log.end > it.offset);
        group.members.is_empty()
            && group.commits.iter().any(has_work)
            && (was_empty || group.kind == GroupKind::Simple)
            && self.past.commits.iter().all(is_unchanged)
            && (group.commits.iter()).all(|it| self.past.commits.contains_key(&it.partition))
    }
}
