//! Comparisons of 16 bytes at once. Each returns a bit mask with one bit for each lane.
//!
//! x86-64 uses `safe_arch`, because `wide` takes several times as long to compile.

#[cfg(not(target_arch = "x86_64"))]
pub(super) use portable::{find_equal_lanes, find_special_lanes};
#[cfg(target_arch = "x86_64")]
pub(super) use sse2::{find_equal_lanes, find_special_lanes};

pub(super) const LANES: usize = 16;

#[cfg(target_arch = "x86_64")]
mod sse2 {
    use safe_arch::{cmp_eq_mask_i8_m128i as compare_lanes, m128i, min_u8_m128i, move_mask_i8_m128i};

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn find_equal_lanes(left: &[u8; 16], right: &[u8; 16]) -> u32 {
        move_mask_i8_m128i(compare_lanes((*left).into(), (*right).into())) as u32
    }

    /// Finds `quote`, backslashes and control characters.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn find_special_lanes(chunk: &[u8; 16], quote: u8) -> u32 {
        let bytes = m128i::from(*chunk);
        let control = compare_lanes(min_u8_m128i(bytes, [0x1f_u8; 16].into()), bytes);
        let punctuation = compare_lanes(bytes, [quote; 16].into()) | compare_lanes(bytes, [b'\\'; 16].into());
        move_mask_i8_m128i(punctuation | control) as u32
    }
}

#[cfg(any(test, not(target_arch = "x86_64")))]
mod portable {
    use wide::u8x16;

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn find_equal_lanes(left: &[u8; 16], right: &[u8; 16]) -> u32 {
        u8x16::from_array(*left).simd_eq(u8x16::from_array(*right)).to_bitmask()
    }

    /// Finds `quote`, backslashes and control characters.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn find_special_lanes(chunk: &[u8; 16], quote: u8) -> u32 {
        let bytes = u8x16::from_array(*chunk);
        let control = bytes.min(u8x16::splat(0x1f)).simd_eq(bytes);
        (bytes.simd_eq(u8x16::splat(quote)) | bytes.simd_eq(u8x16::splat(b'\\')) | control).to_bitmask()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_backend_finds_each_byte_in_each_lane() {
        for (byte, lane) in (0..=u8::MAX).flat_map(|byte| (0..LANES).map(move |lane| (byte, lane))) {
            let mut chunk = [b'a'; LANES];
            chunk[lane] = byte;
            let special = u32::from(matches!(byte, b'"' | b'\\' | ..0x20)) << lane;
            let equal = 0xffff ^ u32::from(byte != b'a') << lane;
            assert_eq!([find_special_lanes, portable::find_special_lanes].map(|find| find(&chunk, b'"')), [special; 2]);
            assert_eq!(
                [find_equal_lanes, portable::find_equal_lanes].map(|find| find(&chunk, &[b'a'; LANES])),
                [equal; 2]
            );
        }
    }
}
