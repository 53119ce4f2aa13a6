//! The `Describe` trait and the schema builder.

use std::any::{Any, TypeId};

use super::decode::{Decode, DecodeTarget, Decoder, decode_with_hooks};
use super::encode::Encoder;
use super::keys::Field;
use super::kind::{ContextRequirement, Kind};
use super::layout::{Layout, PartCodec};
use super::validate::{Validate, ValidationState};
use super::variants::{Tagging, VariantMetadata};
use crate::diagnostics::{Path, Phrase, Segment};
use crate::json::Limits;
use crate::rules::{Fact, InputText, Rules};
use crate::schema::{
    ContextHasher, ContractError, Property, SchemaDocument, SchemaKind, SchemaNode, Tool, UNSATISFIABLE,
    prune_unsatisfiable,
};

/// A type with a JSON representation and a schema. The derive implements this trait and its supertraits.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of an `LlmOutput` contract",
    label = "this type has no JSON representation",
    note = "add `#[derive(LlmOutput)]` to it, or enable llm-output's feature for its crate",
    note = "for another crate's type that has serde and schemars impls, mark the field `#[llm(foreign)]`"
)]
pub trait Describe: Decode {
    /// Determines which rules apply.
    type Kind: Kind;
    /// The request context that the type requires.
    type Context: ContextRequirement;

    /// Whether the type is a list of free-form strings.
    const HAS_TEXT_ITEMS: bool = false;

    fn describe_schema(describer: &mut Describer<'_>) -> SchemaNode;

    fn get_layout() -> Layout {
        Layout::Opaque
    }

    fn get_part_codec() -> PartCodec {
        PartCodec::new::<Self>(Self::get_layout)
    }
}

/// Builds the schema document of a type.
pub struct Describer<'c> {
    context: Option<&'c dyn Any>,
    /// The types being described, outermost first.
    type_stack: Vec<TypeId>,
    /// The recursive types, with the same indices as `definitions`.
    recursive_types: Vec<TypeId>,
    definitions: Vec<(String, SchemaNode)>,
    is_recursive: bool,
    /// Inlines the next type instead of referencing it, even if it is recursive, because its members are needed.
    should_inline: bool,
    path: Path,
    /// The current value is sensitive.
    is_sensitive: bool,
    /// At least one value in the document is sensitive.
    has_sensitive_values: bool,
    needs_input: bool,
    definition_errors: Vec<ContractError>,
    invalid_default_paths: Vec<String>,
    context_hasher: Option<ContextHasher>,
}

