//! The Prometheus metrics. The `kafka_` names and labels are kafka_exporter's, so its dashboards work.

mod groups;
mod placement;
mod watching;

use std::{borrow::Cow, collections::BTreeMap, fmt};

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, text},
    metrics::MetricType,
    registry::Registry,
};

pub use self::watching::{Deliveries, Watchfulness};
use crate::{
    common::model::{Bounds, Timestamp, text::printable},
    watch::{lag::View, monitor::Feed},
};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<'a> = Vec<(&'static str, Cow<'a, str>)>;

/// One cluster, at the time of a scrape.
#[derive(Debug, Default)]
pub struct Reading {
    /// A label for all its samples.
    pub cluster: Option<String>,
    pub feed: Feed,
    pub watchfulness: Option<Watchfulness>,
}

impl From<Feed> for Reading {
    fn from(feed: Feed) -> Self {
        Self {
            feed,
            ..Self::default()
        }
    }
}

/// The format wants each family once, with all its samples together.
pub fn render_all(readings: Vec<Reading>) -> Result<String, fmt::Error> {
    const END: &str = "# EOF\n";
    let mut pages: Vec<_> = readings.into_iter().map(render).collect::<Result<_, _>>()?;
    if pages.len() == 1 {
        return Ok(pages.remove(0));
    }
    let mut families = BTreeMap::<&str, Vec<&str>>::new();
    for page in &pages {
        let mut help = "";
        for line in page.split_inclusive('\n').filter(|line| *line != END) {
            if line.starts_with("# HELP ") {
                help = line;
            }
            let lines = families.entry(help).or_default();
            if !(line.starts_with('#') && lines.contains(&line)) {
                lines.push(line);
            }
        }
    }
    Ok(families.into_values().flatten().chain([END]).collect())
}

pub fn render(reading: impl Into<Reading>) -> Result<String, fmt::Error> {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(reading.into()));
    let mut page = String::new();
    text::encode(&mut page, &registry)?;
    Ok(page)
}

impl Collector for Reading {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut page = Page(encoder, self.cluster.as_deref().map(|it| label(it).into()));
        // After a failed poll the last figures are no longer known, so they go.
        let view = (self.feed.view.as_ref()).filter(|_| self.feed.error.is_none());
        page.poll_health(&self.feed, view.is_some())?;
        (self.watchfulness.iter()).try_for_each(|it| page.watchfulness(it))?;
        view.map_or(Ok(()), |view| {
            page.topics(view)?;
            page.placement(view)?;
            page.partitions(view)?;
            page.sums(view)?;
            page.groups(view)
        })
    }
}

/// With the name of the cluster, if that is a label.
struct Page<'a>(DescriptorEncoder<'a>, Option<String>);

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

impl Page<'_> {
    fn family<'a>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels<'a>, Value)>,
    ) -> fmt::Result {
        let mut samples = samples.into_iter().peekable();
        let kind = match samples.peek() {
            None => return Ok(()),
            Some((_, Value::Count(_))) => MetricType::Counter,
            Some(_) => MetricType::Gauge,
        };
        let mut family = self.0.encode_descriptor(name, help, None, kind)?;
        for (mut labels, value) in samples {
            labels.extend(self.1.clone().map(|name| ("cluster", name.into())));
            if labels.is_empty() {
                value.encode(&mut family)?;
            } else {
                value.encode(&mut family.encode_family(&labels)?)?;
            }
        }
        Ok(())
    }

    fn poll_health(&mut self, feed: &Feed, is_up: bool) -> fmt::Result {
        let mut single = |name, help, value: Option<Value>| {
            self.family(name, help, value.map(|value| (Labels::new(), value)))
        };
        single(
            "lagtop_up",
            "Whether the latest poll succeeded",
            Some(whole(is_up)),
        )?;
        single("lagtop_polls", "Polls made", Some(Value::Count(feed.polls)))?;
        single(
            "lagtop_poll_failures",
            "Polls that failed",
            Some(Value::Count(feed.failed_polls)),
        )?;
        single(
            "lagtop_requests",
            "Requests that the brokers have answered",
            feed.traffic.map(|it| Value::Count(it.requests)),
        )?;
        single(
            "lagtop_sent_bytes",
            "Bytes of those requests",
            feed.traffic.map(|it| Value::Count(it.sent_bytes)),
        )?;
        single(
            "lagtop_received_bytes",
            "Bytes of their replies",
            feed.traffic.map(|it| Value::Count(it.received_bytes)),
        )?;
        single(
            "lagtop_poll_duration_seconds",
            "How long the latest poll took",
            (feed.polls > 0).then_some(Value::Real(feed.poll_took.as_secs_f64())),
        )?;
        let succeeded = feed.view.as_ref().map(|view| seconds(view.taken_at));
        single(
            "lagtop_last_success_timestamp_seconds",
            "When a poll last succeeded",
            succeeded,
        )?;
        let view = feed.view.as_ref().filter(|_| is_up);
        single(
            "lagtop_poll_complete",
            "Whether every broker listed its groups",
            view.map(|view| whole(view.gaps.is_empty())),
        )?;
        single(
            "kafka_brokers",
            "Brokers in the cluster",
            view.map(|view| whole(view.brokers)),
        )
    }

    fn topics(&mut self, view: &View) -> fmt::Result {
        let counts = view.topics.iter().map(|topic| {
            (
                vec![("topic", label(&topic.name))],
                whole(topic.topic.partitions.len()),
            )
        });
        self.family("kafka_topic_partitions", "Partitions of the topic", counts)?;
        let offsets =
            |offset: fn(&Bounds) -> i64| {
                view.topics.iter().flat_map(move |topic| {
                    topic.topic.partitions.iter().enumerate().filter_map(
                        move |(partition, bounds)| {
                            Some((
                                vec![
                                    ("partition", partition.to_string().into()),
                                    ("topic", label(&topic.name)),
                                ],
                                whole(offset(bounds.as_ref().ok()?)),
                            ))
                        },
                    )
                })
            };
        self.family(
            "kafka_topic_partition_current_offset",
            "The high watermark",
            offsets(|bounds| bounds.end),
        )?;
        self.family(
            "kafka_topic_partition_oldest_offset",
            "The log start offset",
            offsets(|bounds| bounds.start),
        )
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
