//! Plays a recording through the analyzer, as if it were live.
//!
//! Verdicts depend on all that came before, so seeking back resumes from a bookmark and runs forward.

use std::{collections::BTreeSet, time::Duration};

use lagtop_common::model::Timestamp;
use tokio::{
    task::spawn_blocking,
    time::{Instant, timeout},
};

use super::{
    Control, Feed, Monitor, Playback, PlaybackControl,
    handle::{Message, Source},
    incidents::{Incidents, Origin},
    recording::{Cursor, Recording},
};
use crate::lag::{Analyzer, View};

const TICK: Duration = Duration::from_millis(200);
const MAX_SPEED: u32 = 256;
const MAX_BOOKMARKS: usize = 32;
/// Bookmarks hold about 200 bytes for each group-partition, so large clusters get fewer.
const MAX_BOOKMARKED_ROWS: usize = 400_000;

struct Player {
    recording: Recording,
    place: Place,
    feed: Feed,
    /// Oldest first. The first is the beginning.
    bookmarks: Vec<Place>,
    /// When an incident opened, in the part that has been played.
    incidents: BTreeSet<Timestamp>,
    at: Timestamp,
    playing: bool,
    speed: u32,
}

#[derive(Clone)]
struct Place {
    cursor: Cursor,
    analyzer: Analyzer,
    incidents: Incidents,
    polls: usize,
    time: Timestamp,
}

impl Monitor {
    /// Starts playing on the current runtime.
    pub fn replay(recording: Recording) -> Self {
        let (monitor, source) = Self::pair();
        tokio::spawn(run(Player::new(recording), source));
        monitor
    }
}

async fn run(mut player: Player, mut source: Source) -> Option<()> {
    let mut control = PlaybackControl::Forward(Duration::ZERO);
    loop {
        player = spawn_blocking(move || {
            player.obey(control);
            player
        })
        .await
        .ok()?;
        source.feed.send_replace(player.feed());
        let began = Instant::now();
        control = loop {
            let patience = if player.playing {
                TICK.saturating_sub(began.elapsed())
            } else {
                Duration::MAX
            };
            match timeout(patience, source.messages.recv()).await {
                Err(_) => break PlaybackControl::Forward(began.elapsed() * player.speed),
                Ok(None) => return None,
                Ok(Some(Message::Control(Control::Playback(control)))) => break control,
                Ok(Some(Message::Control(_))) => {}
                Ok(Some(Message::Save(_, reply))) => {
                    drop(reply.send(Err("this is a recording already".into())))
                }
            }
        };
    }
}

impl Player {
    fn new(recording: Recording) -> Self {
        let place = Place {
            cursor: Cursor::default(),
            analyzer: Analyzer::new(recording.thresholds.clone()),
            incidents: Incidents::new(&recording.thresholds, Origin::Observed),
            polls: 0,
            time: Timestamp(i64::MIN),
        };
        Self {
            bookmarks: vec![place.clone()],
            place,
            feed: Feed::default(),
            incidents: BTreeSet::new(),
            at: recording.start,
            playing: true,
            speed: 1,
            recording,
        }
    }

    fn feed(&self) -> Feed {
        let Recording {
            start,
            end,
            cut_off,
            ..
        } = self.recording;
        Feed {
            playback: Some(Playback {
                start,
                end,
                at: self.at,
                playing: self.playing,
                speed: self.speed,
                cut_off,
            }),
            ..self.feed.clone()
        }
    }

    fn obey(&mut self, control: PlaybackControl) {
        match control {
            PlaybackControl::TogglePlay if self.at >= self.recording.end => {
                self.playing = true;
                self.seek(self.recording.start);
            }
            PlaybackControl::TogglePlay => self.playing = !self.playing,
            PlaybackControl::Faster => self.speed = (self.speed * 2).min(MAX_SPEED),
            PlaybackControl::Slower => self.speed = (self.speed / 2).max(1),
            PlaybackControl::Forward(span) => self.seek(self.at + span),
            PlaybackControl::Back(span) => self.seek(self.at - span),
            PlaybackControl::PauseAt(time) => self.pause_at(time),
            PlaybackControl::NextIncident => {
                let later = self.at + Duration::from_millis(1);
                while self.incidents.range(later..).next().is_none()
                    && self.step(self.recording.end)
                {}
                self.pause_at(
                    self.incidents
                        .range(later..)
                        .next()
                        .copied()
                        .unwrap_or(self.recording.end),
                );
            }
            PlaybackControl::PreviousIncident => self.pause_at(
                self.incidents
                    .range(..self.at)
                    .next_back()
                    .copied()
                    .unwrap_or(self.recording.start),
            ),
        }
    }

