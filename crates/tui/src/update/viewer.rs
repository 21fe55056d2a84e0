//! Moving through a partition's records, a page at a time. Nothing here moves an offset.

use lagtop_common::model::{Bounds, Offset, RecordKind, TopicPartition};

use super::Effect;
use crate::{
    screens::record_overflow,
    state::{Look, Page, PageRequest, Pane, State, Viewer},
};

const PAGE: Offset = PageRequest::RECORDS as Offset;
/// How many records show before the newest, when that is the one opened.
const TAIL: Offset = 30;

pub fn open(state: &mut State) -> Vec<Effect> {
    if state.viewer.take().is_some() {
        return Vec::new();
    }
    match opened(state) {
        Ok(viewer) => {
            let request = viewer.request.clone();
            state.viewer = Some(viewer);
            vec![Effect::ReadPage(request)]
        }
        Err(why) => {
            state.notify(Err(why));
            Vec::new()
        }
    }
}

fn opened(state: &State) -> Result<Viewer, String> {
    if state.is_replay() {
        return Err("A recording holds no records".into());
    }
    let in_topics = state.lists.topic_partitions.rows().iter().rev();
    let held = |partition: &&TopicPartition| {
        state
            .bounds(partition)
            .map(|log| log.end.saturating_sub(log.start))
    };
    let (group, partition) = match state.pane() {
        Pane::Groups | Pane::Partitions => {
            (state.selected_group(), state.lists.partitions.selected())
        }
        Pane::Topics => (None, in_topics.max_by_key(held)),
        Pane::TopicPartitions => (None, state.lists.topic_partitions.selected()),
        _ => (None, None),
    };
    let partition =
        partition.ok_or("Select a partition in the groups or topics view to see its records")?;
    let bounds = state
        .bounds(partition)
        .ok_or_else(|| format!("The log of {partition} cannot be read now"))?;
    let wanted = match group {
        Some(_) => state
            .partition()
            .and_then(|row| row.committed)
            .unwrap_or(bounds.start),
        None => bounds.end,
    };
    Ok(Viewer::new(
        group.cloned(),
        bounds,
        request_at(partition, bounds, wanted),
    ))
}

fn request_at(partition: &TopicPartition, bounds: Bounds, offset: Offset) -> PageRequest {
    let from = if offset >= bounds.end {
        bounds.end.saturating_sub(TAIL)
    } else {
        offset
    };
    PageRequest {
        partition: partition.clone(),
        from: from.max(bounds.start),
        select: offset,
    }
}

pub fn show_page(
    state: &mut State,
    request: &PageRequest,
    page: Result<Page, String>,
) -> Vec<Effect> {
    let Some(viewer) = state
        .viewer
        .as_mut()
        .filter(|viewer| viewer.request == *request)
    else {
        return Vec::new();
    };
    viewer.is_loading = false;
    match page {
        Ok(page) if page.records.is_empty() => viewer.next = viewer.next.max(page.next),
        Ok(page) => {
            let before = page
                .records
                .partition_point(|record| record.offset <= request.select);
            viewer.records.replace(page.records.clone(), |_, _| false);
            viewer.records.cursor.select(before.saturating_sub(1));
            (viewer.next, viewer.error, viewer.insights) = (page.next, None, page.insights);
            let closer = Look::Closer(request.partition.clone(), page.records);
            return vec![Effect::Look(closer)];
        }
        Err(error) if viewer.records.rows().is_empty() => viewer.error = Some(error),
        Err(error) => state.notify(Err(format!("More records cannot be read: {error}"))),
    }
    Vec::new()
}

/// Selects the record at `offset`.
pub fn go_to(state: &mut State, offset: Offset) -> Vec<Effect> {
    let Some(viewer) = &mut state.viewer else {
        return Vec::new();
    };
    viewer.scroll = None;
    let on_page = viewer
        .records
        .rows()
        .iter()
        .position(|it| it.offset == offset);
    if let Some(index) = on_page.filter(|_| !viewer.is_loading) {
        viewer.records.cursor.select(index);
        return Vec::new();
    }
    let request = request_at(&viewer.request.partition, viewer.bounds, offset);
    (viewer.request, viewer.is_loading) = (request.clone(), true);
    vec![Effect::ReadPage(request)]
}

/// Keeps up with the log's ends, so that new records can be paged to.
pub fn follow_log(state: &mut State) {
    let bounds = state
        .viewer
        .as_ref()
        .and_then(|viewer| state.bounds(&viewer.request.partition));
    if let Some((viewer, bounds)) = state.viewer.as_mut().zip(bounds) {
        viewer.bounds = bounds;
    }
}

/// Reads the page again once a transaction that it shows as open has ended.
pub fn follow_transactions(state: &mut State) -> Option<Effect> {
    let viewer = state.viewer.as_mut().filter(|viewer| !viewer.is_loading)?;
    let mut records = viewer.records.rows().iter();
    let open = records.find(|record| record.kind == RecordKind::Uncommitted)?;
    if open.offset >= viewer.bounds.stable {
        return None;
    }
    viewer.request.select = viewer.records.selected()?.offset;
    viewer.is_loading = true;
    Some(Effect::ReadPage(viewer.request.clone()))
}

/// A move off either end of the page reads the next one; the longest moves go to the ends of the log.
pub fn move_by(state: &mut State, rows: isize) -> Vec<Effect> {
    let overflow = state
        .viewer
        .as_ref()
        .filter(|viewer| viewer.scroll.is_some())
        .map(|viewer| record_overflow(state, viewer));
    let Some(viewer) = &mut state.viewer else {
        return Vec::new();
    };
    if let Some((scroll, overflow)) = viewer.scroll.as_mut().zip(overflow) {
        *scroll = scroll.saturating_add_signed(rows).min(overflow);
        return Vec::new();
    }
    let (bounds, partition) = (viewer.bounds, &viewer.request.partition);
    let first = viewer
        .records
        .rows()
        .first()
        .map_or(viewer.request.from, |record| record.offset)
        .min(viewer.request.from);
    let cursor = &mut viewer.records.cursor;
    let request = match rows {
        isize::MIN => request_at(partition, bounds, bounds.start),
        isize::MAX => request_at(partition, bounds, bounds.end),
        ..=-1 if cursor.index() == 0 && first > bounds.start && !viewer.is_loading => PageRequest {
            select: first - 1,
            ..request_at(partition, bounds, first.saturating_sub(PAGE))
        },
        1.. if cursor.index() + 1 >= cursor.len()
            && viewer.next < bounds.end
            && !viewer.is_loading =>
        {
            request_at(partition, bounds, viewer.next)
        }
        _ => {
            cursor.move_by(rows);
            return Vec::new();
        }
    };
    (viewer.request, viewer.is_loading) = (request.clone(), true);
    vec![Effect::ReadPage(request)]
}

pub fn toggle_scrolling(state: &mut State) {
    let is_scrolling = state
        .viewer
        .as_ref()
        .is_some_and(|viewer| viewer.scroll.is_some());
    set_scrolling(state, !is_scrolling);
}

/// Whether moves scroll the selected record, or select another.
pub fn set_scrolling(state: &mut State, scrolling: bool) {
    if let Some(viewer) = &mut state.viewer {
        viewer.scroll = scrolling.then_some(viewer.scroll.unwrap_or(0));
    }
}

pub fn next_format(state: &mut State) {
    let Some(viewer) = &mut state.viewer else {
        return;
    };
    if let Some(next) = viewer
        .records
        .selected()
        .and_then(|it| viewer.next_format(it))
    {
        viewer.format = Some(next);
        viewer.scroll = viewer.scroll.and(Some(0));
    }
}
