//! The patterns against which the wire vectors compare text frames.

use std::collections::HashMap;

use serde_json::Value;

const UNORDERED: [&str; 3] = ["peers", "capabilities", "wire_versions"];

/// The values that placeholders such as `$room` have taken so far.
#[derive(Clone, Default)]
pub(crate) struct Bindings(HashMap<String, String>);

impl Bindings {
    #[track_caller]
    pub(crate) fn expect(&mut self, pattern: &str, received: &str) {
        assert!(self.accepts(pattern, received), "expected {pattern}\nreceived {received}");
    }

    /// Replaces the placeholders in a target.
    pub(crate) fn fill(&self, target: &str) -> String {
        let mut pieces = target.split('$');
        let mut filled = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let end = piece.find(|letter: char| !letter.is_alphanumeric() && letter != '_');
            let (name, rest) = piece.split_at(end.unwrap_or(piece.len()));
            filled.extend([&self.0[name], rest]);
        }
        filled
    }

    fn accepts(&mut self, pattern: &str, received: &str) -> bool {
        let value: Value = serde_json::from_str(received).unwrap();
        // Judged without the product's own canonical writer, which is among the things on trial.
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        let is_canonical = serde_json::to_string(&sorted).unwrap() == received;
        is_canonical && self.fits("", &serde_json::from_str(pattern).unwrap(), &value)
    }

    fn fits(&mut self, member: &str, pattern: &Value, value: &Value) -> bool {
        match (pattern, value) {
            (Value::String(pattern), Value::String(text)) if pattern.starts_with('$') => {
                let name = &pattern[1..];
                name == "_" || self.0.entry(name.to_owned()).or_insert_with(|| text.clone()) == text
            }
            (Value::Object(patterns), Value::Object(members)) => {
                patterns.len() == members.len()
                    && patterns.iter().all(|(name, pattern)| {
                        members.get(name).is_some_and(|value| self.fits(name, pattern, value))
                    })
            }
            (Value::Array(patterns), Value::Array(items)) if patterns.len() == items.len() => {
                if UNORDERED.contains(&member) {
                    self.pairs_up(patterns, items.iter().collect())
                } else {
                    patterns.iter().zip(items).all(|(pattern, item)| self.fits("", pattern, item))
                }
            }
            _ => pattern == value,
        }
    }

    fn pairs_up(&mut self, patterns: &[Value], items: Vec<&Value>) -> bool {
        let Some((pattern, later_patterns)) = patterns.split_first() else {
            return true;
        };
        (0..items.len()).any(|index| {
            let (mut attempt, mut others) = (self.clone(), items.clone());
            let item = others.remove(index);
            let is_paired = attempt.fits("", pattern, item) && attempt.pairs_up(later_patterns, others);
            if is_paired {
                *self = attempt;
            }
            is_paired
        })
    }
}

#[test]
fn a_pattern_refuses_near_misses() {
    let pattern = r#"{"a":"$x","b":"$x","peers":[1,2]}"#;
    assert!(Bindings::default().accepts(pattern, r#"{"a":"1","b":"1","peers":[2,1]}"#));
    for received in [
        r#"{"a":"1","b":"2","peers":[1,2]}"#,
        r#"{"a":1,"b":1,"peers":[1,2]}"#,
        r#"{"a":"1","b":"1","peers":[1,1]}"#,
        r#"{"a":"1","b":"1","c":0,"peers":[1,2]}"#,
        r#"{"b":"1","a":"1","peers":[1,2]}"#,
        r#"{"a":"1", "b":"1","peers":[1,2]}"#,
    ] {
        assert!(!Bindings::default().accepts(pattern, received), "{received}");
    }
}
