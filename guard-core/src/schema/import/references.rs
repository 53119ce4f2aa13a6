//! Resolves `$ref` within one document, by JSON pointer, `$id` or anchor.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use fluent_uri::pct_enc::{EStr, encoder::IFragment};
use fluent_uri::{Iri, IriRef};
use serde_json::Value;

use super::draft::{Draft, get_subschemas};
use crate::diagnostics::quoting::{escape_controls, quote, truncate_chars};
use crate::schema::error::ContractError;

/// The base URI of a document without an `$id`.
const DEFAULT_BASE_URI: &str = "json-schema:///";
const MAX_URI_BYTES: usize = 2048;

/// Identifies a subschema while its document is borrowed.
pub(crate) fn get_address(schema: &Value) -> usize {
    std::ptr::from_ref(schema).addr()
}

/// Returns the JSON pointer of `target`, which is a part of `root`.
pub(crate) fn find_pointer(root: &Value, target: &Value) -> Option<String> {
    match root {
        _ if std::ptr::eq(root, target) => Some(String::new()),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| find_pointer(item, target).map(|tail| format!("/{index}{tail}"))),
        Value::Object(members) => members.iter().find_map(|(key, member)| {
            find_pointer(member, target).map(|tail| format!("/{}{tail}", key.replace('~', "~0").replace('/', "~1")))
        }),
        _ => None,
    }
}

/// Creates an error whose path is the JSON pointer of `target` in `root`.
pub(crate) fn make_schema_error(root: &Value, target: &Value, reason: &str) -> ContractError {
    let sanitize = |text: &str| escape_controls(&truncate_chars(text, 500)).into_owned();
    ContractError::new(format!("#{}", sanitize(&find_pointer(root, target).unwrap_or_default())), sanitize(reason))
}

/// Resolves `reference` against `base`. Returns the URI without a fragment, and the decoded fragment.
fn resolve_uri(base: &Rc<str>, reference: &str) -> Option<(Rc<str>, String)> {
    let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
    let fragment =
        EStr::<IFragment>::new(fragment).map_or(fragment.into(), |encoded| encoded.decode().to_string_lossy());
    if address.is_empty() {
        return Some((base.clone(), fragment.into_owned()));
    }
    let uri = IriRef::parse(address).ok()?.resolve_against(&Iri::parse(&**base).ok()?).ok()?.normalize();
    (uri.as_str().len() <= MAX_URI_BYTES).then(|| (uri.as_str().into(), fragment.into_owned()))
}

pub(super) struct Resolver<'a> {
    root: &'a Value,
    /// The identified subschemas, by URI and anchor. A resource has an empty anchor.
    identified: HashMap<(Rc<str>, String), &'a Value>,
    /// The keys of `identified` that different subschemas declare.
    ambiguous: HashSet<(Rc<str>, String)>,
    /// By subschema address.
    base_uris: HashMap<usize, Rc<str>>,
    draft: Draft,
}

impl<'a> Resolver<'a> {
    pub fn new(root: &'a Value, draft: Draft) -> Self {
        let mut resolver =
            Self { root, identified: HashMap::new(), ambiguous: HashSet::new(), base_uris: HashMap::new(), draft };
        resolver.identified.insert((DEFAULT_BASE_URI.into(), String::new()), root);
        resolver.register(root, DEFAULT_BASE_URI.into());
        resolver
    }

    fn register(&mut self, schema: &'a Value, mut base: Rc<str>) {
        if self.base_uris.contains_key(&get_address(schema)) {
            return;
        }
        let is_ignored = self.draft.is_bare_reference(schema) && !std::ptr::eq(schema, self.root);
        if let Some(id) = self.draft.get_id(schema).filter(|_| !is_ignored)
            && let Some((uri, anchor)) = resolve_uri(&base, id)
        {
            // Schema generators write an empty ID, which declares nothing.
            if !["", "#"].contains(&id) {
                self.declare_identifier((uri.clone(), anchor), schema);
            }
            self.identified.entry((uri.clone(), String::new())).or_insert(schema);
            base = uri;
        }
        for anchor in ["$anchor", "$dynamicAnchor"].iter().filter_map(|keyword| schema[keyword].as_str()) {
            self.declare_identifier((base.clone(), anchor.to_owned()), schema);
        }
        get_subschemas(schema).into_iter().for_each(|(_, child)| self.register(child, base.clone()));
        self.base_uris.insert(get_address(schema), base);
    }

    fn declare_identifier(&mut self, key: (Rc<str>, String), schema: &'a Value) {
        let first = *self.identified.entry(key.clone()).or_insert(schema);
        if !std::ptr::eq(first, schema) && first != schema {
            self.ambiguous.insert(key);
        }
    }

    /// Resolves `reference`, the value of a keyword of `schema`. Returns `None` for the meta-schema of a draft.
    pub fn resolve(&mut self, schema: &'a Value, reference: &'a Value) -> Result<Option<&'a Value>, ContractError> {
        let (root, text) = (self.root, reference.as_str().unwrap_or_default());
        let make_error =
            |reason: &str| make_schema_error(root, reference, &format!("reference {} {reason}", quote(text)));
        let base = self.base_uris.get(&get_address(schema)).cloned().unwrap_or_else(|| DEFAULT_BASE_URI.into());
        let (uri, fragment) = resolve_uri(&base, text).ok_or_else(|| make_error("is not a valid URI"))?;
        let anchor = if fragment.starts_with('/') { String::new() } else { fragment.clone() };
        if self.ambiguous.contains(&(uri.clone(), anchor)) {
            return Err(make_error("is ambiguous, because different subschemas have its ID or anchor"));
        }
        let Some(resource) = self.identified.get(&(uri.clone(), String::new())).copied() else {
            let is_meta_schema = cfg!(feature = "runtime-schema") && Draft::from_uri(&uri).is_some();
            return is_meta_schema
                .then_some(None)
                .ok_or_else(|| make_error("is to a remote document, which is never fetched"));
        };
        let target = match fragment.starts_with('/') {
            true => resource.pointer(&fragment),
            false => self.identified.get(&(uri.clone(), fragment)).copied(),
        };
        let target = target.filter(|target| target.is_object() || target.is_boolean());
        let target = target.ok_or_else(|| make_error("does not resolve to a schema"))?;
        // The target may be under an unknown keyword.
        self.register(target, uri);
        Ok(Some(target))
    }
}
