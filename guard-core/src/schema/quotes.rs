//! Locates the quoted values of an accepted reply in the request input.

use std::ops::Range;

use super::cursor::{SchemaCursor, ValueSpan};
use super::node::SchemaDocument;
use crate::diagnostics::{Path, Phrase, RepairSet};
use crate::json::Limits;
use crate::rules::InputText;

/// The location in the input of a value that has `quoted_from = input`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Quote {
    /// JSON path of the value.
    pub path: Path,
    /// Byte range of its first occurrence in the input.
    pub span: Range<usize>,
}

/// `json` is the encoding of the accepted value.
pub(crate) fn find_quotes(document: &SchemaDocument, json: &str, input: &InputText, limits: Limits) -> Vec<Quote> {
    fn visit(span: &ValueSpan, cursor: &SchemaCursor<'_>, json: &str, input: &InputText, quotes: &mut Vec<Quote>) {
        if !span.is_container() && cursor.nodes.iter().any(|node| node.remarks.contains(&Phrase::Quoted)) {
            let scalar = &json[span.range.clone()];
            let found = input.get_index().find(scalar, serde_json::from_str::<String>(scalar).ok().as_deref());
            quotes.extend(found.map(|span| Quote { path: cursor.path.clone(), span }));
        }
        for (index, child) in span.children.iter().enumerate() {
            visit(child, &cursor.descend(child, index), json, input, quotes);
        }
    }
    let mut quotes = Vec::new();
    if let Some(root) = ValueSpan::parse(json, 0, limits, RepairSet::STRICT) {
        visit(&root, &SchemaCursor::new(document), json, input, &mut quotes);
    }
    quotes
}
