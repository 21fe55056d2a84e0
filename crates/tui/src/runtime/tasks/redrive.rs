//! Counts dead letters, and previews and runs a redrive.

use std::sync::Arc;

use lagtop_common::model::TopicName;
use lagtop_watch::{
    lag::View,
    reset::{
        Tracker,
        redrive::{Choice, Redrive, survey},
    },
};

use super::{Applying, Tasks, supersede};
use crate::update::Event;

impl Tasks {
    pub fn count_letters(&mut self, view: Arc<View>, topics: Vec<TopicName>) {
        if let Some(cluster) = self.session.cluster.clone() {
            (self.running).spawn(async move {
                Event::LettersCounted(survey(&*cluster, &view, topics).await)
            });
        }
    }

    pub fn plan_redrive(&mut self, choice: Option<Choice>) {
        let Some((changer, choice)) = self.session.changer.clone().zip(choice) else {
            self.planning.take().inspect(|task| task.abort());
            return;
        };
        let task = self.running.spawn(async move {
            let tracker = Tracker::default();
            let plan = changer
                .plan_redrive(choice.clone(), usize::MAX, &tracker)
                .await;
            Event::RedrivePlanned(Box::new(choice), plan.map(Arc::new))
        });
        supersede(&mut self.planning, task);
    }

    pub fn redrive(&mut self, plan: Arc<Redrive>, typed: Option<String>) {
        let Some(changer) = self.session.changer.clone() else {
            return;
        };
        let tracker = Tracker::default();
        let (progress, shared) = (tracker.progress(), tracker.clone());
        let task = tokio::spawn(async move {
            let warn = |words| tracing::warn!("{words}");
            let done = changer
                .redrive(&plan, typed.as_deref(), &shared, warn)
                .await;
            let outcome = done
                .map_err(|it| it.to_string())
                .and_then(|(applied, account)| {
                    let mut words = vec![format!(
                        "Change {}: {}.",
                        applied.entry.id,
                        applied.entry.result()
                    )];
                    words.extend(account.staying(&plan.choice.topic));
                    if applied.succeeded() {
                        Ok(words.join(" "))
                    } else {
                        Err(words.join(" "))
                    }
                });
            Event::Redriven(plan.choice.topic.clone(), outcome)
        });
        self.applying = Some(Applying {
            tracker,
            progress,
            task,
        });
    }
}
