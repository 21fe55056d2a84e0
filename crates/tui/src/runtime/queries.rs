//! The reads that the dashboard makes besides polling. None of them changes anything.

use std::{collections::HashMap, slice, sync::Arc, time::Duration};

use lagtop_client::{
    cluster::{Cluster, OpenTransaction, Read},
    records::{self, Decoder},
};
use lagtop_common::model::{GroupId, Isolation, Record, RecordKind, Timestamp, TopicPartition};
use lagtop_explain::{
    cause::{Case, Facts},
    inquiry::Inquirer,
};
use lagtop_watch::{
    lag::{Thresholds, View},
    reset,
    reset::{Changer, Plan},
};

use crate::state::{Answer, Look, Page, PageRequest, Question, Sight};

const PAGE_BYTES: usize = 1 << 20;
/// The page is on screen meanwhile.
const SCHEMA_PATIENCE: Duration = Duration::from_secs(60);
const READS_PER_PAGE: usize = 4;

/// Reads as `read_committed` does, which labels aborted records; behind an open transaction, where
/// that shows nothing, it reads what there is.
pub async fn page(
    cluster: &dyn Cluster,
    decoder: &Decoder,
    request: &PageRequest,
) -> Result<Page, String> {
    let (mut records, mut next) = (Vec::new(), request.from);
    let mut isolation = Isolation::ReadCommitted;
    for _ in 0..READS_PER_PAGE {
        let read = Read {
            partition: request.partition.clone(),
            from: next,
            max_records: PageRequest::RECORDS - records.len(),
            max_bytes: PAGE_BYTES,
            whole_batch: true,
            with_contents: true,
        };
        let mut answers = cluster
            .read(&[read], isolation)
            .await
            .map_err(|error| error.to_string())?;
        let mut fetched = answers
            .pop()
            .transpose()
            .map_err(|why| why.to_string())?
            .unwrap_or_default();
        let is_last = isolation == Isolation::ReadUncommitted;
        if is_last {
            label(cluster, &request.partition, &mut fetched.records).await;
        } else if fetched.next <= next {
            isolation = Isolation::ReadUncommitted;
        }
        next = next.max(fetched.next);
        // A read that came short may have stopped at an open transaction.
        let is_enough = fetched.bytes >= PAGE_BYTES / 2 && next >= request.select;
        records.extend(fetched.records);
        if is_last || (is_enough && !records.is_empty()) || records.len() >= PageRequest::RECORDS {
            break;
        }
    }
    let insights = records::glance(decoder, &request.partition.topic, &records);
    Ok(Page {
        records,
        insights,
        next,
    })
}

/// Labels records that were read uncommitted: by the markers among them, and by the transactions still open.
async fn label(cluster: &dyn Cluster, partition: &TopicPartition, records: &mut [Record]) {
    if records.iter().all(|record| record.transaction.is_none()) {
        return;
    }
    let found = cluster.open_transactions(slice::from_ref(partition)).await;
    let open: Vec<_> = found.into_iter().flatten().flatten().flatten().collect();
    let mut next_markers = HashMap::new();
    for record in records.iter_mut().rev() {
        let Some(producer) = record.transaction else {
            continue;
        };
        let holds_it =
            |it: &OpenTransaction| it.producer_id == producer && it.first_offset <= record.offset;
        if record.kind.is_marker() {
            next_markers.insert(producer, record.kind);
        } else if next_markers.get(&producer) == Some(&RecordKind::AbortMarker) {
            record.kind = RecordKind::Aborted;
        } else if open.iter().any(holds_it) {
            record.kind = RecordKind::Uncommitted;
        }
    }
}

pub async fn explain(inquirer: &Inquirer, view: &View, id: &GroupId) -> Answer {
    let group = view.group(id);
    let mut diagnoses = inquirer.explain(view, Vec::from_iter(group)).await;
    Answer {
        at: view.taken_at,
        verdict: group.map(|it| it.verdict).unwrap_or_default(),
        diagnosis: diagnoses.remove(id).unwrap_or_default(),
    }
}

/// From the view alone.
pub fn explain_recorded(view: &View, id: &GroupId, thresholds: &Thresholds) -> Answer {
    let group = view.group(id);
    let diagnose = |group| {
        let case = Case {
            view,
            group,
            facts: &Facts::default(),
            thresholds,
            flags: &[],
        };
        let mut diagnosis = case.diagnose();
        case.fit_to_the_past(&mut diagnosis);
        (group.is_problem() || !diagnosis.causes.is_empty()).then_some(diagnosis)
    };
    Answer {
        at: view.taken_at,
        verdict: group.map(|it| it.verdict).unwrap_or_default(),
        diagnosis: group.and_then(diagnose).unwrap_or_default(),
    }
}

pub async fn look(cluster: &dyn Cluster, decoder: &Decoder, look: Look) -> Sight {
    match look {
        Look::Closer(partition, page) => {
            let insights =
                records::inspect(cluster, decoder, &partition, &page, SCHEMA_PATIENCE).await;
            Sight::Closer(partition, insights)
        }
        Look::Time(partition, time) => {
            // Negative times have other meanings in Kafka's request.
            let asked = [partition.clone()];
            let found = match cluster.offsets_at(&asked, time.max(Timestamp(0))).await {
                Ok(mut answers) => answers
                    .pop()
                    .unwrap_or(Ok(None))
                    .map_err(|why| why.to_string()),
                Err(error) => Err(error.to_string()),
            };
            Sight::Time(
                partition,
                found.map(|found| found.map(|(offset, _)| offset)),
            )
        }
        Look::Search(search) => {
            let (partition, offsets) = (&search.partition, search.stretch());
            let result = records::search(
                cluster,
                decoder,
                partition,
                offsets,
                &search.text,
                search.backwards,
            )
            .await;
            Sight::Search(search, result)
        }
    }
}

pub async fn plan(changer: &Changer, question: &Question) -> Result<Arc<Plan>, reset::Error> {
    let plan = match question {
        Question::Request(request) => changer.plan(request).await,
        Question::Undo(id) => changer.plan_undo(*id).await,
        Question::UndoLast => changer.plan_last_undo().await,
    };
    plan.map(Arc::new)
}
