//! Lasting identities for agents, of which several may run from one client's configuration.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::Path,
};

use selvage_protocol::{Options, SeatKind, SecretKey, wire::NameError};

use crate::{
    identity, os,
    store::{StateDir, StoreError, TextHash},
};

/// Leaves room for the number within a display name.
const MAX_STEM_UNITS: usize = 26;
/// A slot has two halves, each a locked file that names the client's process. An agent's MCP server
/// and its hooks hold one each, and so are one member.
const SERVER: &str = "";
const HOOKS: &str = ".hooks";
const FORMAT: u32 = 1;

/// One numbered member of an agent client, such as `claude-2`, held until this is dropped or the
/// process dies. Whoever takes the number next is the same member, with the same key.
#[derive(Debug)]
pub struct AgentSlot {
    name: String,
    key: SecretKey,
    _lock: Lock,
}

#[derive(Debug)]
struct Lock(File);

impl AgentSlot {
    /// Takes the number that the hooks of this process's client have, or else the lowest free one.
    pub fn take(state: &StateDir, client: &str) -> Result<Self, StoreError> {
        Self::take_labelled(state, client, &Self::label_of(client))
    }

    /// Like [`Self::take`], with keys and numbers that belong to `label` rather than to the name.
    pub fn take_labelled(state: &StateDir, client: &str, label: &str) -> Result<Self, StoreError> {
        Self::take_half(state, (client, label), [SERVER, HOOKS], os::client_process(), None)
    }

    /// A slot for the hooks of one session of the client in `process`. It prefers the number of that
    /// client's MCP server, and then the one that the session had before.
    pub(crate) fn take_for_hooks(
        state: &StateDir,
        client: &str,
        label: &str,
        process: u32,
        session: &str,
    ) -> Result<Self, StoreError> {
        Self::take_half(state, (client, label), [HOOKS, SERVER], process, Some(session))
    }

    pub(crate) fn label_of(client: &str) -> String {
        format!("agent/{client}")
    }

    fn take_half(
        state: &StateDir,
        (client, label): (&str, &str),
        [own, other]: [&str; 2],
        process: u32,
        session: Option<&str>,
    ) -> Result<Self, StoreError> {
        let directory = state.path("slots");
        let file = |number: u32, half: &str| {
            directory.join(format!("{}{half}", TextHash::of(&format!("{label}#{number}"))))
        };
        let holder = format!("{FORMAT} {process} ");
        let session = session.map(|session| TextHash::of(session).to_string());
        let choose = || -> io::Result<(u32, Lock)> {
            let turn = Lock::open(&directory.join("turn"))?;
            turn.0.lock()?;
            let mut best: Option<((bool, bool, bool), u32, Lock)> = None;
            for number in 1.. {
                let is_unused = [own, other].iter().all(|half| !file(number, half).exists());
                if is_unused && best.is_some() {
                    break;
                }
                let Some(lock) = Lock::try_take(&file(number, own))? else { continue };
                let note = |half| fs::read_to_string(file(number, half)).unwrap_or_default();
                let is_shared = Lock::try_take(&file(number, other))?.is_none();
                let last_holder = note(own);
                let had_it = session.as_ref().is_some_and(|session| last_holder.ends_with(session));
                // One client may run several sessions, which keep their numbers when the keeper restarts.
                let rank = (had_it && last_holder.starts_with(&holder), is_shared, had_it);
                let is_open = !is_shared || note(other).starts_with(&holder);
                if is_open && best.as_ref().is_none_or(|(best, ..)| rank > *best) {
                    best = Some((rank, number, lock));
                }
            }
            let (_, number, lock) = best.ok_or(io::ErrorKind::QuotaExceeded)?;
            fs::write(file(number, own), holder.clone() + session.as_deref().unwrap_or_default())?;
            Ok((number, lock))
        };
        let (number, lock) = choose().map_err(|error| StoreError::Io { path: directory.clone(), error })?;
        let key = identity(state, &format!("{label}#{number}"))?;
        Ok(Self { name: format!("{}-{number}", stem(client)), key, _lock: lock })
    }

    /// Such as `claude-2`.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// An agent's seat with this slot's key, under `name` or else the slot's own.
    pub fn options(&self, name: Option<&str>) -> Result<Options, NameError> {
        let mut options = Options::new(name.unwrap_or(&self.name), SeatKind::Agent)?;
        options.identity = self.key.clone();
        Ok(options)
    }
}

impl Lock {
    fn open(path: &Path) -> io::Result<Self> {
        os::create_private_parent(path)?;
        os::private_file().write(true).create(true).truncate(false).open(path).map(Self)
    }

    fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let lock = Self::open(path)?;
        match lock.0.try_lock() {
            Ok(()) => Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing alone would leave the lock with a child that is between fork and exec.
        let _ = self.0.unlock();
    }
}

/// The client's name as one word that `@` can address.
fn stem(client: &str) -> String {
    let words: Vec<_> = client
        .split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let mut units = 0;
    let fits = |character: &char| {
        units += character.len_utf16();
        units <= MAX_STEM_UNITS
    };
    if words.is_empty() { "agent".to_owned() } else { words.join("-").chars().take_while(fits).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn running_agents_are_separate_and_a_returning_one_gets_its_key_back() {
        let directory = tempfile::tempdir().unwrap();
        let state = StateDir::at(directory.path());
        let take = |client| AgentSlot::take(&state, client).unwrap();
        let (first, second, other) = (take("claude"), take("claude"), take("codex"));
        assert_eq!([first.name(), second.name(), other.name()], ["claude-1", "claude-2", "codex-1"]);
        let key = first.key.public();
        assert!(key != second.key.public() && key != other.key.public());

        drop(first);
        let returned = take("claude");
        assert_eq!((returned.name(), returned.key.public()), ("claude-1", key));
        assert_eq!(take("Visual Studio\nCode (Insiders edition)").options(None).unwrap().name().len(), 28);
        assert_eq!(take("").name(), "agent-1");
    }

    #[test]
    fn hooks_share_a_number_with_their_own_clients_server_and_keep_it() {
        let directory = tempfile::tempdir().unwrap();
        let state = StateDir::at(directory.path());
        let server =
            |process| AgentSlot::take_half(&state, ("c", "c"), [SERVER, HOOKS], process, None).unwrap();
        let hooks = |process, session| AgentSlot::take_for_hooks(&state, "c", "c", process, session).unwrap();
        let slots = [server(10), hooks(20, "b"), server(20), hooks(10, "a"), hooks(10, "c"), server(30)];
        assert_eq!(slots.each_ref().map(AgentSlot::name), ["c-1", "c-2", "c-2", "c-1", "c-3", "c-4"]);
        assert_eq!(slots[0].key.public(), slots[3].key.public());
        drop(slots);
        let _first = server(10);
        assert_eq!([hooks(10, "c").name(), hooks(10, "new").name()], ["c-3", "c-1"]);
        assert_eq!(hooks(40, "c").name(), "c-3");
    }
}
