//! Generates replies that each violate one rule of a schema.

use crate::diagnostics::quoting::quote;
use crate::diagnostics::{Code, Path, Phrase, Segment};
use crate::json::{JsonObject, format_array};
use crate::rules::{Bound, Num, Unit};
use crate::schema::{Constraint, Property, RuleLayer, SchemaDocument, SchemaKind, SchemaNode};

/// Length violations above this size are not generated.
const MAX_GENERATED_LENGTH: usize = 100_000;

pub(super) struct Violation {
    pub path: Path,
    pub description: &'static str,
    /// The issue codes that identify the targeted rule as the cause of the rejection.
    pub codes: Vec<Code>,
    /// Whether the rule runs only after other rules pass, which the reply may also violate.
    pub may_be_masked: bool,
    pub json: String,
}

impl Violation {
    fn new(path: Path, description: &'static str, codes: &[Code], json: String) -> Self {
        Self { path, description, codes: codes.to_vec(), may_be_masked: false, json }
    }
}

pub(super) fn generate_violations(document: &SchemaDocument) -> Vec<Violation> {
    ViolationGenerator { document, active_definitions: Vec::new() }.generate_for_shape(&document.root, &Path::default())
}

struct ViolationGenerator<'m> {
    document: &'m SchemaDocument,
    /// Indexes of the recursive definitions on the current path; each is expanded once.
    active_definitions: Vec<usize>,
}

fn format_object(members: impl IntoIterator<Item = (String, String)>) -> String {
    JsonObject::from_iter(members).finish()
}

