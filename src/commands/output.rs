//! Writing results, and asking the person at the terminal.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

/// Prints a line. A reader that has gone, as `head` does, is no reason to stop hosting.
pub(super) fn say(line: impl Display) {
    writeln!(io::stdout(), "{line}").ok();
}

/// Whether someone is there to answer a question.
pub(super) fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks until a line comes. Anything but yes is no.
pub(super) async fn confirm(question: &str) -> bool {
    eprint!("{question} [y/N] ");
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
    matches!(answer, Ok(Some(Ok(line))) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str()))
}

/// Prints a command's result, stopping early if its reader has gone.
pub(super) fn print_lines(lines: impl IntoIterator<Item = impl Display>) -> anyhow::Result<()> {
    let mut output = io::stdout().lock();
    match lines.into_iter().try_for_each(|line| writeln!(output, "{line}")) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
