//! The `lagtop` binary as a client of Apache Kafka. The state that it reports is set up by other clients.

mod aborts;
mod by_hand;
mod group_kinds;
mod identity;
mod lag_rules;
mod older;
mod quotas;
mod reach;
pub mod scene;
mod secured;
mod share_groups;
