//! What there is to say of the records that a consumer would read next, in a form that does not hold on to them.
//!
//! A consumer commits after a batch, so the record that stops it may lie anywhere in the batch after its commit.

use std::ops::Range;

use lagtop_common::model::{Offset, Record, RecordKind, Timestamp, human::counted};

use super::{
    Insight, Insights,
    neighbours::{MAX_RARE, Suspicion},
};

const QUOTED_CHARACTERS: usize = 120;

#[derive(Clone, Debug, Default)]
pub struct UnreadBatch {
    /// How many records were looked at.
    pub count: usize,
    /// Where the reading ended.
    pub next: Offset,
    pub first: Option<Summary>,
    /// Those that something speaks against, the likeliest first.
    pub suspects: Vec<Summary>,
}

#[derive(Clone, Debug)]
pub struct Summary {
    pub offset: Offset,
    pub timestamp: Option<Timestamp>,
    /// The unread records before it.
    pub preceding: usize,
    pub is_malformed: bool,
    /// It fails its schema.
    pub is_broken: bool,
    /// Its start, and the findings.
    pub quoted: Vec<String>,
    /// Its sizes, and the findings without the names of fields.
    pub redacted: Vec<String>,
}

impl UnreadBatch {
    pub fn of(records: &[Record], insights: &Insights, read: Range<Offset>) -> Self {
        let is_unread = |it: &&Record| it.offset >= read.start && it.kind == RecordKind::Data;
        let unread = Vec::from_iter(records.iter().filter(is_unread));
        let suspicion = |index: &usize| Insight::of(insights, unread[*index]).suspicion;
        let with = |wanted| (0..unread.len()).filter(move |it| suspicion(it) == wanted);
        let mut unusual = Vec::from_iter(with(Suspicion::Unusual));
        if unusual.len() > MAX_RARE {
            unusual.clear();
        }
        let suspects = with(Suspicion::Malformed).take(1).chain(unusual);
        let summary =
            |index: usize| Summary::of(unread[index], Insight::of(insights, unread[index]), index);
        Self {
            count: unread.len(),
            next: read.end,
            first: (!unread.is_empty()).then(|| summary(0)),
            suspects: suspects.map(summary).collect(),
        }
    }
}

impl Summary {
    fn of(record: &Record, insight: &Insight, preceding: usize) -> Self {
        let size = |part: &str, bytes: Option<&[u8]>| match bytes {
            Some(bytes) => format!("a {part} of {}", counted(bytes.len(), "byte")),
            None => format!("no {part}"),
        };
        let (key, value) = (
            size("key", record.key.as_deref()),
            size("value", record.value.as_deref()),
        );
        let (offset, start) = (record.offset, insight.quote(record, QUOTED_CHARACTERS));
        let quoted = vec![format!("record {offset}: {start}")];
        let described = vec![format!("record {offset} has {key} and {value}")];
        Self {
            offset,
            timestamp: record.timestamp,
            preceding,
            is_malformed: insight.suspicion == Suspicion::Malformed,
            is_broken: insight.is_broken(),
            quoted: [quoted, insight.findings(), insight.obstacles()].concat(),
            redacted: [described, insight.redacted_findings()].concat(),
        }
    }
}
