//! The whole watcher on captured workloads. `cargo test --lib workloads -- --nocapture` prints the figures of `docs/lag.md`.

mod afterwards;
mod agreement;
mod applications;
mod capture;
mod causes;
mod days;
mod figures;
mod ways;
