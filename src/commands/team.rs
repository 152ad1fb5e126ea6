//! The team's commands, for people and scripts. They ask the folder's process and take no seat.

use std::{
    fmt::Display,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use selvage_folder::{
    Local,
    messages::GetStatus,
    person,
    team::{
        AwaitDelivery, GetBriefing, Memory, Recall, Recalled, Release, Remember, Say, TakeClaim, Urgency,
        WhoOwns, code,
    },
};
use selvage_protocol::{Author, Refusal, Request, SeatKind};
use serde::Serialize;

use crate::{
    output::{self, warn},
    paths::from_root,
    room::block_on,
};

/// Far above any text that the host takes, so that the host is the one to explain.
const MAX_INPUT_BYTES: u64 = 1 << 20;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Send a message to the people and agents in this folder's room
    #[command(after_help = "Example:\n  selvage say '@claude-1 leave the tests to me' --wait 30")]
    Say {
        /// The message, or - for standard input. @name addresses someone; everyone can still read it
        #[arg(required = true)]
        text: Vec<String>,
        /// Address this member
        #[arg(long, value_name = "NAME")]
        to: Vec<String>,
        /// low, normal or high
        #[arg(long, default_value = "normal")]
        urgency: Urgency,
        /// Wait this long for it to be delivered, and fail if it is not
        #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(..=600))]
        wait: Option<u64>,
        #[command(flatten)]
        output: Output,
    },
    /// Claim paths, so that agents keep out of them until you release them or the claim expires
    #[command(after_help = "Example:\n  selvage claim 'auth/**' --reason 'new login flow' --ttl 60")]
    Claim {
        /// Files, folders or globs. A leading / means the room's root
        #[arg(required = true, value_name = "GLOB")]
        globs: Vec<String>,
        /// What the claim is for
        #[arg(long, short = 'm', default_value = "", hide_default_value = true)]
        reason: String,
        /// How long it lasts after your last activity [default: 30]
        #[arg(long, alias = "ttl-minutes", value_name = "MINUTES")]
        ttl: Option<f64>,
        #[command(flatten)]
        output: Output,
    },
    /// End your claims
    #[command(after_help = "Example:\n  selvage release auth")]
    Release {
        /// Only the claims at or under these
        #[arg(value_name = "GLOB")]
        globs: Vec<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Show who has a file or folder; or, without one, the team and your unread messages
    #[command(after_help = "Example:\n  selvage who src/auth")]
    Who {
        /// A file, folder or glob. A leading / means the room's root
        path: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Record a decision in .selvage/decisions.jsonl in the hosted folder
    #[command(
        after_help = "Example:\n  selvage remember 'Tokens expire after an hour' --scope auth --tag security"
    )]
    Remember {
        /// What was decided and why, or - for standard input
        #[arg(required = true)]
        text: Vec<String>,
        /// The paths that it concerns. An agent is told of it at its first edit there
        #[arg(long, value_name = "GLOB")]
        scope: Option<String>,
        /// A keyword, or several with commas between
        #[arg(long = "tag", alias = "tags", value_name = "TAG", value_delimiter = ',')]
        tags: Vec<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Find decisions by keyword, with or without a running room
    #[command(after_help = "Example:\n  selvage recall token expiry")]
    Recall {
        /// Keywords. Without any, the latest decisions are shown
        query: Vec<String>,
        /// Only decisions that concern this file or folder
        #[arg(long, value_name = "PATH")]
        scope: Option<String>,
        /// The most to show
        #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..=50))]
        limit: u8,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(clap::Args)]
pub(crate) struct Output {
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

/// The person at this shell, and the process of the folder that it is in.
struct Shell {
    local: Local,
    directory: PathBuf,
    /// Set when an agent keeps the folder, which would otherwise be taken for the speaker.
    person: Option<Author>,
}

pub(super) fn run(command: Command) -> Result<()> {
    block_on(carry_out(command))
}

async fn carry_out(command: Command) -> Result<()> {
    let directory = Path::new(".").canonicalize().context("cannot tell the current folder")?;
    let shell = Shell::find(&directory).await;
    match command {
        Command::Say { text, to, urgency, wait, output } => {
            let (shell, mut say) = (shell?, Say::new(read_text(&text)?));
            (say.to, say.urgency) = (to, urgency);
            let mut sent = shell.ask(&say).await?;
            if let Some(seconds) = wait {
                let delivery = shell.ask(&AwaitDelivery { message: sent.message.id, seconds }).await;
                sent.delivery = delivery.context("the message was sent, but its delivery is unknown")?;
            }
            output.print(&sent)?;
            if wait.is_some() && !sent.delivery.is_done(&sent.message) {
                bail!("the message is not delivered yet; the host keeps it, so do not send it again");
            }
            Ok(())
        }
        Command::Claim { globs, reason, ttl, output } => {
            let shell = shell?;
            let mut claim = TakeClaim::new(shell.patterns(&globs)?, reason);
            (claim.ttl_minutes, claim.is_lasting) = (ttl, true);
            output.print(&shell.ask(&claim).await?)
        }
        Command::Release { globs, output } => {
            let shell = shell?;
            output.print(&shell.ask(&Release { paths: shell.patterns(&globs)? }).await?)
        }
        Command::Who { path: Some(path), output } => {
            let shell = shell?;
            output.print(&shell.ask(&WhoOwns { path: shell.pattern(&path)? }).await?)
        }
        Command::Who { path: None, output } => {
            output.print(&shell?.ask(&GetBriefing { marks_read: true }).await?)
        }
        Command::Remember { text, scope, tags, output } => {
            let shell = shell?;
            let scope = scope.map(|scope| shell.pattern(&scope)).transpose()?;
            let mut remember = Remember::new(read_text(&text)?, scope.unwrap_or_default());
            remember.tags = tags;
            let decision = shell.ask(&remember).await?;
            output.print_as(&decision, format_args!("Remembered {decision}"))
        }
        Command::Recall { query, scope, limit, output } => {
            let mut request = Recall::new(query.join(" "));
            (request.scope, request.limit) = (scope, limit.into());
            let mut recalled = recall(shell, &directory, request).await?;
            recalled.warnings.iter().for_each(|warning| warn(format!("selvage: warning: {warning}")));
            recalled.warnings.retain(|_| output.json);
            output.print(&recalled)
        }
    }
}

/// Asks the host, or reads this disk if there is no host to ask.
async fn recall(shell: Result<Shell, Refusal>, directory: &Path, mut request: Recall) -> Result<Recalled> {
    let scope = request.scope.take();
    let scope_under = |root: &Path| scope.as_ref().map(|scope| from_root(root, directory, scope)).transpose();
    let outcome = match shell {
        Ok(shell) => {
            request.scope = scope_under(shell.local.state().root())?;
            shell.ask(&request).await
        }
        Err(refusal) => Err(refusal),
    };
    match outcome {
        Err(refusal) if refusal.code == code::HOST_AWAY => {
            warn("selvage: the host is away, so this is from the mirror's copy")
        }
        Err(refusal) if refusal.code == Local::NOT_RUNNING => {}
        outcome => return Ok(outcome?),
    }
    let mut memory = Memory::find(directory)?;
    request.scope = scope_under(memory.root())?;
    Ok(memory.recall(&request)?)
}

impl Shell {
    async fn find(directory: &Path) -> Result<Self, Refusal> {
        let (local, _) = Local::find(directory).await?;
        let standing = local.ask(&GetStatus {}).await?;
        let mut shell = Self { local, directory: directory.to_owned(), person: None };
        if standing.participants.first().is_some_and(|keeper| keeper.who.kind == SeatKind::Agent) {
            let kind = SeatKind::Terminal;
            let seat = person(None, kind).map_err(|error| Refusal::new(Refusal::BAD_REQUEST, error))?;
            shell.person =
                Some(Author { id: seat.identity.public().to_string(), name: seat.name().to_owned(), kind });
        }
        Ok(shell)
    }

    async fn ask<R: Request>(&self, request: &R) -> Result<R::Reply, Refusal> {
        match &self.person {
            Some(person) => self.local.ask_as(person, request).await,
            None => self.local.ask(request).await,
        }
    }

    fn pattern(&self, given: &str) -> Result<String> {
        from_root(self.local.state().root(), &self.directory, given)
    }

    fn patterns(&self, given: &[String]) -> Result<Vec<String>> {
        given.iter().map(|pattern| self.pattern(pattern)).collect()
    }
}

impl Output {
    fn print(&self, answer: &(impl Serialize + Display)) -> Result<()> {
        self.print_as(answer, answer)
    }

    fn print_as(&self, answer: &impl Serialize, words: impl Display) -> Result<()> {
        output::say(if self.json { output::json(answer)? } else { words.to_string() })
    }
}

fn read_text(words: &[String]) -> Result<String> {
    if words != ["-"] {
        return Ok(words.join(" "));
    }
    let mut text = String::new();
    io::stdin()
        .take(MAX_INPUT_BYTES)
        .read_to_string(&mut text)
        .context("cannot read text from standard input")?;
    Ok(text.trim_end().to_owned())
}
