//! Code generation for the fields of one struct or variant. The encoding and validation code expects
//! each field to be bound by reference to its variable.

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use serde_derive_internals::ast::Style;
use serde_derive_internals::attr::Default as SerdeDefault;
use syn::Ident;
use syn::spanned::Spanned;

use super::common::{emit_check_calls, emit_rules_ref, make_codec_type};
use crate::literal::to_json_string;
use crate::model::{Body, Field, Input};

pub struct Emitter<'e, 'a> {
    pub input: &'e Input<'a>,
    pub body: &'e Body<'a>,
    /// `Self` or `Self::Variant`.
    pub path: TokenStream,
    /// The name of the static that lists the object's keys.
    pub object: Ident,
}

/// The variable for `field`. It has the span of the field's type, so a missing derive is reported there.
fn make_variable(field: &Field<'_>) -> Ident {
    format_ident!("__field{}", field.id, span = field.ty.span())
}

/// An expression for a reference to `field` that implements `Encode` and `Validate`.
pub fn emit_encodable_ref(field: &Field<'_>) -> TokenStream {
    let (variable, codec_type) = (make_variable(field), make_codec_type(field));
    if field.is_wrapped() { quote!(&<#codec_type>::serialize_borrowed(#variable)) } else { quote!(#variable) }
}

pub fn emit_field_metadata(name: &str, aliases: &[&str], doc: &str, rules: &TokenStream) -> TokenStream {
    let json_key = to_json_string(name) + ":";
    quote!(__p::Field::new(#name, #json_key, &[#(#aliases),*], #doc, #rules))
}

impl<'a> Emitter<'_, 'a> {
    fn version(&self) -> Option<u64> {
        self.input.attrs.version
    }

    /// The fields that have a key, each with its index among the object's keys.
    fn indexed_fields(&self) -> impl Iterator<Item = (&Field<'a>, Literal)> {
        self.body.keyed_fields().zip((usize::from(self.version().is_some())..).map(Literal::usize_unsuffixed))
    }

    fn is_object(&self) -> bool {
        matches!(self.body.style, Style::Struct)
    }

    pub fn emit_pattern(&self) -> TokenStream {
        let (path, members, variables) = (
            &self.path,
            self.body.fields.iter().map(|field| &field.member),
            self.body.fields.iter().map(make_variable),
        );
        quote!(#path { #(#members: #variables),* })
    }

    /// Emits the static that lists the object's keys.
    pub fn emit_object_static(&self) -> TokenStream {
        if !self.is_object() {
            return TokenStream::new();
        }
        let make_version_rules = |version| quote!(&const { __p::Rules::NONE.with_values(&const { [__p::Literal::Number(__p::Num::unsigned(#version as __p::u128))] }) });
        let version =
            self.version().map(|version| emit_field_metadata("version", &[], "", &make_version_rules(version)));
        let keys = self.body.keyed_fields().map(|field| {
            emit_field_metadata(
                field.name(),
                &field.aliases().collect::<Vec<_>>(),
                &field.attrs.doc,
                &emit_rules_ref(field),
            )
        });
        let (keys, object, warn_on_unknown) =
            (version.into_iter().chain(keys), &self.object, self.input.attrs.warns_on_unknown_fields());
        quote!(static #object: __p::Object = __p::Object::new(&[#(#keys),*], #warn_on_unknown);)
    }

    fn emit_own_keys(&self, tag: Option<&str>) -> TokenStream {
        let names = self.body.keyed_fields().flat_map(|field| field.aliases().chain([field.name()]));
        let names = self.version().map(|_| "version").into_iter().chain(tag).chain(names.filter(|_| self.is_object()));
        quote!(&[#(#names),*])
    }

    /// The fields whose members are merged into the object: flattened fields, or an internally tagged newtype's field.
    fn merged_fields(&self) -> Vec<&Field<'a>> {
        if self.is_object() {
            self.body.flattened_fields().collect()
        } else {
            self.body.deserialized_fields().collect()
        }
    }

    pub fn emit_keys(&self) -> TokenStream {
        let (direct_keys, types) = (self.emit_own_keys(None), self.merged_fields().into_iter().map(|field| field.ty));
        quote!(__p::Keys { own_keys: #direct_keys, flattened: &[#(<#types as __p::Decode>::KEYS),*], ..__p::Keys::EMPTY })
    }

    /// Emits const assertions that the merged types are objects without duplicate keys.
    /// Assertions on generic types are emitted only with `is_inside_impl`, and the others only without it.
    pub fn emit_merge_assertions(&self, tag: Option<&str>, is_inside_impl: bool) -> TokenStream {
        let (merged_fields, direct_keys) = (self.merged_fields(), self.emit_own_keys(tag));
        let emit_assertions = |(index, field): (usize, &&Field<'a>)| {
            let (ty, preceding_types) = (field.ty, merged_fields[..index].iter().map(|field| field.ty));
            let is_last = index + 1 == merged_fields.len();
            quote_spanned! {ty.span()=>
                ::core::assert!(<#ty as __p::Decode>::KEYS.is_object, "a flattened field or an internally tagged newtype variant requires a struct, a map, or an internally or adjacently tagged enum, not wrapped in `Option`");
                ::core::assert!(#is_last || !<#ty as __p::Decode>::KEYS.is_open(), "a flattened map consumes all remaining keys, so it must be the last flattened field");
                ::core::assert!(
                    !__p::Keys { own_keys: #direct_keys, ..__p::Keys::EMPTY }.overlaps(&<#ty as __p::Decode>::KEYS) #(&& !<#preceding_types as __p::Decode>::KEYS.overlaps(&<#ty as __p::Decode>::KEYS))*,
                    "a field of this type has the same serialized name as another key of the object"
                );
            }
        };
        let assertions: TokenStream = merged_fields.iter().enumerate().map(emit_assertions).collect();
        match merged_fields.iter().any(|field| self.input.is_generic(field.ty)) {
            _ if merged_fields.is_empty() => TokenStream::new(),
            true if is_inside_impl => quote!(const { #assertions };),
            false if !is_inside_impl => quote!(const _: () = { #assertions };),
            _ => TokenStream::new(),
        }
    }

    fn emit_default(&self, field: &Field<'_>) -> Option<TokenStream> {
        let (member, ty) = (&field.member, field.ty);
        match (field.serde.default(), self.input.serde.default()) {
            (SerdeDefault::Default, _) => {
                Some(quote_spanned!(ty.span()=> <#ty as ::core::default::Default>::default()))
            }
            (SerdeDefault::Path(path), _) => Some(quote!(#path())),
            (_, SerdeDefault::Default) => Some(quote!(<Self as ::core::default::Default>::default().#member)),
            (_, SerdeDefault::Path(path)) => Some(quote!({ let __default: Self = #path(); __default.#member })),
            _ => None,
        }
    }

    fn emit_codec_default(&self, field: &Field<'_>) -> Option<TokenStream> {
        self.emit_default(field).map(|default| {
            if field.is_wrapped() {
                let codec_type = make_codec_type(field);
                quote!(<#codec_type>::wrap(#default))
            } else {
                default
            }
        })
    }

    /// An expression that runs the field's checks on its variable, a reference.
    fn emit_checks(&self, field: &Field<'_>) -> TokenStream {
        let (variable, name) = (make_variable(field), field.name());
        let is_sensitive = field.attrs.has("sensitive");
        let checks = emit_check_calls(
            self.input,
            &field.attrs.checks,
            &quote!(#variable),
            &emit_encodable_ref(field),
            is_sensitive,
        );
        match (self.body.style, self.body.deserialized_fields().position(|other| other.id == field.id)) {
            _ if field.serde.flatten() || self.input.serde.transparent() => checks,
            (Style::Tuple, Some(index)) => quote!(__v.with_index(#index, |__v| #checks)),
            (Style::Struct, _) => quote!(__v.with_field(#name, |__v| #checks)),
            _ => checks,
        }
    }

    /// Binds the field's variable to `decode_expr`, an `Option` of its codec type, and runs its checks.
    fn emit_binding(&self, field: &Field<'_>, decode_expr: &TokenStream, span: &TokenStream) -> TokenStream {
        let variable = make_variable(field);
        let unwrap = field.is_wrapped().then(|| quote!(.map(|__wrapper| __wrapper.0)));
        let checks = self.emit_checks(field);
        let filter = (!field.attrs.checks.is_empty())
            .then(|| quote!(let #variable = #variable.filter(|#variable| __d.validate_span(#span, |__v| #checks));));
        quote!(let #variable = #decode_expr #unwrap; #filter)
    }

    /// Constructs the value if `__is_valid` and every variable is `Some`.
    fn emit_constructor(&self) -> TokenStream {
        let is_decoded = |field: &Field<'_>| {
            !field.serde.skip_deserializing() && (!self.input.serde.transparent() || field.serde.transparent())
        };
        let members = self.body.fields.iter().map(|field| {
            let (member, variable) = (&field.member, make_variable(field));
            let value = if is_decoded(field) {
                quote!(#variable)
            } else {
                self.emit_default(field).unwrap_or_else(|| quote!(::core::default::Default::default()))
            };
            quote!(#member: #value)
        });
        let (path, variables): (_, Vec<_>) =
            (&self.path, self.body.fields.iter().filter(|field| is_decoded(field)).map(make_variable).collect());
        quote!(if let (true, #(__p::Some(#variables)),*) = (__is_valid, #(#variables),*) { __p::Some(#path { #(#members),* }) } else { __p::None })
    }

    /// Constructs a newtype body from `value`, without running its checks.
    pub fn emit_constructor_from(&self, field: &Field<'_>, value: &TokenStream) -> TokenStream {
        let (variable, constructor) = (make_variable(field), self.emit_constructor());
        let unwrap = field.is_wrapped().then(|| quote!(.map(|__wrapper| __wrapper.0)));
        quote!({ let (#variable, __is_valid) = (#value #unwrap, true); #constructor })
    }

    /// Decodes a newtype body with `decode_expr`, and runs its checks.
    pub fn emit_decode_newtype(&self, field: &Field<'_>, decode_expr: &TokenStream) -> TokenStream {
        let (binding, constructor) =
            (self.emit_binding(field, decode_expr, &quote!(__d.span_from(__start_offset))), self.emit_constructor());
        quote!({ let (__start_offset, __is_valid) = (__d.seek_value(), true); #binding #constructor })
    }

    /// Decodes the body, starting at its opening bracket. An object requires `__shared` in scope.
    pub fn emit_decode(&self) -> TokenStream {
        let constructor = self.emit_constructor();
        match self.body.style {
            Style::Struct => self.emit_decode_object(),
            Style::Unit => quote!({ let __is_valid = true; #constructor }),
            Style::Newtype | Style::Tuple => {
                let element_count = self.body.deserialized_fields().count();
                let bindings = self.body.deserialized_fields().map(|field| {
                    let (codec_type, rules) = (make_codec_type(field), emit_rules_ref(field));
                    self.emit_binding(
                        field,
                        &quote!(__elements.read::<#codec_type>(__d, #rules)),
                        &quote!(__d.span_from(__start_offset)),
                    )
                });
                quote!({ let __start_offset = __d.seek_value(); let mut __elements = __p::Elements::open(__d); #(#bindings)* let __is_valid = __elements.close(__d, #element_count); #constructor })
            }
        }
    }

    fn emit_decode_object(&self) -> TokenStream {
        let (object, constructor) = (&self.object, self.emit_constructor());
        let (mut slots, mut arms, mut take_statements) = (TokenStream::new(), TokenStream::new(), TokenStream::new());
        // Each field's branch matches the next key itself, so fields in declaration order take one loop iteration.
        let names = self.version().map(|_| "version").into_iter().chain(self.body.keyed_fields().map(Field::name));
        let mut keys = names.map(|name| Literal::byte_string((to_json_string(name) + ":").as_bytes())).enumerate();
        let first_index = keys.next().map_or_else(
            || quote!(__members.seek_next_field(__d)),
            |(_, key)| quote!(__members.seek_first_field(__d, #key)),
        );
        let mut emit_advance = || {
            keys.next().map_or_else(
                || {
                    quote!(if __members.eat_end(__d) {
                        break '__members;
                    })
                },
                |(index, key)| quote!(if !__members.eat_key(__d, #key) { break '__in_order } __index = #index;),
            )
        };
        if let Some(version) = self.version() {
            let advance = emit_advance();
            slots.extend(quote!(let mut __version = __p::Slot::EMPTY;));
            arms.extend(quote!(if __index == 0 { __members.read_version(__d, &mut __version, #version); #advance }));
            take_statements.extend(quote!(let __version = __members.take_version(__d, __version).is_some();));
        }
        for (field, index) in self.indexed_fields() {
            let (variable, codec_type, rules, span) = (
                make_variable(field),
                make_codec_type(field),
                emit_rules_ref(field),
                format_ident!("__span{}", field.id),
            );
            let (read_method, take) = match self.emit_codec_default(field) {
                Some(default) => {
                    let make_default = quote_spanned!(field.ty.span()=> || #default);
                    (quote!(read_defaulted), quote!(__members.take_or(__d, #variable, #index, #make_default)))
                }
                None => (quote!(read), quote!(__members.take(__d, #variable, #index, #rules))),
            };
            let has_checks = !field.attrs.checks.is_empty();
            let record_span = has_checks.then(|| quote!(#span = __members.span(__d);));
            slots.extend(quote_spanned!(field.ty.span()=> let mut #variable = __p::Slot::<#codec_type>::EMPTY;));
            slots.extend(has_checks.then(|| quote!(let mut #span = __d.span_from(__start_offset);)));
            let (advance, slot) = (emit_advance(), quote_spanned!(field.ty.span()=> &mut #variable));
            arms.extend(
                quote!(if __index == #index { __members.#read_method(__d, #slot, #index, #rules); #record_span #advance }),
            );
            take_statements.extend(self.emit_binding(field, &take, &quote!(#span.clone())));
        }
        let flattened: Vec<_> = self.body.flattened_fields().collect();
        let (shared_setup, shared) = match flattened.is_empty() {
            true => (quote!(), quote!(__shared)),
            false => {
                let keys = self.emit_keys();
                let shared_setup = quote! {
                    let mut __local_shared = __p::SharedObject::new(const { &#keys });
                    let __shared = __shared.unwrap_or(&mut __local_shared);
                    let __is_last = __shared.take_is_last();
                };
                (shared_setup, quote!(__p::Some(&mut *__shared)))
            }
        };
        let flattened_bindings = flattened.iter().enumerate().map(|(index, field)| {
            let (ty, is_last, is_sensitive) = (field.ty, index + 1 == flattened.len(), field.attrs.has("sensitive"));
            self.emit_binding(
                field,
                &quote!(__p::decode_flattened::<#ty>(__shared, __d, __start_offset, __is_last && #is_last, #is_sensitive)),
                &quote!(__d.span_from(__start_offset)),
            )
        });
        let (version, assertions) =
            (self.version().map(|_| quote!(&__version)), self.emit_merge_assertions(None, true));
        quote!({
            #assertions
            let __start_offset = __d.position();
            #shared_setup
            #slots
            let mut __members = __p::Members::open(__d, &#object, #shared);
            let mut __index = #first_index;
            '__members: while __index != __p::END {
                '__in_order: { #arms }
                __index = __members.seek_next_field(__d);
            }
            #take_statements
            let __is_valid = __members.close(__d) #version;
            #(#flattened_bindings)*
            #constructor
        })
    }

    /// Emits the `Layout` of an object.
    pub fn emit_layout(&self) -> TokenStream {
        let emit_codec = |field: &Field<'_>| {
            let codec_type = make_codec_type(field);
            let codec = quote!(<#codec_type as __p::Describe>::get_part_codec());
            if field.serde.skip_serializing() {
                return quote!(__p::None);
            } else if field.attrs.checks.is_empty() || field.serde.flatten() {
                return quote!(__p::Some(#codec));
            }
            let (variable, value) = (make_variable(field), emit_encodable_ref(field));
            let decode_expr = quote!(__p::decode_value::<#codec_type>(__d, __rules));
            let binding = self.emit_binding(field, &decode_expr, &quote!(__d.span_from(__start_offset)));
            quote!(__p::Some(__p::PartCodec {
                decode: |__d, __rules, __on_valid| {
                    let __start_offset = __d.seek_value();
                    #binding
                    if let __p::Some(#variable) = &#variable { __on_valid(#value) }
                },
                ..#codec
            }))
        };
        let version = self.version().map(|_| quote!(__p::Some(<__p::u64 as __p::Describe>::get_part_codec())));
        let is_streamed = |field: &&Field<'_>| !field.attrs.has("sensitive") && !field.serde.skip_serializing();
        let fields = self.body.keyed_fields().chain(self.body.flattened_fields().filter(is_streamed));
        let arms = version
            .into_iter()
            .chain(fields.map(emit_codec))
            .enumerate()
            .map(|(index, codec)| quote!(#index => #codec,));
        let object = &self.object;
        quote!(__p::Layout::Object(&#object, |__index| match __index { #(#arms)* _ => __p::None }))
    }

    pub fn emit_encode_newtype(field: &Field<'_>) -> TokenStream {
        let (value, rules) = (emit_encodable_ref(field), emit_rules_ref(field));
        quote!(__e.write_value(#value, #rules);)
    }

    /// Encodes the members of an object without its braces.
    pub fn emit_encode_members(&self) -> TokenStream {
        let object = &self.object;
        let version =
            self.version().map(|version| format!("\"version\":{version},")).map(|text| quote!(__e.write_raw(#text);));
        let mut indexed_fields = self.indexed_fields();
        let members = self.body.deserialized_fields().map(|field| {
            let (value, variable) = (emit_encodable_ref(field), make_variable(field));
            let encode_field = match (field.serde.flatten() || !self.is_object(), field.ty) {
                (true, ty) => {
                    let encode_field = Self::emit_encode_newtype(field);
                    quote!(__e.write_flattened(<#ty as __p::Decode>::KEYS.is_open(), |__e| { #encode_field });)
                }
                (false, _) => indexed_fields
                    .next()
                    .map(|(_, index)| quote!(__e.write_field(#value, &#object.fields[#index]);))
                    .unwrap_or_default(),
            };
            match field.serde.skip_serializing_if() {
                _ if field.serde.skip_serializing() => quote!(if !__e.should_skip_field(true) { #encode_field }),
                Some(condition) => quote!(if !__e.should_skip_field(#condition(#variable)) { #encode_field }),
                None => encode_field,
            }
        });
        quote!(#version #(#members)*)
    }

    pub fn emit_encode(&self) -> TokenStream {
        match self.body.style {
            Style::Struct => {
                let members = self.emit_encode_members();
                quote!(__e.open('{'); #members __e.close('}');)
            }
            Style::Tuple => {
                let (values, rules) = (
                    self.body.deserialized_fields().map(emit_encodable_ref),
                    self.body.deserialized_fields().map(emit_rules_ref),
                );
                quote!(__e.open('['); #(__e.write_item(#values, #rules);)* __e.close(']');)
            }
            Style::Newtype => Self::emit_encode_newtype(&self.body.fields[0]),
            Style::Unit => quote!(__e.write_raw("null");),
        }
    }

    pub fn emit_validate(&self) -> TokenStream {
        let newtype_field = self.input.newtype_field();
        let fields = self
            .body
            .deserialized_fields()
            .filter(|field| newtype_field.is_none_or(|newtype_field| newtype_field.id == field.id))
            .enumerate()
            .map(|(index, field)| {
                let (value, rules, name) = (emit_encodable_ref(field), emit_rules_ref(field), field.name());
                let validate_value = quote!(__v.validate_value(#value, #rules));
                let validate = match self.body.style {
                    _ if newtype_field.is_some() || field.serde.flatten() => validate_value,
                    Style::Struct => quote!(__v.with_field(#name, |__v| #validate_value)),
                    Style::Tuple => quote!(__v.with_index(#index, |__v| #validate_value)),
                    _ => validate_value,
                };
                let checks =
                    (!field.attrs.checks.is_empty()).then(|| self.emit_checks(field)).map(|checks| quote!(&& #checks));
                quote!((#validate #checks))
            });
        quote!(true #(& #fields)*)
    }

    pub fn emit_expected(&self) -> TokenStream {
        match self.body.style {
            Style::Struct => quote!(::core::convert::From::from(__llm::Phrase::Object)),
            Style::Tuple => {
                let element_count = self.body.deserialized_fields().count();
                quote!(__p::Elements::describe_expected(#element_count))
            }
            Style::Newtype => {
                let (codec_type, rules) = (make_codec_type(&self.body.fields[0]), emit_rules_ref(&self.body.fields[0]));
                quote!(<#codec_type as __p::Decode>::describe_expected(#rules))
            }
            Style::Unit => quote!(<() as __p::Decode>::describe_expected(__rules)),
        }
    }

    /// Emits the schema. With `is_merged`, a newtype's members are inlined even if it is recursive.
    pub fn emit_schema(&self, is_merged: bool) -> TokenStream {
        let describe_field = |field: &Field<'_>, method: TokenStream| {
            let (codec_type, rules) = (make_codec_type(field), emit_rules_ref(field));
            quote!(__s.#method::<#codec_type>(#rules))
        };
        match self.body.style {
            Style::Unit => quote!(<() as __p::Describe>::describe_schema(__s)),
            Style::Newtype => describe_field(
                &self.body.fields[0],
                if is_merged { quote!(describe_inner) } else { quote!(describe_value) },
            ),
            Style::Tuple => {
                let elements =
                    self.body.deserialized_fields().map(|field| describe_field(field, quote!(describe_value)));
                quote!({
                    let __elements = ::std::vec![#(#elements),*];
                    __s.describe_tuple(__elements)
                })
            }
            Style::Struct => {
                let object = &self.object;
                let version = self
                    .version()
                    .map(|_| quote!(__s.add_property::<__p::u64>(&mut __object, &#object.fields[0], __p::None);));
                let mut indexed_fields = self.indexed_fields();
                let properties = self.body.deserialized_fields().map(|field| {
                    let (codec_type, rules) = (make_codec_type(field), emit_rules_ref(field));
                    if field.serde.flatten() {
                        return quote!(__s.add_flattened::<#codec_type>(&mut __object, #rules););
                    }
                    let index = indexed_fields.next().map(|(_, index)| index);
                    let default = self
                        .emit_codec_default(field)
                        .map_or_else(|| quote!(__p::None), |default| quote!(__p::Some(#default)));
                    quote!(__s.add_property::<#codec_type>(&mut __object, &#object.fields[#index], #default);)
                });
                quote!({ let mut __object = __s.describe_empty_object(); #version #(#properties)* __object })
            }
        }
    }
}
