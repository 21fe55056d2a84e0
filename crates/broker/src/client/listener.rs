//! The network server, on a thread and runtime of its own, so that the application needs neither.

use std::{
    net::SocketAddr,
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
};

use tokio::{runtime, sync::oneshot};

use super::{Error, ErrorKind, Result};
use crate::{
    engine::Engine,
    server,
    server::{ListenError, ListenOptions, Server},
};

const WORKER_THREADS: usize = 2;

/// Dropping it closes the port and every connection, and returns once they are closed.
pub(super) struct Listener {
    pub address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Listener {
    pub(super) fn start(engine: &Arc<Engine>, port: u16) -> Result<Self> {
        let engine = engine.clone();
        let (report, reported) = mpsc::channel();
        let (stop, stopped) = oneshot::channel();
        // The runtime lives and dies on this thread: tokio forbids dropping one inside another.
        let run = move || match serve(engine, port) {
            Ok((runtime, server)) => {
                let _ = report.send(Ok(server.address()));
                let _ = stopped.blocking_recv();
                drop((server, runtime));
            }
            Err(error) => drop(report.send(Err(error))),
        };
        let thread = thread::Builder::new().name("lagtop-server".to_owned());
        let thread = thread.spawn(run).map_err(cannot_start)?;
        Ok(Self {
            address: reported.recv().map_err(cannot_start)??,
            running: Some((stop, thread)),
        })
    }
}

fn serve(engine: Arc<Engine>, port: u16) -> Result<(runtime::Runtime, Server)> {
    let runtime = runtime::Builder::new_multi_thread()
        .worker_threads(WORKER_THREADS)
        .enable_all()
        .build()
        .map_err(cannot_start)?;
    let options = ListenOptions {
        listen: format!("127.0.0.1:{port}"),
        allow_remote: false,
        advertise: None,
    };
    let server = runtime
        .block_on(async { server::Listener::bind(&options).map(|bound| bound.serve(engine)) });
    let server = server.map_err(|error| match error {
        ListenError::Busy(address) => Error::new(
            ErrorKind::InvalidInput,
            format!("{address} is in use; choose another port, or 0 for a free one"),
        ),
        other => Error::new(ErrorKind::Other, other),
    })?;
    Ok((runtime, server))
}

fn cannot_start(error: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Other,
        format!("cannot start the server's threads: {error}"),
    )
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
