//! The names and expressions that the emitters share.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident};

use crate::attr::Attrs;
use crate::model::{Field, Input};

/// The generated code that depends on the kind of type. The bodies `decode` and `decode_members`
/// evaluate to an `Option<Self>`, before the type-level checks.
#[derive(Default)]
pub struct ImplFragments {
    /// Constants and assertions, emitted outside the impls.
    pub items: TokenStream,
    /// Additional associated items of the `Decode` impl.
    pub decode_items: TokenStream,
    /// The `validate_rules` method, for a type that forwards rules to its inner value.
    pub validate_rules: TokenStream,
    pub kind: Option<TokenStream>,
    pub decode: TokenStream,
    pub decode_members: Option<TokenStream>,
    pub encode: TokenStream,
    pub validate: TokenStream,
    pub expected: TokenStream,
    pub schema: TokenStream,
    /// An expression for the type's `Layout`, unless it is opaque.
    pub layout: Option<TokenStream>,
}

/// The type that implements the codec traits for `field`.
pub fn make_codec_type(field: &Field<'_>) -> TokenStream {
    let ty = field.ty;
    if field.attrs.has("foreign") {
        quote_spanned!(ty.span()=> __p::Foreign<#ty>)
    } else if let Some(wire) = &field.attrs.wire {
        let adapter = make_adapter_ident(field);
        quote_spanned!(wire.span()=> __p::Adapted<#wire, #adapter>)
    } else {
        quote_spanned!(ty.span()=> __p::kind::Identity<#ty>)
    }
}

pub fn make_adapter_ident(field: &Field<'_>) -> Ident {
    format_ident!("__Adapter{}", field.id)
}

/// The `PhantomData` type of the kind of `ty`, with the span of `ty`.
pub fn make_kind_path(ty: &(impl quote::ToTokens + Spanned)) -> TokenStream {
    quote_spanned!(ty.span()=> ::core::marker::PhantomData<<#ty as __p::Describe>::Kind>)
}

pub fn make_rules_ident(field: &Field<'_>) -> Ident {
    format_ident!("__RULES{}", field.id)
}

/// An expression for a reference to the rules of `field`.
pub fn emit_rules_ref(field: &Field<'_>) -> TokenStream {
    let name = make_rules_ident(field);
    if has_rules(&field.attrs) { quote!(&#name) } else { quote!(&__p::Rules::NONE) }
}

/// An expression that runs `checks` on the reference `value`, and is true if they pass.
/// It requires the validator `__v` in scope, and searches `encodable` for sensitive values to redact.
pub fn emit_check_calls(
    input: &Input<'_>,
    checks: &[Expr],
    value: &TokenStream,
    encodable: &TokenStream,
    is_sensitive: bool,
) -> TokenStream {
    let calls = checks.iter().map(|check| {
        let faults = match &input.attrs.context {
            Some(context) => quote_spanned!(check.span()=> __v.run_with_context::<#context>(|__context| __p::Check::run(#check, #value, __context))),
            None => quote_spanned!(check.span()=> __llm::IntoFaults::into_faults((#check)(#value))),
        };
        quote!({ let __faults = #faults; __v.report_faults(__faults, #encodable, #is_sensitive) })
    });
    quote!((!__v.should_run_checks() || (true #(& #calls)*)))
}

pub fn has_rules(attrs: &Attrs) -> bool {
    attrs.quotes_input_if_text
        || attrs
            .specified_names
            .iter()
            .any(|name| !["check", "foreign", "wire", "crate", "partial"].iter().any(|other| name == other))
}
