//! A schema compiled for decoding: an arena of nodes, with lookup tables and no JSON left to interpret.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::name_table::NameTable;
use crate::codec::Encoder;
use crate::diagnostics::{Code, Description, Phrase};
use crate::json::Token;
use crate::rules::pattern::Pattern;
use crate::rules::{Format, Predicate, Rules, describe_range};

pub(crate) type NodeId = usize;
/// The schemas `true` and `false`, which every plan starts with.
pub(super) const ANY: NodeId = 0;
pub(super) const NEVER: NodeId = 1;

pub(crate) struct Plan {
    pub(super) nodes: Vec<Node>,
    /// For each node, the JSON types that it may accept.
    pub(super) node_types: Vec<TypeSet>,
    pub(super) root: NodeId,
}

pub(super) enum Node {
    Keywords(Box<Keywords>),
    /// Every node must accept the value.
    All(Vec<NodeId>),
    Union(Box<Union>),
    /// Adds redaction and request facts to a node.
    Hooks(NodeId, Box<Rules>),
    /// Adds the keywords that another validator enforces to a node.
    Delegated(NodeId, Box<dyn ExternalValidator>),
}

/// A set of JSON types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TypeSet(pub u8);

impl TypeSet {
    pub const EMPTY: Self = Self(0);
    pub const NULL: Self = Self(1);
    pub const BOOLEAN: Self = Self(2);
    pub const INTEGER: Self = Self(4);
    /// The numbers that are not integers.
    pub const FRACTION: Self = Self(8);
    pub const NUMBER: Self = Self(4 | 8);
    pub const STRING: Self = Self(16);
    pub const ARRAY: Self = Self(32);
    pub const OBJECT: Self = Self(64);
    pub const ALL: Self = Self(127);

    /// Each type with its name in JSON Schema and in feedback.
    pub const NAMED: [(Self, &str, Phrase); 7] = [
        (Self::STRING, "string", Phrase::String),
        (Self::NUMBER, "number", Phrase::Number),
        (Self::INTEGER, "integer", Phrase::Integer),
        (Self::BOOLEAN, "boolean", Phrase::Boolean),
        (Self::ARRAY, "array", Phrase::Array),
        (Self::OBJECT, "object", Phrase::Object),
        (Self::NULL, "null", Phrase::Null),
    ];

    #[inline]
    pub fn from_token(token: Token) -> Self {
        match token {
            Token::Object => Self::OBJECT,
            Token::Array => Self::ARRAY,
            Token::String => Self::STRING,
            Token::Number => Self::NUMBER,
            Token::Boolean(_) => Self::BOOLEAN,
            Token::Null => Self::NULL,
            Token::BareWord | Token::Invalid => Self::EMPTY,
        }
    }

    pub fn from_value(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(_) => Self::NUMBER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    #[inline]
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// Which numbers may be rounded to the nearest `f64`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rounding {
    Never,
    Fractions,
    Always,
    /// Like `Always`, and the number must be in the range of `f32`.
    ToSingle,
}

/// The keywords of one subschema that apply no other subschema to the same value.
pub(super) struct Keywords {
    pub types: TypeSet,
    pub values: Option<AllowedValues>,
    /// The bounds of a number, and the length of a string.
    pub scalar_rules: Rules,
    pub predicates: Vec<Arc<dyn Predicate>>,
    /// A format that only later drafts define. A violation is a warning.
    pub advisory_format: Option<Format>,
    pub rounding: Rounding,
    /// Whether `1.0` is an integer, which it is not in draft 4.
    pub accepts_zero_fraction: bool,
    pub array: ArrayPlan,
    pub object: ObjectPlan,
    /// Whether the subschema has constraints other than `type`, `enum` and `const`.
    pub has_constraints: bool,
    /// Caches `describe_expected`.
    pub expected: OnceLock<Description>,
}

pub(super) struct ArrayPlan {
    pub prefix_items: Vec<NodeId>,
    pub items: NodeId,
    pub rules: Rules,
}

pub(super) struct ObjectPlan {
    pub properties: Vec<PropertyPlan>,
    /// Indexes into `properties`.
    pub indexes: NameTable,
    pub required_count: usize,
    pub patterns: Vec<(Arc<Pattern>, NodeId)>,
    pub additional: NodeId,
    pub names: NodeId,
    pub rules: Rules,
}

impl ObjectPlan {
    /// Updates the fields that depend on `properties`.
    pub fn index_properties(&mut self) {
        self.required_count = self.properties.iter().filter(|property| property.is_required).count();
        self.indexes = NameTable::new(self.properties.iter().map(|property| &*property.name).zip(0..));
    }
}

pub(super) struct PropertyPlan {
    pub name: Box<str>,
    pub node: NodeId,
    pub is_required: bool,
}

impl Keywords {
    pub fn new(types: TypeSet, rounding: Rounding) -> Self {
        Self {
            types,
            values: None,
            scalar_rules: Rules::NONE,
            predicates: Vec::new(),
            advisory_format: None,
            rounding,
            accepts_zero_fraction: true,
            array: ArrayPlan { prefix_items: Vec::new(), items: ANY, rules: Rules::NONE },
            object: ObjectPlan {
                properties: Vec::new(),
                indexes: NameTable::default(),
                required_count: 0,
                patterns: Vec::new(),
                additional: ANY,
                names: ANY,
                rules: Rules::NONE,
            },
            has_constraints: false,
            expected: OnceLock::new(),
        }
    }

