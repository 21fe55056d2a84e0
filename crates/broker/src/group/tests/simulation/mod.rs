//! Seeded runs of joins, leaves, crashes, lost replies, commits, resets and restarts, for both protocols.
//!
//! After every event, no partition has two owners and the offsets are the ones that were acknowledged.
//! A commit is accepted only from the member that was last given the partition, and a replay gives the
//! live state. Left in peace, the group settles. `LAGTOP_SEED=N` runs one seed.

mod classic;
mod consumer;

use fastrand::Rng;
use lagtop_common::model::GroupState;

use super::*;

const PROGRAMS: usize = 5;
const EVENTS: usize = 400;

/// A consumer program, which knows only what the coordinator has told it.
trait Program {
    fn start(slot: usize, seed: u64, rig: &mut Rig) -> Self;

    /// Does the next thing that it would do. With `loses_reply`, it does not hear the answer.
    fn act(&mut self, rig: &mut Rig, loses_reply: bool);

    fn stop(&self, rig: &mut Rig);

    /// Its connection broke.
    fn disconnect(&mut self);

    /// Who it says it is when it commits.
    fn caller(&self) -> Caller;

    /// The partitions that it believes it may read.
    fn owned(&self) -> &[TopicPartition];

    /// Whether the group still counts it as an owner.
    fn is_current(&self, group: &GroupSnapshot) -> bool;
}

fn name(slot: usize) -> String {
    format!("c{slot}")
}

/// Two of the programs are static members.
fn instance_id(slot: usize) -> Option<String> {
    (slot < 2).then(|| format!("pod-{slot}"))
}

struct World<P> {
    seed: u64,
    random: Rng,
    rig: Rig,
    running: [Option<P>; PROGRAMS],
    /// Programs that froze, were replaced, and may still wake up to commit.
    zombies: Vec<P>,
    /// Every commit that was ever sent. The network may deliver one again, late.
    commits: Vec<(Caller, TopicPartition)>,
    last_given_to: BTreeMap<TopicPartition, MemberId>,
    acknowledged: BTreeMap<TopicPartition, Offset>,
    /// A restart in mid-rebalance loses the moves that a KIP-848 group had already made.
    history_is_whole: bool,
}

impl<P: Program> World<P> {
    fn event(&mut self) {
        let slot = self.random.usize(..PROGRAMS);
        match self.random.u8(..100) {
            0..60 => {
                let loses_reply = self.random.u8(..15) == 0;
                self.act(slot, loses_reply);
            }
            60..72 => self.commit(slot),
            72..80 => (self.commits.len().saturating_sub(8)..self.commits.len())
                .for_each(|it| self.deliver_commit(it)),
            80..88 => self
                .rig
                .advance(Duration::from_millis(self.random.u64(..3_000))),
            88 => self.rig.advance(Duration::from_secs(self.random.u64(..40))),
            89..92 => self.zombies.extend(self.running[slot].take()),
            92..95 => self.running[slot]
                .take()
                .iter()
                .for_each(|it| it.stop(&mut self.rig)),
            95 | 96 => self.reset(),
            97 => self
                .rig
                .set_topic("orders", Some(self.rig.topics["orders"].partitions + 1)),
            98 => self.rig.compact(),
            _ => self.restart(),
        }
    }

    fn act(&mut self, slot: usize, loses_reply: bool) {
        let program =
            self.running[slot].get_or_insert_with(|| P::start(slot, self.seed, &mut self.rig));
        let (before, generation) = (program.owned().to_vec(), program.caller().generation);
        program.act(&mut self.rig, loses_reply);
        let caller = program.caller();
        // An answer that it reads late gives it nothing: the group has moved on.
        if program.is_current(&self.rig.snapshot()) {
            for partition in program.owned() {
                if caller.generation != generation || !before.contains(partition) {
                    self.last_given_to
                        .insert(partition.clone(), caller.member.clone());
                }
            }
        }
    }

    fn commit(&mut self, slot: usize) {
        let program = match self.random.u8(..3) {
            0 => self.random.choice(&self.zombies),
            _ => self.running[slot].as_ref(),
        };
        let Some(program) = program else { return };
        if let Some(partition) = self.random.choice(program.owned()).cloned() {
            self.commits.push((program.caller(), partition));
            self.deliver_commit(self.commits.len() - 1);
        }
    }

    fn deliver_commit(&mut self, place: usize) {
        let (caller, partition) = self.commits[place].clone();
        let offset = self.random.i64(0..1_000_000);
        let producer = self.random.bool().then_some(7);
        let request = CommitRequest::new(caller.clone(), vec![at(partition.clone(), offset)]);
        if self.rig.send_commit(&request, producer) != [Ok(())] {
            return;
        }
        if !self.is_still_in_epoch(&caller) {
            let rightful = self.last_given_to.get(&partition);
            assert_eq!(
                rightful,
                Some(&caller.member),
                "a fenced commit to {partition}"
            );
        }
        let takes_effect = producer.is_none() || self.random.bool();
        if let Some(producer) = producer {
            self.rig.end_transaction(producer, takes_effect);
        }
        if takes_effect {
            self.acknowledged.insert(partition, offset);
        }
    }

