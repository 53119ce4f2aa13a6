//! Finds validation rules of garde, validator and schemars, which the decoder does not enforce.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Attribute, Ident};

/// Keys of `#[garde(..)]` and `#[validate(..)]` that are options, not rules.
const OPTION_KEYS: &str = "skip dive nested rename adapt context transparent allow_unvalidated message code crate use_context mutable nest_all_fields";
/// The keys of `#[schemars(..)]` that declare a rule.
const SCHEMARS_RULE_KEYS: &str =
    "range length regex pattern email url phone ip ipv4 ipv6 contains required inner extend";
/// The keywords in schemars' `extend(..)` that declare a rule.
const SCHEMA_KEYWORDS: &str = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength \
    pattern format minItems maxItems uniqueItems minProperties maxProperties enum const";

pub struct ThirdPartyRule {
    pub attribute: String,
    pub key: Ident,
    /// The equivalent rule inside `#[llm(..)]`.
    pub replacement: String,
}

pub fn find_third_party_rules(attributes: &[Attribute]) -> Vec<ThirdPartyRule> {
    let mut rules = Vec::new();
    for list in attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok()) {
        let attribute = list.path.to_token_stream().to_string();
        for (key, arguments) in split_items(list.tokens.clone()) {
            let name = key.to_string();
            let is_rule = match attribute.as_str() {
                "garde" | "validate" => !is_listed(&name, OPTION_KEYS),
                "schemars" if name == "extend" => (arguments.clone().into_iter())
                    .any(|token| is_listed(token.to_string().trim_matches('"'), SCHEMA_KEYWORDS)),
                "schemars" => is_listed(&name, SCHEMARS_RULE_KEYS),
                _ => false,
            };
            if is_rule {
                rules.push(ThirdPartyRule {
                    attribute: attribute.clone(),
                    replacement: translate_rule(&name, arguments),
                    key,
                });
            }
        }
    }
    rules
}

fn is_listed(name: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

/// Splits `a, b(x), c = y` into each key and the tokens of its arguments.
fn split_items(tokens: TokenStream) -> Vec<(Ident, TokenStream)> {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let is_comma = |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',');
    let parse_item = |item: &[TokenTree]| match item {
        [TokenTree::Ident(key), TokenTree::Group(group)] => Some((key.clone(), group.stream())),
        [TokenTree::Ident(key), rest @ ..] => Some((key.clone(), rest.iter().skip(1).cloned().collect())),
        _ => None,
    };
    tokens.split(is_comma).filter_map(parse_item).collect()
}

fn translate_rule(name: &str, arguments: TokenStream) -> String {
    match name {
        "range" | "length" => {
            let translate_bound = |(key, value): (Ident, TokenStream)| {
                let value = value.to_string().replace("- ", "-");
                match key.to_string().as_str() {
                    "equal" => Some(format!("min = {value}, max = {value}")),
                    "min" | "max" | "exclusive_min" | "exclusive_max" => Some(format!("{key} = {value}")),
                    _ => None,
                }
            };
            let bounds: Vec<_> = split_items(arguments).into_iter().filter_map(translate_bound).collect();
            format!("{name}({})", bounds.join(", "))
        }
        "email" | "ipv4" | "ipv6" => format!("format = \"{name}\""),
        "url" => "format = \"uri\"".into(),
        "pattern" | "regex" => {
            let literal = arguments.into_iter().find(|token| matches!(token, TokenTree::Literal(_)));
            format!("pattern = {}", literal.map_or_else(|| "\"..\"".into(), |literal| literal.to_string()))
        }
        "inner" => {
            let rules = split_items(arguments).into_iter().map(|(key, inner)| translate_rule(&key.to_string(), inner));
            format!("each({})", rules.collect::<Vec<_>>().join(", "))
        }
        _ => "check = your_function".into(),
    }
}