    pub fn describe_expected(&self) -> Description {
        self.expected.get_or_init(|| self.build_description()).clone()
    }

    fn build_description(&self) -> Description {
        if let Some(values) = self.values.as_ref().filter(|values| !values.json.is_empty()) {
            return Description::one_of(&values.json);
        }
        let types = match self.types {
            TypeSet::ALL => return Phrase::Json.into(),
            TypeSet::EMPTY => return Phrase::NoValue.into(),
            TypeSet::NULL => TypeSet::NULL,
            types => types.intersection(TypeSet(!TypeSet::NULL.0)),
        };
        let is_listed =
            |set: TypeSet| types.contains(set) && !(set == TypeSet::INTEGER && types.contains(TypeSet::NUMBER));
        let describe_type = |(set, _, phrase): (TypeSet, &str, Phrase)| {
            let format = self.predicates.iter().find(|predicate| predicate.get_code() == Code::Format);
            Description::from(phrase).and(match set {
                TypeSet::STRING => format.map(|format| format.describe()).unwrap_or_default(),
                TypeSet::NUMBER | TypeSet::INTEGER => describe_range(self.scalar_rules.lower, self.scalar_rules.upper),
                _ => Description::default(),
            })
        };
        let descriptions = TypeSet::NAMED.into_iter().filter(|(set, ..)| is_listed(*set)).map(describe_type);
        descriptions.reduce(|joined, next| joined.and(Phrase::Alternative).and(next)).unwrap_or_default()
    }
}

/// The values of `enum` and `const`.
pub(super) struct AllowedValues {
    /// The canonical JSON of each value, in source order.
    pub json: Vec<String>,
    pub strings: NameTable,
    /// The canonical JSON of the values that are not strings.
    pub others: HashSet<String>,
}

impl AllowedValues {
    pub fn new(values: &[&Value]) -> Self {
        let encode = |value: &&Value| Encoder::encode_canonical(*value);
        Self {
            json: values.iter().map(encode).collect(),
            strings: NameTable::new(values.iter().filter_map(|value| Some((value.as_str()?, 0)))),
            others: values.iter().filter(|value| !value.is_string()).map(encode).collect(),
        }
    }
}

/// `anyOf` or `oneOf`.
pub(super) struct Union {
    pub variants: Vec<NodeId>,
    pub is_exclusive: bool,
    /// For each JSON type, indexed by its lowest bit, the variants that may accept it.
    pub candidates: [Vec<NodeId>; 7],
    /// The only variant that accepts anything but null.
    pub non_null_variant: Option<NodeId>,
    pub discriminator: Option<Discriminator>,
    /// The properties that all variants share, which are validated even if the tag is invalid.
    pub shared_properties: NodeId,
}

/// Selects the only variant that may accept an object.
pub(super) struct Discriminator {
    /// The property whose string value selects the variant. If `None`, the object's only key does.
    pub tag: Option<Box<str>>,
    /// The variant for each name.
    pub variants: NameTable,
    /// The names as JSON, in source order.
    pub json: Vec<String>,
}

/// Enforces the keywords that a plan does not.
pub(super) trait ExternalValidator: Send + Sync {
    /// `is_otherwise_valid` is false if the plan has reported issues in `value`.
    fn find_issues(&self, value: &Value, is_otherwise_valid: bool) -> Vec<ExternalIssue>;
}

pub(super) struct ExternalIssue {
    /// The keys and indexes from the validated value to the invalid one.
    pub path: Vec<String>,
    pub code: Code,
    pub expected: Description,
}

impl Plan {
    /// Creates the plan that accepts any value.
    pub(super) fn new_any(rounding: Rounding) -> Self {
        let node = Node::Keywords(Box::new(Keywords::new(TypeSet::ALL, rounding)));
        Self { nodes: vec![node], node_types: vec![TypeSet::ALL], root: ANY }
    }

    /// Describes the values that a node accepts, for feedback on a missing value or a type mismatch.
    pub(super) fn describe_expected(&self, id: NodeId) -> Description {
        const MAX_ALTERNATIVE_COUNT: usize = 12;
        match &self.nodes[id] {
            Node::Keywords(keywords) => keywords.describe_expected(),
            Node::Hooks(inner, _) | Node::Delegated(inner, _) => self.describe_expected(*inner),
            Node::All(parts) => {
                let narrowest = parts.iter().min_by_key(|part| self.node_types[**part].0.count_ones());
                self.describe_expected(narrowest.copied().unwrap_or(ANY))
            }
            Node::Union(union) => match union.non_null_variant {
                Some(variant) => self.describe_expected(variant),
                None => {
                    let variants = union.variants.iter().take(MAX_ALTERNATIVE_COUNT);
                    Description::any_of(&variants.map(|variant| self.describe_expected(*variant)).collect::<Vec<_>>())
                }
            },
        }
    }

    pub(crate) fn describe_root(&self) -> Description {
        self.describe_expected(self.root)
    }
}
