//! Renders a schema in the compact notation used in prompts.
//!
//! Keys are quoted and there are no `//` comments, because small models copy the notation into their replies.

use std::cell::RefCell;
use std::collections::HashMap;

use super::node::{Property, SchemaDocument, SchemaKind, SchemaNode};
use crate::diagnostics::quoting::{escape_controls, quote};
use crate::diagnostics::{Phrase, Wording};

/// Renders the instruction, the root schema, the recursive definitions and the examples, one per line.
/// `requires_every_key` means that the provider's grammar forces the keys of optional fields.
pub(crate) fn render_outline(document: &SchemaDocument, wording: &Wording, requires_every_key: bool) -> String {
    let mut root = document.root.clone();
    let examples = std::mem::take(&mut root.examples);
    let doc = std::mem::take(&mut root.doc);
    let renderer = OutlineRenderer { requires_every_key, ..OutlineRenderer::new(document, wording) };
    let mut lines = vec![wording.template(Phrase::Instruction).to_owned(), renderer.render_node(&root, Vec::new())];
    lines.extend(
        document.definitions.iter().map(|(name, node)| format!("{name} = {}", renderer.render_node(node, Vec::new()))),
    );
    lines.extend((!doc.is_empty()).then(|| doc.into_owned()));
    lines.extend(examples.iter().map(|json| wording.render(Phrase::Example, &escape_controls(json), "")));
    lines.join("\n")
}

pub(crate) fn render_node_outline(document: &SchemaDocument, node: &SchemaNode, wording: &Wording) -> String {
    OutlineRenderer::new(document, wording).render_node(node, Vec::new())
}

struct OutlineRenderer<'a> {
    document: &'a SchemaDocument,
    wording: &'a Wording,
    requires_every_key: bool,
    /// The quoted name of the innermost property being rendered.
    property_name: RefCell<String>,
    /// The long lists of values that were rendered, each with the name of its first property.
    long_lists: RefCell<HashMap<String, String>>,
}

impl<'a> OutlineRenderer<'a> {
    fn new(document: &'a SchemaDocument, wording: &'a Wording) -> Self {
        Self {
            document,
            wording,
            requires_every_key: false,
            property_name: RefCell::default(),
            long_lists: RefCell::default(),
        }
    }

    fn render_node(&self, node: &SchemaNode, extra_annotations: Vec<String>) -> String {
        self.render_with_nullability(node, node.nullable, extra_annotations)
    }

    fn render_with_nullability(&self, node: &SchemaNode, nullable: bool, extra_annotations: Vec<String>) -> String {
        let mut text = self.render_type(node);
        if nullable && !matches!(node.kind, SchemaKind::Any | SchemaKind::Null) {
            text.push_str("|null");
        }
        let constraints = node.constraints(&self.document.resolve(node).kind, false);
        let mut annotations: Vec<String> =
            constraints.iter().map(|rule| rule.describe().render(self.wording)).collect();
        annotations.extend(node.remarks.iter().map(|remark| self.render_phrase(*remark)));
        annotations.extend(extra_annotations);
        annotations.extend(
            node.examples.iter().map(|json| self.wording.render(Phrase::InlineExample, &escape_controls(json), "")),
        );
        let annotations = annotations.join(self.wording.template(Phrase::Separator));
        match (node.doc.replace('\n', " ").as_str(), annotations.as_str()) {
            ("", "") => text,
            ("", annotation) | (annotation, "") => format!("{text} ({annotation})"),
            (doc, annotations) => format!("{text} ({}; {annotations})", doc.trim_end_matches(['.', '。'])),
        }
    }

    fn render_phrase(&self, phrase: Phrase) -> String {
        self.wording.template(phrase).to_owned()
    }

    fn render_joined(&self, nodes: &[SchemaNode], separator: &str) -> String {
        nodes.iter().map(|node| self.render_node(node, Vec::new())).collect::<Vec<_>>().join(separator)
    }

    fn render_type(&self, node: &SchemaNode) -> String {
        if let Some(values) = &node.values {
            let render_value = |(json, doc): &(String, std::borrow::Cow<'_, str>)| match &**doc {
                "" => escape_controls(json).into_owned(),
                doc => format!("{} ({})", escape_controls(json), doc.replace('\n', " ")),
            };
            let list = values
                .iter()
                .filter(|(json, _)| !node.nullable || json != "null")
                .map(render_value)
                .collect::<Vec<_>>()
                .join("|");
            if node.has_long_value_list()
                && let Some(name) = self.long_lists.borrow().get(&list)
            {
                return self.wording.render(Phrase::SameValues, name, "");
            }
            if node.has_long_value_list() {
                self.long_lists.borrow_mut().insert(list.clone(), self.property_name.borrow().clone());
            }
            return list;
        }
        match &node.kind {
            SchemaKind::Any => self.render_phrase(Phrase::AnyValue),
            SchemaKind::Null => self.render_phrase(Phrase::Null),
            SchemaKind::Boolean => self.render_phrase(Phrase::Boolean),
            SchemaKind::String => self.render_phrase(Phrase::String),
            SchemaKind::Number { integer, .. } => {
                self.render_phrase(if *integer { Phrase::Integer } else { Phrase::Number })
            }
            SchemaKind::List(item) => format!("[{}, ...]", self.render_node(item, Vec::new())),
            SchemaKind::Tuple(items) => format!("[{}]", self.render_joined(items, ", ")),
            SchemaKind::Union { variants, .. } => self.render_joined(variants, " | "),
            SchemaKind::Ref(index) => self.document.definitions[*index].0.clone(),
            SchemaKind::Object { properties, additional_properties } => {
                let entries = additional_properties.iter().map(|entry| {
                    format!(
                        "\"<{}>\": {}, ...",
                        self.render_node(&entry.0, Vec::new()).replace('"', ""),
                        self.render_node(&entry.1, Vec::new())
                    )
                });
                format!(
                    "{{{}}}",
                    properties
                        .iter()
                        .map(|property| self.render_property(property))
                        .chain(entries)
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
        }
    }

    fn render_property(&self, property: &Property) -> String {
        self.property_name.replace(quote(&property.name));
        let annotation = match &property.default {
            _ if property.required => None,
            Some(json) if json != "null" => Some(self.wording.render(Phrase::Defaults, &escape_controls(json), "")),
            _ if self.requires_every_key => Some(self.render_phrase(Phrase::NullIfAbsent)),
            _ => Some(self.render_phrase(Phrase::Optional)),
        };
        // Null is not shown where it is equivalent to omitting the field, because models then tend to output it.
        let nullable = property.schema.nullable
            && (property.required || property.default.as_ref().is_some_and(|json| json != "null"));
        format!(
            "{}: {}",
            quote(&property.name),
            self.render_with_nullability(&property.schema, nullable, annotation.into_iter().collect())
        )
    }
}
