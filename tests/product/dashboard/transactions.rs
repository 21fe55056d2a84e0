//! An open transaction in the record view, and `lagtop abort` beside it.

use rdkafka::{
    ClientConfig,
    producer::{BaseProducer, BaseRecord, Producer},
};

use super::ON_A_FREE_PORT;
use crate::support::{Home, PATIENCE, terminal::Terminal};

fn begin(address: &str, id: &str, value: &str) -> BaseProducer {
    let producer: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", address)
        .set("transactional.id", id)
        .create()
        .unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    producer.begin_transaction().unwrap();
    let record = BaseRecord::<(), _>::to("orders").payload(value);
    producer.send(record).unwrap();
    producer.flush(PATIENCE).unwrap();
    producer
}

#[test]
fn records_are_marked_by_their_own_transaction_until_an_abort_frees_them() {
    let home = Home::new();
    let mut terminal = Terminal::start(&home, &ON_A_FREE_PORT);
    let address = terminal.address();
    home.run(&["topic", "create", "orders"]).ok();
    (begin(&address, "early", "readable").commit_transaction(PATIENCE)).unwrap();
    let stuck = begin(&address, "stuck", "first");
    (begin(&address, "undone", "second").abort_transaction(PATIENCE)).unwrap();
    (begin(&address, "done", "third").commit_transaction(PATIENCE)).unwrap();
    let commit = "commit --group billing --topic orders:0 --offset 0 --execute";
    home.run(&Vec::from_iter(commit.split(' '))).ok();

    terminal.sees(&["orders/0", " 7 "]).press("v");
    terminal.sees(&["(uncommitted) first"]).sees(&["readable"]);
    (terminal.sees(&["held", "(aborted) second"])).sees(&["held", "third"]);
    assert!(!terminal.screen().contains(") third"));

    let abort = ["abort", "--topic", "orders:0", "--observe", "1s"];
    home.run(&abort).fails_with(0, "Dry run");
    (home.run(&[&abort[..], &["--execute"]].concat())).fails_with(0, "the transaction has ended");
    terminal.sees(&["(aborted) first"]);
    assert!(!terminal.screen().contains("held"));
    assert!(stuck.commit_transaction(PATIENCE).is_err());
}
