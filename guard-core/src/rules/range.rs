//! `range`: the bounds of a number.

use std::cmp::Ordering;

use super::number::Num;
use crate::diagnostics::{Description, Phrase};

/// A lower or upper bound of a numeric range.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub value: Num,
    pub exclusive: bool,
}

impl Bound {
    pub const fn closed(value: Num) -> Self {
        Self { value, exclusive: false }
    }

    /// Whether a value whose ordering relative to the bound is `order` satisfies it. `side` is `Greater`
    /// for a lower bound and `Less` for an upper bound.
    pub const fn accepts(self, order: Ordering, side: Ordering) -> bool {
        order as i8 == side as i8 || order.is_eq() && !self.exclusive
    }

    /// Returns the first accepted integer in `direction` (1 ascending, -1 descending), saturated to `i128`.
    pub(crate) const fn to_inclusive_integer(self, direction: i128) -> i128 {
        let truncated = match self.value {
            Num::Int { negative: true, magnitude } => 0i128.saturating_sub_unsigned(magnitude),
            Num::Int { magnitude, .. } => 0i128.saturating_add_unsigned(magnitude),
            value => value.as_f64() as i128,
        };
        let side = if direction > 0 { Ordering::Greater } else { Ordering::Less };
        if self.accepts(Num::signed(truncated).compare(self.value), side) {
            truncated
        } else {
            truncated.saturating_add(direction)
        }
    }

    pub(super) const fn is_closed_float(self) -> bool {
        !self.exclusive && Num::Float(self.value.as_f64()).compare(self.value).is_eq()
    }

    /// Whether a number satisfies both this lower bound and `upper`.
    pub(crate) const fn is_satisfiable_with(self, upper: Self, is_integer: bool) -> bool {
        let order = self.value.compare(upper.value);
        let has_no_integer = is_integer && self.to_inclusive_integer(1) > upper.to_inclusive_integer(-1);
        !has_no_integer && (order.is_lt() || order.is_eq() && !self.exclusive && !upper.exclusive)
    }

    /// Returns the stricter of two bounds that accept values on `side`.
    pub(crate) fn select_stricter(first: Option<Self>, second: Option<Self>, side: Ordering) -> Option<Self> {
        match (first, second) {
            (Some(first), Some(second)) => {
                Some(if first.accepts(second.value.compare(first.value), side) { second } else { first })
            }
            _ => first.or(second),
        }
    }
}

pub(crate) fn describe_range(lower: Option<Bound>, upper: Option<Bound>) -> Description {
    let describe_bound = |bound: Option<Bound>, open, closed| {
        bound.map_or_else(Description::default, |bound| {
            Description::with_argument(if bound.exclusive { open } else { closed }, bound.value.to_string())
        })
    };
    match (lower, upper) {
        (Some(low), Some(high)) if !low.exclusive && !high.exclusive => {
            Description::with_arguments(Phrase::Between, low.value.to_string(), high.value.to_string())
        }
        _ => describe_bound(lower, Phrase::Above, Phrase::AtLeast).and(describe_bound(
            upper,
            Phrase::Below,
            Phrase::AtMost,
        )),
    }
}
