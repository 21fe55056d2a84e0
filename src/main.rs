//! The `lagtop` binary.

fn main() -> std::process::ExitCode {
    lagtop::run_command_line()
}
