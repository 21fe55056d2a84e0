//! What is known of why groups are in trouble. Only the selected group is asked about.

use std::{collections::HashMap, time::Duration};

use lagtop_common::model::{GroupId, Timestamp};
use lagtop_explain::cause::Diagnosis;
use lagtop_watch::lag::{GroupView, Verdict};

use super::State;

/// An answer is renewed after so many polls, and dropped at three times that age.
const POLLS_PER_INQUIRY: u32 = 10;

#[derive(Debug, Default)]
pub struct Explanations {
    pub answers: HashMap<GroupId, Answer>,
    /// The group for which an inquiry is under way.
    pub asked: Option<GroupId>,
}

#[derive(Debug)]
pub struct Answer {
    /// The time and the verdict of the view that it explains.
    pub at: Timestamp,
    pub verdict: Verdict,
    pub diagnosis: Diagnosis,
}

impl State {
    /// An answer for another verdict explains nothing, nor does one from later than the moment on screen.
    pub fn answer_for(&self, group: &GroupView) -> Option<&Answer> {
        let answer = self.explanations.answers.get(&group.id);
        let answer = answer.filter(|it| it.at <= self.view.taken_at);
        answer.filter(|it| it.verdict == group.verdict && self.age_of(it) <= self.renewal() * 3)
    }

    pub fn age_of(&self, answer: &Answer) -> Duration {
        self.view.taken_at.since(answer.at)
    }

    pub fn renewal(&self) -> Duration {
        (self.source.interval + self.feed.poll_took) * POLLS_PER_INQUIRY
    }
}
