//! A cause in JSON. A field that does not apply to its kind is left out.

use lagtop_common::model::{BrokerId, Offset};
use serde::{Serialize, Serializer};

use super::{Cause, Diagnosis, Kind};

#[derive(Serialize)]
struct Fields<'a> {
    kind: &'static str,
    certainty: &'static str,
    summary: &'a str,
    evidence: String,
    advice: &'a str,
    next: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    topic: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partition: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<Offset>,
    #[serde(skip_serializing_if = "Option::is_none")]
    suspect_offset: Option<Offset>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_share: Option<f64>,
    /// `null` where no number of them keeps up.
    #[serde(skip_serializing_if = "Option::is_none")]
    consumers_needed: Option<Option<usize>>,
    /// `null` where no coordinator knows the producer.
    #[serde(skip_serializing_if = "Option::is_none")]
    transactional_id: Option<Option<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    producer_id: Option<Option<i64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    client_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    broker: Option<BrokerId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    connector: Option<&'a str>,
    /// `null` where the connector itself has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<Option<i32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    upstream_group: Option<&'a str>,
}

impl Diagnosis {
    /// Its causes, for an incident.
    pub fn to_keep(&self) -> Vec<serde_json::Value> {
        let causes = self.causes.iter().cloned().map(Cause::without_contents);
        causes.flat_map(serde_json::to_value).collect()
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let about = &self.subject;
        let is_transaction = matches!(self.kind, Kind::OpenTransaction | Kind::HangingTransaction);
        let sentences = [self.summary.as_str()].into_iter().chain(self.details());
        let fields = Fields {
            kind: self.kind.name(),
            certainty: self.certainty(),
            summary: &self.summary,
            evidence: Vec::from_iter(sentences).join("; "),
            advice: &self.advice,
            next: self.next.iter().map(|step| step.command.as_str()).collect(),
            topic: about.partition.as_ref().map(|it| it.topic.as_str()),
            partition: about.partition.as_ref().map(|it| it.partition),
            offset: about.offset,
            suspect_offset: about.suspect_offset,
            key: about.key.as_deref(),
            key_share: about.key_share,
            consumers_needed: (self.kind == Kind::TooFewConsumers)
                .then_some(about.consumers_needed),
            transactional_id: is_transaction.then_some(about.transactional_id.as_deref()),
            producer_id: is_transaction.then_some(about.producer_id),
            client_id: about.client_id.as_deref(),
            broker: about.broker,
            connector: about.connector.as_deref(),
            task: about.connector.as_ref().map(|_| about.task),
            error: (about.exception.iter().chain(&about.message).cloned())
                .reduce(|class, message| format!("{class}: {message}")),
            upstream_group: about.upstream_group.as_deref(),
        };
        fields.serialize(serializer)
    }
}
