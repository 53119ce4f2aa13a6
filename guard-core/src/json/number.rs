//! Number parsing, normalization and exact decimal conversion.

use std::borrow::Cow;

use super::reader::Reader;
use crate::diagnostics::{Change, Phrase, RepairRule};

/// For each `k`, `10^-k` is at least `significand * 2^-exponent`, and less with one added to the 63-bit `significand`.
const RECIPROCAL_POWERS_OF_TEN: [(u64, u32); 28] = {
    let mut table = [(0, 0); 28];
    let mut k = 0;
    while k < table.len() as u32 {
        let power_of_five = 5u128.pow(k);
        let shift = 62 + power_of_five.next_power_of_two().ilog2();
        table[k as usize] = (((1 << shift) / power_of_five) as u64, shift + k);
        k += 1;
    }
    table
};

/// Whether `byte` is a delimiter that always terminates a number.
#[cfg_attr(not(debug_assertions), inline(always))]
fn is_number_terminator(byte: u8) -> bool {
    matches!(byte, b',' | b'}' | b']' | b' ' | b'\n')
}

impl<'a> Reader<'a> {
    /// Accumulates the digits at `pos` into `value`, wrapping beyond 19 digits. Returns the end offset and value.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scan_digits(&self, mut pos: usize, mut value: u64) -> (usize, u64) {
        loop {
            let digit = self.byte_at(pos).wrapping_sub(b'0');
            if digit > 9 {
                return (pos, value);
            }
            value = value.wrapping_mul(10).wrapping_add(u64::from(digit));
            pos += 1;
        }
    }

    /// Like `scan_digits`, but faster for eight digits or more.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scan_fraction(&self, mut pos: usize, mut value: u64) -> (usize, u64) {
        const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
        while let Some(chunk) = self.text.as_bytes().get(pos..).and_then(<[u8]>::first_chunk)
            && let digits = u64::from_le_bytes(*chunk) ^ (EACH_BYTE * 0x30)
            && (digits.wrapping_add(EACH_BYTE * 0x76) | digits) & (EACH_BYTE * 0x80) == 0
        {
            // Each step joins adjacent numbers of 1, 2 and 4 digits.
            let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
            let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
            value = value.wrapping_mul(100_000_000).wrapping_add(quads.wrapping_mul(10_000 << 32 | 1) >> 32);
            pos += 8;
        }
        self.scan_digits(pos, value)
    }

    /// Returns `(is_negative, digits_start, end, magnitude)` of a well-formed integer part.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scan_integer_part(&self) -> Option<(bool, usize, usize, u64)> {
        let is_negative = self.byte_at(self.pos) == b'-';
        let digits_start = self.pos + usize::from(is_negative);
        // A digit after a leading zero is no terminator, so the callers refuse it.
        let (end, value) = match self.byte_at(digits_start) {
            b'0' => (digits_start + 1, 0),
            digit @ b'1'..=b'9' => self.scan_digits(digits_start + 1, u64::from(digit - b'0')),
            _ => return None,
        };
        Some((is_negative, digits_start, end, value))
    }

    /// Fast path: consumes the next number if it is an integer of at most 19 digits.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn parse_plain_integer(&mut self) -> Option<i128> {
        let (is_negative, digits_start, end, value) = self.scan_integer_part()?;
        if end - digits_start > 19 || !is_number_terminator(self.byte_at(end)) {
            return None;
        }
        self.pos = end;
        Some(if is_negative { -i128::from(value) } else { i128::from(value) })
    }

    /// Fast path: consumes the next number if it has no exponent.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn parse_plain_float(&mut self) -> Option<f64> {
        const POWERS_OF_TEN: [f64; 16] =
            [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
        let (is_negative, digits_start, point, mut digits) = self.scan_integer_part()?;
        let (mut end, mut fraction_length) = (point, 0);
        if self.byte_at(point) == b'.' {
            (end, digits) = self.scan_fraction(point + 1, digits);
            fraction_length = end - point - 1;
        }
        if end == point + 1 || !is_number_terminator(self.byte_at(end)) {
            return None;
        }
        let value = if point - digits_start + fraction_length <= 15 {
            // Both operands are exact, so the one division is correctly rounded.
            digits as i64 as f64 / POWERS_OF_TEN[fraction_length & 15]
        } else {
            convert_long_decimal(self.text.as_bytes().get(digits_start..end)?, digits, fraction_length)?
        };
        self.pos = end;
        Some(if is_negative { -value } else { value })
    }

    /// Consumes the current `Number` token and returns it in JSON syntax.
    pub fn parse_number(&mut self) -> Option<Cow<'a, str>> {
        let (start, rest) = (self.pos, self.rest());
        let length = rest
            .bytes()
            .take_while(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E' | b'_'))
            .count();
        let original = &rest[..length];
        let allow_repair = self.allows(RepairRule::NumberSpelling);
        let number = normalize_number(original, allow_repair);
        if length == rest.len() {
            // The number may be truncated. Only a top-level number can end the text.
            let is_valid_prefix = || normalize_number(&format!("{original}0"), allow_repair).is_some();
            if if number.is_some() { self.depth > 0 || original.ends_with('.') } else { is_valid_prefix() } {
                self.fail_truncated();
                return None;
            }
        }
        let Some(number) = number else {
            self.fail_syntax(start..start + length, Phrase::Number.into());
            return None;
        };
        self.pos += length;
        if let Cow::Owned(normalized) = &number {
            self.diagnostics.record_repair(RepairRule::NumberSpelling, start..self.pos, || {
                Change::explicit(original.to_owned(), normalized)
            });
        }
        Some(number)
    }
}

