//! Validates a contract's labelled examples, and writes their answers as the model must.

use std::sync::Arc;

use super::examples::{Example, ExampleError, Examples};
use super::typed::{Contract, LlmOutput};
use crate::codec::Encoder;
use crate::diagnostics::{Code, RepairSet};
use crate::json::{JsonObject, Token, format_array};
use crate::schema::{SchemaCursor, ValueSpan, wrap_in_result_key};

/// Writes members in declared order. An absent optional field is null if `writes_nulls`, and otherwise left out.
fn format_value(span: &ValueSpan, cursor: &SchemaCursor<'_>, json: &str, writes_nulls: bool) -> String {
    let format_child = |(index, child)| format_value(child, &cursor.descend(child, index), json, writes_nulls);
    match span.token {
        Token::Array => format_array(span.children.iter().enumerate().map(format_child)),
        Token::Object => {
            let (mut object, mut members) =
                (JsonObject::default(), span.children.iter().enumerate().collect::<Vec<_>>());
            for property in cursor.get_properties() {
                let member = members.iter().position(|(_, child)| child.key.as_deref() == Some(&property.name));
                let value = member.map_or_else(|| "null".to_owned(), |index| format_child(members.remove(index)));
                let is_absent = member.is_none()
                    || value == "null"
                        && !property.required
                        && property.default.as_ref().is_none_or(|json| json == "null");
                if writes_nulls || !is_absent {
                    object.insert_json(&property.name, value);
                }
            }
            for member in members {
                object.insert_json(member.1.key.as_deref().unwrap_or_default(), format_child(member));
            }
            object.finish()
        }
        _ => json[span.range.clone()].to_owned(),
    }
}

impl<T: LlmOutput, S> Contract<'_, T, S> {
    /// Sets the labelled examples. The retry loop sends those nearest to each input as earlier turns. An example whose
    /// only issue is `quoted_from` is never sent; see [`skipped_examples`](Self::skipped_examples).
    ///
    /// # Errors
    /// An example violates a rule or a check, two have the same ID, or none fits the token budget. Request facts do not apply to examples.
    pub fn examples(mut self, mut pool: Examples) -> Result<Self, ExampleError> {
        let mut base = self.to_ready().with_any_context(None);
        base.settings.input = None;
        pool.skipped_indexes.clear();
        for (index, Example { id, input, gold }) in pool.examples.iter_mut().enumerate() {
            match base.clone().with_default_input(|| Some(input.clone())).decode_trusted(gold, None) {
                Ok(value) => *gold = Encoder::encode_json(&value),
                Err(rejection) if rejection.issues().iter().all(|issue| issue.code == Code::NotQuoted) => {
                    pool.skipped_indexes.push(index)
                }
                Err(rejection) => return Err(ExampleError { id: id.clone(), reason: rejection.to_string() }),
            }
        }
        pool.check_unique_ids()?;
        pool.check_token_budget()?;
        self.example_pool = Some(Arc::new(pool));
        Ok(self)
    }

    /// Returns the labelled examples that are never sent, because a value of theirs is not quoted from their input.
    pub fn skipped_examples(&self) -> impl Iterator<Item = &Example> {
        self.example_pool.iter().flat_map(|pool| pool.skipped_indexes.iter().map(|index| &pool.examples[*index]))
    }

    /// Returns the answer `gold` in the contract's dialect. `has_schema` means that the provider constrains the reply.
    pub(crate) fn format_example_answer(&self, gold: &str, has_schema: bool) -> String {
        let (schema_cache, dialect) = (self.settings.get_schema_cache(), self.settings.dialect);
        let writes_nulls = has_schema && dialect.encodes_absent_as_null();
        let json = ValueSpan::parse(gold, 0, self.settings.limits, RepairSet::STRICT).map_or_else(
            || gold.to_owned(),
            |root| format_value(&root, &SchemaCursor::new(&schema_cache.document), gold, writes_nulls),
        );
        if schema_cache.wraps_root(dialect) { wrap_in_result_key(&json) } else { json }
    }
}
