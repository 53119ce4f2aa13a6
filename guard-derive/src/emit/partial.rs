//! Code generation for `#[llm(partial)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Generics, parse_quote};

use super::common::make_codec_type;
use crate::model::{Data, Field, Input, contains_ident};

/// Returns the definition of `PartialT`, and its impls. `generics` has the bounds of the type's own impls.
pub fn emit_partial(input: &Input<'_>, generics: &Generics) -> Option<(TokenStream, TokenStream)> {
    let Data::Struct(body) = &input.data else { return None };
    input.attrs.find("partial")?;
    let (ident, visibility, crate_path) = (&input.original.ident, &input.original.vis, input.attrs.get_crate_path());
    let partial_ident = format_ident!("Partial{}", ident);
    let is_nested = |field: &Field<'_>| field.attrs.has("partial");
    let fields: Vec<_> =
        body.deserialized_fields().filter(|field| !field.serde.flatten() || is_nested(field)).collect();
    let (mut definitions, mut readers, mut formatters) = (Vec::new(), Vec::new(), Vec::new());
    for field in &fields {
        let (member, ty, name, codec_type) = (&field.member, field.ty, field.name(), make_codec_type(field));
        let label = quote!(#member).to_string();
        let (inner_type, reader, formatter) = if is_nested(field) {
            let reader = match field.serde.flatten() {
                true => quote_spanned!(ty.span()=> __p::Some(<#ty as __llm::HasPartial>::read_partial(__reader))),
                false => quote_spanned!(ty.span()=> __reader.read_partial_member::<#ty>(#name)),
            };
            let inner_type = quote_spanned!(ty.span()=> <#ty as #crate_path::HasPartial>::Partial);
            (inner_type, reader, quote!(__output.field(#label, __value)))
        } else {
            let (unwrap, value) = match field.is_wrapped() {
                true => (quote!(.map(|__wrapper| __wrapper.0)), quote!(&<#codec_type>::serialize_borrowed(__value))),
                false => (quote!(), quote!(__value)),
            };
            let formatter = quote!(__p::format_partial_field(&mut __output, #label, #value));
            (quote!(#ty), quote!(__reader.read_complete_member::<#codec_type>(#name) #unwrap), formatter)
        };
        let (visibility, doc) = (&field.original.vis, format!("`{label}`, once it has arrived."));
        definitions.push(quote!(#[doc = #doc] #visibility #member: ::core::option::Option<#inner_type>,));
        readers.push(quote!(#member: #reader,));
        formatters.push(quote!(if let __p::Some(__value) = &self.#member { #formatter; }));
    }
    // The partial form of a nested generic type exists only under its bounds.
    let mut declared_generics = input.original.generics.clone();
    for parameter in input.original.generics.type_params().map(|param| &param.ident) {
        if fields.iter().any(|field| is_nested(field) && contains_ident(field.ty.to_token_stream(), &[parameter])) {
            declared_generics
                .make_where_clause()
                .predicates
                .push(parse_quote!(#parameter: #crate_path::__private::Describe));
        }
    }
    let declared_bounds = &declared_generics.where_clause;
    let doc = format!("The fields of a [`{ident}`] that have arrived in a stream.");
    let definition = quote! {
        #[doc = #doc]
        #[allow(dead_code)]
        #visibility struct #partial_ident #declared_generics #declared_bounds { #(#definitions)* }
    };
    let ((impl_generics, type_generics, where_clause), type_name) =
        (generics.split_for_impl(), partial_ident.to_string());
    let members = fields.iter().map(|field| &field.member);
    let impls = quote! {
        #[automatically_derived]
        impl #impl_generics __llm::HasPartial for #ident #type_generics #where_clause {
            type Partial = #partial_ident #type_generics;
            fn read_partial(__reader: &__p::PartialReader<'_>) -> Self::Partial { #partial_ident { #(#readers)* } }
        }

        #[automatically_derived]
        impl #impl_generics ::core::default::Default for #partial_ident #type_generics #where_clause {
            fn default() -> Self { Self { #(#members: __p::None),* } }
        }

        #[automatically_derived]
        impl #impl_generics ::core::fmt::Debug for #partial_ident #type_generics #where_clause {
            fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                let mut __output = __f.debug_struct(#type_name);
                #(#formatters)*
                __output.finish_non_exhaustive()
            }
        }
    };
    Some((definition, impls))
}
