//! Codec implementations for `std::time::Duration`, in serde's form: `{"secs": 90, "nanos": 0}`.

use std::time::Duration;

use crate::codec::kind::{Other, Ready};
use crate::codec::{
    Decode, Decoder, Describe, Describer, END, Encode, Encoder, Field, Members, Object, Slot, Validate,
    recover_expected_object,
};
use crate::diagnostics::{Description, Phrase};
use crate::rules::{Bound, Num, Rules};
use crate::schema::SchemaNode;

static NANOS_RULES: Rules = Rules::NONE.with_upper(Some(Bound::closed(Num::unsigned(999_999_999))));
static FIELDS: [Field; 2] =
    [Field::new("secs", "\"secs\":", &[], "", &Rules::NONE), Field::new("nanos", "\"nanos\":", &[], "", &NANOS_RULES)];
static OBJECT: Object = Object::new(&FIELDS, false);

impl Encode for Duration {
    fn encode(&self, encoder: &mut Encoder) {
        encoder.open('{');
        encoder.write_field(&self.as_secs(), &FIELDS[0]);
        encoder.write_field(&self.subsec_nanos(), &FIELDS[1]);
        encoder.close('}');
    }
}

impl Validate for Duration {}

impl Decode for Duration {
    fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
        if !decoder.is_at_object() {
            return recover_expected_object(decoder, rules);
        }
        let (mut members, mut secs, mut nanos) = (Members::open(decoder, &OBJECT, None), Slot::EMPTY, Slot::EMPTY);
        loop {
            match members.seek_next_field(decoder) {
                END => break,
                0 => members.read(decoder, &mut secs, 0, &Rules::NONE),
                _ => members.read(decoder, &mut nanos, 1, &NANOS_RULES),
            }
        }
        let (secs, nanos) =
            (members.take(decoder, secs, 0, &Rules::NONE), members.take(decoder, nanos, 1, &NANOS_RULES));
        members.close(decoder).then_some(Self::new(secs?, nanos?))
    }

    fn describe_expected(_: &Rules) -> Description {
        Phrase::Object.into()
    }
}

impl Describe for Duration {
    type Kind = Other;
    type Context = Ready;

    fn describe_schema(describer: &mut Describer<'_>) -> SchemaNode {
        let mut object = describer.describe_empty_object();
        describer.add_property::<u64>(&mut object, &FIELDS[0], None);
        describer.add_property::<u32>(&mut object, &FIELDS[1], None);
        object
    }
}
