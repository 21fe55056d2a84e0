//! While a watched group is in trouble or cannot be seen, each of its receivers has an open notice that says the
//! worst of it, unless it is silenced.

use std::{collections::BTreeMap, time::Duration};

use lagtop_common::model::GroupId;
use lagtop_watch::{
    lag::Verdict::{self, *},
    monitor::{Blindness, Silence},
};

use super::{
    super::{mailbox::REFUSED_FOR, message::Event, target::Remedy},
    world::{POLL, World, wants},
};

const GROUPS: [&str; 6] = ["billing", "bills", "search", "ci-1", "ci-2", "ci-3"];
const VERDICTS: [Verdict; 8] = [
    CaughtUp,
    CaughtUp,
    CaughtUp,
    Unknown,
    NoConsumers,
    Growing,
    Stalled,
    LosingData,
];
/// The first three differ only in `--ignore`.
const FLAGS: [&str; 6] = [
    "",
    "!ci-*",
    "!search",
    "bill*",
    "billing search",
    "billing typo",
];
const ROUTES: [&[usize]; 4] = [&[0, 1, 2], &[0, 1], &[0, 2], &[1, 2]];
const RETRY: Remedy = Remedy::Retry(Duration::ZERO);

/// In polls: a storm is gathered for 30 s, and a link that is mostly down takes as long to count.
const GRACE: u32 = 35;
/// In polls: the longest pause between retries, and between offers of what was refused.
const RETRY_POLLS: u32 = 31;
const REFUSAL_POLLS: u32 = (REFUSED_FOR.as_secs() / POLL.as_secs()) as u32 + RETRY_POLLS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Owed {
    Trouble(Verdict),
    Blindness(Blindness),
}

struct Model {
    world: World,
    random: fastrand::Rng,
    /// Only `--ignore` changes, so that it is one watch throughout and must resolve all that it opens.
    is_one_watch: bool,
    poll: u32,
    /// Of every seven polls, so many fail.
    failing: u32,
    silences: BTreeMap<GroupId, Silence>,
    /// The poll from which each pager can be expected to have caught up.
    mended_at: [u32; 3],
    /// The poll since which each notice has been owed.
    owed: BTreeMap<(usize, Option<GroupId>, Owed), u32>,
    checks: u32,
}

impl Model {
    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.random.usize(..from.len())]
    }

    async fn restart(&mut self) {
        let (flags, routes) = if self.is_one_watch {
            (3, 1)
        } else {
            (FLAGS.len(), ROUTES.len())
        };
        let (flags, routes) = (self.pick(&FLAGS[..flags]), self.pick(&ROUTES[..routes]));
        self.world.restart(flags, routes).await;
        self.owed.clear();
    }

    async fn disturb(&mut self) {
        let (group, pager) = (self.pick(&GROUPS), self.random.usize(..3));
        let length = Duration::from_secs(self.pick(&[10, 90, 3_000, 200_000]));
        match self.random.u32(..1_000) {
            0..40 => {
                let verdict = self.pick(&VERDICTS);
                self.world.set(group, verdict);
            }
            40..42 => {
                let verdict = self.pick(&VERDICTS);
                GROUPS
                    .iter()
                    .for_each(|group| self.world.set(group, verdict));
            }
            42..44 => _ = self.world.groups.remove(group),
            44..50 => {
                let is_denied = self.random.u32(..3) == 0;
                (self.world.groups.entry(group.into())).and_modify(|it| it.is_denied = is_denied);
            }
            50..58 => self.failing = self.pick(&[0, 0, 0, 0, 6, 7]),
            58..62 => self.restart().await,
            62..65 if !self.is_one_watch => {
                let routes = self.pick(&ROUTES);
                self.world.reload(routes).await;
                self.owed.clear();
            }
            65..68 => {
                let now = self.world.now;
                self.world.now = if self.random.bool() {
                    now + length
                } else {
                    now - length
                };
                // A short step back stretches a pause that is under way.
                for at in self.mended_at.iter_mut().filter(|at| **at > self.poll) {
                    *at = at.saturating_add(45);
                }
            }
            68..76 => {
                let refusals = [
                    None,
                    None,
                    None,
                    Some(RETRY),
                    Some(Remedy::Drop),
                    Some(Remedy::GiveUp),
                ];
                let refusal = self.pick(&refusals[..if pager == 0 { 4 } else { 6 }]);
                let wait = match std::mem::replace(&mut self.world.pagers[pager].refusal, refusal) {
                    None => 0,
                    Some(RETRY) => RETRY_POLLS,
                    Some(_) => REFUSAL_POLLS,
                };
                self.mended_at[pager] = self.mended_at[pager].max(self.poll + wait);
            }
            76..80 => {
                // A silence that has run out is forgotten at the next change, and stays so if the clock goes back.
                self.silences.retain(|_, it| self.world.now < it.until);
                let silence = self
                    .world
                    .silence(group, length.min(Duration::from_mins(10)));
                self.silences.insert(group.into(), silence);
            }
            _ => {}
        }
    }

    fn is_silenced(&self, group: &GroupId) -> bool {
        let now = self.world.now;
        (self.silences.get(group))
            .is_some_and(|it| it.since <= now + Duration::from_mins(1) && now < it.until)
    }

    async fn step(&mut self) {
        self.poll += 1;
        self.world.is_down = self.poll % 7 < self.failing;
        self.world.poll(POLL).await;
        for (pager, receiver) in self.world.routed() {
            while let Some(sent) = self.world.send(pager, &receiver) {
                self.world.notifier.outbox.save_here().await;
                if self.random.u32(..200) == 0 {
                    return self.restart().await;
                }
                self.world.settle(pager, &receiver, &sent);
                self.world.notifier.outbox.save_here().await;
            }
        }
    }

    /// From the world alone, but for one thing: a denied group matters if it is named, or was seen in trouble.
    fn owed_now(&self) -> Vec<(Option<GroupId>, Owed)> {
        let world = &self.world;
        if self.failing > 0 {
            return vec![(None, Owed::Blindness(Blindness::Total))];
        }
        let mut owed = Vec::new();
        for id in GROUPS.into_iter().chain(["typo"]).map(GroupId::from) {
            let is_named = world.flags.named.contains(&id);
            let was_in_trouble = world.incident(Some(&id)).is_some_and(|it| it.end.is_none());
            let withheld = (None, Owed::Blindness(Blindness::Withheld));
            match world.groups.get(&id) {
                _ if !world.is_watched(&id) || self.is_silenced(&id) => {}
                None => owed
                    .extend((is_named && world.incident(Some(&id)).is_none()).then_some(withheld)),
                Some(it) if it.is_denied => {
                    owed.extend((is_named || was_in_trouble).then_some(withheld))
                }
                Some(it) if it.verdict > Unknown => {
                    owed.push((Some(id), Owed::Trouble(it.verdict)))
                }
                Some(_) => {}
            }
        }
        owed
    }

    fn check(&mut self, seed: u64) {
        let before = std::mem::take(&mut self.owed);
        for (pager, _) in self.world.routed() {
            let heard = &self.world.pagers[pager];
            for it in heard
                .received
                .iter()
                .filter(|it| it.event != Event::Resolved)
            {
                let is_silenced = it
                    .incident
                    .group
                    .as_ref()
                    .is_some_and(|id| self.is_silenced(id));
                assert!(
                    !is_silenced || it.at != self.world.now,
                    "seed {seed}: {it:?} is silenced"
                );
            }
            if heard.refusal.is_some() || self.poll < self.mended_at[pager] {
                continue;
            }
            for (group, owed) in self.owed_now() {
                if matches!(owed, Owed::Trouble(verdict) if !wants(pager, verdict)) {
                    continue;
                }
                let key = (pager, group.clone(), owed);
                let since = *before.get(&key).unwrap_or(&self.poll);
                self.owed.insert(key, since);
                if self.poll - since < GRACE {
                    continue;
                }
                let told =
                    (self.world.incident(group.as_ref())).and_then(|it| heard.open.get(&it.id));
                let is_told = told.is_some_and(|told| match owed {
                    Owed::Trouble(it) => Verdict::ALL
                        .iter()
                        .any(|all| all.name() == told && *all >= it),
                    Owed::Blindness(it) => Blindness::ALL
                        .iter()
                        .any(|all| all.name() == told && *all >= it),
                });
                let poll = self.poll;
                assert!(
                    is_told,
                    "seed {seed}, poll {poll}: pager {pager} is owed {owed:?} of {group:?}, and has {told:?}"
                );
                self.checks += 1;
            }
        }
    }
}

