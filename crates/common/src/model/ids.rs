//! Typed identifiers. Names are shared strings one pointer wide, because a snapshot repeats each many times.
//!
//! Their serde forms are public API, and stored formats are built from them, so they never change.

use std::{borrow::Borrow, cmp::Ordering, fmt, ops::Deref};

use arcstr::ArcStr;
use serde::{Deserialize, Serialize};

/// Where groups keep their offsets and state.
pub const OFFSETS_TOPIC: &str = "__consumer_offsets";
/// The host of a member that lives in the engine's own process. No network address looks like it.
pub const IN_PROCESS_HOST: &str = "in-process";
/// Where the embedded engine keeps its rebalance history.
pub const EVENTS_TOPIC: &str = "__lagtop_events";

/// A position in a partition. As a commit, it is the next offset to read.
pub type Offset = i64;

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(ArcStr);

        impl $name {
            /// The name as it was given. It may hold control characters.
            #[inline]
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(name: &str) -> Self {
                Self(name.into())
            }
        }

        impl From<String> for $name {
            fn from(name: String) -> Self {
                Self(name.into())
            }
        }

        /// Most comparisons are of a name with its own clone, which needs no look at the text.
        impl Ord for $name {
            #[inline]
            fn cmp(&self, other: &Self) -> Ordering {
                if ArcStr::ptr_eq(&self.0, &other.0) {
                    Ordering::Equal
                } else {
                    self.0.cmp(&other.0)
                }
            }
        }

        impl PartialOrd for $name {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl Deref for $name {
            type Target = str;

            #[inline]
            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            #[inline]
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        /// Safe for a terminal: control characters are escaped.
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&super::text::printable(&self.0))
            }
        }
    };
}

name! {
    /// The name of a consumer group.
    GroupId
}
name! {
    /// The name of a topic.
    TopicName
}
name! {
    /// The id under which a coordinator knows one member of a group.
    MemberId
}

/// Tells a topic from an earlier one of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TopicId(pub [u8; 16]);

/// One partition of one topic.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TopicPartition {
    /// The topic's name.
    pub topic: TopicName,
    /// The partition's number, from 0.
    pub partition: i32,
}

impl TopicPartition {
    /// Names a partition, whether or not it exists.
    pub fn new(topic: impl Into<TopicName>, partition: i32) -> Self {
        Self {
            topic: topic.into(),
            partition,
        }
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}/{}", self.topic, self.partition))
    }
}
