//! Takes over the terminal, and gives it back on every way out: return, error or panic.

use std::{
    io::{self, BufWriter, Stdout, Write},
    mem::ManuallyDrop,
    sync::atomic::{AtomicBool, Ordering},
};

use base64::Engine;
use crossterm::{cursor, event, execute, queue, style::Print, terminal};
use lagtop_common::model::Timestamp;
use ratatui::{Frame, backend::CrosstermBackend};
use tokio::sync::mpsc;

/// Buttons and the wheel only. Crossterm's own command also asks for every movement of the pointer.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";
const QUEUED_INPUT: usize = 256;
const FRAME_BYTES: usize = 64 * 1024;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    /// Never dropped: ratatui would print to a terminal that may have hung up, and that panics.
    inner: ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
}

impl Terminal {
    pub fn take(mouse: bool) -> io::Result<Self> {
        let backend = CrosstermBackend::new(BufWriter::with_capacity(FRAME_BYTES, io::stdout()));
        let taken = Self {
            inner: ManuallyDrop::new(ratatui::Terminal::new(backend)?),
        };
        let report_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report_panic(panic);
        }));
        IS_TAKEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        execute!(
            io::stdout(),
            terminal::EnterAlternateScreen,
            terminal::Clear(terminal::ClearType::All),
            event::EnableBracketedPaste,
            Print(if mouse { MOUSE_ON } else { "" })
        )?;
        Ok(taken)
    }

    /// Fails after a panic on any thread, whose message the next frame would paint over.
    pub fn draw(&mut self, paint: impl FnOnce(&mut Frame)) -> io::Result<()> {
        if !IS_TAKEN.load(Ordering::SeqCst) {
            return Err(io::Error::other("a part of lagtop crashed, as told above"));
        }
        queue!(self.inner.backend_mut(), terminal::BeginSynchronizedUpdate)?;
        self.inner.draw(paint)?;
        execute!(self.inner.backend_mut(), terminal::EndSynchronizedUpdate)
    }

    /// Asks the terminal to set the clipboard (OSC 52), which also works over ssh.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        let encoded = base64::engine::general_purpose::STANDARD.encode(text);
        write!(self.inner.backend_mut(), "\x1b]52;c;{encoded}\x07")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        // If the terminal is gone there is nobody to tell.
        let _ = execute!(
            io::stdout(),
            terminal::EndSynchronizedUpdate,
            Print(MOUSE_OFF),
            event::DisableBracketedPaste,
            terminal::LeaveAlternateScreen,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

/// Reads the terminal on a thread of its own. The channel closes when the terminal does.
///
/// Input has the time at which it came, so that waiting behind a slow frame makes no pause between two keys.
pub fn input() -> io::Result<mpsc::Receiver<(Timestamp, event::Event)>> {
    let (sender, receiver) = mpsc::channel(QUEUED_INPUT);
    let send = move |event| sender.blocking_send((Timestamp::now(), event)).is_ok();
    let forward = move || while event::read().is_ok_and(&send) {};
    std::thread::Builder::new()
        .name("terminal input".into())
        .spawn(forward)?;
    Ok(receiver)
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// The test runs itself again in a pseudo-terminal, where this variable tells it to crash.
    const IN_TERMINAL: &str = "LAGTOP_TEST_CRASH";

    #[test]
    fn a_panic_on_any_thread_is_told_on_a_restored_terminal() {
        if std::env::var_os(IN_TERMINAL).is_some() {
            let mut terminal = Terminal::take(true).unwrap();
            terminal.draw(|_| {}).unwrap();
            assert!(std::thread::spawn(|| panic!("the cause")).join().is_err());
            assert!(terminal.draw(|_| {}).is_err());
            return;
        }
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "a_panic_on_any_thread_is_told"]);
        command.env(IN_TERMINAL, "1");
        command.env("RUST_BACKTRACE", "0");
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let settings = pair.master.get_termios();
        let mut child = pair.slave.spawn_command(command).unwrap();
        drop(pair.slave);
        let mut output = String::new();
        pair.master
            .try_clone_reader()
            .unwrap()
            .read_to_string(&mut output)
            .unwrap();

        assert!(child.wait().unwrap().success(), "{output}");
        let (_, after_leaving) = output.split_once("\x1b[?1049l").unwrap();
        assert!(after_leaving.contains("the cause"), "{output}");
        assert_eq!(pair.master.get_termios(), settings);
    }
}
