//! Reading what an editor reports of a buffer in the room, and sending it the room's edits.
//!
//! One versioned edit is in flight at a time. Until it is answered a report could mean two things,
//! so reports are held, and read afterwards against the text that the answer implies.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use selvage_folder::messages::NotSaved;
use selvage_folder::store::TextHash;
use selvage_protocol::Selection;
use selvage_protocol::reconcile::{Answer, EditorChange, Version, distance};
use selvage_protocol::text::{Rope, to_room_text};
use tower_lsp_server::ls_types::Uri;

use super::disk::{self, Stamp};
use super::form::Form;
use super::past::{Fingerprint, Past};
use super::steps::Steps;
use super::undo::{Direction, tell_of_nothing};
use super::{Cause, Ends};
use crate::bridge::Errand;
use crate::client::Question;
use crate::dialect::Program;

/// Lets the report of a text be read before the disk is compared with the buffer's texts.
const REPORT_WAIT: Duration = Duration::from_millis(150);
/// How long an editor may take to tell of a save or a reload. It usually takes a millisecond.
const DOUBT: Duration = Duration::from_millis(500);
/// A menu or a command line makes an editor refuse for a while, and that needs no comment.
const LASTING_REFUSAL: Duration = Duration::from_secs(15);
const MOST_HELD_BYTES: usize = 64 << 20;

pub(super) struct Synced {
    pub uri: Uri,
    pub file: PathBuf,
    form: Form,
    pub past: Past,
    pub steps: Steps,
    /// Whether the editor's history is known to hold nothing from a room.
    pub is_all_own: bool,
    /// Whether the room's undo or redo took the place of the editor's latest.
    pub is_step_replaced: bool,
    /// When to tell the keeper if the disk holds no save of this buffer.
    look_at_disk: Option<Instant>,
    /// The file as the editor last read or wrote it.
    stamp: Option<Stamp>,
    flight: Option<Flight>,
    doubt: Option<Doubt>,
    /// The text last taken for a reload. If that was a save after all, the keeper must merge it.
    reloaded: Option<Fingerprint>,
    /// When the change that is being typed last grew.
    pub typed_at: Option<Instant>,
    refusing: Refusing,
}

pub(super) enum Report {
    Text {
        version: Version,
        text: String,
        skips_a_version: bool,
        cause: Cause,
    },
    Step(Direction),
    EndOfChange,
    Completing,
    /// `is_late` if the keeper may have merged the file already, as an outside write.
    Saved {
        is_late: bool,
    },
    TouchedDisk,
}

struct Flight {
    expected: Rope,
    form: Form,
    held: Vec<Report>,
}

/// The buffer changed to the very text that is on disk. That is a reload, or typing whose save got
/// to the disk before we read this, or an undo.
struct Doubt {
    version: Version,
    text: String,
    is_likely_reload: bool,
    until: Instant,
}

enum Refusing {
    No,
    Since(Instant),
    Told,
}

impl Synced {
    pub(super) fn open(
        ends: &mut Ends,
        uri: &Uri,
        file: &Path,
        version: Version,
        reported: &str,
        mut bases: Vec<String>,
    ) -> Option<Self> {
        let path = ends.editor.session().attachment().room_path(file)?;
        let is_all_own = !ends.editor.has_inherited(&path);
        let form = Form::of(reported, ends.program);
        let text = form.room_text(reported);
        // Neovim reports an empty file and a single newline alike.
        if bases.iter().any(|base| *base == to_room_text(reported)) {
            bases.push(text.clone());
        }
        let mut past = Past::default();
        past.push(Fingerprint::of(&text));
        ends.editor.open(uri.clone(), file, version, &text, bases).then(|| Self {
            uri: uri.clone(),
            file: file.to_owned(),
            form,
            past,
            steps: Steps::default(),
            is_all_own,
            is_step_replaced: false,
            look_at_disk: None,
            stamp: Stamp::of(file),
            flight: None,
            doubt: None,
            reloaded: None,
            typed_at: None,
            refusing: Refusing::No,
        })
    }

