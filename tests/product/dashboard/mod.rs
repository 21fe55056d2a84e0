//! The dashboard as a person meets it: the real binary, a terminal, and keys.

mod causes;
mod offsets;
mod start_and_stop;
mod transactions;

use crate::support::{Home, Server};

const ON_A_FREE_PORT: [&str; 4] = ["--listen", "127.0.0.1:0", "--interval", "200ms"];

/// A serving engine where the stopped group `billing` has read 40 of the 100 records in `orders`.
fn billing_is_behind(home: &Home) -> Server {
    let server = home.serve();
    let records: String = (0..100)
        .map(|number| format!("{{\"order\":{number}}}\n"))
        .collect();
    home.run(&["topic", "create", "orders", "--partitions", "1"])
        .ok();
    home.run_with_input(&["produce", "--topic", "orders"], &records)
        .ok();
    home.run(&[
        "commit",
        "--group",
        "billing",
        "--topic",
        "orders:0",
        "--offset",
        "40",
        "--execute",
    ])
    .ok();
    server
}
