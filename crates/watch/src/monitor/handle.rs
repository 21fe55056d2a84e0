//! How a dashboard or an exporter talks to a running monitor. Nothing here waits for the network.

use std::{path::PathBuf, sync::Arc, time::Duration};

use lagtop_client::cluster::{Scope, Traffic};
use lagtop_common::model::{GroupId, Timestamp, TopicName};
use tokio::sync::{mpsc, oneshot, watch};

use crate::{
    lag::{Thresholds, View},
    past::{Budget, Limits},
};

#[derive(Clone)]
pub struct Settings {
    pub interval: Duration,
    pub thresholds: Thresholds,
    pub scope: Scope,
    pub past: Limits,
    /// For a command that answers once: all its reads of the past share this.
    pub budget: Option<Arc<Budget>>,
    /// How far back every group's commits are read at the start, as far as the limits allow.
    pub recent: Duration,
    /// Where earlier runs have kept what is usual.
    pub store: Option<super::Store>,
}

impl Settings {
    /// For `why`, which also tells what went wrong in the last hour and has left no lag.
    pub fn for_causes(self) -> Self {
        Self {
            recent: Duration::from_hours(1),
            ..self
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(2),
            thresholds: Thresholds::default(),
            scope: Scope::default(),
            past: Limits::default(),
            budget: None,
            // Long enough for a storm, and for two commits of a group that makes one a minute.
            recent: Duration::from_secs(150),
            store: None,
        }
    }
}

/// The monitor's latest word.
#[derive(Clone, Debug, Default)]
pub struct Feed {
    /// The last view that a poll produced. It stays when later polls fail.
    pub view: Option<Arc<View>>,
    /// Why the latest poll failed.
    pub error: Option<String>,
    /// It failed because another cluster answers at the address.
    pub is_replaced: bool,
    pub polls: u64,
    pub failed_polls: u64,
    pub poll_took: Duration,
    pub traffic: Option<Traffic>,
    /// More of the cluster's past is on its way.
    pub reading_past: bool,
    /// Set when a recording is playing.
    pub playback: Option<Playback>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Playback {
    pub start: Timestamp,
    pub end: Timestamp,
    pub at: Timestamp,
    pub playing: bool,
    pub speed: u32,
    /// The file ends in mid-frame, as after a crash.
    pub cut_off: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Control {
    /// Poll now.
    Refresh,
    Interval(Duration),
    /// The groups on screen, the selected one first. They are read at every poll, and probed before others.
    Focus(Vec<GroupId>),
    /// The topics on screen, which are read at every poll.
    TopicsInSight(Vec<TopicName>),
    /// The time that the chart shows. The selected group's past is read as far back as that.
    Span(Duration),
    /// An operator changed this group's offsets: mark the chart, and take the jump for no incident.
    OffsetsChanged(GroupId),
    Playback(PlaybackControl),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PlaybackControl {
    TogglePlay,
    Faster,
    Slower,
    Forward(Duration),
    Back(Duration),
    PauseAt(Timestamp),
    NextIncident,
    PreviousIncident,
}

pub(super) enum Message {
    Control(Control),
    Save(PathBuf, oneshot::Sender<Result<Duration, String>>),
}

/// A running monitor. It stops when the last clone is dropped.
#[derive(Clone)]
pub struct Monitor {
    feed: watch::Receiver<Feed>,
    messages: mpsc::Sender<Message>,
}

/// The other end of a [`Monitor`], held by the task that feeds it.
pub(super) struct Source {
    pub feed: watch::Sender<Feed>,
    pub messages: mpsc::Receiver<Message>,
}

impl Monitor {
    pub(super) fn pair() -> (Self, Source) {
        const QUEUED_MESSAGES: usize = 256;
        let (publisher, feed) = watch::channel(Feed::default());
        let (messages, inbox) = mpsc::channel(QUEUED_MESSAGES);
        (
            Self { feed, messages },
            Source {
                feed: publisher,
                messages: inbox,
            },
        )
    }

    pub fn feed(&self) -> watch::Receiver<Feed> {
        self.feed.clone()
    }

    /// Never blocks. A control is dropped if the monitor is a whole queue behind.
    pub fn send(&self, control: Control) {
        let _ = self.messages.try_send(Message::Control(control));
    }

    /// Writes the history held in memory to a new recording, and returns the time that it spans.
    pub async fn save(&self, path: PathBuf) -> Result<Duration, String> {
        let (reply, saved) = oneshot::channel();
        let stopped = || "the monitor has stopped".to_owned();
        self.messages
            .send(Message::Save(path, reply))
            .await
            .map_err(|_| stopped())?;
        saved.await.map_err(|_| stopped())?
    }
}
