//! Plays plans: their topics, their traffic, their members, and on cue their events.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    consumer::{BaseConsumer, CommitMode, Consumer},
    producer::{BaseProducer, BaseRecord, Producer},
};

use super::{
    members::{Java, Member, POISON},
    scenes::{Event, Plan},
};
use crate::{
    differential::{Script, Sender},
    support::{Home, PATIENCE, wait_until},
};

const TICK: Duration = Duration::from_secs(1);
const HOT_KEY: &str = "customer-42";

/// One plan, while it is played.
pub struct Play {
    pub plan: Arc<Plan>,
    traffic: Mutex<Traffic>,
    members: Mutex<Vec<Option<Member>>>,
}

struct Traffic {
    partitions: i32,
    /// Records a second in each partition, and of the hot key.
    rate: f64,
    hot: f64,
    /// Parts of records that are still to be sent, likewise.
    owed: [f64; 2],
}

pub struct Stage {
    pub address: String,
    pub home: Home,
    pub plays: Vec<Play>,
    java: Arc<Java>,
    admin: AdminClient<DefaultClientContext>,
    is_over: AtomicBool,
}

fn client(address: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", address);
    config
}

fn finish<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(future)
}

impl Stage {
    /// Plays while `audience` runs. The events come when it calls the cue that it is given.
    pub fn play(address: &str, plans: Vec<Plan>, audience: impl FnOnce(&Self, &dyn Fn())) {
        struct Curtain<'a>(&'a Stage);
        impl Drop for Curtain<'_> {
            fn drop(&mut self) {
                self.0.is_over.store(true, Relaxed);
            }
        }
        let stage = &Self::new(address, plans);
        for play in &stage.plays {
            (0..play.plan.members).for_each(|number| stage.start(play, number, play.plan.pace));
        }
        thread::scope(|scope| {
            let _curtain = Curtain(stage);
            scope.spawn(|| stage.produce());
            audience(stage, &|| {
                for play in &stage.plays {
                    for event in play.plan.scene.events {
                        scope.spawn(|| {
                            stage
                                .rest(play.plan.delay)
                                .then(|| stage.happen(play, *event))
                        });
                    }
                }
            });
        });
    }

    fn new(address: &str, plans: Vec<Plan>) -> Self {
        let admin: AdminClient<_> = client(address).create().unwrap();
        let topics = plans.iter().map(|plan| {
            let topic = NewTopic::new(&plan.name, plan.partitions, TopicReplication::Fixed(1));
            match plan.has(Event::ShortRetention) {
                true => topic
                    .set("retention.ms", "60000")
                    .set("segment.ms", "10000"),
                false => topic,
            }
        });
        let patient = AdminOptions::new().request_timeout(Some(PATIENCE));
        let created = finish(admin.create_topics(&Vec::from_iter(topics), &patient));
        assert!(created.unwrap().iter().all(Result::is_ok));
        let play = |plan: Plan| Play {
            traffic: Mutex::new(Traffic {
                partitions: plan.partitions,
                rate: plan.rate,
                hot: 0.0,
                owed: [1.0, 0.0],
            }),
            members: Mutex::default(),
            plan: plan.into(),
        };
        Self {
            address: address.into(),
            home: Home::new(),
            plays: plans.into_iter().map(play).collect(),
            java: Java::start(address),
            admin,
            is_over: false.into(),
        }
    }

    /// Whether the play goes on afterwards.
    fn rest(&self, span: Duration) -> bool {
        let until = Instant::now() + span;
        while Instant::now() < until && !self.is_over.load(Relaxed) {
            thread::sleep((until - Instant::now()).min(TICK));
        }
        !self.is_over.load(Relaxed)
    }

    fn produce(&self) {
        let mut next = Instant::now();
        while self.rest(next - Instant::now()) {
            // What a slow start has missed would be a burst.
            next = next.max(Instant::now() - TICK * 2) + TICK;
            for Play { plan, traffic, .. } in &self.plays {
                let Traffic {
                    partitions,
                    rate,
                    hot,
                    owed,
                } = &mut *traffic.lock().unwrap();
                let due = [owed[0] + *rate, owed[1] + *hot];
                *owed = due.map(f64::fract);
                (0..*partitions).for_each(|it| self.java.send(plan, it, due[0] as usize, "-", "-"));
                self.java
                    .send(plan, plan.victim, due[1] as usize, HOT_KEY, "-");
            }
        }
    }

    pub fn start(&self, play: &Play, number: usize, pace: f64) {
        self.stop(play, number);
        let member = Member::start(&self.address, &self.java, &play.plan, number, pace);
        play.members.lock().unwrap()[number] = Some(member);
    }

    fn stop(&self, play: &Play, number: usize) {
        let mut members = play.members.lock().unwrap();
        let length = members.len().max(number + 1);
        members.resize_with(length, || None);
        members[number] = None;
    }

    fn restart_each(&self, play: &Play, pace: f64) {
        for number in 0..play.plan.members {
            self.stop(play, number);
            self.rest(TICK * 2);
            self.start(play, number, pace);
            self.rest(TICK * 4);
        }
    }

    fn happen(&self, play: &Play, event: Event) {
        let plan = &*play.plan;
        let traffic = || play.traffic.lock().unwrap();
        let set_pace = |members: std::ops::Range<usize>, pace| {
            let all = play.members.lock().unwrap();
            all[members]
                .iter()
                .flatten()
                .for_each(|it| it.set_pace(pace));
        };
        let stop_from = |first| (first..plan.members).for_each(|number| self.stop(play, number));
        let slower = plan.load() * (0.75 - plan.severity * 0.4);
        match event {
            Event::Poison | Event::BlockingPoison | Event::DeadlyPoison => {
                self.java.send(plan, plan.victim, 1, "-", POISON);
            }
            Event::Hang => set_pace(0..1, 0.0),
            Event::OpenTransaction => self.transact(plan, Duration::from_hours(1)),
            Event::ShortTransactions => self.transact(plan, plan.backoff),
            Event::HangingTransaction => {
                let mut script = Script::start(&self.address, 0);
                script.topic = plan.name.clone().into();
                let id = 1_000_000 + fastrand::i64(0..1 << 30);
                assert!(
                    script.produce(
                        plan.victim,
                        Some(Sender {
                            id,
                            epoch: 0,
                            sequence: 0
                        })
                    ) > 0
                );
            }
            Event::HotKey => traffic().hot = plan.pace * (1.0 + plan.severity * 2.0),
            Event::HarmlessHotKey => traffic().hot = plan.load() * 2.0,
            Event::ScaleDown => stop_from(plan.members / 2 + plan.members % 2),
            Event::Slowdown => set_pace(0..plan.members, slower),
            Event::SlowDeploy => self.restart_each(play, slower),
            Event::RollingRestart => {
                self.rest(Duration::from_secs_f64(plan.severity * 140.0));
                self.restart_each(play, plan.pace);
            }
            Event::Surge => traffic().rate *= plan.pace / plan.load() * (1.4 + plan.severity),
            Event::Burst => {
                traffic().rate *= 5.0 + plan.severity * 5.0;
                self.rest(TICK * 40);
                traffic().rate = plan.rate;
            }
            Event::ShortBursts => {
                while self.rest(TICK * 25) {
                    traffic().rate *= 12.0;
                    self.rest(TICK * 5);
                    traffic().rate = plan.rate;
                }
            }
            Event::Flap => {
                while self.rest(plan.backoff * 2) {
                    self.stop(play, 0);
                    self.rest(plan.backoff);
                    self.start(play, 0, plan.pace);
                }
            }
            Event::Stop => stop_from(0),
            Event::NewPartitions => {
                let more = NewPartitions::new(&plan.name, plan.partitions as usize + 2);
                let added = finish(self.admin.create_partitions([&more], &AdminOptions::new()));
                added.unwrap().remove(0).unwrap();
                traffic().partitions += 2;
            }
            Event::Rewind | Event::RewindByLagtop => {
                stop_from(0);
                wait_until("the rewind", || self.rewind(plan));
                (0..plan.members).for_each(|number| self.start(play, number, plan.pace));
            }
            Event::TooFewFromTheStart
            | Event::ShortRetention
            | Event::Job
            | Event::RareCommits
            | Event::Trickle => {}
        }
    }

    /// Keeps each transaction open for so long. One that is open at the end is left so.
    fn transact(&self, plan: &Plan, open_for: Duration) {
        let mut config = client(&self.address);
        config.set("transactional.id", &plan.name);
        let producer: BaseProducer = config
            .set("transaction.timeout.ms", "900000")
            .create()
            .unwrap();
        producer.init_transactions(PATIENCE).unwrap();
        loop {
            producer.begin_transaction().unwrap();
            // Not the partition of a hot key beside it.
            let record =
                BaseRecord::<(), _>::to(&plan.name).partition((plan.victim + 2) % plan.partitions);
            producer.send(record.payload("{}")).unwrap();
            producer.flush(PATIENCE).unwrap();
            if !self.rest(open_for) {
                return;
            }
            producer.commit_transaction(PATIENCE).unwrap();
        }
    }

    /// It is refused until the members have left.
    fn rewind(&self, plan: &Plan) -> bool {
        self.rest(TICK);
        if plan.has(Event::RewindByLagtop) {
            let (name, address) = (&plan.name, &self.address);
            let line =
                format!("reset -b {address} --group {name} --all-topics --to-earliest --execute");
            return self.home.run(&Vec::from_iter(line.split(' '))).code == Some(0);
        }
        let tool: BaseConsumer = client(&self.address)
            .set("group.id", &plan.name)
            .create()
            .unwrap();
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_range(&plan.name, 0, plan.partitions - 1);
        offsets.set_all_offsets(Offset::Offset(0)).unwrap();
        tool.commit(&offsets, CommitMode::Sync).is_ok()
    }
}
