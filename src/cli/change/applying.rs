//! Applies a command's plans, and says how each went as soon as it is known.

use std::process::ExitCode;

use futures_util::{StreamExt, stream};
use lagtop_common::model::{GroupId, human::counted};
use lagtop_watch::reset::{Applied, Changer, Consent, Error, Kind, Mode, Plan, Tracker, name_some};

use super::{ChangeFlags, advice::explain, print, progress::Display, show};
use crate::cli::{exit, note};

/// Each waiting group is looked at five times a second.
const AWAITED_AT_ONCE: usize = 32;
/// More groups than this share their last look, which is then at most a few seconds old.
const ONE_BY_ONE: usize = 5;
const GROUPS_PER_LOOK: usize = 64;
const SENT_AT_ONCE: usize = 12;

/// How much is said of each group.
#[derive(Clone, Copy, PartialEq)]
pub enum Telling {
    /// A sentence, and a table where it did not go as previewed.
    Tables,
    Sentences,
    /// Nothing if it went well: one sentence counts them at the end.
    Summary,
}

/// `confirmed` holds, for each plan, the name that the operator gave for a protected cluster.
pub async fn apply(
    changer: &Changer,
    plans: &[Plan],
    confirmed: Vec<Option<String>>,
    flags: &ChangeFlags,
    telling: Telling,
) -> anyhow::Result<ExitCode> {
    let mode = flags.mode();
    let mut jobs = Vec::new();
    for (plan, typed) in plans.iter().zip(confirmed) {
        jobs.push((plan, Consent { mode, typed }, Tracker::default()));
    }
    let mut interruptions = exit::Interruptions::catch()?;
    let trackers: Vec<_> = jobs.iter().map(|(_, _, tracker)| tracker.clone()).collect();
    tokio::spawn(async move {
        loop {
            interruptions.next().await;
            trackers.iter().for_each(Tracker::cancel);
        }
    });

    let display = Display::new("Finished", plans.len());
    let (together, at_once) = match mode {
        Mode::Now if plans.len() <= ONE_BY_ONE => (1, 1),
        Mode::Now => (GROUPS_PER_LOOK, SENT_AT_ONCE),
        _ => (plans.len(), AWAITED_AT_ONCE),
    };
    let mut tally = Tally::default();
    for jobs in jobs.chunks(together.max(1)) {
        let plans = Vec::from_iter(jobs.iter().map(|(plan, ..)| *plan));
        // If that look fails, each group takes its own, and tells why.
        let seen = match mode == Mode::Now && together > 1 {
            true => changer.look_again(&plans).await.ok(),
            false => None,
        };
        let results = stream::iter(jobs).map(async |(plan, consent, tracker)| {
            let applying = async {
                match &seen {
                    Some(seen) => changer.apply_as_seen(plan, consent, tracker, seen).await,
                    None => changer.apply(plan, consent, tracker).await,
                }
            };
            (*plan, display.follow(&plan.group, tracker, applying).await)
        });
        let mut results = results.buffer_unordered(at_once);
        while let Some((plan, result)) = results.next().await {
            display.suspend(|| tally.report(plan, &result, telling));
            display.count_one();
        }
    }
    drop(display);
    if telling == Telling::Summary {
        let done = counted(plans.len() - tally.failed.len(), "group");
        note(format_args!("Done for {done}."));
    }
    tally.conclude(plans, mode);
    Ok(ExitCode::from(u8::from(!tally.failed.is_empty())))
}

#[derive(Default)]
struct Tally {
    /// The journal entries that have something to take back.
    moved: Vec<u64>,
    is_journalled: bool,
    failed: Vec<GroupId>,
    cancelled: Vec<GroupId>,
}

impl Tally {
    fn report(&mut self, plan: &Plan, result: &Result<Applied, Error>, telling: Telling) {
        let group = &plan.group;
        if !result.as_ref().is_ok_and(Applied::succeeded) {
            self.failed.push(group.clone());
        }
        let applied = match result {
            Ok(applied) => applied,
            Err(Error::Cancelled) => return self.cancelled.push(group.clone()),
            Err(error @ Error::HasMembers(_)) => {
                return note(format_args!("lagtop: {}", explain(error, plan)));
            }
            Err(error) => return note(format_args!("lagtop: {group}: {}", explain(error, plan))),
        };
        let entry = &applied.entry;
        let previewed = plan.steps.iter().map(|step| (&step.old, &step.new));
        let as_previewed = previewed.eq(entry.rows.iter().map(|row| (&row.old, &row.new)));
        if telling != Telling::Sentences
            && !(entry.is_done() && as_previewed)
            && !entry.rows.is_empty()
        {
            // The change is made: a failure to print must not hide how it went.
            let _ = print(&format!("\n{}", show::entry(entry)));
        }
        if telling != Telling::Summary || !applied.succeeded() {
            note(format_args!(
                "Change {} to {group}: {}.",
                entry.id,
                entry.result()
            ));
        }
        if let Some(accuracy) = applied
            .accuracy
            .as_ref()
            .filter(|_| !as_previewed && entry.is_done())
        {
            note(accuracy);
        }
        if let Some(error) = &applied.journal_error {
            note(format_args!("lagtop: {group}: {error}"));
        }
        self.is_journalled = true;
        self.moved.extend(entry.has_moved().then_some(entry.id));
    }

    fn conclude(&self, plans: &[Plan], mode: Mode) {
        if !self.cancelled.is_empty() {
            let groups = name_some(self.cancelled.iter());
            note(format_args!("lagtop: {groups}: {}", Error::Cancelled));
        }
        let failed = name_some(self.failed.iter());
        let is_undo = plans.iter().all(|plan| plan.kind == Kind::Undo);
        // The same command goes on with an unfinished undo, so it cannot be offered as the way back.
        if is_undo && !self.failed.is_empty() {
            if self.is_journalled {
                note(format_args!(
                    "The undo is unfinished for {failed}. Once that is cleared, `lagtop undo` goes on with it."
                ));
            }
            return;
        }
        if plans.len() > 1 && !self.failed.is_empty() {
            let (count, of) = (self.failed.len(), plans.len());
            note(format_args!(
                "lagtop: {count} of {of} groups did not go as previewed: {failed}"
            ));
        }
        let runs_on =
            |plan: &Plan| !plan.members.is_empty() && (mode != Mode::Now || !plan.is_blocked());
        let flags = match !matches!(mode, Mode::WhenEmpty { .. }) && plans.iter().any(runs_on) {
            true => "--when-empty --execute",
            false => "--execute",
        };
        match self.moved[..] {
            [] => {}
            _ if !plans.iter().all(Plan::can_be_undone) => {}
            [id] if plans.iter().all(Plan::is_share) => note(format_args!(
                "`lagtop undo {id} {flags}` on the same cluster restores the start offsets."
            )),
            [id] => note(format_args!(
                "`lagtop undo {id} {flags}` on the same cluster takes it back."
            )),
            _ => note(format_args!(
                "`lagtop undo {flags}` on the same cluster takes them all back."
            )),
        }
    }
}
