//! Scenes that take days. Their traffic is thin, so that all of them are made in about a second.

mod stage;

use std::{ops::Range, time::Duration};

use lagtop_common::model::Timestamp;

use self::stage::{Stage, Workload};
use super::{Capture, Trouble, Truth};

// Times here are seconds since the start, which is a midnight in UTC.
const START: Timestamp = Timestamp(1_767_571_200_000);
const MINUTE: f64 = 60.0;
const HOUR: f64 = 60.0 * MINUTE;
const DAY: f64 = 24.0 * HOUR;
const END: f64 = 5.5 * DAY;

fn at(second: f64) -> Timestamp {
    START + Duration::from_secs_f64(second)
}

pub fn simulate(seed: u64) -> Capture {
    let mut stage = Stage::new(seed);
    nightly_job(&mut stage);
    nightly_job_misses(&mut stage);
    hourly_job(&mut stage);
    daily_peak(&mut stage);
    recurring_outage(&mut stage);
    hourly_sink_dies(&mut stage);
    stage.finish(format!("simulated {seed}"))
}

fn healthy(judged_from: f64) -> Truth {
    Truth {
        judged_from: Some(at(judged_from)),
        harmful: vec!["skip".to_owned()],
        ..Truth::default()
    }
}

fn sick(judged_from: f64, cause: &str, troubles: Vec<Trouble>) -> Truth {
    Truth {
        troubles,
        causes: vec![cause.to_owned()],
        ..healthy(judged_from)
    }
}

/// Something periodic has missed its turn. It may be dated from its last turn, and must be told by the next.
fn missed_turn(turn: f64, period: f64) -> Trouble {
    let allowance = Duration::from_secs_f64(1.1 * period);
    Trouble {
        began: at(turn),
        ended: None,
        due: allowance,
        slack: allowance,
    }
}

/// Each start comes up to a hundredth of the period late.
fn schedule(stage: &mut Stage, span: Range<f64>, period: f64) -> Vec<f64> {
    let turns = (0..).map(|turn| span.start + f64::from(turn) * period);
    turns
        .take_while(|turn| *turn < span.end)
        .map(|turn| turn + stage.between(0.0, period / 100.0))
        .collect()
}

/// A job that joins at each start, works for a while, and leaves.
fn job(stage: &mut Stage, arrivals: Vec<f64>, starts: &[f64], length: f64, cost: f64) -> Workload {
    let runs = Vec::from_iter(starts.iter().map(|start| *start..start + length));
    Workload {
        arrivals,
        cost: stage.about(cost),
        working: runs.clone(),
        present: runs,
        flushes: None,
    }
}

fn nightly(stage: &mut Stage, starts: &[f64]) -> Workload {
    let rate = stage.about(1.0 / MINUTE);
    let arrivals = stage.arrivals(0.0, |_| rate);
    job(stage, arrivals, starts, 20.0 * MINUTE, 0.5)
}

fn nightly_job(stage: &mut Stage) {
    let first = stage.between(HOUR, 4.0 * HOUR);
    let starts = schedule(stage, first..END, DAY);
    let workload = nightly(stage, &starts);
    let story = "a job joins each night, works off the day's records, and leaves";
    stage.play("nightly-job", story, &workload, healthy(starts[2] + HOUR));
}

fn nightly_job_misses(stage: &mut Stage) {
    let first = stage.between(HOUR, 4.0 * HOUR);
    let starts = schedule(stage, first..END, DAY);
    let workload = nightly(stage, &starts[..4]);
    let troubles = vec![missed_turn(starts[4], DAY)];
    let truth = sick(starts[2] + HOUR, "no_consumers", troubles);
    let story = "a job runs on four nights, and never again";
    stage.play("nightly-job-misses", story, &workload, truth);
}

fn hourly_job(stage: &mut Stage) {
    let born = END - DAY;
    let rate = stage.about(0.05);
    let arrivals = stage.arrivals(born, |_| rate);
    let first = born + stage.between(MINUTE, HOUR);
    let starts = schedule(stage, first..END, HOUR);
    let workload = job(stage, arrivals, &starts, 2.0 * MINUTE, 0.3);
    let story = "for a day, a job has joined each hour, read what was there, and left";
    let truth = healthy(starts[2] + 5.0 * MINUTE);
    stage.play("hourly-job", story, &workload, truth);
}

fn daily_peak(stage: &mut Stage) {
    let cost = stage.about(10.0);
    let first = stage.between(6.0 * HOUR, 8.0 * HOUR);
    let starts = schedule(stage, first..END, DAY);
    let peaks = Vec::from_iter(starts.iter().map(|start| *start..start + stage.about(HOUR)));
    // A member for each of two partitions: the load is 15% of what they manage, and 150% in a peak.
    let arrivals = stage.arrivals(0.0, |second| {
        let is_peak = peaks.iter().any(|peak| peak.contains(&second));
        (if is_peak { 3.0 } else { 0.3 }) / cost
    });
    let workload = Workload {
        arrivals,
        cost,
        ..Workload::service(0.0)
    };
    let story =
        "each morning an hour's peak puts it half an hour behind, which it always works off";
    let truth = healthy(starts[1] + 3.0 * HOUR);
    stage.play("daily-peak", story, &workload, truth);
}

fn recurring_outage(stage: &mut Stage) {
    let born = END - 8.0 * HOUR;
    let rate = stage.about(0.5);
    let mut workload = Workload {
        arrivals: stage.arrivals(born, |_| rate),
        cost: 0.05,
        working: Vec::new(),
        ..Workload::service(born)
    };
    let mut troubles = Vec::new();
    let mut resumed = born;
    for hours_in in [2.0, 4.0, 6.0] {
        let began = born + stage.between(hours_in, hours_in + 1.0) * HOUR;
        workload.working.push(resumed..began);
        resumed = began + stage.about(20.0 * MINUTE);
        troubles.push(Trouble {
            began: at(began),
            ended: Some(at(resumed)),
            due: Duration::from_secs(120),
            slack: Duration::from_secs(60),
        });
    }
    workload.working.push(resumed..END);
    let story = "a service hangs for about 20 minutes, three times in eight hours";
    let truth = sick(born, "stuck_member", troubles);
    stage.play("recurring-outage", story, &workload, truth);
}

fn hourly_sink_dies(stage: &mut Stage) {
    let born = END - DAY;
    let rate = stage.about(0.05);
    let first = born + stage.between(10.0 * MINUTE, HOUR);
    let mut flushes = schedule(stage, first..END - 3.0 * HOUR, HOUR);
    let missed = flushes.pop().expect("a day has many hours");
    let truth = sick(flushes[2], "stuck_member", vec![missed_turn(missed, HOUR)]);
    let workload = Workload {
        arrivals: stage.arrivals(born, |_| rate),
        flushes: Some(flushes),
        ..Workload::service(born)
    };
    let story =
        "a sink commits each hour for most of a day; then its members stay, but commit no more";
    stage.play("hourly-sink-dies", story, &workload, truth);
}
