//! Reports unsupported and misplaced attributes. Checks that depend on a field's type are left to the compiler.

use std::collections::HashSet;

use quote::ToTokens;
use serde_derive_internals::Ctxt;
use serde_derive_internals::ast::Style;
use serde_derive_internals::attr::TagType;
use syn::{Attribute, Ident};

use crate::attr::{Attrs, references_context};
use crate::literal;
use crate::model::{Body, Data, Field, Input, Variant, contains_ident};
use crate::predicates::PREDICATES;
use crate::third_party::find_third_party_rules;

const RULE_ATTRIBUTES: &[&str] =
    &["range", "length", "enum", "unique", "each", "equals", "equals_if_some", "quoted_from"];
const STAGE_ATTRIBUTES: &[&str] = &["warn", "repair", "repair_with"];
const COMMON_ATTRIBUTES: &[&str] = &["sensitive", "example", "check"];

/// The unsupported serde attributes, each group with the reason for its error message.
const UNSUPPORTED_SERDE_ATTRIBUTES: &[(&[&str], &str)] = &[
    (&["borrow"], "the type must own its data"),
    (&["remote", "getter"], "mark the field of the foreign type `#[llm(foreign)]`"),
    (&["field_identifier", "variant_identifier"], "an identifier is not a value"),
];

pub fn validate_input(errors: &Ctxt, input: &Input<'_>) {
    let validator = Validator { errors, input };
    validator.validate_container();
    input.bodies().into_iter().for_each(|body| validator.validate_body(body));
    if let Data::Enum(variants) = &input.data {
        validator.validate_variants(variants);
    }
}

struct Validator<'v, 'a> {
    errors: &'v Ctxt,
    input: &'v Input<'a>,
}

/// Returns the keys of every `#[serde(..)]`.
fn collect_serde_keys(attributes: &[Attribute]) -> Vec<Ident> {
    let lists = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("serde"))
        .filter_map(|attribute| attribute.meta.require_list().ok());
    let to_ident = |token| if let proc_macro2::TokenTree::Ident(ident) = token { Some(ident) } else { None };
    lists.flat_map(|list| list.tokens.clone()).filter_map(to_ident).collect()
}

impl Validator<'_, '_> {
    fn report_error(&self, tokens: impl ToTokens, message: impl std::fmt::Display) {
        self.errors.error_spanned_by(tokens, message);
    }

    fn reject_serde_keys(&self, attributes: &[Attribute], names: &[&str], reason: &str) {
        for key in collect_serde_keys(attributes).iter().filter(|key| names.iter().any(|name| key == name)) {
            self.report_error(key, format!("LlmOutput does not support `#[serde({key})]`: {reason}"));
        }
    }

    fn reject_unsupported_serde(&self, attributes: &[Attribute]) {
        UNSUPPORTED_SERDE_ATTRIBUTES
            .iter()
            .for_each(|(names, reason)| self.reject_serde_keys(attributes, names, reason));
    }

    /// Reports third-party rules in `attributes` if none of `llm_attrs` declares a rule.
    fn reject_unenforced_rules(&self, attributes: &[Attribute], llm_attrs: &[&Attrs], allows_rules: bool) {
        let has_rule = |attrs: &&Attrs| {
            !attrs.predicates.is_empty() || RULE_ATTRIBUTES.iter().chain(&["check", "warn"]).any(|name| attrs.has(name))
        };
        let is_rule_declared =
            |attrs: &&Attrs| has_rule(attrs) && (attrs.has("check") || !attrs.warns_on_unknown_fields());
        let rules = find_third_party_rules(attributes);
        let Some(first_rule) = rules.first().filter(|_| !llm_attrs.iter().any(is_rule_declared)) else { return };
        let mut replacements: Vec<_> = rules.iter().map(|rule| rule.replacement.as_str()).collect();
        replacements.dedup();
        let replacement = if allows_rules { replacements.join(", ") } else { "check = your_function".into() };
        let (attribute, key) = (&first_rule.attribute, &first_rule.key);
        self.report_error(
            key,
            format!("LlmOutput does not enforce `#[{attribute}({key})]`; add `#[llm({replacement})]`"),
        );
    }

