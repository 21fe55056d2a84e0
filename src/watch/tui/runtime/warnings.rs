//! The engine's warnings, such as a full disk. On standard error they would tear the screen and be
//! painted over, so they become notices.

use std::io::{self, Write};

use tokio::sync::mpsc;

/// Further warnings are dropped while this many wait.
const QUEUED: usize = 8;

struct Forward(mpsc::Sender<String>);

impl Write for Forward {
    /// The subscriber writes each message in one piece.
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        let _ = self
            .0
            .try_send(String::from_utf8_lossy(message).trim().to_owned());
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn capture() -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel(QUEUED);
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::WARN)
        .with_level(false)
        .with_target(false)
        .without_time()
        .with_writer(move || Forward(sender.clone()));
    let _ = tracing::subscriber::set_global_default(subscriber.finish());
    receiver
}
