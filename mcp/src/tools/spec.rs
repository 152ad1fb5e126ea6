//! How a tool is declared. One declaration gives both its schema and the check of its arguments.

use std::pin::Pin;

use rmcp::model::{JsonObject, ToolAnnotations};
use serde_json::{Value, json};

use super::Call;
use crate::answer::Outcome;

pub(crate) struct Tool {
    pub name: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    pub parameters: &'static [Parameter],
    pub effect: Effect,
    pub run: fn(Call) -> Pin<Box<dyn Future<Output = Outcome> + Send>>,
}

/// What a tool does to the world, which decides its annotations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Reads,
    /// It reads, and what it tells is told only once.
    Listens,
    /// It connects to a relay.
    Enters,
    Leaves,
    /// It changes files.
    Writes,
    /// It asks what became of a write.
    AwaitsWrite,
    /// It says something to the others.
    Tells,
    /// It takes or ends claims.
    Reserves,
    /// It adds to the team's memory.
    Records,
    /// It writes to a private directory.
    Copies,
}

pub(crate) struct Parameter {
    name: &'static str,
    kind: Kind,
    description: &'static str,
    is_required: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Text,
    OneOf(&'static [&'static str]),
    /// A lone string is taken as a list of one.
    Texts,
    Positive,
    Flag,
    /// A whole number within these bounds, both included.
    Whole(u32, u32),
}

/// Arguments that have been checked against a tool's parameters.
pub(crate) struct Arguments(JsonObject);

impl Tool {
    pub(crate) fn describe(&self) -> rmcp::model::Tool {
        let properties = self.parameters.iter().map(|parameter| (parameter.name.into(), parameter.schema()));
        let required = self.parameters.iter().filter(|parameter| parameter.is_required);
        let schema = JsonObject::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), Value::Object(properties.collect())),
            ("required".into(), required.map(|parameter| parameter.name).collect()),
            ("additionalProperties".into(), false.into()),
        ]);
        let annotations = ToolAnnotations::with_title(self.title)
            .read_only(matches!(self.effect, Effect::Reads | Effect::Listens | Effect::AwaitsWrite))
            .destructive(matches!(self.effect, Effect::Leaves | Effect::Writes))
            .idempotent(matches!(
                self.effect,
                Effect::Reads | Effect::Leaves | Effect::AwaitsWrite | Effect::Reserves | Effect::Copies
            ))
            .open_world(self.effect == Effect::Enters);
        rmcp::model::Tool::new(self.name, self.description, schema)
            .with_title(self.title)
            .annotate(annotations)
    }

    /// Says what is wrong with arguments that do not fit. A `null` counts as left out.
    pub(crate) fn check(&self, mut given: JsonObject) -> Result<Arguments, String> {
        given.retain(|_, value| !value.is_null());
        let tool = self.name;
        if let Some(unknown) =
            given.keys().find(|name| self.parameters.iter().all(|known| known.name != *name))
        {
            let names: Vec<_> = self.parameters.iter().map(|parameter| parameter.name).collect();
            let known = if names.is_empty() { "none".into() } else { names.join(", ") };
            return Err(format!("{tool} has no argument {unknown:?}; it takes {known}"));
        }
        for Parameter { name, kind, is_required, .. } in self.parameters {
            match given.get(*name) {
                None if *is_required => return Err(format!("{tool} needs {name}, {}", kind.in_words())),
                Some(value) if !kind.admits(value) => {
                    return Err(format!("{name} must be {}", kind.in_words()));
                }
                _ => {}
            }
        }
        Ok(Arguments(given))
    }
}

impl Parameter {
    pub(super) const fn required(name: &'static str, kind: Kind, description: &'static str) -> Self {
        Self { name, kind, description, is_required: true }
    }

    pub(super) const fn optional(name: &'static str, kind: Kind, description: &'static str) -> Self {
        Self { name, kind, description, is_required: false }
    }

    fn schema(&self) -> Value {
        let mut schema = match self.kind {
            Kind::Text => json!({"type": "string"}),
            Kind::Texts => json!({"type": "array", "items": {"type": "string"}}),
            Kind::OneOf(words) => json!({"type": "string", "enum": words}),
            Kind::Positive => json!({"type": "number", "exclusiveMinimum": 0}),
            Kind::Flag => json!({"type": "boolean"}),
            Kind::Whole(least, u32::MAX) => json!({"type": "integer", "minimum": least}),
            Kind::Whole(least, most) => json!({"type": "integer", "minimum": least, "maximum": most}),
        };
        schema["description"] = self.description.into();
        schema
    }
}

impl Kind {
    fn admits(self, value: &Value) -> bool {
        match self {
            Self::Text => value.is_string(),
            Self::OneOf(words) => words.iter().any(|word| value == word),
            Self::Positive => value.as_f64().is_some_and(|number| number > 0.0),
            Self::Texts => {
                value.is_string() || value.as_array().is_some_and(|items| items.iter().all(Value::is_string))
            }
            Self::Flag => value.is_boolean(),
            Self::Whole(least, most) => value.as_f64().is_some_and(|number| {
                number.fract() == 0.0 && number >= least.into() && (most == u32::MAX || number <= most.into())
            }),
        }
    }

    fn in_words(self) -> String {
        match self {
            Self::Text => "a string".into(),
            Self::Texts => "an array of strings".into(),
            Self::OneOf(words) => format!("one of {}", words.join(", ")),
            Self::Positive => "a number above 0".into(),
            Self::Flag => "true or false".into(),
            Self::Whole(least, u32::MAX) => format!("a whole number, {least} or more"),
            Self::Whole(least, most) => format!("a whole number from {least} to {most}"),
        }
    }
}

impl Arguments {
    /// Empty if it was left out.
    pub(super) fn text(&self, name: &str) -> &str {
        self.0.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    /// Absent if it was left out or is blank, which is how some models leave things out.
    pub(super) fn filled(&self, name: &str) -> Option<&str> {
        Some(self.text(name).trim()).filter(|text| !text.is_empty())
    }

    pub(super) fn texts(&self, name: &str) -> Vec<String> {
        let items = self.0.get(name).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(Value::as_str).chain(self.filled(name)).map(str::to_owned).collect()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(super) fn number(&self, name: &str) -> Option<f64> {
        self.0.get(name)?.as_f64()
    }

    pub(super) fn flag(&self, name: &str) -> Option<bool> {
        self.0.get(name)?.as_bool()
    }

    pub(super) fn whole(&self, name: &str) -> Option<usize> {
        Some(self.number(name)?.min(u32::MAX.into()) as usize)
    }
}
