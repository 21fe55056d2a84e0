//! Counts letters by what becomes of them, where they came from and why.

use std::{collections::BTreeMap, fmt, sync::Arc};

use lagtop_client::records::origin::{self, Letter};
use lagtop_common::{
    format::checksum,
    model::{
        GroupId, Record, Timestamp, TopicName,
        human::{exact, whole_span},
        text::printable,
    },
};

use super::checkpoint::Class;

/// A record that has been sent back this often, and has come again, is held.
pub const MAX_REDRIVES: u32 = 3;
/// Further kinds of letter are counted together.
const MAX_ROWS: usize = 100;

/// What letters are counted by. The text is as it was stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure {
    pub source: Option<TopicName>,
    pub exception: Option<String>,
    pub group: Option<GroupId>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Goes,
    /// It was sent before, or would be held.
    GoesAgain,
    Held,
    /// It cannot go, for this reason.
    Stays(Arc<str>),
    NotChosen,
    WasSent,
}

impl Fate {
    pub fn goes(&self) -> bool {
        matches!(self, Self::Goes | Self::GoesAgain)
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Goes => "send",
            Self::GoesAgain => "send again",
            Self::Held => "hold",
            Self::Stays(_) => "cannot send",
            Self::NotChosen => "leave",
            Self::WasSent => "sent before",
        })
    }
}

/// What is kept of a letter to count it, and to find it in a checkpoint.
pub struct Label {
    pub failure: Arc<Failure>,
    pub class: Class,
    pub is_worn: bool,
    pub time: Option<Timestamp>,
    message: Option<Arc<str>>,
}

impl Label {
    /// Letters come in runs of one kind, so it shares what it can with the one `before`.
    pub fn of(record: &Record, letter: Option<&Letter>, before: Option<&Self>) -> Self {
        let group = letter.and_then(|it| it.group.as_deref());
        let message = letter.and_then(|it| it.message.as_deref());
        let source = letter.and_then(|it| it.topic.as_deref());
        let exception = letter.and_then(|it| it.exception.as_deref());
        let redrives = letter.map_or_else(|| origin::redrives(&record.headers), |it| it.redrives);
        let is_worn = redrives >= MAX_REDRIVES;
        let [topic, name] = [source, exception].map(|it| it.unwrap_or_default().as_bytes());
        let is_same = |it: &&Arc<Failure>| {
            (
                it.source.as_deref(),
                it.exception.as_deref(),
                it.group.as_deref(),
            ) == (source, exception, group)
        };
        let known_message = before.and_then(|it| it.message.clone());
        Self {
            // Checkpoints store this. To change how it is made, or what it is made of, is to change their version.
            class: checksum(&[topic, &[is_worn.into()], name]) as Class,
            failure: (before.map(|it| &it.failure).filter(is_same).cloned()).unwrap_or_else(|| {
                Arc::new(Failure {
                    source: source.map(Into::into),
                    exception: exception.map(Into::into),
                    group: group.map(Into::into),
                })
            }),
            is_worn,
            time: record.timestamp,
            message: known_message
                .filter(|it| Some(&**it) == message)
                .or_else(|| message.map(Into::into)),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Count {
    pub letters: u64,
    pub oldest: Option<Timestamp>,
    pub newest: Option<Timestamp>,
    /// The last one's. It may quote the record.
    pub message: Option<Arc<str>>,
}

impl Count {
    pub fn add(&mut self, other: Self) {
        self.letters += other.letters;
        self.oldest = self.oldest.into_iter().chain(other.oldest).min();
        self.newest = self.newest.max(other.newest);
        self.message = other.message;
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally(pub BTreeMap<(Fate, Arc<Failure>), Count>);

impl Tally {
    pub const HEADINGS: [&str; 7] = [
        "ACTION",
        ">LETTERS",
        "SOURCE",
        "GROUP",
        "EXCEPTION",
        ">OLDEST",
        ">NEWEST",
    ];

    pub fn add(&mut self, fate: Fate, label: Label) {
        let mut key = (fate, label.failure);
        if self.0.len() >= MAX_ROWS && !self.0.contains_key(&key) {
            let others = "(others)";
            key.1 = Arc::new(Failure {
                source: Some(others.into()),
                exception: Some(others.into()),
                group: None,
            });
            if let Fate::Stays(why) = &mut key.0 {
                *why = "there are further reasons".into();
            }
        }
        let (oldest, newest, message) = (label.time, label.time, label.message);
        (self.0.entry(key).or_default()).add(Count {
            letters: 1,
            oldest,
            newest,
            message,
        });
    }

    pub fn letters(&self, wanted: impl Fn(&Fate) -> bool) -> u64 {
        let rows = self.0.iter().filter(|((fate, _), _)| wanted(fate));
        rows.map(|(_, count)| count.letters).sum()
    }

    /// Under [`Self::HEADINGS`], and safe for a terminal: those that go first, and the commonest of them.
    pub fn rows(&self, now: Timestamp) -> Vec<[String; 7]> {
        let mut rows = Vec::from_iter(
            self.0
                .iter()
                .filter(|((fate, _), _)| *fate != Fate::WasSent),
        );
        rows.sort_by_key(|((fate, _), count)| (fate, std::cmp::Reverse(count.letters)));
        let age = |time: Option<Timestamp>| time.map_or("-".into(), |it| whole_span(now.since(it)));
        let text = |text: Option<&str>| printable(text.unwrap_or("-")).into_owned();
        let cells = |((fate, failure), count): (&(Fate, Arc<Failure>), &Count)| {
            [
                fate.to_string(),
                exact(count.letters),
                text(failure.source.as_deref()),
                text(failure.group.as_deref()),
                text(failure.exception.as_deref()),
                age(count.oldest),
                age(count.newest),
            ]
        };
        rows.into_iter().map(cells).collect()
    }
}

#[cfg(test)]
mod tests {
    use lagtop_common::model::RecordKind;

    use super::*;

    #[test]
    fn a_letters_class_is_the_same_in_every_release() {
        let record = Record {
            offset: 0,
            timestamp: None,
            kind: RecordKind::Data,
            transaction: None,
            key: None,
            value: None,
            headers: FromIterator::from_iter([
                ("kafka_dlt-original-topic", Some("orders")),
                ("kafka_dlt-exception-cause-fqcn", Some("a.B")),
            ]),
        };
        let label = Label::of(&record, Letter::of(&record.headers).as_ref(), None);
        assert_eq!(label.class, 51_975);
    }
}
