//! The values that a plan decodes to: `serde_json::Value`, and one that keeps the order of its keys.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::codec::{Encode, Encoder, Validate};
use crate::rules::Rules;

pub(crate) trait JsonTree: Validate + Default {
    fn from_scalar(value: Value) -> Self;
    fn from_items(items: Vec<Self>) -> Self;
    /// Builds an object from `members`, whose keys are distinct.
    fn from_members(members: Vec<(String, Self)>) -> Self;
    fn as_text(&self) -> Option<&str>;
    fn to_value(&self) -> Cow<'_, Value>;
}

impl JsonTree for Value {
    #[inline]
    fn from_scalar(value: Value) -> Self {
        value
    }

    fn from_items(items: Vec<Self>) -> Self {
        Self::Array(items)
    }

    #[inline]
    fn from_members(members: Vec<(String, Self)>) -> Self {
        // Building a B-tree at once is faster than inserting, except for a few members.
        if members.len() > 3 {
            return Self::Object(Map::from_iter(members));
        }
        let mut map = Map::new();
        members.into_iter().for_each(|(key, value)| _ = map.insert(key, value));
        Self::Object(map)
    }

    fn as_text(&self) -> Option<&str> {
        self.as_str()
    }

    fn to_value(&self) -> Cow<'_, Value> {
        Cow::Borrowed(self)
    }
}

/// A JSON value whose object members are in source order.
#[derive(Clone)]
pub(crate) enum OrderedJson {
    Scalar(Value),
    Array(Vec<Self>),
    Object(Vec<(String, Self)>),
}

impl Default for OrderedJson {
    fn default() -> Self {
        Self::Scalar(Value::Null)
    }
}

impl JsonTree for OrderedJson {
    fn from_scalar(value: Value) -> Self {
        Self::Scalar(value)
    }

    fn from_items(items: Vec<Self>) -> Self {
        Self::Array(items)
    }

    fn from_members(members: Vec<(String, Self)>) -> Self {
        Self::Object(members)
    }

    fn as_text(&self) -> Option<&str> {
        if let Self::Scalar(value) = self { value.as_str() } else { None }
    }

    fn to_value(&self) -> Cow<'_, Value> {
        let convert = |child: &Self| child.to_value().into_owned();
        match self {
            Self::Scalar(value) => Cow::Borrowed(value),
            Self::Array(items) => Cow::Owned(items.iter().map(convert).collect()),
            Self::Object(members) => {
                Cow::Owned(members.iter().map(|(key, value)| (key.clone(), convert(value))).collect())
            }
        }
    }
}

impl Encode for OrderedJson {
    fn encode(&self, encoder: &mut Encoder) {
        match self {
            Self::Array(items) if !encoder.is_canonical => {
                encoder.open('[');
                items.iter().for_each(|item| encoder.write_item(item, &Rules::NONE));
                encoder.close(']');
            }
            Self::Object(members) if !encoder.is_canonical => {
                encoder.open('{');
                for (key, value) in members {
                    encoder.write_string(key);
                    encoder.write_raw(":");
                    encoder.write_item(value, &Rules::NONE);
                }
                encoder.close('}');
            }
            _ => self.to_value().encode(encoder),
        }
    }
}

impl Validate for OrderedJson {}
