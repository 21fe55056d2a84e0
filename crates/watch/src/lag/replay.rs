//! Plays what the cluster remembers of a group to a new [`Judge`], as polls would have shown it.

use std::{sync::Arc, time::Duration};

use lagtop_common::model::{GroupKind, GroupSnapshot, Offset, Rebalance, Timestamp};

use super::{
    Began, Gap, GroupPast, Observation, PastCommit, PastEnd,
    judge::Judge,
    logs::{Ends, add_past},
    membership,
    partition::{CLOSE_ENOUGH, Coverage, IN_FLIGHT, IN_FLIGHT_RECORDS, PartitionTrack, Sighting},
    rules::Rules,
};

/// Moments are judged a poll apart, or this share of their distance from the present.
const RESOLUTION: (Duration, u32) = (Duration::from_secs(2), 100);
/// Records may have come this many times faster since the last commit than before it.
const PACE_SLACK: f64 = 1.5;
/// Of a partition's pauses, so many of the latest and of the longest are looked into.
const TELLING_PAUSES: (usize, usize) = (6, 8);
/// How much sooner a group may have been left behind than its commits seem to show.
const DEPARTURE_SLACK: Duration = Duration::from_secs(20);

/// The times at which a partition's log end tells most: the starts of the pauses between its commits, up to `until`.
/// The first record after each shows whether anything waited in it.
pub fn telling_times(commits: &[PastCommit], until: Timestamp) -> Vec<Timestamp> {
    let mut moves = commits[..commits.partition_point(|commit| commit.at <= until)].to_vec();
    moves.dedup_by_key(|commit| commit.offset);
    moves.retain(|commit| commit.offset.is_some());
    let ends = moves.iter().skip(1).map(|next| next.at).chain([until]);
    let pauses = moves
        .iter()
        .zip(ends)
        .map(|(start, end)| (end.since(start.at), start.at));
    let mut pauses = Vec::from_iter(pauses.filter(|(length, _)| *length > CLOSE_ENOUGH));
    let latest = pauses.split_off(pauses.len().saturating_sub(TELLING_PAUSES.0));
    pauses.sort_unstable();
    let longest = pauses.into_iter().rev().take(TELLING_PAUSES.1);
    latest
        .into_iter()
        .rev()
        .chain(longest)
        .map(|(_, start)| start)
        .collect()
}

/// One partition's past.
#[derive(Default)]
struct Script {
    commits: Vec<PastCommit>,
    /// Oldest first, and up to the present.
    points: Vec<(Timestamp, Offset)>,
    /// No log end is known, so the records are taken to have come just before their commits.
    is_assumed: bool,
    is_even: bool,
}

/// The `judge` is new. The `tracks` start again, and end where the past does. `known` rebalances are oldest first.
pub fn replay(
    judge: &mut Judge,
    tracks: &mut [PartitionTrack],
    group: &GroupSnapshot,
    past: &GroupPast,
    known: &[Arc<Rebalance>],
    observation: &Observation,
    rules: Rules,
) {
    let now = observation.snapshot.taken_at;
    let scripts = Vec::from_iter(
        tracks
            .iter()
            .map(|it| Script::of(it, group, past, observation)),
    );
    let mut events = Vec::from_iter(scripts.iter().enumerate().flat_map(|(index, script)| {
        (script.commits.iter()).map(move |commit| (commit.at, Event::Commit(index, commit.offset)))
    }));
    // The engine's own account of its rebalances may not have been read yet.
    let logged = membership::rebalances(&group.id, &past.generations);
    let last_logged = logged.last().map(|last| last.finished_at);
    let later = known
        .iter()
        .map(|it| &**it)
        .filter(|it| Some(it.finished_at) > last_logged);
    let rebalances = Vec::from_iter(logged.iter().chain(later));
    events.extend(
        rebalances
            .iter()
            .map(|it| (it.finished_at, Event::Rebalance(it))),
    );
    let since = past.whole_since().unwrap_or(now);
    let first_commit = (events
        .iter()
        .filter(|(_, event)| matches!(event, Event::Commit(_, Some(_)))))
    .map(|(at, _)| *at)
    .filter(|at| *at >= since)
    .min();
    events.extend(match rebalances.first() {
        // A streams group's generations are not kept.
        None if group.kind == GroupKind::Streams => None,
        None => Some((since, Event::Members(!group.members.is_empty()))),
        // Whoever left then had made the commits before.
        Some(first) if first.members == 0 || first.joined.len() < first.members => {
            let first_commit = first_commit.filter(|at| *at < first.finished_at);
            first_commit.map(|at| (at, Event::Members(true)))
        }
        Some(_) => None,
    });
    events.sort_by_key(|(at, _)| *at);
    let mut relays = tracks
        .iter()
        .filter(|track| is_relay(&track.partition.topic));
    let has_relay = relays.any(|track| !observation.past.ends_of(&track.partition).is_empty());
    for track in tracks.iter_mut() {
        let exposure = std::mem::take(&mut track.exposure);
        track.restart(track.series);
        track.exposure = exposure;
        if has_relay && !is_relay(&track.partition.topic) {
            track.relayed_to = group.commit(&track.partition).map_or(0, |it| it.offset);
        }
    }

    let mut player = Player {
        judge,
        tracks,
        scripts: &scripts,
        rules,
        judged_at: Timestamp::default(),
    };
    for (place, (at, event)) in events.iter().enumerate() {
        player.play(*at, event, past);
        // The last word before a pause must not be lost.
        let resolution = RESOLUTION.0.max(now.since(*at) / RESOLUTION.1);
        match events.get(place + 1).map(|(next, _)| next.since(*at)) {
            Some(Duration::ZERO) => {}
            Some(pause) if pause < resolution => player.judge_at(*at, resolution),
            _ => player.judge_at(*at, Duration::ZERO),
        }
    }
    tracks.iter_mut().for_each(|track| track.relayed_to = 0);
}

