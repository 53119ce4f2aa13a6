//! Numeric arguments of rules.

use std::cmp::Ordering;
use std::fmt;

/// A number that is exact for every integer width.
#[derive(Clone, Copy, Debug)]
pub enum Num {
    Int {
        negative: bool,
        magnitude: u128,
    },
    Float(f64),
    /// An `f32` constant, interpreted as its shortest decimal representation: 0.1, not 0.10000000149.
    Single(f32),
}

impl Num {
    /// Builds a `Num` from three casts of one constant, whose type is unknown to the derive macro.
    pub const fn from_casts(signed: i128, unsigned: u128, float: f64) -> Self {
        if float < 0.0 && signed as f64 == float {
            Self::signed(signed)
        } else if unsigned as f64 == float {
            Self::unsigned(unsigned)
        } else {
            Self::Float(float)
        }
    }

    pub(crate) fn from_json(number: &serde_json::Number) -> Self {
        number.as_i128().map_or_else(|| Self::Float(number.as_f64().unwrap_or(f64::NAN)), Self::signed)
    }

    pub const fn signed(value: i128) -> Self {
        Self::Int { negative: value < 0, magnitude: value.unsigned_abs() }
    }

    pub const fn unsigned(magnitude: u128) -> Self {
        Self::Int { negative: false, magnitude }
    }

    pub const fn as_f64(self) -> f64 {
        match self {
            Self::Int { negative: true, magnitude } => -(magnitude as f64),
            Self::Int { magnitude, .. } => magnitude as f64,
            Self::Float(value) => value,
            Self::Single(value) => find_shortest_decimal(value),
        }
    }

    /// Replaces an `f32` constant by its decimal, correctly rounded for every exponent.
    pub(super) fn to_decimal(self) -> Self {
        if let Self::Single(_) = self { self.to_string().parse().map_or(self, Self::Float) } else { self }
    }

    /// Replaces an `f32` constant by its binary value, which is what stored fingerprints hash.
    pub(crate) fn to_binary(self) -> Self {
        if let Self::Single(value) = self { Self::from_casts(value as i128, value as u128, value.into()) } else { self }
    }

    pub const fn compare(self, other: Self) -> Ordering {
        let (left, right) = (self.as_f64(), other.as_f64());
        if left != right {
            return if left < right { Ordering::Less } else { Ordering::Greater };
        }
        // Equal as floats, so only large integers can still differ.
        let (left_magnitude, right_magnitude) = (self.magnitude(), other.magnitude());
        let order = if left_magnitude == right_magnitude {
            Ordering::Equal
        } else if left_magnitude < right_magnitude {
            Ordering::Less
        } else {
            Ordering::Greater
        };
        if left < 0.0 { order.reverse() } else { order }
    }

    const fn magnitude(self) -> u128 {
        match self {
            Self::Int { magnitude, .. } => magnitude,
            _ => self.as_f64().abs() as u128,
        }
    }
}

/// Returns the shortest decimal that rounds to `value`. Usable in constant evaluation.
const fn find_shortest_decimal(value: f32) -> f64 {
    let (mut exponent, binary) = (38i32, value as f64);
    while exponent >= -54 {
        let (mut scale, mut step_count) = (1.0, 0);
        while step_count < exponent.abs() {
            (scale, step_count) = (scale * 10.0, step_count + 1);
        }
        let decimal = if exponent < 0 { (binary * scale).round() / scale } else { (binary / scale).round() * scale };
        if decimal as f32 == value {
            return decimal;
        }
        exponent -= 1;
    }
    binary
}

impl fmt::Display for Num {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Int { negative, magnitude } => {
                if negative {
                    f.write_str("-")?;
                }
                f.write_str(itoa::Buffer::new().format(magnitude))
            }
            Self::Float(value) => f.write_str(zmij::Buffer::new().format(value).trim_end_matches(".0")),
            Self::Single(value) => f.write_str(zmij::Buffer::new().format(value).trim_end_matches(".0")),
        }
    }
}
