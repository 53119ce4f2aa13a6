//! Marker types that turn a rule on the wrong type, or a missing context, into a compile error.

use std::cmp::Ordering;
use std::marker::PhantomData;

use crate::rules::{Literal, Num, Rules};

/// The category of a type, which determines the rules that apply to it.
pub trait Kind {
    /// The JSON type. A field and its fact must have the same one.
    type Json;
    /// Whether the type is a free-form string.
    const IS_TEXT: bool = false;
}

/// A free-form string.
pub struct Text;
/// A string with a fixed format, such as an enum name, a date or a URL.
pub struct FormattedText;
pub struct Number<T>(PhantomData<T>);
/// A number that is written as a string.
pub struct FormattedNumber<T>(PhantomData<T>);
pub struct Boolean;
pub struct List<T>(PhantomData<T>);
pub struct Map<V>(PhantomData<V>);
pub struct Other;

impl Kind for Text {
    const IS_TEXT: bool = true;
    type Json = Text;
}
impl Kind for FormattedText {
    type Json = Text;
}
impl<T> Kind for Number<T> {
    type Json = Number<()>;
}
impl<T> Kind for FormattedNumber<T> {
    type Json = Text;
}
impl Kind for Boolean {
    type Json = Boolean;
}
impl<T> Kind for List<T> {
    type Json = List<()>;
}
impl<V> Kind for Map<V> {
    type Json = Map<()>;
}
impl Kind for Other {
    type Json = Other;
}

pub trait NumberBounds {
    const INTEGER: bool;
    const MIN_VALUE: Num;
    const MAX_VALUE: Num;
}

#[diagnostic::on_unimplemented(
    message = "this rule applies only to numbers",
    label = "the value is not a number",
    note = "for the size of a string or list use `length(..)`, and for its items `each(..)`"
)]
pub trait Numeric {
    type Primitive: NumberBounds;
}
#[diagnostic::do_not_recommend]
impl<T: NumberBounds> Numeric for Number<T> {
    type Primitive = T;
}
#[diagnostic::do_not_recommend]
impl<T: NumberBounds> Numeric for FormattedNumber<T> {
    type Primitive = T;
}

#[diagnostic::on_unimplemented(
    message = "this rule applies only to strings",
    label = "the value is not a free-form string",
    note = "for the items of a collection use `each(..)`"
)]
pub trait Textual {}
#[diagnostic::do_not_recommend]
impl Textual for Text {}

#[diagnostic::on_unimplemented(
    message = "`length` applies only to strings and collections",
    label = "the value has no length",
    note = "for the size of a number use `range(..)`"
)]
pub trait HasLength {}
#[diagnostic::do_not_recommend]
impl HasLength for Text {}
#[diagnostic::do_not_recommend]
impl<T> HasLength for List<T> {}
#[diagnostic::do_not_recommend]
impl<V> HasLength for Map<V> {}

#[diagnostic::on_unimplemented(message = "`unique` applies only to lists", label = "the value is not a list")]
pub trait Sequence {}
#[diagnostic::do_not_recommend]
impl<T> Sequence for List<T> {}

#[diagnostic::on_unimplemented(message = "`each` applies only to collections", label = "the value has no items")]
pub trait Collection {
    type Item;
}
#[diagnostic::do_not_recommend]
impl<T> Collection for List<T> {
    type Item = T;
}
#[diagnostic::do_not_recommend]
impl<V> Collection for Map<V> {
    type Item = V;
}

/// A kind that can be a map key: a string, or an integer in decimal notation.
#[diagnostic::on_unimplemented(message = "a map key must be a string or an integer")]
pub trait MapKeyKind {}
#[diagnostic::do_not_recommend]
impl MapKeyKind for Text {}
#[diagnostic::do_not_recommend]
impl MapKeyKind for FormattedText {}
#[diagnostic::do_not_recommend]
impl<T: IntegerType> MapKeyKind for Number<T> {}

pub trait IntegerType {}

#[diagnostic::on_unimplemented(
    message = "`quoted_from` applies only to strings and numbers",
    note = "for the items of a collection use `each(..)`"
)]
pub trait Quotable {}
#[diagnostic::do_not_recommend]
impl Quotable for Text {}
#[diagnostic::do_not_recommend]
impl Quotable for FormattedText {}
#[diagnostic::do_not_recommend]
impl<T> Quotable for Number<T> {}

#[diagnostic::on_unimplemented(
    message = "the fact and the field are of different JSON types",
    label = "no value of the field can equal this"
)]
pub trait SameJson<Field> {}
#[diagnostic::do_not_recommend]
impl<J> SameJson<J> for J {}

