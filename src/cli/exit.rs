//! How a command ends: its exit status, and what it says on standard error.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use lagtop_common::model::text::printable;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The command line was wrong.
const USAGE: u8 = 2;
/// `check` could not tell.
pub const CANNOT_TELL: u8 = 3;

/// A mistake on the command line that the parser could not see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// Writes to standard error, safely for a terminal, and carries on if nobody listens.
pub fn note(message: impl Display) {
    let mut stderr = io::stderr().lock();
    for line in message.to_string().split('\n') {
        let _ = writeln!(stderr, "{}", printable(line));
    }
}

/// Prints the error that ended a command. A reader that has seen enough, like `head`, is no error.
pub(super) fn report(error: &anyhow::Error) -> ExitCode {
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(is_closed_pipe)
    {
        return ExitCode::SUCCESS;
    }
    note(format_args!("lagtop: {error:#}"));
    if error.is::<Usage>() {
        ExitCode::from(USAGE)
    } else {
        ExitCode::FAILURE
    }
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// Resolves when the operator or the system asks the process to stop.
/// The signals are caught from this call on, not from the first poll.
pub fn interrupted() -> io::Result<impl Future<Output = ()> + Send + use<>> {
    let mut interruptions = Interruptions::catch()?;
    Ok(async move { interruptions.next().await })
}

/// Each request to stop, for a command that answers the second differently.
pub struct Interruptions([Signal; 2]);

impl Interruptions {
    pub fn catch() -> io::Result<Self> {
        Ok(Self([
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
