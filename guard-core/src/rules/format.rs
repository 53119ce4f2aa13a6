//! The string formats, as the RFCs named by JSON Schema define them.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::predicate::{Keyword, Predicate};
use crate::diagnostics::quoting::quote;
use crate::diagnostics::{Code, Description, Phrase};

/// A supported value of the JSON Schema `format` keyword.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Date,
    DateTime,
    Email,
    Hostname,
    Ipv4,
    Ipv6,
    Time,
    Uri,
    Uuid,
}

impl Format {
    pub(crate) const ALL: [Self; 9] = [
        Self::Date,
        Self::DateTime,
        Self::Email,
        Self::Hostname,
        Self::Ipv4,
        Self::Ipv6,
        Self::Time,
        Self::Uri,
        Self::Uuid,
    ];

    pub(crate) fn name(self) -> &'static str {
        ["date", "date-time", "email", "hostname", "ipv4", "ipv6", "time", "uri", "uuid"][self as usize]
    }
}

impl Predicate for Format {
    fn get_code(&self) -> Code {
        Code::Format
    }

    /// Prefers a layout to the format name, because models follow a layout more reliably.
    fn describe(&self) -> Description {
        let layout = match self {
            Self::Date => "YYYY-MM-DD",
            Self::DateTime => "YYYY-MM-DDThh:mm:ss±hh:mm",
            Self::Time => "hh:mm:ss±hh:mm",
            _ => self.name(),
        };
        Description::with_argument(Phrase::Format, layout)
    }

    fn accepts_text(&self, text: &str) -> bool {
        let bytes = text.as_bytes();
        match self {
            Self::Date => is_date(bytes),
            Self::DateTime => {
                bytes.len() > 11
                    && is_date(&bytes[..10])
                    && matches!(bytes[10], b'T' | b't')
                    && validate_time(&bytes[11..]).is_some()
            }
            Self::Email => is_email(text),
            Self::Hostname => is_hostname(bytes),
            Self::Ipv4 => text.parse::<Ipv4Addr>().is_ok(),
            Self::Ipv6 => text.parse::<Ipv6Addr>().is_ok(),
            Self::Time => validate_time(bytes).is_some(),
            Self::Uri => fluent_uri::Uri::parse(text).is_ok(),
            Self::Uuid => is_uuid(bytes),
        }
    }

    fn to_keyword(&self) -> Keyword {
        Keyword::new("format", quote(self.name()))
    }

    fn make_violation(&self, _: bool) -> Option<String> {
        Some(quote("a b"))
    }
}

/// Builds a lookup table of the ASCII letters, the digits and `extra_bytes`.
const fn make_alphanumeric_set(extra_bytes: &[u8]) -> [bool; 256] {
    let mut set = [false; 256];
    let mut byte = 0;
    while byte < 128 {
        set[byte] = (byte as u8).is_ascii_alphanumeric();
        byte += 1;
    }
    let mut index = 0;
    while index < extra_bytes.len() {
        set[extra_bytes[index] as usize] = true;
        index += 1;
    }
    set
}

fn is_subset(bytes: &[u8], set: &[bool; 256]) -> bool {
    bytes.iter().all(|&byte| set[usize::from(byte)])
}

fn parse_digits(digits: &[u8]) -> Option<i32> {
    digits.iter().try_fold(0, |value, digit| digit.is_ascii_digit().then(|| value * 10 + i32::from(digit - b'0')))
}

fn is_date(bytes: &[u8]) -> bool {
    let [year @ .., b'-', m1, m2, b'-', d1, d2] = bytes else { return false };
    let (4, Some(month), Some(day)) = (year.len(), parse_digits(&[*m1, *m2]), parse_digits(&[*d1, *d2])) else {
        return false;
    };
    let day_count = match (month, parse_digits(year)) {
        (2, Some(year)) => 28 + i32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        (4 | 6 | 9 | 11, Some(_)) => 30,
        (1..=12, Some(_)) => 31,
        _ => 0,
    };
    (1..=day_count).contains(&day)
}

fn validate_time(bytes: &[u8]) -> Option<()> {
    fn parse_minutes(hour_minute: &[u8]) -> Option<i32> {
        let [h1, h2, b':', m1, m2] = *hour_minute else { return None };
        Some(
            parse_digits(&[h1, h2]).filter(|hour| *hour < 24)? * 60
                + parse_digits(&[m1, m2]).filter(|minute| *minute < 60)?,
        )
    }
    let (hour_minute, [b':', s1, s2, rest @ ..]) = bytes.split_at_checked(5)? else { return None };
    let fraction_length =
        rest.strip_prefix(b".").map_or(0, |digits| digits.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let offset = match &rest[if fraction_length > 0 { fraction_length + 1 } else { 0 }..] {
        [b'Z' | b'z'] => 0,
        [b'+', offset @ ..] => parse_minutes(offset)?,
        [b'-', offset @ ..] => -parse_minutes(offset)?,
        _ => return None,
    };
    let is_last_minute_of_utc_day = (parse_minutes(hour_minute)? - offset).rem_euclid(1440) == 1439;
    (parse_digits(&[*s1, *s2])? < 60 + i32::from(is_last_minute_of_utc_day)).then_some(())
}

fn is_uuid(bytes: &[u8]) -> bool {
    const LAYOUT: &[u8; 36] = b"00000000-0000-0000-0000-000000000000";
    let matches_layout =
        |(byte, expected): (&u8, &u8)| if *expected == b'-' { *byte == b'-' } else { byte.is_ascii_hexdigit() };
    bytes.len() == LAYOUT.len() && bytes.iter().zip(LAYOUT).fold(true, |is_valid, pair| is_valid & matches_layout(pair))
}

fn is_hostname(bytes: &[u8]) -> bool {
    static LABEL: [bool; 256] = make_alphanumeric_set(b"-");
    let is_label = |label: &[u8]| {
        let is_reserved = label.get(2..4) == Some(b"--") && !label.starts_with(b"xn");
        (1..=63).contains(&label.len())
            && is_subset(label, &LABEL)
            && label[0] != b'-'
            && label[label.len() - 1] != b'-'
            && !is_reserved
    };
    bytes.len() <= 253 && bytes.split(|&byte| byte == b'.').all(is_label)
}

fn is_email(text: &str) -> bool {
    static ATOM: [bool; 256] = make_alphanumeric_set(b"!#$%&'*+-/=?^_`{|}~");
    let Some(index) = text.bytes().rposition(|byte| byte == b'@') else { return false };
    let (local, domain) = (&text.as_bytes()[..index], &text[index + 1..]);
    let is_local_valid = match local {
        [b'"', inner @ .., b'"'] => {
            let scan_byte = |is_escaped: bool, &byte: &u8| {
                (matches!(byte, b' '..=b'~') && (is_escaped || byte != b'"')).then_some(!is_escaped && byte == b'\\')
            };
            inner.iter().try_fold(false, scan_byte) == Some(false)
        }
        _ => local.split(|&byte| byte == b'.').all(|atom| !atom.is_empty() && is_subset(atom, &ATOM)),
    };
    let is_domain_valid = match domain.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address
            .strip_prefix("IPv6:")
            .map_or_else(|| Format::Ipv4.accepts_text(address), |ipv6| Format::Ipv6.accepts_text(ipv6)),
        None => is_hostname(domain.as_bytes()),
    };
    local.len() <= 64 && is_local_valid && is_domain_valid
}
