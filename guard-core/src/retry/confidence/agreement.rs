//! Confidence from the agreement of several replies.

use std::collections::{BTreeMap, HashMap};

use super::scores::{Confidence, ConfidenceSource};
use crate::contract::{Contract, LlmOutput};
use crate::diagnostics::{Path, RepairSet};
use crate::json::Token;
use crate::schema::{SchemaCursor, ValueSpan};

/// Adds each scalar that is not null, and each empty list.
fn collect_fields<'j>(span: &ValueSpan, cursor: &SchemaCursor<'_>, json: &'j str, fields: &mut HashMap<Path, &'j str>) {
    if span.children.is_empty() && !matches!(span.token, Token::Null | Token::Object) {
        fields.insert(cursor.path.clone(), &json[span.range.clone()]);
    }
    for (index, child) in span.children.iter().enumerate() {
        collect_fields(child, &cursor.descend(child, index), json, fields);
    }
}

/// Compares the encoded value `json` with `others`. `None` stands for an invalid reply, which agrees with nothing.
/// `remaining_count` more replies count as agreeing.
pub(in crate::retry) fn measure_agreement<T: LlmOutput>(
    contract: &Contract<'_, T>,
    json: &str,
    others: &[Option<String>],
    remaining_count: usize,
) -> Confidence {
    let cursor = SchemaCursor::new(&contract.get_schema_cache().document);
    let list_fields = |json| {
        let mut fields = HashMap::new();
        collect_fields(
            &ValueSpan::parse(json, 0, contract.settings.limits, RepairSet::STRICT)?,
            &cursor,
            json,
            &mut fields,
        );
        Some(fields)
    };
    let own = list_fields(json).unwrap_or_default();
    let valid: Vec<_> = others.iter().filter_map(|other| list_fields(other.as_deref()?)).collect();
    let paths: BTreeMap<_, _> =
        valid.iter().chain([&own]).flat_map(HashMap::keys).map(|path| (path.to_string(), path)).collect();
    let to_fraction = |count: usize| (count + remaining_count) as f64 / (others.len() + remaining_count).max(1) as f64;
    let score_path = |path: &Path| {
        (path.clone(), to_fraction(valid.iter().filter(|fields| fields.get(path) == own.get(path)).count()))
    };
    let root_score = paths.is_empty().then(|| (Path::default(), to_fraction(valid.len())));
    Confidence::new(ConfidenceSource::Agreement, paths.into_values().map(score_path).chain(root_score))
}
