//! Carrying a tool's edit, such as a formatter's or a rename, over what the room did meanwhile.
//!
//! Typing is always kept, so two people who type one letter at one place get two letters. A tool
//! only says how the text should read, so its edit gives way: a part that the room already has is
//! left out, and so is one that would tidy away what someone is typing.

use std::ops::Range;

use crate::text::{Bias, CharOffset, Delta, Hunk, Rope};

/// Two people do not type this many letters alike by chance, at one place and moment.
pub(super) const TELLING_LETTERS: usize = 8;

/// Who or what made a change of a buffer, as far as the editor can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maker {
    /// The user, by typing. It reaches the room as it is.
    Typing,
    /// A command of the editor, which saw the buffer as it is. It counts as a tool's if the room
    /// has just had much the same change.
    Command,
    /// A tool that saw the buffer as it is.
    Tool,
    /// A tool that rewrote the whole text, and may have read it before the room's latest edits.
    Replacement,
    /// Any of these. Only the change itself can tell.
    Unknown,
}

/// A tool's edit, less what gives way.
pub(super) struct Carried {
    /// As an edit of the text that the tool saw.
    pub kept: Delta,
    /// The same, as an edit of the room's text.
    pub published: Delta,
}

/// Hunks that change one word or one run of white space, which stand or fall together.
pub(super) struct Part<'a> {
    pub hunks: &'a [Hunk],
    range: Range<usize>,
    old: String,
    new: String,
}

/// What `edit`, which a tool made for `base`, should do to `room`. `carets` are where other people
/// are typing in `room`.
///
/// ```
/// use selvage_protocol::reconcile::carry_over;
/// use selvage_protocol::text::Rope;
///
/// let (base, mut room) = (Rope::from("f(1,2,3)"), Rope::from("x = f(1, 2,3)"));
/// carry_over(&base, "f(1, 2, 3)", &room, &[]).apply(&mut room).unwrap();
/// assert_eq!(room, "x = f(1, 2, 3)");
/// ```
pub fn carry_over(base: &Rope, edited: &str, room: &Rope, carets: &[CharOffset]) -> Delta {
    carry(base, &Delta::typed_between(&base.to_string(), edited), room, carets, true).published
}

/// Unless it `is_certain` that a tool made the edit, or the room shows that, only the removal of
/// white space where someone types gives way.
pub(super) fn carry(
    base: &Rope,
    edit: &Delta,
    room: &Rope,
    carets: &[CharOffset],
    is_certain: bool,
) -> Carried {
    // The same comparison as made the edit, so that it does not matter how the room's was cut.
    let theirs = between(base, room);
    let parts = parts_of(base, edit);
    let made: Vec<bool> = parts.iter().map(|part| part.is_made_by(&theirs, base)).collect();
    let is_tool = is_certain || shows_a_tool(&parts, &made);
    let back = theirs.invert(base);
    let carets: Vec<_> = carets.iter().map(|caret| back.map(*caret, Bias::Before)).collect();
    let mut kept = Vec::new();
    for (part, is_made) in parts.iter().zip(made) {
        let gives_way = is_tool && (is_made || part.is_overtaken_by(&theirs))
            || part.is_copied_from(&theirs, base, if is_certain { 1 } else { TELLING_LETTERS })
            || part.tidies_at(&carets)
            || (is_tool || parts.len() > 1) && part.tidies_beside(&theirs);
        if !gives_way {
            kept.extend_from_slice(part.hunks);
        }
    }
    let kept = Delta::from_hunks(kept);
    // Behind their text, so that a word that is being typed stays in one piece.
    Carried { published: kept.transform(&theirs, Bias::After), kept }
}

pub(super) fn between(old: &Rope, new: &Rope) -> Delta {
    if old == new { Delta::default() } else { Delta::typed_between(&old.to_string(), &new.to_string()) }
}

/// Whether an edit is more than keystrokes at one place could be.
pub(super) fn may_be_a_tools(edit: &Delta) -> bool {
    edit.hunks().len() > 1 || edit.hunks().iter().any(replaces_a_word)
}

