//! `Maybe<T>`: an output that the model can decline.

use crate::codec::kind::Other;
use crate::codec::{
    Decode, Decoder, Describe, Describer, END, Encode, Encoder, Field, Layout, Members, Object, Slot, Validate,
    Validator, recover_expected_object,
};
use crate::diagnostics::{Description, Phrase};
use crate::rules::Rules;
use crate::schema::{Property, SchemaNode};

/// An output that the model can decline when the input lacks the answer, instead of fabricating one.
///
/// Serialized as `{"answer": T}` or `{"answer": null}`. A declined answer is a valid reply and is not
/// retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Maybe<T> {
    /// The model's answer, which passed every rule of `T`.
    Answer(T),
    /// The model reported that the input does not contain the answer.
    Declined,
}

impl<T> Maybe<T> {
    /// Returns the answer, or `None` if the model declined.
    pub fn into_option(self) -> Option<T> {
        match self {
            Self::Answer(answer) => Some(answer),
            Self::Declined => None,
        }
    }
}

static OBJECT: Object = Object::new(&[Field::new("answer", "\"answer\":", &[], "", &Rules::NONE)], false);

impl<T: Describe> Encode for Maybe<T> {
    fn encode(&self, encoder: &mut Encoder) {
        encoder.open('{');
        match self {
            Self::Answer(answer) => encoder.write_field(answer, &OBJECT.fields[0]),
            Self::Declined => encoder.write_field(&(), &OBJECT.fields[0]),
        }
        encoder.close('}');
    }
}

impl<T: Describe> Validate for Maybe<T> {
    fn validate_contents(&self, validator: &mut Validator<'_, '_>) -> bool {
        let Self::Answer(answer) = self else { return true };
        validator.with_field(OBJECT.fields[0].name, |validator| validator.validate_value(answer, &Rules::NONE))
    }
}

impl<T: Describe> Decode for Maybe<T> {
    fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
        if !decoder.is_at_object() {
            return recover_expected_object(decoder, rules);
        }
        let (mut members, mut slot) = (Members::open(decoder, &OBJECT, None), Slot::<Option<T>>::EMPTY);
        while members.seek_next_field(decoder) != END {
            members.read(decoder, &mut slot, 0, &Rules::NONE);
        }
        let answer = members.take_required(decoder, slot, 0, |rules| T::describe_expected(rules).and(Phrase::OrNull));
        answer.filter(|_| members.close(decoder)).map(|answer| answer.map_or(Self::Declined, Self::Answer))
    }

    fn describe_expected(_: &Rules) -> Description {
        Phrase::Object.into()
    }
}

impl<T: Describe> Describe for Maybe<T> {
    type Kind = Other;
    type Context = T::Context;

    fn describe_schema(describer: &mut Describer<'_>) -> SchemaNode {
        let mut answer = Option::<T>::describe_schema(describer);
        answer.remarks.push(Phrase::Decline);
        SchemaNode::object(vec![Property::required(OBJECT.fields[0].name, answer)])
    }

    fn get_layout() -> Layout {
        Layout::Object(&OBJECT, |index| (index == 0).then(Option::<T>::get_part_codec))
    }
}
