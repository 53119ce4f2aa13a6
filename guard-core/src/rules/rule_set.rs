//! All the rules on one value.

use std::cmp::Ordering;

use super::fact::{Bounds, FactSource};
use super::length::{Unit, describe_length};
use super::literal::Literal;
use super::number::Num;
use super::predicate::Predicate;
use super::range::{Bound, describe_range};
use crate::diagnostics::{Code, Description};

/// Receives each violation: its code, the expected description, and the actual one (`None` for the value itself).
pub(crate) type ViolationCallback<'a> = &'a mut dyn FnMut(Code, Description, Option<Description>);

/// Declares `Rules`. Outside this file it can be built only with its setters, which update the fast path.
macro_rules! define_rules {
    ($($(#[$doc:meta])* $field:ident, $setter:ident: $ty:ty = $default:expr;)*) => {
        /// The rules on one value. The derive macro emits them as a constant.
        #[derive(Clone, Copy, Debug)]
        pub struct Rules {
            $($(#[$doc])* pub $field: $ty,)*
            fast_path: FastPathBounds,
        }

        impl Rules {
            pub const NONE: Self = Self { $($field: $default,)* fast_path: FastPathBounds::UNBOUNDED };

            $(#[must_use]
            pub const fn $setter(mut self, $field: $ty) -> Self {
                self.$field = $field;
                self.fast_path = FastPathBounds::new(&self);
                self
            })*
        }
    };
}

define_rules! {
    lower, with_lower: Option<Bound> = None;
    upper, with_upper: Option<Bound> = None;
    min_length, with_min_length: usize = 0;
    max_length, with_max_length: usize = usize::MAX;
    unique, with_unique: bool = false;
    values, with_values: &'static [Literal] = &[];
    predicates, with_predicates: &'static [&'static dyn Predicate] = &[];
    each, with_each: &'static Option<Rules> = &None;
    warn, with_warn: &'static Option<Rules> = &None;
    facts, with_facts: &'static [FactSource] = &[];
    sensitive, with_sensitive: bool = false;
    /// Pairs of an input literal and its replacement JSON.
    repairs, with_repairs: &'static [(Literal, &'static str)] = &[];
    repair_with, with_repair_function: Option<fn(&str) -> Option<String>> = None;
    /// Functions that each return an example as JSON.
    examples, with_examples: &'static [fn() -> String] = &[];
}

/// Inclusive ranges in which a value is valid. A value outside them takes the slow path.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FastPathBounds {
    pub integers: (i128, i128),
    pub floats: (f64, f64),
    /// The range of a string's length in bytes.
    pub bytes: (usize, usize),
    /// Whether a hook must run before or after the type's own decoder.
    pub has_hooks: bool,
}

impl FastPathBounds {
    const UNBOUNDED: Self = Self {
        integers: (i128::MIN, i128::MAX),
        floats: (f64::MIN, f64::MAX),
        bytes: (0, usize::MAX),
        has_hooks: false,
    };

    const fn new(rules: &Rules) -> Self {
        let mut bounds = Self::UNBOUNDED;
        if let Some(lower) = rules.lower {
            bounds.integers.0 = lower.to_inclusive_integer(1);
            bounds.floats.0 =
                if lower.is_closed_float() { lower.value.as_f64() } else { lower.value.as_f64().next_up() };
        }
        if let Some(upper) = rules.upper {
            bounds.integers.1 = upper.to_inclusive_integer(-1);
            bounds.floats.1 =
                if upper.is_closed_float() { upper.value.as_f64() } else { upper.value.as_f64().next_down() };
        }
        // A character takes one to four bytes.
        bounds.bytes = (rules.min_length.saturating_mul(4).saturating_sub(3), rules.max_length);
        if !rules.predicates.is_empty() || !rules.values.is_empty() {
            (bounds.integers, bounds.floats, bounds.bytes) = ((1, 0), (1.0, 0.0), (1, 0));
        }
        bounds.has_hooks = rules.sensitive
            || rules.warn.is_some()
            || !rules.facts.is_empty()
            || !rules.repairs.is_empty()
            || rules.repair_with.is_some();
        bounds
    }
}

impl Rules {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn fast_path(&self) -> &FastPathBounds {
        &self.fast_path
    }

