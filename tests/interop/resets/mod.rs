//! Offset changes against Kafka's own tool, and on groups of real consumers.

#[path = "../../product/commands/busy.rs"]
mod busy;
mod live;
mod obstacles;
mod stock;

use crate::support::{Home, Ran};

/// Runs lagtop against one cluster.
struct Lagtop {
    home: Home,
    address: String,
}

impl Lagtop {
    fn at(address: String) -> Self {
        Self {
            home: Home::new(),
            address,
        }
    }

    fn run(&self, line: &str) -> Ran {
        self.run_with_input(line, "")
    }

    fn run_with_input(&self, line: &str, input: &str) -> Ran {
        let args: Vec<_> = line.split(' ').chain(["-b", &self.address]).collect();
        self.home.run_with_input(&args, input)
    }
}
