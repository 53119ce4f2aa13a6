//! The traits that a contract's types implement: `Encode`, `Validate`, `Decode` and `Describe`. Each is a
//! supertrait of the next, and is defined in the same module as its state type.

mod attribute_values;
mod checks;
mod context_hash;
mod decode;
mod describe;
mod encode;
mod keys;
pub mod kind;
mod layout;
mod type_map;
mod validate;
mod variants;

pub use attribute_values::{
    ExampleSource, FactValue, bound, encode_repair_output, equals, equals_if_some, get_fact_type, is_optional_fact,
    one_of,
};
pub use checks::Check;
pub use context_hash::{ContextProbe, HashableContext, OpaqueContext};
pub use decode::{
    Decode, Decoder, END, Elements, Members, Payload, SharedObject, Slot, convert_value, decode_flattened,
    decode_layered_newtype, decode_newtype, decode_newtype_members, decode_tagged, decode_tagged_members,
    decode_unit_enum, decode_untagged, decode_value, describe_any_of, expect_array, expect_object,
    recover_expected_array, recover_expected_object, report_skipped_variant, validate_converted, validate_source_rules,
};
pub(crate) use decode::{
    DecodeTarget, Variants, consume_null, consume_repaired_null, decode_arguments, decode_escaped,
    decode_result_member, recover_type_mismatch, recover_with, report_duplicate_key, report_type_mismatch,
    select_variant, skip_owned_member, validate_item_count,
};
pub use describe::{Describe, Describer};
pub(crate) use encode::is_json_equal;
pub use encode::{Encode, Encoder};
pub use keys::{Field, Keys, Object};
pub(crate) use keys::{find_normalized_match, is_misspelling, matches_normalized};
pub use layout::{Layout, PartCodec};
pub(crate) use type_map::get_or_init_for_type;
pub(crate) use validate::ContractView;
pub use validate::{Validate, Validator};
pub(crate) use validate::{ValidationState, describe_json, describe_number};
pub use variants::{Tagging, VariantMetadata};
