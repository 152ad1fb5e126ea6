//! The three versions as lines, and each side's edits as Git finds them.

use std::ops::{Index, Range};

use gix_imara_diff::{Algorithm, Diff, IndentHeuristic, IndentLevel, Interner, NoSliderHeuristic};
use gix_imara_diff::{SliderHeuristic, Token};

use crate::text::align::{lines, token_starts};

pub(super) const BASE: usize = 0;
pub(super) const OURS: usize = 1;
pub(super) const THEIRS: usize = 2;

/// How many lines an insertion or deletion may move up in search of the start of a block.
const FARTHEST_SLIDE: usize = 100;

pub(super) fn opposite(side: usize) -> usize {
    OURS + THEIRS - side
}

/// A text cut into lines, each with its line feed.
pub(super) struct Lines<'a> {
    whole: &'a str,
    pub lines: Vec<&'a str>,
    starts: Vec<usize>,
}

/// The base, ours and theirs.
pub(super) struct Versions<'a> {
    texts: [Lines<'a>; 3],
    tokens: [Vec<Token>; 3],
    interner: Interner<&'a str>,
}

/// One side's replacement of some lines of the base.
#[derive(Clone, Debug)]
pub(super) struct Edit {
    pub side: usize,
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Edits that meet, and the lines that they span in each version.
pub(super) struct Group<'a> {
    pub lines: [Range<usize>; 3],
    pub edits: &'a [Edit],
}

impl<'a> Lines<'a> {
    pub(super) fn new(whole: &'a str) -> Self {
        let lines = lines(whole);
        Self { whole, starts: token_starts(&lines, 0), lines }
    }

    pub(super) fn len(&self) -> usize {
        self.lines.len()
    }

    /// The text of some lines. Those past the end are empty.
    pub(super) fn text(&self, lines: &Range<usize>) -> &'a str {
        let [start, end] = [lines.start, lines.end].map(|line| self.starts[line.min(self.len())]);
        &self.whole[start..end.max(start)]
    }
}

impl<'a> Index<usize> for Versions<'a> {
    type Output = Lines<'a>;

    fn index(&self, version: usize) -> &Lines<'a> {
        &self.texts[version]
    }
}

