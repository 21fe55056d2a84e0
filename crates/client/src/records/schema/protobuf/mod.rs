//! Protobuf: a file's messages, and which of them a key or value is.

mod compile;
mod items;
mod walk;
mod well_known;

use std::path::Path;

use prost_reflect::{FileDescriptor, MessageDescriptor};

use super::{Fault, Outcome, Text, read};
use crate::{
    document,
    records::framing::{Frame, MessagePath},
};

/// What a registry's schema is called among its references.
const MAIN: &str = "(registry).proto";

pub struct Protobuf {
    file: FileDescriptor,
    /// The message that the configuration names.
    chosen: Option<MessageDescriptor>,
    /// It was registered as a descriptor, which Java's serializer never does.
    is_descriptor: bool,
}

impl Protobuf {
    pub fn parse(text: String, mut texts: Vec<Text>) -> Result<Self, String> {
        let is_descriptor = compile::as_descriptor(&text).is_some();
        let name = MAIN.to_owned();
        texts.push(Text { name, text });
        let find =
            move |name: &str| Some(Ok(texts.iter().find(|it| it.name == name)?.text.clone()));
        Ok(Self {
            is_descriptor,
            ..Self::choose(compile::texts(MAIN, find)?, None)?
        })
    }

    /// Imports are looked for beside the file, and then in each folder above it.
    pub fn open(path: &Path, message: Option<&str>) -> Result<Self, String> {
        let (name, path) = (path.file_name().unwrap_or_default(), path.to_owned());
        let find = move |name: &str| {
            let mut folders = path.ancestors().skip(1);
            let bytes = folders.find_map(|folder| read(&folder.join(name)).ok())?;
            Some(document::decode(&bytes).map_err(|why| format!("{name}: {why}")))
        };
        Self::choose(compile::texts(&name.to_string_lossy(), find)?, message)
    }

    pub fn from_descriptors(set: &[u8], message: Option<&str>) -> Result<Self, String> {
        Self::choose(compile::descriptors(set)?, message)
    }

    fn choose(file: Option<FileDescriptor>, message: Option<&str>) -> Result<Self, String> {
        let mut file = file.ok_or("it declares nothing")?;
        // A file that only passes another on stands for it.
        if file.messages().len() == 0 && file.public_dependencies().len() == 1 {
            let passed_on = file.public_dependencies().next();
            file = passed_on.unwrap_or(file);
        }
        let named = |name: &str| {
            let pool = file.parent_pool();
            (pool.get_message_by_name(name))
                .or_else(|| file.messages().find(|it| it.name() == name))
                .ok_or_else(|| format!("it has no message {name}"))
        };
        Ok(Self {
            chosen: message.map(named).transpose()?,
            file,
            is_descriptor: false,
        })
    }

    /// Also gives the message that `payload` was read as. After a `frame`, it may start with a message's place.
    pub fn decode(
        &self,
        payload: &[u8],
        frame: Option<Frame>,
    ) -> (Option<MessageDescriptor>, Outcome) {
        let broken = |why: &str| (None, Outcome::Broken(None, Fault::new(why)));
        let unnamed = Some((MessagePath::Unnamed, payload));
        let Some((path, payload)) = frame.map_or(unnamed, |it| it.message_path(payload)) else {
            return broken("no message indexes follow its id");
        };
        let (likely, other) = match path {
            _ if self.chosen.is_some() => (self.chosen.clone(), None),
            MessagePath::Unnamed if self.file.messages().len() > 1 => {
                let why =
                    "its schema file has several messages; name one, like order.proto#shop.Order";
                return (None, Outcome::Unread(why.into()));
            }
            MessagePath::Unnamed => (self.file.messages().next(), None),
            MessagePath::Indexes(indexes) => (
                self.at(&indexes, self.is_descriptor),
                self.at(&indexes, !self.is_descriptor),
            ),
            MessagePath::Rank(rank) => (self.by_full_name().into_iter().nth(rank), None),
            MessagePath::Name(name) => {
                let mut all = self.by_full_name().into_iter();
                (
                    all.find(|it| it.name() == name || it.full_name() == name),
                    None,
                )
            }
        };
        let other = other.filter(|other| Some(other) != likely.as_ref());
        let mut best = None;
        for message in likely.into_iter().chain(other) {
            let (outcome, is_exact) = walk::decode(&message, payload);
            if is_exact {
                return (Some(message), outcome);
            }
            best.get_or_insert((Some(message), outcome));
        }
        best.unwrap_or_else(|| broken("it names a message that the schema lacks"))
    }

    /// Java's serializer counts the messages written in the text. Python's also counts the entry that each
    /// `map<>` implies.
    fn at(&self, indexes: &[usize], counts_entries: bool) -> Option<MessageDescriptor> {
        let (first, rest) = indexes.split_first()?;
        let mut found = self.file.messages().nth(*first)?;
        for index in rest {
            let is_counted = |it: &MessageDescriptor| counts_entries || !it.is_map_entry();
            let inner = found.child_messages().filter(is_counted).nth(*index)?;
            found = inner;
        }
        (!found.is_map_entry()).then_some(found)
    }

    /// Every message of the file, nested ones too.
    fn by_full_name(&self) -> Vec<MessageDescriptor> {
        let all = self.file.parent_pool().all_messages();
        let mut own = Vec::from_iter(all.filter(|it| it.parent_file() == self.file));
        own.sort_by(|a, b| a.full_name().cmp(b.full_name()));
        own
    }
}
