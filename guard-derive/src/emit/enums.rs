//! Code generation for enums, in serde's four representations.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_derive_internals::ast::Style;
use serde_derive_internals::attr::TagType;

use super::body::{Emitter, emit_field_metadata};
use super::common::{ImplFragments, emit_rules_ref, make_codec_type};
use super::rules;
use crate::literal::{self, to_json_string};
use crate::model::{Input, Variant};

pub fn emit_enum(input: &Input<'_>, all_variants: &[Variant<'_>]) -> ImplFragments {
    let variants: Vec<_> = all_variants.iter().filter(|variant| !variant.serde.skip_deserializing()).collect();
    let emitters: Vec<_> = (variants.iter().enumerate())
        .map(|(index, variant)| {
            let ident = &variant.original.ident;
            Emitter { input, body: &variant.body, path: quote!(Self::#ident), object: format_ident!("__OBJECT{index}") }
        })
        .collect();
    let map_variants = |emit: &dyn Fn(&Variant<'_>, &Emitter<'_, '_>) -> TokenStream| -> Vec<TokenStream> {
        variants.iter().zip(&emitters).map(|(variant, emitter)| emit(variant, emitter)).collect()
    };
    let (tag, indices, variant_count) = (input.serde.tag(), 0..variants.len(), variants.len());
    let (metadata, patterns, payloads) = (
        map_variants(&|variant, _| emit_variant_metadata(input, variant)),
        map_variants(&|_, emitter| emitter.emit_pattern()),
        map_variants(&|_, emitter| emit_payload(emitter, tag)),
    );
    let (encodes, validations) = (
        map_variants(&|variant, emitter| emit_variant_encode(variant, emitter, tag)),
        map_variants(&|variant, emitter| emit_variant_validate(variant, emitter, tag)),
    );
    let schemas =
        map_variants(&|variant, emitter| match emitter.emit_schema(matches!(tag, TagType::Internal { .. })) {
            _ if variant.is_unit() => quote!(__p::None),
            schema => quote!(__p::Some(#schema)),
        });
    let objects = map_variants(&|_, emitter| emitter.emit_object_static());
    let payload = quote!(|__d, __index, __shared| match __index { #(#indices => #payloads,)* _ => __p::None });
    let emit_single_key_object = |name: &str| {
        let (key, warn_on_unknown) =
            (emit_field_metadata(name, &[], "", &quote!(&__p::Rules::NONE)), input.attrs.warns_on_unknown_fields());
        quote!(&__p::Object::new(&[#key], #warn_on_unknown))
    };
    let tagging = match tag {
        TagType::External => quote!(External),
        TagType::Internal { tag } => {
            Some(emit_single_key_object(tag)).map(|tag| quote!(Internal(#tag))).unwrap_or_default()
        }
        TagType::Adjacent { tag, content } => Some((emit_single_key_object(tag), emit_single_key_object(content)))
            .map(|(tag, content)| quote!(Adjacent(#tag, #content)))
            .unwrap_or_default(),
        TagType::None => quote!(Untagged),
    };
    let assertions = rules::emit_generic_assertions(input);
    let mut fragments = ImplFragments {
        items: quote!(const __VARIANTS: &[__p::VariantMetadata] = &[#(#metadata),*]; const __TAGGING: __p::Tagging = __p::Tagging::#tagging; #(#objects)*),
        decode: quote!(__p::decode_tagged(__d, __TAGGING, __VARIANTS, __rules, #payload)),
        // A skipped variant cannot be serialized, which the round-trip check of `to_json` detects.
        encode: quote!(match self { #(#patterns => { #encodes })* _ => { __e.require_round_trip_check(); __e.write_raw("null"); } }),
        validate: quote!(#assertions match self { #(#patterns => #validations,)* _ => __p::report_skipped_variant(__v, __VARIANTS) }),
        expected: quote!(__TAGGING.describe_expected(__VARIANTS)),
        schema: quote!(let __payloads = ::std::vec![#(#schemas),*]; __s.describe_enum(__TAGGING, __VARIANTS, __payloads)),
        ..ImplFragments::default()
    };
    let emit_assertions = |tag: Option<&str>| {
        map_variants(&|_, emitter| {
            if tag.is_some() || matches!(emitter.body.style, Style::Struct) {
                emitter.emit_merge_assertions(tag, false)
            } else {
                quote!()
            }
        })
    };
    fragments.items.extend(emit_assertions(if let TagType::Internal { tag } = tag { Some(tag) } else { None }));
    let (tag_keys, variant_keys) = match tag {
        TagType::External if variants.iter().all(|variant| variant.is_unit()) => {
            let (indices, paths) = (0..variant_count, map_variants(&|_, emitter| emitter.path.clone()));
            fragments.kind = Some(quote!(__p::kind::FormattedText));
            let build = quote!(|__index| match __index { #(#indices => __p::Some(#paths),)* _ => __p::None });
            fragments.decode = quote!(__p::decode_unit_enum(__d, __VARIANTS, __rules, #build));
            if input.attrs.checks.is_empty() && !input.attrs.has("sensitive") {
                fragments.decode_items = quote! {
                    #[inline]
                    fn from_key(__key: &__p::str) -> __p::Option<Self> { __p::VariantMetadata::find_index(__VARIANTS, __key).and_then(#build) }
                };
            }
            return fragments;
        }
        TagType::External => return fragments,
        TagType::None => {
            let (expected, nullable) = (
                map_variants(&|_, emitter| emitter.emit_expected()),
                map_variants(&|_, emitter| emit_nullable(emitter)),
            );
            fragments.decode_items = quote!(const NULLABLE: __p::bool = false #(|| #nullable)*;);
            fragments.decode = quote!(__p::decode_untagged(__d, #variant_count, #payload));
            fragments.expected = quote!(__p::describe_any_of(&[#(#expected),*]));
            return fragments;
        }
        TagType::Internal { tag } => (vec![tag], map_variants(&|_, emitter| emitter.emit_keys())),
        TagType::Adjacent { tag, content } => (vec![tag, content], Vec::new()),
    };
    // `decode` and `decode_members` share one copy of the payload decoder.
    fragments.decode_items = quote! {
        const KEYS: __p::Keys = __p::Keys { own_keys: &[#(#tag_keys),*], variants: &[#(#variant_keys),*], ..__p::Keys::EMPTY };
        const PAYLOAD: __p::Payload<Self> = #payload;
    };
    fragments.decode = quote!(__p::decode_tagged(__d, __TAGGING, __VARIANTS, __rules, <Self as __p::Decode>::PAYLOAD));
    fragments.decode_members =
        Some(quote!(__p::decode_tagged_members(__d, __TAGGING, __VARIANTS, __shared, <Self as __p::Decode>::PAYLOAD)));
    fragments
}

fn emit_variant_metadata(input: &Input<'_>, variant: &Variant<'_>) -> TokenStream {
    let (name, aliases, doc, is_unit) = (variant.name(), variant.aliases(), &variant.attrs.doc, variant.is_unit());
    let container_repairs = input
        .attrs
        .repairs
        .iter()
        .filter(|(_, target)| target.as_ref().and_then(literal::parse_string).as_deref() == Some(name));
    let (repairs, json_name) =
        (variant.attrs.repairs.iter().chain(container_repairs).map(|(source, _)| source), to_json_string(name));
    let other = variant.serde.other().then(|| quote!(.with_other()));
    quote!(__p::VariantMetadata::new(#name, #json_name, &[#(#aliases),*], &[#(#repairs),*], #doc, #is_unit) #other)
}

fn emit_nullable(emitter: &Emitter<'_, '_>) -> TokenStream {
    match emitter.body.style {
        Style::Unit => quote!(true),
        // A boxed `Self` would make the constant depend on itself.
        Style::Newtype
            if !crate::model::contains_ident(
                make_codec_type(&emitter.body.fields[0]),
                &[&emitter.input.original.ident],
            ) =>
        {
            let codec_type = make_codec_type(&emitter.body.fields[0]);
            quote!(<#codec_type as __p::Decode>::NULLABLE)
        }
        _ => quote!(false),
    }
}

fn emit_payload(emitter: &Emitter<'_, '_>, tag: &TagType) -> TokenStream {
    let decode = emitter.emit_decode();
    match (emitter.body.style, tag) {
        (Style::Unit, TagType::None) => quote!({ <() as __p::Decode>::decode(__d, &__p::Rules::NONE)?; #decode }),
        (Style::Unit, _) => decode,
        (Style::Struct, _) => quote!({ __p::expect_object(__d)?; #decode }),
        (Style::Tuple, _) => quote!({ __p::expect_array(__d)?; #decode }),
        (Style::Newtype, _) => {
            let field = &emitter.body.fields[0];
            let (codec_type, rules) = (make_codec_type(field), emit_rules_ref(field));
            match tag {
                TagType::Internal { tag } => {
                    let assertions = emitter.emit_merge_assertions(Some(tag), true);
                    let decode = emitter.emit_decode_newtype(
                        field,
                        &quote!(__p::decode_newtype_members::<#codec_type>(__d, __shared, #rules, &__p::Rules::NONE)),
                    );
                    quote!({ #assertions __p::expect_object(__d)?; #decode })
                }
                _ => emitter.emit_decode_newtype(field, &quote!(__p::decode_value::<#codec_type>(__d, #rules))),
            }
        }
    }
}

fn emit_variant_encode(variant: &Variant<'_>, emitter: &Emitter<'_, '_>, tag: &TagType) -> TokenStream {
    let name = to_json_string(variant.name());
    let (prefix, encode_payload) = match tag {
        TagType::None => {
            // The same JSON may decode as another variant.
            let encode_payload = emitter.emit_encode();
            return quote!(__e.require_round_trip_check(); #encode_payload);
        }
        TagType::External if variant.is_unit() => return quote!(__e.write_raw(#name);),
        TagType::External => (format!("{{{name}:"), emitter.emit_encode()),
        TagType::Adjacent { tag, content } if !variant.is_unit() => {
            (format!("{{{}:{name},{}:", to_json_string(tag), to_json_string(content)), emitter.emit_encode())
        }
        TagType::Internal { tag } | TagType::Adjacent { tag, .. } => {
            (format!("{{{}:{name},", to_json_string(tag)), emitter.emit_encode_members())
        }
    };
    quote!(__e.write_raw(#prefix); #encode_payload __e.close('}');)
}

fn emit_variant_validate(variant: &Variant<'_>, emitter: &Emitter<'_, '_>, tag: &TagType) -> TokenStream {
    let validate = emitter.emit_validate();
    let key = match tag {
        _ if variant.is_unit() => return validate,
        TagType::External => variant.name(),
        TagType::Adjacent { content, .. } => content,
        TagType::Internal { .. } | TagType::None => return validate,
    };
    quote!(__v.with_field(#key, |__v| #validate))
}
