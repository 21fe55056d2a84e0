//! Seeded runs that mix changes, retries, undos, consumers and lost messages over several groups.
//!
//! The model never reads the journal. It knows what each preview showed and what the cluster held, and
//! holds every commit, and every undo's preview, to those.

use std::{collections::BTreeMap, time::Duration};

use lagtop_client::cluster::Stored;
use lagtop_common::model::{GroupId, TopicPartition};

use super::*;
use crate::testing::cluster::{Loss, bounds, orders};

const GROUPS: [&str; 3] = ["a", "b", "c"];
const TURNS: usize = 25;

type Place = (GroupId, TopicPartition);
type Commits = BTreeMap<Place, Option<Stored>>;

/// The latest command that may have moved something.
#[derive(Default)]
struct Command {
    /// What each commit that it may have moved was before.
    before: Commits,
    /// Those that it did move.
    moved: Vec<Place>,
    /// For an undo: what it has previewed and not confirmed.
    owed: Commits,
    /// The groups for which it did not get through.
    failed: Vec<GroupId>,
}

struct Model {
    scene: Scene,
    random: fastrand::Rng,
    last: Command,
    last_requests: Vec<Request>,
    story: Vec<String>,
}

impl Model {
    fn commits(&self) -> Commits {
        let state = self.scene.cluster.state();
        let places = GROUPS
            .iter()
            .flat_map(|group| (0..3).map(|number| (GroupId::from(*group), orders(number))));
        let read = |place: Place| {
            let commit = stored(state.snapshot.group(&place.0), &place.1);
            (place, commit)
        };
        places.map(read).collect()
    }

    /// A consumer starts, stops or reads on, or the log grows.
    fn stir(&mut self) {
        let group = GROUPS[self.random.usize(..3)];
        let partition = orders(self.random.i32(0..3));
        let mut state = self.scene.cluster.state();
        let end = state.snapshot.bounds(&partition).unwrap().end;
        let is_running = state
            .snapshot
            .group(group)
            .is_some_and(|it| !it.members.is_empty());
        match (self.random.u8(..6), is_running) {
            (0, false) => drop(state.start(group).clone()),
            (0 | 1, true) => state.group(group).members.clear(),
            (2.., true) => {
                let from =
                    stored(state.snapshot.group(group), &partition).map_or(10, |it| it.offset);
                let offset = self.random.i64(from..=end);
                state.store(
                    group,
                    &partition,
                    offset,
                    Some(format!("at {offset}").into()),
                );
            }
            _ => state.orders().partitions = vec![bounds(10, end + 20); 3],
        }
    }

    fn any_command(&mut self) -> Vec<Request> {
        let partition = orders(self.random.i32(0..3));
        let reset = |target| Action::Reset(Selection::topic("orders".into()), target);
        let action = match self.random.u8(..9) {
            0 => reset(Target::Earliest),
            1 | 2 => reset(Target::Latest),
            3 => reset(Target::Current),
            4 => reset(Target::Offset(self.random.i64(10..150))),
            5 => Action::Reset(Selection::Group, Target::Shift(self.random.i64(-30..30))),
            6 => Action::Skip(partition, 3),
            7 => Action::DeleteOffsets(Selection::partitions([partition])),
            _ => Action::DeleteGroup,
        };
        let groups = GROUPS.iter().filter(|_| self.random.u8(..3) > 0);
        groups
            .map(|group| Request::new((*group).into(), action.clone()))
            .collect()
    }

    async fn plan(&self, requests: &[Request]) -> Vec<Plan> {
        let mut plans = Vec::new();
        for request in requests {
            let (changer, one) = (&self.scene.changer, std::slice::from_ref(request));
            if let Ok(seen) = changer.look_at_all(one).await {
                plans.extend(changer.plan_briefly(request, &seen).await);
            }
        }
        plans
    }

    /// Returns the command as the model saw it, if any of it reached the journal.
    async fn apply(&mut self, plans: &[Plan]) -> Option<Command> {
        let changer = self.scene.changer.batched();
        let (mut command, mut is_journalled) = (
            Command {
                owed: targets(plans),
                ..Command::default()
            },
            false,
        );
        for plan in plans {
            (0..self.random.u8(..4)).for_each(|_| self.stir());
            let timeout = Some(Duration::ZERO);
            let live = Mode::Live {
                force: true,
                watch: Duration::ZERO,
                timeout,
            };
            let mode = [Mode::Now, Mode::WhenEmpty { timeout }, live][self.random.usize(..3)];
            let loss = [Loss::Request, Loss::Reply]
                .get(self.random.usize(..10))
                .copied();
            self.scene.cluster.state().loss = loss;
            let before = self.commits();
            let result = changer
                .apply(plan, &Consent { mode, typed: None }, &Tracker::default())
                .await;
            let mut after = self.commits();
            let outcome = result
                .as_ref()
                .map(|applied| (applied.entry.id, applied.entry.result()));
            self.story.push(format!(
                "{} {} {mode:?} {loss:?}: {outcome:?}",
                plan.group, plan.summary
            ));
            is_journalled |= result.is_ok();
            if !result.as_ref().is_ok_and(|applied| applied.entry.is_done()) {
                command.failed.push(plan.group.clone());
            }

            for (index, step) in plan.steps.iter().enumerate() {
                let place = (plan.group.clone(), step.partition.clone());
                let (was, is) = (&before[&place], after.remove(&place).unwrap());
                let row = result
                    .as_ref()
                    .ok()
                    .map(|applied| &applied.entry.rows[index]);
                let is_confirmed = row.is_some_and(|row| row.outcome == Some(Outcome::Done));
                check(plan, step, was, &is, is_confirmed);
                if is_confirmed {
                    command.owed.remove(&place);
                }
                if is != *was {
                    command.moved.push(place.clone());
                }
                if is != *was || row.is_some_and(Row::has_moved) {
                    command.before.insert(place, was.clone());
                }
            }
            assert!(
                after.iter().all(|(place, commit)| before[place] == *commit),
                "a commit outside the preview moved"
            );
        }
        is_journalled.then_some(command)
    }

