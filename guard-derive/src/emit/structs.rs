//! Code generation for structs, and for types with `#[serde(from)]` or `#[serde(try_from)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use serde_derive_internals::ast::Style;
use syn::Type;
use syn::spanned::Spanned;

use super::body::{Emitter, emit_encodable_ref};
use super::common::{ImplFragments, emit_rules_ref, has_rules, make_codec_type};
use super::{enums, rules};
use crate::model::{Body, Data, Field, Input};

pub fn emit_struct(input: &Input<'_>, body: &Body<'_>) -> ImplFragments {
    let emitter = Emitter { input, body, path: quote!(Self), object: format_ident!("__OBJECT") };
    if let Some(field) = input.newtype_field() {
        return emit_newtype(&emitter, field);
    }
    let (pattern, decode, encode, validate) =
        (emitter.emit_pattern(), emitter.emit_decode(), emitter.emit_encode(), emitter.emit_validate());
    let assertions = rules::emit_generic_assertions(input);
    let mut fragments = ImplFragments {
        items: emitter.emit_object_static(),
        encode: quote!(let #pattern = self; #encode),
        validate: quote!(#assertions let #pattern = self; #validate),
        expected: emitter.emit_expected(),
        schema: emitter.emit_schema(false),
        ..ImplFragments::default()
    };
    match body.style {
        Style::Struct => {
            let keys = emitter.emit_keys();
            fragments.items.extend(emitter.emit_merge_assertions(None, false));
            fragments.decode_items = quote!(const KEYS: __p::Keys = #keys;);
            fragments.decode = quote!(if __d.is_at_object() {
                <Self as __p::Decode>::decode_members(__d, __p::None)
            } else {
                __p::recover_expected_object(__d, __rules)
            });
            fragments.decode_members = Some(decode);
            fragments.layout = Some(emitter.emit_layout());
        }
        Style::Unit => {
            fragments.decode_items = quote!(
                const NULLABLE: __p::bool = true;
            );
            fragments.decode = quote!(<() as __p::Decode>::decode(__d, __rules)?; #decode);
        }
        _ => {
            fragments.decode =
                quote!(if !__d.is_at_array() { return __p::recover_expected_array(__d, __rules); } #decode)
        }
    }
    fragments
}

/// Emits a struct that is serialized as `field`, with both the field's rules and the type's (`__INNER_RULES`).
fn emit_newtype(emitter: &Emitter<'_, '_>, field: &Field<'_>) -> ImplFragments {
    let (codec_type, field_rules, pattern, value) =
        (make_codec_type(field), emit_rules_ref(field), emitter.emit_pattern(), emit_encodable_ref(field));
    // In the common case, only one level has rules and a single pass is sufficient.
    let is_layered = has_rules(&field.attrs) && has_rules(&emitter.input.attrs);
    let primary_rules = if has_rules(&field.attrs) { field_rules.clone() } else { quote!(&__INNER_RULES) };
    let decode_expr = match is_layered {
        true => quote!(__p::decode_layered_newtype::<#codec_type>(__d, #field_rules, &__INNER_RULES, __rules)),
        false => quote!(__p::decode_newtype::<#codec_type>(__d, #primary_rules, __rules)),
    };
    let (encode, validate, assertions) =
        (Emitter::emit_encode_newtype(field), emitter.emit_validate(), rules::emit_generic_assertions(emitter.input));
    let from_missing_field = emitter.input.serde.transparent().then(|| {
        let constructor =
            emitter.emit_constructor_from(field, &quote!(<#codec_type as __p::Decode>::from_missing_field()));
        quote!(fn from_missing_field() -> __p::Option<Self> { #constructor })
    });
    ImplFragments {
        decode_items: quote! {
            const NULLABLE: __p::bool = <#codec_type as __p::Decode>::NULLABLE;
            const KEYS: __p::Keys = <#codec_type as __p::Decode>::KEYS;
            #from_missing_field
        },
        validate_rules: quote! {
            #[inline]
            fn validate_rules(&self, __v: &mut __p::Validator<'_, '_>, __rules: &__p::Rules) -> __p::bool { let #pattern = self; __p::Validate::validate_rules(#value, __v, __rules) }
        },
        // The adapter of a wire type is private, and so cannot appear in an associated type.
        kind: Some(field.attrs.wire.as_ref().map_or_else(
            || quote!(<#codec_type as __p::Describe>::Kind),
            |wire| quote!(<#wire as __p::Describe>::Kind),
        )),
        decode: emitter.emit_decode_newtype(field, &decode_expr),
        decode_members: Some(emitter.emit_decode_newtype(
            field,
            &quote!(__p::decode_newtype_members::<#codec_type>(__d, __shared, #field_rules, &__INNER_RULES)),
        )),
        encode: quote!(let #pattern = self; #encode),
        validate: quote!(#assertions let #pattern = self; (#validate) && __v.validate_all_rules(#value, &__INNER_RULES)),
        expected: quote!(<#codec_type as __p::Decode>::describe_expected(#primary_rules)),
        schema: quote!(let __schema = __s.describe_inner::<#codec_type>(#field_rules); __s.add_rules::<#codec_type>(__schema, &__INNER_RULES)),
        layout: (!is_layered)
            .then(|| quote!(__p::Layout::Newtype(<#codec_type as __p::Describe>::get_layout, #primary_rules))),
        ..ImplFragments::default()
    }
}

/// Emits a type with `#[serde(from)]` or `#[serde(try_from)]`. Without `into`, the value is encoded
/// field by field, as in serde.
pub fn emit_converted(input: &Input<'_>, source_type: &Type) -> ImplFragments {
    let (items, encode) = match (input.serde.type_into(), &input.data) {
        (Some(into), _) => (
            TokenStream::new(),
            quote_spanned!(into.span()=> __p::Encode::encode(&::core::convert::Into::<#into>::into(::core::clone::Clone::clone(self)), __e);),
        ),
        (None, Data::Struct(body)) => {
            Some(emit_struct(input, body)).map(|fragments| (fragments.items, fragments.encode)).unwrap_or_default()
        }
        (None, Data::Enum(variants)) => Some(enums::emit_enum(input, variants))
            .map(|fragments| (fragments.items, fragments.encode))
            .unwrap_or_default(),
    };
    let convert = |decode_expr: TokenStream| quote_spanned!(source_type.span()=> let __start_offset = __d.seek_value(); let __source = #decode_expr?; __p::convert_value::<#source_type, Self>(__d, __start_offset, __source));
    ImplFragments {
        items,
        decode_items: quote! {
            const NULLABLE: __p::bool = <#source_type as __p::Decode>::NULLABLE;
            const KEYS: __p::Keys = <#source_type as __p::Decode>::KEYS;
        },
        validate_rules: quote! {
            fn validate_rules(&self, __v: &mut __p::Validator<'_, '_>, __rules: &__p::Rules) -> __p::bool { __p::validate_source_rules::<#source_type>(__v, self, __rules) }
        },
        kind: Some(quote!(<#source_type as __p::Describe>::Kind)),
        decode: convert(quote!(__p::decode_newtype::<#source_type>(__d, &__INNER_RULES, __rules))),
        decode_members: Some(convert(
            quote!(__p::decode_newtype_members::<#source_type>(__d, __shared, &__p::Rules::NONE, &__INNER_RULES)),
        )),
        encode: quote!(__e.require_round_trip_check(); #encode),
        validate: quote!(__p::validate_converted(__v, self)),
        expected: quote!(<#source_type as __p::Decode>::describe_expected(&__INNER_RULES)),
        schema: quote!(__s.describe_inner::<#source_type>(&__INNER_RULES)),
        layout: None,
    }
}
