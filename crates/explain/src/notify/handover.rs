//! What a `watch` goes on with from the stopped watches of its cluster, which had other flags.
//!
//! An open notice belongs to one watch at a time: if two held it, one could resolve it while the other believed it open.

use std::path::{Path, PathBuf};

use lagtop_client::cluster::{GroupFilter, Scope};
use lagtop_common::{
    disk::{Disk, Lock, parent},
    model::{human::counted, text::printable},
};
use lagtop_watch::monitor::{Blindness, Incident, file_name};

use super::{
    Receiver,
    outbox::{OutboxState, read},
    receiver::OUTPUT_KEY,
};

/// The watch that is starting.
pub struct Heir<'a> {
    pub cluster: &'a str,
    pub flags: &'a GroupFilter,
    pub scope: &'a Scope,
    pub receivers: &'a [Receiver],
}

/// What remains of a stopped watch. It is to be written back once the heir's own file has the rest.
pub(super) struct Remains {
    pub path: PathBuf,
    /// `None` if nothing does.
    pub state: Option<OutboxState>,
    _lock: Lock,
}

impl Heir<'_> {
    /// Two teams may each watch their own groups of a cluster.
    pub(super) fn path(&self, folder: &Path) -> PathBuf {
        (folder.join(file_name(&format!("{} {}", self.cluster, self.flags)))).with_extension("json")
    }

    pub(super) fn inherit(
        &self,
        disk: &dyn Disk,
        path: &Path,
        own: &mut OutboxState,
    ) -> Vec<Remains> {
        let (folder, prefix) = (parent(path), file_name(&format!("{} ", self.cluster)));
        let mut names = disk.list(folder).unwrap_or_default();
        names.retain(|it| {
            it.starts_with(&prefix) && it.ends_with(".json") && folder.join(it) != path
        });
        let take = |name: &String| {
            let path = folder.join(name);
            // Another team's watch could not start while its lock is held.
            read(disk, &path)
                .ok()
                .filter(|it| self.has_to_do_with(name, it))?;
            let _lock = disk.try_lock(&path.with_added_extension("lock")).ok()??;
            let old = read(disk, &path).ok()?;
            let state = self.take(self.was(name, &old), old, own);
            if let Some(left) = state.as_ref().filter(|it| !it.open.is_empty()) {
                let (left, path) = (
                    counted(left.open.len(), "incident"),
                    path.display().to_string(),
                );
                tracing::warn!(
                    "a stopped watch with other groups or receivers keeps {left} open; run it again, or else resolve them by hand and remove {}",
                    printable(&path)
                );
            }
            Some(Remains { path, state, _lock })
        };
        names.iter().filter_map(take).collect()
    }

    /// Whether that is this very watch, before its `--ignore` was changed.
    fn was(&self, name: &str, old: &OutboxState) -> bool {
        let picks = GroupFilter {
            ignoring: Vec::new(),
            ..self.flags.clone()
        };
        let rest = name.strip_prefix(&file_name(&format!("{} {picks}", self.cluster)));
        rest.is_some_and(|it| it == ".json" || it.starts_with(&file_name(" except ")))
            && old.mailboxes.len() == self.receivers.len()
            && (self.receivers.iter()).all(|it| old.mailboxes.contains_key(&it.key))
    }

    /// Every watch has a standard output, but not the same one.
    fn shares(&self, key: &str) -> bool {
        key != OUTPUT_KEY && self.receivers.iter().any(|it| it.key == key)
    }

    fn has_to_do_with(&self, name: &str, old: &OutboxState) -> bool {
        let is_owing = !old.open.is_empty() || old.mailboxes.values().any(|it| it.queued() > 0);
        old.cluster.as_ref().is_none_or(|it| it == self.cluster)
            && (self.was(name, old) || is_owing && old.mailboxes.keys().any(|key| self.shares(key)))
    }

    /// From another watch, only what a shared receiver was told of the groups that this one watches too.
    fn take(
        &self,
        is_same: bool,
        mut old: OutboxState,
        own: &mut OutboxState,
    ) -> Option<OutboxState> {
        let is_ours = |it: &Incident| match &it.group {
            Some(group) => is_same || self.scope.covers(group),
            None => is_same || it.blindness > Blindness::Withheld,
        };
        let ours = Vec::from_iter(old.open.iter().filter(|it| is_ours(it)).cloned());
        for (key, mailbox) in &mut old.mailboxes {
            if is_same || self.shares(key) {
                let heir = own.mailboxes.entry(key.clone()).or_default();
                heir.take_from(mailbox, &ours, is_ours);
            }
        }
        for incident in ours {
            let is_told = own.mailboxes.values().any(|it| it.knows(&incident));
            if (is_same || is_told) && own.open.iter().all(|it| it.id != incident.id) {
                own.open.push(incident);
            }
        }
        if is_same {
            own.cluster_id = old.cluster_id.or(own.cluster_id.take());
            return None;
        }
        let others = Vec::from_iter(old.mailboxes.iter().filter(|it| it.0 != OUTPUT_KEY));
        (old.open).retain(|it| !is_ours(it) || others.iter().any(|(_, mailbox)| mailbox.knows(it)));
        if let Some(output) = old.mailboxes.get_mut(OUTPUT_KEY) {
            output.forget_all_but(&old.open);
        }
        Some(old)
    }
}
