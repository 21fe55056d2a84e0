//! The client against mocks. Its contract is run on real brokers beside the embedded backend's.

mod applications;
mod faults;
pub mod http;
mod manners;
mod mock;
mod replies;
mod services;
mod tunnels;
