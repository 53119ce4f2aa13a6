//! `multiple_of`: divisibility in exact decimal arithmetic.

use super::number::Num;
use super::predicate::{Keyword, Predicate};
use crate::diagnostics::{Code, Description, Phrase};
use crate::json::parse_exact_decimal;

#[derive(Debug)]
pub struct MultipleOf(pub Num);

impl Predicate for MultipleOf {
    fn get_code(&self) -> Code {
        Code::MultipleOf
    }

    fn describe(&self) -> Description {
        Description::with_argument(Phrase::MultipleOf, self.0.to_string())
    }

    fn accepts_number(&self, number: &str) -> bool {
        is_multiple(number, &self.0.to_string())
    }

    fn to_keyword(&self) -> Keyword {
        Keyword {
            fingerprint_json: Some(self.0.to_binary().to_string()),
            ..Keyword::new("multipleOf", self.0.to_string())
        }
    }

    fn make_violation(&self, is_integer: bool) -> Option<String> {
        let number = Num::Float(if is_integer { 1.0 } else { self.0.as_f64() * 1.5 }).to_string();
        // Every integer is a multiple of 1, 0.5 and so on.
        (!self.accepts_number(&number)).then_some(number)
    }
}

/// Tests divisibility in decimal, not binary, so that 0.3 is a multiple of 0.1.
fn is_multiple(value: &str, step: &str) -> bool {
    let (Some((_, digits, exponent)), Some((_, mut divisor, step_exponent))) =
        (parse_exact_decimal(value), parse_exact_decimal(step))
    else {
        return false;
    };
    // Each excess power of ten cancels one factor of 2 and one of 5 in `divisor`.
    for _ in 0..(exponent - step_exponent).min(128) {
        for prime in [2, 5] {
            if divisor % prime == 0 {
                divisor /= prime;
            }
        }
    }
    digits == 0 || exponent >= step_exponent && digits.is_multiple_of(divisor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn divides_in_decimal() {
        for (value, step, expected) in [
            ("0.3", "0.1", true),
            ("0.35", "0.1", false),
            ("1e308", "0.5", true),
            ("0", "7", true),
            ("-21", "7", true),
            ("1e308", "0.3", false),
        ] {
            assert_eq!(is_multiple(value, step), expected, "{value} / {step}");
        }
    }
}
