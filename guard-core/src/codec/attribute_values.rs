//! Converts the expressions in attributes to JSON: facts, examples and the results of `repair_with`.

use std::marker::PhantomData;

use super::describe::Describe;
use super::encode::Encoder;
use super::kind::{Kind, Number, SameJson, Text};
use crate::rules::{Bound, Bounds, Fact, Num};

/// A context value that a field can be compared with.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no JSON representation",
    note = "use a string, a number, or a type that derives `LlmOutput`"
)]
pub trait FactValue {
    type Json;
    /// The type without lifetimes, for compile-time assertions.
    type Owned: Describe;
    fn to_canonical_json(&self) -> String;
}

#[diagnostic::do_not_recommend]
impl<T: Describe> FactValue for T {
    type Json = <T::Kind as Kind>::Json;
    type Owned = T;
    fn to_canonical_json(&self) -> String {
        Encoder::encode_canonical(self)
    }
}

#[diagnostic::do_not_recommend]
impl FactValue for &str {
    type Json = Text;
    type Owned = String;
    fn to_canonical_json(&self) -> String {
        Encoder::encode_canonical(&(*self).to_owned())
    }
}

/// Builds the fact for `equals = ctx.x` on a field of type `F`.
pub fn equals<F: Describe, V: FactValue<Json: SameJson<<F::Kind as Kind>::Json>>>(value: &V) -> Fact<'static> {
    Fact::Equals(value.to_canonical_json())
}

/// Builds the fact for `equals_if_some = ctx.x` on a field of type `F`.
pub fn equals_if_some<F: Describe, V: FactValue<Json: SameJson<<F::Kind as Kind>::Json>>>(value: &V) -> Fact<'static> {
    Some(value.to_canonical_json()).filter(|json| json != "null").map_or(Fact::Unconstrained, Fact::Equals)
}

/// Builds the fact for a bound in the context, as in `range(max = ctx.x)` or `length(min = ctx.x)`. `key` is the
/// name of the argument. A bound of `None` constrains nothing, and no value satisfies one of NaN.
pub fn bound<V: FactValue<Json: SameJson<Number<()>>>>(value: &V, is_length: bool, key: &str) -> Fact<'static> {
    let (json, is_upper) = (value.to_canonical_json(), key.ends_with("max"));
    let float: f64 = json.parse().unwrap_or(f64::NAN);
    if json == "null" || float == if is_upper { f64::INFINITY } else { f64::NEG_INFINITY } {
        return Fact::Unconstrained;
    }
    if !float.is_finite() || is_length && is_upper && float < 0.0 {
        return Fact::OneOf(Vec::new());
    }
    let value = json.parse().map(Num::signed).or_else(|_| json.parse().map(Num::unsigned)).unwrap_or(Num::Float(float));
    let bound = Some(Bound { value, exclusive: key.starts_with("exclusive") });
    Fact::Bound(Box::new(match (is_length, is_upper) {
        (false, false) => Bounds { lower: bound, ..Bounds::NONE },
        (false, true) => Bounds { upper: bound, ..Bounds::NONE },
        (true, false) => Bounds { min_length: float.ceil() as usize, ..Bounds::NONE },
        (true, true) => Bounds { max_length: float as usize, ..Bounds::NONE },
    }))
}

pub fn get_fact_type<V: FactValue>(_: &V) -> PhantomData<V::Owned> {
    PhantomData
}

/// Returns whether the fact that a closure reads from the context `C` is nullable.
pub const fn is_optional_fact<C, V: Describe>(_: fn(&C) -> PhantomData<V>) -> bool {
    V::NULLABLE
}

/// Builds the fact for `one_of = ctx.x` on a field of type `F`.
pub fn one_of<'v, F: Describe, V: FactValue<Json: SameJson<<F::Kind as Kind>::Json>> + 'v>(
    values: impl IntoIterator<Item = &'v V>,
) -> Fact<'static> {
    Fact::OneOf(values.into_iter().map(FactValue::to_canonical_json).collect())
}

/// Encodes the return value of a `repair_with` function as JSON.
pub fn encode_repair_output<V: FactValue>(output: Option<V>) -> Option<String> {
    output.map(|value| value.to_canonical_json())
}

/// The argument of `example = ..` for type `T`: a value, or a function that returns one.
#[diagnostic::on_unimplemented(
    message = "this example is not a `{T}`",
    note = "use a literal, a value of the type, or a function that returns one"
)]
pub trait ExampleSource<T, Marker> {
    fn into_json(self) -> String;
}

#[diagnostic::do_not_recommend]
impl<T: Describe> ExampleSource<T, [(); 0]> for T {
    fn into_json(self) -> String {
        Encoder::encode_json(&self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Describe> ExampleSource<Option<T>, [(); 1]> for T {
    fn into_json(self) -> String {
        Encoder::encode_json(&self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Describe, F: FnOnce() -> T> ExampleSource<T, [(); 2]> for F {
    fn into_json(self) -> String {
        Encoder::encode_json(&self())
    }
}
