//! Generates the constant for each set of rules, and the assertions that the rules apply to the type.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident};

use super::common::{has_rules, make_kind_path, make_rules_ident};
use crate::attr::{Attrs, Fact, find_context_ident};
use crate::literal;
use crate::model::Input;
use crate::predicates::{Argument, PREDICATES, find_predicate};

/// Emits `__RULESn` for each field, `__TYPE_RULES` for the type, and `__INNER_RULES` for the rules that a newtype
/// or a converted type applies to its inner value.
pub fn emit_constants(input: &Input<'_>) -> TokenStream {
    let mut output = TokenStream::new();
    for field in input.fields().filter(|field| has_rules(&field.attrs)) {
        let subject = format!("field `{}`", field.member.to_token_stream());
        output.extend(emit_constant(input, &make_rules_ident(field), &field.attrs, field.get_wire_type(), &subject));
    }
    let ident = &input.original.ident;
    let inner = input.source_type().or(input.newtype_field().map(|field| field.get_wire_type()));
    output.extend(
        inner.map(|ty| {
            emit_constant(input, &format_ident!("__INNER_RULES"), &input.attrs, ty, &format!("type `{ident}`"))
        }),
    );
    let type_examples =
        input.attrs.examples.iter().filter(|example| inner.is_none() || literal::to_json(example).is_none());
    let examples = type_examples.map(|value| emit_example(value, &quote!(#ident)));
    let is_sensitive = input.attrs.has("sensitive")
        || input.source_type().is_some() && input.fields().any(|field| field.attrs.has("sensitive"));
    quote!(#output const __TYPE_RULES: __p::Rules = __p::Rules::NONE.with_sensitive(#is_sensitive).with_examples(&[#(#examples),*]);)
}

/// Emits the constant `name` and its assertions. `subject` names the field or type in error messages.
fn emit_constant(input: &Input<'_>, name: &Ident, attrs: &Attrs, ty: &syn::Type, subject: &str) -> TokenStream {
    let rules = emit_rules(input, attrs, &ty.to_token_stream(), name == "__INNER_RULES");
    let assertions =
        (!input.is_generic(ty)).then(|| emit_assertions(input, attrs, &quote!(#name), &ty.to_token_stream(), subject));
    quote!(const #name: __p::Rules = #rules; #assertions)
}

/// The assertions for fields of generic types, which must be inside the impl.
pub fn emit_generic_assertions(input: &Input<'_>) -> TokenStream {
    let generic_fields = input.fields().filter(|field| has_rules(&field.attrs) && input.is_generic(field.ty));
    generic_fields.map(|field| emit_kind_assertions(&field.attrs, &field.ty.to_token_stream()).0).collect()
}

fn emit_number(expr: &Expr) -> TokenStream {
    let digits = literal::parse_number(expr).unwrap_or_default();
    match (digits.parse::<u128>(), digits.parse::<i128>(), digits.parse::<f64>()) {
        (Ok(value), ..) => quote!(__p::Num::unsigned(#value)),
        (_, Ok(value), _) => quote!(__p::Num::signed(#value)),
        (.., Ok(value)) if value.is_finite() => quote!(__p::Num::Float(#value)),
        _ => {
            quote_spanned!(expr.span()=> __p::kind::convert_constant(&(#expr), (#expr) as __p::i128, (#expr) as __p::u128, (#expr) as __p::f64))
        }
    }
}

fn emit_literal(expr: &Expr) -> TokenStream {
    let number = emit_number(expr);
    literal::parse_string(expr)
        .map_or_else(|| quote!(__p::Literal::Number(#number)), |text| quote!(__p::Literal::Text(#text)))
}

fn emit_example(expr: &Expr, ty: &TokenStream) -> TokenStream {
    match literal::to_json(expr) {
        Some(json) => quote!(|| ::std::borrow::ToOwned::to_owned(#json)),
        None => quote_spanned!(expr.span()=> || __p::ExampleSource::<#ty, _>::into_json(#expr)),
    }
}

fn make_item_type(ty: &TokenStream) -> TokenStream {
    quote!(<<#ty as __p::Describe>::Kind as __p::kind::Collection>::Item)
}

/// Emits a `Rules` expression. `only_literal_examples` omits the examples that are values of the enclosing type.
fn emit_rules(input: &Input<'_>, attrs: &Attrs, ty: &TokenStream, only_literal_examples: bool) -> TokenStream {
    let mut setters = Vec::new();
    for (setter, bound) in [(quote!(with_lower), &attrs.lower_bound), (quote!(with_upper), &attrs.upper_bound)] {
        if let Some((value, exclusive)) = bound {
            let value = emit_number(value);
            setters.push(quote!(#setter(__p::Some(__p::Bound { value: #value, exclusive: #exclusive }))));
        }
    }
    setters.extend(attrs.min_length.iter().map(|min| quote!(with_min_length(#min))));
    setters.extend(attrs.max_length.iter().map(|max| quote!(with_max_length(#max))));
    setters.extend(attrs.has("unique").then(|| quote!(with_unique(true))));
    setters.extend(attrs.has("sensitive").then(|| quote!(with_sensitive(true))));
    for (setter, inner, ty) in
        [(quote!(with_each), &attrs.each, make_item_type(ty)), (quote!(with_warn), &attrs.warn, ty.clone())]
    {
        setters.extend(
            inner
                .iter()
                .map(|inner| emit_rules(input, inner, &ty, false))
                .map(|inner| quote!(#setter(&const { __p::Some(#inner) }))),
        );
    }
    setters.extend(attrs.repair_with.iter().map(
        |repair| quote_spanned!(repair.span()=> with_repair_function(__p::Some(|__text| __p::encode_repair_output((#repair)(__text))))),
    ));

    let values: Vec<_> = attrs.values.iter().map(emit_literal).collect();
    let mut facts: Vec<_> = attrs.facts.iter().map(|(kind, expr)| emit_fact(input, kind, expr, ty)).collect();
    facts.extend(attrs.quotes_input.then(|| quote!(__p::quote_input)));
    if attrs.quotes_input_if_text {
        let (facts, is_text) =
            (std::mem::take(&mut facts), quote!(<<#ty as __p::Describe>::Kind as __p::kind::Kind>::IS_TEXT));
        setters.push(
            quote!(with_facts(const { if #is_text { &[#(#facts,)* __p::quote_input] } else { &[#(#facts),*] } })),
        );
        let item_rules = quote!(__p::Some(__p::Rules::NONE.with_facts(&[__p::quote_input])));
        let each =
            quote!(with_each(&const { if <#ty as __p::Describe>::HAS_TEXT_ITEMS { #item_rules } else { __p::None } }));
        setters.extend(attrs.each.is_none().then_some(each));
    }
    let repairs = attrs
        .repairs
        .iter()
        .map(|(source, target)| (emit_literal(source), target.as_ref().and_then(literal::to_json)))
        .map(|(source, target)| quote!((#source, #target)));
    let examples = attrs
        .examples
        .iter()
        .filter(|expr| !only_literal_examples || literal::to_json(expr).is_some())
        .map(|expr| emit_example(expr, ty));
    for (setter, list) in [
        (quote!(with_values), values),
        (quote!(with_predicates), make_predicates(attrs)),
        (quote!(with_facts), facts),
        (quote!(with_repairs), repairs.collect()),
        (quote!(with_examples), examples.collect()),
    ] {
        setters.extend((!list.is_empty()).then(|| quote!(#setter(const { &[#(#list),*] }))));
    }
    quote!(__p::Rules::NONE #(.#setters)*)
}

/// A reference to each predicate of `attrs`, in the order of `PREDICATES`.
fn make_predicates(attrs: &Attrs) -> Vec<TokenStream> {
    let to_camel_case = |name: &str| {
        format_ident!(
            "{}",
            name.split(['-', '_']).map(|part| part[..1].to_uppercase() + &part[1..]).collect::<String>()
        )
    };
    let specified_predicates = PREDICATES
        .iter()
        .filter_map(|known| attrs.predicates.iter().find(|(predicate, _)| predicate.name == known.name));
    specified_predicates
        .map(|(predicate, argument)| {
            let (module, name) = (format_ident!("{}", predicate.name), to_camel_case(predicate.name));
            let constructor = argument.as_ref().map(|argument| match predicate.argument {
                Argument::None | Argument::Regex => quote!(::new(#argument)),
                Argument::PositiveNumber => {
                    let number = emit_number(argument);
                    quote!((#number))
                }
                Argument::OneOf(_) => {
                    let variant = to_camel_case(&literal::parse_string(argument).unwrap_or_default());
                    quote!(::#variant)
                }
            });
            quote!({ static __PREDICATE: __p::#module::#name = __p::#module::#name #constructor; &__PREDICATE })
        })
        .collect()
}

/// Returns the `ctx` token of `expr`, so that the binding has the same hygiene inside user macros.
fn get_context_ident(expr: &Expr) -> Ident {
    find_context_ident(expr.to_token_stream()).unwrap_or_else(|| Ident::new("ctx", expr.span()))
}

fn emit_fact(input: &Input<'_>, kind: &Fact, expr: &Expr, ty: &TokenStream) -> TokenStream {
    let (context, ctx) = (&input.attrs.context, get_context_ident(expr));
    let fact = match kind {
        Fact::Equals => quote_spanned!(expr.span()=> __p::equals::<#ty, _>(&#expr)),
        Fact::EqualsIfSome => quote_spanned!(expr.span()=> __p::equals_if_some::<#ty, _>(&#expr)),
        Fact::OneOf => quote_spanned!(expr.span()=> __p::one_of::<#ty, _>(#expr.iter())),
        Fact::Bound { is_length, key } => quote_spanned!(expr.span()=> __p::bound(&(#expr), #is_length, #key)),
        Fact::QuotedFrom => quote_spanned!(expr.span()=> __p::Fact::QuotedFrom(&(#expr)[..])),
    };
    quote!(|__any| { let #ctx = __any.downcast_ref::<#context>()?; __p::Some(#fact) })
}

/// Returns calls that compile only if each rule applies to the kind of `ty`, and an expression of that kind.
fn emit_kind_assertions(attrs: &Attrs, ty: &TokenStream) -> (TokenStream, TokenStream) {
    let emit_kind = |span: Span| {
        // An item type starts with `<`, and its errors belong to the rule. A field's type keeps its own span.
        let is_item_type = ty.to_string().starts_with('<');
        let relocate = |mut token: proc_macro2::TokenTree| {
            token.set_span(token.span().located_at(span));
            token
        };
        let kind =
            make_kind_path(&if is_item_type { ty.clone().into_iter().map(relocate).collect() } else { ty.clone() });
        quote_spanned!(span=> { let __kind: #kind = ::core::marker::PhantomData; __kind })
    };
    let mut output = TokenStream::new();
    for name in &attrs.specified_names {
        let function = match name.to_string().as_str() {
            "range" => "assert_numeric",
            "enum" if attrs.values.first().is_some_and(|value| literal::parse_string(value).is_none()) => {
                "assert_numeric"
            }
            "enum" if attrs.values.is_empty() => continue,
            "enum" => "assert_textual",
            "length" => "assert_has_length",
            "unique" => "assert_sequence",
            // The nested rules already assert a collection; avoid a duplicate error.
            "each" if attrs.each.as_ref().is_some_and(|each| !emit_kind_assertions(each, ty).0.is_empty()) => continue,
            "each" => "assert_collection",
            "quoted_from" => "assert_quotable",
            other => match find_predicate(other) {
                Some(predicate) => predicate.kind,
                None => continue,
            },
        };
        let (function, kind) = (Ident::new(function, name.span()), emit_kind(name.span()));
        output.extend(quote_spanned!(name.span()=> __p::kind::#function(#kind);));
    }
    output.extend(attrs.warn.iter().map(|warn| emit_kind_assertions(warn, ty).0));
    output.extend(attrs.each.iter().map(|each| emit_kind_assertions(each, &make_item_type(ty)).0));
    (output, emit_kind(attrs.find("range").or(attrs.find("enum")).map_or_else(Span::call_site, Ident::span)))
}

/// Emits all assertions in one constant, so that only the first failure is reported.
fn emit_assertions(
    input: &Input<'_>,
    attrs: &Attrs,
    rules: &TokenStream,
    ty: &TokenStream,
    subject: &str,
) -> TokenStream {
    let (kinds, values) = (emit_kind_assertions(attrs, ty).0, emit_value_assertions(input, attrs, rules, ty, subject));
    quote!(const _: () = { #kinds #values };)
}

fn emit_value_assertions(
    input: &Input<'_>,
    attrs: &Attrs,
    rules: &TokenStream,
    ty: &TokenStream,
    subject: &str,
) -> TokenStream {
    let mut output = TokenStream::new();
    let mut emit_assert = |span: Span, condition: TokenStream, message: String| {
        // `assert!` parses the message as a format string.
        let message = message.replace('{', "{{").replace('}', "}}");
        output.extend(quote_spanned!(span=> ::core::assert!(#condition, #message);))
    };
    let (kind, rule_span) = (
        emit_kind_assertions(attrs, ty).1,
        attrs.find("range").or(attrs.find("enum")).map_or_else(Span::call_site, Ident::span),
    );
    let numbers = attrs
        .lower_bound
        .iter()
        .chain(&attrs.upper_bound)
        .map(|(value, _)| value)
        .chain(attrs.values.iter().filter(|value| literal::parse_string(value).is_none()));
    for value in numbers {
        let number = emit_number(value);
        emit_assert(
            value.span(),
            quote_spanned!(rule_span=> __p::kind::can_represent(#kind, #number)),
            format!("`{}` is not representable in the type of {subject}", literal::format_source(value)),
        );
    }
    if let Some(name) = attrs.find("range") {
        emit_assert(
            name.span(),
            quote_spanned!(rule_span=> __p::kind::is_range_satisfiable(#kind, &#rules)),
            format!("`range` on {subject} contains no value of its type"),
        );
    }
    if let Some(name) = attrs.find("length") {
        emit_assert(
            name.span(),
            quote!(#rules.min_length <= #rules.max_length),
            format!("`length` on {subject} has `min` greater than `max`"),
        );
    }
    for (name, argument) in attrs.get_predicate_numbers() {
        let number = emit_number(argument);
        emit_assert(
            argument.span(),
            quote!(#number.as_f64() > 0.0),
            format!("`{name}` on {subject} must be greater than zero"),
        );
    }
    for (_, fact) in attrs.facts.iter().filter(|(kind, _)| *kind == Fact::Equals) {
        let (context, ctx) = (&input.attrs.context, get_context_ident(fact));
        let is_optional =
            quote_spanned!(fact.span()=> __p::is_optional_fact::<#context, _>(|#ctx| __p::get_fact_type(&#fact)));
        emit_assert(
            fact.span(),
            quote!(<#ty as __p::Decode>::NULLABLE || !#is_optional),
            format!(
                "`{}` is optional but {subject} is required; write `equals_if_some = ..` to accept any value when it is `None`, or make it required",
                literal::format_source(fact)
            ),
        );
    }
    let is_scalar = |value: &&Expr| literal::parse_string(value).or_else(|| literal::parse_number(value)).is_some();
    for value in attrs
        .values
        .iter()
        .chain(&attrs.examples)
        .chain(attrs.repairs.iter().filter_map(|(_, target)| target.as_ref()))
        .filter(is_scalar)
    {
        let literal = emit_literal(value);
        let rule = if literal::parse_string(value).is_some() { "length" } else { "range" };
        emit_assert(
            value.span(),
            quote!(__p::kind::satisfies_const_rules(&#rules, #literal)),
            format!("value {} violates `{rule}` on {subject}", literal::format_source(value)),
        );
    }
    output.extend(
        attrs.warn.iter().map(|warn| emit_value_assertions(input, warn, &quote!(#rules.warn.unwrap()), ty, subject)),
    );
    output.extend(
        attrs.each.iter().map(|each| {
            emit_value_assertions(input, each, &quote!(#rules.each.unwrap()), &make_item_type(ty), subject)
        }),
    );
    output
}
