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
    /// The number and the file of each save that is under way.
    files: HashMap<BufferId, (u64, PathBuf)>,
}

impl Bridge {
    /// Answers `id` once the editor may write.
    pub(super) fn will_write(&mut self, id: Id, buffer: BufferId) {
        let editor = self.seat.as_mut().map(|seat| &mut seat.editor);
        let file = editor.as_ref().and_then(|editor| editor.file_of(editor.buffer(&key(buffer))?.path()));
        let (Some(editor), Some(file)) = (editor, file) else {
            return self.plugin.reply(id, Ok(Value::Null));
        };
        let (paused, prepared) = (editor.pause_write_back(true), editor.prepare_save(&key(buffer)));
        let saving = &mut self.plugin.room.saving;
        saving.count += 1;
        let save = (saving.count, file);
        saving.files.insert(buffer, save.clone());
        let is_under_way = move |bridge: &Bridge| bridge.plugin.room.saving.files.get(&buffer) == Some(&save);
        let is_overdue = is_under_way.clone();

        let ready = async move {
            paused.await;
            prepared.await
        };
        self.plugin.after(ready, move |bridge, outcome| {
            // After a failure the file may hold another program's work, and the editor's question is due.
            if outcome.is_ok() && is_under_way(bridge) {
                bridge.seat.iter_mut().for_each(|seat| _ = seat.editor.write_file(&key(buffer), None));
                set_time(&bridge.plugin.room.saving.files[&buffer].1, long_ago());
            }
            bridge.plugin.reply(id, outcome.map(|_| Value::Null));
        });
        self.plugin.after(tokio::time::sleep(LONGEST_SAVE), move |bridge, ()| {
            if is_overdue(bridge) {
                bridge.end_save(buffer);
            }
        });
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
        if file.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|time| time == long_ago()) {
            set_time(&file, SystemTime::now());
        }
        if let Some(seat) = self.seat.as_mut().filter(|_| self.plugin.room.saving.files.is_empty()) {
            drop(seat.editor.pause_write_back(false));
        }
    }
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
