//! The metrics of groups: by partition, by topic and as a whole.
//!
//! A qualification is a series of its own, present only where it applies. As a label on the figure it would
//! break the figure's series each time it came or went.

use std::{collections::BTreeSet, fmt, time::Duration};

use lagtop_common::model::Timestamp;
use lagtop_watch::lag::{
    Age, Began, Bound, CatchUp, GroupView, Lag, PartitionView, Total, Verdict, View, oldest_age,
};

use super::{Labels, Page, Value, label, seconds, whole};

fn of_group(group: &GroupView) -> Labels<'_> {
    vec![("consumergroup", label(&group.id))]
}

/// The group's rows, one at a time or a topic at a time, each lot with its labels.
fn lots(view: &View, by_topic: bool) -> impl Iterator<Item = (Labels<'_>, &[PartitionView])> {
    view.groups.iter().flat_map(move |group| {
        let lots = (group.partitions)
            .chunk_by(move |a, b| by_topic && a.partition.topic == b.partition.topic);
        lots.map(move |rows| {
            let (mut labels, first) = (of_group(group), &rows[0].partition);
            labels.extend((!by_topic).then(|| ("partition", first.partition.to_string().into())));
            labels.push(("topic", label(&first.topic)));
            (labels, rows)
        })
    })
}

fn with<'a>(mut labels: Labels<'a>, name: &'static str, word: &'static str) -> Labels<'a> {
    labels.push((name, word.into()));
    labels
}

fn flag(applies: bool) -> Option<Value> {
    applies.then(|| whole(1))
}

fn length(span: Option<Duration>) -> Option<Value> {
    span.map(|span| Value::Real(span.as_secs_f64()))
}

fn total(rows: &[PartitionView]) -> Total {
    rows.iter().map(|row| &row.lag).collect()
}

fn sum(rows: &[PartitionView], figure: fn(&Lag) -> Option<u64>) -> Option<Value> {
    let figures = rows.iter().filter_map(|row| figure(&row.lag));
    figures.reduce(u64::saturating_add).map(whole)
}

fn commits(rows: &[PartitionView]) -> Option<Value> {
    let commits = rows.iter().filter_map(|row| row.committed);
    commits.reduce(i64::saturating_add).map(whole)
}

type OfRows = fn(&[PartitionView], Timestamp) -> Option<Value>;

impl Page<'_, '_> {
    fn per_lot(&mut self, by_topic: bool, name: &str, help: &str, value: OfRows) -> fmt::Result {
        self.of_views(name, help, |view| {
            lots(view, by_topic)
                .filter_map(move |(labels, rows)| Some((labels, value(rows, view.taken_at)?)))
        })
    }

    pub(super) fn partitions(&mut self) -> fmt::Result {
        let by_topic = self.by_topic;
        let mut per_row = |name, help, value: OfRows| self.per_lot(by_topic, name, help, value);
        per_row(
            "kafka_consumergroup_current_offset",
            "The committed offset",
            |rows, _| commits(rows),
        )?;
        per_row(
            "kafka_consumergroup_lag",
            "Records left to read",
            |rows, _| sum(rows, Lag::records),
        )?;
        per_row(
            "lagtop_consumergroup_lag_at_most",
            "1 where the lag counts offsets that may hold no record",
            |rows, _| flag(rows.iter().any(PartitionView::may_overcount)),
        )?;
        per_row(
            "lagtop_consumergroup_age_seconds",
            "Age of the oldest unread record",
            |rows, now| match oldest_age(rows, now)? {
                Age::Exact(age) | Age::About(age) => length(Some(age)),
                Age::AtLeast(_) | Age::AtMost(_) => None,
            },
        )?;
        per_row(
            "lagtop_consumergroup_age_estimated",
            "1 where the age is interpolated, and not read from the record",
            |rows, now| flag(matches!(oldest_age(rows, now), Some(Age::About(_)))),
        )?;
        per_row(
            "lagtop_consumergroup_age_at_least_seconds",
            "A lower bound, where the age is not known",
            |rows, now| match oldest_age(rows, now)? {
                Age::AtLeast(age) => length(Some(age)),
                Age::Exact(_) | Age::About(_) | Age::AtMost(_) => None,
            },
        )?;
        per_row(
            "lagtop_consumergroup_lost_records",
            "Records that retention deleted unread",
            |rows, _| sum(rows, Lag::lost),
        )?;
        self.of_views(
            "lagtop_consumergroup_partition_status",
            "1 for the partition's status, unless that is ok",
            |view| {
                lots(view, by_topic).flat_map(|(labels, rows)| {
                    let unusual = rows.iter().filter(|row| !matches!(row.lag, Lag::Ok { .. }));
                    let statuses = BTreeSet::from_iter(unusual.map(|row| row.lag.status()));
                    let sample = move |status| (with(labels.clone(), "status", status), whole(1));
                    statuses.into_iter().map(sample)
                })
            },
        )
    }

