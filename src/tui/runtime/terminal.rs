//! Takes over the terminal, and gives it back on every way out: return, error or panic.

use std::{
    io::{self, BufWriter, Stdout, Write},
    mem::ManuallyDrop,
    sync::atomic::{AtomicBool, Ordering},
};

use base64::Engine;
use crossterm::{cursor, event, execute, queue, style::Print, terminal};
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
pub fn input() -> io::Result<mpsc::Receiver<event::Event>> {
    let (sender, receiver) = mpsc::channel(QUEUED_INPUT);
    let forward =
        move || while event::read().is_ok_and(|event| sender.blocking_send(event).is_ok()) {};
    std::thread::Builder::new()
        .name("terminal input".into())
        .spawn(forward)?;
    Ok(receiver)
}
