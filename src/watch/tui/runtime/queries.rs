//! The reads that the dashboard makes besides polling. None of them changes anything.

use std::sync::Arc;

use crate::{
    common::model::Isolation,
    watch::{
        cluster::{Cluster, Read},
        reset,
        reset::{Changer, Plan},
        tui::state::{Page, PageRequest, Question},
    },
};

const PAGE_BYTES: usize = 1 << 20;

/// Reads as `read_committed` does, which labels aborted records; behind an open transaction, where
/// that shows nothing, it reads what there is.
pub async fn page(cluster: &dyn Cluster, request: &PageRequest) -> Result<Page, String> {
    let mut next = request.from;
    for isolation in [Isolation::ReadCommitted, Isolation::ReadUncommitted] {
        let read = Read {
            partition: request.partition.clone(),
            from: next,
            max_records: PageRequest::RECORDS,
            max_bytes: PAGE_BYTES,
            whole_batch: true,
        };
        let mut answers = cluster
            .read(&[read], isolation)
            .await
            .map_err(|error| error.to_string())?;
        let fetched = answers
            .pop()
            .transpose()
            .map_err(|why| why.to_string())?
            .unwrap_or_default();
        next = next.max(fetched.next);
        if !fetched.records.is_empty() {
            return Ok(Page {
                records: fetched.records,
                next,
            });
        }
    }
    Ok(Page {
        records: Vec::new(),
        next,
    })
}

pub async fn plan(changer: &Changer, question: &Question) -> Result<Arc<Plan>, reset::Error> {
    let plan = match question {
        Question::Request(request) => changer.plan(request).await,
        Question::UndoLast => changer.plan_last_undo().await,
    };
    plan.map(Arc::new)
}