    pub(crate) fn from_bounds(bounds: &Bounds) -> Self {
        Self::NONE
            .with_lower(bounds.lower)
            .with_upper(bounds.upper)
            .with_min_length(bounds.min_length)
            .with_max_length(bounds.max_length)
    }

    /// The rules on the items of a collection.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn item_rules(&self) -> &Self {
        self.each.as_ref().unwrap_or(&Self::NONE)
    }

    pub(crate) fn find_length_violation(&self, length: usize, unit: Unit, report: ViolationCallback<'_>) {
        if length < self.min_length || length > self.max_length {
            report(
                Code::Length,
                describe_length(self.min_length, self.max_length, unit),
                Some(describe_length(length, length, unit)),
            );
        }
    }

    #[inline]
    pub(crate) fn find_text_violations(
        &self,
        text: &str,
        may_name_nearest: impl Fn() -> bool,
        report: ViolationCallback<'_>,
    ) {
        if text.len() > self.max_length || text.len().div_ceil(4) < self.min_length {
            self.find_length_violation(text.chars().count(), Unit::Chars, report);
        }
        for predicate in self.predicates.iter().filter(|predicate| !predicate.accepts_text(text)) {
            report(predicate.get_code(), predicate.describe(), None);
        }
        if !self.values.is_empty() && !self.allowed_strings().any(|value| value == text) {
            let values: Vec<_> = self.values.iter().map(|value| value.to_json()).collect();
            report(
                Code::Enum,
                if may_name_nearest() { Description::nearest_of(&values, text) } else { Description::one_of(values) },
                None,
            );
        }
    }

    /// Reports the violations of `number`, which is JSON text. `compare` orders it against another number.
    pub(crate) fn find_number_violations(
        &self,
        number: &str,
        compare: &dyn Fn(Num) -> Ordering,
        report: ViolationCallback<'_>,
    ) {
        let satisfies_bound = |bound: Option<Bound>, side| {
            bound.is_none_or(|bound| bound.accepts(compare(bound.value.to_decimal()), side))
        };
        if !satisfies_bound(self.lower, Ordering::Greater) || !satisfies_bound(self.upper, Ordering::Less) {
            report(Code::Range, describe_range(self.lower, self.upper), None);
        }
        for predicate in self.predicates.iter().filter(|predicate| !predicate.accepts_number(number)) {
            report(predicate.get_code(), predicate.describe(), None);
        }
        let is_equal = |value: &Literal| matches!(value, Literal::Number(allowed) if compare(*allowed).is_eq());
        if !self.values.is_empty() && !self.values.iter().any(is_equal) {
            report(Code::Enum, self.describe_values(), None);
        }
    }

    /// Whether `enum(..)` is the only rule on a number, and contains `value`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn is_enum_integer(&self, value: i128) -> bool {
        let is_equal = |allowed: &Literal| match allowed {
            Literal::Number(Num::Int { negative, magnitude }) => {
                (*negative, *magnitude) == (value < 0, value.unsigned_abs())
            }
            _ => false,
        };
        self.lower.is_none() && self.upper.is_none() && self.predicates.is_empty() && self.values.iter().any(is_equal)
    }

    /// The strings of `enum(..)`.
    pub(crate) fn allowed_strings(&self) -> impl Iterator<Item = &'static str> + Clone + use<> {
        self.values.iter().filter_map(|value| if let Literal::Text(text) = value { Some(*text) } else { None })
    }

    pub(crate) fn describe_values(&self) -> Description {
        Description::one_of(self.values.iter().map(|value| value.to_json()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fast_path_excludes_exclusive_bounds() {
        let rules = Rules::NONE
            .with_lower(Some(Bound { value: Num::signed(0), exclusive: true }))
            .with_upper(Some(Bound::closed(Num::Float(2.5))));
        assert_eq!(rules.fast_path().integers, (1, 2));
        assert_eq!(rules.fast_path().floats, (0f64.next_up(), 2.5));
    }

    #[test]
    fn length_counts_characters() {
        let rules = Rules::NONE.with_min_length(2).with_max_length(3);
        for (text, expected) in [("🌊", vec![Code::Length]), ("潮汐表", vec![]), ("abcd", vec![Code::Length])] {
            let mut codes = Vec::new();
            rules.find_text_violations(text, || true, &mut |code, _, _| codes.push(code));
            assert_eq!(codes, expected, "{text}");
        }
    }
}
