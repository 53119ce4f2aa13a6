//! Parses `#[llm(..)]` and doc comments. `validate` checks that each attribute is allowed on its item.

use proc_macro2::{Group, TokenStream, TokenTree};
use serde_derive_internals::Ctxt;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, DeriveInput, Error, Expr, Ident, LitInt, LitStr, Meta, Result, Token, Type, parenthesized};

use crate::predicates::{Argument, FORMATS, PREDICATES, Predicate, find_predicate};
use crate::{literal, pattern};

const ATTRIBUTE_NAMES: &[&str] = &[
    "range",
    "length",
    "enum",
    "unique",
    "each",
    "warn",
    "equals",
    "equals_if_some",
    "quoted_from",
    "sensitive",
    "repair",
    "repair_with",
    "example",
    "check",
    "foreign",
    "wire",
    "version",
    "upgrades_from",
    "context",
    "unknown_fields",
    "partial",
    "crate",
];

/// The attributes of one type, variant or field, or inside one `each(..)` or `warn(..)`.
#[derive(Default)]
pub struct Attrs {
    /// The name of each specified attribute, with its source span.
    pub specified_names: Vec<Ident>,
    /// The `range` bounds, as `(value, is_exclusive)`.
    pub lower_bound: Option<(Expr, bool)>,
    pub upper_bound: Option<(Expr, bool)>,
    pub min_length: Option<Expr>,
    pub max_length: Option<Expr>,
    pub values: Vec<Expr>,
    /// Each predicate with its argument, if it takes one.
    pub predicates: Vec<(&'static Predicate, Option<Expr>)>,
    pub each: Option<Box<Attrs>>,
    pub warn: Option<Box<Attrs>>,
    pub facts: Vec<(Fact, Expr)>,
    /// `quoted_from = input`.
    pub quotes_input: bool,
    /// The enclosing type has `quoted_from = input`, which applies if the value is free text or a list of it.
    pub quotes_input_if_text: bool,
    /// The `repair(source => target)` pairs. The target is optional on a variant.
    pub repairs: Vec<(Expr, Option<Expr>)>,
    pub repair_with: Option<Expr>,
    pub examples: Vec<Expr>,
    pub checks: Vec<Expr>,
    pub version: Option<u64>,
    pub upgrades_from: Option<Type>,
    pub context: Option<Type>,
    pub wire: Option<Type>,
    crate_path: Option<syn::Path>,
    pub doc: String,
}

/// The kind of a rule that compares a value with the request context.
#[derive(PartialEq)]
pub enum Fact {
    Equals,
    EqualsIfSome,
    OneOf,
    QuotedFrom,
    /// An argument of `range`, or of `length`, with its name.
    Bound {
        is_length: bool,
        key: String,
    },
}

impl Attrs {
    pub fn from_syn(errors: &Ctxt, attributes: &[Attribute]) -> Self {
        let mut attrs = Self { doc: extract_doc(attributes), ..Self::default() };
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("llm")) {
            let parsed = attribute
                .meta
                .require_list()
                .and_then(|list| (|input: ParseStream<'_>| attrs.parse_list(input)).parse2(list.tokens.clone()));
            parsed.unwrap_or_else(|error| errors.syn_error(error));
        }
        attrs
    }

    /// The path of the library, which `crate = ".."` overrides.
    pub fn get_crate_path(&self) -> syn::Path {
        self.crate_path.clone().unwrap_or_else(|| syn::parse_quote!(::llm_output))
    }

    pub fn find(&self, name: &str) -> Option<&Ident> {
        self.specified_names.iter().find(|specified| *specified == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// The numeric arguments of the predicates, each with the name of its attribute.
    pub fn get_predicate_numbers(&self) -> impl Iterator<Item = (&'static str, &Expr)> {
        let numeric_predicates =
            self.predicates.iter().filter(|(predicate, _)| matches!(predicate.argument, Argument::PositiveNumber));
        numeric_predicates.filter_map(|(predicate, number)| Some((predicate.name, number.as_ref()?)))
    }

    /// Applies the enclosing type's `quoted_from = input`, unless another attribute determines the text.
    pub fn inherit_quoting(&mut self) {
        let is_determined =
            ["enum", "format", "equals", "equals_if_some", "quoted_from", "foreign"].iter().any(|name| self.has(name));
        self.quotes_input_if_text = !is_determined;
        self.each.iter_mut().filter(|_| !is_determined).for_each(|each| each.inherit_quoting());
    }

    pub fn warns_on_unknown_fields(&self) -> bool {
        self.warn.as_ref().is_some_and(|warn| warn.has("unknown_fields"))
    }

    fn parse_list(&mut self, input: ParseStream<'_>) -> Result<()> {
        while !input.is_empty() {
            let name = Ident::parse_any(input)?.unraw();
            if self.has(&name.to_string())
                && !["check", "example", "repair", "enum", "each", "warn"].iter().any(|repeatable| name == repeatable)
            {
                return Err(Error::new(name.span(), format!("`{name}` is specified more than once")));
            }
            self.parse_attribute(&name, input)?;
            self.specified_names.push(name);
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(())
    }

    fn parse_attribute(&mut self, name: &Ident, input: ParseStream<'_>) -> Result<()> {
        if let Some(predicate) = find_predicate(&name.to_string()) {
            self.predicates.push((predicate, parse_predicate_argument(predicate, input)?));
            return Ok(());
        }
        match name.to_string().as_str() {
            "unique" | "sensitive" | "foreign" | "unknown_fields" | "partial" => {}
            "range" => {
                for (key, value) in
                    parse_named_arguments(name, input, &["min", "max", "exclusive_min", "exclusive_max"])?
                {
                    if references_context(&value) {
                        self.facts.push((Fact::Bound { is_length: false, key: key.to_string() }, value));
                        continue;
                    }
                    let bound =
                        if key.to_string().ends_with("min") { &mut self.lower_bound } else { &mut self.upper_bound };
                    if bound.replace((value, key != "min" && key != "max")).is_some() {
                        return Err(Error::new(
                            key.span(),
                            format!("`{key}` conflicts with an earlier bound of `range`"),
                        ));
                    }
                }
            }
            "length" => {
                for (key, value) in parse_named_arguments(name, input, &["min", "max"])? {
                    if references_context(&value) {
                        self.facts.push((Fact::Bound { is_length: true, key: key.to_string() }, value));
                    } else if if key == "min" { &mut self.min_length } else { &mut self.max_length }
                        .replace(value)
                        .is_some()
                    {
                        return Err(Error::new(key.span(), format!("`{key}` is specified more than once")));
                    }
                }
            }
            "enum" => {
                let values = parse_arguments(name, input, |input| input.parse::<Expr>())?;
                match &values[..] {
                    [fact] if references_context(fact) => self.facts.push((Fact::OneOf, fact.clone())),
                    _ => self.values.extend(values),
                }
            }
            "each" | "warn" => {
                let inner;
                parenthesized!(inner in input);
                if inner.is_empty() {
                    return Err(Error::new(name.span(), format!("`{name}` requires at least one rule")));
                }
                if name == "each" { &mut self.each } else { &mut self.warn }
                    .get_or_insert_default()
                    .parse_list(&inner)?;
            }
            "equals" => self.facts.push((Fact::Equals, parse_value(input)?)),
            "equals_if_some" => self.facts.push((Fact::EqualsIfSome, parse_value(input)?)),
            "quoted_from" => match parse_value(input)? {
                Expr::Path(path) if path.path.is_ident("input") => self.quotes_input = true,
                source => self.facts.push((Fact::QuotedFrom, source)),
            },
            "repair" => self.repairs.extend(parse_arguments(name, input, |input| {
                let source = input.parse()?;
                Ok((source, input.parse::<Option<Token![=>]>>()?.map(|_| input.parse()).transpose()?))
            })?),
            "repair_with" => self.repair_with = Some(parse_function(input)?),
            "example" => self.examples.push(parse_value(input)?),
            "check" => self.checks.push(parse_function(input)?),
            "version" => self.version = Some(parse_value::<LitInt>(input)?.base10_parse()?),
            "upgrades_from" => self.upgrades_from = Some(parse_value(input)?),
            "wire" => self.wire = Some(parse_value(input)?),
            "context" => self.context = Some(parse_value(input)?),
            "crate" => self.crate_path = Some(parse_value::<LitStr>(input)?.parse()?),
            "description" | "doc" => {
                return Err(Error::new(name.span(), "write the description as a doc comment: `/// ..`"));
            }
            "regex" => return Err(Error::new(name.span(), "write this as `pattern = \"..\"`")),
            other if other == "url" || FORMATS.contains(&other.replace('_', "-").as_str()) => {
                let format = other.replace("url", "uri").replace('_', "-");
                return Err(Error::new(name.span(), format!("write this as `format = \"{format}\"`")));
            }
            "min" | "max" => {
                return Err(Error::new(name.span(), format!("`{name}` must be inside `range(..)` or `length(..)`")));
            }
            "rename" | "rename_all" | "default" | "alias" | "skip" | "flatten" | "tag" => {
                return Err(Error::new(
                    name.span(),
                    format!("write this as `#[serde({name} ..)]`, which LlmOutput supports"),
                ));
            }
            other => {
                let names: Vec<_> =
                    PREDICATES.iter().map(|predicate| predicate.name).chain(ATTRIBUTE_NAMES.iter().copied()).collect();
                return Err(Error::new(name.span(), format_unknown_name("attribute", other, &names)));
            }
        }
        Ok(())
    }
}

fn parse_predicate_argument(predicate: &Predicate, input: ParseStream<'_>) -> Result<Option<Expr>> {
    let text = match predicate.argument {
        Argument::None => return Ok(None),
        Argument::PositiveNumber => return parse_value(input).map(Some),
        Argument::Regex => {
            let source: LitStr = parse_value(input)?;
            pattern::normalize_pattern(&source.value())
                .map_err(|reason| Error::new(source.span(), format!("invalid `pattern`: {reason}")))?
        }
        Argument::OneOf(names) => {
            let name: LitStr = parse_value(input)?;
            if !names.contains(&name.value().as_str()) {
                return Err(Error::new(name.span(), format_unknown_name(predicate.name, &name.value(), names)));
            }
            name.value()
        }
    };
    Ok(Some(syn::parse_quote!(#text)))
}

/// Replaces `Self` in `#[llm(..)]` with the type's name, because rules become constants outside the impl.
pub fn replace_self_type(input: &mut DeriveInput) {
    fn replace_in_stream(tokens: TokenStream, name: &Ident) -> TokenStream {
        let replace_token = |token| match token {
            TokenTree::Ident(ident) if ident == "Self" => {
                let mut replacement = name.clone();
                replacement.set_span(ident.span());
                replacement.into()
            }
            TokenTree::Group(group) => {
                let mut replaced = Group::new(group.delimiter(), replace_in_stream(group.stream(), name));
                replaced.set_span(group.span());
                replaced.into()
            }
            other => other,
        };
        tokens.into_iter().map(replace_token).collect()
    }
    let fields: Vec<&mut syn::Field> = match &mut input.data {
        _ if !input.generics.params.is_empty() => return,
        syn::Data::Struct(data) => data.fields.iter_mut().collect(),
        syn::Data::Enum(data) => data.variants.iter_mut().flat_map(|variant| &mut variant.fields).collect(),
        syn::Data::Union(_) => return,
    };
    for attribute in fields.into_iter().flat_map(|field| &mut field.attrs).chain(&mut input.attrs) {
        if let Meta::List(list) = &mut attribute.meta
            && list.path.is_ident("llm")
        {
            list.tokens = replace_in_stream(std::mem::take(&mut list.tokens), &input.ident);
        }
    }
}

pub fn references_context(expr: &Expr) -> bool {
    find_context_ident(quote::ToTokens::to_token_stream(expr)).is_some()
}

/// Returns the first `ctx` in `tokens`, at any depth.
pub fn find_context_ident(tokens: TokenStream) -> Option<Ident> {
    tokens.into_iter().find_map(|token| match token {
        TokenTree::Ident(ident) if ident == "ctx" => Some(ident),
        TokenTree::Group(group) => find_context_ident(group.stream()),
        _ => None,
    })
}

/// Parses `= value`.
fn parse_value<T: syn::parse::Parse>(input: ParseStream<'_>) -> Result<T> {
    input.parse::<Token![=]>()?;
    input.parse()
}

/// Parses `= path` or `= closure`. As in serde, the value may be a string literal.
fn parse_function(input: ParseStream<'_>) -> Result<Expr> {
    let expr: Expr = parse_value(input)?;
    match literal::ungroup(&expr) {
        Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) => path.parse(),
        _ => Ok(expr),
    }
}

fn parse_arguments<T>(name: &Ident, input: ParseStream<'_>, parse: fn(ParseStream<'_>) -> Result<T>) -> Result<Vec<T>> {
    let inner;
    parenthesized!(inner in input);
    let arguments = Punctuated::<T, Token![,]>::parse_terminated_with(&inner, parse)?;
    if arguments.is_empty() {
        return Err(Error::new(name.span(), format!("`{name}` requires at least one argument")));
    }
    Ok(arguments.into_iter().collect())
}

fn parse_named_arguments(name: &Ident, input: ParseStream<'_>, keys: &[&str]) -> Result<Vec<(Ident, Expr)>> {
    if let Ok([range]) = parse_arguments(name, &input.fork(), |input| input.parse::<syn::ExprRange>()).as_deref() {
        return Err(Error::new_spanned(range, format!("write this as `{name}({})`", format_bounds(range, keys))));
    }
    let arguments = parse_arguments(name, input, |input| Ok((Ident::parse_any(input)?, parse_value(input)?)))?;
    match arguments.iter().find(|(key, _)| !keys.iter().any(|allowed| key == allowed)) {
        Some((key, _)) => Err(Error::new(key.span(), format_unknown_name("argument", &key.to_string(), keys))),
        None => Ok(arguments),
    }
}

/// Formats the range expression `range` as the equivalent named arguments.
fn format_bounds(range: &syn::ExprRange, keys: &[&str]) -> String {
    let upper = range.end.as_deref().map(|end| match range.limits {
        syn::RangeLimits::Closed(_) => format!("max = {}", literal::format_source(end)),
        syn::RangeLimits::HalfOpen(_) if keys.contains(&"exclusive_max") => {
            format!("exclusive_max = {}", literal::format_source(end))
        }
        syn::RangeLimits::HalfOpen(_) => format!("max = {} - 1", literal::format_source(end)),
    });
    let lower = range.start.as_deref().map(|start| format!("min = {}", literal::format_source(start)));
    lower.into_iter().chain(upper).collect::<Vec<_>>().join(", ")
}

fn format_unknown_name(category: &str, name: &str, known_names: &[&str]) -> String {
    let scored_names = known_names.iter().map(|candidate| (strsim::jaro_winkler(name, candidate), candidate));
    match scored_names.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score > 0.8 => format!("unknown {category} `{name}`; did you mean `{nearest}`?"),
        _ => format!("unknown {category} `{name}`; expected one of {}", known_names.join(", ")),
    }
}

/// Returns the doc comment, with the lines of each paragraph joined.
fn extract_doc(attributes: &[Attribute]) -> String {
    let mut doc = String::new();
    let texts = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(meta) if meta.path.is_ident("doc") => literal::parse_string(&meta.value),
        _ => None,
    });
    for line in texts.collect::<Vec<_>>().join("\n").lines().map(str::trim) {
        if !doc.is_empty() && !doc.ends_with('\n') {
            doc.push(if line.is_empty() || line.starts_with(['-', '*']) { '\n' } else { ' ' });
        }
        doc.push_str(line);
    }
    doc.trim_end().to_owned()
}
