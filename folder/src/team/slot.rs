//! Lasting identities for agents, of which several may run from one client's configuration.

use std::fs::{File, TryLockError};

use selvage_protocol::{Options, SeatKind, SecretKey, wire::NameError};

use crate::{
    identity, os,
    store::{StateDir, StoreError, TextHash},
};

/// Leaves room for the number within a display name.
const MAX_STEM_UNITS: usize = 26;

/// One numbered member of an agent client, such as `claude-2`, held until this is dropped or the
/// process dies. Whoever takes the number next is the same member, with the same key.
#[derive(Debug)]
pub struct AgentSlot {
    name: String,
    key: SecretKey,
    lock: File,
}

impl AgentSlot {
    /// Takes the lowest number of `client` that no running process has.
    pub fn take(state: &StateDir, client: &str) -> Result<Self, StoreError> {
        Self::take_labelled(state, client, &format!("agent/{client}"))
    }

    /// Like [`Self::take`], with keys and numbers that belong to `label` rather than to the name.
    pub fn take_labelled(state: &StateDir, client: &str, label: &str) -> Result<Self, StoreError> {
        let mut number = 0_u32;
        loop {
            number += 1;
            let label = format!("{label}#{number}");
            let path = state.path("slots").join(TextHash::of(&label).to_string());
            let failed = |error| StoreError::Io { path: path.clone(), error };
            os::create_private_parent(&path).map_err(failed)?;
            let lock =
                os::private_file().write(true).create(true).truncate(false).open(&path).map_err(failed)?;
            match lock.try_lock() {
                Ok(()) => {
                    let name = format!("{}-{number}", stem(client));
                    return Ok(Self { name, key: identity(state, &label)?, lock });
                }
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(failed(error)),
            }
        }
    }

    /// Such as `claude-2`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// An agent's seat with this slot's key, under `name` or else the slot's own.
    pub fn options(&self, name: Option<&str>) -> Result<Options, NameError> {
        let mut options = Options::new(name.unwrap_or(&self.name), SeatKind::Agent)?;
        options.identity = self.key.clone();
        Ok(options)
    }
}

impl Drop for AgentSlot {
    fn drop(&mut self) {
        // Closing alone would leave the lock with a child that is between fork and exec.
        let _ = self.lock.unlock();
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
}
