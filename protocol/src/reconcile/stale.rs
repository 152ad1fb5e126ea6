//! Finding the earlier text that a tool read, when it replaces a buffer's whole text with its result.
//!
//! Such a result lacks whatever arrived while the tool ran, exactly and all of it. So the buffer's
//! history is walked back for as long as that brings it nearer to the result.

use std::collections::HashMap;

use super::history::{History, Source};
use super::tool::{between, has_words, is_word, letters, touching};
use crate::text::{Delta, Hunk, Rope};

/// Someone who corrects their typing leads away from the result for a few steps.
const MOST_FRUITLESS_STEPS: usize = 40;
/// Bounds the search in a large rewrite, in the units of [`Delta::weight`].
const MOST_WORK: usize = 64 << 20;

/// The text from which `result` was made, if that lacks edits from the room which `view` has.
/// `change` leads from `view` to `result`. Unless it `is_replacement`, it may be the user's doing.
pub(super) fn base_of(
    history: &History,
    view: &Rope,
    change: &Delta,
    result: &Rope,
    is_replacement: bool,
) -> Option<Rope> {
    if !is_replacement && change.hunks().len() < 2 {
        return None;
    }
    let base = nearest(history, view, change)?;
    let (edit, missing) = (between(&base, result), between(&base, view));
    let count = |text_of: &dyn Fn(&Hunk) -> String| -> usize {
        edit.hunks().iter().map(|hunk| letters(&text_of(hunk)).chars().count()).sum()
    };
    let removes_words = count(&|hunk| deleted(&base, hunk)) > 2 * count(&|hunk| hunk.insert.clone());
    let is_meant = missing.hunks().iter().any(|hunk| {
        let beside = touching(&edit, &(hunk.at.0..hunk.deleted_end().0));
        removes_words && beside.iter().any(|own| has_words(&deleted(&base, own)) && !has_words(&own.insert))
    });
    let is_seen = missing.hunks().iter().all(|hunk| is_rewritten(&base, hunk, &edit));
    let is_plain = is_replacement || {
        let lacks_words = |hunk: &Hunk| has_words(&hunk.insert) || has_words(&deleted(&base, hunk));
        missing.hunks().iter().any(lacks_words) && is_a_tools(&base, &edit)
    };
    (is_plain && !is_meant && !is_seen).then_some(base)
}

fn nearest(history: &History, view: &Rope, change: &Delta) -> Option<Rope> {
    let (mut edit, mut cost) = (change.clone(), cost_of(change, view));
    let (mut least, mut found, mut fruitless) = (cost, None, 0);
    // How much nearer the room's steps alone have brought it.
    let (mut gain, mut work) = (0, 0);
    for step in history.newest_first() {
        edit = step.delta.compose(&edit);
        let later_cost = std::mem::replace(&mut cost, cost_of(&edit, &step.before));
        if step.source == Source::Room {
            gain += later_cost - cost;
        }
        (fruitless, work) = (fruitless + 1, work + edit.weight());
        if cost < least {
            (least, found, fruitless) = (cost, (gain > 0).then_some(&step.before), 0);
        }
        if least == 0 || fruitless > MOST_FRUITLESS_STEPS || work > MOST_WORK {
            break;
        }
    }
    found.cloned()
}

/// How many characters an edit really deletes and inserts.
fn cost_of(edit: &Delta, before: &Rope) -> i64 {
    let cost = |hunk: &Hunk| {
        let inserted = hunk.inserted_chars();
        let most = hunk.delete.min(inserted);
        if most == 0 {
            return hunk.delete + inserted;
        }
        let alike = |(old, new): &(char, char)| old == new;
        let front = before.chars_at(hunk.at.0).zip(hunk.insert.chars()).take(most).take_while(alike).count();
        let backwards = before.chars_at(hunk.deleted_end().0).reversed().zip(hunk.insert.chars().rev());
        hunk.delete + inserted - 2 * (front + backwards.take(most - front).take_while(alike).count())
    };
    edit.hunks().iter().map(cost).sum::<usize>() as i64
}

/// Whether text that seems to be missing is one word or sign that the tool saw, and changed.
fn is_rewritten(base: &Rope, missing: &Hunk, edit: &Delta) -> bool {
    let typed = missing.insert.trim();
    if typed.is_empty() {
        return false;
    }
    if !has_words(typed) {
        let line = base.char_to_line(missing.at.0);
        let beside = touching(edit, &(base.line_to_char(line)..base.line_to_char(line + 1)));
        return beside
            .iter()
            .any(|own| !own.insert.trim().is_empty() || !deleted(base, own).trim().is_empty());
    }
    let behind = base.chars_at(missing.at.0).reversed().take_while(|it| is_word(*it)).count();
    let ahead = base.chars_at(missing.deleted_end().0).take_while(|it| is_word(*it)).count();
    let start = missing.at.0 - if missing.insert.starts_with(is_word) { behind } else { 0 };
    let end = missing.deleted_end().0 + if missing.insert.ends_with(is_word) { ahead } else { 0 };
    let changes_it = |own: &Hunk| {
        has_words(&own.insert) && own.delete == 0
            || start < end && own.at.0 < end && start < own.deleted_end().0
    };
    typed.chars().all(is_word) && touching(edit, &(start..end)).iter().any(changes_it)
}

/// Whether an edit mostly lays text out, or changes a word alike in several places.
fn is_a_tools(base: &Rope, edit: &Delta) -> bool {
    let mut counts = HashMap::<_, usize>::new();
    for hunk in edit.hunks() {
        *counts.entry((letters(&deleted(base, hunk)), letters(&hunk.insert))).or_default() += 1;
    }
    let is_tool_like = |((old, new), count): &(&(String, String), &usize)| old == new || **count > 1;
    let tool_like: usize = counts.iter().filter(is_tool_like).map(|(_, count)| count).sum();
    let is_one_key = matches!(edit.hunks(), [only] if only.delete == 0 && only.insert == "\n");
    !is_one_key && tool_like * 2 > edit.hunks().len()
}

fn deleted(base: &Rope, hunk: &Hunk) -> String {
    base.slice(hunk.at.0..hunk.deleted_end().0).into()
}