/// Whether so much of an edit was `made` by someone else too that it cannot be chance.
pub(super) fn shows_a_tool(parts: &[Part], made: &[bool]) -> bool {
    let twice: Vec<&Part> = parts.iter().zip(made).filter_map(|(part, made)| made.then_some(part)).collect();
    let is_a_letter = |hunk: &Hunk| hunk.delete == 0 && has_words(&hunk.insert) && hunk.inserted_chars() == 1;
    match twice.as_slice() {
        [] => false,
        [only] => only.hunks.iter().any(replaces_a_word) || parts.len() > 1 && only.is_blank(),
        // An editor may report several keystrokes at once, so letters count only if all agree.
        _ => twice.len() == parts.len() || !twice.iter().flat_map(|part| part.hunks).all(is_a_letter),
    }
}

fn replaces_a_word(hunk: &Hunk) -> bool {
    hunk.delete > 0 && hunk.inserted_chars() > 1
}

pub(super) fn parts_of<'a>(base: &Rope, edit: &'a Delta) -> Vec<Part<'a>> {
    let (hunks, mut groups) = (edit.hunks(), Vec::<(Range<usize>, Range<usize>)>::new());
    for (index, hunk) in hunks.iter().enumerate() {
        let range = widened(base, hunk, groups.last().map_or(0, |(_, earlier)| earlier.end));
        match groups.last_mut() {
            Some((members, earlier)) if range.start < earlier.end => {
                (members.end, earlier.end) = (index + 1, earlier.end.max(range.end));
            }
            _ => groups.push((index..index + 1, range)),
        }
    }
    let part = |(members, range): (Range<usize>, Range<usize>)| {
        let (hunks, old) = (&hunks[members], base.slice(range.clone()).into());
        Part { hunks, old, new: edited(base, range.clone(), hunks), range }
    };
    groups.into_iter().map(part).collect()
}

/// A hunk's range, out to the ends of the words or the white space that it changes. What is before
/// `covered` is not read twice.
fn widened(base: &Rope, hunk: &Hunk, covered: usize) -> Range<usize> {
    let (start, end) = (hunk.at.0, hunk.deleted_end().0);
    let deleted = |at: usize| (hunk.delete > 0).then(|| base.char(at));
    let first = [hunk.insert.chars().next(), deleted(start)];
    let last = [hunk.insert.chars().next_back(), deleted(end.saturating_sub(1))];
    let run = |edges: [Option<char>; 2], outward: &mut dyn Iterator<Item = char>| {
        let Some(next) = outward.next() else { return 0 };
        let continues = edges.into_iter().flatten().any(|edge| run_together(edge, next));
        if continues { 1 + outward.take_while(|further| run_together(next, *further)).count() } else { 0 }
    };
    let behind = run(first, &mut base.chars_at(start).reversed().take(start.saturating_sub(covered) + 1));
    start - behind..if end < covered { end } else { end + run(last, &mut base.chars_at(end)) }
}

