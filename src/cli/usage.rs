//! The command line as people meet it: examples, help that fits each command, and hints.

use clap::{
    Arg, ArgMatches, CommandFactory, FromArgMatches,
    error::{ContextKind, ContextValue, ErrorKind},
    parser::ValueSource,
};

use super::Cli;

const INTRODUCTION: &str = "\
Who is behind, why, and how to fix it safely: consumer lag for Kafka and an embedded engine.

  lagtop demo                          see it at work, with nothing to set up
  lagtop -b localhost:9092             the dashboard on a Kafka cluster
  lagtop lag -b localhost:9092         one report, as text
  lagtop reset -b localhost:9092 --group billing --topic orders --by-duration 1h

Without a command, lagtop opens the dashboard.
Without -b or --cluster, it uses its own embedded engine, and no Kafka cluster.";

pub fn command() -> clap::Command {
    Cli::command()
        .about(INTRODUCTION.lines().next())
        .long_about(INTRODUCTION)
}

/// Exits after help, or on a mistake.
pub(super) fn parse() -> Cli {
    // Long help would give each flag three lines, so both kinds show the short one.
    let mut command = command().about(INTRODUCTION).long_about(None);
    let parsed = command.try_get_matches_from_mut(std::env::args_os());
    let parsed = parsed.and_then(|matches| {
        check_flags_before_name(&command, &matches)?;
        Cli::from_arg_matches(&matches)
    });
    parsed.unwrap_or_else(|error| with_address_hint(error).exit())
}

/// Clap takes all of the dashboard's flags there, whichever command follows.
fn check_flags_before_name(root: &clap::Command, matches: &ArgMatches) -> Result<(), clap::Error> {
    let Some(command) = matches
        .subcommand_name()
        .and_then(|name| root.find_subcommand(name))
    else {
        return Ok(());
    };
    let is_given = |flag: &&Arg| {
        matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    for flag in root.get_arguments().filter(is_given) {
        let (name, long) = (command.get_name(), flag.get_long().unwrap_or_default());
        let advice = match command
            .get_arguments()
            .find(|own| own.get_long() == Some(long))
        {
            Some(own) if own.is_global_set() => continue,
            Some(_) => {
                format!("--{long} must go after the name of the command: lagtop {name} --{long}\n")
            }
            None => format!("lagtop {name} has no use for --{long}; leave it out\n"),
        };
        return Err(clap::Error::raw(ErrorKind::ArgumentConflict, advice));
    }
    Ok(())
}

fn with_address_hint(mut error: clap::Error) -> clap::Error {
    let is_address = |kind| {
        let Some(ContextValue::String(word)) = error.get(kind) else {
            return false;
        };
        (word.rsplit_once(':')).is_some_and(|(_, port)| matches!(port.parse(), Ok(1024_u16..)))
    };
    if is_address(ContextKind::InvalidSubcommand) || is_address(ContextKind::InvalidArg) {
        let hint = "to use the Kafka cluster at that address, put -b before it".into();
        error.remove(ContextKind::SuggestedSubcommand);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![hint]));
    }
    error
}