    pub(super) fn sums(&mut self) -> fmt::Result {
        let mut per_topic = |name, help, value: OfRows| self.per_lot(true, name, help, value);
        per_topic(
            "kafka_consumergroup_current_offset_sum",
            "The committed offsets, summed",
            |rows, _| commits(rows),
        )?;
        per_topic(
            "kafka_consumergroup_lag_sum",
            "The known lags, summed",
            |rows, _| total(rows).lag.map(whole),
        )?;
        per_topic(
            "lagtop_consumergroup_no_longer_read",
            "1 where the group's members no longer read the topic",
            |rows, _| flag(rows[0].no_longer_read),
        )?;
        self.of_views(
            "lagtop_consumergroup_lag_sum_bound",
            "1 for the kind of bound that the sum is, unless it is exact",
            |view| {
                lots(view, true).filter_map(|(labels, rows)| {
                    let total = total(rows);
                    let precision = Bound::of(total, rows);
                    (total.lag.is_some() && precision != Bound::Exact)
                        .then(|| (with(labels, "bound", precision.name()), whole(1)))
                })
            },
        )
    }

    pub(super) fn groups(&mut self) -> fmt::Result {
        self.of_views(
            "lagtop_consumergroup_verdict",
            "1 for the group's present verdict",
            |view| {
                view.groups.iter().map(|group| {
                    let labels = with(of_group(group), "verdict", group.verdict.name());
                    (labels, whole(1))
                })
            },
        )?;
        let mut since = |name, help, began: fn(&GroupView) -> Option<Began>| {
            self.of_views(name, help, |view| {
                view.groups.iter().filter_map(move |group| {
                    let Began { at, bound } = began(group)?;
                    Some((with(of_group(group), "bound", bound.name()), seconds(at)))
                })
            })
        };
        since(
            "lagtop_consumergroup_trouble_since_timestamp_seconds",
            "When the trouble that the verdict names began",
            GroupView::trouble_began,
        )?;
        since(
            "lagtop_consumergroup_idle_since_timestamp_seconds",
            "Since when the group has had neither members nor commits",
            GroupView::idle,
        )?;
        self.of_views(
            "lagtop_consumergroup_staleness_seconds",
            "How long before the latest poll its oldest figure was read, where it was not read by it",
            |view| {
                view.groups.iter().filter_map(move |group| {
                    let since = group.read_at.map(|at| view.taken_at.since(at));
                    Some((of_group(group), length(since)?))
                })
            },
        )?;
        self.family(
            "lagtop_consumergroup_consumers_needed",
            "The fewest consumers that would keep up, while it falls behind for want of them",
            |reading| {
                (reading.consumers_needed.iter()).filter_map(move |(id, needed)| {
                    let group = reading.view()?.group(id)?;
                    (group.verdict == Verdict::Growing).then(|| (of_group(group), whole(*needed)))
                })
            },
        )?;
        let mut per_group = |name, help, value: fn(&GroupView) -> Option<Value>| {
            self.of_views(name, help, |view| {
                (view.groups.iter()).filter_map(move |group| Some((of_group(group), value(group)?)))
            })
        };
        per_group(
            "kafka_consumergroup_members",
            "Members of the group",
            |group| group.member_count().map(whole),
        )?;
        per_group(
            "lagtop_consumergroup_unreadable",
            "1 where the group's members or commits cannot be read",
            |group| flag(group.unknown.is_some()),
        )?;
        per_group(
            "lagtop_consumergroup_abandoned",
            "1 where the group is long idle, or a stopped console consumer",
            |group| flag(group.abandoned),
        )?;
        per_group(
            "lagtop_consumergroup_unknown_partitions",
            "Partitions whose lag is not known",
            |group| Some(whole(group.total.unknown_partitions)),
        )?;
        per_group(
            "lagtop_consumergroup_rebalances",
            "Rebalances seen",
            |group| Some(Value::Count(group.rebalances)),
        )?;
        per_group(
            "lagtop_consumergroup_usual_age_seconds",
            "How old its oldest unread record usually gets",
            |group| length(group.usual.age),
        )?;
        per_group(
            "lagtop_consumergroup_max_age_seconds",
            "How old it may get, by max_age in config.toml",
            |group| length(group.max_age),
        )?;
        per_group(
            "lagtop_consumergroup_catch_up_seconds",
            "Time to catch up, by the worst partition",
            |group| match group.catch_up? {
                CatchUp::Done => Some(Value::Real(0.0)),
                CatchUp::In(time) => length(Some(time)),
                CatchUp::Never => Some(Value::Real(f64::INFINITY)),
            },
        )?;
        per_group(
            "lagtop_consumergroup_data_loss_in_seconds",
            "Time until retention may delete unread records",
            |group| length(group.loses_data_in),
        )
    }
}
