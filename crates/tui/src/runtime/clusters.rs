//! The clusters that can be switched to. One that has been opened is watched until the dashboard ends,
//! each on a thread of its own, so `config.toml` bounds their number.

use std::sync::Arc;

use lagtop_watch::monitor::Control;
use tokio::task::JoinSet;

use crate::{
    ClusterOpener, Session,
    state::{ClusterRow, Health},
};

/// How many times longer a cluster off screen rests between polls. Any slower, and its chart would show an outage.
const OFF_SCREEN_PACE: f32 = 2.5;

pub struct Clusters {
    opener: Option<Arc<dyn ClusterOpener>>,
    all: Vec<(String, Standing)>,
    opening: JoinSet<(String, Result<Session, String>)>,
    /// The one to show as soon as it is open.
    wanted: Option<String>,
}

enum Standing {
    Unopened,
    Opening,
    Failed(String),
    Open(Box<Session>),
}

impl Clusters {
    pub fn new(opener: Option<Arc<dyn ClusterOpener>>, first: &Session) -> Self {
        let mut names: Vec<_> = opener.iter().flat_map(|it| it.names()).collect();
        if !names.contains(&first.name) {
            names.insert(0, first.name.clone());
        }
        let unopened = |name| (name, Standing::Unopened);
        let mut clusters = Self {
            all: names.into_iter().map(unopened).collect(),
            opener: opener.clone(),
            opening: JoinSet::new(),
            wanted: None,
        };
        clusters.set(&first.name, Standing::Open(Box::new(first.clone())));
        for name in opener.iter().flat_map(|it| it.chosen()) {
            clusters.open(&name);
        }
        clusters
    }

    /// The session, if it is open. Otherwise [`Self::next_wanted`] will bring it.
    pub fn want(&mut self, name: String) -> Option<Session> {
        self.open(&name);
        let session = self.sessions().find(|it| it.name == name).cloned();
        self.wanted = session.is_none().then_some(name);
        session
    }

    /// Ends when the wanted cluster has been opened. Safe to cancel.
    pub async fn next_wanted(&mut self) -> Option<Result<Session, String>> {
        loop {
            let (name, opened) = self.opening.join_next().await?.ok()?;
            let standing = match opened.clone() {
                Ok(session) => {
                    put_off_screen(&session);
                    Standing::Open(Box::new(session))
                }
                Err(error) => Standing::Failed(error),
            };
            self.set(&name, standing);
            if self.wanted.take_if(|wanted| *wanted == name).is_some() {
                return Some(opened);
            }
        }
    }

    /// Empty if there is nothing to switch to.
    pub fn rows(&self) -> Vec<ClusterRow> {
        let row = |(name, standing): &(String, Standing)| ClusterRow {
            name: name.clone(),
            health: match standing {
                Standing::Unopened => Health::Unopened,
                Standing::Opening => Health::Connecting,
                Standing::Failed(error) => Health::Offline(error.clone()),
                Standing::Open(session) => Health::of(&session.monitor.feed().borrow()),
            },
        };
        let listed = self.all.iter().filter(|_| self.all.len() > 1);
        listed.map(row).collect()
    }

    /// Connections to the engine in this process.
    pub fn outside_clients(&self) -> usize {
        let count = |it: &Session| it.monitor.feed().borrow().view.as_ref()?.outside_clients;
        self.sessions().filter_map(count).sum()
    }

    fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.all.iter().filter_map(|(_, standing)| match standing {
            Standing::Open(session) => Some(&**session),
            _ => None,
        })
    }

    fn open(&mut self, name: &str) {
        let is_closed = |(known, standing): &(String, Standing)| {
            known == name && matches!(standing, Standing::Unopened | Standing::Failed(_))
        };
        if let Some(opener) = self.opener.clone()
            && self.all.iter().any(is_closed)
        {
            self.set(name, Standing::Opening);
            let name = name.to_owned();
            self.opening.spawn(async move {
                let opened = opener.open(&name).await;
                (name, opened)
            });
        }
    }

    fn set(&mut self, name: &str, standing: Standing) {
        if let Some((_, known)) = self.all.iter_mut().find(|(known, _)| known == name) {
            *known = standing;
        }
    }
}

pub fn put_off_screen(session: &Session) {
    let interval = session.interval.mul_f32(OFF_SCREEN_PACE);
    session.monitor.send(Control::Interval(interval));
    session.monitor.send(Control::Focus(Vec::new()));
    session.monitor.send(Control::TopicsInSight(Vec::new()));
}

pub fn put_on_screen(session: &Session) {
    session.monitor.send(Control::Interval(session.interval));
}
