//! The keys of an object, as constants that the derive writes.

use crate::json::EncodedName;
use crate::rules::Rules;

#[derive(Debug)]
pub struct Field {
    pub(crate) name: &'static str,
    /// The quoted name and its colon.
    pub(crate) spelling: EncodedName,
    pub(crate) aliases: &'static [&'static str],
    pub(crate) doc: &'static str,
    pub(crate) rules: &'static Rules,
}

impl Field {
    pub const fn new(
        name: &'static str,
        spelling: &'static str,
        aliases: &'static [&'static str],
        doc: &'static str,
        rules: &'static Rules,
    ) -> Self {
        Self { name, spelling: EncodedName::new(spelling), aliases, doc, rules }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> + Clone {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }
}

const BUCKETS: usize = 128;

#[derive(Debug)]
pub struct Object {
    pub fields: &'static [Field],
    pub(crate) warn_unknown: bool,
    /// An open-addressed table of field positions, for keys that come out of order.
    table: [u8; BUCKETS],
}

/// Hashes the length and a few bytes, which tells nearly all field names apart.
#[cfg_attr(not(debug_assertions), inline(always))]
const fn bucket(name: &[u8]) -> usize {
    let sample = match name {
        [first, .., before, last] => u32::from_le_bytes([*first, name[name.len() / 2], *before, *last]),
        [.., last] => *last as u32,
        [] => 0,
    };
    (sample.wrapping_add(name.len() as u32).wrapping_mul(0x9e37_79b1) >> 25) as usize
}

impl Object {
    pub const fn new(fields: &'static [Field], warn_unknown: bool) -> Self {
        let mut table = [u8::MAX; BUCKETS];
        let mut index = 0;
        while index < fields.len() && index < BUCKETS * 3 / 4 {
            let mut at = bucket(fields[index].name.as_bytes());
            while table[at] != u8::MAX {
                at = (at + 1) % BUCKETS;
            }
            table[at] = index as u8;
            index += 1;
        }
        Self { fields, warn_unknown, table }
    }

    /// The position of the field with exactly this name.
    #[inline]
    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        let mut at = bucket(name.as_bytes());
        while self.table[at] != u8::MAX {
            let index = usize::from(self.table[at]);
            if self.fields[index].name == name {
                return Some(index);
            }
            at = (at + 1) % BUCKETS;
        }
        (BUCKETS * 3 / 4..self.fields.len()).find(|&index| self.fields[index].name == name)
    }
}

/// Every key that a type can contribute to an object that it shares with others.
#[derive(Debug)]
pub struct Keys {
    pub is_object: bool,
    /// Any key at all: the type is a map.
    pub open: bool,
    pub own: &'static [&'static str],
    /// Flattened types, which are all present.
    pub beside: &'static [Keys],
    /// The variants of an enum, of which one is present.
    pub variants: &'static [Keys],
}

impl Keys {
    pub const EMPTY: Self = Self { is_object: true, open: false, own: &[], beside: &[], variants: &[] };
    pub const NOT_AN_OBJECT: Self = Self { is_object: false, ..Self::EMPTY };
    pub const OPEN: Self = Self { open: true, ..Self::EMPTY };

    pub const fn is_open(&self) -> bool {
        self.has(None)
    }

    /// Whether the type has the key `name`, or for `None`, takes any key.
    const fn has(&self, name: Option<&str>) -> bool {
        let mut found = self.open && name.is_none();
        let mut at = 0;
        while let Some(name) = name
            && at < self.own.len()
        {
            found |= same_bytes(self.own[at].as_bytes(), name.as_bytes());
            at += 1;
        }
        at = 0;
        while at < self.beside.len() + self.variants.len() {
            found |= self.part(at).has(name);
            at += 1;
        }
        found
    }

    const fn part(&self, at: usize) -> &'static Self {
        if at < self.beside.len() { &self.beside[at] } else { &self.variants[at - self.beside.len()] }
    }

    pub const fn overlaps(&self, other: &Self) -> bool {
        let (mut found, mut at) = (false, 0);
        while at < self.own.len() {
            found |= other.has(Some(self.own[at]));
            at += 1;
        }
        at = 0;
        while at < self.beside.len() + self.variants.len() {
            found |= self.part(at).overlaps(other);
            at += 1;
        }
        found
    }

    /// Whether `key` could be taken for a key other than `name`.
    pub(crate) fn has_ambiguous_key(&self, key: &str, name: &str) -> bool {
        self.open
            || self.own.iter().any(|own| *own != name && folds_to(key, own))
            || self.beside.iter().chain(self.variants).any(|part| part.has_ambiguous_key(key, name))
    }
}

const fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    match (a, b) {
        ([x, a @ ..], [y, b @ ..]) => *x == *y && same_bytes(a, b),
        _ => a.is_empty() && b.is_empty(),
    }
}

/// The letters of a name, without case and without the separators between its words. A separator
/// at an end or between digits stays, since `A-` is not `A` and `1-2` is not `12`.
fn folded(name: &str) -> impl Iterator<Item = char> {
    let name = name.trim();
    let is_separator = |c: char| matches!(c, '_' | '-' | ' ');
    let separates_words = move |at: usize| {
        let (before, after) = (name[..at].chars().next_back(), name[at + 1..].chars().next());
        before
            .zip(after)
            .is_some_and(|(a, b)| a.is_alphanumeric() && b.is_alphanumeric() && !(a.is_numeric() && b.is_numeric()))
    };
    name.char_indices()
        .filter(move |&(at, c)| !(is_separator(c) && separates_words(at)))
        .flat_map(|(_, c)| c.to_lowercase())
}

/// Whether `written` is `name` in another case or spacing.
pub(crate) fn folds_to(written: &str, name: &str) -> bool {
    folded(written).eq(folded(name))
}

/// Whether `written` is `name` in another case or spacing, or lacks one of its characters.
pub(crate) fn is_misspelling(written: &str, name: &str) -> bool {
    let lacks_char =
        |(index, c): (usize, char)| written.strip_prefix(&name[..index]) == Some(&name[index + c.len_utf8()..]);
    folds_to(written, name) || name.char_indices().any(lacks_char)
}

/// The one candidate that `written` is in another case or spacing.
pub(crate) fn only_fold<'n, T: PartialEq>(written: &str, candidates: impl Iterator<Item = (&'n str, T)>) -> Option<T> {
    let mut matches = candidates.filter(|(name, _)| folds_to(written, name)).map(|(_, candidate)| candidate);
    let first = matches.next()?;
    matches.all(|other| other == first).then_some(first)
}
