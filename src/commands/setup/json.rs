//! JSON that keeps its members in order, so that a user's settings stay as they arranged them.
//!
//! serde_json's `preserve_order` would do that for the whole program, whose wire needs sorted members.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{MapAccess, Visitor},
};
use serde_json::Value;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Json {
    Object(Object),
    Array(Vec<Json>),
    Plain(Value),
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Object(pub Vec<(String, Json)>);

impl Json {
    pub(super) fn object<const N: usize>(members: [(&str, Self); N]) -> Self {
        Self::Object(Object(members.map(|(name, value)| (name.to_owned(), value)).into()))
    }

    /// An object's member. Of two with one name, the last counts.
    pub(super) fn member(&mut self, name: &str) -> Option<&mut Self> {
        let Self::Object(Object(members)) = self else { return None };
        members.iter_mut().rfind(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// An object's member, which is added at the end if it is missing.
    pub(super) fn member_or(&mut self, name: &str, default: Self) -> Option<&mut Self> {
        if self.member(name).is_none()
            && let Self::Object(Object(members)) = self
        {
            members.push((name.to_owned(), default));
        }
        self.member(name)
    }

    pub(super) fn items(&mut self) -> Option<&mut Vec<Self>> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Object {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
