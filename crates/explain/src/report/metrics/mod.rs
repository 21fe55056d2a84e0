//! The Prometheus metrics. The `kafka_` names and labels are kafka_exporter's, so its dashboards work.

mod groups;
mod topics;
mod watching;

use std::{borrow::Cow, collections::BTreeMap, fmt};

use lagtop_common::model::{GroupId, Timestamp, text::printable};
use lagtop_watch::{lag::View, monitor::Feed};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, text},
    metrics::MetricType,
    registry::Registry,
};

pub use self::watching::{Deliveries, Watchfulness};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<'a> = Vec<(&'static str, Cow<'a, str>)>;

/// One cluster, at the time of a scrape.
#[derive(Debug, Default)]
pub struct Reading {
    /// A label for all its samples.
    pub cluster: Option<String>,
    pub feed: Feed,
    pub watchfulness: Option<Watchfulness>,
    pub consumers_needed: BTreeMap<GroupId, usize>,
}

impl Reading {
    /// After a failed poll the last figures are no longer known, so they go.
    fn view(&self) -> Option<&View> {
        (self.feed.view.as_deref()).filter(|_| self.feed.error.is_none())
    }
}

#[derive(Debug)]
struct Scrape {
    readings: Vec<Reading>,
    by_topic: bool,
}

/// `by_topic`, no series has a `partition` label: figures are summed, and ages are the oldest.
pub fn render(readings: Vec<Reading>, by_topic: bool) -> Result<String, fmt::Error> {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(Scrape { readings, by_topic }));
    let mut page = String::new();
    text::encode(&mut page, &registry)?;
    Ok(page)
}

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut page = Page {
            encoder,
            readings: &self.readings,
            by_topic: self.by_topic,
        };
        page.poll_health()?;
        page.watchfulness()?;
        page.topics()?;
        page.partitions()?;
        page.sums()?;
        page.groups()
    }
}

struct Page<'a, 'e> {
    encoder: DescriptorEncoder<'e>,
    readings: &'a [Reading],
    by_topic: bool,
}

/// Offsets stay integers: a float would round those above 2^53.
enum Value {
    Whole(i64),
    Real(f64),
    Count(u64),
}

impl Value {
    fn encode(&self, sample: &mut MetricEncoder) -> fmt::Result {
        match self {
            Self::Whole(value) => sample.encode_gauge(value),
            Self::Real(value) => sample.encode_gauge(value),
            Self::Count(value) => sample.encode_counter::<NoLabelSet, _, u64>(value, None),
        }
    }
}

fn whole(number: impl TryInto<i64>) -> Value {
    Value::Whole(number.try_into().unwrap_or(i64::MAX))
}

impl<'a> Page<'a, '_> {
    /// The format wants each family once, with the `samples` of all the clusters together.
    fn family<I: IntoIterator<Item = (Labels<'a>, Value)>>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl Fn(&'a Reading) -> I,
    ) -> fmt::Result {
        let all = self.readings.iter().flat_map(|reading| {
            samples(reading).into_iter().map(|(mut labels, value)| {
                labels.extend(reading.cluster.as_deref().map(|it| ("cluster", label(it))));
                (labels, value)
            })
        });
        let mut all = all.peekable();
        let kind = match all.peek() {
            None => return Ok(()),
            Some((_, Value::Count(_))) => MetricType::Counter,
            Some(_) => MetricType::Gauge,
        };
        let mut family = self.encoder.encode_descriptor(name, help, None, kind)?;
        for (labels, value) in all {
            if labels.is_empty() {
                value.encode(&mut family)?;
            } else {
                value.encode(&mut family.encode_family(&labels)?)?;
            }
        }
        Ok(())
    }

    fn of_views<I: IntoIterator<Item = (Labels<'a>, Value)>>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl Fn(&'a View) -> I,
    ) -> fmt::Result {
        self.family(name, help, |it| {
            it.view().map(&samples).into_iter().flatten()
        })
    }

    fn single(
        &mut self,
        name: &str,
        help: &str,
        value: fn(&Reading) -> Option<Value>,
    ) -> fmt::Result {
        self.family(name, help, |it| Some((Labels::new(), value(it)?)))
    }

    fn poll_health(&mut self) -> fmt::Result {
        self.single("lagtop_up", "Whether the latest poll succeeded", |it| {
            Some(whole(it.view().is_some()))
        })?;
        self.single("lagtop_polls", "Polls made", |it| {
            Some(Value::Count(it.feed.polls))
        })?;
        self.single("lagtop_poll_failures", "Polls that failed", |it| {
            Some(Value::Count(it.feed.failed_polls))
        })?;
        self.single(
            "lagtop_requests",
            "Requests that the brokers have answered",
            |it| Some(Value::Count(it.feed.traffic?.requests)),
        )?;
        self.single("lagtop_sent_bytes", "Bytes of those requests", |it| {
            Some(Value::Count(it.feed.traffic?.sent_bytes))
        })?;
        self.single("lagtop_received_bytes", "Bytes of their replies", |it| {
            Some(Value::Count(it.feed.traffic?.received_bytes))
        })?;
        self.single(
            "lagtop_poll_duration_seconds",
            "How long the latest poll took",
            |it| (it.feed.polls > 0).then_some(Value::Real(it.feed.poll_took.as_secs_f64())),
        )?;
        self.single(
            "lagtop_last_success_timestamp_seconds",
            "When a poll last succeeded",
            |it| Some(seconds(it.feed.view.as_ref()?.taken_at)),
        )?;
        self.single(
            "lagtop_poll_complete",
            "Whether every broker listed its groups",
            |it| Some(whole(it.view()?.gaps.is_empty())),
        )?;
        self.single("kafka_brokers", "Brokers in the cluster", |it| {
            Some(whole(it.view()?.brokers))
        })
    }
}

fn seconds(time: Timestamp) -> Value {
    Value::Real(time.0 as f64 / 1_000.0)
}

/// Control characters are spelled out, and backslashes doubled so that two names never share a label.
fn label(name: &str) -> Cow<'_, str> {
    if name.contains('\\') {
        return printable(&name.replace('\\', "\\\\")).into_owned().into();
    }
    printable(name)
}