    async fn change(&mut self, requests: Vec<Request>) {
        let plans = self.plan(&requests).await;
        self.last_requests = requests;
        if let Some(command) = self.apply(&plans).await.filter(|it| !it.before.is_empty()) {
            self.last = Command {
                owed: Commits::new(),
                ..command
            };
        }
    }

    /// Returns whether it finished an earlier undo.
    async fn undo(&mut self) -> bool {
        let Ok(LastChange { requests, .. }) = self.scene.changer.last_change().await else {
            return false;
        };
        let plans = self.plan(&requests).await;
        let (shown, now) = (targets(&plans), self.commits());
        let finishes = !self.last.owed.is_empty();
        let (allowed, required) = match finishes {
            true => (&self.last.owed, Vec::from_iter(self.last.owed.keys())),
            false => (&self.last.before, Vec::from_iter(&self.last.moved)),
        };
        for (place, target) in &shown {
            assert_eq!(
                allowed.get(place),
                Some(target),
                "the undo's preview of {place:?}"
            );
        }
        let mut left_out = required
            .into_iter()
            .filter(|place| !shown.contains_key(place));
        assert!(
            left_out.all(|place| now[place] == allowed[place]),
            "the undo leaves out a commit"
        );

        let mut unshown = allowed.clone();
        let Some(mut command) = self.apply(&plans).await else {
            return false;
        };
        // What needed no step this time may need one by the next attempt.
        unshown.retain(|place, _| !shown.contains_key(place) && command.failed.contains(&place.0));
        command.owed.extend(unshown);
        if finishes {
            self.last.before.extend(command.before);
            self.last.moved.extend(command.moved);
            self.last.owed = command.owed;
        } else if !command.before.is_empty() || !command.owed.is_empty() {
            self.last = command;
        }
        finishes
    }
}

/// Tells the story of a run that fails.
impl Drop for Model {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.story.join("\n"));
        }
    }
}

fn targets(plans: &[Plan]) -> Commits {
    let steps = plans
        .iter()
        .flat_map(|plan| plan.steps.iter().map(move |step| (plan, step)));
    steps
        .map(|(plan, step)| {
            (
                (plan.group.clone(), step.partition.clone()),
                step.new.clone(),
            )
        })
        .collect()
}

fn check(plan: &Plan, step: &Step, was: &Option<Stored>, is: &Option<Stored>, is_confirmed: bool) {
    let [from, to] = [was, is].map(|commit| commit.as_ref().map(|it| it.offset));
    let facts = format!("{step:?} took {was:?} to {is:?}");
    assert!(
        is == was || to == step.new_offset(),
        "not the previewed offset: {facts}"
    );
    assert!(
        !is_confirmed || to == step.new_offset() || (is == was && from > step.new_offset()),
        "not done: {facts}"
    );
    match step.movement() {
        Movement::Skips(_) => assert!(to >= from, "rewound: {facts}"),
        Movement::Unchanged => assert_eq!(to, from, "moved: {facts}"),
        Movement::Replays(_) => assert!(to <= from, "skipped: {facts}"),
        Movement::Starts | Movement::Deletes => {}
    }
    match plan.kind {
        _ if is == was => {}
        Kind::Undo => assert_eq!(*is, step.new, "not restored exactly"),
        _ => assert!(
            is.as_ref().is_none_or(|it| it.metadata.is_none()),
            "stale metadata: {facts}"
        ),
    }
}

#[tokio::test]
async fn no_commit_ends_anywhere_but_where_a_preview_or_an_undo_said() {
    let mut undos_finished = 0;
    let is_long = std::env::var_os("LAGTOP_LONG").is_some();
    for seed in 0..if is_long { 600 } else { 100 } {
        let mut model = Model {
            scene: Scene::new(),
            random: fastrand::Rng::with_seed(seed),
            last: Command::default(),
            last_requests: Vec::new(),
            story: vec![format!("seed {seed}")],
        };
        for group in GROUPS {
            model
                .scene
                .cluster
                .state()
                .store(group, &orders(0), 40, Some("at 40".into()));
        }
        for _ in 0..TURNS {
            model.story.push("--".to_owned());
            match model.random.u8(..8) {
                0..3 => {
                    let requests = model.any_command();
                    model.change(requests).await;
                }
                3 => model.change(model.last_requests.clone()).await,
                4..7 => undos_finished += usize::from(model.undo().await),
                _ => (0..4).for_each(|_| model.stir()),
            }
        }
    }
    assert!(undos_finished > 50, "{undos_finished}");
}
