//! The members are all at their limit, and more records come than that.
//!
//! It is never proven: more of them help only if what they call can take more.

use std::time::Duration;

use lagtop_common::model::human::{counted, per_same_time};
use lagtop_watch::lag::{PartitionView, Verdict};

use super::{Case, Cause, Found, Kind, Miss, flow, has, may_scale, ruled_out, some_of};
use crate::cause::{
    Subject, Task,
    case::span,
    flow::{Flow, arrival, per_second},
    turn::Turn,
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
    let is_open = found.is_empty()
        && case.group.verdict == Verdict::Growing
        && !case.group.members.is_empty()
        && may_scale(case, found);
    by_pace(case, found).or_else(|miss| {
        if is_open {
            Ok(vec![without_a_pace(case)])
        } else {
            Err(miss)
        }
    })
}

/// Jobs that take minutes, or come in dumps, show no pace in the last two. The backlog has risen all the same.
fn without_a_pace(case: &Case) -> Cause {
    let have = counted(case.group.members.len(), "consumer");
    Cause {
        proof: vec!["its commits are too far apart to tell how many would keep up".to_owned()],
        advice: "find out whether its traffic has risen or its work has slowed; if the first, add consumers".to_owned(),
        next: case.steps([Task::History]),
        ..Cause::likely(Kind::TooFewConsumers, format!("it has {have}, too few for its traffic"))
    }
}

fn by_pace(case: &Case, found: &[Cause]) -> Found {
    let flow = flow(case, found)?;
    let (members, pace) = (case.group.members.len(), flow.pace());
    if !flow.falls_behind() {
        let [reads, arrives] = per_same_time([flow.reads(), flow.arrives()]);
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
    if (sizes.is_empty() && has(found, Kind::HotKey))
        || found.iter().any(|it| it.forbids_scaling)
        || case.group.is_delayed
    {
        return Err(Miss::Moot);
    }
    // One thread serves the stages before and after a repartition topic, so no one rate is its pace.
    let has_stages = case
        .rows()
        .any(|row| row.partition.topic.ends_with("-repartition"));
    let sizes = if has_stages || !may_scale(case, found) {
        Vec::new()
    } else {
        sizes
    };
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
        None if has_stages => {
            proof = vec![stages(case, &flow)];
            (
                format!("it has {have}, too few for its traffic"),
                "add threads or instances until it stops falling behind".to_owned(),
            )
        }
        None if !may_scale(case, found) => (
            format!("its consumers read {each} each, and one partition alone gets more"),
            "make them faster, or give the topic more partitions for those that are idle"
                .to_owned(),
        ),
        None => (
            format!("it has {have} at {each} each, and one partition alone gets more"),
            "add partitions and then consumers, or make the consumers faster".to_owned(),
        ),
    };
    proof.extend((!has_stages).then(|| {
        format!(
            "its partitions keep at most {} busy",
            counted(ceiling, "consumer")
        )
    }));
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

/// What arrives on each topic, and how far behind it is there.
fn stages(case: &Case, flow: &Flow) -> String {
    let each = case.group.by_topic().filter_map(|rows| {
        let rows = Vec::from_iter(rows);
        let lag = rows
            .iter()
            .filter_map(|row| row.lag.records())
            .fold(0, u64::saturating_add);
        let arrives = per_second(arrival(case, &rows, flow.window)?);
        Some(format!(
            "{} gets {arrives} and is {} behind",
            rows[0].partition.topic,
            counted(lag, "record")
        ))
    });
    some_of(each)
}

fn paces(flow: &Flow) -> String {
    let each = flow
        .busy
        .iter()
        .filter(|it| it.reads < it.arrives)
        .map(|it| {
            let name = it
                .member
                .as_ref()
                .map_or("nobody".to_owned(), |it| it.name());
            let [reads, arrives] = per_same_time([it.reads, it.arrives]);
            format!("{name} reads {reads} while {arrives} arrive")
        });
    some_of(each)
}