impl ViolationGenerator<'_> {
    /// Returns JSON with the structure of `shape`. It may violate rules, since all issues are reported.
    fn make_placeholder(&self, shape: &SchemaNode) -> String {
        if let Some(json) = shape.values.iter().flatten().map(|(json, _)| json).chain(&shape.examples).next() {
            return json.clone();
        }
        match &shape.kind {
            _ if shape.nullable => "null".into(),
            SchemaKind::Any | SchemaKind::Null | SchemaKind::Ref(_) => "null".into(),
            SchemaKind::Boolean => "true".into(),
            SchemaKind::String => quote("a"),
            SchemaKind::Number { .. } => "1".into(),
            SchemaKind::List(_) => "[]".into(),
            SchemaKind::Tuple(items) => format_array(items.iter().map(|item| self.make_placeholder(item))),
            SchemaKind::Object { properties, .. } => format_object(self.make_required_members(properties, "")),
            SchemaKind::Union { variants, .. } => {
                variants.first().map(|variant| self.make_placeholder(variant)).unwrap_or_default()
            }
        }
    }

    fn make_required_members(&self, properties: &[Property], excluded_name: &str) -> Vec<(String, String)> {
        let required_properties =
            properties.iter().filter(|property| property.required && property.name != excluded_name);
        required_properties
            .map(|property| (property.name.to_string(), self.make_placeholder(&property.schema)))
            .collect()
    }

    fn generate_for_shape(&mut self, shape: &SchemaNode, path: &Path) -> Vec<Violation> {
        let make_violation = |description, codes, json| Violation::new(path.clone(), description, codes, json);
        let kind = &self.document.resolve(shape).kind;
        let mut violations: Vec<_> = shape
            .constraints(kind, true)
            .into_iter()
            .flat_map(|rule| self.generate_for_constraint(rule, kind, path))
            .collect();
        if shape.values.is_some() || shape.remarks.iter().any(|remark| *remark != Phrase::Decline) {
            let codes = &[Code::Enum, Code::Fact, Code::NotQuoted, Code::Version];
            let unlisted = make_violation("unlisted value", codes, make_unlisted_value(shape, kind));
            // No scalar has the type of a list or an object.
            violations.push(Violation {
                may_be_masked: !matches!(kind, SchemaKind::Boolean | SchemaKind::Number { .. } | SchemaKind::String),
                ..unlisted
            });
        }
        // The rules of an outer newtype, of `warn` and of facts run only on a value that passed the others.
        let has_constraints = |layer: &&RuleLayer| {
            !layer.rules.values.is_empty()
                || !SchemaNode { layers: vec![(*layer).clone()], ..SchemaNode::default() }
                    .constraints(kind, true)
                    .is_empty()
        };
        let is_layered = shape.layers.iter().filter(has_constraints).count() > 1
            || shape.layers.iter().any(|layer| !layer.rules.facts.is_empty())
            || matches!(kind, SchemaKind::List(_) | SchemaKind::Object { .. })
                && shape.layers.iter().any(|layer| layer.rules.warn.is_some());
        violations.iter_mut().for_each(|violation| violation.may_be_masked |= is_layered);
        if shape.values.is_some() {
            // A number outside the range of the Rust type is reported as an unlisted value.
            violations
                .iter_mut()
                .filter(|violation| violation.codes == [Code::Range])
                .for_each(|violation| violation.may_be_masked = true);
        }
        if !matches!(kind, SchemaKind::Any | SchemaKind::Union { may_overlap: true, .. }) {
            violations.push(make_violation(
                "wrong type",
                &[Code::Type],
                if matches!(kind, SchemaKind::Boolean) { "0" } else { "false" }.into(),
            ));
        }
        let mut add_nested =
            |generator: &mut Self, child: &SchemaNode, segment: Segment, wrap: &dyn Fn(String) -> String| {
                violations.extend(
                    generator
                        .generate_for_shape(child, &path.join(segment))
                        .into_iter()
                        .map(|violation| Violation { json: wrap(violation.json), ..violation }),
                );
            };
        match &shape.kind {
            SchemaKind::List(item) => add_nested(self, item, Segment::Index(0), &|json| format_array([json])),
            SchemaKind::Tuple(items) => {
                let placeholders: Vec<_> = items.iter().map(|item| self.make_placeholder(item)).collect();
                for (index, item) in items.iter().enumerate() {
                    add_nested(self, item, Segment::Index(index), &|json| {
                        format_array([&placeholders[..index], &[json], &placeholders[index + 1..]].concat())
                    });
                }
            }
            SchemaKind::Object { properties, additional_properties } => {
                let format_with_member = |members: &[(String, String)], key: String, json: String| {
                    format_object(members.iter().cloned().chain([(key, json)]))
                };
                for property in properties {
                    let other_members = self.make_required_members(properties, &property.name);
                    add_nested(self, &property.schema, Segment::Field(property.name.clone()), &|json| {
                        format_with_member(&other_members, property.name.to_string(), json)
                    });
                }
                let members = self.make_required_members(properties, "");
                if let Some((key, value)) = additional_properties.as_deref() {
                    let name = self.make_placeholder(key).trim_matches('"').to_owned();
                    add_nested(self, value, Segment::Key(name.clone()), &|json| {
                        format_with_member(&members, name.to_string(), json)
                    });
                } else {
                    let path = path.join(Segment::Undeclared("undeclared_field".into()));
                    let json = format_with_member(&members, "undeclared_field".into(), "0".into());
                    violations.push(Violation::new(path, "unknown field", &[Code::UnknownField], json));
                }
                for property in properties.iter().filter(|property| property.required && properties.len() > 1) {
                    let json = format_object(self.make_required_members(properties, &property.name));
                    violations.push(Violation::new(
                        path.join(Segment::Field(property.name.clone())),
                        "missing field",
                        &[Code::Missing],
                        json,
                    ));
                }
            }
            SchemaKind::Union { variants, may_overlap: false, .. } => violations
                .extend(variants.iter().flat_map(|variant| self.generate_for_shape(variant, path)).collect::<Vec<_>>()),
            SchemaKind::Ref(index) if !self.active_definitions.contains(index) => {
                self.active_definitions.push(*index);
                violations.extend(self.generate_for_shape(&self.document.definitions[*index].1, path));
                self.active_definitions.pop();
            }
            _ => {}
        }
        violations
    }

    fn generate_for_constraint(&self, rule: Constraint<'_>, kind: &SchemaKind, path: &Path) -> Vec<Violation> {
        let make_violation = |description, codes, json| Violation::new(path.clone(), description, codes, json);
        let item = || if let SchemaKind::List(item) = kind { self.make_placeholder(item) } else { "0".into() };
        let is_integer = matches!(kind, SchemaKind::Number { integer: true, .. });
        match rule {
            Constraint::Range(lower, upper) => [(lower, -1), (upper, 1)]
                .into_iter()
                .filter_map(|(bound, direction)| {
                    Some(make_violation(
                        "out of range",
                        &[Code::Range],
                        make_out_of_range_number(bound?, direction, is_integer),
                    ))
                })
                .collect(),
            Constraint::Length(min, max, unit) => {
                let make_value_of_length = |length: usize| match (unit, kind) {
                    (Unit::Chars, _) => quote(&"字".repeat(length)),
                    (_, SchemaKind::Object { .. }) => {
                        format_object((0..length).map(|key| (key.to_string(), "null".into())))
                    }
                    _ => format_array(vec![item(); length]),
                };
                [min.checked_sub(1), max.checked_add(1)]
                    .into_iter()
                    .flatten()
                    .filter(|length| *length <= MAX_GENERATED_LENGTH)
                    .map(|length| make_violation("invalid length", &[Code::Length], make_value_of_length(length)))
                    .collect()
            }
            Constraint::Predicate(predicate) => {
                let to_violation = |json| Violation::new(path.clone(), "rule violation", &[predicate.get_code()], json);
                predicate.make_violation(is_integer).map(to_violation).into_iter().collect()
            }
            Constraint::Other(_) => Vec::new(),
            Constraint::Unique => {
                // Only valid items are compared.
                let duplicate = Violation::new(
                    path.join(Segment::Index(1)),
                    "duplicate item",
                    &[Code::Unique],
                    format_array([item(), item()]),
                );
                vec![Violation { may_be_masked: true, ..duplicate }]
            }
        }
    }
}

/// Returns a value of the shape's JSON type that is not among its allowed values.
fn make_unlisted_value(shape: &SchemaNode, kind: &SchemaKind) -> String {
    let is_unlisted = |json: &String| shape.values.iter().flatten().all(|(allowed, _)| allowed != json);
    match kind {
        SchemaKind::Number { .. } => (77u32..).map(|number| number.to_string()).find(is_unlisted).unwrap_or_default(),
        SchemaKind::Boolean => (!is_unlisted(&"false".into())).to_string(),
        _ => quote("\u{fffd}?"),
    }
}

/// Returns a number just outside `bound`: below it if `direction` is -1, above it if 1.
fn make_out_of_range_number(bound: Bound, direction: i8, is_integer: bool) -> String {
    match bound.value {
        value if bound.exclusive => value.to_string(),
        Num::Int { negative, magnitude } if is_integer || magnitude < 1 << 52 => {
            let is_outward = magnitude == 0 || negative == (direction < 0);
            match if is_outward { magnitude.checked_add(1) } else { Some(magnitude - 1) } {
                Some(magnitude) => {
                    Num::Int { negative: magnitude > 0 && is_outward == (direction < 0), magnitude }.to_string()
                }
                None => "1e39".into(),
            }
        }
        value if value.as_f64().abs() == f64::MAX => format!("{direction}e309"),
        value => {
            Num::Float(value.as_f64() + value.as_f64().abs().max(1e-300) * 1e-6 * f64::from(direction)).to_string()
        }
    }
}
