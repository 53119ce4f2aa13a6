//! The supported JSON Schema drafts and their keywords.

use std::fmt;

use serde_json::Value;

use crate::rules::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Draft {
    V4,
    V7,
    V2020,
}

/// What a keyword's value contains.
#[derive(Clone, Copy, PartialEq)]
enum Operand {
    Data,
    /// A schema, or an array of schemas.
    Schemas,
    /// An object whose values are schemas.
    NamedSchemas,
}

/// The keywords that affect validation, grouped by operand, first draft and last draft.
const KEYWORDS: &[(Operand, Draft, Draft, &[&str])] = {
    use Draft::{V4, V7, V2020};
    use Operand::{Data, NamedSchemas, Schemas};
    &[
        (Data, V4, V2020, &["$ref", "type", "enum", "required", "format", "pattern", "multipleOf", "uniqueItems"]),
        (Data, V4, V2020, &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"]),
        (Data, V4, V2020, &["minItems", "maxItems", "minProperties", "maxProperties"]),
        (Data, V7, V2020, &["const"]),
        (Data, V2020, V2020, &["$dynamicRef", "dependentRequired", "minContains", "maxContains"]),
        (Schemas, V4, V2020, &["allOf", "anyOf", "oneOf", "not", "items", "additionalProperties"]),
        (Schemas, V4, V7, &["additionalItems"]),
        (Schemas, V7, V2020, &["if", "then", "else", "contains", "propertyNames"]),
        (Schemas, V2020, V2020, &["prefixItems", "unevaluatedItems", "unevaluatedProperties"]),
        (NamedSchemas, V4, V2020, &["properties", "patternProperties", "definitions", "$defs"]),
        (NamedSchemas, V4, V7, &["dependencies"]),
        (NamedSchemas, V2020, V2020, &["dependentSchemas"]),
    ]
};

impl Draft {
    /// Returns the value of `$schema`.
    pub fn get_uri(self) -> &'static str {
        match self {
            Self::V4 => "http://json-schema.org/draft-04/schema#",
            Self::V7 => "http://json-schema.org/draft-07/schema#",
            Self::V2020 => "https://json-schema.org/draft/2020-12/schema",
        }
    }

    pub fn from_uri(uri: &str) -> Option<Self> {
        let normalize = |uri: &str| uri.trim_end_matches('#').replacen("https:", "http:", 1);
        [Self::V4, Self::V7, Self::V2020].into_iter().find(|draft| normalize(draft.get_uri()) == normalize(uri))
    }

    /// Whether the `$ref` of `schema` overrides its other keywords, as it does up to draft 7.
    pub fn is_bare_reference(self, schema: &Value) -> bool {
        self < Self::V2020 && schema["$ref"].is_string()
    }

    /// Whether validators assert `format` in this draft. They do so for `date` in draft 4, which draft 3 defined.
    pub fn has_format(self, format: Format) -> bool {
        self >= match format {
            Format::Uuid => Self::V2020,
            Format::Time => Self::V7,
            _ => Self::V4,
        }
    }

    pub(super) fn get_id(self, schema: &Value) -> Option<&str> {
        schema[if self == Self::V4 { "id" } else { "$id" }].as_str()
    }

    /// Returns an error if `name` looks like a validation keyword, but this draft would ignore it.
    #[cfg(feature = "runtime-schema")]
    pub fn check_keyword(self, name: &str) -> Result<(), String> {
        fn iter_letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
        }
        let mut keywords = KEYWORDS.iter().flat_map(|(_, first, last, names)| {
            names.iter().map(move |keyword| (*keyword, (*first..=*last).contains(&self)))
        });
        match keywords.clone().find(|(keyword, _)| *keyword == name) {
            Some((_, true)) => Ok(()),
            Some(_) => Err(format!("`{name}` is not a keyword of {self}; set `$schema` to a draft that has it")),
            None => match keywords.find(|(keyword, _)| iter_letters(keyword).eq(iter_letters(name))) {
                Some((keyword, _)) => Err(format!("unknown keyword `{name}`; did you mean `{keyword}`?")),
                None => Ok(()),
            },
        }
    }
}

impl fmt::Display for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["draft 4", "draft 7", "draft 2020-12"][*self as usize])
    }
}

/// Returns the direct subschemas of `schema`, each with the keyword that contains it.
pub(crate) fn get_subschemas(schema: &Value) -> Vec<(&str, &Value)> {
    let mut subschemas = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let operand = KEYWORDS.iter().find(|(.., names)| names.contains(&keyword.as_str())).map(|group| group.0);
        let children = match (operand, value) {
            (Some(Operand::Schemas), Value::Array(items)) => items.iter().collect(),
            (Some(Operand::Schemas), _) => vec![value],
            (Some(Operand::NamedSchemas), Value::Object(members)) => members.values().collect(),
            _ => continue,
        };
        let schemas = children.into_iter().filter(|child| child.is_object() || child.is_boolean());
        subschemas.extend(schemas.map(|child| (keyword.as_str(), child)));
    }
    subschemas
}
