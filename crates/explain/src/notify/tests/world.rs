//! A cluster, a clock and receivers that the test steers, around the real notifier, outbox and mailboxes.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use lagtop_client::cluster::{GroupFilter, Scope};
use lagtop_common::{
    model::{GroupId, Timestamp, Unknown},
    testing::disk::SimulatedDisk,
};
use lagtop_watch::{
    lag::{Began, Condition, GroupView, Verdict, View},
    monitor::{Chronicle, Feed, Incident, Origin, Settings, Silence, Silences},
};

use super::super::{
    Heir, Notifier, Outbox, Receiver, Route, Sender,
    mailbox::Next,
    message::{Event, Notice},
    notifier::Memory,
    receivers,
    target::{Lines, Remedy},
};

pub const POLL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default)]
pub struct Group {
    pub verdict: Verdict,
    pub since: Timestamp,
    pub is_denied: bool,
}

#[derive(Default)]
pub struct Pager {
    /// How it fails, if it does.
    pub refusal: Option<Remedy>,
    /// The grade of each open notice, by id.
    pub open: BTreeMap<String, String>,
    /// Since the last poll.
    pub received: Vec<Notice>,
}

pub struct World {
    pub now: Timestamp,
    pub cluster_id: &'static str,
    pub is_down: bool,
    pub groups: BTreeMap<GroupId, Group>,
    /// Each is at the port of its number. Nothing is ever sent there.
    pub pagers: [Pager; 3],
    pub flags: GroupFilter,
    pub notifier: Notifier,
    pub memory: Memory,
    pub silences: Silences,
    disk: SimulatedDisk,
}

/// `billing`, `bill*` and `!ci-*` stand for `--group`, `--match` and `--ignore`.
fn flags(words: &str) -> GroupFilter {
    let mut flags = GroupFilter::default();
    for word in words.split_whitespace() {
        match word.strip_prefix('!') {
            Some(glob) => flags.ignoring.push(glob.parse().unwrap()),
            None if word.contains('*') => flags.matching.push(word.parse().unwrap()),
            None => flags.named.push(word.into()),
        }
    }
    flags
}

/// Pager 1 wants only the worst.
pub fn wants(pager: usize, verdict: Verdict) -> bool {
    pager != 1 || verdict >= Verdict::Stalled
}

async fn notifier(
    disk: &SimulatedDisk,
    flags: &GroupFilter,
    pagers: &[usize],
    outbox: Option<Outbox>,
) -> Notifier {
    let routes = Vec::from_iter(pagers.iter().map(|pager| {
        let verdicts = if *pager == 1 {
            "'stalled', 'losing_data', 'out_of_sight'"
        } else {
            ""
        };
        let table = format!("webhook = 'http://127.0.0.1:{pager}'\nverdicts = [{verdicts}]");
        toml::from_str::<Route>(&table).unwrap()
    }));
    let mut receivers = receivers(&routes, false).await.unwrap();
    receivers.push(Receiver::standard_output(Lines::Text));
    let scope = Scope {
        groups: Some(flags.named.clone()).filter(|it| !it.is_empty()),
        topics: None,
        filter: flags.clone(),
    };
    let heir = Heir {
        cluster: "prod",
        flags,
        scope: &scope,
        receivers: &receivers,
    };
    if let Some(outbox) = &outbox {
        outbox.serve(&heir).await;
    }
    let outbox =
        outbox.or_else(|| Outbox::open(Arc::new(disk.clone()), Path::new("/watch"), &heir));
    let settings = Settings {
        scope,
        ..Settings::default()
    };
    let notifier = Notifier {
        sender: Sender::default(),
        chronicle: Chronicle::new(&settings, None, Origin::Announced),
        inquirer: Arc::default(),
        outbox: outbox.unwrap(),
        receivers: receivers.into(),
    };
    notifier.resume();
    notifier
}

impl World {
    pub async fn new(groups: &str, pagers: &[usize]) -> Self {
        let (disk, flags) = (SimulatedDisk::new(), flags(groups));
        Self {
            now: Timestamp(1_800_000_000_000),
            cluster_id: "one",
            is_down: false,
            groups: BTreeMap::new(),
            pagers: Default::default(),
            notifier: notifier(&disk, &flags, pagers, None).await,
            memory: Memory::default(),
            silences: Silences::new(Arc::new(SimulatedDisk::new()), "/silences.json".into()),
            flags,
            disk,
        }
    }

    /// After `kill -9`.
    pub async fn restart(&mut self, groups: &str, pagers: &[usize]) {
        self.disk = self.disk.after_kill();
        self.flags = flags(groups);
        self.notifier = notifier(&self.disk, &self.flags, pagers, None).await;
        self.memory = Memory::default();
    }

