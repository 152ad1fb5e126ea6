//! A save that the editor writes itself, while the keeper also writes the file.
//!
//! VS Code refuses to save over a file that is newer than it last saw. All that the keeper wrote is
//! in the room, so for the moment of the save the keeper pauses and the file is made to look old.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use selvage_protocol::text::to_room_text;
use serde_json::Value;
use tower_lsp_server::jsonrpc::Id;

use super::buffers::key;
use super::messages::BufferId;
use crate::bridge::Bridge;

/// An editor does not tell of a save that failed, so the pause ends by itself.
const LONGEST_SAVE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Saving {
    count: u64,
    is_held: bool,
    /// The number and the file of each save that is under way.
    files: HashMap<BufferId, (u64, PathBuf)>,
}

impl Saving {
    fn needs_pause(&self) -> bool {
        self.is_held || !self.files.is_empty()
    }
}

impl Bridge {
    /// Answers `id` once the editor may write.
    pub(super) fn will_write(&mut self, id: Id, buffer: BufferId) {
        let editor = self.seat.as_mut().map(|seat| &mut seat.editor);
        let file = editor.as_ref().and_then(|editor| editor.file_of(editor.buffer(&key(buffer))?.path()));
        let (Some(editor), Some(file)) = (editor, file) else {
            return self.plugin.reply(id, Ok(Value::Null));
        };
        // Asked again for the same save, with no write since, this must not have the keeper write.
        let prepared = (!looks_old(&file)).then(|| editor.prepare_save(&key(buffer)));
        let paused = editor.pause_write_back(true);
        let saving = &mut self.plugin.room.saving;
        saving.count += 1;
        let save = (saving.count, file);
        saving.files.insert(buffer, save.clone());
        self.end_save_later(buffer, save.clone());

        let ready = async move {
            paused.await;
            match prepared {
                Some(prepared) => prepared.await,
                None => Ok(false),
            }
        };
        self.plugin.after(ready, move |bridge, outcome| {
            // Otherwise the file may hold another program's work, and the editor's question is due.
            if matches!(outcome, Ok(false)) && bridge.plugin.room.saving.files.get(&buffer) == Some(&save) {
                bridge.seat.iter_mut().for_each(|seat| _ = seat.editor.write_file(&key(buffer), None));
                set_time(&save.1, long_ago());
            }
            bridge.plugin.reply(id, outcome.map(|_| Value::Null));
        });
    }

    /// A save that the editor holds the files for lasts as long as its formatter does.
    fn end_save_later(&mut self, buffer: BufferId, save: (u64, PathBuf)) {
        self.plugin.after(tokio::time::sleep(LONGEST_SAVE), move |bridge, ()| {
            let saving = &bridge.plugin.room.saving;
            match saving.files.get(&buffer) == Some(&save) {
                true if saving.is_held => bridge.end_save_later(buffer, save),
                true => bridge.end_save(buffer),
                false => {}
            }
        });
    }

    /// VS Code would read a written file again under the tool. Answers `id` once the keeper has heard.
    pub(super) fn hold_files(&mut self, id: Id, is_held: bool) {
        let saving = &mut self.plugin.room.saving;
        saving.is_held = is_held;
        let Some(seat) = &mut self.seat else { return self.plugin.reply(id, Ok(Value::Null)) };
        let heard = seat.editor.pause_write_back(saving.needs_pause());
        self.plugin.after(heard, move |bridge, ()| bridge.plugin.reply(id, Ok(Value::Null)));
    }

    pub(super) fn written(&mut self, buffer: BufferId) {
        let key = key(buffer);
        if let Some(editor) = self.seat.as_mut().map(|seat| &mut seat.editor)
            && let Some(synced) = editor.buffer(&key)
        {
            // Typing may have gone on since the write, and Vim may have added a final line feed.
            let on_disk = editor.text_on_disk(synced.path()).map(|text| to_room_text(&text).into_owned());
            let is_ours = |text: &String| {
                let bare = text.strip_suffix('\n').unwrap_or(text);
                synced.reconciler().held_recently(text) || *synced.reconciler().view() == bare
            };
            let text = on_disk.filter(is_ours).unwrap_or_else(|| synced.reconciler().view().to_string());
            editor.saved(&key, &[&text]);
        }
        self.end_save(buffer);
    }

    fn end_save(&mut self, buffer: BufferId) {
        let Some((_, file)) = self.plugin.room.saving.files.remove(&buffer) else { return };
        if looks_old(&file) {
            set_time(&file, SystemTime::now());
        }
        if let Some(seat) = self.seat.as_mut().filter(|_| !self.plugin.room.saving.needs_pause()) {
            drop(seat.editor.pause_write_back(false));
        }
    }
}

fn looks_old(file: &Path) -> bool {
    file.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|time| time == long_ago())
}

fn long_ago() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(86_400)
}

/// If this fails, the editor asks its usual question.
fn set_time(file: &Path, time: SystemTime) {
    if file.is_file() {
        File::open(file).and_then(|file| file.set_modified(time)).ok();
    }
}
