//! Finding a record in the viewer: what is typed, and a search on its way through the log.

use std::{ops::Range, sync::Arc};

use lagtop_client::records::{Insights, Searched};
use lagtop_common::model::{Offset, Record, Timestamp, TopicPartition};
use tui_input::Input;

/// One key press searches this many offsets at most.
const SEARCH_REACH: Offset = 100_000;
/// Progress is shown after each stretch of this many.
const STRETCH: Offset = 2_000;

/// What the viewer asks besides a page.
#[derive(Debug, PartialEq)]
pub enum Look {
    /// At the page on screen, with its schemas and its neighbours.
    Closer(TopicPartition, Vec<Record>),
    Time(TopicPartition, Timestamp),
    /// Through the search's next stretch.
    Search(Search),
}

/// The answer to a [`Look`].
#[derive(Debug)]
pub enum Sight {
    Closer(TopicPartition, Insights),
    Time(TopicPartition, Result<Option<Offset>, String>),
    Search(Search, Result<Searched, String>),
}

#[derive(Debug, Default)]
pub struct Prompt {
    pub input: Input,
    /// The text is an offset or a time to go to.
    pub is_place: bool,
    pub mistake: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    pub partition: TopicPartition,
    pub text: String,
    pub backwards: bool,
    /// What this key press is to search.
    pub whole: Range<Offset>,
    /// What is left of that.
    pub left: Range<Offset>,
    pub is_stopped: bool,
    /// Why some records were searched only as bytes.
    pub obstacle: Option<Arc<str>>,
}

impl Search {
    /// From the end of `offsets` that it starts at, as far as one key press reaches.
    pub fn new(
        partition: TopicPartition,
        text: String,
        offsets: Range<Offset>,
        backwards: bool,
    ) -> Self {
        let whole = first_part(&offsets, SEARCH_REACH, backwards);
        Self {
            partition,
            text,
            backwards,
            left: whole.clone(),
            whole,
            is_stopped: false,
            obstacle: None,
        }
    }

    /// The offsets to read next.
    pub fn stretch(&self) -> Range<Offset> {
        first_part(&self.left, STRETCH, self.backwards)
    }

    pub fn advance(&mut self) {
        match self.backwards {
            true => self.left.end = self.stretch().start,
            false => self.left.start = self.stretch().end,
        }
    }

    /// The offsets that have been searched.
    pub fn done(&self) -> Range<Offset> {
        match self.backwards {
            true => self.left.end..self.whole.end,
            false => self.whole.start..self.left.start,
        }
    }
}

fn first_part(offsets: &Range<Offset>, most: Offset, backwards: bool) -> Range<Offset> {
    match backwards {
        true => offsets.start.max(offsets.end.saturating_sub(most))..offsets.end,
        false => offsets.start..offsets.end.min(offsets.start.saturating_add(most)),
    }
}
