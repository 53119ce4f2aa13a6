//! A JSON text as a tree of byte ranges, and the schema nodes that may describe each part of it.

use std::ops::Range;

use super::node::{Property, SchemaDocument, SchemaKind, SchemaNode};
use crate::diagnostics::{Path, RepairSet, Segment};
use crate::json::{Limits, Reader, Token};

pub(crate) struct ValueSpan {
    pub token: Token,
    /// The key, if the value is a member of an object.
    pub key: Option<String>,
    pub range: Range<usize>,
    pub children: Vec<ValueSpan>,
}

impl ValueSpan {
    /// Reads the value at `start`, with the syntax repairs of `allowed`.
    pub fn parse(text: &str, start: usize, limits: Limits, allowed: RepairSet) -> Option<Self> {
        let mut reader = Reader::new(text, start, limits, allowed);
        let span = Self::read(&mut reader, None);
        (!reader.is_halted()).then_some(span)
    }

    fn read(reader: &mut Reader<'_>, key: Option<String>) -> Self {
        let (token, start, mut children) = (reader.peek_token(), reader.pos, Vec::new());
        match token {
            Token::Object => {
                let mut container = reader.open_container();
                while reader.next_member(&mut container)
                    && let Some(key) = reader.parse_key()
                {
                    children.push(Self::read(reader, Some(key.into_owned())));
                }
            }
            Token::Array => {
                let mut container = reader.open_container();
                while reader.next_item(&mut container) {
                    children.push(Self::read(reader, None));
                }
            }
            _ => reader.skip_value(),
        }
        Self { token, key, range: start..reader.pos, children }
    }

    pub fn is_container(&self) -> bool {
        matches!(self.token, Token::Object | Token::Array)
    }
}

/// A path, and each schema node that may apply there. A union contributes all its variants.
pub(crate) struct SchemaCursor<'d> {
    document: &'d SchemaDocument,
    pub path: Path,
    pub nodes: Vec<&'d SchemaNode>,
    /// Whether the value is a property that may be absent.
    pub is_optional: bool,
}

impl<'d> SchemaCursor<'d> {
    pub fn new(document: &'d SchemaDocument) -> Self {
        Self::expand(document, Path::default(), vec![&document.root])
    }

    fn expand(document: &'d SchemaDocument, path: Path, mut pending: Vec<&'d SchemaNode>) -> Self {
        let (mut nodes, mut visited) = (Vec::new(), std::collections::HashSet::new());
        while let Some(node) = pending.pop() {
            match &node.kind {
                SchemaKind::Union { variants, .. } => pending.extend(variants),
                SchemaKind::Ref(index) if visited.insert(*index) => pending.push(&document.definitions[*index].1),
                _ => {}
            }
            nodes.push(node);
        }
        Self { document, path, nodes, is_optional: false }
    }

    /// Returns the declared properties, if only one object schema applies.
    pub fn get_properties(&self) -> &'d [Property] {
        let mut objects = self.nodes.iter().filter_map(|node| match &node.kind {
            SchemaKind::Object { properties, .. } => Some(&properties[..]),
            _ => None,
        });
        objects.next().filter(|_| objects.next().is_none()).unwrap_or_default()
    }

    /// Moves to `child`, which has `index` among its siblings.
    pub fn descend(&self, child: &ValueSpan, index: usize) -> Self {
        let mut segment = child.key.clone().map_or(Segment::Index(index), Segment::Key);
        let mut is_optional = false;
        let find_node = |node: &&'d SchemaNode| match (&node.kind, child.key.as_deref()) {
            (SchemaKind::List(item), None) => Some(&**item),
            (SchemaKind::Tuple(items), None) => items.get(index),
            (SchemaKind::Object { properties, additional_properties }, Some(key)) => {
                let property =
                    properties.iter().find(|property| property.name == key || property.aliases.contains(&key));
                is_optional |= property.is_some_and(|property| !property.required);
                segment = property.map_or(segment.clone(), |property| Segment::Field(property.name.clone()));
                property.map(|property| &property.schema).or(additional_properties.as_ref().map(|entry| &entry.1))
            }
            _ => None,
        };
        let nodes = self.nodes.iter().filter_map(find_node).collect();
        Self { is_optional, ..Self::expand(self.document, self.path.join(segment), nodes) }
    }
}
