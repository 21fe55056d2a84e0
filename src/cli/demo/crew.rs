//! The consumers of one group, and what the operator can do to them.

use std::time::Duration;

use lagtop_broker::{
    client,
    client::{Engine, Offset, TopicPartition},
};
use lagtop_common::model::human::counted;

use super::{
    feed::Feed,
    first_failure,
    scenarios::{GroupPlan, Habit},
    worker::Worker,
};

const MAX_CONSUMERS: usize = 12;
const JOB_PERIOD: Duration = Duration::from_secs(20);
const JOB_RUN: Duration = Duration::from_secs(4);

pub struct Crew {
    plan: &'static GroupPlan,
    engine: Engine,
    workers: Vec<Worker>,
    /// How many a start brings back.
    size: usize,
    /// Numbers are not reused, so that a replacement does not inherit a flapping consumer's fault.
    hired: usize,
    /// For a job, the time since its first run. `None` once the operator has stopped it.
    schedule: Option<Duration>,
    exits_in: Option<Duration>,
}

impl Crew {
    pub(super) fn new(
        plan: &'static GroupPlan,
        engine: &Engine,
        feeds: &[Feed],
    ) -> client::Result<Self> {
        let mut crew = Self {
            plan,
            engine: engine.clone(),
            workers: Vec::new(),
            size: plan.consumers,
            hired: 0,
            schedule: (plan.habit == Habit::Scheduled).then_some(Duration::ZERO),
            exits_in: match plan.habit {
                Habit::Exits(time) => Some(time),
                _ => None,
            },
        };
        crew.commit_starting_offsets(feeds)?;
        if plan.habit == Habit::Stopped {
            // It runs for a moment, so that somebody has left.
            let mut worker = Worker::start(plan, engine, 1)?;
            worker.tick(Duration::ZERO)?;
            worker.stop();
        } else {
            crew.hire_all()?;
        }
        Ok(crew)
    }

    fn commit_starting_offsets(&self, feeds: &[Feed]) -> client::Result<()> {
        let mut topics = self.engine.topics().into_iter();
        let count = topics.find(|(name, _)| name.as_str() == self.plan.topic);
        let offsets = (0..count.map_or(0, |(_, count)| count)).map(|number| {
            let partition = TopicPartition::new(self.plan.topic, number);
            let end = self.engine.offsets(&partition)?.end;
            let mut obstacles = feeds.iter().filter_map(|feed| feed.obstacle.as_ref());
            let offset = match obstacles.find(|(blocked, _)| *blocked == partition) {
                Some(&(_, obstacle)) => obstacle,
                None => end - (end as f64 * self.plan.unread) as Offset,
            };
            Ok((partition, offset))
        });
        let offsets: Vec<_> = offsets.collect::<client::Result<_>>()?;
        (self.engine.consumer(self.plan.name).assign([])?).commit_offsets(&offsets)
    }

    pub(super) fn group(&self) -> &str {
        self.plan.name
    }

    pub(super) fn is_running(&self) -> bool {
        !self.workers.is_empty()
    }

    pub(super) fn tick(&mut self, elapsed: Duration) -> client::Result<()> {
        self.exits_in = self.exits_in.map(|left| left.saturating_sub(elapsed));
        if self.exits_in.take_if(|left| left.is_zero()).is_some() {
            self.workers.drain(..).for_each(Worker::stop);
        }
        if let Some(clock) = &mut self.schedule {
            *clock += elapsed;
            let is_due = clock.as_millis() % JOB_PERIOD.as_millis() < JOB_RUN.as_millis();
            if !is_due {
                self.workers.drain(..).for_each(Worker::stop);
            } else if self.workers.is_empty() {
                self.hire_all()?;
            }
        }
        first_failure(self.workers.iter_mut().map(|worker| worker.tick(elapsed)))
    }

    pub(super) fn commit(&mut self) {
        self.workers.iter_mut().for_each(Worker::commit);
    }

    pub fn stop(&mut self) -> Result<String, String> {
        if self.schedule.take().is_some() && self.workers.is_empty() {
            return Ok(format!("{}: stopped its schedule", self.plan.name));
        }
        self.require_running()?;
        self.size = self.workers.len();
        self.workers.drain(..).for_each(Worker::stop);
        Ok(format!(
            "{}: stopped {}",
            self.plan.name,
            counted(self.size, "consumer")
        ))
    }

    pub fn start(&mut self) -> Result<String, String> {
        if !self.workers.is_empty() {
            return Err(format!("{} is running already", self.plan.name));
        }
        self.schedule = (self.plan.habit == Habit::Scheduled).then_some(Duration::ZERO);
        self.hire_all().map_err(|error| error.to_string())?;
        Ok(format!(
            "{}: started {}",
            self.plan.name,
            counted(self.size, "consumer")
        ))
    }

    pub fn add(&mut self) -> Result<String, String> {
        if self.workers.len() == MAX_CONSUMERS {
            return Err(format!(
                "the demo runs at most {MAX_CONSUMERS} consumers in a group"
            ));
        }
        let worker = self.hire().map_err(|error| error.to_string())?;
        Ok(format!("{} started", worker.name))
    }

    /// The newest goes first.
    pub fn remove(&mut self) -> Result<String, String> {
        self.require_running()?;
        let worker = self.workers.remove(self.workers.len() - 1);
        let outcome = format!("{} stopped", worker.name);
        worker.stop();
        Ok(outcome)
    }

    fn require_running(&self) -> Result<(), String> {
        match self.workers.is_empty() {
            true => Err(format!("{} has no consumers running", self.plan.name)),
            false => Ok(()),
        }
    }

    fn hire_all(&mut self) -> client::Result<()> {
        (0..self.size).try_for_each(|_| self.hire().map(drop))
    }

    fn hire(&mut self) -> client::Result<&mut Worker> {
        self.hired += 1;
        let worker = Worker::start(self.plan, &self.engine, self.hired)?;
        Ok(self.workers.push_mut(worker))
    }
}