/// Converts the unsigned decimal `text` to the nearest float. `digits` is its value without the point, if that fits.
/// Returns `None` for zero, which may be an underflow.
fn convert_long_decimal(text: &[u8], digits: u64, fraction_length: usize) -> Option<f64> {
    #[cold]
    fn parse_exactly(text: &[u8]) -> Option<f64> {
        str::from_utf8(text).ok()?.parse().ok().filter(|value| *value != 0.0)
    }
    // Up to 19 digits fit, after any leading zeros.
    let max_length = if fraction_length == 0 { 19 } else { 20 };
    if let Some(&(significand, exponent)) = RECIPROCAL_POWERS_OF_TEN.get(fraction_length)
        && (text.len() <= max_length || text[..text.len() - 19].iter().all(|byte| matches!(byte, b'0' | b'.')))
        && digits != 0
    {
        // The exact product is between `lower_bound` and two more, so it rounds as they do if they round alike.
        let shift = digits.leading_zeros();
        let lower_bound = ((u128::from(digits << shift) * u128::from(significand)) >> 64) as u64 as i64;
        if lower_bound as f64 == lower_bound.saturating_add(2) as f64 {
            return Some(lower_bound as f64 * f64::from_bits(u64::from(1023 + 64 - shift - exponent) << 52));
        }
    }
    parse_exactly(text)
}

/// Returns `text` if it is a JSON number. With `allow_repair`, also normalizes `.9`, `70.` and `4_500`.
pub(crate) fn normalize_number(text: &str, allow_repair: bool) -> Option<Cow<'_, str>> {
    if is_json_number(text.as_bytes()) {
        return Some(Cow::Borrowed(text));
    }
    let is_digit_at =
        |index: Option<usize>| index.and_then(|index| text.as_bytes().get(index)).is_some_and(u8::is_ascii_digit);
    if !allow_repair
        || !text.match_indices('_').all(|(index, _)| is_digit_at(index.checked_sub(1)) && is_digit_at(Some(index + 1)))
    {
        return None;
    }
    let mut normalized = text.replace('_', "");
    if normalized.matches('.').count() == 1 && normalized.ends_with('.') {
        normalized.pop();
    }
    let digits_start = usize::from(normalized.starts_with('-'));
    if normalized[digits_start..].starts_with('.') {
        normalized.insert(digits_start, '0');
    }
    is_json_number(normalized.as_bytes()).then_some(Cow::Owned(normalized))
}

