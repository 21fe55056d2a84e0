//! Past times for people: in UTC, and with their bound.

use lagtop_common::model::Timestamp;
use lagtop_watch::lag::{Began, Bound};

/// Leaves out the date of times on its own day, which the report's heading gives.
#[derive(Clone, Copy)]
pub struct Clock(pub Timestamp);

impl Clock {
    pub fn at(self, time: Timestamp) -> String {
        const DAY_MS: i64 = 86_400_000;
        let shape = match time.0.div_euclid(DAY_MS) == self.0.0.div_euclid(DAY_MS) {
            true => "%H:%M:%S",
            false => "%Y-%m-%d %H:%M:%S",
        };
        (time.to_jiff()).map_or_else(|| time.to_string(), |it| it.strftime(shape).to_string())
    }

    /// `beyond` is the side on which a mere bound leaves the true time: "earlier" or "later".
    pub fn within(self, time: Timestamp, bound: Bound, beyond: &str) -> String {
        match bound {
            Bound::Exact => self.at(time),
            Bound::About | Bound::AtMost => format!("about {}", self.at(time)),
            Bound::AtLeast => format!("{} or {beyond}", self.at(time)),
        }
    }

    /// `for at least 5m, since 09:37:55 UTC or earlier`
    pub fn lasting(self, began: Began) -> String {
        let (age, time) = (began.age(self.0), self.at(began.at));
        match began.bound {
            Bound::AtLeast if age.duration().is_zero() => "since an unknown time".to_owned(),
            Bound::AtLeast => format!("for {age}, since {time} UTC or earlier"),
            Bound::AtMost => format!("for {age}, since {time} UTC or later"),
            Bound::About => format!("for {age}, since about {time} UTC"),
            Bound::Exact => format!("for {age}, since {time} UTC"),
        }
    }
}
