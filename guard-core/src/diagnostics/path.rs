//! JSON paths of values in a reply.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::Arc;

use super::quoting::quote;

/// The JSON path of a value in serialized names, such as `items[0].priority`. The root is `$`.
// A linked list with parent pointers, so that sibling diagnostics share their prefix.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Path(Option<Arc<(Path, Segment)>>);

/// One component of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Segment {
    /// A field that the contract declares.
    Field(Cow<'static, str>),
    /// A key of an object that the contract does not declare.
    Undeclared(String),
    /// A key of a map.
    Key(String),
    /// An index into a list.
    Index(usize),
    /// A key that is redacted because it may be sensitive.
    Hidden,
}

impl Path {
    /// Returns the segments in order from the root to the value.
    pub fn segments(&self) -> Vec<&Segment> {
        let mut segments: Vec<_> = self.segments_rev().collect();
        segments.reverse();
        segments
    }

    /// Whether this is the root path `$`.
    pub fn is_root(&self) -> bool {
        self.0.is_none()
    }

    /// Formats the path with `[*]` for each list index and map key, to aggregate issues across items.
    pub fn pattern(&self) -> String {
        let mut text = String::new();
        let _ = self.write(&mut text, true);
        text
    }

    /// Redacts segments that hold reply text.
    pub(crate) fn to_redacted(&self) -> Self {
        self.map_segments(|segment| match segment {
            Segment::Field(_) | Segment::Index(_) => segment.clone(),
            _ => Segment::Hidden,
        })
    }

    pub(crate) fn map_segments(&self, map: impl Fn(&Segment) -> Segment) -> Self {
        self.segments().into_iter().fold(Self::default(), |path, segment| path.join(map(segment)))
    }

    pub(crate) fn has_same_pattern(&self, other: &Self) -> bool {
        fn as_field_name(segment: &Segment) -> Option<&str> {
            match segment {
                Segment::Field(name) => Some(name),
                Segment::Undeclared(name) => Some(name),
                _ => None,
            }
        }
        self.segments_rev().map(as_field_name).eq(other.segments_rev().map(as_field_name))
    }

    #[inline]
    pub(crate) fn join(&self, segment: Segment) -> Self {
        Self(Some(Arc::new((self.clone(), segment))))
    }

    pub(crate) fn append(&self, tail: &Self) -> Self {
        match tail.0.as_deref() {
            Some((parent, segment)) => self.append(parent).join(segment.clone()),
            None => self.clone(),
        }
    }

    /// Parses a path such as `lines[0].quantity`, as passed to `Fault::at`.
    pub(crate) fn parse_dotted(text: &str) -> Self {
        let mut path = Self::default();
        for part in text.split(['.', '[']).filter(|part| !part.is_empty()).take(64) {
            path = path.join(match part.strip_suffix(']') {
                Some(inner) => {
                    inner.parse().map_or_else(|_| Segment::Key(inner.trim_matches('"').into()), Segment::Index)
                }
                None => Segment::Undeclared(part.to_owned()),
            });
        }
        path
    }

    fn segments_rev(&self) -> impl Iterator<Item = &Segment> {
        std::iter::successors(self.0.as_deref(), |(parent, _)| parent.0.as_deref()).map(|(_, segment)| segment)
    }

    pub(crate) fn write(&self, out: &mut impl Write, use_wildcards: bool) -> fmt::Result {
        let Some((parent, segment)) = self.0.as_deref() else { return out.write_str("$") };
        if !parent.is_root() {
            parent.write(out, use_wildcards)?;
        }
        let name: &str = match segment {
            Segment::Index(index) if !use_wildcards => {
                return ["[", itoa::Buffer::new().format(*index), "]"]
                    .into_iter()
                    .try_for_each(|part| out.write_str(part));
            }
            Segment::Key(key) if !use_wildcards => key,
            Segment::Field(name) => name,
            Segment::Undeclared(name) => name,
            _ => return out.write_str("[*]"),
        };
        if name.is_empty()
            || !name.bytes().all(|byte| byte.is_ascii_lowercase())
                && !name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
        {
            return write!(out, "[{}]", quote(name));
        }
        if !parent.is_root() {
            out.write_char('.')?;
        }
        out.write_str(name)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, false)
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, false)
    }
}

impl PartialEq<&str> for Path {
    fn eq(&self, other: &&str) -> bool {
        self.to_string().as_str() == *other
    }
}

impl serde::Serialize for Path {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
