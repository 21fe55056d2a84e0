//! The metrics that only `lagtop watch` has.

use std::fmt;

use super::{Page, Value, label, whole};

#[derive(Debug)]
pub struct Watchfulness {
    pub open_incidents: usize,
    /// `None` where none is wanted.
    pub keeps_history: Option<bool>,
    /// By the receiver's name.
    pub deliveries: Vec<(String, Deliveries)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Deliveries {
    /// `None` before the first attempt.
    pub is_up: Option<bool>,
    pub queued: usize,
    pub sent: u64,
    pub failures: u64,
    pub dropped: u64,
}

impl Page<'_, '_> {
    pub(super) fn watchfulness(&mut self) -> fmt::Result {
        self.single(
            "lagtop_incidents_open",
            "Incidents not yet resolved",
            |it| Some(whole(it.watchfulness.as_ref()?.open_incidents)),
        )?;
        self.single(
            "lagtop_history_up",
            "Whether history can be written",
            |it| it.watchfulness.as_ref()?.keeps_history.map(whole),
        )?;
        let mut per_receiver = |name, help, value: fn(&Deliveries) -> Option<Value>| {
            self.family(name, help, |reading| {
                let deliveries = reading.watchfulness.iter().flat_map(|it| &it.deliveries);
                deliveries.filter_map(move |(receiver, tally)| {
                    Some((vec![("receiver", label(receiver))], value(tally)?))
                })
            })
        };
        per_receiver(
            "lagtop_receiver_up",
            "Whether the latest attempt succeeded",
            |it| it.is_up.map(whole),
        )?;
        per_receiver("lagtop_receiver_failures", "Attempts that failed", |it| {
            Some(Value::Count(it.failures))
        })?;
        per_receiver("lagtop_notices_queued", "Notices that wait", |it| {
            Some(whole(it.queued))
        })?;
        per_receiver("lagtop_notices_sent", "Notices delivered", |it| {
            Some(Value::Count(it.sent))
        })?;
        per_receiver(
            "lagtop_notices_dropped",
            "Notices refused, or beyond the queue's limit",
            |it| Some(Value::Count(it.dropped)),
        )
    }
}
