//! Shares out the process's descriptors between segment files, connections and everything else.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::OpenError;

/// With less, the threads of one sync could take all that is left.
pub(super) const LEAST: u64 = 128;
/// From this limit on, segment files and the rest have their full shares.
const AMPLE: u64 = 1_024;

/// How many segment files may stay open.
pub(super) fn file_limit() -> Result<usize, OpenError> {
    match raise_to(AMPLE) {
        limit @ ..LEAST => Err(OpenError::Descriptors(limit)),
        limit => Ok(for_files(limit) as usize),
    }
}

/// How many of the `wanted` connections fit beside those files.
pub fn connection_limit(wanted: usize) -> usize {
    let reserved = |limit| for_files(limit) + (limit / 4).clamp(64, 128);
    let limit = raise_to((wanted as u64 + reserved(AMPLE)).max(AMPLE));
    wanted.min(limit.saturating_sub(reserved(limit)) as usize)
}

fn for_files(limit: u64) -> u64 {
    limit.min(AMPLE) / 4
}

/// Raises the soft limit as far as is needed and allowed, and returns how many of the `needed` it gives.
fn raise_to(needed: u64) -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < needed) {
        let current = Some(maximum.map_or(needed, |maximum| maximum.min(needed)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
    let current = getrlimit(Resource::Nofile).current;
    current.map_or(needed, |current| current.min(needed))
}
