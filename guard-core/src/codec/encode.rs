//! The `Encode` trait and the JSON writer.

use super::keys::Field;
use crate::json::push_string;
use crate::rules::Rules;

/// A value that can be encoded as JSON.
pub trait Encode {
    fn encode(&self, encoder: &mut Encoder);
}

/// JSON writer. Every member and item ends with a comma; [`close`](Self::close) removes the trailing one.
#[derive(Default)]
pub struct Encoder {
    pub(crate) output: String,
    /// Normalizes values that are equal under JSON Schema, such as 1.0 and 1.
    pub(crate) is_canonical: bool,
    /// Also writes the fields that serde attributes would skip.
    includes_skipped_fields: bool,
    /// The output may not decode to the same value, so the caller must verify the round trip.
    pub(crate) needs_round_trip_check: bool,
    /// Preserves the key order of foreign types. Otherwise keys are sorted, for deterministic output.
    pub(crate) preserves_foreign_key_order: bool,
    is_sensitive: bool,
    /// Collects the sensitive scalars, if set.
    secrets: Option<Vec<String>>,
}

impl Encoder {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self { output: String::with_capacity(capacity), ..Self::default() }
    }

    fn with_value(mut self, value: &(impl Encode + ?Sized)) -> Self {
        value.encode(&mut self);
        self
    }

    /// Encodes `value` with the default settings.
    pub(crate) fn encode_json(value: &(impl Encode + ?Sized)) -> String {
        Self::default().with_value(value).output
    }

    /// Encodes `value`, including the fields that serde attributes would skip.
    pub(crate) fn encode_all_fields(value: &(impl Encode + ?Sized)) -> String {
        Self { includes_skipped_fields: true, ..Self::default() }.with_value(value).output
    }

    /// Encodes `value` canonically: two outputs are identical if and only if the values are equal.
    pub(crate) fn encode_canonical(value: &(impl Encode + ?Sized)) -> String {
        Self { is_canonical: true, includes_skipped_fields: true, ..Self::default() }.with_value(value).output
    }

    /// Returns the strings and numbers marked `sensitive` in `value` (all of them if `is_sensitive`), longest first.
    pub(crate) fn collect_secrets(value: &(impl Encode + ?Sized), is_sensitive: bool) -> Vec<String> {
        let mut secrets =
            Self { is_sensitive, includes_skipped_fields: true, secrets: Some(Vec::new()), ..Self::default() }
                .with_value(value)
                .secrets
                .unwrap_or_default();
        secrets.sort_by_key(|text| std::cmp::Reverse(text.len()));
        secrets
    }

    #[inline]
    fn record_secret(&mut self, text: &str) {
        // Redacting a short scalar such as "1" would corrupt messages without protecting anything.
        if self.is_sensitive
            && text.len() > 2
            && let Some(secrets) = &mut self.secrets
        {
            secrets.push(text.to_owned());
        }
    }

    #[inline]
    pub fn write_raw(&mut self, json: &str) {
        self.output.push_str(json);
    }

    #[inline]
    pub(crate) fn write_number(&mut self, digits: &str) {
        self.record_secret(digits);
        self.output.push_str(digits);
    }

    pub(crate) fn write_string(&mut self, text: &str) {
        self.record_secret(text);
        push_string(&mut self.output, text);
    }

    #[inline]
    pub fn open(&mut self, bracket: char) {
        self.output.push(bracket);
    }

    #[inline]
    pub fn close(&mut self, bracket: char) {
        if self.output.ends_with(',') {
            self.output.truncate(self.output.len() - 1);
        }
        self.output.push(bracket);
    }

    #[inline]
    pub fn with_redaction(&mut self, is_sensitive: bool, write: impl FnOnce(&mut Self)) {
        let was_sensitive = self.is_sensitive;
        self.is_sensitive |= is_sensitive;
        write(self);
        self.is_sensitive = was_sensitive;
    }

    #[inline]
    pub fn write_value<T: Encode>(&mut self, value: &T, rules: &Rules) {
        let was_sensitive = self.is_sensitive;
        self.is_sensitive |= rules.sensitive;
        value.encode(self);
        self.is_sensitive = was_sensitive;
    }

    #[inline]
    pub fn write_item<T: Encode>(&mut self, value: &T, rules: &Rules) {
        self.write_value(value, rules);
        self.output.push(',');
    }

    #[inline]
    pub fn write_field<T: Encode>(&mut self, value: &T, field: &Field) {
        self.write_raw(field.encoded_name.text);
        self.write_item(value, field.rules);
    }

    /// Returns whether to omit a field, given serde's decision `is_skipped`. A skipped field may break the round trip.
    pub fn should_skip_field(&mut self, is_skipped: bool) -> bool {
        self.needs_round_trip_check |= is_skipped;
        is_skipped && !self.includes_skipped_fields
    }

    pub fn require_round_trip_check(&mut self) {
        self.needs_round_trip_check = true;
    }

    /// Runs `write`, which writes an object, and strips the braces. If the object `is_open` (accepts any key),
    /// one of its keys may duplicate a field.
    pub fn write_flattened(&mut self, is_open: bool, write: impl FnOnce(&mut Self)) {
        self.needs_round_trip_check |= is_open;
        let start = self.output.len();
        write(self);
        self.output.pop();
        if self.output.len() > start {
            self.output.remove(start);
        }
        if self.output.len() > start {
            self.output.push(',');
        }
    }

    /// Writes unordered `items` sorted by their JSON, so that equal values produce identical output.
    pub(crate) fn write_sorted<I>(&mut self, items: impl Iterator<Item = I>, write: impl Fn(&mut Self, I)) {
        let start = self.output.len();
        let mut spans: Vec<_> = items
            .map(|item| {
                let item_start = self.output.len() - start;
                write(self, item);
                item_start..self.output.len() - start
            })
            .collect();
        let unsorted = self.output.split_off(start);
        spans.sort_unstable_by_key(|span| &unsorted[span.clone()]);
        self.output.extend(spans.into_iter().map(|span| &unsorted[span]));
    }
}

/// Returns whether `left` and `right` have the same canonical JSON.
pub(crate) fn is_json_equal(left: &dyn Encode, right: &dyn Encode) -> bool {
    Encoder::encode_canonical(left) == Encoder::encode_canonical(right)
}
