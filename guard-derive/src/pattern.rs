//! Accepts only patterns that have the same semantics in JSON Schema and in the linear-time engine.

use regex_syntax::ast::{
    self, AssertionKind, Ast, ClassSetBinaryOp, ClassSetItem, GroupKind, HexLiteralKind, LiteralKind,
};

/// Returns the normalized pattern for the schema and the validator, or an error message.
pub fn normalize_pattern(source: &str) -> Result<String, String> {
    let source = expand_control_escapes(source);
    let syntax = ast::parse::Parser::new().parse(&source).map_err(|error| error.kind().to_string())?;
    ast::visit(&syntax, PortabilityVisitor)
        .map_err(|construct| format!("{construct} is not portable to JSON Schema"))?;
    regex_syntax::hir::translate::Translator::new()
        .translate(&source, &syntax)
        .map_err(|error| error.kind().to_string())?;
    Ok(source)
}

/// Rewrites `\cC`, which the regex engine does not support, as `\x03`.
fn expand_control_escapes(source: &str) -> String {
    let mut output = String::new();
    let mut chars = source.chars().peekable();
    while let Some(c) = chars.next() {
        output.push(c);
        if c == '\\'
            && let Some(escaped) = chars.next()
        {
            match chars.next_if(|letter| escaped == 'c' && letter.is_ascii_alphabetic()) {
                Some(letter) => output.push_str(&format!("x{:02x}", u32::from(letter) % 32)),
                None => output.push(escaped),
            }
        }
    }
    output
}

/// Fails with a description of the first construct that is not portable to JSON Schema.
struct PortabilityVisitor;

fn check_literal(literal: &ast::Literal) -> Result<(), &'static str> {
    match literal.kind {
        LiteralKind::HexBrace(HexLiteralKind::X | HexLiteralKind::UnicodeLong)
        | LiteralKind::HexFixed(HexLiteralKind::UnicodeLong)
        | LiteralKind::Special(ast::SpecialLiteralKind::Bell) => Err("a `\\x{..}`, `\\U` or `\\a` escape"),
        _ => Ok(()),
    }
}

impl ast::Visitor for PortabilityVisitor {
    type Output = ();
    type Err = &'static str;

    fn finish(self) -> Result<(), Self::Err> {
        Ok(())
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Self::Err> {
        use AssertionKind as Kind;
        match node {
            Ast::Flags(_) => Err("an inline flag"),
            Ast::Group(group) if matches!(&group.kind, GroupKind::NonCapturing(flags) if !flags.items.is_empty()) => {
                Err("an inline flag")
            }
            Ast::Group(group) if matches!(group.kind, GroupKind::CaptureName { starts_with_p: true, .. }) => {
                Err("`(?P<`")
            }
            Ast::Assertion(anchor)
                if !matches!(
                    anchor.kind,
                    Kind::StartLine | Kind::EndLine | Kind::WordBoundary | Kind::NotWordBoundary
                ) =>
            {
                Err("an anchor other than `^`, `$`, `\\b` and `\\B`")
            }
            Ast::Literal(node) => check_literal(node),
            _ => Ok(()),
        }
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Self::Err> {
        match item {
            ClassSetItem::Ascii(_) | ClassSetItem::Bracketed(_) => Err("an unescaped `[` in a class"),
            ClassSetItem::Literal(node) if node.c == ']' && node.kind == LiteralKind::Verbatim => {
                Err("an unescaped `]` in a class")
            }
            ClassSetItem::Literal(node) => check_literal(node),
            ClassSetItem::Range(range) => check_literal(&range.start).and(check_literal(&range.end)),
            _ => Ok(()),
        }
    }

    fn visit_class_set_binary_op_pre(&mut self, _: &ClassSetBinaryOp) -> Result<(), Self::Err> {
        Err("`&&`, `--` or `~~` in a class")
    }
}
