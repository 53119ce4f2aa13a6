//! Scans a number in natural-language text: sign, digit groups, fraction, multiplier and unit.

use super::characters::{
    Chars, get_multiplier_exponent, is_currency_symbol, is_listed, is_listed_ignore_case, is_unspaced_script,
    is_word_char,
};
use crate::json::{may_have_thousands_separator, parse_exact_decimal};

/// Sign, digits and decimal exponent, as `parse_exact_decimal` returns them.
pub(super) type DecimalValue = (bool, u128, i64);

pub(super) const CURRENCY_CODES: &str = "USD EUR GBP CNY RMB JPY HKD TWD KRW INR CHF CAD AUD SGD SEK NOK DKK Rs RM";
/// Any other upper-case suffix makes an identifier, as in `221B` or `12345AB`.
const UPPER_CASE_UNITS: &str = "V W L C F G T KB MB GB TB KG KM CM MM ML MG KW MW KWH HZ AM PM PCS LB LBS OZ";
/// Other short suffixes make an identifier, as in `12345ab`.
const SHORT_UNITS: &str = "st nd rd th x g kg mg t lb lbs oz m km cm mm nm mi ft in yd l ml cl dl cc gal s ms ns sec min h hr hrs d \
    wk mo y yr yrs yo am pm kb mb gb tb kw kwh mw wh mah ma kv v hz khz mhz ghz db pa kpa bar psi mph kph kmh rpm fps bps cal \
    kj pc pcs px pt pts ea ha sqm deg ppm usd eur gbp cny rmb kr";
/// Bounds the look-ahead, which keeps tokenization linear. No field type holds more digits.
const MAX_DIGIT_GROUPS: usize = 13;

pub(super) struct Quantity {
    /// The end of the number, multiplier included.
    pub number_end: usize,
    pub unit_end: usize,
    /// The value without the multiplier, or `None` if it is ambiguous.
    value: Option<DecimalValue>,
    pub multiplier_exponent: i64,
}

impl Quantity {
    pub fn get_value(&self) -> Option<DecimalValue> {
        let (is_negative, digits, exponent) = self.value?;
        Some((is_negative, digits, if digits == 0 { 0 } else { exponent + self.multiplier_exponent }))
    }

    /// Returns `None` if no number starts at `start`, or if it is the start of an identifier.
    pub fn scan(chars: Chars<'_>, start: usize) -> Option<Self> {
        let digits_start = start + get_sign_length(chars, start);
        let has_leading_point = chars.get(digits_start) == '.' && {
            let previous = chars.get_before(digits_start, 1);
            !is_word_char(previous) && !matches!(previous, '.' | ')' | ']' | '%' | '"')
        };
        if !chars.is_digit_at(digits_start + usize::from(has_leading_point)) {
            return None;
        }
        let mut literal = String::from(if digits_start > start { "-" } else { "" });
        let end = scan_literal(chars, digits_start, &mut literal);
        let has_currency = is_currency_symbol(chars.get_before(digits_start, 1));
        let (number_end, multiplier_exponent) = scan_multiplier(chars, end, has_currency);
        let unit = chars.take_while(number_end, is_word_char);
        let is_unit = unit.iter().all(|c| c.is_alphabetic() || matches!(c, '²' | '³'))
            && (unit.iter().any(|c| c.is_lowercase()) && is_lower_case_unit(unit)
                || is_listed(unit, UPPER_CASE_UNITS)
                || is_listed(unit, CURRENCY_CODES));
        // `3万5` is one amount, which neither part equals.
        let is_compound = number_end > end && chars.is_digit_at(number_end);
        if !unit.is_empty() && !is_unit && number_end == end {
            return None;
        }
        let number_end = match is_compound {
            true => end + chars.take_while(end, |c| c.is_ascii_digit() || get_multiplier_exponent(c).is_some()).len(),
            false => number_end,
        };
        // An integer would lose the leading zeros of `0017`. Two digits are a month or an hour.
        let is_padded = chars.get(digits_start) == '0' && chars.take_digits(digits_start).len() > 2;
        let is_ambiguous = is_compound
            || is_padded
            || may_be_two_numbers(chars, digits_start, end)
            || multiplier_exponent.is_none()
            || end - digits_start <= "123.000".len() && may_have_thousands_separator(&literal);
        Some(Self {
            number_end,
            unit_end: number_end + if is_unit { unit.len() } else { 0 },
            value: parse_exact_decimal(&literal).filter(|_| !is_ambiguous),
            multiplier_exponent: multiplier_exponent.unwrap_or_default(),
        })
    }
}

