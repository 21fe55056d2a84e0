//! Where warnings go, and with `--verbose` the log of connections and requests.

use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    path::Path,
    sync::Mutex,
};

use anyhow::Context as _;
use lagtop_common::disk::parent;
use lagtop_tui::Notices;
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// The file starts again from nothing at this size.
const MAX_LOG_BYTES: u64 = 16 << 20;

fn up_to(level: Level) -> Targets {
    Targets::new().with_target(env!("CARGO_CRATE_NAME"), level)
}

pub fn to_stderr(is_verbose: bool) {
    let level = if is_verbose {
        Level::DEBUG
    } else {
        Level::WARN
    };
    let lines = fmt::layer().with_target(false).with_writer(io::stderr);
    tracing_subscriber::registry()
        .with(lines.with_filter(up_to(level)))
        .init();
}

/// Standard error would tear the screen, so warnings become notices, and the log goes to a file.
pub fn under_the_dashboard(log: Option<&Path>) -> anyhow::Result<()> {
    let create = |path: &Path| {
        fs::create_dir_all(parent(path))
            .and_then(|()| File::create(path))
            .with_context(|| format!("cannot write {}; set XDG_STATE_HOME", path.display()))
    };
    let lines = log.map(create).transpose()?.map(|file| {
        let lines = fmt::layer().with_target(false).log_internal_errors(false);
        lines
            .with_writer(Mutex::new(Capped(file)))
            .with_filter(up_to(Level::DEBUG))
    });
    let notices = fmt::layer()
        .with_target(false)
        .with_level(false)
        .without_time();
    let notices = notices
        .with_writer(|| Notices)
        .with_filter(up_to(Level::WARN));
    tracing_subscriber::registry()
        .with(lines)
        .with(notices)
        .init();
    Ok(())
}

struct Capped(File);

impl Write for Capped {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.0.stream_position()? > MAX_LOG_BYTES {
            self.0.set_len(0)?;
            self.0.rewind()?;
        }
        self.0.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
