//! The `selvage` command: parsing and wiring only.

mod commands;

use std::process::ExitCode;

use clap::Parser;

/// People and AI agents in one live, end-to-end encrypted room over a folder.
#[derive(Parser)]
#[command(name = "selvage", version, after_help = "Example:\n  selvage serve    run a relay on this machine")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    // On bad usage clap explains, and exits with status 2.
    match Cli::parse().command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("selvage: {error:#}");
            ExitCode::FAILURE
        }
    }
}