/// Kafka Streams writes it with what it has read from its input, and keeps the stamps.
pub fn is_relay(topic: &str) -> bool {
    topic.ends_with("-repartition")
}

enum Event<'a> {
    /// On the track of that index.
    Commit(usize, Option<Offset>),
    Rebalance(&'a Rebalance),
    /// Whether it had any, where the known past begins.
    Members(bool),
}

struct Player<'a> {
    judge: &'a mut Judge,
    tracks: &'a mut [PartitionTrack],
    scripts: &'a [Script],
    rules: Rules<'a>,
    judged_at: Timestamp,
}

impl Player<'_> {
    fn play(&mut self, at: Timestamp, event: &Event, past: &GroupPast) {
        match *event {
            Event::Members(any) => self.judge.attendance.see(Began::at_least(at), any),
            Event::Rebalance(rebalance) => {
                self.judge_at(at, RESOLUTION.0);
                self.judge.attendance.add_rebalance(rebalance, at);
            }
            Event::Commit(index, offset) => {
                let (last_seen, still) = (self.tracks[index].seen_at(), self.tracks[index].still);
                let mut coverage = Coverage::Unread;
                if past.is_whole(last_seen, at) {
                    coverage = Coverage::Whole(Duration::ZERO);
                    // An outage is known by having been judged as one.
                    if at.since(still.at) > self.rules.thresholds.prompt() {
                        self.judge_at(at, RESOLUTION.0);
                    }
                }
                let seen = self.scripts[index].sighting(at, offset, coverage);
                (self.judge).follow(&mut self.tracks[index], &seen, self.rules.thresholds);
            }
        }
    }

    /// Unless a moment was judged `within` so long before.
    fn judge_at(&mut self, at: Timestamp, within: Duration) {
        if at.since(self.judged_at) < within {
            return;
        }
        self.judged_at = at;
        for (track, script) in self.tracks.iter_mut().zip(self.scripts) {
            if track.waiting(at).is_some() && at.since(track.still.at) > CLOSE_ENOUGH {
                track.update_end(script.ends().end_at(at));
            }
        }
        // Streams deletes what it has read, so the partitions that are ahead have the shortest past. They must not
        // cut short that of the others.
        if (self.tracks.iter())
            .any(|track| is_relay(&track.partition.topic) && track.backlog > Some(0))
        {
            for track in self
                .tracks
                .iter_mut()
                .filter(|track| is_relay(&track.partition.topic))
            {
                track.backlog.get_or_insert(0);
            }
        }
        self.rules.apply(self.judge, self.tracks, at, false);
    }
}

impl Script {
    fn of(
        track: &PartitionTrack,
        group: &GroupSnapshot,
        past: &GroupPast,
        observation: &Observation,
    ) -> Self {
        let (partition, now) = (&track.partition, observation.snapshot.taken_at);
        let present = group
            .commit(partition)
            .map(|commit| commit.offset)
            .filter(|at| *at >= 0);
        let (Ok(bounds), Some(since)) =
            (observation.snapshot.bounds(partition), past.whole_since())
        else {
            return Self::default();
        };
        let mut commits = past.commits_of(partition).to_vec();
        let (last, watched) = (commits.last().copied(), track.progress.offset().or(present));
        match track.progress.advance(0) {
            _ if last.map(|last| last.offset) == Some(watched) || watched.is_none() => {}
            Some(at) if last.is_none_or(|last| last.at < at) => commits.push(PastCommit {
                at,
                offset: watched,
            }),
            // It got there in a time that was not read.
            None if last.is_none_or(|last| last.at < since) => commits.push(PastCommit {
                at: since,
                offset: watched,
            }),
            _ => {}
        }
        // A record's stamp can be a moment later than the commit that covers it.
        for commit in &mut commits {
            commit.offset = commit
                .offset
                .map(|offset| offset.min(bounds.end.max(present.unwrap_or(0))));
        }
        let ends = observation.past.ends_of(partition);
        let distrusts = past.edge.is_some_and(|edge| edge.why == Gap::Clocks);
        let share = lag_by_pace(&commits, bounds.end, now);
        let is_explained = share.is_some_and(|share| share <= PACE_SLACK);
        let is_assumed = ends.is_empty() && (is_explained || distrusts);
        let mut points = if is_assumed {
            assumed_points(&commits, is_explained)
        } else {
            Vec::new()
        };
        points.retain(|(at, end)| *at < now && *end <= bounds.end);
        points.push((now, bounds.end));
        add_past(&mut points, ends, now);
        let departures = ends
            .array_windows()
            .filter_map(|looks| departure(looks, &commits))
            .flatten();
        add_past(&mut points, &Vec::from_iter(departures), now);
        let is_even = is_assumed && (distrusts || share >= Some(1.0 / PACE_SLACK));
        Self {
            commits,
            points,
            is_assumed,
            is_even,
        }
    }

