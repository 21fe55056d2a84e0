//! What the demo can stage. A scenario is plain data: topics with their traffic, and groups with their habits.

use std::time::Duration;

use lagtop_broker::client::Assignor;

use super::payloads::Payload;

#[derive(Debug)]
pub struct Scenario {
    pub name: &'static str,
    pub summary: &'static str,
    /// How long it has been going on when the dashboard opens.
    pub(super) past: Duration,
    pub(super) topics: &'static [TopicPlan],
    pub(super) groups: &'static [GroupPlan],
}

impl Scenario {
    /// Each topic that a group writes, with that group and those that read it.
    pub fn pipelines(&self) -> impl Iterator<Item = (&str, &str, impl Iterator<Item = &str>)> {
        self.topics.iter().filter_map(|topic| {
            let readers = self.groups.iter().filter(|it| it.topic == topic.name);
            Some((topic.name, topic.writer?, readers.map(|it| it.name)))
        })
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        SCENARIOS.iter().find(|scenario| scenario.name == name)
    }
}

#[derive(Debug)]
pub(super) struct TopicPlan {
    pub name: &'static str,
    pub partitions: i32,
    pub payload: Payload,
    pub records_per_second: f64,
    /// How long it had been written to when the consumers came.
    pub backlog: Duration,
    pub trouble: Option<Trouble>,
    /// Records come only while this group runs.
    pub writer: Option<&'static str>,
    pub configs: &'static [(&'static str, &'static str)],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Trouble {
    /// One payment cannot be parsed. It is this old when the dashboard opens.
    Poison { partition: i32, age: Duration },
    /// One customer sends this share of all records.
    HotKey { share: f64 },
    /// All of each period's records come in its first second.
    Bursts { period: Duration },
    /// A producer dies with a transaction open, which blocks the partition until the timeout.
    HungTransaction { partition: i32, timeout: Duration },
}

