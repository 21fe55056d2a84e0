//! The real binary and the public library, with librdkafka as an independent client.

mod commands;
mod dashboard;
mod engine;
mod groups;
mod library;
mod repository;
#[path = "../support/mod.rs"]
mod support;
mod unattended;
mod watching;
