//! Parses the literals in attributes and converts them to JSON.

use std::fmt::Write;

use syn::{Expr, ExprLit, ExprUnary, Lit, UnOp};

/// Removes the invisible groups that `macro_rules!` puts around an expression.
pub fn ungroup(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => ungroup(&group.expr),
        _ => expr,
    }
}

pub fn parse_string(expr: &Expr) -> Option<String> {
    if let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = ungroup(expr) { Some(text.value()) } else { None }
}

/// Converts a number literal, with its sign, to JSON.
pub fn parse_number(expr: &Expr) -> Option<String> {
    match ungroup(expr) {
        Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) => Some(number.base10_digits().to_owned()),
        Expr::Lit(ExprLit { lit: Lit::Float(number), .. }) => {
            Some(number.base10_digits().trim_end_matches('.').to_owned())
        }
        Expr::Paren(parenthesized) => parse_number(&parenthesized.expr),
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => parse_number(expr).map(|digits| format!("-{digits}")),
        _ => None,
    }
}

/// Converts a literal, `null`, or an array of these to JSON.
pub fn to_json(expr: &Expr) -> Option<String> {
    match ungroup(expr) {
        Expr::Lit(ExprLit { lit: Lit::Bool(value), .. }) => Some(value.value.to_string()),
        Expr::Path(path) if path.path.is_ident("null") || path.path.is_ident("None") => Some("null".into()),
        Expr::Array(array) => {
            Some(format!("[{}]", array.elems.iter().map(to_json).collect::<Option<Vec<_>>>()?.join(",")))
        }
        _ => parse_string(expr).map(|text| to_json_string(&text)).or_else(|| parse_number(expr)),
    }
}

pub fn to_json_string(text: &str) -> String {
    let mut output = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => output.extend(['\\', c]),
            '\n' => output.push_str("\\n"),
            '\r' => output.push_str("\\r"),
            '\t' => output.push_str("\\t"),
            ..' ' => drop(write!(output, "\\u{:04x}", u32::from(c))),
            _ => output.push(c),
        }
    }
    output + "\""
}

/// Formats `expr` as source code for an error message.
pub fn format_source(expr: &Expr) -> String {
    quote::ToTokens::to_token_stream(expr).to_string().replace("- ", "-")
}
