//! Decodes and validates a reply in one pass.

mod array;
mod conversion;
mod custom_repair;
mod decoder;
mod enums;
mod flatten;
mod hooks;
mod missing_field;
mod object;
mod shared_object;
mod type_repair;
mod untagged;
mod variant_cache;
mod variant_names;

pub use array::Elements;
pub(crate) use array::validate_item_count;
pub use conversion::{convert_value, validate_converted, validate_source_rules};
pub(crate) use decoder::DecodeTarget;
pub use decoder::{Decode, Decoder, Payload};
pub use enums::{decode_tagged, decode_tagged_members, decode_unit_enum};
pub use flatten::decode_flattened;
pub(crate) use flatten::skip_owned_member;
pub(crate) use hooks::decode_with_hooks;
pub use hooks::{decode_layered_newtype, decode_newtype, decode_newtype_members, decode_value};
pub(crate) use object::decode_result_member;
pub use object::{END, Members, Slot};
pub use shared_object::SharedObject;
pub(crate) use type_repair::{
    consume_null, consume_repaired_null, decode_arguments, decode_escaped, recover_type_mismatch, recover_with,
    report_duplicate_key, report_type_mismatch,
};
pub use type_repair::{expect_array, expect_object, recover_expected_array, recover_expected_object};
pub(crate) use untagged::{Variants, select_variant};
pub use untagged::{decode_untagged, describe_any_of};
pub use variant_names::report_skipped_variant;
