//! Runs optional reads beside the polls, so that however slow they are, lag is published on time.

use std::time::Duration;

use tokio::{
    task::JoinSet,
    time::{Instant, timeout},
};

/// What a round finds about a moving commit or log end holds only for the poll that started it.
/// So rounds that have been this quick are given this long, and others no time at all.
const MOMENT: Duration = Duration::from_millis(100);

/// At most one round of reads is under way. It ends when this is dropped.
#[derive(Default)]
pub struct Extra {
    running: JoinSet<Duration>,
    is_slow: bool,
}

impl Extra {
    /// Starts the round that `next` gives, if any. It is not asked while the last one is under way.
    pub async fn offer_next<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        next: impl FnOnce() -> Option<F>,
    ) {
        if !self.is_busy()
            && let Some(round) = next()
        {
            self.offer(round).await;
        }
    }

    fn is_busy(&mut self) -> bool {
        if let Some(Ok(took)) = self.running.try_join_next() {
            self.is_slow = took > MOMENT;
        }
        !self.running.is_empty()
    }

    /// Starts `round`, or drops it if the last one is still under way.
    pub async fn offer(&mut self, round: impl Future<Output = ()> + Send + 'static) {
        if self.is_busy() {
            return;
        }
        self.running.spawn(async move {
            let began = Instant::now();
            round.await;
            began.elapsed()
        });
        if !self.is_slow {
            let _ = timeout(MOMENT, self.running.join_next()).await;
        }
    }
}
