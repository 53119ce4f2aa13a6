//! Codec implementations for tuples of 1 to 8 elements.

use crate::codec::kind::{ContextRequirement, Other, Ready};
use crate::codec::{
    Decode, Decoder, Describe, Describer, Elements, Encode, Encoder, Validate, Validator, recover_expected_array,
};
use crate::diagnostics::Description;
use crate::rules::Rules;
use crate::schema::{SchemaKind, SchemaNode};

macro_rules! first_context_requirement {
    () => { Ready };
    ($first:ident $($rest:ident)*) => {
        <$first::Context as ContextRequirement>::Or<first_context_requirement!($($rest)*)>
    };
}

macro_rules! impl_tuples {
    ($($length:literal: ($($T:ident $index:tt),+))*) => {$(
        impl<$($T: Describe),+> Encode for ($($T,)+) {
            fn encode(&self, encoder: &mut Encoder) {
                encoder.open('[');
                $(encoder.write_item(&self.$index, &Rules::NONE);)+
                encoder.close(']');
            }
        }

        impl<$($T: Describe),+> Validate for ($($T,)+) {
            fn validate_contents(&self, validator: &mut Validator<'_, '_>) -> bool {
                $(validator.with_index($index, |validator| validator.validate_value(&self.$index, &Rules::NONE)))&+
            }
        }

        impl<$($T: Describe),+> Decode for ($($T,)+) {
            fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
                if !decoder.is_at_array() {
                    return recover_expected_array(decoder, rules);
                }
                let mut elements = Elements::open(decoder);
                let items = ($(elements.read::<$T>(decoder, &Rules::NONE),)+);
                elements.close(decoder, $length).then_some(())?;
                Some(($(items.$index?,)+))
            }

            fn describe_expected(_: &Rules) -> Description {
                Elements::describe_expected($length)
            }
        }

        impl<$($T: Describe),+> Describe for ($($T,)+) {
            type Kind = Other;
            type Context = first_context_requirement!($($T)+);

            fn describe_schema(describer: &mut Describer<'_>) -> SchemaNode {
                SchemaKind::Tuple(vec![$(describer.describe_items($T::describe_schema)),+]).into()
            }
        }
    )*};
}

impl_tuples! {
    1: (A 0)
    2: (A 0, B 1)
    3: (A 0, B 1, C 2)
    4: (A 0, B 1, C 2, D 3)
    5: (A 0, B 1, C 2, D 3, E 4)
    6: (A 0, B 1, C 2, D 3, E 4, F 5)
    7: (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    8: (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
