//! Shows how far a command is and what it waits for: bars and spinners on a terminal,
//! and elsewhere a line for each turn of events.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use lagtop_common::model::GroupId;
use lagtop_watch::reset::{Progress, Tracker};

use crate::cli::note;

/// How often the count is written where there is no terminal.
const COUNT_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Display {
    bars: MultiProgress,
    /// Counts the groups, if there are several.
    count: Option<ProgressBar>,
    counted_at: Cell<Instant>,
}

impl Display {
    pub fn new(verb: &'static str, groups: usize) -> Self {
        let bars = MultiProgress::new();
        let style = ProgressStyle::with_template("{msg} {pos} of {len} groups {bar:30}");
        let count = style.ok().filter(|_| groups > 1).map(|style| {
            let bar = ProgressBar::new(groups as u64)
                .with_style(style)
                .with_message(verb);
            bars.add(bar.with_finish(ProgressFinish::AndClear))
        });
        Self {
            bars,
            count,
            counted_at: Cell::new(Instant::now()),
        }
    }

    pub fn count_one(&self) {
        let Some(count) = &self.count else { return };
        count.inc(1);
        if self.bars.is_hidden() && self.counted_at.get().elapsed() >= COUNT_INTERVAL {
            self.counted_at.set(Instant::now());
            let all = count.length().unwrap_or_default();
            note(format_args!(
                "{} {} of {all} groups...",
                count.message(),
                count.position()
            ));
        }
    }

    /// Runs `write` with the bars out of its way.
    pub fn suspend(&self, write: impl FnOnce()) {
        self.bars.suspend(write);
    }

    /// Runs `work`, showing its progress until it is done.
    pub async fn follow<T>(
        &self,
        group: &GroupId,
        tracker: &Tracker,
        work: impl Future<Output = T>,
    ) -> T {
        let mut work = std::pin::pin!(work);
        let mut updates = tracker.progress();
        let mut spinner = None;
        let mut is_watching = false;
        let done = loop {
            tokio::select! {
                done = &mut work => break done,
                Ok(()) = updates.changed() => {}
            }
            let progress = updates.borrow_and_update().clone();
            let line = format!("{group}: {progress}");
            if progress == Progress::Stopping {
                self.suspend(|| note(format_args!("{line}. Ctrl-C again leaves it unconfirmed.")));
            } else if !self.bars.is_hidden() {
                spinner
                    .get_or_insert_with(|| self.spinner())
                    .set_message(line);
            } else if !is_watching && progress != Progress::Applying {
                note(line);
            }
            is_watching = matches!(progress, Progress::Watching(_));
        };
        if let Some(spinner) = spinner {
            spinner.finish_and_clear();
        }
        done
    }

    fn spinner(&self) -> ProgressBar {
        let spinner = self.bars.add(ProgressBar::new_spinner());
        spinner.enable_steady_tick(Duration::from_millis(120));
        spinner
    }
}
