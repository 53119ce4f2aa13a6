//! The tools of a schema given as text: the variants of a tagged union, or else the root object itself.

use super::decode::decode_by_plan;
use super::plan::{Plan, Rounding};
use super::tree::{JsonTree, OrderedJson};
use crate::codec::{Decoder, Encoder, expect_object};
use crate::diagnostics::quoting::quote;
use crate::diagnostics::{Code, Description};
use crate::json::format_member;
use crate::schema::{Property, SchemaDocument, SchemaKind, SchemaNode, Tool};

/// How the name and the arguments of a call form a value of the root.
enum Tagging<'d> {
    /// The arguments are the value.
    None,
    /// The name is the value of this property, among the arguments.
    Internal(&'d str),
    /// The name is the only key, and the arguments are its value.
    External,
}

fn get_properties<'d>(document: &'d SchemaDocument, node: &'d SchemaNode) -> &'d [Property] {
    if let SchemaKind::Object { properties, .. } = &document.resolve(node).kind { properties } else { &[] }
}

fn get_variants(document: &SchemaDocument) -> &[SchemaNode] {
    if let SchemaKind::Union { variants, .. } = &document.resolve(&document.root).kind { variants } else { &[] }
}

/// Returns the string that a required `property` must have, if there is exactly one.
fn get_constant(property: &Property) -> Option<String> {
    let [(json, _)] = property.schema.values.as_deref()? else { return None };
    serde_json::from_str(json).ok().filter(|_| property.required)
}

fn find_tagging(document: &SchemaDocument) -> Option<Tagging<'_>> {
    if document.root_is_object() {
        return Some(Tagging::None);
    }
    let mut variants = get_variants(document).iter().map(|variant| get_properties(document, variant));
    let is_tag = |name: &str| {
        variants.clone().all(|properties| {
            properties.iter().any(|property| property.name == name && get_constant(property).is_some())
        })
    };
    let tag =
        variants.clone().next()?.iter().find(|property| get_constant(property).is_some() && is_tag(&property.name));
    let internal = tag.map(|tag| Tagging::Internal(&tag.name));
    internal.or_else(|| {
        variants.all(|properties| matches!(properties, [property] if property.required)).then_some(Tagging::External)
    })
}

pub(super) fn find_tools(document: &SchemaDocument) -> Vec<Tool> {
    let make_tool = |variant: &SchemaNode, tagging: &Tagging<'_>| {
        let (properties, doc) = (get_properties(document, variant), document.resolve(variant).doc.clone());
        let (name, arguments) = match tagging {
            Tagging::None => (document.name.replace(' ', "_"), document.resolve(variant).clone()),
            Tagging::External => (properties.first()?.name.to_string(), properties.first()?.schema.clone()),
            Tagging::Internal(tag) => {
                let (tags, arguments): (Vec<_>, Vec<_>) =
                    properties.iter().cloned().partition(|property| property.name == *tag);
                (get_constant(tags.first()?)?, SchemaNode::object(arguments))
            }
        };
        Some(Tool { name: name.into(), doc, arguments })
    };
    match find_tagging(document) {
        Some(Tagging::None) => Vec::from_iter(make_tool(&document.root, &Tagging::None)),
        Some(tagging) => get_variants(document).iter().filter_map(|variant| make_tool(variant, &tagging)).collect(),
        None => Vec::new(),
    }
}

/// Decodes the arguments of a call to the tool `name`, as a value of the root.
pub(crate) fn decode_tool_call<T: JsonTree>(
    decoder: &mut Decoder<'_>,
    plan: &Plan,
    document: &SchemaDocument,
    name: &str,
) -> Option<T> {
    let (start, tools) = (decoder.seek_value(), document.get_tools());
    if tools.iter().all(|tool| tool.name != name) {
        let expected = Description::one_of(tools.iter().map(|tool| quote(&tool.name)));
        decoder.report_issue(Code::Enum, start, expected, Description::from_excerpt(name));
        decoder.reader.skip_redacted();
        return None;
    }
    let json = match find_tagging(document)? {
        Tagging::None => return decode_by_plan(decoder, plan),
        tagging => {
            expect_object(decoder)?;
            match (tagging, decode_by_plan(decoder, &Plan::new_any(Rounding::Fractions))?) {
                (Tagging::Internal(tag), OrderedJson::Object(mut members)) => {
                    members.insert(0, (tag.to_owned(), OrderedJson::Scalar(name.into())));
                    Encoder::encode_json(&OrderedJson::Object(members))
                }
                (_, arguments) => format_member(name, Encoder::encode_json(&arguments)),
            }
        }
    };
    let mut value = None;
    let is_valid = decoder.decode_replacement(&json, start, decoder.reader.allowed, &mut |decoder| {
        value = decode_by_plan(decoder, plan);
        value.is_some()
    });
    value.filter(|_| is_valid)
}
