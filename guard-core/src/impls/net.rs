//! Codec implementations for IP addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::string::parsed_string;
use crate::diagnostics::{Code, Description, Phrase};
use crate::rules::{Format, Keyword, Predicate};

/// Either `format: ipv4` or `format: ipv6`.
#[derive(Debug)]
struct IpAddress;

impl Predicate for IpAddress {
    fn get_code(&self) -> Code {
        Code::Format
    }

    fn describe(&self) -> Description {
        Description::with_argument(Phrase::Format, "ipv4|ipv6")
    }

    fn accepts_text(&self, text: &str) -> bool {
        text.parse::<IpAddr>().is_ok()
    }

    fn to_keyword(&self) -> Keyword {
        Keyword::new("anyOf", r#"[{"format":"ipv4"},{"format":"ipv6"}]"#.into())
    }

    fn make_violation(&self, is_integer: bool) -> Option<String> {
        Format::Ipv4.make_violation(is_integer)
    }
}

parsed_string!(IpAddr, Rules::NONE.with_predicates(&[&IpAddress]), |text| text.parse().ok(), ToString::to_string);
parsed_string!(Ipv4Addr, Rules::NONE.with_predicates(&[&Format::Ipv4]), |text| text.parse().ok(), ToString::to_string);
parsed_string!(Ipv6Addr, Rules::NONE.with_predicates(&[&Format::Ipv6]), |text| text.parse().ok(), ToString::to_string);
