//! The constraints of a schema node, merged across its rule layers.

use std::cmp::Ordering;
use std::collections::HashSet;

use super::node::{RuleLayer, SchemaKind, SchemaNode};
use crate::diagnostics::quoting::escape_controls;
use crate::diagnostics::{Description, Phrase};
use crate::rules::{Bound, Num, Predicate, Unit, describe_length, describe_range};

/// One constraint of a node, after merging the rules from every level of the type.
#[derive(Clone, Copy)]
pub(crate) enum Constraint<'s> {
    Range(Option<Bound>, Option<Bound>),
    Length(usize, usize, Unit),
    Predicate(&'s dyn Predicate),
    Unique,
    /// A keyword of an imported schema, as a JSON object.
    Other(&'s str),
}

impl Constraint<'_> {
    pub fn describe(self) -> Description {
        match self {
            Self::Range(lower, upper) => describe_range(lower, upper),
            Self::Length(min, max, unit) => describe_length(min, max, unit),
            Self::Predicate(predicate) => predicate.describe(),
            Self::Other(json) => Description::with_argument(Phrase::Keyword, escape_controls(json).into_owned()),
            Self::Unique => Phrase::Unique.into(),
        }
    }
}

impl SchemaNode {
    /// Whether the bounds on the node's number or length exclude every value.
    pub(crate) fn has_empty_range(&self) -> bool {
        self.constraints(&self.kind, true).into_iter().any(|constraint| match constraint {
            Constraint::Range(Some(lower), Some(upper)) => {
                !lower.is_satisfiable_with(upper, matches!(self.kind, SchemaKind::Number { integer: true, .. }))
            }
            Constraint::Length(min, max, _) => min > max,
            _ => false,
        })
    }

    /// Returns the constraints on a value of `kind`. Unless `includes_wide_limits` is set, omits a bound implied only
    /// by a numeric type of 32 bits or more, which would cost tokens without informing the model.
    pub(crate) fn constraints(&self, kind: &SchemaKind, includes_wide_limits: bool) -> Vec<Constraint<'_>> {
        let (mut lower, mut upper, mut min, mut max) = (None, None, 0, usize::MAX);
        if let (SchemaKind::Number { limits: Some((type_min, type_max)), .. }, None) = (kind, &self.values) {
            let to_bound =
                |limit: &Num| (includes_wide_limits || limit.as_f64().abs() < 1e6).then_some(Bound::closed(*limit));
            (lower, upper) = (to_bound(type_min), to_bound(type_max));
        }
        let mut other_constraints = Vec::new();
        for RuleLayer { rules, owned_predicates } in &self.layers {
            lower = Bound::select_stricter(lower, rules.lower, Ordering::Greater);
            upper = Bound::select_stricter(upper, rules.upper, Ordering::Less);
            (min, max) = (min.max(rules.min_length), max.min(rules.max_length));
            let predicates =
                rules.predicates.iter().copied().chain(owned_predicates.iter().map(|predicate| &**predicate));
            other_constraints.extend(predicates.map(Constraint::Predicate));
            other_constraints.extend(rules.unique.then_some(Constraint::Unique));
        }
        other_constraints.extend(self.other_keywords.iter().map(|json| Constraint::Other(json)));
        let unit = if matches!(kind, SchemaKind::String) { Unit::Chars } else { Unit::Items };
        let range = (lower.is_some() || upper.is_some()).then_some(Constraint::Range(lower, upper));
        let length = (min > 0 || max < usize::MAX).then_some(Constraint::Length(min, max, unit));
        let mut constraints: Vec<_> = range.into_iter().chain(length).collect();
        let mut descriptions = HashSet::new();
        constraints
            .extend(other_constraints.into_iter().filter(|constraint| descriptions.insert(constraint.describe())));
        constraints
    }
}
