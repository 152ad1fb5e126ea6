//! `:write` of a shared buffer.
//!
//! Neovim empties a file before it writes it, and a keeper that looked just then would empty the
//! room's text too. So the file is replaced from here, in one step.

use selvage_folder::{
    disk::{Disk, DiskError, Expect, Folder, WriteOptions},
    editor::Sharing,
    messages::Flush,
    store::Trash,
};
use selvage_protocol::{
    Refusal,
    text::{to_file_text, to_room_text},
};
use serde_json::Value;

use crate::{
    messages::{BufferId, FileFormat},
    seat::Seat,
};

/// The keeper may be rewriting the file at the same moment.
const ATTEMPTS: usize = 8;

impl Seat {
    /// Has what another program just wrote to the file taken in, before a save replaces it.
    /// Answers true if nothing can take it in, so that the user must be asked.
    pub(crate) fn prepare_save(&mut self, id: u64, buffer: BufferId) -> Result<Option<Value>, Refusal> {
        let Some(synced) = self.editor.buffer(&buffer) else { return Ok(Some(Value::Null)) };
        let (path, attachment) = (synced.path().clone(), self.editor.session().attachment());
        let is_unknown = |text: &String| !synced.reconciler().held_recently(&to_room_text(text));
        match (self.editor.text_on_disk(&path).filter(is_unknown), attachment.local()) {
            (None, _) => {}
            (Some(_), Ok(local)) => {
                return self
                    .later(id, async move { local.ask(&Flush { touched: vec![path] }).await.map(drop) });
            }
            (Some(text), Err(_)) => {
                let reason = "found by a save in Neovim while the folder was not kept";
                Trash::at(attachment.state().path("trash")).put(&path, &text, reason)?;
                return Ok(Some(true.into()));
            }
        }
        Ok(Some(Value::Null))
    }

    /// Leaves the receipt for a save, and writes the file if it is to have `format`. Answers its
    /// size, or nothing if Neovim must write it, and so report any failure in its own way.
    pub(crate) fn save(&mut self, buffer: BufferId, format: Option<FileFormat>) -> Option<usize> {
        let synced = self.editor.buffer(&buffer)?;
        let (path, text) = (synced.path().clone(), synced.reconciler().view().to_string());
        if synced.sharing() == Sharing::ReadOnly {
            return Some(text.len());
        }
        let folder = Folder::open(self.editor.session().root()).ok();
        for _ in 0..ATTEMPTS {
            let earlier = folder.as_ref().and_then(|folder| folder.read(&path).ok());
            // After the reading, so that the keeper cannot spend it on a write of its own.
            self.editor.saved(&buffer, &[&text]);
            let (earlier, folder) = (earlier?, folder.as_ref()?);
            let contents = format?.render(&text, earlier.as_ref().map_or("", |file| &file.text));
            let expect = earlier.map_or(Expect::Absent, |file| Expect::Stat(file.stat));
            match folder.write(
                &path,
                &contents,
                WriteOptions { expect, durable: true, ..WriteOptions::default() },
            ) {
                Err(DiskError::Changed) => {}
                outcome => return outcome.ok().map(|_| contents.len()),
            }
        }
        None
    }
}

impl FileFormat {
    fn render(self, text: &str, earlier: &str) -> String {
        let (endings, returns) = (earlier.matches('\n').count(), earlier.matches("\r\n").count());
        // Neovim reads a file with both endings as `unix`, which is no wish to convert it.
        if !self.is_dos && (1..endings).contains(&returns) {
            return to_file_text(text, earlier);
        }
        let mark = if self.has_byte_order_mark { "\u{feff}" } else { "" };
        mark.to_owned() + &text.replace('\n', if self.is_dos { "\r\n" } else { "\n" })
    }
}