/// Whether `number` is a multiple of 1,000 in locales that use `.` as the thousands separator.
pub(crate) fn may_have_thousands_separator(number: &str) -> bool {
    let integer_part = number.trim_start_matches('-').strip_suffix(".000");
    integer_part.is_some_and(|digits| (1..=3).contains(&digits.len()) && digits != "0")
}

fn is_json_number(text: &[u8]) -> bool {
    fn skip_digits(text: &[u8]) -> Option<&[u8]> {
        let digit_count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (digit_count > 0).then(|| &text[digit_count..])
    }
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let mut rest = unsigned.strip_prefix(b"0").or_else(|| skip_digits(unsigned));
    if let Some([b'.', fraction @ ..]) = rest {
        rest = skip_digits(fraction);
    }
    if let Some([b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..]) = rest {
        rest = skip_digits(exponent);
    }
    rest.is_some_and(<[u8]>::is_empty)
}

/// Parses a JSON number into `(is_negative, significand, exponent)`, with no trailing zeros in the
/// significand. Returns `None` if the significand overflows `u128`.
pub(crate) fn parse_exact_decimal(number: &str) -> Option<(bool, u128, i64)> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let saturated_exponent = if exponent.starts_with('-') { i32::MIN } else { i32::MAX };
    let mut power = i64::from(exponent.parse().unwrap_or(saturated_exponent));
    let (mut digits, mut pending_zeros, mut in_fraction) = (0u128, 0u32, false);
    for byte in mantissa.bytes() {
        match byte {
            b'-' => continue,
            b'.' => {
                in_fraction = true;
                continue;
            }
            b'0' => pending_zeros = pending_zeros.saturating_add(u32::from(digits > 0)),
            _ => {
                digits = digits
                    .checked_mul(10u128.checked_pow(pending_zeros.saturating_add(1))?)?
                    .checked_add(u128::from(byte - b'0'))?;
                pending_zeros = 0;
            }
        }
        power -= i64::from(in_fraction);
    }
    Some(if digits == 0 { (false, 0, 0) } else { (number.starts_with('-'), digits, power + i64::from(pending_zeros)) })
}

/// Parses a JSON number into `(is_negative, magnitude)`, if it is an integer that fits in 128 bits.
pub(crate) fn parse_exact_integer(number: &str) -> Option<(bool, u128)> {
    let (is_negative, digits, power) = parse_exact_decimal(number)?;
    Some((is_negative, digits.checked_mul(10u128.checked_pow(u32::try_from(power).ok()?)?)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostics::RepairSet;
    use crate::json::Limits;

    fn assert_matches_std(number: &str) {
        let text = format!("{number},");
        let actual = Reader::new(&text, 0, Limits::DEFAULT, RepairSet::STRICT).parse_plain_float();
        let expected: f64 = number.parse().unwrap();
        assert!(actual.map_or(expected == 0.0, |actual| actual.to_bits() == expected.to_bits()), "{number}");
    }

    #[test]
    fn rounds_floats_as_the_standard_library_does() {
        let mut state = 1u128;
        for _ in 0..300 {
            state = state.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(1);
            let digits = format!("{state:039}").split_off(10);
            for (point, end) in (0..=23).flat_map(|point| (point + 1..=24).map(move |end| (point, end))) {
                assert_matches_std(&format!("-{}.{}", digits[..point].parse().unwrap_or(0u128), &digits[point..end]));
            }
            for (zero_count, length) in (0..12).flat_map(|zero_count| (15..22).map(move |length| (zero_count, length)))
            {
                assert_matches_std(&format!("0.{}{}", "0".repeat(zero_count), &digits[..length]));
            }
            // Above 2^52, 2^51 and 2^50, these fractions are halfway between two floats, or next to halfway.
            for (exponent, fraction) in [(52, "5"), (52, "501"), (52, "499"), (51, "25"), (51, "75"), (50, "125")] {
                assert_matches_std(&format!("{}.{fraction}", (1 << exponent) + (state >> 80)));
            }
        }
        ["18446744073709551616.5", "9999999999999999999", "0.9999999999999999999", "0.0000000000000000001", "0.0"]
            .into_iter()
            .for_each(assert_matches_std);
    }
}