    pub async fn reload(&mut self, pagers: &[usize]) {
        self.notifier = notifier(
            &self.disk,
            &self.flags,
            pagers,
            Some(self.notifier.outbox.clone()),
        )
        .await;
        self.memory = Memory::default();
    }

    pub fn set(&mut self, group: &str, verdict: Verdict) {
        let group = self.groups.entry(group.into()).or_default();
        (group.verdict, group.since) = (verdict, self.now);
    }

    pub fn silence(&self, group: &str, length: Duration) -> Silence {
        let silence = Silence {
            cluster: "prod".into(),
            groups: vec![group.into()],
            since: self.now,
            until: self.now + length,
            ..Silence::default()
        };
        self.silences.add(silence).unwrap()
    }

    pub fn is_watched(&self, group: &GroupId) -> bool {
        self.notifier.chronicle.settings().scope.covers(group)
    }

    pub fn incident(&self, group: Option<&GroupId>) -> Option<Incident> {
        self.notifier
            .chronicle
            .tracked()
            .open
            .get(&group.cloned())
            .map(|it| Incident::clone(it))
    }

    fn view(&self) -> View {
        let watched = self.groups.iter().filter(|(id, _)| self.is_watched(id));
        let groups = watched.map(|(id, it)| {
            let mut view = GroupView {
                id: id.clone(),
                ..GroupView::default()
            };
            if it.is_denied {
                view.unknown = Some(Unknown::Denied("Describe".into()));
                return view;
            }
            (view.verdict, view.began) = (it.verdict, Began::exactly(it.since));
            let holds = Condition::Holds {
                since: view.began,
                is_due: true,
            };
            match it.verdict {
                Verdict::NoConsumers => view.conditions.no_consumers = holds,
                Verdict::Growing => view.conditions.growing = holds,
                Verdict::Stalled => view.conditions.stalled = holds,
                Verdict::LosingData => view.conditions.losing_data = holds,
                _ => {}
            }
            view
        });
        View {
            taken_at: self.now,
            cluster_id: Some(self.cluster_id.into()),
            groups: groups.collect(),
            ..View::default()
        }
    }

    pub async fn poll(&mut self, after: Duration) {
        self.now = self.now + after;
        let feed = Feed {
            view: Some(Arc::new(self.view())),
            error: self.is_down.then(|| "no answer".to_owned()),
            ..Feed::default()
        };
        self.notifier.chronicle.tracked().silences =
            self.silences.in_force("prod", None, self.now).unwrap();
        self.notifier.take(&feed, &mut self.memory, self.now).await;
        self.pagers.iter_mut().for_each(|it| it.received.clear());
    }

    /// The pagers that have a route now.
    pub fn routed(&self) -> Vec<(usize, Receiver)> {
        let number = |it: &Receiver| it.name.rsplit_once(':')?.1.parse().ok();
        Vec::from_iter(
            self.notifier
                .receivers
                .iter()
                .filter_map(|it| Some((number(it)?, it.clone()))),
        )
    }

    /// What a courier does, up to the moment when it would note the outcome.
    pub fn send(&mut self, pager: usize, receiver: &Receiver) -> Option<Vec<Notice>> {
        let next = (self.notifier.outbox.look().mailbox(receiver)).next(self.now, Some(POLL * 2));
        let Next::Send(notices) = next else {
            return None;
        };
        let pager = &mut self.pagers[pager];
        for notice in notices.iter().filter(|_| pager.refusal.is_none()) {
            match notice.event {
                Event::Resolved => pager.open.remove(&notice.incident.id),
                _ => (pager.open).insert(notice.incident.id.clone(), notice.told_as.clone()),
            };
            pager.received.push(notice.clone());
        }
        Some(notices)
    }

    pub fn settle(&self, pager: usize, receiver: &Receiver, sent: &[Notice]) {
        let refusal = self.pagers[pager].refusal;
        (self.notifier.outbox)
            .change(|it| it.mailbox(receiver).settle(sent, refusal, self.now, 0.0));
    }

    /// One poll, and all that is then due.
    pub async fn step(&mut self) {
        self.poll(POLL).await;
        for (pager, receiver) in self.routed() {
            while let Some(sent) = self.send(pager, &receiver) {
                self.settle(pager, &receiver, &sent);
            }
        }
        self.notifier.outbox.save_here().await;
    }

    /// What pager 0 hears in so many seconds: `opened billing`.
    pub async fn hears(&mut self, seconds: u64) -> Vec<String> {
        let mut heard = Vec::new();
        for _ in 0..seconds / POLL.as_secs() {
            self.step().await;
            heard.extend(self.pagers[0].received.iter().map(|it| {
                format!(
                    "{} {}",
                    it.event.name(),
                    it.incident.group.as_deref().unwrap_or("cluster")
                )
            }));
        }
        heard
    }
}
