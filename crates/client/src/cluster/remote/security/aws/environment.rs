//! The variables that AWS's tools read.

use std::collections::BTreeMap;

#[derive(Default)]
pub struct Environment(pub BTreeMap<String, String>);

impl Environment {
    pub fn of_process() -> Self {
        let all = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self(all.filter(|(name, _)| name.starts_with("AWS_")).collect())
    }

    /// A blank value counts as none.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    pub fn region(&self) -> Option<&str> {
        self.get("AWS_REGION").or(self.get("AWS_DEFAULT_REGION"))
    }
}
