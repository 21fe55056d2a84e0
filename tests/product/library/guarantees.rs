//! The three examples, each killed with SIGKILL in mid-batch and then run to the end.

#[path = "../../../examples/at_least_once.rs"]
#[expect(dead_code, reason = "its main is for people")]
mod at_least_once;
#[path = "../../../examples/at_most_once.rs"]
#[expect(dead_code, reason = "its main is for people")]
mod at_most_once;
#[path = "../../../examples/exactly_once.rs"]
#[expect(dead_code, reason = "its main is for people")]
mod exactly_once;

use std::{
    collections::BTreeSet,
    error::Error,
    fs,
    io::Write,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::Command,
};

use at_least_once::Ledger;
use lagtop::{Engine, Isolation, NewRecord, Record};
use rustix::process::{Signal, getpid, kill_process};

const PAYMENTS: usize = 100;
/// Each run dies after processing this many records, in batches of 10: inside a batch, at the first record
/// of one, and at the last.
const CRASHES: [usize; 3] = [14, 11, 20];

type Outcome = Result<(), Box<dyn Error>>;
type Process<'a> = &'a mut dyn FnMut(&Record) -> Outcome;

#[derive(Debug, PartialEq)]
struct Tally {
    lost: usize,
    repeated: usize,
}

impl Tally {
    fn of<T: Ord>(seen: Vec<T>) -> Self {
        let distinct = BTreeSet::from_iter(&seen).len();
        Self {
            lost: PAYMENTS - distinct,
            repeated: seen.len() - distinct,
        }
    }
}

#[test]
fn at_most_once_loses_the_rest_of_each_batch() {
    let (_folder, tally) =
        crash_and_resume(|engine, _, process| at_most_once::consume(engine, process));
    assert_eq!(
        tally,
        Tally {
            lost: 6 + 9,
            repeated: 0
        }
    );
}

#[test]
fn at_least_once_repeats_the_start_of_each_batch_and_the_ledger_ignores_it() {
    let (folder, tally) = crash_and_resume(|engine, folder, process| {
        at_least_once::consume(engine, |payment| {
            Ledger::apply(&folder.join("ledger"), payment)?;
            process(payment)
        })
    });
    assert_eq!(
        tally,
        Tally {
            lost: 0,
            repeated: 4 + 1 + 10
        }
    );
    let ledger = Ledger::load(&folder.path().join("ledger")).unwrap();
    assert_eq!(ledger.total, (1..=PAYMENTS as u64).sum::<u64>());
}

#[test]
fn exactly_once_commits_one_invoice_for_each_payment() {
    let (folder, tally) =
        crash_and_resume(|engine, _, process| exactly_once::consume(engine, process));
    let engine = Engine::open(folder.path().join("engine")).unwrap();
    let invoices = |isolation| {
        let records = exactly_once::invoices(&engine, isolation).unwrap();
        Tally::of(records.into_iter().map(|record| record.value).collect())
    };
    assert_eq!(
        tally,
        Tally {
            lost: 0,
            repeated: 4 + 1 + 10
        }
    );
    assert_eq!(invoices(Isolation::ReadUncommitted), tally);
    assert_eq!(
        invoices(Isolation::ReadCommitted),
        Tally {
            lost: 0,
            repeated: 0
        }
    );
}

/// Runs the calling test again in a child process for each crash, and tallies what they all processed.
fn crash_and_resume(example: fn(&Engine, &Path, Process) -> Outcome) -> (tempfile::TempDir, Tally) {
    if let (Some(folder), Ok(limit)) = (std::env::var_os("CRASH_IN"), std::env::var("CRASH_AFTER"))
    {
        run(example, &PathBuf::from(folder), limit.parse().unwrap());
        unreachable!("the consumer ran out of records before its crash");
    }
    let folder = tempfile::tempdir().unwrap();
    let mut producer = Engine::open(folder.path().join("engine"))
        .unwrap()
        .producer()
        .unwrap();
    for amount in 1..=PAYMENTS {
        producer
            .send("payments", NewRecord::new(&amount.to_string()))
            .unwrap();
    }
    drop(producer);

    for limit in CRASHES {
        let child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap()])
            .env("CRASH_IN", folder.path())
            .env("CRASH_AFTER", limit.to_string())
            .output()
            .unwrap();
        assert_eq!(
            child.status.signal(),
            Some(Signal::KILL.as_raw()),
            "{child:?}"
        );
    }
    run(example, folder.path(), usize::MAX);
    let processed = fs::read_to_string(folder.path().join("processed")).unwrap();
    let tally = Tally::of(processed.lines().collect());
    (folder, tally)
}

fn run(example: fn(&Engine, &Path, Process) -> Outcome, folder: &Path, mut limit: usize) {
    let engine = Engine::open(folder.join("engine")).unwrap();
    let mut processed = fs::File::options()
        .create(true)
        .append(true)
        .open(folder.join("processed"))
        .unwrap();
    let mut process = |payment: &Record| {
        writeln!(processed, "{}", payment.offset)?;
        limit -= 1;
        if limit == 0 {
            kill_process(getpid(), Signal::KILL)?;
        }
        Ok(())
    };
    example(&engine, folder, &mut process).unwrap();
}
