//! The JSON writer. Output is minified, and object members keep their insertion order.

use std::fmt::{Display, Write};

use super::string::find_special_byte;
use crate::diagnostics::quoting::{push_escape, push_quoted};

/// Appends `text` as a JSON string, with only the escapes that JSON requires.
pub(crate) fn push_string(output: &mut String, text: &str) {
    output.reserve(text.len() + 3);
    output.push('"');
    let mut start = 0;
    loop {
        let special_index = find_special_byte(text.as_bytes(), start, b'"');
        output.push_str(&text[start..special_index]);
        let Some(&byte) = text.as_bytes().get(special_index) else { break };
        push_escape(output, char::from(byte));
        start = special_index + 1;
    }
    output.push('"');
}

/// Formats `items`, each of which is JSON text, as an array.
pub(crate) fn format_array(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut output = String::from("[");
    for (index, item) in items.into_iter().enumerate() {
        let _ = write!(output, "{}{item}", if index == 0 { "" } else { "," });
    }
    output + "]"
}

/// Formats an object whose only member has the JSON text `json` as its value.
pub(crate) fn format_member(key: &str, json: impl Display) -> String {
    JsonObject::default().insert_json(key, json).finish()
}

/// A JSON object under construction.
#[derive(Default)]
pub(crate) struct JsonObject(String);

impl JsonObject {
    #[cfg(feature = "http")]
    pub fn with_capacity(byte_count: usize) -> Self {
        Self(String::with_capacity(byte_count))
    }

    fn push_key(&mut self, key: &str) -> &mut String {
        self.0.push(if self.is_empty() { '{' } else { ',' });
        push_quoted(&mut self.0, key);
        self.0.push(':');
        &mut self.0
    }

    /// Adds a member whose value is the JSON text `json`.
    pub fn insert_json(&mut self, key: &str, json: impl Display) -> &mut Self {
        let _ = write!(self.push_key(key), "{json}");
        self
    }

    /// Adds a string member, escaped so that it is safe to display.
    pub fn insert_string(&mut self, key: &str, text: &str) -> &mut Self {
        push_quoted(self.push_key(key), text);
        self
    }

    /// Adds a member whose value is serialized by serde, which must not fail.
    #[cfg(feature = "batch")]
    pub fn insert_serialized(&mut self, key: &str, value: &impl serde::Serialize) -> &mut Self {
        self.insert_json(key, serde_json::to_string(value).as_deref().unwrap_or("null"))
    }

    /// Adds the members of `other`.
    pub fn append(&mut self, other: &Self) {
        if let Some(members) = other.0.strip_prefix('{') {
            self.0.extend([if self.is_empty() { "{" } else { "," }, members]);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the JSON text, and leaves the object empty.
    pub fn finish(&mut self) -> String {
        let closing = if self.is_empty() { "{}" } else { "}" };
        std::mem::take(&mut self.0) + closing
    }
}

impl<K: AsRef<str>, V: Display> FromIterator<(K, V)> for JsonObject {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(members: I) -> Self {
        let mut object = Self::default();
        for (key, json) in members {
            object.insert_json(key.as_ref(), json);
        }
        object
    }
}