#[derive(Debug)]
pub(super) struct GroupPlan {
    pub name: &'static str,
    pub topic: &'static str,
    pub consumers: usize,
    /// What one consumer can process.
    pub records_per_second: f64,
    /// The share of the backlog that it has yet to read.
    pub unread: f64,
    pub assignor: Assignor,
    pub commit_interval: Option<Duration>,
    pub habit: Habit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Habit {
    Reliable,
    /// Parses each payment, and retries for ever when it cannot.
    Strict,
    /// Its last consumer keeps freezing for longer than its poll interval.
    Flapping,
    /// Its consumers are down until the operator starts them.
    Stopped,
    /// A job that joins every so often, catches up and leaves.
    Scheduled,
    /// Its consumers exit after this time, and are down until the operator starts them.
    Exits(Duration),
    /// Keeps up by writing what it fails on to [`DEAD_LETTERS`], as Spring does.
    GivingUp,
}

pub(super) const DEAD_LETTERS: &str = "orders-dlt";

const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

const PAST: Duration = seconds(110);

const ORDERS: TopicPlan = TopicPlan {
    name: "orders",
    partitions: 6,
    payload: Payload::Order,
    records_per_second: 60.0,
    backlog: seconds(120),
    trouble: None,
    writer: None,
    configs: &[],
};
const PAYMENTS: TopicPlan = TopicPlan {
    name: "payments",
    payload: Payload::Payment,
    ..ORDERS
};
const POISONED_PAYMENTS: TopicPlan = TopicPlan {
    trouble: Some(Trouble::Poison {
        partition: 3,
        age: seconds(75),
    }),
    ..PAYMENTS
};
const PAGE_VIEWS: TopicPlan = TopicPlan {
    name: "page-views",
    partitions: 8,
    payload: Payload::PageView,
    records_per_second: 200.0,
    backlog: seconds(30),
    ..ORDERS
};

const CHECKOUT: GroupPlan = GroupPlan {
    name: "checkout",
    topic: ORDERS.name,
    consumers: 3,
    records_per_second: 250.0,
    unread: 0.0,
    assignor: Assignor::CooperativeSticky,
    commit_interval: Some(Duration::from_millis(500)),
    habit: Habit::Reliable,
};
const ANALYTICS: GroupPlan = GroupPlan {
    name: "analytics",
    topic: PAGE_VIEWS.name,
    consumers: 2,
    records_per_second: 65.0,
    unread: 0.3,
    assignor: Assignor::RoundRobin,
    ..CHECKOUT
};
const BILLING: GroupPlan = GroupPlan {
    name: "billing",
    topic: PAYMENTS.name,
    records_per_second: 400.0,
    assignor: Assignor::Range,
    habit: Habit::Strict,
    ..CHECKOUT
};
const SEARCH: GroupPlan = GroupPlan {
    name: "search-index",
    assignor: Assignor::Range,
    habit: Habit::Flapping,
    ..CHECKOUT
};
const AUDIT: GroupPlan = GroupPlan {
    name: "audit",
    consumers: 1,
    unread: 0.03,
    commit_interval: None,
    ..CHECKOUT
};
const ARCHIVE: GroupPlan = GroupPlan {
    name: "archive",
    consumers: 2,
    unread: 0.6,
    habit: Habit::Stopped,
    ..CHECKOUT
};

const INVOICES: GroupPlan = GroupPlan {
    name: "invoices",
    consumers: 1,
    records_per_second: 2_000.0,
    habit: Habit::Scheduled,
    ..CHECKOUT
};

/// The first is the default. Each drill keeps the healthy `checkout` group, for comparison.
pub const SCENARIOS: &[Scenario] = &[
    Scenario {
        name: "tour",
        summary: "A healthy service and a waiting job beside five groups in trouble",
        past: PAST,
        topics: &[ORDERS, POISONED_PAYMENTS, PAGE_VIEWS],
        groups: &[
            CHECKOUT, ANALYTICS, BILLING, SEARCH, AUDIT, ARCHIVE, INVOICES,
        ],
    },
    Scenario {
        name: "stuck-partition",
        summary: "A poison record blocks one partition: find it and skip it",
        past: PAST,
        topics: &[ORDERS, POISONED_PAYMENTS],
        groups: &[CHECKOUT, BILLING],
    },
    Scenario {
        name: "rebalance-storm",
        summary: "One member keeps timing out: name it and remove it",
        past: PAST,
        topics: &[ORDERS],
        groups: &[CHECKOUT, SEARCH],
    },
    Scenario {
        name: "slow-consumer",
        summary: "Lag grows on every partition: add consumers until it drains",
        past: PAST,
        topics: &[ORDERS, PAGE_VIEWS],
        groups: &[CHECKOUT, ANALYTICS],
    },
    Scenario {
        name: "hot-partition",
        summary: "One key floods one partition: more consumers do not help",
        past: PAST,
        topics: &[
            ORDERS,
            TopicPlan {
                trouble: Some(Trouble::HotKey { share: 0.6 }),
                ..PAGE_VIEWS
            },
        ],
        groups: &[
            CHECKOUT,
            GroupPlan {
                consumers: 4,
                unread: 0.1,
                ..ANALYTICS
            },
        ],
    },
    Scenario {
        name: "no-commits",
        summary: "A consumer reads and never commits: commit for it",
        past: PAST,
        topics: &[ORDERS],
        groups: &[CHECKOUT, AUDIT],
    },
    Scenario {
        name: "no-consumers",
        summary: "A group is down: reset it, then start it",
        past: PAST,
        topics: &[ORDERS],
        groups: &[CHECKOUT, ARCHIVE],
    },
    Scenario {
        name: "starved",
        summary: "A group has no lag and nothing to do: start the one that feeds it",
        past: PAST,
        topics: &[
            ORDERS,
            TopicPlan {
                writer: Some("pricing"),
                ..PAYMENTS
            },
        ],
        groups: &[
            CHECKOUT,
            BILLING,
            GroupPlan {
                name: "pricing",
                habit: Habit::Exits(seconds(40)),
                ..CHECKOUT
            },
        ],
    },
    Scenario {
        name: "data-loss",
        summary: "Retention closes in on a stopped group's unread records",
        past: Duration::ZERO,
        topics: &[
            ORDERS,
            TopicPlan {
                backlog: seconds(2),
                configs: &[("retention.ms", "30000"), ("segment.ms", "2000")],
                ..PAGE_VIEWS
            },
        ],
        groups: &[
            CHECKOUT,
            GroupPlan {
                topic: PAGE_VIEWS.name,
                ..ARCHIVE
            },
        ],
    },
    Scenario {
        name: "open-transaction",
        summary: "A dead producer's transaction holds a partition back for two minutes",
        past: Duration::ZERO,
        topics: &[
            ORDERS,
            TopicPlan {
                trouble: Some(Trouble::HungTransaction {
                    partition: 1,
                    timeout: seconds(120),
                }),
                ..PAYMENTS
            },
        ],
        groups: &[CHECKOUT, BILLING],
    },
    Scenario {
        name: "dead-letters",
        summary: "A group without lag gives up on some orders: send them back",
        past: PAST,
        topics: &[
            ORDERS,
            TopicPlan {
                name: DEAD_LETTERS,
                records_per_second: 0.0,
                ..ORDERS
            },
        ],
        groups: &[
            CHECKOUT,
            GroupPlan {
                name: "shipping",
                habit: Habit::GivingUp,
                ..CHECKOUT
            },
        ],
    },
    Scenario {
        name: "false-alarms",
        summary: "Bursts, a slow committer, a quiet topic and a draining backlog: all is well",
        past: Duration::ZERO,
        topics: &[
            ORDERS,
            TopicPlan {
                trouble: Some(Trouble::Bursts {
                    period: seconds(15),
                }),
                ..PAGE_VIEWS
            },
            TopicPlan {
                records_per_second: 0.2,
                ..PAYMENTS
            },
        ],
        groups: &[
            CHECKOUT,
            GroupPlan {
                records_per_second: 400.0,
                unread: 0.0,
                ..ANALYTICS
            },
            GroupPlan {
                commit_interval: Some(seconds(2)),
                ..AUDIT
            },
            BILLING,
            GroupPlan {
                records_per_second: 70.0,
                habit: Habit::Reliable,
                ..ARCHIVE
            },
        ],
    },
];
