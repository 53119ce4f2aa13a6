//! Decodes a value that several nodes must accept: `allOf`, and a `$ref` or a union with other keywords.

use super::pass::{Need, Pass};
use crate::codec::{Decoder, Encoder};
use crate::diagnostics::RepairSet;
use crate::dynamic::plan::NodeId;
use crate::dynamic::tree::JsonTree;

/// Reads the value once for each part. If a part repairs it, the later parts read the repaired value, and the
/// earlier ones validate it again.
pub(super) fn decode_all<T: JsonTree>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    parts: &[NodeId],
    need: Need,
) -> Option<T> {
    if let [part] = parts {
        return pass.decode(decoder, *part, need);
    }
    let (start, allowed) = (decoder.seek_value(), decoder.reader.allowed);
    let may_coerce = decoder.is_null_missing || allowed.difference(RepairSet::COERCIONS) != allowed;
    let (mut value, mut is_valid) = (None, true);
    // The JSON of the repaired value, and the index of the last part that repaired it.
    let mut repaired: Option<(String, usize)> = None;
    for (index, &part) in parts.iter().enumerate() {
        let coercion_count = pass.coercion_count;
        if index > 0 {
            pass.charge_repeated_bytes(decoder, decoder.reader.pos - start);
        }
        let result = match &repaired {
            _ if decoder.reader.is_halted() => return None,
            Some((json, _)) => pass.decode_replacement(decoder, json, start, allowed, part),
            None => {
                decoder.reader.rewind(start);
                decoder.type_mismatch_offset = usize::MAX;
                let unrepaired_need = if index == 0 { need } else { Need::Never };
                pass.decode(decoder, part, if may_coerce { Need::Always } else { unrepaired_need })
            }
        };
        match result {
            // The other parts would report the same issue.
            None if decoder.type_mismatch_offset == start => return None,
            None => is_valid = false,
            Some(result) if may_coerce && pass.coercion_count != coercion_count => {
                (repaired, value) = (Some((Encoder::encode_json(&result), index)), Some(result));
            }
            Some(result) => _ = value.get_or_insert(result),
        }
    }
    if is_valid && let Some((json, index)) = repaired {
        let was_null_missing = std::mem::take(&mut decoder.is_null_missing);
        is_valid = parts[..index].iter().all(|part| {
            pass.charge_repeated_bytes(decoder, json.len());
            pass.decode_replacement(decoder, &json, start, RepairSet::STRICT, *part).is_some()
        });
        decoder.is_null_missing = was_null_missing;
    }
    value.filter(|_| is_valid)
}
