//! The events of Claude Code and Codex, as they arrive on standard input.

use std::{
    path::{Component, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    edit::{Change, Edit, Replacement},
    patch,
    shell::Script,
    step::{Moment, Step, Tool},
};
use crate::os;

const PATIENCE: Duration = Duration::from_secs(2);
/// The first step also takes the seat.
const START_PATIENCE: Duration = Duration::from_secs(3);
/// A client that is closing gives its hooks about a second.
const END_PATIENCE: Duration = Duration::from_millis(800);

/// A program that runs agents, and hooks around their steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Client {
    /// Claude Code.
    Claude,
    /// OpenAI's Codex.
    Codex,
}

impl Client {
    /// What it is called on the command line, and what its agents are named after.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }

    /// The events that the hook should be run for.
    pub fn events(self) -> Vec<&'static str> {
        let turn = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse"];
        let own: &[_] = if self == Self::Claude { &["PostToolUseFailure", "Notification"] } else { &[] };
        [&turn, own, &["Stop", "SessionEnd"]].concat()
    }
}

/// The fields that matter here. Both clients add others from one version to the next.
#[derive(Deserialize)]
pub(super) struct Payload {
    pub hook_event_name: String,
    session_id: String,
    cwd: PathBuf,
    #[serde(default)]
    model: Value,
    #[serde(default)]
    source: Value,
    notification_type: Option<String>,
    tool_name: Option<String>,
    tool_use_id: Option<String>,
    #[serde(default)]
    tool_input: Value,
}

impl Payload {
    pub(super) fn step(&self, client: Client, agent: Option<String>) -> Option<Step> {
        let moment = self.moment().filter(|_| self.cwd.is_absolute())?;
        let (hears, patience) = match moment {
            Moment::Start { .. } => (true, START_PATIENCE),
            Moment::Prompt | Moment::After(_) => (true, PATIENCE),
            // Some versions of Codex count context here as the hook's failure.
            Moment::Before(_) => (client == Client::Claude, PATIENCE),
            Moment::Asking | Moment::Stop => (false, PATIENCE),
            Moment::End => (false, END_PATIENCE),
        };
        let sent = Timestamp::now();
        Some(Step {
            client,
            agent,
            session: self.session_id.clone(),
            process: os::client_process(),
            directory: self.cwd.clone(),
            model: self.model.as_str().map(str::to_owned),
            hears,
            sent,
            expires: sent + patience,
            moment,
        })
    }

    fn moment(&self) -> Option<Moment> {
        Some(match self.hook_event_name.as_str() {
            "SessionStart" => Moment::Start { is_working: self.source == "compact" },
            "UserPromptSubmit" => Moment::Prompt,
            "PreToolUse" if self.tool_name.as_deref() == Some("AskUserQuestion") => Moment::Asking,
            "PreToolUse" => Moment::Before(self.tool()?),
            "PostToolUse" | "PostToolUseFailure" => Moment::After(self.tool()?),
            "PermissionRequest" => Moment::Asking,
            "Notification" => match self.notification_type.as_deref()? {
                "idle_prompt" => Moment::Stop,
                "permission_prompt" | "elicitation_dialog" => Moment::Asking,
                _ => return None,
            },
            "Stop" => Moment::Stop,
            "SessionEnd" => Moment::End,
            _ => return None,
        })
    }

    fn tool(&self) -> Option<Tool> {
        let input = &self.tool_input;
        let file = |field: &str| Some(self.resolve(input[field].as_str()?));
        let edit = |file, change| vec![Edit { file, moved_to: None, change }];
        let patched = |text| patch::parse(text, |path| self.resolve(path));
        let mut tool = Tool { id: self.tool_use_id.clone().unwrap_or_default(), ..Tool::default() };
        match self.tool_name.as_deref()? {
            "Read" => {
                let line = input["offset"].as_u64().unwrap_or(1).saturating_sub(1);
                tool.reads.push((file("file_path")?, usize::try_from(line).ok()?));
            }
            "Write" => {
                tool.edits = edit(file("file_path")?, Change::Whole(input["content"].as_str()?.into()))
            }
            "Edit" => {
                let replacement = Replacement::deserialize(input).ok()?;
                tool.edits = edit(file("file_path")?, Change::Replace(vec![replacement]));
            }
            "MultiEdit" => {
                tool.edits =
                    edit(file("file_path")?, Change::Replace(Vec::deserialize(&input["edits"]).ok()?));
            }
            "NotebookEdit" => tool.edits = edit(file("notebook_path")?, Change::Unknown),
            "apply_patch" => tool.edits = patched(input["command"].as_str()?),
            "Grep" | "Glob" => tool.is_search = true,
            "Bash" => {
                let command = input["command"].as_str()?;
                let script = Script::parse(command);
                (tool.is_command, tool.reserved) = (true, script.reserved_command());
                tool.reads = script.reads().map(|(path, line)| (self.resolve(path), line)).collect();
                if script.applies_patch() {
                    tool.edits = patched(command);
                }
            }
            _ => {}
        }
        Some(tool)
    }

    /// The absolute path, with `..` taken out as the clients do, before any symlink is followed.
    fn resolve(&self, path: &str) -> PathBuf {
        let mut resolved = PathBuf::new();
        for component in self.cwd.join(path).components() {
            match component {
                Component::ParentDir => _ = resolved.pop(),
                other => resolved.push(other),
            }
        }
        resolved
    }
}