    /// Gives the buffer's last text. An edit in flight may never be answered now, and the typing
    /// behind it must not be lost: the first report since is nearer to one outcome or the other.
    pub(super) fn close(mut self, ends: &mut Ends) -> Option<String> {
        if let (Some(flight), Some(view)) = (&self.flight, self.view(ends)) {
            let is_applied = flight.held.iter().find_map(Report::text).is_some_and(|reported| {
                distance(&flight.expected.to_string(), &flight.form.room_text(reported))
                    < distance(&view.to_string(), &self.form.room_text(reported))
            });
            self.answered(ends, is_applied);
        }
        self.end_doubt(ends, None);
        let view = self.view(ends);
        ends.editor.close(&self.uri);
        if let Some(known) = self.stamp.filter(|_| ends.program == Program::Helix) {
            disk::catch_time_up(&self.file, known);
        }
        view.map(String::from)
    }

    pub(super) fn form(&self) -> Form {
        self.form
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.doubt.iter().map(|doubt| doubt.until).chain(self.look_at_disk).min()
    }

    pub(super) fn look_at_disk_soon(&mut self) {
        self.look_at_disk.get_or_insert_with(|| Instant::now() + REPORT_WAIT);
    }

    /// Undoes or redoes a change. Answers whether there was one, unless that has to wait its turn.
    pub(super) fn ask_for_step(&mut self, ends: &mut Ends, direction: Direction) -> Option<bool> {
        if let Some(flight) = &mut self.flight {
            flight.held.push(Report::Step(direction));
            return None;
        }
        self.end_doubt(ends, None);
        let is_done = self.step(ends, direction);
        if !is_done {
            tell_of_nothing(ends, direction);
        }
        Some(is_done)
    }

    pub(super) fn report(&mut self, ends: &mut Ends, report: Report) {
        if let Some(flight) = &mut self.flight {
            flight.held.push(report);
            let bytes: usize = flight.held.iter().filter_map(Report::text).map(str::len).sum();
            // Each text is whole, so only the first and the last are needed.
            if bytes > MOST_HELD_BYTES && flight.held.len() > 2 {
                flight.held.remove(1);
            }
            return;
        }
        match report {
            Report::Text { version, text, skips_a_version, cause } => {
                self.end_doubt(ends, None);
                self.read(ends, version, &text, skips_a_version, cause);
            }
            Report::Step(direction) => _ = self.ask_for_step(ends, direction),
            Report::EndOfChange => self.typed_at = None,
            Report::Completing => self.past.mark_savepoint(),
            Report::Saved { is_late } => self.end_doubt(ends, (!is_late).then_some(false)),
            // Helix says this of a save too, but only after the save itself.
            Report::TouchedDisk => self.end_doubt(ends, Some(true)),
        }
    }

    pub(super) fn answered(&mut self, ends: &mut Ends, is_applied: bool) {
        let Some(Flight { expected, form, mut held }) = self.flight.take() else { return };
        ends.editor.answered(&self.uri, if is_applied { Answer::Applied } else { Answer::Refused });
        if is_applied {
            // What came before the echo was said of the text without the edit.
            let before_echo = held.iter().take_while(|report| report.text().is_none()).count();
            if held.extract_if(..before_echo, |report| matches!(report, Report::Completing)).count() > 0 {
                self.past.mark_savepoint();
            }
            (self.form, self.refusing) = (form, Refusing::No);
            self.steps.push(self.past.latest(), None);
            self.is_all_own = false;
            self.past.count_edit();
            self.past.push(Fingerprint::of(&expected.to_string()));
            // An edit may be reported hunk by hunk, and half of it would read as a deletion.
            let is_echo =
                |report: &Report| report.text().is_some_and(|text| expected == form.room_text(text));
            let last = held.iter().rposition(|report| report.text().is_some());
            let first = held.iter().position(is_echo).or(last).unwrap_or(0);
            let mut early: Vec<Report> = held.drain(..first).collect();
            early.retain(|report| report.text().is_none());
            held.splice(..0, early);
        } else if held.is_empty() {
            self.note_refusal(ends);
        }
        for report in held {
            self.report(ends, report);
        }
    }

