//! Converts the keywords that constrain one value to rules.

use std::cmp::Ordering;

use serde_json::Value;

use crate::rules::multiple_of::MultipleOf;
use crate::rules::{Bound, Format, Num, Rules};

fn get_number(schema: &Value, keyword: &str) -> Option<Num> {
    schema[keyword].as_number().map(Num::from_json)
}

pub(crate) fn import_bounds(schema: &Value) -> Rules {
    let get_bound = |inclusive_keyword: &str, exclusive_keyword: &str, side| {
        // In draft 4, the exclusive keyword is a flag on the inclusive one.
        let exclusive = schema[exclusive_keyword] == true;
        Bound::select_stricter(
            get_number(schema, inclusive_keyword).map(|value| Bound { value, exclusive }),
            get_number(schema, exclusive_keyword).map(|value| Bound { value, exclusive: true }),
            side,
        )
    };
    Rules::NONE.with_lower(get_bound("minimum", "exclusiveMinimum", Ordering::Greater)).with_upper(get_bound(
        "maximum",
        "exclusiveMaximum",
        Ordering::Less,
    ))
}

/// Imports the pair of keywords that end in `suffix`: `Length`, `Items` or `Properties`.
pub(crate) fn import_length(schema: &Value, suffix: &str) -> Rules {
    let get_limit = |prefix: &str| schema[format!("{prefix}{suffix}")].as_f64().map(|limit| limit as usize);
    Rules::NONE
        .with_min_length(get_limit("min").unwrap_or(0))
        .with_max_length(get_limit("max").unwrap_or(usize::MAX))
        .with_unique(suffix == "Items" && schema["uniqueItems"] == true)
}

pub(crate) fn import_multiple_of(schema: &Value) -> Option<MultipleOf> {
    get_number(schema, "multipleOf").filter(|divisor| divisor.as_f64() > 0.0).map(MultipleOf)
}

pub(crate) fn import_format(schema: &Value) -> Option<Format> {
    Format::ALL.into_iter().find(|format| schema["format"] == format.name())
}

/// Returns the range of the Rust integer type that schemars names in `format`.
pub(crate) fn import_integer_limits(schema: &Value) -> (Num, Num) {
    let (min, max) = match schema["format"].as_str() {
        Some("int32") => (i32::MIN.into(), i32::MAX.into()),
        Some("uint32") => (0, u32::MAX.into()),
        Some("int64" | "int") => (i64::MIN.into(), i64::MAX.into()),
        _ => (i64::MIN.into(), u64::MAX.into()),
    };
    (Num::signed(min), Num::signed(max))
}