    fn check_allowed(&self, attrs: &Attrs, allowed: &[&[&str]], location: &str) {
        let mut allowed_names = allowed.concat();
        if allowed.contains(&RULE_ATTRIBUTES) {
            allowed_names.extend(PREDICATES.iter().map(|predicate| predicate.name));
        }
        for name in attrs.specified_names.iter().filter(|name| !allowed_names.iter().any(|allowed| name == allowed)) {
            self.report_error(name, format!("`{name}` does not apply {location}"));
        }
    }

    fn validate_container(&self) {
        let Input { original, attrs, serde, data } = self.input;
        self.reject_unsupported_serde(&original.attrs);
        let newtype_field = self.input.newtype_field();
        if self.input.source_type().is_none() {
            let llm_attrs: Vec<_> = newtype_field.iter().map(|field| &field.attrs).chain([attrs]).collect();
            self.reject_unenforced_rules(&original.attrs, &llm_attrs, newtype_field.is_some());
        }
        if let Some(lifetime) = original.generics.lifetimes().next() {
            self.report_error(
                lifetime,
                format!(
                    "LlmOutput does not support the lifetime parameter `{lifetime}`: the type must own its data",
                    lifetime = lifetime.lifetime
                ),
            );
        }
        if serde.is_packed() {
            self.report_error(&original.ident, "LlmOutput cannot borrow the fields of a packed struct");
        }
        if self.input.source_type().is_none() {
            self.reject_serde_keys(
                &original.attrs,
                &["into"],
                "without `from` or `try_from`, the serialized value could not be deserialized",
            );
        }
        let container_attributes: &[&str] =
            if attrs.quotes_input { &["context", "crate", "quoted_from"] } else { &["context", "crate"] };
        match data {
            _ if self.input.source_type().is_some() || self.input.newtype_field().is_some() => {
                self.check_allowed(
                    attrs,
                    &[container_attributes, RULE_ATTRIBUTES, STAGE_ATTRIBUTES, COMMON_ATTRIBUTES],
                    "to a newtype, transparent or converted type",
                );
                self.validate_rules(
                    attrs,
                    self.input.source_type().or(self.input.newtype_field().map(|field| field.ty)),
                );
                return;
            }
            Data::Struct(Body { style: Style::Struct, .. }) => {
                self.check_allowed(
                    attrs,
                    &[container_attributes, COMMON_ATTRIBUTES, &["warn", "version", "upgrades_from", "partial"]],
                    "to a struct; put it on a field",
                );
                self.reject_serde_keys(
                    &original.attrs,
                    &["tag"],
                    "on a struct; use a field whose type is an enum with one variant",
                );
            }
            Data::Struct(_) => {
                self.check_allowed(attrs, &[container_attributes, COMMON_ATTRIBUTES], "to a tuple or unit struct")
            }
            Data::Enum(_) => self.check_allowed(
                attrs,
                &[container_attributes, COMMON_ATTRIBUTES, &["warn", "repair"]],
                "to an enum; put it on the field that holds the enum",
            ),
        }
        if let Some(warn) = &attrs.warn {
            self.check_allowed(warn, &[&["unknown_fields"]], "to a type; put it on a field");
            self.reject_serde_keys(
                &original.attrs,
                &["deny_unknown_fields"],
                "it conflicts with `warn(unknown_fields)`",
            );
        }
        if let Some(name) = attrs.find("upgrades_from").filter(|_| attrs.version.is_none()) {
            self.report_error(
                name,
                "`upgrades_from` requires `version`, which distinguishes old replies from current ones",
            );
        }
    }

