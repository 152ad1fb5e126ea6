//! The agent seat of a Selvage room, over the Model Context Protocol.
//!
//! `transport` and `server` speak the protocol, `tools` turns each call into steps on a `session`,
//! and `changes` keeps what others did until the agent asks. Two rules hold throughout: only
//! `Session::sees` decides whether a path may be shown, and every write passes `Session::gate`.

// `eprintln!` panics once the client has closed our standard error.
#![deny(clippy::print_stderr, clippy::print_stdout)]

mod agent;
mod answer;
mod changes;
mod client;
mod config;
mod granted;
mod replace;
mod resources;
mod server;
mod session;
mod tools;
mod transport;

use std::sync::Arc;

use rmcp::{ServiceExt, service::ServerInitializeError};
use selvage_folder::{grants::Door, store::StateDir};
use selvage_protocol::Refusal;

pub use config::Config;

/// Why the server could not run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The client did not open the conversation as the protocol asks.
    #[error("the MCP client did not start a session ({0}); `selvage mcp` is for an agent's client to run")]
    Handshake(String),
    /// The agent that [`Config::agent`] names has no grant here.
    #[error(transparent)]
    NotGranted(Refusal),
}

/// Serves one client on standard input and output, until that input ends or `stop` does. Then it
/// sends what is unsent and leaves the room; a room that it hosts is suspended, not closed.
pub async fn serve(config: Config, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let door = config.agent.as_deref().map(open_door).transpose().map_err(Error::NotGranted)?;
    let agent = Arc::new(agent::Agent::new(config, door));
    let attending = async {
        if let Some(granted) = &agent.granted {
            granted.attend(&agent).await;
        }
        std::future::pending().await
    };
    let conversation = async {
        let transport = transport::Stdio::new(agent.client.gone.clone());
        match server::Server::new(Arc::clone(&agent)).serve(transport).await {
            Ok(running) => drop(running.waiting().await),
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => return Err(Error::Handshake(selvage_protocol::mask_links(&error.to_string()))),
        }
        Ok(())
    };
    let outcome = tokio::select! {
        biased;
        outcome = conversation => outcome,
        () = stop => Ok(()),
        () = agent.client.announce() => Ok(()),
        () = attending => Ok(()),
    };
    agent.client.gone.cancel();
    agent.withdraw().await;
    outcome
}

fn open_door(name: &str) -> Result<Door, Refusal> {
    Door::open(&StateDir::locate()?, name, &std::env::current_dir().unwrap_or_default())
}

/// A line for the client's log, if it keeps one.
fn warn(what: impl std::fmt::Display) {
    use std::io::Write;
    writeln!(std::io::stderr(), "selvage: {what}").ok();
}
