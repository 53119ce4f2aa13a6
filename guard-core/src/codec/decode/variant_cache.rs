//! Memoizes which variant of an untagged enum matches at each offset.

use std::any::TypeId;
use std::collections::HashMap;

use crate::diagnostics::RepairSet;

/// The result of trying every variant of an untagged enum.
#[derive(Clone, Copy)]
pub(crate) enum VariantSelection {
    /// The index of the matching variant, and the repairs that were allowed.
    Match(usize, RepairSet),
    /// No variant matches; the one at `index` has the fewest issues.
    Closest { index: usize, repairs: RepairSet, issue_count: usize, end: usize },
    /// More than one variant matches.
    Ambiguous,
    /// No variant has the JSON type of the value.
    TypeMismatch,
}

/// Prevents nested enums from trying every combination of variants.
#[derive(Default)]
pub(super) struct VariantCache {
    pub selections: HashMap<(usize, (TypeId, usize), RepairSet), VariantSelection>,
    /// The total number of bytes decoded again.
    pub repeated_bytes: usize,
}
