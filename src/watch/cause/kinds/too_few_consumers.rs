//! The members are all at their limit, and more records come than that.
//!
//! It is never proven: more of them help only if what they call can take more.

use std::time::Duration;

use super::{Case, Cause, Found, Kind, Miss, flow, has, ruled_out, some_of};
use crate::{
    common::model::human::counted,
    watch::{
        cause::{
            Subject, Task,
            case::span,
            flow::{Flow, arrival, per_second},
            turn::Turn,
        },
        lag::PartitionView,
    },
};

/// The second figure is for the fewest that drain the backlog in this time.
const SOON: Duration = Duration::from_mins(15);

/// Each partition's rate and lag, the busiest first, in the lots that the assignor shares out evenly.
struct Lots(Vec<Vec<(f64, f64)>>);

impl Lots {
    fn of(case: &Case, flow: &Flow) -> Option<Self> {
        let rows = Vec::from_iter(case.rows().filter(|row| row.lag.records().is_some()));
        // The range assignor shares out each topic by itself, and gives the odd ones to the same members.
        let is_by_topic = case.group.assignor.as_deref() == Some("range");
        let load = |row: &&PartitionView| {
            Some((
                arrival(case, &[row], flow.window)?,
                row.lag.records()? as f64,
            ))
        };
        let lot = |rows: &[&PartitionView]| {
            let mut loads: Vec<_> = rows.iter().map(load).collect::<Option<_>>()?;
            loads.sort_by(|a, b| b.0.total_cmp(&a.0));
            Some(loads)
        };
        let lots = rows.chunk_by(|a, b| !is_by_topic || a.partition.topic == b.partition.topic);
        lots.map(lot).collect::<Option<_>>().map(Self)
    }

    /// More members than this would have no partition.
    fn ceiling(&self) -> usize {
        self.0.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// How long the member with the worst share would take to catch up, if it does.
    fn drain_time(&self, members: usize, pace: f64) -> Option<Duration> {
        let share = (self.0.iter()).flat_map(|lot| &lot[..lot.len().div_ceil(members)]);
        let (arrives, lag) = share.fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        Duration::try_from_secs_f64(lag / (pace - arrives))
            .ok()
            .filter(|_| pace > arrives)
    }
}

pub fn check(case: &Case, found: &[Cause]) -> Found {
    let flow = flow(case, found)?;
    let (members, pace) = (case.group.members.len(), flow.pace());
    if !flow.falls_behind() {
        let (reads, arrives) = (per_second(flow.reads()), per_second(flow.arrives()));
        return ruled_out(format!(
            "too few consumers: they read {reads} while {arrives} arrive"
        ));
    }
    let lots = Lots::of(case, &flow)
        .filter(|_| members > 0 && pace > 0.0)
        .ok_or(Miss::Moot)?;
    let ceiling = lots.ceiling();
    let sizes =
        (members + 1..=ceiling).filter_map(|size| Some((size, lots.drain_time(size, pace)?)));
    let sizes = Vec::from_iter(sizes);
    if sizes.is_empty() && has(found, Kind::HotKey) {
        return Err(Miss::Moot);
    }
    let mut proof = vec![paces(&flow)];
    let turn = Turn::of(case, &flow).filter(|turn| turn.members_before > members);
    proof.extend(turn.map(|it| {
        format!(
            "it kept up with {} until about {}",
            it.members_before,
            case.when(it.at)
        )
    }));
    let (have, each) = (counted(members, "consumer"), per_second(pace));
    let drains = |(size, time): &(usize, Duration)| {
        format!("{size} would drain the backlog in about {}", span(*time))
    };
    let (summary, advice) = match sizes.first() {
        Some(first @ (needed, time)) => {
            proof.push(drains(first));
            let sooner = sizes.iter().find(|(_, it)| *it <= SOON.min(*time / 2));
            let sooner = sooner.or(sizes.iter().min_by_key(|(_, time)| *time));
            proof.extend(sooner.filter(|(size, _)| size > needed).map(drains));
            (
                format!("it has {have} at {each} each, and needs {needed} to keep up"),
                format!("scale to {needed} consumers or more"),
            )
        }
        None => (
            format!("it has {have} at {each} each, and one partition alone gets more"),
            "add partitions and then consumers, or make the consumers faster".to_owned(),
        ),
    };
    proof.push(format!(
        "its partitions keep at most {} busy",
        counted(ceiling, "consumer")
    ));
    Ok(vec![Cause {
        proof,
        advice,
        next: case.steps([Task::History]),
        subject: Subject {
            consumers_needed: sizes.first().map(|(needed, _)| *needed),
            ..Subject::default()
        },
        ..Cause::likely(Kind::TooFewConsumers, summary)
    }])
}

fn paces(flow: &Flow) -> String {
    let each = flow.busy.iter().map(|it| {
        let name = it
            .member
            .as_ref()
            .map_or("nobody".to_owned(), |it| it.name());
        format!(
            "{name} reads {} of {}",
            per_second(it.reads),
            per_second(it.arrives)
        )
    });
    some_of(each)
}
