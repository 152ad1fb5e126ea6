//! Which editor this is, what it can do, and what its user asked for.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;
use tower_lsp_server::ls_types::{InitializeParams, InitializeResult};

use crate::{actions, uri};

/// What `initialize` told us.
#[derive(Debug, Default)]
pub(crate) struct Dialect {
    pub program: Program,
    pub settings: Settings,
    pub root: PathBuf,
    /// The editor's process, which is the same after the server is restarted.
    pub process: u32,
    pub edits: Edits,
    pub carets: Carets,
    pub shows_progress: bool,
}

/// The editors whose habits are known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Program {
    Helix,
    Neovim,
    Emacs,
    #[default]
    Other,
}

/// `initializationOptions`. It has no `Debug` of its own making, since `invite` is a secret.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Settings {
    pub invite: Option<String>,
    pub name: Option<String>,
    pub mirror: Option<PathBuf>,
    pub viewer: bool,
    pub host: bool,
    pub server: Option<String>,
    strict_edits: bool,
    carets: Option<Carets>,
}

impl std::fmt::Debug for Settings {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Settings").finish_non_exhaustive()
    }
}

/// Whether the editor may be sent edits. It must refuse one made for an earlier version.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Edits {
    Safe,
    #[default]
    Untested,
    /// It works through the disk, and its user is told this.
    Unsafe(&'static str),
}

impl Edits {
    pub(crate) const ACCEPTS_STALE: Self = Self::Unsafe(
        "this editor applies stale edits, so it shares through the disk: save and reload. \
         To mend that, see strictEdits in docs/editors.md",
    );
    const LACKS_STRICT_EDITS: Self = Self::Unsafe(
        "sharing through the disk: save and reload. For live typing, add the strictEdits \
         set-up from docs/editors.md, or see `selvage setup`",
    );
    const LACKS_APPLY_EDIT: Self = Self::Unsafe(
        "this editor lacks workspace/applyEdit, so it shares through the disk: save and reload. \
         docs/editors.md names clients that have it",
    );
}

/// How other people's carets are drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Carets {
    Hints,
    #[default]
    Diagnostics,
    Off,
}

impl Dialect {
    /// Fails on options of the wrong type.
    pub(crate) fn read(params: &InitializeParams) -> Result<Self, String> {
        // An empty Lua table arrives as a list.
        let options = params.initialization_options.as_ref().filter(|options| options.is_object());
        let settings = options.map(Settings::deserialize).transpose().map_err(|error| {
            let error = selvage_protocol::mask_links(&error.to_string());
            format!("bad initializationOptions: {error}; docs/editors.md lists them")
        })?;
        let settings = settings.unwrap_or_default();

        let name = params.client_info.as_ref().map(|client| client.name.to_lowercase());
        let program = match name.as_deref() {
            Some("helix") => Program::Helix,
            Some("neovim") => Program::Neovim,
            Some("eglot" | "emacs") => Program::Emacs,
            _ => Program::Other,
        };
        let workspace = params.capabilities.workspace.as_ref();
        let edits = match program {
            _ if workspace.and_then(|workspace| workspace.apply_edit) != Some(true) => {
                Edits::LACKS_APPLY_EDIT
            }
            _ if settings.strict_edits => Edits::Safe,
            Program::Helix => Edits::Safe,
            // Eglot would pass the test, and yet edits the wrong place while typing is unsent.
            Program::Neovim | Program::Emacs => Edits::LACKS_STRICT_EDITS,
            Program::Other => Edits::Untested,
        };
        let refreshes = workspace.and_then(|workspace| workspace.inlay_hint.as_ref()?.refresh_support);
        let usual_carets = if refreshes == Some(true) { Carets::Hints } else { Carets::Diagnostics };

        #[expect(deprecated, reason = "many editors still send only this")]
        let root =
            params.workspace_folders.iter().flatten().map(|folder| &folder.uri).chain(&params.root_uri);
        let root = root.into_iter().find_map(uri::to_path).or_else(|| std::env::current_dir().ok());
        let window = params.capabilities.window.as_ref();
        Ok(Self {
            program,
            root: root.unwrap_or_else(|| "/".into()),
            process: params.process_id.unwrap_or_else(selvage_folder::os::client_process),
            edits,
            carets: settings.carets.unwrap_or(usual_carets),
            shows_progress: window.and_then(|window| window.work_done_progress) == Some(true),
            settings,
        })
    }

    /// What the server offers this editor.
    pub(crate) fn offer(&self) -> InitializeResult {
        let mut capabilities = json!({
            // Whole texts, because editors disagree on how they report part of an edit.
            "textDocumentSync": { "openClose": true, "change": 1, "willSave": true, "save": { "includeText": true } },
            "hoverProvider": true,
            "documentHighlightProvider": true,
            "codeActionProvider": true,
            "inlayHintProvider": self.carets == Carets::Hints,
            "executeCommandProvider": { "commands": actions::COMMANDS },
            // Otherwise Helix starts a server, and so takes a seat, for each sub-project.
            "workspace": { "workspaceFolders": { "supported": true, "changeNotifications": true } },
        });
        if self.program == Program::Helix {
            // Both are answered with nothing. One marks a text that Helix may roll back to, and the
            // other reveals the caret whenever insert mode starts.
            capabilities["completionProvider"] = json!({});
            capabilities["signatureHelpProvider"] = json!({});
        }
        let about = json!({ "name": "selvage", "version": env!("CARGO_PKG_VERSION") });
        serde_json::from_value(json!({ "capabilities": capabilities, "serverInfo": about }))
            .expect("these are the protocol's own names")
    }
}
