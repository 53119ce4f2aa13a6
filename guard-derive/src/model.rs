//! The parsed derive input: serde's AST of the type, combined with the `#[llm(..)]` attributes.

use proc_macro2::Span;
use serde_derive_internals::ast::{self, Style};
use serde_derive_internals::{Ctxt, Derive, attr as serde};
use syn::{DeriveInput, Ident, Member, Type};

use crate::attr::Attrs;

pub struct Input<'a> {
    pub original: &'a DeriveInput,
    pub serde: serde::Container,
    pub attrs: Attrs,
    pub data: Data<'a>,
}

pub enum Data<'a> {
    Struct(Body<'a>),
    Enum(Vec<Variant<'a>>),
}

/// The fields of a struct or of a variant.
pub struct Body<'a> {
    pub style: Style,
    pub fields: Vec<Field<'a>>,
}

pub struct Variant<'a> {
    pub original: &'a syn::Variant,
    pub serde: serde::Variant,
    pub attrs: Attrs,
    pub body: Body<'a>,
}

pub struct Field<'a> {
    pub original: &'a syn::Field,
    pub serde: serde::Field,
    pub attrs: Attrs,
    pub member: Member,
    pub ty: &'a Type,
    /// The index among all fields of the type, used in the names of generated constants and variables.
    pub id: usize,
}

impl<'a> Input<'a> {
    pub fn from_syn(errors: &Ctxt, original: &'a DeriveInput) -> Option<Self> {
        if let syn::Data::Union(union) = &original.data {
            errors.error_spanned_by(union.union_token, "LlmOutput cannot be derived for a union");
            return None;
        }
        let container = ast::Container::from_ast(
            errors,
            original,
            Derive::Deserialize,
            &Ident::new("__private", Span::call_site()),
        )?;
        let mut ids = 0..;
        let mut make_body = |style, fields: Vec<ast::Field<'a>>| {
            let fields = fields.into_iter().zip(&mut ids).map(|(field, id)| Field {
                attrs: parse_field_attrs(errors, &field),
                original: field.original,
                serde: field.attrs,
                member: field.member,
                ty: field.ty,
                id,
            });
            Body { style, fields: fields.collect() }
        };
        let data = match container.data {
            ast::Data::Struct(style, fields) => Data::Struct(make_body(style, fields)),
            ast::Data::Enum(variants) => Data::Enum(
                (variants.into_iter())
                    .map(|variant| Variant {
                        attrs: Attrs::from_syn(errors, &variant.original.attrs),
                        original: variant.original,
                        serde: variant.attrs,
                        body: make_body(variant.style, variant.fields),
                    })
                    .collect(),
            ),
        };
        let mut input =
            Self { original, serde: container.attrs, attrs: Attrs::from_syn(errors, &original.attrs), data };
        if input.attrs.quotes_input && input.source_type().is_none() && input.newtype_field().is_none() {
            input.apply_quoting_to_fields();
        }
        Some(input)
    }

    fn apply_quoting_to_fields(&mut self) {
        let is_eligible = |field: &&Field<'_>| {
            !field.serde.skip_deserializing() && !field.serde.flatten() && !self.is_generic(field.ty)
        };
        let ids: Vec<_> = self.fields().filter(is_eligible).map(|field| field.id).collect();
        let bodies = match &mut self.data {
            Data::Struct(body) => vec![body],
            Data::Enum(variants) => variants.iter_mut().map(|variant| &mut variant.body).collect(),
        };
        let fields = bodies.into_iter().flat_map(|body| &mut body.fields);
        fields.filter(|field| ids.contains(&field.id)).for_each(|field| field.attrs.inherit_quoting());
    }

    pub fn bodies(&self) -> Vec<&Body<'a>> {
        match &self.data {
            Data::Struct(body) => vec![body],
            Data::Enum(variants) => variants.iter().map(|variant| &variant.body).collect(),
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field<'a>> {
        self.bodies().into_iter().flat_map(|body| &body.fields)
    }

    /// The field that a newtype or `#[serde(transparent)]` struct is serialized as.
    pub fn newtype_field(&self) -> Option<&Field<'a>> {
        match &self.data {
            Data::Struct(body) if self.serde.transparent() => {
                body.fields.iter().find(|field| field.serde.transparent())
            }
            Data::Struct(Body { style: Style::Newtype, fields }) => fields.first(),
            _ => None,
        }
    }

    /// The source type of `#[serde(from)]` or `#[serde(try_from)]`.
    pub fn source_type(&self) -> Option<&Type> {
        self.serde.type_from().or(self.serde.type_try_from())
    }

    /// Whether `ty` names one of the type's parameters, and so cannot appear in a constant.
    pub fn is_generic(&self, ty: &Type) -> bool {
        let generics = &self.original.generics;
        let names: Vec<_> = generics
            .type_params()
            .map(|param| &param.ident)
            .chain(generics.const_params().map(|param| &param.ident))
            .collect();
        !names.is_empty() && contains_ident(quote::ToTokens::to_token_stream(ty), &names)
    }
}

