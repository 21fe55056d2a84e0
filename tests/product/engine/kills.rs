//! `kill -9` under load from an idempotent and a transactional producer, again and again on one folder.

use std::{
    collections::{BTreeSet, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
};

use super::*;

const SETTINGS: &str = "[engine]
log.segment.bytes = 65536
offsets.topic.segment.bytes = 4096
log.flush.interval.ms = 50
log.cleaner.backoff.ms = 20
";

#[derive(Default)]
struct Acknowledged {
    records: Vec<Stored>,
    transactions: Vec<i64>,
}

#[test]
fn nothing_acknowledged_is_lost_or_doubled_and_transactions_stay_whole() {
    let cycles = if std::env::var_os("LAGTOP_LONG").is_some() {
        200
    } else {
        3
    };
    let home = Home::new();
    home.write_config(SETTINGS);
    let mut acknowledged = Acknowledged::default();
    for cycle in 0..cycles {
        let sync = ["interval", "always"][cycle as usize % 2];
        let server = Server::start(home.command(&[&SERVE[..], &["--sync", sync]].concat()));
        load_and_kill(server, cycle, &mut acknowledged);
    }
    let verified = home.run(&["verify"]).ok();
    assert!(verified.contains("no damage"), "{verified}");

    let server = home.serve();
    // The application's next instance aborts whatever the last one left open.
    mover(&server);
    let (records, failure) = try_consume(&server, "stream");
    assert_eq!(failure, None);
    let values: HashSet<_> = records.iter().map(|(_, value)| value).collect();
    assert_eq!(values.len(), records.len(), "a record was doubled");
    for record in &acknowledged.records {
        assert_eq!(records.get(record.0 as usize), Some(record));
    }

    let debits = consume(&server, "debits");
    assert_eq!(debits, consume(&server, "credits"));
    let numbers: BTreeSet<i64> = debits
        .iter()
        .map(|number| number.parse().unwrap())
        .collect();
    assert_eq!(numbers.len(), debits.len(), "a transaction was doubled");
    assert!(
        acknowledged
            .transactions
            .iter()
            .all(|number| numbers.contains(number))
    );
    assert_eq!(
        committed(&server, "stream"),
        Offset::Offset(*numbers.last().unwrap())
    );
    eprintln!(
        "{cycles} kills, {} records, {} transactions",
        records.len(),
        numbers.len()
    );
}

fn mover(server: &Server) -> BaseProducer<Receipts> {
    let producer = producer(server, &[("transactional.id", "mover"), ("linger.ms", "0")]);
    producer.init_transactions(PATIENCE).unwrap();
    producer
}

fn load_and_kill(server: Server, cycle: i64, acknowledged: &mut Acknowledged) {
    let streamer = producer(
        &server,
        &[("enable.idempotence", "true"), ("linger.ms", "0")],
    );
    for topic in ["stream", "debits", "credits"] {
        streamer
            .client()
            .fetch_metadata(Some(topic), PATIENCE)
            .unwrap();
    }
    let killed = Arc::new(AtomicBool::new(false));
    let transactions = start_moving(&server, cycle, killed.clone());
    let mut committed = Vec::new();
    let is_alive = || !killed.load(Ordering::Relaxed);
    thread::scope(|scope| {
        scope.spawn(|| {
            for number in (0..).take_while(|_| is_alive()) {
                send(&streamer, "stream", &format!("{cycle}/{number:<200}"));
                streamer.poll(if number % 10 == 0 {
                    MOMENT
                } else {
                    Duration::ZERO
                });
            }
        });
        let _stop_threads = SetOnDrop(&killed);
        wait_until("both producers to get going", || {
            committed.extend(transactions.try_iter());
            !committed.is_empty() && !streamer.context().0.lock().unwrap().0.is_empty()
        });
        // Spreads the kills over the steps of a transaction.
        thread::sleep(Duration::from_micros(
            fastrand::Rng::with_seed(cycle as u64).u64(..150_000),
        ));
        drop(server);
    });
    acknowledged
        .records
        .append(&mut streamer.context().0.lock().unwrap().0);
    acknowledged
        .transactions
        .extend(committed.into_iter().chain(transactions.try_iter()));
}

/// Commits one transaction after another, and reports each. The thread is never joined, because librdkafka
/// can outstay its timeout for good when the broker dies in mid-call.
fn start_moving(server: &Server, cycle: i64, killed: Arc<AtomicBool>) -> mpsc::Receiver<i64> {
    let (mover, group) = (mover(server), consumer(server).group_metadata().unwrap());
    let (report, transactions) = mpsc::channel();
    thread::spawn(move || {
        // Short calls, repeated, notice the kill soon and still succeed on a slow machine.
        let insist = |call: &dyn Fn(Duration) -> Result<(), KafkaError>| {
            std::iter::repeat_with(|| call(MOMENT * 20))
                .take_while(|_| !killed.load(Ordering::Relaxed))
                .any(|outcome| outcome.is_ok())
        };
        for number in cycle * 1_000_000.. {
            let (value, offsets) = (number.to_string(), at("stream", Offset::Offset(number)));
            let committed = mover.begin_transaction().is_ok()
                && send(&mover, "debits", &value)
                && insist(&|timeout| mover.send_offsets_to_transaction(&offsets, &group, timeout))
                && send(&mover, "credits", &value)
                && insist(&|timeout| mover.commit_transaction(timeout));
            if !committed || report.send(number).is_err() {
                return;
            }
        }
    });
    transactions
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
