//! Code generation for fields with a wire type, which serde functions convert.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::common::make_adapter_ident;
use crate::model::{Field, Input};

/// Emits a type that implements `SerdeAdapter` for each field with a wire type.
pub fn emit_adapters(input: &Input<'_>) -> TokenStream {
    input.fields().filter(|field| field.attrs.wire.is_some()).map(emit_adapter).collect()
}

fn emit_adapter(field: &Field<'_>) -> TokenStream {
    let (name, ty) = (make_adapter_ident(field), field.ty);
    let deserialize = match field.serde.deserialize_with() {
        Some(function) => quote_spanned!(function.span()=> #function),
        None => quote_spanned!(ty.span()=> <#ty as __p::serde::Deserialize>::deserialize),
    };
    let serialize = match field.serde.serialize_with() {
        Some(function) => quote!(__p::serialize_with(|__serializer| #function(__value, __serializer))),
        None => quote! {
            #[allow(unused_imports)]
            use __p::EncodeFallback as _;
            __p::SerializeProbe(__value).serialize_value()
        },
    };
    quote! {
        struct #name;

        impl __p::SerdeAdapter for #name {
            type Value = #ty;

            fn deserialize<'de, __D: __p::serde::Deserializer<'de>>(__deserializer: __D) -> ::core::result::Result<#ty, __D::Error> {
                #deserialize(__deserializer)
            }

            fn serialize(__value: &#ty) -> __p::Option<::std::string::String> { #serialize }
        }
    }
}
