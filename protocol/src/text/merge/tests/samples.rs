//! Random texts and edits that look like real ones: repeated lines, shared prefixes and numbers.

use fastrand::Rng;
use serde_json::{Value, json};

const NAMES: [&str; 8] = ["pytest", "pytest-cov", "py", "load", "load_all", "reload", "größe", "x"];

fn name(random: &mut Rng) -> &'static str {
    NAMES[random.usize(..NAMES.len())]
}

fn word(random: &mut Rng) -> String {
    match random.u8(..4) {
        0 => format!("1.{}.{}", random.u8(..4), random.u8(..12)),
        1 => (random.u32(1..4) * 10u32.pow(random.u32(..3))).to_string(),
        2 => format!("{}({})", name(random), random.u8(..3)),
        _ => name(random).to_owned(),
    }
}

fn block(random: &mut Rng) -> String {
    let (name, word) = (name(random), word(random));
    match random.u8(..9) {
        0 => {
            format!("@cached\ndef {name}(x):\n    if x is None:\n        return None\n    return {word}\n\n")
        }
        1 => format!("fn {name}() {{\n    {word};\n}}\n"),
        2 => format!("The {name} step runs {word} before the other steps do.\n"),
        3 => format!("import {name}\n"),
        4 => format!("{name}\n"),
        5 => "\n".to_owned(),
        _ => format!("{name} = {word}\n"),
    }
}

pub(super) fn source(random: &mut Rng) -> String {
    (0..random.usize(..12)).map(|_| block(random)).collect()
}

pub(super) fn edited_source(random: &mut Rng, text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..random.usize(1..5) {
        let mut lines = Vec::from_iter(text.lines().map(|line| format!("{line}\n")));
        let at = random.usize(..=lines.len());
        let end = lines.len().min(at + random.usize(1..4));
        match random.u8(..10) {
            _ if at == lines.len() => lines.push(block(random)),
            0..3 => lines.insert(at, block(random)),
            3 => drop(lines.drain(at..end)),
            4 => lines[at..end].iter_mut().for_each(|line| line.insert_str(0, "  ")),
            5 => lines[at] = lines[at].replacen(" ", "\n", 1),
            6 if at + 1 < lines.len() => lines[at] = lines[at].replace('\n', " "),
            _ => {
                let mut words = Vec::from_iter(lines[at].trim_end().split(' ').map(str::to_owned));
                let place = random.usize(..words.len());
                match random.u8(..4) {
                    0 => words.insert(place + random.usize(..2), word(random)),
                    1 => drop(words.remove(place)),
                    _ => words[place] = word(random),
                }
                lines[at] = words.join(" ") + "\n";
            }
        }
        text = lines.concat();
    }
    text
}

pub(super) fn value(random: &mut Rng, depth: usize) -> Value {
    match random.u8(..if depth == 0 { 2 } else { 6 }) {
        0 => json!(random.u8(..12)),
        1 => json!(word(random)),
        2 => (0..random.usize(..4)).map(|_| value(random, depth - 1)).collect(),
        _ => (0..random.usize(..5)).map(|_| (name(random), value(random, depth - 1))).collect(),
    }
}

pub(super) fn edit_value(random: &mut Rng, it: &mut Value) {
    match (it, random.u8(..5)) {
        (Value::Array(items), 0..2) if !items.is_empty() => {
            let at = random.usize(..items.len());
            edit_value(random, &mut items[at]);
        }
        (Value::Array(items), 2) if !items.is_empty() => drop(items.remove(random.usize(..items.len()))),
        (Value::Array(items), _) => items.insert(random.usize(..=items.len()), value(random, 1)),
        (Value::Object(members), choice @ 0..3) if !members.is_empty() => {
            let key = members.keys().nth(random.usize(..members.len())).unwrap().clone();
            match choice {
                0 => drop(members.remove(&key)),
                _ => edit_value(random, &mut members[&key]),
            }
        }
        (Value::Object(members), _) => drop(members.insert(name(random).into(), value(random, 1))),
        (it, _) => *it = value(random, 1),
    }
}
