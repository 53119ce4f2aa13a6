//! Codec implementations for the date and time types of `time` 0.3.

use time::format_description::well_known::{Iso8601, Rfc3339};
use time::{Date, OffsetDateTime, PrimitiveDateTime, Time};

use super::civil;
use super::string::parsed_string;
use crate::rules::Format;

fn format_time(time: &Time) -> String {
    let (hour, minute, second, nanosecond) = time.as_hms_nano();
    let fraction = format!(".{nanosecond:09}");
    format!("{hour:02}:{minute:02}:{second:02}{}", fraction.trim_end_matches('0').trim_end_matches('.'))
}

/// Parses text that matches `civil::TIME`. The ISO 8601 parser of `time` rounds the fraction through a float.
fn parse_time(text: &str) -> Option<Time> {
    Some(OffsetDateTime::parse(&format!("2000-01-01T{text}Z"), &Rfc3339).ok()?.time())
}

fn parse_date(text: &str) -> Option<Date> {
    Date::parse(text, &Iso8601::DATE).ok()
}

parsed_string!(Date, Rules::NONE.with_predicates(&[&Format::Date]), parse_date, ToString::to_string);
parsed_string!(Time, civil::TIME, parse_time, format_time);
parsed_string!(
    PrimitiveDateTime,
    civil::DATE_TIME,
    |text| text.split_once('T').and_then(|(date, time)| Some(parse_date(date)?.with_time(parse_time(time)?))),
    |value| format!("{}T{}", value.date(), format_time(&value.time()))
);
parsed_string!(
    OffsetDateTime,
    Rules::NONE.with_predicates(&[&Format::DateTime]),
    |text| OffsetDateTime::parse(text, &Rfc3339).ok(),
    // A value outside RFC 3339 gives an empty string, which fails validation.
    |value| value.format(&Rfc3339).unwrap_or_default()
);
