//! What tells an answer to a preview from text that was meant for another window: the pauses around it.

use std::time::Duration;

use crossterm::event::KeyEvent;
use lagtop_common::model::Timestamp;

/// A preview takes no answer until it has been on screen this long.
const READING_TIME: Duration = Duration::from_millis(800);
/// Keys that are closer together than this are a run of typing. A slow typist takes 400 ms a key.
const TYPING_GAP: Duration = Duration::from_millis(600);

/// The screens on which one key agrees to a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asking {
    Preview,
    Warning,
    Abort,
    Redrive,
}

#[derive(Debug, Default)]
pub struct Pauses {
    /// What is on screen, and since when.
    pub asking: Option<(Asking, Timestamp)>,
    pub typed_at: Timestamp,
    /// An answer that counts unless it turns out to begin a word.
    pub held: Option<KeyEvent>,
}

impl Pauses {
    fn read_at(&self) -> Option<Timestamp> {
        self.asking.map(|(_, since)| since + READING_TIME)
    }

    pub fn is_read(&self, now: Timestamp) -> bool {
        self.read_at().is_some_and(|read_at| read_at <= now)
    }

    pub fn is_typing(&self, now: Timestamp) -> bool {
        now.since(self.typed_at) < TYPING_GAP
    }

    /// When time alone next changes what is shown or done.
    pub fn next_due(&self, now: Timestamp) -> Option<Timestamp> {
        let released_at = self.held.map(|_| self.typed_at + TYPING_GAP);
        released_at.or(self.read_at().filter(|read_at| *read_at > now))
    }
}
