//! Codec implementations for `Option` and smart pointers, which forward rules to the inner value.

use std::rc::Rc;
use std::sync::Arc;

use crate::codec::{
    Decode, Decoder, Describe, Describer, Encode, Encoder, Keys, Layout, SharedObject, Validate, Validator,
    consume_null,
};
use crate::diagnostics::Description;
use crate::rules::Rules;
use crate::schema::SchemaNode;

impl<T: Describe> Encode for Option<T> {
    #[inline]
    fn encode(&self, encoder: &mut Encoder) {
        match self {
            Some(value) => value.encode(encoder),
            None => encoder.write_raw("null"),
        }
    }
}

impl<T: Describe> Validate for Option<T> {
    #[inline]
    fn validate_rules(&self, validator: &mut Validator<'_, '_>, rules: &Rules) -> bool {
        self.as_ref().is_none_or(|value| value.validate_rules(validator, rules))
    }

    #[inline]
    fn validate_contents(&self, validator: &mut Validator<'_, '_>) -> bool {
        self.as_ref().is_none_or(|value| value.validate_contents(validator))
    }

    fn is_nullable(&self) -> bool {
        Self::NULLABLE
    }
}

impl<T: Describe> Decode for Option<T> {
    const NULLABLE: bool = true;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
        if decoder.tool_name.is_none() && consume_null::<T>(decoder, rules) {
            Some(None)
        } else {
            T::decode(decoder, rules).map(Some)
        }
    }

    #[inline]
    fn from_missing_field() -> Option<Self> {
        Some(None)
    }

    fn describe_expected(rules: &Rules) -> Description {
        T::describe_expected(rules)
    }
}

impl<T: Describe> Describe for Option<T> {
    type Kind = T::Kind;
    const HAS_TEXT_ITEMS: bool = T::HAS_TEXT_ITEMS;
    type Context = T::Context;

    fn describe_schema(describer: &mut Describer<'_>) -> SchemaNode {
        SchemaNode { nullable: true, ..T::describe_schema(describer) }
    }

    fn get_layout() -> Layout {
        T::get_layout()
    }
}

macro_rules! impl_pointers {
    ($($pointer:ident),*) => {$(
        impl<T: Describe> Encode for $pointer<T> {
            fn encode(&self, encoder: &mut Encoder) {
                T::encode(self, encoder);
            }
        }

        impl<T: Describe> Validate for $pointer<T> {
            fn validate_rules(&self, validator: &mut Validator<'_, '_>, rules: &Rules) -> bool {
                T::validate_rules(self, validator, rules)
            }

            fn validate_contents(&self, validator: &mut Validator<'_, '_>) -> bool {
                T::validate_contents(self, validator)
            }

            fn is_nullable(&self) -> bool {
                Self::NULLABLE
            }
        }

        impl<T: Describe> Decode for $pointer<T> {
            const NULLABLE: bool = T::NULLABLE;
            const KEYS: Keys = T::KEYS;

            #[inline]
            fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
                decoder.count_allocation(size_of::<T>());
                T::decode(decoder, rules).filter(|_| !decoder.reader.is_halted()).map(Self::new)
            }

            fn decode_members(decoder: &mut Decoder<'_>, shared: Option<&mut SharedObject>) -> Option<Self> {
                T::decode_members(decoder, shared).map(Self::new)
            }

            fn from_missing_field() -> Option<Self> {
                T::from_missing_field().map(Self::new)
            }

            fn describe_expected(rules: &Rules) -> Description {
                T::describe_expected(rules)
            }
        }

        impl<T: Describe> Describe for $pointer<T> {
            type Kind = T::Kind;
            const HAS_TEXT_ITEMS: bool = T::HAS_TEXT_ITEMS;
            type Context = T::Context;

            fn describe_schema(describer: &mut Describer<'_>) -> SchemaNode {
                T::describe_schema(describer)
            }

            fn get_layout() -> Layout {
                T::get_layout()
            }
        }
    )*};
}

impl_pointers!(Box, Rc, Arc);
