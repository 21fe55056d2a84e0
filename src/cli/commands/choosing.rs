//! The flags that choose groups, and how they combine with a cluster's `match` and `ignore` in `config.toml`.

use lagtop_client::cluster::{Glob, GroupFilter, Scope};
use lagtop_common::model::{EVENTS_TOPIC, GroupId, OFFSETS_TOPIC};
use lagtop_watch::lag::View;

use crate::cli::Connection;

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct GroupFlags {
    /// This group; repeat it for several
    #[arg(id = "group", long, value_name = "GROUP")]
    pub named: Vec<GroupId>,
    /// The groups whose names match, like 'billing-*'; may be repeated
    #[arg(id = "match", long, value_name = "GLOB")]
    pub matching: Vec<Glob>,
    /// Leave out the groups whose names match, like 'ci-*'; may be repeated
    #[arg(id = "ignore", long, value_name = "GLOB")]
    pub ignoring: Vec<Glob>,
}

impl GroupFlags {
    /// Whether the groups are all named outright, so that no listing is needed.
    pub fn are_all_named(&self) -> bool {
        !self.named.is_empty() && self.matching.is_empty()
    }

    /// The flags alone.
    pub fn filter(&self) -> GroupFilter {
        GroupFilter {
            named: self.named.clone(),
            matching: self.matching.clone(),
            ignoring: self.ignoring.clone(),
        }
    }

    /// The groups, with what watching them needs: every topic, or where the flags pick groups, only theirs.
    ///
    /// `--group` and `--match` set the configuration aside, or the groups that it ignores could not be cleaned up.
    pub fn scope(&self, connection: &Connection) -> Scope {
        self.scope_within(&connection.groups)
    }

    /// The same, from the cluster's own `match` and `ignore`.
    pub fn scope_within(&self, configured: &GroupFilter) -> Scope {
        let mut filter = self.filter();
        let picks = !self.named.is_empty() || !self.matching.is_empty();
        if !picks {
            filter.matching.clone_from(&configured.matching);
            filter.ignoring.extend_from_slice(&configured.ignoring);
        }
        Scope {
            groups: self.are_all_named().then(|| self.named.clone()),
            topics: picks.then(|| vec![OFFSETS_TOPIC.into(), EVENTS_TOPIC.into()]),
            filter,
        }
    }

    /// Those that are named, whether or not they exist, and the others in a view of [`Self::scope`].
    pub fn chosen(&self, view: &View) -> Vec<GroupId> {
        let found = view.groups.iter().map(|group| &group.id);
        let matched = found.filter(|id| !self.named.contains(id));
        self.named.iter().chain(matched).cloned().collect()
    }
}
