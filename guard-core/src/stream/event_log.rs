//! Queues the events of one reply, and reconciles them with its accepted value.

use std::collections::{HashMap, VecDeque};

use super::event::Update;
use super::item::{EncodedValue, ListItem};
use super::partial_builder::PartialBuilder;
use crate::codec::Encode;
use crate::diagnostics::{Path, RepairRule, RepairSet, Repairs};
use crate::json::{Limits, Token};
use crate::schema::{SchemaCursor, SchemaDocument, ValueSpan};

#[derive(Default)]
pub(crate) struct EventLog {
    pub updates: VecDeque<Update>,
    /// `None` if partial events are off, or after an invalid value.
    pub(super) partial: Option<PartialBuilder>,
    /// The path of each list so far, and the number of its items that were emitted.
    item_counts: Vec<(Path, usize)>,
    has_emitted: bool,
    has_invalid_value: bool,
    pub(super) root_start: usize,
    pub(super) is_root_closed: bool,
    /// The scanner did not descend into a container, which may have lists.
    has_unvisited_container: bool,
}

/// Calls `visit` with each outermost list of `json`, which is valid.
fn visit_lists(json: &str, document: &SchemaDocument, visit: &mut dyn FnMut(&Path, &[ValueSpan])) {
    fn visit_span(span: &ValueSpan, cursor: &SchemaCursor<'_>, visit: &mut dyn FnMut(&Path, &[ValueSpan])) {
        if span.token == Token::Array {
            return visit(&cursor.path, &span.children);
        }
        let containers = span.children.iter().filter(|child| child.is_container());
        containers.for_each(|child| visit_span(child, &cursor.descend(child, 0), visit));
    }
    if let Some(root) = ValueSpan::parse(json, 0, Limits::DEFAULT.max_depth(usize::MAX), RepairSet::STRICT) {
        visit_span(&root, &SchemaCursor::new(document), visit);
    }
}

impl EventLog {
    pub fn new(has_partials: bool) -> Self {
        Self { partial: has_partials.then(PartialBuilder::default), ..Self::default() }
    }

    #[inline]
    fn emit_update(&mut self, update: Update) {
        self.has_emitted = true;
        self.updates.push_back(update);
    }

    pub(super) fn open_container(&mut self, key: Option<&str>, list_path: Option<&Path>) {
        self.item_counts.extend(list_path.map(|path| (path.clone(), 0)));
        self.partial.iter_mut().for_each(|partial| partial.open_container(key, list_path.is_some()));
    }

    #[inline]
    pub(super) fn add_item(&mut self, index: usize, value: EncodedValue) {
        self.partial.iter_mut().for_each(|partial| partial.add_value(None, &value));
        let Some((list_path, item_count)) = self.item_counts.last_mut() else { return };
        *item_count += 1;
        let item = ListItem { list_path: list_path.clone(), index, value };
        self.emit_update(Update::Item(item));
    }

    pub(super) fn add_field(&mut self, key: Option<&str>, value: &EncodedValue) {
        self.has_unvisited_container |= value.json.starts_with(['{', '[']);
        self.partial.iter_mut().for_each(|partial| partial.add_value(key, value));
    }

    pub(super) fn omit_value(&mut self) {
        self.has_unvisited_container = true;
        self.partial.iter_mut().for_each(PartialBuilder::omit_value);
    }

    pub(super) fn record_invalid_value(&mut self) {
        self.emit_partial();
        (self.partial, self.has_invalid_value) = (None, true);
    }

    #[inline]
    pub(super) fn emit_partial(&mut self) {
        if let Some(text) = self.partial.as_mut().and_then(PartialBuilder::take_snapshot) {
            self.emit_update(Update::Partial(text));
        }
    }

    /// Withdraws the events so far, if there are any.
    pub fn withdraw_events(&mut self) {
        let mut updates = std::mem::take(&mut self.updates);
        updates.extend(self.has_emitted.then_some(Update::Retry));
        *self = Self { updates, ..Self::default() };
    }

    /// Emits the items of the accepted `value` that remain, after it withdraws events that do not belong to `value`.
    pub fn reconcile_items(&mut self, value: &dyn Encode, repairs: &Repairs, document: &SchemaDocument) {
        let skips_root = |rule| matches!(rule, RepairRule::Prose | RepairRule::Reasoning | RepairRule::WrapperKey);
        if self.has_invalid_value
            || repairs.iter().any(|repair| skips_root(repair.rule) && repair.span.contains(&self.root_start))
        {
            self.withdraw_events();
        }
        // Only the decoder knows which items are sensitive.
        if document.sensitive || self.is_root_closed && !self.has_unvisited_container && repairs.is_empty() {
            return;
        }
        let (encoded, mut full_items) = (EncodedValue::new(value, 0), HashMap::new());
        if let Some(json) = &encoded.full_json {
            visit_lists(json, document, &mut |path, items| {
                full_items.insert(path.clone(), items.iter().map(|item| &json[item.range.clone()]).collect::<Vec<_>>());
            });
        }
        let item_counts: HashMap<_, _> = self.item_counts.drain(..).collect();
        visit_lists(&encoded.json, document, &mut |path, items| {
            for (index, item) in items.iter().enumerate().skip(item_counts.get(path).copied().unwrap_or(0)) {
                let full_json = full_items.get(path).and_then(|items| Some((*items.get(index)?).to_owned()));
                let value = EncodedValue { json: encoded.json[item.range.clone()].to_owned(), full_json };
                self.emit_update(Update::Item(ListItem { list_path: path.clone(), index, value }));
            }
        });
    }
}