    pub(super) fn catch_up(&mut self, ends: &mut Ends) {
        if self.doubt.as_ref().is_some_and(|doubt| doubt.until <= Instant::now()) {
            self.end_doubt(ends, None);
        }
        if self.look_at_disk.take_if(|time| *time <= Instant::now()).is_some() {
            self.deny_save(ends);
        }
        if self.flight.is_some() || self.doubt.is_some() || ends.holds_edits {
            return;
        }
        let Some((version, delta)) = ends.editor.next_edit(&self.uri) else { return };
        let view = self.view(ends).unwrap_or_default();
        let mut expected = view.clone();
        delta.apply(&mut expected).expect("the edit was made for this view");
        let (edits, form) = self.form.edits(&view, &delta, &expected);
        if edits.is_empty() {
            self.form = form;
            ends.editor.answered(&self.uri, Answer::AppliedSilently(version));
        } else {
            ends.client.apply_edit(Question::Edit(self.uri.clone()), &self.uri, version, &edits);
            self.flight = Some(Flight { expected, form, held: Vec::new() });
        }
    }

    /// Publishes the typing that a save holds. Behind an edit in flight it is published later, and
    /// the receipt is left first, so the keeper will not merge it.
    pub(super) fn publish_saved(&mut self, ends: &mut Ends) {
        let is_late = self.flight.is_none() && Stamp::of(&self.file).is_some_and(|stamp| stamp.age() > DOUBT);
        self.report(ends, Report::Saved { is_late });
    }

    /// Leaves word of every text that this save may put on disk. Helix reports a save some time
    /// after it, so the disk may hold an earlier text than the buffer does.
    pub(super) fn saved(&mut self, ends: &mut Ends, reported: &str, on_disk: Option<&str>) {
        let (text, bare) = (to_room_text(reported), self.form.room_text(reported));
        let ended = format!("{text}\n");
        let mut texts = vec![&*text];
        texts.extend((bare != text).then_some(bare.as_str()));
        texts.extend((!text.ends_with('\n')).then_some(ended.as_str()));
        if let Some(on_disk) = on_disk {
            self.stamp = Stamp::of(&self.file);
            if texts.contains(&on_disk) || self.has_held(on_disk) {
                texts.retain(|text| *text != on_disk);
                texts.insert(0, on_disk);
            }
        }
        texts.retain(|text| Some(Fingerprint::of(text)) != self.reloaded);
        ends.editor.saved(&self.uri, &texts);
    }

    /// Spares the keeper its wait for a receipt, if the disk has a text that this buffer never had.
    fn deny_save(&self, ends: &mut Ends) {
        if let (Some(text), Some(buffer), Ok(local)) = (
            disk::read(&self.file),
            ends.editor.buffer(&self.uri),
            ends.editor.session().attachment().local(),
        ) && !self.has_held(&text)
            && !self.has_held(text.strip_suffix('\n').unwrap_or(&text))
        {
            let denial = NotSaved { path: buffer.path().clone(), hash: TextHash::of(&text) };
            ends.errands.spawn(async move {
                local.ask(&denial).await.ok();
                Ok(Errand::Silent)
            });
        }
    }

    fn has_held(&self, text: &str) -> bool {
        let mut held = self.flight.iter().flat_map(|flight| &flight.held).filter_map(Report::text);
        self.past.contains(Fingerprint::of(text))
            || self.doubt.as_ref().is_some_and(|doubt| doubt.text == text)
            || held.any(|reported| to_room_text(reported) == text)
    }

