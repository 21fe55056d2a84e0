//! The dead letters that wait on this cluster, and the dialog that sends them back.

use std::{collections::BTreeMap, sync::Arc};

use lagtop_common::model::{GroupId, Offset, Timestamp, TopicName};
use lagtop_watch::reset::{
    Progress,
    redrive::{Choice, Redrive, Waiting},
};
use tui_input::Input;

use super::{Pane, State};

#[derive(Debug, Default)]
pub struct DeadLetters {
    pub waiting: BTreeMap<TopicName, Waiting>,
    /// For each topic, a sum of the offsets that it had when it was last asked about.
    pub asked: BTreeMap<TopicName, Offset>,
    pub asked_at: Option<Timestamp>,
}

#[derive(Debug)]
pub struct Redriving {
    pub choice: Choice,
    /// Those that there are to choose from.
    pub exceptions: Vec<String>,
    pub stage: RedriveStage,
}

#[derive(Debug)]
pub enum RedriveStage {
    Reading,
    Preview(Arc<Redrive>),
    Naming(Arc<Redrive>, Input),
    Sending(Progress),
}

impl State {
    /// The topics in which the group's letters wait.
    pub fn letters_of<'a>(&'a self, group: &'a GroupId) -> impl Iterator<Item = &'a Waiting> {
        let all = self.dead_letters.waiting.values();
        all.filter(move |it| !self.kept.shows_moment && it.letters(Some(group)).0 > 0)
    }

    /// The selected topic, or the first that the selected group's letters wait in.
    pub fn topic_to_redrive(&self) -> Option<&TopicName> {
        match self.pane() {
            Pane::Topics | Pane::TopicPartitions => self.lists.topics.selected(),
            Pane::Records => Some(&self.viewer.as_ref()?.request.partition.topic),
            Pane::Groups | Pane::Partitions => {
                Some(&self.letters_of(self.selected_group()?).next()?.topic)
            }
            _ => None,
        }
    }
}
