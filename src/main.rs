//! The `selvage` command: parsing and wiring only.
// `println!` and `eprintln!` panic once their reader has gone, as `head` does.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod commands;
mod help;
mod output;
mod paths;
mod programs;
mod room;
mod time;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

/// People and AI agents in one live, end-to-end encrypted room over a folder
#[derive(Parser)]
#[command(
    name = "selvage",
    version,
    after_help = "\
Examples:
  selvage host               share this folder, and get a link
  selvage join 'LINK'        work in a live copy of someone else's
  selvage agent add claude   let an agent in
  selvage help COMMAND       say more about a command"
)]
struct Cli {
    #[command(subcommand)]
    command: Option<commands::Command>,
}

fn main() -> ExitCode {
    match parse().command.map_or_else(commands::welcome::run, commands::Command::run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::warn(format!("selvage: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// On bad usage clap explains, and exits with status 2. The help is laid out only when it may be shown.
fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && commands::hook::excuses_bad_usage() {
            std::process::exit(0);
        }
        let matches = help::with_groups(Cli::command()).get_matches();
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    })
}
