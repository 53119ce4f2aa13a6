//! Codec implementations for `uuid::Uuid`.

use super::string::parsed_string;
use crate::rules::Format;

parsed_string!(
    uuid::Uuid,
    Rules::NONE.with_predicates(&[&Format::Uuid]),
    |text| text.parse().ok(),
    ToString::to_string
);
