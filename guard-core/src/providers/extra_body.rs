//! Merges the user's extra fields into a request body, as a JSON merge patch (RFC 7386) that keeps the order of keys.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::json::JsonObject;

/// Fields that carry the conversation or determine how the response is read.
pub(super) const RESERVED_KEYS: [&str; 7] =
    ["messages", "input", "contents", "system", "systemInstruction", "system_instruction", "stream"];

/// The members of an object, in order and unparsed.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// Objects are merged, null removes a field, and any other value replaces it.
pub(super) fn merge_patch(json: &str, patch: &Map<String, Value>) -> String {
    let members = serde_json::from_str(json).map_or(Vec::new(), |Members(members)| members);
    let added_keys = patch.keys().filter(|key| members.iter().all(|(other, _)| other != *key));
    let mut merged = JsonObject::with_capacity(json.len());
    for (key, json) in members.iter().map(|(key, json)| (key, json.get())).chain(added_keys.map(|key| (key, "null"))) {
        match patch.get(key) {
            None => merged.insert_json(key, json),
            Some(Value::Null) => continue,
            Some(Value::Object(patch)) => merged.insert_json(key, merge_patch(json, patch)),
            Some(value) => merged.insert_json(key, value),
        };
    }
    merged.finish()
}
