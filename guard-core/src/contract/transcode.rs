//! Recovers JSON text from a serde deserializer.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use crate::diagnostics::quoting::quote;

/// The newtype name for which serde_json supplies a value's text. Other deserializers ignore it.
const RAW_VALUE_NAME: &str = "$serde_json::private::RawValue";

/// Returns the JSON text of the next value. Borrowed text is the deserializer's input. Owned text may have been
/// serialized from a `Value`, whose floats are already rounded.
pub(super) fn read_json_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Cow<'de, str>, D::Error> {
    deserializer.deserialize_newtype_struct(RAW_VALUE_NAME, JsonTextVisitor)
}

struct JsonTextVisitor;

impl<'de> Visitor<'de> for JsonTextVisitor {
    type Value = Cow<'de, str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        #[derive(serde::Deserialize)]
        #[serde(transparent)]
        struct RawText<'a>(#[serde(borrow)] Cow<'a, str>);

        let mut json = String::from('{');
        match entries.next_key::<String>()? {
            Some(key) if key == RAW_VALUE_NAME => return Ok(entries.next_value::<RawText<'de>>()?.0),
            // A deserializer without newtype support passes the value itself.
            first_key => JsonTranscoder(&mut json).write_members(first_key, entries)?,
        }
        Ok(json.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        self.visit_newtype_struct(de::value::SeqAccessDeserializer::new(items))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(quote(text).into())
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        let mut json = String::new();
        JsonTranscoder(&mut json).deserialize(deserializer).map(|()| json.into())
    }
}

/// Transcodes a deserializer's value to JSON text. Unlike a `Value`, it preserves duplicate keys.
struct JsonTranscoder<'o>(&'o mut String);

impl JsonTranscoder<'_> {
    fn write<E>(self, json: impl ToString) -> Result<(), E> {
        self.0.push_str(&json.to_string());
        Ok(())
    }

    fn close<E>(self, bracket: char) -> Result<(), E> {
        self.0.truncate(self.0.trim_end_matches(',').len());
        self.write(bracket)
    }

    fn write_members<'de, A: MapAccess<'de>>(self, mut key: Option<String>, mut members: A) -> Result<(), A::Error> {
        while let Some(name) = key {
            self.0.extend([quote(&name).as_str(), ":"]);
            members.next_value_seed(JsonTranscoder(self.0))?;
            self.0.push(',');
            key = members.next_key()?;
        }
        self.close('}')
    }
}

impl<'de> DeserializeSeed<'de> for JsonTranscoder<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_with_display {
    ($($method:ident $ty:ty),*) => {$(
        fn $method<E>(self, value: $ty) -> Result<(), E> {
            self.write(value)
        }
    )*};
}

impl<'de> Visitor<'de> for JsonTranscoder<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    visit_with_display!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_i128 i128, visit_u128 u128);

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.write(format!("{value:?}"))
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.write(quote(text))
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.write("null")
    }

    fn visit_none<E>(self) -> Result<(), E> {
        self.write("null")
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.deserialize(deserializer)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.push('[');
        while items.next_element_seed(JsonTranscoder(self.0))?.is_some() {
            self.0.push(',');
        }
        self.close(']')
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        self.0.push('{');
        self.write_members(members.next_key()?, members)
    }
}