    fn pause_at(&mut self, time: Timestamp) {
        self.seek(time);
        self.playing = false;
    }

    fn seek(&mut self, time: Timestamp) {
        self.at = time.min(self.recording.end).max(self.recording.start);
        // A bookmark holds no view, so at least one poll is played from it.
        let bookmark = self
            .bookmarks
            .iter()
            .rfind(|bookmark| bookmark.time < self.at)
            .unwrap_or(&self.bookmarks[0]);
        if self.at < self.place.time {
            self.place = bookmark.clone();
            self.feed = Feed::default();
            self.step(self.recording.end);
        }
        while self.step(self.at) {}
        self.at = self.at.max(self.place.time);
        self.playing &= self.at < self.recording.end;
    }

    /// Plays one poll, if there is one by `until`.
    fn step(&mut self, until: Timestamp) -> bool {
        let entry = match self.recording.next(&mut self.place.cursor, until) {
            Ok(Some(entry)) => entry,
            Ok(None) => return false,
            Err(error) => {
                self.feed.error = Some(format!("the recording stops here: {error}"));
                return false;
            }
        };
        let outcome = entry.view(&mut self.place.analyzer);
        (self.place.polls, self.place.time) = (self.place.polls + 1, entry.time());
        if self.place.incidents.follow(
            entry.time(),
            outcome.as_ref().map_err(String::as_str),
            false,
        ) {
            self.incidents.insert(entry.time());
        }
        self.place.incidents.ended.clear();
        if let Ok(view) = &outcome {
            self.take_note(view);
        }
        self.feed.take_poll(outcome, Duration::ZERO);
        true
    }

    fn take_note(&mut self, view: &View) {
        let rows: usize = view.groups.iter().map(|group| group.partitions.len()).sum();
        let affordable = (MAX_BOOKMARKED_ROWS / rows.max(1)).clamp(1, MAX_BOOKMARKS);
        let last_marked = self.bookmarks.last().map_or(0, |bookmark| bookmark.polls);
        if self.place.polls > last_marked + self.recording.polls / affordable {
            self.bookmarks.push(self.place.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        lag::{Thresholds, Verdict},
        monitor::recording::{Entry, Tape},
        testing::traffic::incidents,
    };

    #[test]
    fn incidents_are_found_in_both_directions_with_the_same_verdicts() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("drill.lagrec");
        let written = "stalled_after = '20s'\ngrowing_after = '1m'\nno_consumers_after = '15s'";
        let thresholds: Thresholds = toml::from_str(written).unwrap();
        let mut tape = Tape::create(&path, &thresholds, 1 << 20).unwrap();
        incidents()
            .into_iter()
            .for_each(|observation| tape.append(Entry::Seen(observation.into())).unwrap());
        let mut player = Player::new(Recording::open(&path).unwrap());
        let mut jump = |control| {
            player.obey(control);
            let view = player.feed.view.clone().unwrap();
            let new = view
                .groups
                .iter()
                .find(|group| group.since == view.taken_at && group.is_problem())
                .unwrap();
            (new.verdict, new.evidence.clone())
        };
        let forward = [(); 4].map(|()| jump(PlaybackControl::NextIncident));
        assert_eq!(
            forward.clone().map(|(verdict, _)| verdict),
            [
                Verdict::NoConsumers,
                Verdict::Growing,
                Verdict::Stalled,
                Verdict::Rebalancing
            ]
        );
        for expected in forward.iter().rev().skip(1) {
            assert_eq!(&jump(PlaybackControl::PreviousIncident), expected);
        }
    }
}