    fn validate_variants(&self, variants: &[Variant<'_>]) {
        let deserialized_variants: Vec<_> =
            variants.iter().filter(|variant| !variant.serde.skip_deserializing()).collect();
        if deserialized_variants.is_empty() {
            self.report_error(
                &self.input.original.ident,
                "LlmOutput requires an enum with at least one deserializable variant",
            );
        }
        let is_untagged = matches!(self.input.serde.tag(), TagType::None);
        let mut names = HashSet::new();
        for variant in variants {
            let attributes = &variant.original.attrs;
            self.reject_unsupported_serde(attributes);
            self.reject_serde_keys(
                attributes,
                &["with", "deserialize_with"],
                "on a variant; put it on the variant's field",
            );
            self.reject_serde_keys(attributes, &["untagged"], "on a single variant; wrap the enum in an untagged one");
            self.reject_serde_keys(
                attributes,
                &["skip_serializing"],
                "the variant could be deserialized but not serialized; use `skip`",
            );
            match variant.body.style {
                Style::Newtype => {
                    self.check_allowed(&variant.attrs, &[&["repair"]], "to a variant; put it on the variant's field")
                }
                _ => self.check_allowed(&variant.attrs, &[&["repair"]], "to a variant"),
            }
            if let Some(name) = variant.attrs.find("repair").or(self.input.attrs.find("repair")).filter(|_| is_untagged)
            {
                self.report_error(
                    name,
                    "`repair` does not apply to an untagged enum, whose variant names are not serialized",
                );
            }
            if matches!(self.input.serde.tag(), TagType::Internal { .. }) && matches!(variant.body.style, Style::Tuple)
            {
                self.report_error(
                    &variant.original.ident,
                    format!("tuple variant `{}` cannot be internally tagged", variant.original.ident),
                );
            }
        }
        for variant in deserialized_variants.iter().filter(|_| !is_untagged) {
            for name in variant.aliases().chain([variant.name()]).filter(|name| !names.insert((*name).to_owned())) {
                self.report_error(
                    &variant.original.ident,
                    format!("another variant already has the serialized name \"{name}\""),
                );
            }
        }
        let variant_repairs =
            variants.iter().flat_map(|variant| variant.attrs.repairs.iter().map(move |repair| (repair, Some(variant))));
        for ((source, target_expr), owner) in variant_repairs.chain(
            self.input.attrs.repairs.iter().filter(|_| self.input.source_type().is_none()).map(|repair| (repair, None)),
        ) {
            let target = target_expr.as_ref().map(literal::parse_string);
            let matches_target =
                |variant: &&Variant<'_>| target.as_ref().is_none_or(|target| target.as_deref() == Some(variant.name()));
            if !literal::parse_string(source).is_some_and(|source| names.insert(source)) {
                self.report_error(
                    source,
                    "expected a string literal that is not already a variant name or a `repair` source",
                );
            } else if !owner.map_or_else(
                || target_expr.is_some() && deserialized_variants.iter().any(matches_target),
                |owner| matches_target(&owner),
            ) {
                self.report_error(
                    target_expr.as_ref().unwrap_or(source),
                    "expected `=>` and the serialized name of the variant",
                );
            }
        }
    }

    fn validate_body(&self, body: &Body<'_>) {
        body.fields.iter().for_each(|field| self.validate_field(field, body));
        if !matches!(body.style, Style::Struct) || self.input.serde.transparent() {
            return;
        }
        let mut names: HashSet<&str> = self.input.attrs.version.iter().map(|_| "version").collect();
        for field in body.keyed_fields() {
            for name in field.aliases().chain([field.name()]).filter(|name| !names.insert(name)) {
                let owner = if name == "version" && self.input.attrs.version.is_some() {
                    "`version = ..`"
                } else {
                    "another field"
                };
                self.report_error(&field.original.ident, format!("{owner} already has the serialized name \"{name}\""));
            }
        }
    }

    fn validate_field(&self, field: &Field<'_>, body: &Body<'_>) {
        let (attrs, attributes) = (&field.attrs, &field.original.attrs);
        self.reject_unsupported_serde(attributes);
        if !matches!(body.style, Style::Struct) && self.input.source_type().is_none() {
            let skip_keys: &[&str] =
                if matches!(body.style, Style::Newtype) { &["skip", "skip_deserializing"] } else { &[] };
            self.reject_serde_keys(
                attributes,
                &[&["default", "skip_serializing", "skip_serializing_if"], skip_keys].concat(),
                "on an unnamed field",
            );
        }
        if self.input.source_type().is_none() && !field.serde.skip_deserializing() {
            let llm_attrs: Vec<_> =
                self.input.newtype_field().map(|_| &self.input.attrs).into_iter().chain([attrs]).collect();
            self.reject_unenforced_rules(attributes, &llm_attrs, !attrs.has("foreign") && !field.serde.flatten());
        }
        self.validate_wire_type(field);
        if let Some(name) = attrs.find("partial").filter(|_| !self.input.attrs.has("partial") || field.is_wrapped()) {
            self.report_error(
                name,
                "`partial` on a field requires `partial` on its struct, and no `wire` or `foreign`",
            );
        }
        if self.input.source_type().is_some() {
            self.check_allowed(
                attrs,
                &[&["sensitive"]],
                "to a field of a type with `from` or `try_from`; put it on the type, or on the source type",
            );
        } else if field.serde.skip_deserializing() {
            self.check_allowed(attrs, &[], "to a skipped field");
        } else if field.serde.flatten() {
            self.check_allowed(
                attrs,
                &[&["sensitive", "check", "partial"]],
                "to a flattened field; put it inside the field's type",
            );
        } else if attrs.has("foreign") {
            self.check_allowed(
                attrs,
                &[&["foreign", "sensitive", "check", "repair", "repair_with"]],
                "to a foreign type, whose schema defines its rules; use `check`",
            );
            self.validate_rules(attrs, Some(field.ty));
        } else {
            self.check_allowed(
                attrs,
                &[RULE_ATTRIBUTES, STAGE_ATTRIBUTES, COMMON_ATTRIBUTES, &["wire", "partial"]],
                "to a field; put it on the type",
            );
            self.validate_rules(attrs, Some(field.ty));
        }
    }

    fn validate_wire_type(&self, field: &Field<'_>) {
        let is_decoded = self.input.source_type().is_none() && !field.serde.skip_deserializing();
        match &field.attrs.wire {
            None if is_decoded => self.reject_serde_keys(
                &field.original.attrs,
                &["with", "deserialize_with"],
                "the schema needs the type that the function reads; add it, as in `#[llm(wire = String)]`",
            ),
            Some(wire) if self.input.is_generic(field.ty) || self.input.is_generic(wire) => {
                self.report_error(field.ty, "`wire` does not apply to a field of a generic type");
            }
            _ => {}
        }
    }

    fn validate_rules(&self, attrs: &Attrs, ty: Option<&syn::Type>) {
        let is_generic = ty.is_some_and(|ty| self.input.is_generic(ty));
        for (_, fact) in &attrs.facts {
            if self.input.attrs.context.is_none() {
                self.report_error(fact, "`ctx` is not declared; add `#[llm(context = YourFacts)]` to the type");
            } else if is_generic {
                self.report_error(fact, "a rule that uses `ctx` does not apply to a field of a generic type");
            }
        }
        for example in attrs.examples.iter().filter(|example| is_generic && literal::to_json(example).is_none()) {
            self.report_error(example, "the example of a generic field must be a literal");
        }
        let const_parameters: Vec<_> = self.input.original.generics.const_params().map(|param| &param.ident).collect();
        let bounds = attrs.lower_bound.iter().chain(&attrs.upper_bound).map(|(bound, _)| bound);
        for bound in bounds
            .chain(attrs.get_predicate_numbers().map(|(_, number)| number))
            .chain(&attrs.min_length)
            .chain(&attrs.max_length)
        {
            if references_context(bound)
                || contains_ident(bound.to_token_stream(), &const_parameters)
                || literal::parse_string(bound).is_some()
            {
                self.report_error(bound, "expected a number or a constant; only `range` and `length` take a value of `ctx`, and no rule takes a generic parameter");
            }
        }
        for value in attrs
            .values
            .iter()
            .filter(|value| literal::parse_string(value).or_else(|| literal::parse_number(value)).is_none())
        {
            self.report_error(value, "`enum` takes literals, or one list in the context, as in `enum(ctx.teams)`");
        }
        for (source, target_expr) in &attrs.repairs {
            if literal::parse_string(source).or_else(|| literal::parse_number(source)).is_none() {
                self.report_error(source, "expected a string or number literal");
            } else if target_expr.as_ref().and_then(literal::to_json).is_none() {
                self.report_error(target_expr.as_ref().unwrap_or(source), "expected `=>` and a literal or `null`");
            }
        }
        if let Some(mismatched_value) = attrs
            .values
            .iter()
            .find(|value| literal::parse_string(value).is_some() != literal::parse_string(&attrs.values[0]).is_some())
        {
            self.report_error(mismatched_value, "the values of `enum` must be all strings or all numbers");
        }
        if let Some(each) = &attrs.each {
            self.check_allowed(each, &[RULE_ATTRIBUTES, STAGE_ATTRIBUTES], "inside `each`");
            self.validate_rules(each, ty);
        }
        if let Some(warn) = &attrs.warn {
            self.check_allowed(warn, &[RULE_ATTRIBUTES], "inside `warn` on a value");
            self.validate_rules(warn, ty);
        }
    }
}
