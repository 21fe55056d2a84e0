//! Warnings, such as a full disk or a mistyped property. On standard error they would tear the screen
//! and be painted over, so they become notices. Those from before the dashboard opens wait for it.

use std::{
    io::{self, Write},
    sync::LazyLock,
};

use parking_lot::Mutex;
use tokio::sync::mpsc;

/// Further warnings are dropped while this many wait.
const QUEUED: usize = 8;

type Queue = (mpsc::Sender<String>, mpsc::Receiver<String>);

static DASHBOARD: LazyLock<Mutex<Queue>> = LazyLock::new(|| Mutex::new(mpsc::channel(QUEUED)));

/// Shows what is written to it on this process's dashboard.
pub struct Notices;

impl Write for Notices {
    /// The subscriber writes each message in one piece.
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(message).trim().to_owned();
        let _ = DASHBOARD.lock().0.try_send(text);
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Only the first call gets them.
pub fn capture() -> mpsc::Receiver<String> {
    std::mem::replace(&mut DASHBOARD.lock().1, mpsc::channel(1).1)
}
