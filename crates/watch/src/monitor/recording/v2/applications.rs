//! Connectors and writers. An exception's message can quote a record, and is not stored.

use std::sync::Arc;

use lagtop_common::model::{GroupId, Timestamp, TopicName};
use serde::{Deserialize, Serialize};

use crate::lag::{self, ConnectorState, Failure, Proof};

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Applications {
    connectors: Vec<Connector>,
    writers: Vec<(TopicName, GroupId, String)>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Connector {
    group: GroupId,
    name: String,
    state: String,
    since: Timestamp,
    tasks: usize,
    /// The task, the time, the worker and the exception's class.
    failures: Vec<(Option<i32>, Timestamp, String, Option<String>)>,
}

impl From<lag::Applications> for Applications {
    fn from(live: lag::Applications) -> Self {
        let failure = |it: &Failure| (it.task, it.at, it.worker.clone(), it.exception.clone());
        let connectors = live.connectors.into_iter().map(|(group, live)| Connector {
            group,
            name: live.name.clone(),
            state: live.state.name().into(),
            since: live.since,
            tasks: live.tasks,
            failures: live.failures.iter().map(failure).collect(),
        });
        let writers = live.writers.into_iter().flat_map(|(topic, all)| {
            (all.into_iter()).map(move |(group, proof)| (topic.clone(), group, proof.name().into()))
        });
        Self {
            connectors: connectors.collect(),
            writers: writers.collect(),
        }
    }
}

impl From<Applications> for lag::Applications {
    fn from(stored: Applications) -> Self {
        let mut live = Self::default();
        for it in stored.connectors {
            let state = ConnectorState::ALL
                .into_iter()
                .find(|state| state.name() == it.state);
            let failure = |(task, at, worker, exception)| Failure {
                task,
                at,
                worker,
                exception,
                message: None,
            };
            let connector = lag::Connector {
                earlier: Vec::new(),
                name: it.name,
                state: state.unwrap_or_default(),
                since: it.since,
                tasks: it.tasks,
                failures: it.failures.into_iter().map(failure).collect(),
            };
            live.connectors.insert(it.group, Arc::new(connector));
        }
        for (topic, group, word) in stored.writers {
            let proof = Proof::ALL.into_iter().find(|proof| proof.name() == word);
            let writers = live.writers.entry(topic).or_default();
            writers.push((group, proof.unwrap_or(Proof::Declared)));
        }
        live
    }
}
