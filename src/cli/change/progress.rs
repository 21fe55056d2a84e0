//! Shows what a change is waiting for: a spinner on a terminal, and elsewhere a line for each turn of events.

use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar};

use crate::{
    cli::note,
    common::model::GroupId,
    watch::reset::{Progress, Tracker},
};

#[derive(Default)]
pub(super) struct Display(MultiProgress);

impl Display {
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
            if !self.0.is_hidden() {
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
        let spinner = self.0.add(ProgressBar::new_spinner());
        spinner.enable_steady_tick(Duration::from_millis(120));
        spinner
    }
}
