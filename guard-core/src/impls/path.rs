//! Codec implementations for `PathBuf`, which takes the rules of a string.

use std::path::PathBuf;

use crate::codec::kind::{Ready, Text};
use crate::codec::{Decode, Decoder, Describe, Describer, Encode, Encoder, Validate, Validator};
use crate::diagnostics::Description;
use crate::rules::Rules;
use crate::schema::SchemaNode;

impl Encode for PathBuf {
    fn encode(&self, encoder: &mut Encoder) {
        match self.to_str() {
            Some(text) => encoder.write_string(text),
            // A path that is not UTF-8 has no JSON form, which the round-trip check reports.
            None => {
                encoder.require_round_trip_check();
                encoder.write_raw("{}");
            }
        }
    }
}

impl Validate for PathBuf {
    fn validate_rules(&self, validator: &mut Validator<'_, '_>, rules: &Rules) -> bool {
        validator.validate_text(&self.to_string_lossy(), rules)
    }
}

impl Decode for PathBuf {
    fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
        String::decode(decoder, rules).map(Self::from)
    }

    fn describe_expected(rules: &Rules) -> Description {
        String::describe_expected(rules)
    }
}

impl Describe for PathBuf {
    type Kind = Text;
    type Context = Ready;

    fn describe_schema(describer: &mut Describer<'_>) -> SchemaNode {
        String::describe_schema(describer)
    }
}
