//! A map from names to indexes, tuned for lookups of short names.

/// The length of a name and its first and last bytes. It identifies a name of up to 16 bytes.
#[derive(Clone, Copy, PartialEq)]
struct Signature(usize, u64, u64);

impl Signature {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn new(name: &[u8]) -> Self {
        let (head, tail) = match (name.first_chunk().zip(name.last_chunk()), name.first_chunk().zip(name.last_chunk()))
        {
            (Some((head, tail)), _) => (u64::from_le_bytes(*head), u64::from_le_bytes(*tail)),
            (_, Some((head, tail))) => (u32::from_le_bytes(*head).into(), u32::from_le_bytes(*tail).into()),
            _ => (name.iter().fold(0, |bits, byte| bits << 8 | u64::from(*byte)), 0),
        };
        Self(name.len(), head, tail)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn compute_hash(self, name: &[u8]) -> usize {
        let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let middle = name.get(8..name.len().saturating_sub(1)).unwrap_or_default().as_chunks().0;
        let hash = middle.iter().fold(mix(self.0 as u64, self.1), |hash, chunk| mix(hash, u64::from_le_bytes(*chunk)));
        let hash = mix(hash, self.2);
        (mix(hash, hash >> 32) >> 32) as usize
    }
}

#[derive(Default)]
pub(super) struct NameTable {
    entries: Vec<(Signature, Box<str>, usize)>,
    /// An open-addressing table of indexes into `entries`. Its length is 0 or a power of two.
    buckets: Vec<u32>,
    /// Whether a name was given with two different indexes.
    pub has_duplicates: bool,
}

impl NameTable {
    pub fn new<'n>(entries: impl IntoIterator<Item = (&'n str, usize)>) -> Self {
        let entries: Vec<_> = entries.into_iter().collect();
        let bucket_count = if entries.is_empty() { 0 } else { (entries.len() * 3).next_power_of_two() };
        let mut table = Self { buckets: vec![u32::MAX; bucket_count], ..Self::default() };
        for (name, index) in entries {
            match table.probe(name) {
                Ok(existing) => table.has_duplicates |= existing != index,
                Err(bucket) => {
                    table.buckets[bucket] = table.entries.len() as u32;
                    table.entries.push((Signature::new(name.as_bytes()), name.into(), index));
                }
            }
        }
        table
    }

    /// Returns the index of `name`, or else the empty bucket for it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn probe(&self, name: &str) -> Result<usize, usize> {
        let (signature, mask) = (Signature::new(name.as_bytes()), self.buckets.len().wrapping_sub(1));
        let mut bucket = signature.compute_hash(name.as_bytes()) & mask;
        while let Some((other_signature, other, index)) =
            self.buckets.get(bucket).and_then(|entry| self.entries.get(*entry as usize))
        {
            if *other_signature == signature && (name.len() <= 16 || **other == *name) {
                return Ok(*index);
            }
            bucket = (bucket + 1) & mask;
        }
        Err(bucket)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn find(&self, name: &str) -> Option<usize> {
        self.probe(name).ok()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, usize)> + Clone {
        self.entries.iter().map(|(_, name, index)| (&**name, *index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distinguishes_names_that_differ_in_one_byte() {
        for length in 0..40 {
            let make_name =
                |index: usize| (0..length).map(|position| if position == index { 'b' } else { 'a' }).collect();
            let names: Vec<String> = (0..=length).map(make_name).collect();
            let table = NameTable::new(names.iter().map(String::as_str).zip(0..));
            assert!(names.iter().enumerate().all(|(index, name)| table.find(name) == Some(index)), "{length}");
            assert!(!table.has_duplicates && table.find(&"a".repeat(length + 1)).is_none());
        }
    }
}
