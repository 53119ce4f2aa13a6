//! Codec implementations for the date and time types of `chrono` 0.4.

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, Utc};

use super::civil;
use super::string::parsed_string;
use crate::rules::Format;

parsed_string!(NaiveDate, Rules::NONE.with_predicates(&[&Format::Date]), |text| text.parse().ok(), ToString::to_string);
parsed_string!(NaiveTime, civil::TIME, |text| text.parse().ok(), ToString::to_string);
parsed_string!(NaiveDateTime, civil::DATE_TIME, |text| text.parse().ok(), |value| format!(
    "{}T{}",
    value.date(),
    value.time()
));
parsed_string!(
    DateTime<FixedOffset>,
    Rules::NONE.with_predicates(&[&Format::DateTime]),
    |text| DateTime::parse_from_rfc3339(text).ok(),
    DateTime::to_rfc3339
);
parsed_string!(
    DateTime<Utc>,
    Rules::NONE.with_predicates(&[&Format::DateTime]),
    |text| Some(DateTime::parse_from_rfc3339(text).ok()?.to_utc()),
    |value| value.to_rfc3339_opts(SecondsFormat::AutoSi, true)
);