impl<'a> Body<'a> {
    /// The fields that are deserialized.
    pub fn deserialized_fields(&self) -> impl Iterator<Item = &Field<'a>> {
        self.fields.iter().filter(|field| !field.serde.skip_deserializing())
    }

    /// The deserialized fields that are not flattened.
    pub fn keyed_fields(&self) -> impl Iterator<Item = &Field<'a>> {
        self.deserialized_fields().filter(|field| !field.serde.flatten())
    }

    pub fn flattened_fields(&self) -> impl Iterator<Item = &Field<'a>> {
        self.deserialized_fields().filter(|field| field.serde.flatten())
    }
}

impl Field<'_> {
    /// The type that is decoded, and that the rules apply to.
    pub fn get_wire_type(&self) -> &Type {
        self.attrs.wire.as_ref().unwrap_or(self.ty)
    }

    /// Whether the codec type wraps the field's value, which serde code converts.
    pub fn is_wrapped(&self) -> bool {
        self.attrs.has("foreign") || self.attrs.wire.is_some()
    }

    pub fn name(&self) -> &str {
        &self.serde.name().deserialize_name().value
    }

    pub fn aliases(&self) -> impl Iterator<Item = &str> {
        self.serde.aliases().iter().map(|alias| alias.value.as_str()).filter(|alias| *alias != self.name())
    }
}

impl Variant<'_> {
    pub fn name(&self) -> &str {
        &self.serde.name().deserialize_name().value
    }

    pub fn aliases(&self) -> impl Iterator<Item = &str> {
        self.serde.aliases().iter().map(|alias| alias.value.as_str()).filter(|alias| *alias != self.name())
    }

    pub fn is_unit(&self) -> bool {
        matches!(self.body.style, Style::Unit)
    }
}

/// Parses the attributes of `field`, and supplies the wire type of rust_decimal's string modules.
fn parse_field_attrs(errors: &Ctxt, field: &ast::Field<'_>) -> Attrs {
    let mut attrs = Attrs::from_syn(errors, &field.original.attrs);
    let function = field.attrs.deserialize_with().map(|path| quote::quote!(#path).to_string().replace(' ', ""));
    attrs.wire = attrs.wire.or(match function.as_deref().map(|path| path.trim_start_matches(':')) {
        Some("rust_decimal::serde::str::deserialize") => Some(syn::parse_quote!(__llm::DecimalString)),
        Some("rust_decimal::serde::str_option::deserialize") => {
            Some(syn::parse_quote!(__p::Option<__llm::DecimalString>))
        }
        _ => None,
    });
    attrs
}

/// Whether `tokens` contains one of `names`, at any depth.
pub fn contains_ident(tokens: proc_macro2::TokenStream, names: &[&Ident]) -> bool {
    tokens.into_iter().any(|token| match token {
        proc_macro2::TokenTree::Ident(ident) => names.contains(&&ident),
        proc_macro2::TokenTree::Group(group) => contains_ident(group.stream(), names),
        _ => false,
    })
}
