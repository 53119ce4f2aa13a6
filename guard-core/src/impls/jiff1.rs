//! Codec implementations for the date and time types of `jiff`.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};

use super::civil;
use super::string::parsed_string;
use crate::rules::Format;

parsed_string!(Date, Rules::NONE.with_predicates(&[&Format::Date]), |text| text.parse().ok(), ToString::to_string);
parsed_string!(Time, civil::TIME, |text| text.parse().ok(), ToString::to_string);
parsed_string!(DateTime, civil::DATE_TIME, |text| text.parse().ok(), ToString::to_string);
parsed_string!(
    Timestamp,
    Rules::NONE.with_predicates(&[&Format::DateTime]),
    |text| text.parse().ok(),
    ToString::to_string
);
