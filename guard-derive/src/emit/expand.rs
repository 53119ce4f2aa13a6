//! Assembles the trait impls.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use serde_derive_internals::Ctxt;
use syn::spanned::Spanned;
use syn::{DeriveInput, Generics, Ident, Type, parse_quote};

use super::common::{ImplFragments, emit_check_calls, make_codec_type, make_kind_path};
use super::{adapters, enums, partial, rules, structs};
use crate::attr::Attrs;
use crate::model::{Data, Input};

/// The field types that must implement `Describe`.
fn get_encoded_types<'i>(input: &'i Input<'_>) -> impl Iterator<Item = &'i Type> {
    let fields = input.fields().filter(|field| {
        !field.serde.skip_deserializing() && !field.attrs.has("foreign") && input.source_type().is_none()
    });
    fields.map(|field| field.get_wire_type()).chain(input.source_type()).filter(|ty| !input.is_generic(ty))
}

/// Statements at the start of each method. For a field type without the derive they produce identical errors,
/// which the compiler deduplicates, and which suppress the method's other errors for that type.
fn make_type_assertions(input: &Input<'_>) -> TokenStream {
    let kinds = get_encoded_types(input).map(make_kind_path);
    quote!(#(let _: #kinds;)*)
}

/// The type's generics, with the bounds that the impls require.
fn make_bounded_generics(input: &Input<'_>) -> Generics {
    let mut generics = input.original.generics.clone();
    let encoded_parameters: Vec<Ident> = get_encoded_parameters(input);
    let parameters: Vec<Ident> = generics.type_params().map(|param| param.ident.clone()).collect();
    let predicates = &mut generics.make_where_clause().predicates;
    for parameter in parameters {
        predicates.push(if encoded_parameters.contains(&parameter) {
            parse_quote!(#parameter: __p::Describe)
        } else {
            parse_quote!(#parameter: 'static)
        });
    }
    for field in input.fields().filter(|field| input.is_generic(field.ty)) {
        let (ty, codec_type) = (field.ty, make_codec_type(field));
        if matches!(field.serde.default(), serde_derive_internals::attr::Default::Default) {
            predicates.push(parse_quote!(#ty: ::core::default::Default));
        }
        if field.attrs.has("foreign") {
            predicates.push(parse_quote!(#codec_type: __p::Describe));
        }
    }
    generics
}

/// The type parameters that a deserialized field or the source type uses.
fn get_encoded_parameters(input: &Input<'_>) -> Vec<Ident> {
    let field_types = input
        .fields()
        .filter(|field| !field.serde.skip_deserializing() && !field.attrs.has("foreign"))
        .map(|field| field.ty);
    let types: Vec<&Type> = field_types.chain(input.source_type()).collect();
    let is_used = |parameter: &Ident| types.iter().any(|ty| crate::model::contains_ident(quote!(#ty), &[parameter]));
    input.original.generics.type_params().map(|param| param.ident.clone()).filter(is_used).collect()
}

/// The declared context, or else that of the first type parameter that requires one.
fn emit_context_type(input: &Input<'_>) -> TokenStream {
    match &input.attrs.context {
        Some(context) => quote!(__llm::Needs<#context>),
        None => (get_encoded_parameters(input).iter().rev()).fold(
            quote!(__llm::Ready),
            |rest, parameter| quote!(<<#parameter as __p::Describe>::Context as __p::kind::ContextRequirement>::Or<#rest>),
        ),
    }
}

/// Asserts that each field type implements `Describe`, and requires no context other than the declared one.
fn emit_field_assertions(input: &Input<'_>) -> TokenStream {
    let declared_context =
        input.attrs.context.as_ref().map_or_else(|| quote!(__llm::Ready), |context| quote!(__llm::Needs<#context>));
    let assertions = get_encoded_types(input).map(
        |ty| quote_spanned!(ty.span()=> __p::kind::assert_context_satisfied::<<#ty as __p::Describe>::Context, #declared_context>();),
    );
    let type_assertions = make_type_assertions(input);
    quote!(const _: () = { #type_assertions #(#assertions)* };)
}

pub fn expand(input: &Input<'_>) -> TokenStream {
    let ImplFragments {
        items,
        decode_items,
        validate_rules,
        kind,
        decode,
        decode_members,
        encode,
        validate,
        expected,
        schema,
        layout,
    } = match (&input.data, input.source_type()) {
        (_, Some(source_type)) => structs::emit_converted(input, source_type),
        (Data::Struct(body), _) => structs::emit_struct(input, body),
        (Data::Enum(variants), _) => enums::emit_enum(input, variants),
    };
    let (ident, doc, attrs) = (&input.original.ident, &input.attrs.doc, &input.attrs);
    let name = &input.serde.name().deserialize_name().value;
    let generics = make_bounded_generics(input);
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let (kind, context) = (kind.unwrap_or_else(|| quote!(__p::kind::Other)), emit_context_type(input));
    let (constants, crate_path) = (rules::emit_constants(input), attrs.get_crate_path());
    let adapters = adapters::emit_adapters(input);
    let (assertions, type_assertions) = (emit_field_assertions(input), make_type_assertions(input));

    let is_sensitive = attrs.has("sensitive")
        || input.source_type().is_some() && input.fields().any(|field| field.attrs.has("sensitive"));
    let with_redaction = |receiver: TokenStream, body: TokenStream| {
        if is_sensitive { quote!(#receiver.with_redaction(true, |#receiver| { #body })) } else { body }
    };
    let emit_checks = |value: TokenStream| emit_check_calls(input, &attrs.checks, &value, &value, is_sensitive);
    let with_checks = |decode_expr: TokenStream| {
        let checks_pass = emit_checks(quote!(&__value));
        let checked_decode = quote! {
            let __start = __d.seek_value();
            let __value: Self = { #decode_expr }?;
            if __d.validate_span(__d.span_from(__start), |__v| #checks_pass) { __p::Some(__value) } else { __p::None }
        };
        with_redaction(quote!(__d), if attrs.checks.is_empty() { decode_expr } else { checked_decode })
    };
    // A struct's `decode` only calls `decode_members`, which runs the checks.
    let has_named_fields = matches!(&input.data, Data::Struct(_))
        && decode_members.is_some()
        && input.newtype_field().is_none()
        && input.source_type().is_none();
    let decode = if has_named_fields { decode } else { with_checks(decode) };
    let decode_members = decode_members.map(with_checks).map(|body| {
        quote!(#[inline] fn decode_members(__d: &mut __p::Decoder<'_>, __shared: __p::Option<&mut __p::SharedObject>) -> __p::Option<Self> { #type_assertions #body })
    });
    let checks_pass = (!attrs.checks.is_empty() && input.source_type().is_none())
        .then(|| emit_checks(quote!(self)))
        .map(|checks_pass| quote!(&& #checks_pass));
    let (encode, validate) =
        (with_redaction(quote!(__e), encode), with_redaction(quote!(__v), quote!(({ #validate }) #checks_pass)));

    let layout = layout
        .filter(|_| !is_sensitive)
        .map(|layout| quote!(#[inline] fn get_layout() -> __p::Layout { #type_assertions #layout }));
    let (partial_struct, partial_impls) = partial::emit_partial(input, &generics).unwrap_or_default();
    let version = attrs.version.map(|version| quote!(const VERSION: __p::Option<__p::u64> = __p::Some(#version);));
    let context_hasher = attrs.context.as_ref().map(|context| {
        quote!(__s.set_context_hasher(|__any| {
            #[allow(unused_imports)]
            use __p::{HashableContext as _, OpaqueContext as _};
            (&__p::ContextProbe(__any.downcast_ref::<#context>()?)).hash_context()
        });)
    });
    let upgrade_method = attrs.upgrades_from.as_ref().map(|previous_type| {
        let call =
            quote_spanned!(previous_type.span()=> __p::upgrade::<#previous_type, Self, __S>(__contract, __reply));
        quote! {
            fn parse_and_upgrade<__S>(__contract: &__llm::Contract<'_, Self, __S>, __reply: &__p::str)
                -> __p::Option<::core::result::Result<__llm::Accepted<Self>, __llm::Rejection>> { #call }
        }
    });

    quote! {
        #partial_struct
        // Tokens that carry the user's spans are linted as the user's code.
        #[allow(unused_qualifications, clippy::redundant_closure, clippy::redundant_closure_call)]
        const _: () = {
            use #crate_path as __llm;
            use __llm::__private as __p;
            #adapters
            #constants
            #assertions
            #items
            #partial_impls

            #[automatically_derived]
            impl #impl_generics __p::Encode for #ident #type_generics #where_clause {
                #[inline]
                fn encode(&self, __e: &mut __p::Encoder) { #type_assertions #encode }
            }

            #[automatically_derived]
            impl #impl_generics __p::Validate for #ident #type_generics #where_clause {
                #validate_rules
                #[inline]
                fn validate_contents(&self, __v: &mut __p::Validator<'_, '_>) -> __p::bool { #type_assertions #validate }
                #[inline]
                fn is_nullable(&self) -> __p::bool { <Self as __p::Decode>::NULLABLE }
            }

            #[automatically_derived]
            impl #impl_generics __p::Decode for #ident #type_generics #where_clause {
                #decode_items
                #[inline]
                fn decode(__d: &mut __p::Decoder<'_>, __rules: &__p::Rules) -> __p::Option<Self> { #type_assertions #decode }
                #decode_members
                #[inline]
                fn describe_expected(__rules: &__p::Rules) -> __llm::Description { #expected }
            }

            #[automatically_derived]
            impl #impl_generics __p::Describe for #ident #type_generics #where_clause {
                type Kind = #kind;
                type Context = #context;
                #[inline]
                fn describe_schema(__s: &mut __p::Describer<'_>) -> __p::SchemaNode {
                    #context_hasher
                    __s.describe_named::<Self>(#name, #doc, &__TYPE_RULES, |__s| { #type_assertions #schema })
                }
                #layout
            }

            #[automatically_derived]
            impl #impl_generics __llm::LlmOutput for #ident #type_generics #where_clause {
                const NAME: &'static __p::str = #name;
                #version
                #upgrade_method
            }
        };
    }
}

/// Emits `errors` with stub impls, so that uses of the type cause no follow-up errors.
pub fn expand_fallback(input: &DeriveInput, errors: Option<syn::Error>) -> TokenStream {
    let errors = errors.map(syn::Error::into_compile_error);
    let ident = &input.ident;
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    let bounds = where_clause.map(|clause| &clause.predicates);
    let target = quote!(#ident #type_generics where Self: 'static, #bounds);
    let ignored_errors = Ctxt::new();
    let crate_path = Attrs::from_syn(&ignored_errors, &input.attrs).get_crate_path();
    drop(ignored_errors.check());
    quote! {
        #errors
        const _: () = {
            use #crate_path as __llm;
            use __llm::__private as __p;
            impl #impl_generics __p::Encode for #target {
                fn encode(&self, _: &mut __p::Encoder) {}
            }
            impl #impl_generics __p::Validate for #target {}
            impl #impl_generics __p::Decode for #target {
                fn decode(_: &mut __p::Decoder<'_>, _: &__p::Rules) -> __p::Option<Self> { ::core::unreachable!() }
                fn describe_expected(_: &__p::Rules) -> __llm::Description { ::core::unreachable!() }
            }
            impl #impl_generics __p::Describe for #target {
                type Kind = __p::kind::Other;
                type Context = __llm::Ready;
                fn describe_schema(_: &mut __p::Describer<'_>) -> __p::SchemaNode { ::core::unreachable!() }
            }
            impl #impl_generics __llm::LlmOutput for #target {
                const NAME: &'static __p::str = "";
            }
        };
    }
}
