//! Per-type cache of the schema document and the data derived from it.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use siphasher::sip128::SipHasher13;

use crate::codec::{Describe, Describer, get_or_init_for_type};
use crate::diagnostics::{Redaction, Wording};
use crate::schema::import::Draft;
use crate::schema::{
    ContractError, Dialect, DialectSchema, SchemaDocument, SchemaKind, SchemaNode, render, render_outline,
    render_without_annotations,
};

/// A hash that is stable across machines and releases. Displays as 32 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(u128);

impl Fingerprint {
    pub(crate) fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(SipHasher13::new().hash(bytes.as_ref()).as_u128())
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

type CachedDialectSchema = OnceLock<Result<DialectSchema, ContractError>>;

pub(crate) struct SchemaCache {
    pub document: SchemaDocument,
    /// The number in `#[llm(version = N)]`.
    pub version: Option<u64>,
    describe: fn(&mut Describer<'_>) -> SchemaNode,
    /// The text that the document was imported from, which is exact where the document is not.
    pub source: Option<(Draft, String)>,
    pub(crate) signature: RootSignature,
    pub(crate) redaction: Redaction,
    fingerprint: OnceLock<Fingerprint>,
    schema: OnceLock<schemars::Schema>,
    /// Indexed by built-in wording, then by dialect, then by whether long lists are omitted.
    dialect_schemas: [[[CachedDialectSchema; 2]; Dialect::ALL.len()]; 2],
    /// Indexed by built-in wording, then by dialect.
    outlines: [[OnceLock<Arc<str>>; Dialect::ALL.len()]; 2],
}

impl SchemaCache {
    #[inline]
    pub fn of<T: Describe>(get_name: fn() -> Cow<'static, str>, version: Option<u64>) -> &'static Self {
        get_or_init_for_type::<T, _>(|| Self { version, ..Self::new(get_name(), T::describe_schema, None) })
    }

    fn new(name: Cow<'static, str>, describe: fn(&mut Describer<'_>) -> SchemaNode, context: Option<&dyn Any>) -> Self {
        Self::from_document(Describer::build_document(name, describe, context), describe)
    }

    #[cfg(feature = "runtime-schema")]
    pub fn from_source(document: SchemaDocument, draft: Draft, text: String, fingerprint: Fingerprint) -> Self {
        Self {
            source: Some((draft, text)),
            fingerprint: fingerprint.into(),
            ..Self::from_document(document, |_| SchemaNode::default())
        }
    }

    fn from_document(document: SchemaDocument, describe: fn(&mut Describer<'_>) -> SchemaNode) -> Self {
        let signature = RootSignature::new(&document, &document.root);
        let redaction = Redaction { is_sensitive: document.sensitive, declared_names: document.collect_names() };
        Self {
            redaction,
            document,
            version: None,
            source: None,
            describe,
            signature,
            fingerprint: OnceLock::new(),
            schema: OnceLock::new(),
            dialect_schemas: Default::default(),
            outlines: Default::default(),
        }
    }

    /// Builds the cache for the schema restricted by the facts in `context`.
    pub fn for_context(&self, context: &dyn Any) -> Self {
        let mut cache = Self::new(self.document.name.clone(), self.describe, Some(context));
        cache.document.definition_errors.extend(self.document.definition_errors.iter().cloned());
        cache
    }

    pub fn fingerprint(&self) -> Fingerprint {
        *self.fingerprint.get_or_init(|| Fingerprint::of(render_without_annotations(&self.document)))
    }

    pub fn wraps_root(&self, dialect: Dialect) -> bool {
        dialect.needs_object_root() && !self.document.root_is_object()
    }

    fn with_document<R>(&self, dialect: Dialect, callback: impl FnOnce(&SchemaDocument) -> R) -> R {
        if self.wraps_root(dialect) { callback(&self.document.to_wrapped()) } else { callback(&self.document) }
    }

    pub fn get_dialect_schema(
        &self,
        dialect: Dialect,
        wording: &Wording,
        omits_long_lists: bool,
    ) -> Result<DialectSchema, ContractError> {
        match &self.source {
            Some((draft, _)) if dialect == Dialect::Draft07 && *draft != Draft::V7 => {
                return Err(ContractError::new("#", format!("a schema in {draft} cannot be converted to draft 7")));
            }
            Some((_, text)) if dialect.is_standard() => {
                return Ok(DialectSchema { text: text.clone(), moved: Vec::new() });
            }
            _ => {}
        }
        let build = || self.with_document(dialect, |document| render(document, dialect, wording, omits_long_lists));
        wording.built_in_index().map_or_else(build, |language| {
            self.dialect_schemas[language][dialect as usize][usize::from(omits_long_lists)].get_or_init(build).clone()
        })
    }

    pub fn schema_text(&self, wording: &Wording) -> String {
        self.get_dialect_schema(Dialect::Draft2020_12, wording, false)
            .expect("the standard dialect supports every schema")
            .text
    }

    pub fn schema(&self, wording: &Wording) -> schemars::Schema {
        let build =
            || serde_json::from_str(&self.schema_text(wording)).expect("a type is nested less than 60 levels deep");
        if *wording == Wording::english() { self.schema.get_or_init(build).clone() } else { build() }
    }

    pub fn outline(&self, dialect: Dialect, wording: &Wording) -> Arc<str> {
        let requires_every_key = matches!(dialect, Dialect::OpenAi | Dialect::Local);
        let build =
            || Arc::from(self.with_document(dialect, |document| render_outline(document, wording, requires_every_key)));
        wording
            .built_in_index()
            .map_or_else(build, |language| self.outlines[language][dialect as usize].get_or_init(build).clone())
    }
}

/// The structural features that distinguish an answer from other bracketed text in a reply.
#[derive(Default)]
pub(crate) struct RootSignature {
    pub is_object: bool,
    pub is_list: bool,
    /// Whether the root list has non-object items, which no key identifies.
    pub has_non_object_items: bool,
    pub accepts_any_key: bool,
    /// The keys of the root object, or of the root list's items.
    pub keys: Vec<Cow<'static, str>>,
}

impl RootSignature {
    pub fn new(document: &SchemaDocument, node: &SchemaNode) -> Self {
        let mut signature = Self::default();
        signature.add_node(document, node, false, 0);
        signature
    }

    fn add_node(&mut self, document: &SchemaDocument, node: &SchemaNode, is_item: bool, union_depth: usize) {
        match &document.resolve(node).kind {
            SchemaKind::Object { properties, additional_properties } => {
                self.is_object |= !is_item;
                self.accepts_any_key |= additional_properties.is_some();
                self.keys.extend(properties.iter().flat_map(|property| {
                    std::iter::once(property.name.clone())
                        .chain(property.aliases.iter().map(|alias| Cow::Borrowed(*alias)))
                }));
            }
            SchemaKind::Union { variants, .. } if union_depth < 8 => {
                variants.iter().for_each(|variant| self.add_node(document, variant, is_item, union_depth + 1))
            }
            _ if is_item => self.has_non_object_items = true,
            SchemaKind::List(item) => {
                self.is_list = true;
                self.add_node(document, item, true, union_depth);
            }
            SchemaKind::Tuple(_) => (self.is_list, self.has_non_object_items) = (true, true),
            SchemaKind::Any => {
                *self = Self {
                    is_object: true,
                    is_list: true,
                    has_non_object_items: true,
                    accepts_any_key: true,
                    keys: Vec::new(),
                }
            }
            _ => {}
        }
    }
}
