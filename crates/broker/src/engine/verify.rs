//! Checks a data folder that no engine has open: every byte of it, and then whether a start would succeed.

use super::{Engine, OpenError, Options, topic_rules};
use crate::storage::{self, Finding, Report};

pub struct Verified {
    pub report: Report,
    /// Why the engine cannot start, though no damage stands in its way.
    pub obstacle: Option<OpenError>,
}

/// Without `repair`, no record and no state is changed.
pub fn verify(options: Options, repair: bool) -> Result<Verified, OpenError> {
    let rules = topic_rules(&options.settings);
    let report = storage::verify(options.disk.clone(), &options.folder, &rules, repair)?;
    drop(rules);
    let is_sound = repair || !report.findings.iter().any(Finding::is_damage);
    let obstacle = is_sound.then(|| Engine::load(options).err()).flatten();
    Ok(Verified { report, obstacle })
}
