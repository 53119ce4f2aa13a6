//! Codec implementations for `url::Url`.

use super::string::parsed_string;
use crate::rules::Format;

parsed_string!(url::Url, Rules::NONE.with_predicates(&[&Format::Uri]), |text| text.parse().ok(), ToString::to_string);