    fn ends(&self) -> Ends<'_> {
        Ends {
            points: &self.points,
            is_assumed: self.is_assumed,
        }
    }

    fn sighting(&self, at: Timestamp, commit: Option<Offset>, coverage: Coverage) -> Sighting<'_> {
        let ends = self.ends();
        let next = self.points.partition_point(|(time, _)| *time < at);
        let looked = self.points.get(next).filter(|(time, _)| *time == at);
        Sighting {
            at,
            commit,
            start: 0,
            end: looked
                .map_or(ends.end_at(at), |(_, end)| *end)
                .max(commit.unwrap_or(0)),
            is_end_known: !self.is_assumed && looked.is_some(),
            end_at_commit: (next > 0).then(|| ends.end_at(at - IN_FLIGHT / 2)),
            is_all_read: false,
            ends,
            stamp: None,
            due: None,
            trusts_stamps: true,
            is_even: self.is_even,
            coverage,
            moved_by_hand: false,
            produced: None,
        }
    }
}

/// Where a group that kept up at the first of three looks last did so before the second: the last commit on the
/// line through the other two. A straight line from the first would show a backlog before there was one.
fn departure(
    [first, second, third]: &[PastEnd; 3],
    commits: &[PastCommit],
) -> Option<[PastEnd; 2]> {
    let came = third.offset.saturating_sub(second.offset) as f64;
    let pace = came / third.at.since(second.at).as_secs_f64();
    let from = commits.partition_point(|commit| commit.at <= first.at);
    let between = &commits[from..commits
        .partition_point(|commit| commit.at < second.at)
        .max(from)];
    let is_level_with_log = |commit: &&PastCommit| {
        let end =
            second.offset as f64 - pace * (second.at.since(commit.at) + IN_FLIGHT).as_secs_f64();
        commit.offset.is_some_and(|offset| offset as f64 >= end)
    };
    let last = between.iter().rfind(is_level_with_log)?;
    // That line is rough, so the commit may already hold the first records of a flood.
    let before = between
        .iter()
        .rfind(|it| last.at.since(it.at) >= DEPARTURE_SLACK);
    let before =
        before.filter(|it| last.at.since(it.at) <= DEPARTURE_SLACK * 2 && it.offset < last.offset);
    let as_end = |commit: &PastCommit| {
        Some(PastEnd {
            at: commit.at - IN_FLIGHT / 2,
            offset: commit.offset?,
            next_at: None,
        })
    };
    // The very next commit may have come too soon for the last records.
    let next = between.iter().find(|it| it.at.since(first.at) > IN_FLIGHT);
    let had_kept_up = next.unwrap_or(last).offset >= Some(first.offset);
    had_kept_up.then_some([as_end(last)?, as_end(before.unwrap_or(last))?])
}

/// The log of a group that kept up. If its pace does not explain its lag, the next record came at once.
fn assumed_points(commits: &[PastCommit], is_explained: bool) -> Vec<(Timestamp, Offset)> {
    let mut points = Vec::from_iter(commits.iter().filter_map(|it| Some((it.at, it.offset?))));
    points.dedup_by(|later, earlier| later.1 <= earlier.1);
    points.extend(
        points
            .last()
            .filter(|_| !is_explained)
            .map(|(at, end)| (*at, end + 1)),
    );
    points
}

/// Its lag, as a share of what its pace would have brought since its last commit. `None` if that commit is overdue.
fn lag_by_pace(commits: &[PastCommit], end: Offset, now: Timestamp) -> Option<f64> {
    let lag = end.saturating_sub(commits.last()?.offset?).max(0) as f64;
    let Some([before, last]) = commits.last_chunk().filter(|_| lag > 0.0) else {
        return (lag == 0.0).then_some(0.0);
    };
    let (gap, since) = (last.at.since(before.at), now.since(last.at));
    let step = last.offset?.checked_sub(before.offset?)? as f64;
    let came = step * (since + IN_FLIGHT).div_duration_f64(gap);
    (since <= gap.mul_f64(PACE_SLACK)).then_some(lag / came.max(IN_FLIGHT_RECORDS as f64))
}
