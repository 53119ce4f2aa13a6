//! Removes the parts of a schema that no value satisfies under the facts of one request.

use super::error::ContractError;
use super::node::{SchemaDocument, SchemaKind, SchemaNode};
use crate::diagnostics::{Path, Segment};
use crate::rules::Rules;

pub(crate) const UNSATISFIABLE: &str = "no value satisfies both the rules and the facts of this request";

/// Prunes `document` in place. Fails with the path of the responsible field if the root is unsatisfiable.
pub(crate) fn prune_unsatisfiable(document: &mut SchemaDocument) -> Result<(), ContractError> {
    let mut pruner = Pruner { definition_errors: vec![None; document.definitions.len()] };
    // Each pass finds at least one more unsatisfiable definition, or the result is final.
    for _ in 0..=document.definitions.len() {
        for (index, (name, node)) in document.definitions.iter_mut().enumerate() {
            let path = Path::default().join(Segment::Field(name.clone().into()));
            pruner.definition_errors[index] = pruner.prune(node, &path).err();
        }
    }
    pruner.prune(&mut document.root, &Path::default()).map_err(|path| ContractError::new(path.pattern(), UNSATISFIABLE))
}

struct Pruner {
    definition_errors: Vec<Option<Path>>,
}

impl Pruner {
    /// Fails with the path of the cause if `node` is unsatisfiable.
    fn prune(&self, node: &mut SchemaNode, path: &Path) -> Result<(), Path> {
        let result = self.prune_kind(node, path);
        if result.is_err() && node.nullable {
            *node = SchemaNode { doc: node.doc.clone(), nullable: true, ..SchemaKind::Null.into() };
            return Ok(());
        }
        result
    }

    fn prune_kind(&self, node: &mut SchemaNode, path: &Path) -> Result<(), Path> {
        if node.has_no_allowed_value() {
            return Err(path.clone());
        }
        node.tools.retain_mut(|tool| self.prune(&mut tool.arguments, path).is_ok());
        let may_be_empty = node.layers.iter().all(|layer| layer.rules.min_length == 0);
        let item_path = path.join(Segment::Hidden);
        match &mut node.kind {
            SchemaKind::Ref(index) => self.definition_errors[*index].clone().map_or(Ok(()), Err),
            SchemaKind::Tuple(items) => items.iter_mut().try_for_each(|item| self.prune(item, &item_path)),
            SchemaKind::List(item) => match self.prune(item, &item_path) {
                Err(_) if may_be_empty => {
                    // Providers require `items`, and reject an empty `enum`.
                    **item = SchemaKind::String.into();
                    node.values = Some(vec![("[]".into(), "".into())]);
                    node.layers.push(Rules::NONE.with_max_length(0).into());
                    Ok(())
                }
                result => result,
            },
            SchemaKind::Object { properties, additional_properties } => {
                match additional_properties.as_mut().map(|entry| self.prune(&mut entry.1, &item_path)) {
                    Some(Err(cause)) if !may_be_empty => return Err(cause),
                    Some(Err(_)) => *additional_properties = None,
                    _ => {}
                }
                let mut result = Ok(());
                properties.retain_mut(|property| {
                    let pruned = self.prune(&mut property.schema, &path.join(Segment::Field(property.name.clone())));
                    let is_kept = pruned.is_ok() || property.required;
                    if property.required && result.is_ok() {
                        result = pruned;
                    }
                    is_kept
                });
                result
            }
            SchemaKind::Union { variants, .. } => {
                let mut results: Vec<_> = variants.iter_mut().map(|variant| self.prune(variant, path)).collect();
                if results.iter().all(Result::is_err) {
                    return results.pop().unwrap_or(Ok(()));
                }
                let mut results = results.into_iter();
                variants.retain(|_| results.next().is_some_and(|result| result.is_ok()));
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