impl<'c> Describer<'c> {
    pub(crate) fn build_document(
        name: std::borrow::Cow<'static, str>,
        build: fn(&mut Describer<'_>) -> SchemaNode,
        context: Option<&'c dyn Any>,
    ) -> SchemaDocument {
        let mut describer = Self {
            context,
            type_stack: Vec::new(),
            recursive_types: Vec::new(),
            definitions: Vec::new(),
            is_recursive: false,
            should_inline: false,
            path: Path::default(),
            is_sensitive: false,
            has_sensitive_values: false,
            needs_input: false,
            definition_errors: Vec::new(),
            invalid_default_paths: Vec::new(),
            context_hasher: None,
        };
        let root = build(&mut describer);
        let mut document = SchemaDocument {
            name,
            root,
            definitions: describer.definitions,
            is_recursive: describer.is_recursive,
            sensitive: describer.has_sensitive_values,
            needs_input: describer.needs_input,
            definition_errors: describer.definition_errors,
            invalid_defaults: describer.invalid_default_paths,
            context_hasher: describer.context_hasher,
        };
        if context.is_some() {
            let error = prune_unsatisfiable(&mut document).err();
            document.definition_errors.extend(error);
        }
        document
    }

    pub fn set_context_hasher(&mut self, hasher: ContextHasher) {
        self.context_hasher.get_or_insert(hasher);
    }

    /// Describes a derived type. Returns a reference to a named definition if the type is recursive.
    pub fn describe_named<T: Describe>(
        &mut self,
        name: &'static str,
        doc: &'static str,
        own_rules: &'static Rules,
        build: fn(&mut Describer<'_>) -> SchemaNode,
    ) -> SchemaNode {
        self.define_type(TypeId::of::<T>(), name, &mut |describer| {
            let mut schema = describer.describe_erased_value(&mut None::<T>, own_rules, build);
            schema.override_doc(doc);
            schema
        })
    }

    fn define_type(
        &mut self,
        type_id: TypeId,
        name: &'static str,
        build: &mut dyn FnMut(&mut Self) -> SchemaNode,
    ) -> SchemaNode {
        if std::mem::take(&mut self.should_inline) {
            return build(self);
        }
        let find_definition = |describer: &Self| describer.recursive_types.iter().position(|other| *other == type_id);
        if let Some(index) = find_definition(self) {
            return SchemaKind::Ref(index).into();
        }
        if self.type_stack.contains(&type_id) {
            let base_name: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
            let is_name_taken = base_name.is_empty() || self.definitions.iter().any(|(other, _)| *other == base_name);
            self.definitions.push((
                if is_name_taken { format!("{base_name}_{}", self.recursive_types.len()) } else { base_name },
                SchemaNode::default(),
            ));
            self.recursive_types.push(type_id);
            self.is_recursive = true;
            return SchemaKind::Ref(self.recursive_types.len() - 1).into();
        }
        self.type_stack.push(type_id);
        let schema = build(self);
        self.type_stack.pop();
        let Some(index) = find_definition(self) else { return schema };
        self.definitions[index].1 = schema;
        SchemaKind::Ref(index).into()
    }

    fn with_segment<R>(&mut self, segment: Segment, build: impl FnOnce(&mut Self) -> R) -> R {
        let inner_path = self.path.join(segment);
        let outer_path = std::mem::replace(&mut self.path, inner_path);
        self.should_inline = false;
        let result = build(self);
        self.path = outer_path;
        result
    }

    pub(crate) fn describe_items(&mut self, build: fn(&mut Describer<'_>) -> SchemaNode) -> SchemaNode {
        self.with_segment(Segment::Hidden, build)
    }

    pub fn describe_value<T: Describe>(&mut self, rules: &'static Rules) -> SchemaNode {
        self.describe_erased_value(&mut None::<T>, rules, T::describe_schema)
    }

    /// Applies additional `rules` to a `schema` of `T`.
    pub fn add_rules<T: Describe>(&mut self, schema: SchemaNode, rules: &'static Rules) -> SchemaNode {
        self.describe_with_rules(&mut None::<T>, rules, &mut |_| schema.clone())
    }

    fn describe_erased_value(
        &mut self,
        target: &mut dyn DecodeTarget,
        rules: &'static Rules,
        build: fn(&mut Describer<'_>) -> SchemaNode,
    ) -> SchemaNode {
        self.describe_with_rules(target, rules, &mut |describer| build(describer))
    }

    /// Builds a schema, applies `rules` to it, and validates their examples and repairs.
    fn describe_with_rules(
        &mut self,
        target: &mut dyn DecodeTarget,
        rules: &'static Rules,
        build: &mut dyn FnMut(&mut Self) -> SchemaNode,
    ) -> SchemaNode {
        let was_sensitive = self.is_sensitive;
        self.is_sensitive |= rules.sensitive;
        self.has_sensitive_values |= rules.sensitive;
        let mut schema = build(self);
        self.apply_rules(&mut schema, rules);
        self.is_sensitive = was_sensitive;
        for example in rules.examples {
            let mut json = example();
            // A string example for a non-string type contains the JSON of the value.
            if self.try_decode(target, &json, rules).is_err() && !matches!(schema.kind, SchemaKind::String) {
                json = serde_json::from_str(&json).unwrap_or(json);
            }
            match self.try_decode(target, &json, rules) {
                Ok(()) => schema.examples.extend(target.get_value().map(Encoder::encode_json)),
                // An example that violates only this request's facts is omitted from this request.
                Err(_) if self.context.is_some() => {}
                Err(reason) => self.report_definition_error(format!("the example violates the rules: {reason}")),
            }
        }
        for (_, replacement) in rules.repairs.iter().filter(|_| self.context.is_none()).copied().collect::<Vec<_>>() {
            if let Err(reason) = self.try_decode(target, replacement, &rules.with_repairs(&[])) {
                self.report_definition_error(format!("the repair to {replacement} violates the rules: {reason}"));
            }
        }
        schema
    }

    /// Decodes `json` into `target` in strict mode. The error is the message of the first issue.
    fn try_decode(&self, target: &mut dyn DecodeTarget, json: &str, rules: &Rules) -> Result<(), String> {
        let mut decoder = Decoder::strict(json, self.context);
        if decode_with_hooks(&mut decoder, target, rules) && decoder.reader.peek() == 0 {
            return Ok(());
        }
        let issues = decoder.reader.diagnostics.finish(json, false).issues;
        Err(issues.first().map(|issue| issue.to_string().trim_start_matches("$: ").to_owned()).unwrap_or_default())
    }

    /// Runs `import`, which may append to the definitions of the document.
    pub(crate) fn add_definitions(
        &mut self,
        is_recursive: bool,
        import: impl FnOnce(&mut Vec<(String, SchemaNode)>) -> SchemaNode,
    ) -> SchemaNode {
        let node = import(&mut self.definitions);
        self.is_recursive |= is_recursive;
        // No derived type has this ID.
        self.recursive_types.resize(self.definitions.len(), TypeId::of::<SchemaNode>());
        node
    }

    pub(crate) fn report_definition_error(&mut self, reason: String) {
        self.definition_errors.push(ContractError::new(self.path.pattern(), reason));
    }

    fn apply_rules(&mut self, schema: &mut SchemaNode, rules: &Rules) {
        schema.layers.push((*rules).into());
        if !rules.values.is_empty() {
            schema.restrict_values(rules.values.iter().map(|value| value.to_json()).collect());
        }
        for reason in rules.predicates.iter().filter_map(|predicate| predicate.find_definition_error()) {
            self.report_definition_error(reason.into());
        }
        if let Some(each) = rules.each {
            match &mut schema.kind {
                SchemaKind::List(item) => self.apply_rules(item, each),
                SchemaKind::Object { additional_properties: Some(entry), .. } => self.apply_rules(&mut entry.1, each),
                _ => {}
            }
        }
        for source in rules.facts {
            let empty_input = InputText::default();
            match source(&empty_input).or_else(|| self.context.and_then(source)) {
                Some(Fact::QuotedFromInput { .. }) => {
                    self.needs_input = true;
                    schema.remarks.push(Phrase::Quoted);
                }
                Some(Fact::QuotedFrom(_)) => schema.remarks.push(Phrase::Quoted),
                Some(Fact::OneOf(values)) if values.is_empty() => schema.restrict_values(values),
                // Sensitive request values must not leak to the model through the schema.
                Some(Fact::Equals(_) | Fact::OneOf(_)) if self.is_sensitive => {
                    schema.remarks.push(Phrase::RequestValue)
                }
                Some(Fact::Bound(_)) if self.is_sensitive => schema.remarks.push(Phrase::RequestBound),
                Some(Fact::Bound(bounds)) => {
                    schema.layers.push(Rules::from_bounds(&bounds).into());
                    if schema.has_empty_range() {
                        schema.restrict_values(Vec::new());
                    }
                }
                Some(Fact::Equals(json)) => {
                    schema.nullable &= json == "null";
                    schema.restrict_values(vec![json]);
                }
                Some(Fact::OneOf(values)) => schema.restrict_values(values),
                Some(Fact::Unconstrained) | None => {}
            }
        }
        if schema.has_no_allowed_value() {
            if schema.nullable {
                *schema = SchemaNode { doc: schema.doc.clone(), ..SchemaKind::Null.into() };
            } else if self.context.is_none() {
                self.report_definition_error(UNSATISFIABLE.into());
            }
        }
        if let Some(warn) = rules.warn {
            let mut with_warn_rules = schema.clone();
            self.apply_rules(&mut with_warn_rules, warn);
            // A warning rejects nothing, so it cannot make a request unsatisfiable.
            if self.context.is_none() || !with_warn_rules.has_no_allowed_value() {
                *schema = with_warn_rules;
            }
        }
    }

    pub fn describe_empty_object(&mut self) -> SchemaNode {
        SchemaNode::object(Vec::new())
    }

    pub fn add_property<T: Describe>(&mut self, object: &mut SchemaNode, field: &'static Field, default: Option<T>) {
        let is_default = default.is_some();
        let fallback_value = default.or_else(T::from_missing_field);
        self.add_erased_property(
            object,
            field,
            &mut None::<T>,
            T::describe_schema,
            fallback_value.as_ref().map(|value| value as _),
            is_default,
        );
    }

    fn add_erased_property(
        &mut self,
        object: &mut SchemaNode,
        field: &'static Field,
        target: &mut dyn DecodeTarget,
        build: fn(&mut Describer<'_>) -> SchemaNode,
        fallback_value: Option<&dyn Validate>,
        is_default: bool,
    ) {
        let property = self.with_segment(Segment::Field(field.name.into()), |describer| {
            let mut schema = describer.describe_erased_value(target, field.rules, build);
            schema.override_doc(field.doc);
            let valid_fallback = fallback_value.filter(|value| {
                ValidationState::with_optional_context(describer.context)
                    .run(&Limits::DEFAULT, |validator| validator.accepts(*value, field.rules))
                    .0
            });
            describer
                .invalid_default_paths
                .extend((is_default && valid_fallback.is_none()).then(|| describer.path.pattern()));
            let is_visible_default = |value: &&dyn Validate| {
                is_default
                    && Encoder::collect_secrets(*value, describer.is_sensitive || field.rules.sensitive).is_empty()
            };
            let default = valid_fallback.filter(is_visible_default).map(Encoder::encode_json);
            Property {
                name: field.name.into(),
                aliases: field.aliases,
                schema,
                required: valid_fallback.is_none(),
                default,
            }
        });
        *object = std::mem::take(object).merge(&SchemaNode::object(vec![property]));
    }

    /// Adds the members of a flattened type to `object`.
    pub fn add_flattened<T: Describe>(&mut self, object: &mut SchemaNode, rules: &'static Rules) {
        self.should_inline = true;
        let other = self.describe_value::<T>(rules);
        self.should_inline = false;
        *object = std::mem::take(object).merge(&other);
    }

    /// Describes the inner type of a newtype. An object with fixed keys is inlined, since its members may be needed.
    pub fn describe_inner<T: Describe>(&mut self, rules: &'static Rules) -> SchemaNode {
        self.should_inline = T::KEYS.is_object && !T::KEYS.is_map;
        let schema = self.describe_value::<T>(rules);
        self.should_inline = false;
        schema
    }

    pub fn describe_tuple(&mut self, elements: Vec<SchemaNode>) -> SchemaNode {
        SchemaKind::Tuple(elements).into()
    }

    /// Describes an enum from the schema of each variant's payload.
    pub fn describe_enum(
        &mut self,
        tagging: Tagging,
        metadata: &'static [VariantMetadata],
        payloads: Vec<Option<SchemaNode>>,
    ) -> SchemaNode {
        let describe_names = |metadata: &mut dyn Iterator<Item = &VariantMetadata>| SchemaNode {
            values: Some(metadata.map(|entry| (entry.encoded_name.text.to_owned(), entry.doc.into())).collect()),
            ..SchemaKind::String.into()
        };
        let describe_tag = |field: &Field, entry: &VariantMetadata| {
            let name = SchemaNode {
                values: Some(vec![(entry.encoded_name.text.to_owned(), "".into())]),
                ..SchemaKind::String.into()
            };
            SchemaNode::object(vec![Property::required(field.name, name)])
        };
        let describe_member =
            |name, payload: &SchemaNode| SchemaNode::object(vec![Property::required(name, payload.clone())]);
        let mut variants = Vec::new();
        if matches!(tagging, Tagging::External) && metadata.iter().any(|entry| entry.is_unit) {
            variants.push(describe_names(&mut metadata.iter().filter(|entry| entry.is_unit)));
        }
        for (entry, payload) in metadata.iter().zip(&payloads) {
            let mut variant = match (tagging, payload) {
                (Tagging::External, None) => continue,
                (Tagging::External, Some(payload)) => describe_member(entry.name, payload),
                (Tagging::Internal(key) | Tagging::Adjacent(key, _), None) => describe_tag(&key.fields[0], entry),
                (Tagging::Internal(key), Some(payload)) => {
                    SchemaNode { doc: payload.doc.clone(), ..describe_tag(&key.fields[0], entry).merge(payload) }
                }
                (Tagging::Adjacent(key, content), Some(payload)) => {
                    describe_tag(&key.fields[0], entry).merge(&describe_member(content.fields[0].name, payload))
                }
                (Tagging::Untagged, payload) => payload.clone().unwrap_or_else(|| SchemaKind::Null.into()),
            };
            variant.override_doc(entry.doc);
            variants.push(variant);
        }
        if matches!(tagging, Tagging::Untagged) {
            return SchemaKind::Union { variants, may_overlap: true, exactly_one: true }.into();
        }
        let build_tool = |(entry, payload): (&VariantMetadata, Option<SchemaNode>)| Tool {
            name: entry.name.into(),
            doc: entry.doc.into(),
            arguments: payload.unwrap_or_else(|| SchemaNode::object(Vec::new())),
        };
        let tools =
            if self.path.is_root() { metadata.iter().zip(payloads).map(build_tool).collect() } else { Vec::new() };
        SchemaNode { tools, ..SchemaNode::tagged_union(variants) }
    }
}