impl<'a> Versions<'a> {
    pub(super) fn new(texts: [&'a str; 3]) -> Self {
        let texts = texts.map(Lines::new);
        let mut interner = Interner::new(texts[BASE].len());
        let tokens = texts.each_ref().map(|text| text.lines.iter().map(|it| interner.intern(*it)).collect());
        Self { texts, tokens, interner }
    }

    pub(super) fn texts(&self, lines: &[Range<usize>; 3]) -> [&'a str; 3] {
        [BASE, OURS, THEIRS].map(|version| self[version].text(&lines[version]))
    }

    /// The text before and after an edit.
    pub(super) fn sides_of(&self, edit: &Edit) -> (&'a str, &'a str) {
        (self[BASE].text(&edit.old), self[edit.side].text(&edit.new))
    }

    /// Both sides' edits, in the order of the base.
    pub(super) fn edits(&self) -> Vec<Edit> {
        let mut edits = Vec::new();
        let mut diff = Diff::default();
        for side in [OURS, THEIRS] {
            let (old, new) = (&self.tokens[BASE], &self.tokens[side]);
            diff.compute_with(Algorithm::Myers, old, new, self.interner.num_tokens());
            diff.postprocess_with(old, new, NoSliderHeuristic);
            let widen = |lines: Range<u32>| lines.start as usize..lines.end as usize;
            edits.extend(diff.hunks().map(|it| Edit { side, old: widen(it.before), new: widen(it.after) }));
        }
        sorted(edits)
    }

    /// What `git merge-file` gives, if it finds no conflict.
    pub(super) fn merge_as_git(&self) -> Option<String> {
        let (mut text, mut at) = (String::new(), 0);
        for group in touching(&self.edits()) {
            let side = self.agreed_side(&group)?;
            text.push_str(self[BASE].text(&(at..group.lines[BASE].start)));
            text.push_str(self[side].text(&group.lines[side]));
            at = group.lines[BASE].end;
        }
        Some(text + self[BASE].text(&(at..self[BASE].len())))
    }

    /// The side to take, if only one changed these lines or both changed them alike.
    pub(super) fn agreed_side(&self, group: &Group) -> Option<usize> {
        let [_, ours, theirs] = self.texts(&group.lines);
        let side = group.edits.first()?.side;
        (group.edits.iter().all(|edit| edit.side == side) || ours == theirs).then_some(side)
    }

    /// Moves an insertion or deletion up to where a block starts, but not above line `floor` of
    /// the base. Git's merge leaves each as low as it can go, which takes the decorator of the
    /// next function for that of a new one.
    pub(super) fn slid(&self, edit: &Edit, floor: usize) -> Edit {
        let (tokens, lines) = match (edit.old.is_empty(), edit.new.is_empty()) {
            (true, _) => (&self.tokens[edit.side], &edit.new),
            (_, true) => (&self.tokens[BASE], &edit.old),
            _ => return edit.clone(),
        };
        let room = edit.old.start.saturating_sub(floor).min(FARTHEST_SLIDE);
        let free = (1..=room).take_while(|up| tokens[lines.start - up] == tokens[lines.end - up]).count();
        if free == 0 {
            return edit.clone();
        }
        let indentation = |token| IndentLevel::for_ascii_line(self.interner[token].bytes(), 8);
        let (start, end) = (lines.start as u32, lines.end as u32);
        let best = IndentHeuristic::new(indentation).best_slider_end(tokens, start..end, end - free as u32);
        let up =
            |lines: &Range<usize>| lines.start - (end - best) as usize..lines.end - (end - best) as usize;
        Edit { side: edit.side, old: up(&edit.old), new: up(&edit.new) }
    }
}

pub(super) fn sorted(mut edits: Vec<Edit>) -> Vec<Edit> {
    edits.sort_by_key(|edit| (edit.old.start, edit.old.end, edit.side));
    edits
}

/// Gathers edits that overlap or touch, as Git does.
pub(super) fn touching(edits: &[Edit]) -> Vec<Group<'_>> {
    groups(edits, |_, _| true)
}

/// Gathers sorted edits that overlap. For one that only touches a group, `joins` decides.
pub(super) fn groups(mut edits: &[Edit], joins: impl Fn(&[Edit], &Edit) -> bool) -> Vec<Group<'_>> {
    let mut groups = Vec::new();
    let mut ends = [0; 3];
    while let Some(first) = edits.first() {
        let (mut old, mut count) = (first.old.clone(), 1);
        while let Some(next) = edits.get(count)
            && (next.old.start < old.end || next.old.start == old.end && joins(&edits[..count], next))
        {
            old.end = old.end.max(next.old.end);
            count += 1;
        }
        let (members, rest) = edits.split_at(count);
        let lines = [BASE, OURS, THEIRS].map(|version| {
            let start = ends[version] + old.start - ends[BASE];
            let own = members.iter().filter(|edit| edit.side == version);
            start..own.fold(start + old.len(), |end, edit| end + edit.new.len() - edit.old.len())
        });
        ends = lines.each_ref().map(|lines| lines.end);
        groups.push(Group { lines, edits: members });
        edits = rest;
    }
    groups
}

pub(super) fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

/// The blanks that start the first line that is not blank.
pub(super) fn indentation(text: &str) -> &str {
    let line = text.lines().find(|line| !is_blank(line)).unwrap_or_default();
    &line[..line.len() - line.trim_start().len()]
}

/// How many more brackets a text opens than it closes.
pub(super) fn open_brackets(text: &str) -> isize {
    let depth = |byte| match byte {
        b'(' | b'[' | b'{' => 1,
        b')' | b']' | b'}' => -1,
        _ => 0,
    };
    text.bytes().map(depth).sum()
}

/// Whether two texts differ at most in the white space between their words.
pub(super) fn same_words(left: &str, right: &str) -> bool {
    left.split_whitespace().eq(right.split_whitespace())
}
