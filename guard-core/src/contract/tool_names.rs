//! Maps the declared names of tools to names that every provider accepts.

use std::collections::HashSet;

const MAX_NAME_LENGTH: usize = 64;

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Returns `name` as at most 64 ASCII letters, digits, `_` and `-`, starting with a letter or `_`.
pub(crate) fn sanitize_tool_name(name: &str) -> String {
    let prefix = (!name.starts_with(|c: char| !c.is_ascii_digit() && c != '-')).then_some('_');
    let chars = name.chars().map(|c| if is_name_char(c) { c } else { '_' });
    prefix.into_iter().chain(chars).take(MAX_NAME_LENGTH).collect()
}

/// Returns a distinct name for each of `declared_names`. One that providers accept is unchanged.
pub(crate) fn map_tool_names(declared_names: &[&str]) -> Vec<String> {
    let mut used_names: HashSet<String> = declared_names.iter().map(|name| (*name).to_owned()).collect();
    let map_name = |(index, declared): (usize, &&str)| {
        let name = sanitize_tool_name(declared);
        let numbered = (index + 1..).map(|number| format!("{name:.0$}_{number}", MAX_NAME_LENGTH - 8));
        let mut candidates = [name.clone()].into_iter().chain(numbered);
        candidates.find(|name| name == declared || used_names.insert(name.clone())).unwrap_or_default()
    };
    declared_names.iter().enumerate().map(map_name).collect()
}
