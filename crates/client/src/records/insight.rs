//! A closer look at a run of records: each decoded, and held against its neighbours.

use std::{collections::BTreeMap, time::Duration};

use lagtop_common::model::{Isolation, Offset, Record, TopicName, TopicPartition};
use tokio::time::timeout;

use super::{
    decoder::{Decoder, is_decodable},
    neighbours::{
        Difference, NEIGHBOURS, Suspicion, Traits, differences, shares_its_fault,
        suspicion_of_fault,
    },
    reading::{Decoded, Reading, one_line},
};
use crate::cluster::{Cluster, Read};

const NEIGHBOUR_BYTES: usize = 1 << 20;
/// For all the records of one look, since each may decode to far more than its size.
const MAX_JSON_BYTES: usize = 24 << 20;
const MAX_FIELDS: usize = 200_000;

pub type Insights = BTreeMap<Offset, Insight>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Insight {
    pub decoded: Decoded,
    differences: Vec<Difference>,
    /// Those before it do not decode either.
    is_fault_usual: bool,
    pub(super) suspicion: Suspicion,
}

impl Insight {
    /// An empty one for a record that was not looked at, such as a marker.
    pub fn of<'a>(insights: &'a Insights, record: &Record) -> &'a Self {
        static NONE: Insight = Insight {
            decoded: Decoded {
                key: None,
                value: None,
            },
            differences: Vec::new(),
            is_fault_usual: false,
            suspicion: Suspicion::None,
        };
        insights.get(&record.offset).unwrap_or(&NONE)
    }

    /// `key k, value v`, with the start of each.
    pub fn quote(&self, record: &Record, characters: usize) -> String {
        let start = |bytes: Option<&[u8]>, reading: &Option<Reading>| {
            let line = bytes.map_or("null".to_owned(), |it| one_line(it, reading.as_ref()));
            match line.char_indices().nth(characters) {
                Some((end, _)) => format!("{}…", &line[..end]),
                None => line,
            }
        };
        let key = start(record.key.as_deref(), &self.decoded.key);
        let value = start(record.value.as_deref(), &self.decoded.value);
        format!("key {key}, value {value}")
    }

    /// Whether it fails its schema, unlike its neighbours.
    pub fn is_broken(&self) -> bool {
        self.decoded.has_fault() && !self.is_fault_usual
    }

    /// Clauses on what speaks against the record: where it fails, then how it differs.
    pub fn findings(&self) -> Vec<String> {
        let mut findings = self.problems(true);
        let usual = "the records before it fail too, so the schema may be the wrong one";
        findings.extend(self.is_fault_usual.then(|| usual.to_owned()));
        findings.extend(self.differences.iter().map(|it| it.clause.clone()));
        findings
    }

    /// The findings, without the name of any field.
    pub(super) fn redacted_findings(&self) -> Vec<String> {
        let faults = self.decoded.readings().filter_map(|(part, it)| {
            let fault = it.fault().map(|_| "does not fit its schema");
            let verdict = fault.or(it.oddity().map(|_| "decodes, but is odd"))?;
            Some(format!("the {} ({}) {verdict}", part.name(), it.label()))
        });
        let differences = self.differences.iter().map(|it| match it.names_a_field {
            true => "a field is missing or of another type, unlike in its neighbours".to_owned(),
            false => it.clause.clone(),
        });
        let mut findings = Vec::from_iter(faults.chain(differences));
        findings.dedup();
        findings
    }

    /// Clauses on why it could not be decoded, through no fault of its own.
    pub fn obstacles(&self) -> Vec<String> {
        self.problems(false)
    }

    fn problems(&self, of_the_record: bool) -> Vec<String> {
        let is_own = |it: &Reading| it.fault().or(it.oddity()).is_some();
        let readings = (self.decoded.readings()).filter(|(_, it)| is_own(it) == of_the_record);
        let clauses = readings.filter_map(|(part, reading)| {
            let (part, label) = (part.name(), reading.label());
            Some(format!("the {part} ({label}) {}", reading.problem()?))
        });
        clauses.collect()
    }
}

/// For consecutive `records`. Their neighbours and their schemas are each waited for as long as `patience`.
pub async fn inspect(
    cluster: &dyn Cluster,
    decoder: &Decoder,
    partition: &TopicPartition,
    records: &[Record],
    patience: Duration,
) -> Insights {
    let (Some(first), Some(last)) = (records.first(), records.last()) else {
        return Insights::new();
    };
    let own = first.offset..=last.offset;
    // Twice as many offsets, since markers may take every other one.
    let reach = 2 * NEIGHBOURS;
    let starts = [(first.offset - reach as Offset).max(0), last.offset + 1];
    let reads = starts.map(|from| Read {
        partition: partition.clone(),
        from,
        max_records: reach,
        max_bytes: NEIGHBOUR_BYTES,
        whole_batch: true,
        with_contents: true,
    });
    let answers = timeout(patience, cluster.read(&reads, Isolation::ReadUncommitted)).await;
    let fetched = answers.into_iter().flatten().flatten().flatten();
    let mut all: Vec<_> = records.to_vec();
    all.extend(
        fetched
            .flat_map(|it| it.records)
            .filter(|it| !own.contains(&it.offset)),
    );
    all.sort_by_key(|record| record.offset);
    all.dedup_by_key(|record| record.offset);
    let _ = timeout(patience, decoder.load(&partition.topic, &all)).await;
    let mut insights = glance(decoder, &partition.topic, &all);
    insights.retain(|offset, _| own.contains(offset));
    insights
}

/// The same without waiting: with the schemas at hand, and only each other for neighbours.
pub fn glance(decoder: &Decoder, topic: &TopicName, records: &[Record]) -> Insights {
    let records = records.iter().filter(|record| is_decodable(topic, record));
    let (mut json_room, mut field_room) = (MAX_JSON_BYTES, MAX_FIELDS);
    let (decoded, traits): (Vec<_>, Vec<_>) = records
        .map(|record| {
            let mut decoded = decoder.decode(topic, record);
            decoded.fit(&mut json_room);
            let traits = Traits::of(record, &decoded, &mut field_room);
            ((record.offset, decoded), traits)
        })
        .unzip();
    let insight = |(index, (offset, decoded))| {
        let differences = differences(&traits, index);
        let suspicions = differences.iter().map(|it| it.suspicion);
        let insight = Insight {
            decoded,
            suspicion: suspicions.fold(suspicion_of_fault(&traits, index), Ord::max),
            differences,
            is_fault_usual: shares_its_fault(&traits, index),
        };
        (offset, insight)
    };
    decoded.into_iter().enumerate().map(insight).collect()
}
