//! The rules that implement the library's `Predicate` trait.

/// The argument that a predicate's attribute takes.
pub enum Argument {
    /// A flag. The library's type is a unit struct.
    None,
    /// A number, stored in the field of a tuple struct.
    PositiveNumber,
    /// A regex, validated at compile time and passed to `new`.
    Regex,
    /// One of these strings, which selects an enum variant.
    OneOf(&'static [&'static str]),
}

pub struct Predicate {
    /// The name of the attribute and of the library's module. In camel case, it is also the name of the type.
    pub name: &'static str,
    /// The function in the library's `kind` module that asserts the field's type.
    pub kind: &'static str,
    pub argument: Argument,
}

pub const FORMATS: &[&str] = &["date", "date-time", "email", "hostname", "ipv4", "ipv6", "time", "uri", "uuid"];

/// In schema keyword order, which fingerprints depend on. Append new predicates at the end.
pub const PREDICATES: &[Predicate] = &[
    Predicate { name: "multiple_of", kind: "assert_numeric", argument: Argument::PositiveNumber },
    Predicate { name: "non_blank", kind: "assert_textual", argument: Argument::None },
    Predicate { name: "pattern", kind: "assert_textual", argument: Argument::Regex },
    Predicate { name: "format", kind: "assert_textual", argument: Argument::OneOf(FORMATS) },
];

pub fn find_predicate(name: &str) -> Option<&'static Predicate> {
    PREDICATES.iter().find(|predicate| predicate.name == name)
}
