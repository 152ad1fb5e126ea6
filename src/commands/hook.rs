//! `selvage hook`: whatever happens, it exits 0, and prints only an answer that its client knows.

use std::{
    env,
    io::{self, IsTerminal, Read, Write},
    process, thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use selvage_folder::hooks::{self, Client};

/// An event holds the tool's whole input and output.
const MAX_INPUT_BYTES: u64 = 64 << 20;
/// For input that never ends, or a disk that never answers.
const LONGEST_RUN: Duration = Duration::from_secs(4);

/// Tell this folder's room of one step of an agent, given as JSON on standard input
///
/// Claude Code and Codex run this around each tool call, once `selvage setup` has told them to.
/// Outside a room, and on anything unexpected, it prints nothing and exits 0.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  selvage setup claude --write    has Claude Code run `selvage hook claude`"
)]
pub(crate) struct Args {
    /// The client that runs it
    #[arg(value_parser = PossibleValuesParser::new(["claude", "codex"])
        .map(|name| if name == "claude" { Client::Claude } else { Client::Codex }))]
    client: Client,
    /// Work under the grant of the agent NAME [default: the client's name, if that has one here]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

pub(super) fn run(Args { client, agent }: Args) -> Result<()> {
    let name = client.name();
    ensure!(!io::stdin().is_terminal(), "this is for {name} to run; `selvage setup {name}` shows how");
    if let Some(answer) = read_event().and_then(|event| hooks::answer(client, agent, &event)) {
        writeln!(io::stdout(), "{answer}").ok();
    }
    Ok(())
}

/// Whether bad usage is that of a hook inside a client, to which status 2 means "block this tool".
/// If so it takes the event, so that the client's write does not fail.
pub(crate) fn excuses_bad_usage() -> bool {
    let is_hook =
        env::args_os().nth(1).is_some_and(|command| command == "hook") && !io::stdin().is_terminal();
    if is_hook {
        read_event();
    }
    is_hook
}

/// From here on the process ends soon, and with status 0.
fn read_event() -> Option<Vec<u8>> {
    std::panic::set_hook(Box::new(|_| process::exit(0)));
    let watchdog = || {
        thread::sleep(LONGEST_RUN);
        process::exit(0)
    };
    thread::Builder::new().spawn::<_, ()>(watchdog).ok()?;
    let mut event = Vec::new();
    io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut event).ok()?;
    Some(event)
}