    /// A KIP-848 member can give a partition up without changing epoch, and Kafka then takes its commit.
    fn is_still_in_epoch(&self, caller: &Caller) -> bool {
        let Some(Description::Consumer(group)) = self.rig.coordinator.describe("g") else {
            return false;
        };
        let mut members = group.members.iter();
        members.any(|it| it.id == caller.member && it.epoch == caller.generation)
    }

    fn reset(&mut self) {
        let evicts = self.random.bool();
        let may_succeed = evicts || self.rig.snapshot().members.is_empty();
        let request = CommitRequest::new(outsider(), vec![at(orders(0), 0)]);
        let outcomes = self.rig.run(|coordinator, step| {
            if evicts {
                coordinator.evict_all(&group(), step);
            }
            coordinator.commit(&request, false, step)
        });
        assert_eq!(outcomes[0].is_ok(), may_succeed);
        if may_succeed {
            self.acknowledged.insert(orders(0), 0);
            self.last_given_to.clear();
        }
    }

    fn restart(&mut self) {
        let live = self.rig.coordinator.describe("g");
        let replayed = self.rig.replayed().describe("g");
        match &live {
            // The log holds a classic group only as it stood at rest, and not before it first had members.
            Some(Description::Classic(state, group))
                if state.is_rebalancing() || group.generation == 0 => {}
            _ => assert_eq!(replayed, live, "the replay differs"),
        }
        self.history_is_whole &= self.rig.snapshot().state != GroupState::Reconciling;
        self.rig.restart();
        // A classic group is back at its last finished generation, whose answers may have been read late.
        if matches!(live, Some(Description::Classic(..))) {
            for member in self.rig.snapshot().members {
                for partition in member.assignment {
                    let owner = self.last_given_to.entry(partition);
                    owner.or_insert_with(|| member.id.clone());
                }
            }
        }
        self.running.iter_mut().flatten().for_each(P::disconnect);
    }

    fn check(&self) {
        let snapshot = self.rig.snapshot();
        let programs = self.running.iter().flatten().chain(&self.zombies);
        let mut owned = BTreeSet::new();
        for partition in programs
            .filter(|it| it.is_current(&snapshot))
            .flat_map(P::owned)
        {
            assert!(owned.insert(partition), "{partition} has two owners");
        }
        let commits = snapshot
            .commits
            .iter()
            .map(|it| (it.partition.clone(), it.offset));
        assert_eq!(commits.collect::<BTreeMap<_, _>>(), self.acknowledged);
    }

    fn settle(&mut self) {
        for _ in 0..100 {
            (0..PROGRAMS).for_each(|slot| self.act(slot, false));
            self.rig.advance(Duration::from_secs(1));
            self.check();
        }
        let snapshot = self.rig.snapshot();
        assert_eq!(
            (&snapshot.state, snapshot.members.len()),
            (&GroupState::Stable, PROGRAMS)
        );
        let mut owners = BTreeMap::new();
        for (slot, program) in self.running.iter().flatten().enumerate() {
            owners.extend(program.owned().iter().map(|it| (it.clone(), name(slot))));
        }
        assert_eq!(owners.len() as i32, self.rig.topics["orders"].partitions);
        if self.history_is_whole {
            assert_eq!(self.owners_by_history(), owners);
        }
        self.restart();
    }

    fn owners_by_history(&self) -> BTreeMap<TopicPartition, String> {
        let mut owners = BTreeMap::new();
        for moved in self.rig.rebalances.iter().flat_map(|it| &it.moves) {
            let from = moved.from.as_ref().map(MemberRef::name);
            assert_eq!(
                owners.remove(&moved.partition),
                from,
                "the history has a gap"
            );
            owners.extend(
                moved
                    .to
                    .iter()
                    .map(|to| (moved.partition.clone(), to.name())),
            );
        }
        owners
    }
}

/// Names the seed when any assertion fails.
struct Seed(u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("run this again with LAGTOP_SEED={}", self.0);
        }
    }
}

fn simulate<P: Program>() {
    let seeds = match std::env::var("LAGTOP_SEED").map(|seed| seed.parse().unwrap()) {
        Ok(seed) => seed..seed + 1,
        Err(_) if std::env::var_os("LAGTOP_LONG").is_some() => 0..2_000,
        Err(_) => 0..40,
    };
    for seed in seeds.map(Seed) {
        let mut world = World::<P> {
            seed: seed.0,
            random: Rng::with_seed(seed.0),
            rig: Rig::with(Settings {
                consumer_session_timeout: SESSION,
                ..Settings::default()
            }),
            running: std::array::from_fn(|_| None),
            zombies: Vec::new(),
            commits: Vec::new(),
            last_given_to: BTreeMap::new(),
            acknowledged: BTreeMap::new(),
            history_is_whole: true,
        };
        for _ in 0..EVENTS {
            world.event();
            world.check();
        }
        world.settle();
    }
}

#[test]
fn classic_groups_hold_their_promises() {
    simulate::<classic::ClassicProgram>();
}

#[test]
fn kip_848_groups_hold_their_promises() {
    simulate::<consumer::ConsumerProgram>();
}
