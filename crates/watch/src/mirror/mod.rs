//! Two clusters with a mirror between them: which topics are copies, where a place in one log lies in the
//! other, and how far the mirror has come.

mod mirrored;
mod names;
mod place;
mod progress;
mod search;
mod tail;
#[cfg(test)]
mod tests;

pub use mirrored::{Mirrored, refusal};
pub use names::{copy_of, source_aliases};
pub use place::{Miss, Place};
pub use progress::Named;
pub use search::{Wanted, find_places};
pub use tail::{Tail, unreadable};