pub const fn assert_numeric<K: Numeric>(_: PhantomData<K>) {}
pub const fn assert_textual<K: Textual>(_: PhantomData<K>) {}
pub const fn assert_has_length<K: HasLength>(_: PhantomData<K>) {}
pub const fn assert_sequence<K: Sequence>(_: PhantomData<K>) {}
pub const fn assert_collection<K: Collection>(_: PhantomData<K>) {}
pub const fn assert_quotable<K: Quotable>(_: PhantomData<K>) {}

/// Converts a constant expression to a `Num`, given the expression (for its type) and three casts of it.
pub const fn convert_constant<T: NumberBounds>(_: &T, signed: i128, unsigned: u128, float: f64) -> Num {
    let (binary, decimal) = (Num::from_casts(signed, unsigned, float), Num::Single(float as f32));
    if !T::INTEGER && size_of::<T>() == size_of::<f32>() && decimal.as_f64() != float { decimal } else { binary }
}

/// Returns whether the numeric type can represent `number`.
pub const fn can_represent<K: Numeric>(_: PhantomData<K>, number: Num) -> bool {
    let is_integer = number.as_f64() == number.as_f64().trunc();
    number.as_f64().is_finite()
        && number.compare(K::Primitive::MIN_VALUE).is_ge()
        && number.compare(K::Primitive::MAX_VALUE).is_le()
        && (is_integer || !K::Primitive::INTEGER)
}

/// Returns whether any value of the numeric type is within the bounds of `rules`.
pub const fn is_range_satisfiable<K: Numeric>(_: PhantomData<K>, rules: &Rules) -> bool {
    let (lower, upper) = (rules.lower, rules.upper);
    if let (Some(lower), Some(upper)) = (lower, upper) {
        return lower.is_satisfiable_with(upper, K::Primitive::INTEGER);
    }
    satisfies_bound(lower, K::Primitive::MAX_VALUE, Ordering::Greater)
        && satisfies_bound(upper, K::Primitive::MIN_VALUE, Ordering::Less)
}

const fn satisfies_bound(bound: Option<crate::rules::Bound>, value: Num, side: Ordering) -> bool {
    match bound {
        Some(bound) => bound.accepts(value.compare(bound.value), side),
        None => true,
    }
}

/// Returns whether `literal` satisfies the range and length rules. Other rules cannot run at compile time.
pub const fn satisfies_const_rules(rules: &Rules, literal: Literal) -> bool {
    match literal {
        Literal::Number(value) => {
            satisfies_bound(rules.lower, value, Ordering::Greater)
                && satisfies_bound(rules.upper, value, Ordering::Less)
        }
        Literal::Text(text) => {
            let (mut offset, mut char_count) = (0, 0);
            while offset < text.len() {
                char_count += text.is_char_boundary(offset) as usize;
                offset += 1;
            }
            rules.min_length <= char_count && char_count <= rules.max_length
        }
    }
}

/// The request context that a type requires: [`Ready`] or [`Needs`].
pub trait ContextRequirement: 'static {
    /// `Self` if it requires a context, otherwise `Next`.
    type Or<Next: ContextRequirement>: ContextRequirement;
}

/// The state of a [`Contract`](crate::Contract) that requires no further context.
#[derive(Debug)]
pub struct Ready;

/// The state of a [`Contract`](crate::Contract) that still requires a context of type `C`.
#[derive(Debug)]
pub struct Needs<C>(PhantomData<fn(C)>);

impl ContextRequirement for Ready {
    type Or<Next: ContextRequirement> = Next;
}
impl<C: 'static> ContextRequirement for Needs<C> {
    type Or<Next: ContextRequirement> = Self;
}

/// Implemented only for [`Ready`].
#[diagnostic::on_unimplemented(
    message = "this contract needs the facts of the request: `{Self}`",
    label = "no context was given",
    note = "write `Type::contract().context(&facts)` and call the method on that"
)]
pub trait Supplied {}
#[diagnostic::do_not_recommend]
impl Supplied for Ready {}

#[diagnostic::on_unimplemented(
    message = "this field's type needs a context that the enclosing type does not declare: `{Self}`",
    label = "needs a context",
    note = "put the same `#[llm(context = ..)]` on the enclosing type"
)]
pub trait SatisfiedBy<Outer> {}
#[diagnostic::do_not_recommend]
impl<Outer> SatisfiedBy<Outer> for Ready {}
#[diagnostic::do_not_recommend]
impl<C> SatisfiedBy<Needs<C>> for Needs<C> {}

pub const fn assert_context_satisfied<Inner: SatisfiedBy<Outer>, Outer>() {}

/// Lets derived code assign the span of a type's first token to the entire type.
pub type Identity<T> = T;
