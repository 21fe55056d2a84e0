//! What stands between an operator and a change. Every change passes here.

use lagtop_common::model::text::printable;

use super::error::{Error, refuse};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guards {
    /// What forbids every change, such as `--read-only`.
    pub read_only: Option<String>,
    /// A change needs the name of what it changes to be typed.
    pub protected: bool,
}

impl Guards {
    /// For a change that only adds: a new topic, or records.
    pub fn allow_writing(&self) -> Result<(), Error> {
        if let Some(source) = &self.read_only {
            refuse!("changes are turned off by {}", printable(source));
        }
        Ok(())
    }

    /// For a change to the group or topic `subject`, whose name the operator may have `typed`.
    pub fn allow(&self, subject: &str, typed: Option<&str>) -> Result<(), Error> {
        self.allow_writing()?;
        if self.protected && typed != Some(subject) {
            refuse!(
                "this cluster is protected: a change needs the name {} to be typed",
                printable(subject)
            );
        }
        Ok(())
    }
}