/// Distinguishes `5kg` and `5apples` from `12345ab` and the hash `1234abcd`.
fn is_lower_case_unit(unit: &[char]) -> bool {
    let is_word = unit.len() > 3 && !unit.iter().all(char::is_ascii_hexdigit);
    is_word || !unit.iter().all(char::is_ascii) || is_listed_ignore_case(unit, SHORT_UNITS)
}

/// Whether the digit groups from `start` to `end` may be fields, as in `Bob,34,180` and `25，175cm`.
fn may_be_two_numbers(chars: Chars<'_>, start: usize, end: usize) -> bool {
    let first_end = start + chars.take_digits(start).len();
    match chars.get(first_end) {
        ',' if end > first_end => chars.get_before(start, 1) == ',' && is_word_char(chars.get_before(start, 2)),
        '，' if end > first_end => is_word_char(chars.get(end)),
        _ => false,
    }
}

/// The length of the minus sign at `start`, with any currency symbol after it. After another number
/// or its unit, as in `3-5` and `3月-5月`, a dash is not a sign.
fn get_sign_length(chars: Chars<'_>, start: usize) -> usize {
    let length = match chars.get(start) {
        '-' | '–' | '负' | '負' => 1,
        '零' if chars.get(start + 1) == '下' => 2,
        _ => return 0,
    };
    let previous = chars.get_before(start, 1);
    let is_unit_char =
        |c: char| is_unspaced_script(c) && c.is_alphabetic() || is_currency_symbol(c) || matches!(c, '%' | '°' | '℃');
    let is_separator = match (chars.get(start), previous) {
        // The upper bound of `-5到-3` or `-5--3`.
        ('-' | '–', '到' | '至') => false,
        ('-' | '–', '-') => !chars.get_before(start, 2).is_ascii_digit(),
        ('-' | '–', '号' | '號' | '码' | '碼') => true,
        ('-' | '–', _) if is_unit_char(previous) => {
            let unit_length = (1..=2).take_while(|distance| is_unit_char(chars.get_before(start, *distance))).count();
            let unit_start = start - unit_length;
            // A longer unit counts only if it is repeated: `3公斤-5公斤`, but not `1月气温-5度`.
            let upper_end = start + 1 + chars.take_while(start + 1, |c| c.is_ascii_digit() || c == '.').len();
            chars.get_before(start, 2).is_ascii_digit()
                || chars.get_before(unit_start, 1).is_ascii_digit()
                    && chars.0[upper_end..].starts_with(&chars.0[unit_start..start])
        }
        ('-' | '–', _) => is_word_char(previous),
        _ => previous.is_ascii_digit(),
    };
    let letters = chars.take_while(start + length, |c| c.is_ascii_alphabetic());
    let code_length = if is_listed(letters, CURRENCY_CODES) { letters.len() } else { 0 };
    if is_separator { 0 } else { length + code_length.max(is_currency_symbol(chars.get(start + length)).into()) }
}

/// Appends the digits at `start` to `literal` in JSON syntax, and returns their end.
fn scan_literal(chars: Chars<'_>, start: usize, literal: &mut String) -> usize {
    let first_group = chars.take_digits(start);
    let first_end = start + first_group.len();
    let mut end = scan_digit_groups(chars, start, first_end);
    literal.extend(chars.0[start..end].iter().filter(|c| c.is_ascii_digit()));
    let group_separator = (end > first_end).then(|| chars.get(first_end));
    let fraction = chars.take_digits(end + 1);
    let has_fraction = match chars.get(end) {
        separator if fraction.is_empty() || Some(separator) == group_separator => false,
        '.' => true,
        ',' => is_decimal_comma(chars, start, end, fraction.len()),
        _ => false,
    };
    if has_fraction {
        literal.push('.');
        literal.extend(fraction);
        end += 1 + fraction.len();
    }
    let exponent_start = end + 1 + usize::from(matches!(chars.get(end + 1), '+' | '-'));
    let exponent_length = chars.take_digits(exponent_start).len();
    if matches!(chars.get(end), 'e' | 'E') && (1..=2).contains(&exponent_length) {
        literal.extend(&chars.0[end..exponent_start + exponent_length]);
        end = exponent_start + exponent_length;
    }
    end
}

