//! Separates the numbers that change with every poll from the names that hardly ever do.
//!
//! Which numbers these are, and their order, is part of every version of the format. A new one gets a field.

use lagtop_common::model::{Snapshot, Timestamp};

/// Visits each changing number once, like with like, which is what compresses best.
fn visit(snapshot: &mut Snapshot, mut each: impl FnMut(&mut i64)) {
    for field in 0..3 {
        for bounds in snapshot
            .topics
            .values_mut()
            .flat_map(|topic| topic.partitions.iter_mut().flatten())
        {
            each([&mut bounds.start, &mut bounds.stable, &mut bounds.end][field]);
        }
    }
    for commit in snapshot
        .groups
        .iter_mut()
        .flat_map(|group| &mut group.commits)
    {
        each(&mut commit.offset);
    }
    for group in &mut snapshot.groups {
        let times = group
            .commits
            .iter_mut()
            .filter_map(|commit| commit.committed_at.as_mut());
        times
            .chain(&mut group.expires_at)
            .for_each(|time| each(&mut time.0));
        let positions = group
            .members
            .iter_mut()
            .flat_map(|member| member.positions.iter_mut().flatten());
        positions.for_each(|(_, offset)| each(offset));
    }
    for size in snapshot
        .topics
        .values_mut()
        .filter_map(|topic| topic.size_bytes.as_mut())
    {
        let mut signed = size.cast_signed();
        each(&mut signed);
        *size = signed.cast_unsigned();
    }
}

/// The stable offset nearly always equals the end, so it is stored as the distance. Its own inverse.
fn flip_stable(snapshot: &mut Snapshot) {
    for bounds in snapshot
        .topics
        .values_mut()
        .flat_map(|topic| topic.partitions.iter_mut().flatten())
    {
        bounds.stable = bounds.end.wrapping_sub(bounds.stable);
    }
}

/// Takes the numbers out, and leaves zeros.
pub fn take(snapshot: &mut Snapshot) -> Vec<i64> {
    let mut numbers = Vec::new();
    flip_stable(snapshot);
    visit(snapshot, |number| numbers.push(std::mem::take(number)));
    numbers
}

/// Undoes [`take`]. `None` if the numbers are too few or too many.
pub fn put_back(snapshot: &mut Snapshot, numbers: &[i64]) -> Option<()> {
    let mut used = 0;
    visit(snapshot, |number| {
        *number = numbers.get(used).copied().unwrap_or(0);
        used += 1;
    });
    flip_stable(snapshot);
    (used == numbers.len()).then_some(())
}

fn read_times(snapshot: &mut Snapshot) -> impl Iterator<Item = &mut Option<Timestamp>> {
    let of_topics = snapshot.topics.values_mut().map(|it| &mut it.read_at);
    of_topics.chain(snapshot.groups.iter_mut().map(|it| &mut it.read_at))
}

/// Takes out how many milliseconds before the poll each topic, and then each group, was read.
pub fn take_staleness(snapshot: &mut Snapshot) -> Vec<Option<i64>> {
    let now = snapshot.taken_at;
    let ago = |time: &mut Option<Timestamp>| Some(now.0.wrapping_sub(time.take()?.0));
    let mut all: Vec<_> = read_times(snapshot).map(ago).collect();
    all.truncate(
        all.iter()
            .rposition(Option::is_some)
            .map_or(0, |last| last + 1),
    );
    all
}

pub fn put_back_staleness(snapshot: &mut Snapshot, staleness: &[Option<i64>]) {
    let now = snapshot.taken_at;
    for (time, ago) in read_times(snapshot).zip(staleness) {
        *time = ago.map(|ago| Timestamp(now.0.wrapping_sub(ago)));
    }
}
