//! The engine's warnings, such as a full disk. On standard error they would tear the screen and be
//! painted over, so they become notices.

use std::{
    io::{self, Write},
    sync::OnceLock,
};

use tokio::sync::mpsc;

/// Further warnings are dropped while this many wait.
const QUEUED: usize = 8;

static DASHBOARD: OnceLock<mpsc::Sender<String>> = OnceLock::new();

/// Shows what is written to it on this process's dashboard.
pub struct Notices;

impl Write for Notices {
    /// The subscriber writes each message in one piece.
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        if let Some(dashboard) = DASHBOARD.get() {
            let _ = dashboard.try_send(String::from_utf8_lossy(message).trim().to_owned());
        }
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn capture() -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel(QUEUED);
    let _ = DASHBOARD.set(sender);
    receiver
}