/// The end of the groups in `1,500`, `1 500`, `1,50,000` or `1.500.000`, or `first_end` if there are none.
fn scan_digit_groups(chars: Chars<'_>, start: usize, first_end: usize) -> usize {
    let separator = chars.get(first_end);
    if !(1..=3).contains(&(first_end - start)) || chars.get(start) == '0' || !",，' _.".contains(separator) {
        return first_end;
    }
    let get_group_length =
        |index: usize| if chars.get(index) == separator { chars.take_digits(index + 1).len() } else { 0 };
    let mut end = first_end;
    // Indian grouping has up to three groups of two before the last group.
    while separator == ',' && first_end - start <= 2 && end - first_end < 9 && get_group_length(end) == 2 {
        end += 3;
    }
    let triples_start = end;
    while end - triples_start < 4 * MAX_DIGIT_GROUPS && get_group_length(end) == 3 {
        end += 4;
    }
    // A single group after a point is a fraction, unless a decimal comma follows.
    let is_fraction =
        separator == '.' && end == first_end + 4 && !(chars.get(end) == ',' && chars.take_digits(end + 1).len() == 2);
    if end == triples_start || is_fraction { first_end } else { end }
}

/// Distinguishes `12,50` from the field separator in `1,2,3`, `2024,2025` and `7,2026-03-01`.
fn is_decimal_comma(chars: Chars<'_>, start: usize, comma: usize, fraction_length: usize) -> bool {
    let end = comma + 1 + fraction_length;
    let has_further_field = chars.get_before(start, 1) == ','
        || chars.get(end) == ',' && is_word_char(chars.get(end + 1))
        || matches!(chars.get(end), '-' | '/' | ':' | '.')
            && chars.is_digit_at(end + 1)
            && !is_decimal_range(chars, end);
    !has_further_field && (fraction_length <= 3 || comma - start <= 2)
}

/// Whether the dash at `dash` is followed by a second decimal, as in `1,5-2,5`.
fn is_decimal_range(chars: Chars<'_>, dash: usize) -> bool {
    let comma = dash + 1 + chars.take_digits(dash + 1).len();
    chars.get(dash) == '-' && chars.get(comma) == ',' && chars.is_digit_at(comma + 1)
}

/// The end and the power of ten of the multiplier at `start`. The power is `None` if it is not exact.
fn scan_multiplier(chars: Chars<'_>, start: usize, has_currency: bool) -> (usize, Option<i64>) {
    const PREFIXED_UNITS: [&str; 11] =
        ["千克", "千米", "千瓦", "千卡", "千焦", "千帕", "千赫", "千伏", "千字节", "百分", "百帕"];
    let word_start = start + usize::from(chars.get(start) == ' ');
    let is_approximate = matches!(chars.get(word_start), '多' | '余' | '餘');
    let multipliers_start = word_start + usize::from(is_approximate);
    let multipliers = chars.take_while(multipliers_start, |c| get_multiplier_exponent(c).is_some());
    // After a space, a small multiplier more often starts a word, such as `百度` or `十月`.
    let has_counter_word = "元块人个件次名美欧".contains(chars.get(multipliers_start + multipliers.len()));
    let is_multiplier = !multipliers.is_empty()
        && (word_start == start || has_counter_word || multipliers.iter().any(|c| "万亿萬億".contains(*c)));
    let fraction_end = start + 1 + chars.take_digits(start + 1).len();
    // `兆` is a million or a trillion, and `3点5` is 3.5 unless it is a time.
    if chars.get(start) == '兆' {
        return (start + 1, None);
    } else if chars.get(start) == '点' && fraction_end > start + 1 && chars.get(fraction_end) != '分' {
        return (fraction_end, None);
    }
    if is_multiplier && !PREFIXED_UNITS.iter().any(|unit| chars.has_text_at(multipliers_start, unit)) {
        let exponent = multipliers.iter().filter_map(|c| get_multiplier_exponent(*c)).sum();
        return (multipliers_start + multipliers.len(), (!is_approximate).then_some(exponent));
    }
    let word = chars.take_while(word_start, is_word_char);
    let is_attached = word_start == start;
    let lower_case: String = word.iter().take(10).map(char::to_ascii_lowercase).collect();
    let exponent = match (lower_case.trim_end_matches('s'), word) {
        ("hundred", _) => Some(2),
        ("thousand", _) => Some(3),
        ("lakh", _) => Some(5),
        ("million" | "mn" | "mln" | "mio", _) => Some(6),
        ("crore", _) => Some(7),
        ("billion" | "bn", _) => Some(9),
        ("trillion", _) => Some(12),
        (_, ['k']) if is_attached || has_currency => Some(3),
        (_, ['K']) if has_currency => Some(3),
        (_, ['m' | 'M']) if has_currency => Some(6),
        (_, ['b' | 'B']) if has_currency => Some(9),
        // Either watts or, in Chinese chat, ten thousand.
        (_, ['w']) if is_attached => None,
        _ => return (start, Some(0)),
    };
    (word_start + word.len(), exponent)
}
