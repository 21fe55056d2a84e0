//! The group coordinator: membership, assignment and committed offsets. Pure.

pub mod assignors;
mod requests;
mod settings;

pub use requests::*;
pub use settings::Settings;
