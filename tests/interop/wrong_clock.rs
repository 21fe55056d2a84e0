//! Runs lagtop under faketime.

use std::process::Command;

use crate::support::{Home, Ran};

impl Home {
    /// On a machine whose clock is so many seconds fast.
    pub fn run_ahead(&self, lead: i64, args: &[&str]) -> Ran {
        let (lagtop, mut command) = (self.command(args), Command::new("faketime"));
        command.args(["--exclude-monotonic", "-f", &format!("{lead:+}")]);
        command.arg(lagtop.get_program()).args(args);
        command.envs(lagtop.get_envs().filter_map(|(name, it)| Some((name, it?))));
        command.current_dir(self.path());
        Ran::of(command, "")
    }
}
