//! What stands between an operator and a change.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guards {
    /// What forbids every change, such as `--read-only`.
    pub read_only: Option<String>,
    /// A change needs the name of what it changes to be typed.
    pub protected: bool,
}