#[tokio::test]
async fn nothing_keeps_a_receiver_from_knowing_the_worst() {
    let seeds = std::env::var_os("LAGTOP_LONG").map_or(16, |_| 300);
    let mut checks = 0;
    for seed in 0..seeds {
        let mut model = Model {
            world: World::new("", ROUTES[0]).await,
            random: fastrand::Rng::with_seed(seed),
            is_one_watch: seed % 2 == 0,
            poll: 0,
            failing: 0,
            silences: BTreeMap::new(),
            mended_at: [0; 3],
            owed: BTreeMap::new(),
            checks: 0,
        };
        for _ in 0..2_000 {
            model.disturb().await;
            model.step().await;
            model.check(seed);
        }
        checks += u64::from(model.checks);
        if model.is_one_watch {
            let world = &mut model.world;
            world.groups.clear();
            (world.is_down, world.pagers[0].refusal) = (false, None);
            world.hears(300).await;
            assert_eq!(world.pagers[0].open, BTreeMap::new(), "seed {seed}");
        }
    }
    assert!(checks > seeds * 500, "only {checks} notices were owed");
}

#[tokio::test]
async fn what_is_held_stays_flat_over_14_days_with_a_dead_receiver() {
    let (mut world, mut sizes) = (World::new("", &[0, 2]).await, Vec::new());
    let (pager, receiver) = world.routed().remove(0);
    for poll in 1..=14 * 720_u32 {
        // Every name is new, and half of them recover before they are deleted.
        world
            .groups
            .retain(|id, _| id.as_str() >= format!("ci-{:05}", poll.saturating_sub(4)).as_str());
        world.set(
            &format!("ci-{:05}", poll / 2 * 2),
            [Stalled, [Unknown, CaughtUp][poll as usize / 2 % 2]][poll as usize % 2],
        );
        if poll % 100 == 0 {
            world.silence(&format!("ci-{poll:05}"), Duration::from_hours(1));
        }
        world.poll(Duration::from_mins(2)).await;
        while let Some(sent) = world.send(pager, &receiver) {
            world.settle(pager, &receiver, &sent);
        }
        if poll % (7 * 720) == 0 {
            let queued = world
                .notifier
                .watchfulness()
                .deliveries
                .iter()
                .map(|it| it.1.queued)
                .max();
            assert!(
                queued > Some(4_900),
                "the dead receiver's queue has only {queued:?}"
            );
            let bytes = serde_json::to_vec(&*world.notifier.outbox.look())
                .unwrap()
                .len();
            sizes.push([bytes, world.notifier.chronicle.held(), world.memory.held()]);
        }
    }
    for (first, second) in sizes[0].into_iter().zip(sizes[1]) {
        assert!(
            second <= first + first / 50 + 2,
            "after one week and two: {sizes:?}"
        );
    }
}