impl Part<'_> {
    /// Whether `theirs`, another edit of `base`, did this too. It may have typed beside it as well.
    pub(super) fn is_made_by(&self, theirs: &Delta, base: &Rope) -> bool {
        let met = touching(theirs, &self.range);
        let (Some(first), Some(last)) = (met.first(), met.last()) else { return false };
        let holds = |text: &str| {
            let is_apart = |left: &str, right: &str| {
                !left.chars().next_back().zip(right.chars().next()).is_some_and(|(a, b)| run_together(a, b))
            };
            text.strip_prefix(&self.new).is_some_and(|rest| is_apart(&self.new, rest))
                || text.strip_suffix(&self.new).is_some_and(|rest| is_apart(rest, &self.new))
        };
        let now =
            edited(base, self.range.start.min(first.at.0)..self.range.end.max(last.deleted_end().0), met);
        now == self.new || !self.new.is_empty() && holds(&now) && !holds(&self.old)
    }

    /// Whether it only inserts lines that `theirs` has there too, or their start, of at least so many
    /// letters. A language server may read the file, which has what the buffer has yet to get.
    fn is_copied_from(&self, theirs: &Delta, base: &Rope, fewest_letters: usize) -> bool {
        let own = letters(&self.new);
        if has_words(&self.old) || !self.new.contains('\n') || own.chars().count() < fewest_letters {
            return false;
        }
        let line = base.char_to_line(self.range.start);
        let near =
            base.line_to_char(line.saturating_sub(1))..base.line_to_char((line + 2).min(base.len_lines()));
        let is_here = |hunk: &&Hunk| {
            let gap = base.slice(hunk.at.0.min(self.range.start)..hunk.at.0.max(self.range.start));
            gap.chars().all(char::is_whitespace) || gap.len_lines() == 1
        };
        touching(theirs, &near).iter().filter(is_here).any(|hunk| letters(&hunk.insert).starts_with(&own))
    }

    /// Whether they changed the same white space or word in another way, or deleted around it.
    fn is_overtaken_by(&self, theirs: &Delta) -> bool {
        // Lines that a tool moves are deleted elsewhere, so they must arrive.
        if self.new.contains('\n') && has_words(&self.new) {
            return false;
        }
        let Range { start, end } = self.range;
        let is_inside = |hunk: &Hunk| start <= hunk.at.0 && hunk.deleted_end().0 <= end;
        let removes = |hunk: &Hunk, own: &Hunk| {
            let is_first = own.at == hunk.at && hunk.insert.is_empty() && !own.insert.contains('\n');
            own.at < hunk.deleted_end() && (hunk.at < own.at || is_first)
        };
        touching(theirs, &self.range).iter().any(|hunk| match self.is_blank() {
            true if is_inside(hunk) && hunk.insert.trim().is_empty() => true,
            true => self.hunks.iter().any(|own| own.delete == 0 && removes(hunk, own)),
            false if start == end => hunk.at.0 < start && end < hunk.deleted_end().0,
            false if hunk.at.0 <= start && end <= hunk.deleted_end().0 => true,
            false => is_inside(hunk) && replaces_a_word(hunk) && self.old.chars().all(is_word),
        })
    }

    /// Whether it removes white space at one of these places.
    fn tidies_at(&self, places: &[CharOffset]) -> bool {
        self.tidying().any(|hunk| places.iter().any(|place| (hunk.at..=hunk.deleted_end()).contains(place)))
    }

    /// Whether it removes white space that `theirs` has since typed beside.
    fn tidies_beside(&self, theirs: &Delta) -> bool {
        let is_typing = |hunk: &Hunk| !hunk.insert.trim().is_empty();
        self.tidying().any(|hunk| touching(theirs, &(hunk.at.0..hunk.deleted_end().0)).iter().any(is_typing))
    }

    fn tidying(&self) -> impl Iterator<Item = &Hunk> {
        let is_blank = self.is_blank();
        self.hunks.iter().filter(move |hunk| is_blank && hunk.delete > 0)
    }

    fn is_blank(&self) -> bool {
        self.old.trim().is_empty() && self.new.trim().is_empty()
    }
}

/// A range of `base` after the hunks that lie in it.
fn edited(base: &Rope, range: Range<usize>, hunks: &[Hunk]) -> String {
    let (mut text, mut at) = (String::new(), range.start);
    for hunk in hunks {
        text.extend(base.slice(at..hunk.at.0).chunks().chain([hunk.insert.as_str()]));
        at = hunk.deleted_end().0;
    }
    text.extend(base.slice(at..range.end).chunks());
    text
}

/// The hunks that lie in a range, or at one of its ends.
pub(super) fn touching<'a>(delta: &'a Delta, range: &Range<usize>) -> &'a [Hunk] {
    let hunks = &delta.hunks()[delta.hunks().partition_point(|hunk| hunk.deleted_end().0 < range.start)..];
    &hunks[..hunks.partition_point(|hunk| hunk.at.0 <= range.end)]
}

/// Whether two characters side by side belong to one word, or to one run of white space.
fn run_together(left: char, right: char) -> bool {
    is_word(left) && is_word(right) || left.is_whitespace() && right.is_whitespace()
}

pub(super) fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

pub(super) fn letters(text: &str) -> String {
    text.chars().filter(|character| is_word(*character)).collect()
}

pub(super) fn has_words(text: &str) -> bool {
    text.chars().any(is_word)
}