    /// Works out what a reported text means.
    fn read(
        &mut self,
        ends: &mut Ends,
        version: Version,
        reported: &str,
        skips_a_version: bool,
        cause: Cause,
    ) {
        let Some(view) = self.view(ends) else { return };
        self.form.follow(reported, &view);
        let text = self.form.room_text(reported);
        let fingerprint = Fingerprint::of(&text);
        if view == text {
            if self.past.latest() != fingerprint {
                self.past.push(fingerprint);
            }
            return ends.editor.changed(&self.uri, version, EditorChange::Text(text));
        }
        match cause {
            Cause::Step(direction) if self.took_step(ends, direction, version, &text) => return,
            Cause::RestOfStep if self.is_step_replaced => return self.replace_view(ends, version, &text),
            Cause::Step(_) | Cause::RestOfStep => return self.publish(ends, version, text, fingerprint),
            Cause::Renaming => return self.replace_view(ends, version, &text),
            Cause::Unknown => {}
        }
        let is_helix = ends.program == Program::Helix;
        let loses_edits = self.past.predates_edits(fingerprint);
        // A completion's preview raises the version unannounced. With previews off nothing does,
        // and the request for completions is the only sign.
        if is_helix && loses_edits && (self.past.take_savepoint(fingerprint) || skips_a_version) {
            return self.roll_back(ends, version, text);
        }
        let is_new = !self.past.contains(fingerprint);
        let on_disk = (loses_edits || is_new).then(|| disk::holds(&self.file, reported)).flatten();
        // The keeper may have written again since the reload.
        let on_disk = on_disk.or_else(|| {
            (is_helix && loses_edits).then(|| Stamp::of(&self.file).filter(|stamp| stamp.age() < DOUBT))?
        });
        match on_disk.map(|stamp| self.stamp != Some(stamp)) {
            // Only Helix tells of a reload. Elsewhere it looks like an undo, unless the file changed.
            Some(is_rewritten) if is_rewritten || is_helix => {
                let is_likely_reload = is_rewritten && (is_new || !is_helix);
                self.doubt = Some(Doubt { version, text, is_likely_reload, until: Instant::now() + DOUBT });
            }
            _ => self.publish(ends, version, text, fingerprint),
        }
    }

    fn publish(&mut self, ends: &mut Ends, version: Version, text: String, fingerprint: Fingerprint) {
        // An editor that does not say when it undoes gives that away by returning to an earlier text.
        let are_own_since = (!ends.owns_undo).then(|| self.steps.are_own_since(fingerprint)).flatten();
        if are_own_since == Some(false) && self.took_step(ends, Direction::Undo, version, &text) {
            return;
        }
        self.refusing = Refusing::No;
        self.reloaded.take_if(|reloaded| *reloaded == fingerprint);
        self.record(ends, version, EditorChange::Text(text));
        self.past.push(fingerprint);
        if are_own_since == Some(true) {
            self.steps.return_to(fingerprint);
        }
        if let Some(caret) = ends.editor.buffer(&self.uri).and_then(|buffer| buffer.reconciler().caret()) {
            ends.editor.set_cursor(Some((&self.uri, Selection::caret(caret))));
        }
    }

    fn roll_back(&mut self, ends: &mut Ends, version: Version, text: String) {
        let fingerprint = Fingerprint::of(&text);
        self.record(ends, version, EditorChange::PossibleRollback(text));
        self.past.push(fingerprint);
    }

    /// With no word from the editor, goes by what is likely.
    fn end_doubt(&mut self, ends: &mut Ends, is_reload: Option<bool>) {
        let Some(Doubt { version, text, is_likely_reload, .. }) = self.doubt.take() else { return };
        let fingerprint = Fingerprint::of(&text);
        if is_reload.unwrap_or(is_likely_reload) {
            (self.stamp, self.reloaded) = (Stamp::of(&self.file), is_reload.is_none().then_some(fingerprint));
            self.steps.push(self.past.latest(), None);
            self.replace_view(ends, version, &text);
        } else {
            self.publish(ends, version, text, fingerprint);
        }
    }

    fn note_refusal(&mut self, ends: &mut Ends) {
        match self.refusing {
            Refusing::No => self.refusing = Refusing::Since(Instant::now()),
            Refusing::Since(first) if first.elapsed() > LASTING_REFUSAL => {
                self.refusing = Refusing::Told;
                let name = self.file.file_name().unwrap_or_default().to_string_lossy();
                ends.client.warn(format!(
                    "the editor keeps refusing others' edits to {name}; they come with your next change"
                ));
            }
            Refusing::Since(_) | Refusing::Told => {}
        }
    }

    fn view(&self, ends: &Ends) -> Option<Rope> {
        Some(ends.editor.buffer(&self.uri)?.reconciler().view().clone())
    }
}

impl Report {
    fn text(&self) -> Option<&str> {
        match self {
            Self::Text { text, .. } => Some(text),
            _ => None,
        }
    }
}
