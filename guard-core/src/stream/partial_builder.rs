//! Appends each completed value to the JSON of a partial value.

use super::item::EncodedValue;
use super::partial::PartialText;
use crate::json::push_string;

/// Snapshots may copy this many bytes, and `MAX_COPY_RATIO` times the value's size, which keeps the time linear.
const BASE_COPY_BYTES: usize = 1 << 20;
const MAX_COPY_RATIO: usize = 16;

#[derive(Default)]
pub(super) struct PartialBuilder {
    text: PartialText,
    /// The offset in `full_json` and the closing bracket of each open container.
    open_containers: Vec<(usize, char)>,
    /// The open list has an omitted item, so later items would have the wrong index.
    has_omitted_item: bool,
    has_changed: bool,
    copied_bytes: usize,
}

impl PartialBuilder {
    /// Appends `key` and the two forms of a value, and returns the value's offset in `full_json`.
    fn append_member(&mut self, key: Option<&str>, json: &str, full_json: &str) -> usize {
        for (output, json) in [(&mut self.text.json, json), (&mut self.text.full_json, full_json)] {
            output.extend(output.ends_with(|c| c != '{' && c != '[').then_some(','));
            if let Some(key) = key {
                push_string(output, key);
                output.push(':');
            }
            output.push_str(json);
        }
        self.text.full_json.len() - full_json.len()
    }

    pub fn open_container(&mut self, key: Option<&str>, is_list: bool) {
        let (opener, closer) = if is_list { ("[", ']') } else { ("{", '}') };
        let offset = self.append_member(key, opener, opener);
        self.open_containers.push((offset, closer));
        self.text.incomplete_offsets.push(offset);
    }

    pub fn close_container(&mut self) {
        let Some((offset, closer)) = self.open_containers.pop() else { return };
        self.text.json.push(closer);
        self.text.full_json.push(closer);
        // A later offset is that of an omission, which leaves this container incomplete too.
        self.text.incomplete_offsets.pop_if(|last| *last == offset);
        self.has_omitted_item = false;
        self.has_changed |= closer == '}' && !self.open_containers.is_empty();
    }

    pub fn add_value(&mut self, key: Option<&str>, value: &EncodedValue) {
        if !self.open_containers.is_empty() && !self.has_omitted_item {
            self.append_member(key, &value.json, value.get_full_json());
            self.has_changed = true;
        }
    }

    /// Marks the open containers as lacking a value.
    pub fn omit_value(&mut self) {
        let offset = self.text.full_json.len();
        if self.text.incomplete_offsets.last() != Some(&offset) {
            self.text.incomplete_offsets.push(offset);
        }
        self.has_omitted_item = matches!(self.open_containers.last(), Some((_, ']')));
    }

    /// Returns the value with its containers closed, if it has changed and the copy budget allows.
    pub fn take_snapshot(&mut self) -> Option<Box<PartialText>> {
        let length = self.text.full_json.len();
        if !self.has_changed || self.copied_bytes + length > BASE_COPY_BYTES + MAX_COPY_RATIO * length {
            return None;
        }
        (self.has_changed, self.copied_bytes) = (false, self.copied_bytes + length);
        let closers: String = self.open_containers.iter().rev().map(|(_, closer)| closer).collect();
        Some(Box::new(PartialText {
            json: [&*self.text.json, &closers].concat(),
            full_json: [&*self.text.full_json, &closers].concat(),
            incomplete_offsets: self.text.incomplete_offsets.clone(),
        }))
    }
}
