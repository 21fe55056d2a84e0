//! What is staged, as data, and how a seed varies it.

use std::time::Duration;

use fastrand::Rng;

/// A trouble, or a habit of a healthy group that looks like one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// Its consumer pauses the partition of a record that it cannot parse.
    Poison,
    /// It retries that record for ever, and so stops on all its partitions.
    BlockingPoison,
    /// It dies of that record, and is started again.
    DeadlyPoison,
    Hang,
    OpenTransaction,
    HangingTransaction,
    HotKey,
    TooFewFromTheStart,
    ScaleDown,
    Slowdown,
    SlowDeploy,
    Burst,
    Surge,
    Flap,
    Stop,
    NewPartitions,
    Rewind,
    RewindByLagtop,
    ShortRetention,

    Job,
    RareCommits,
    ShortBursts,
    RollingRestart,
    HarmlessHotKey,
    ShortTransactions,
    Trickle,
}

pub struct Scene {
    pub name: &'static str,
    pub events: &'static [Event],
    /// Each is right as the first cause. A healthy group has none.
    pub causes: &'static [&'static str],
    /// These hold too, so they may be proven, but they do not come first.
    pub besides: &'static [&'static str],
    /// It shows within seconds, where the thresholds are short.
    pub is_quick: bool,
}

const fn scene(
    name: &'static str,
    events: &'static [Event],
    causes: &'static [&'static str],
) -> Scene {
    Scene {
        name,
        events,
        causes,
        besides: &[],
        is_quick: false,
    }
}

const fn quick(scene: Scene) -> Scene {
    Scene {
        is_quick: true,
        ..scene
    }
}

const fn besides(besides: &'static [&'static str], scene: Scene) -> Scene {
    Scene { besides, ..scene }
}

use Event::*;

#[rustfmt::skip]
pub const SCENES: &[Scene] = &[
    quick(scene("poison", &[Poison], &["stuck_record"])),
    scene("blocking-poison", &[BlockingPoison], &["stuck_record"]),
    quick(scene("hang", &[Hang], &["stuck_member"])),
    quick(besides(&["rebalancing"], scene("deadly-poison", &[DeadlyPoison], &["crash_loop"]))),
    quick(scene("open-transaction", &[OpenTransaction], &["open_transaction"])),
    scene("hanging-transaction", &[HangingTransaction], &["hanging_transaction"]),
    scene("hot-key", &[HotKey], &["hot_key"]),
    scene("too-few", &[TooFewFromTheStart], &["too_few_consumers"]),
    scene("scale-down", &[ScaleDown], &["too_few_consumers"]),
    scene("slowdown", &[Slowdown], &["slower_consumers"]),
    scene("slow-deploy", &[SlowDeploy], &["slower_consumers"]),
    scene("burst", &[Burst], &["burst"]),
    scene("surge", &[Surge], &["burst"]),
    quick(scene("flap", &[Flap], &["rebalancing"])),
    quick(scene("stop", &[Stop], &["no_consumers"])),
    quick(scene("new-partitions", &[NewPartitions], &["unread_partitions"])),
    scene("job-new-partitions", &[Job, NewPartitions], &["unread_partitions"]),
    scene("rewind", &[Rewind], &["offsets_moved"]),
    scene("rewind-by-lagtop", &[RewindByLagtop], &["offsets_moved"]),

    besides(&["no_consumers"], scene("stop-and-retention", &[Stop, ShortRetention], &["losing_data"])),
    scene("poison-and-slowdown", &[Poison, Slowdown], &["stuck_record", "slower_consumers"]),
    scene("transaction-and-hot-key", &[OpenTransaction, HotKey], &["open_transaction", "hot_key"]),
    scene("poison-and-flap", &[Poison, Flap], &["stuck_record", "rebalancing"]),
    scene("hang-and-burst", &[Hang, Burst], &["stuck_member", "burst"]),

    quick(scene("healthy", &[], &[])),
    scene("job", &[Job], &[]),
    scene("rare-commits", &[RareCommits], &[]),
    scene("short-bursts", &[ShortBursts], &[]),
    scene("rolling-restart", &[RollingRestart], &[]),
    quick(scene("harmless-hot-key", &[HarmlessHotKey], &[])),
    quick(scene("short-transactions", &[ShortTransactions], &[])),
    scene("trickle", &[Trickle], &[]),
];

/// One scene with one seed: a group, and a topic of the same name.
pub struct Plan {
    pub scene: &'static Scene,
    pub name: String,
    pub is_java: bool,
    pub protocol: &'static str,
    pub members: usize,
    pub partitions: i32,
    /// Records a second, in each partition.
    pub rate: f64,
    /// Records a second that a member manages at first.
    pub pace: f64,
    pub commit_interval: Duration,
    /// From dying, or leaving, to the next start.
    pub backoff: Duration,
    /// How long after the cue its events come.
    pub delay: Duration,
    /// The partition that is struck, where one is.
    pub victim: i32,
    /// From 0 to 1.
    pub severity: f64,
}

impl Plan {
    /// Odd and even seeds have different clients, and each four have both protocols for each.
    pub fn new(index: usize, seed: u64, prefix: &str) -> Self {
        let scene = &SCENES[index];
        let mut random = Rng::with_seed(seed * 1_000 + index as u64);
        let has = |events: &[Event]| events.iter().any(|it| scene.events.contains(it));
        let turn = seed + index as u64;
        let (members, each) = match () {
            () if has(&[Job]) => (1, 4),
            () if has(&[DeadlyPoison]) => (random.usize(1..=2), 2),
            () if has(&[TooFewFromTheStart]) => (random.usize(1..=2), random.usize(3..=4)),
            () if has(&[ScaleDown]) => (random.usize(3..=4), 2),
            () => (random.usize(2..=3), 2),
        };
        let (rate, severity) = (5.0 + random.f64() * 10.0, random.f64());
        let headroom = match () {
            () if has(&[TooFewFromTheStart]) => 0.8 - severity * 0.35,
            () if has(&[ScaleDown, Burst, Rewind, RewindByLagtop]) => 1.1 + random.f64() * 0.15,
            () if has(&[ShortBursts, HarmlessHotKey, Flap, DeadlyPoison]) => 6.0,
            () => 1.3 + random.f64() * 0.7,
        };
        let commit_seconds = match has(&[RareCommits]) {
            true => random.u64(30..=45),
            false => random.u64(1..=5),
        };
        let partitions = (members * each) as i32;
        Self {
            scene,
            name: format!("{prefix}-{}-{seed}", scene.name),
            is_java: turn % 2 == 1 && !has(&[Job]),
            // Under KIP-848 the broker itself hands out new partitions.
            protocol: if turn % 4 < 2 || has(&[NewPartitions, Job]) {
                "classic"
            } else {
                "consumer"
            },
            members,
            partitions,
            rate: if has(&[Trickle]) { 0.02 } else { rate },
            pace: rate * each as f64 * headroom,
            commit_interval: Duration::from_secs(commit_seconds),
            backoff: Duration::from_secs(random.u64(4..=10)),
            delay: Duration::from_secs(random.u64(0..60)),
            victim: random.i32(0..partitions),
            severity,
        }
    }

    pub fn has(&self, event: Event) -> bool {
        self.scene.events.contains(&event)
    }

    /// Records a second that come for each member at first.
    pub fn load(&self) -> f64 {
        self.rate * f64::from(self.partitions) / self.members as f64
    }
}
