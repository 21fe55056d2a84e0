//! Long polls, for callers with a runtime and without.

use std::{
    future::poll_fn,
    pin::pin,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
    time::{Duration, Instant},
};

use lagtop_common::model::{Isolation, Offset, TopicPartition};

use super::{Engine, Log};

impl Engine {
    /// Completes when a read of one of the partitions, from its offset, would return records or fail.
    pub async fn readable(&self, positions: &[(TopicPartition, Offset)], isolation: Isolation) {
        let logs = (positions.iter())
            .map(|(partition, offset)| Some((self.log(partition).ok()?, *offset)))
            .collect::<Option<Vec<_>>>();
        if let Some(logs) = logs {
            any_readable(&logs, isolation).await;
        }
    }
}

/// [`Engine::readable`] for logs that have been looked up.
pub async fn any_readable(positions: &[(Arc<Log>, Offset)], isolation: Isolation) {
    loop {
        // Made before looking, so that no append falls between the look and the wait.
        let mut changes: Vec<_> = (positions.iter())
            .map(|(log, _)| Box::pin(log.changed()))
            .collect();
        if (positions.iter()).any(|(log, offset)| !log.is_exhausted(*offset, isolation)) {
            return;
        }
        poll_fn(|context| {
            let changed =
                (changes.iter_mut()).any(|change| change.as_mut().poll(context).is_ready());
            if changed {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }
}

/// Parks this thread until a future that needs no runtime is done, or for `timeout` at most.
pub fn block_on<F: Future>(future: F, timeout: Duration) -> Option<F::Output> {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    // Called from inside a tokio task, the future would otherwise stall once that task's budget is spent.
    let mut future = pin!(tokio::task::unconstrained(future));
    let began = Instant::now();
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        thread::park_timeout(timeout.checked_sub(began.elapsed())?);
    }
}
