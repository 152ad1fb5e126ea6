//! Saving a buffer whose file the keeper also writes.
//!
//! An editor empties a file before it writes it, and a keeper that looked just then would empty the
//! room's text too. So where an editor lets us, the file is replaced from here, in one step.

use std::hash::Hash;

use selvage_protocol::{
    Refusal,
    text::{to_file_text, to_room_text},
};
use serde::Deserialize;

use super::{Editor, Sharing};
use crate::{
    disk::{Disk, DiskError, Expect, Folder, WriteOptions},
    messages::Flush,
    store::Trash,
};

/// The keeper may be rewriting the file at the same moment.
const ATTEMPTS: usize = 8;

/// How an editor would write its buffer.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct FileFormat {
    /// Whether lines end in CRLF.
    pub is_dos: bool,
    /// Whether the file starts with one.
    pub has_byte_order_mark: bool,
}

impl<Key: Clone + Eq + Hash> Editor<Key> {
    /// Has what another program just wrote to the file taken in, before a save replaces it.
    /// Answers true if nothing can take it in: it is then in the trash, and the user should be asked.
    pub fn prepare_save(&self, key: &Key) -> impl Future<Output = Result<bool, Refusal>> + Send + use<Key> {
        let attachment = self.session.attachment();
        let written = self.buffers.get(key).and_then(|buffer| {
            let text = self.text_on_disk(&buffer.path)?;
            (!buffer.reconciler.held_recently(&to_room_text(&text))).then(|| (buffer.path.clone(), text))
        });
        let (local, trash) = (attachment.local(), attachment.state().path("trash"));
        async move {
            match (written, local) {
                (None, _) => {}
                (Some((path, _)), Ok(local)) => drop(local.ask(&Flush { touched: vec![path] }).await?),
                (Some((path, text)), Err(_)) => {
                    let reason = "replaced by an editor's save while the folder was not kept";
                    Trash::at(trash).put(&path, &text, reason)?;
                    return Ok(true);
                }
            }
            Ok(false)
        }
    }

    /// Leaves the receipt for a save, and writes the file if it is to have `format`. Answers its
    /// size, or nothing if the editor must write it, and so report any failure in its own way.
    pub fn write_file(&mut self, key: &Key, format: Option<FileFormat>) -> Option<usize> {
        let buffer = self.buffers.get(key)?;
        let (path, text) = (buffer.path.clone(), buffer.reconciler.view().to_string());
        if buffer.sharing == Sharing::ReadOnly {
            return Some(text.len());
        }
        let is_kept = buffer.sharing == Sharing::Writable && self.session.attachment().local().is_ok();
        let folder = Folder::open(self.session.root()).ok();
        for _ in 0..ATTEMPTS {
            let earlier = folder.as_ref().map(|folder| folder.read(&path));
            // After the reading, so that the keeper cannot spend it on a write of its own.
            self.saved(key, &[&text]);
            let (folder, format) = (folder.as_ref()?, format?);
            let earlier = match earlier? {
                Err(DiskError::Changed) => continue,
                earlier => earlier.ok()?,
            };
            let contents = format.render(&text, earlier.as_ref().map_or("", |file| &file.text));
            let expect = earlier.map_or(Expect::Absent, |file| Expect::Stat(file.stat));
            let options = WriteOptions { expect, durable: true, ..WriteOptions::default() };
            match folder.write(&path, &contents, options) {
                Err(DiskError::Changed) => {}
                outcome => return outcome.ok().map(|_| contents.len()),
            }
        }
        // The keeper is writing the room's text again and again, and that has all of this buffer's.
        is_kept.then_some(text.len())
    }

    /// Stops or resumes the keeper's writing of this editor's files, around a write by the editor
    /// itself. Awaiting the result is optional, and tells that the keeper has heard.
    pub fn pause_write_back(&mut self, is_paused: bool) -> impl Future<Output = ()> + Send + use<Key> {
        self.pauses_write_back = is_paused;
        let attachment = self.session.attachment();
        attachment.set_editing(self.editing.clone(), is_paused);
        let editing = attachment.editing();
        let local = attachment.local();
        async move {
            // A keeper that is down writes nothing.
            if let Ok(local) = local {
                local.ask(&editing).await.ok();
            }
        }
    }
}

impl FileFormat {
    fn render(self, text: &str, earlier: &str) -> String {
        let (endings, returns) = (earlier.matches('\n').count(), earlier.matches("\r\n").count());
        // Vim and Neovim read a file with both endings as `unix`, which is no wish to convert it.
        if !self.is_dos && (1..endings).contains(&returns) {
            return to_file_text(text, earlier);
        }
        let mark = if self.has_byte_order_mark { "\u{feff}" } else { "" };
        mark.to_owned() + &text.replace('\n', if self.is_dos { "\r\n" } else { "\n" })
    }
}
