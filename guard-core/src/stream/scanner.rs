//! The resumable scanner. It descends through objects into the outermost lists, and decodes each other value once, when
//! it is complete.

use std::borrow::Cow;

use super::boundary::{BoundaryFinder, Trigger};
use super::event_log::EventLog;
use super::frame::{Child, Frame, FrameKind};
use super::item::EncodedValue;
use super::preamble::Preamble;
use crate::codec::{Decoder, Encode, Encoder};
use crate::diagnostics::Segment;
use crate::dynamic::Part;
use crate::json::{ContainerState, Halt, Limits};
use crate::parse::ParseContext;

/// A container below this depth is decoded as a whole.
const MAX_FRAME_COUNT: usize = 8;
/// An incomplete value is decoded at this length, and after each further quarter, to find one that cannot become valid.
const MIN_PROBE_BYTES: usize = 256;
/// Bounds the bytes that are decoded again after false boundaries, as a multiple of the incomplete value's length.
const MAX_REDECODE_RATIO: usize = 4;

enum Phase {
    Preamble(Preamble),
    Value,
    Trailer,
}

pub(crate) struct Scanner {
    root: Part,
    phase: Phase,
    frames: Vec<Frame>,
    /// The offset after the last completed value or bracket.
    position: usize,
    boundary_finder: BoundaryFinder,
    next_probe_length: usize,
    redecoded_bytes: usize,
    /// The last item was a container. Unless `has_nested_closer`, the next closing bracket is taken to end another.
    follows_container_item: bool,
    has_nested_closer: bool,
    /// The offset of the last closing bracket in the first `searched_length` bytes.
    last_closer_offset: usize,
    searched_length: usize,
    /// The bytes that plans have read again. Each value has its own decoder, so their total is limited here.
    repeated_bytes: usize,
    /// The number of bytes after the value, other than whitespace.
    fence_length: usize,
    has_anomaly: bool,
    pub log: Option<EventLog>,
}

/// Whether more text cannot change the value from `start` to the decoder's position.
#[inline]
fn is_complete(decoder: &Decoder<'_>, start: usize) -> bool {
    let reader = &decoder.reader;
    // `""` may start a triple quote.
    let is_closed = || matches!(reader.text_since(start).as_bytes(), [.., b'}' | b']'] | [_, _, .., b'"']);
    !reader.is_halted() && (reader.pos < reader.text.len() || is_closed())
}

impl Scanner {
    pub fn new(root: Part) -> Self {
        Self {
            root,
            phase: Phase::Preamble(Preamble::default()),
            frames: Vec::new(),
            position: 0,
            boundary_finder: BoundaryFinder::default(),
            next_probe_length: 0,
            redecoded_bytes: 0,
            follows_container_item: false,
            has_nested_closer: false,
            last_closer_offset: 0,
            searched_length: 0,
            repeated_bytes: 0,
            fence_length: 0,
            has_anomaly: false,
            log: None,
        }
    }

    /// Whether the text so far may have an issue. If not, it needs no other validation.
    #[inline]
    pub fn may_have_issue(&self) -> bool {
        match &self.phase {
            Phase::Preamble(preamble) => !preamble.is_in_think_block(),
            _ => self.has_anomaly,
        }
    }

    /// Returns the trigger and the text length at which `advance` must run next.
    #[inline]
    pub fn get_next_scan(&self) -> (Trigger, usize) {
        (if self.skips_finder() { Trigger::CLOSER } else { self.boundary_finder.get_trigger() }, self.next_probe_length)
    }

    #[inline]
    fn skips_finder(&self) -> bool {
        self.follows_container_item && !self.has_nested_closer
    }

    #[inline]
    fn find_boundary(&mut self, text: &[u8]) -> bool {
        if self.skips_finder() {
            let start = std::mem::replace(&mut self.searched_length, text.len());
            let offset = text[start..].iter().rposition(|byte| Trigger::CLOSER.matches(*byte));
            self.last_closer_offset = offset.map_or(self.last_closer_offset, |offset| start + offset);
            return self.last_closer_offset >= self.position;
        }
        let is_in_list = matches!(self.frames.last(), Some(Frame { kind: FrameKind::List(_), .. }));
        self.boundary_finder.find_next(text, !is_in_list)
            && self.redecoded_bytes <= MAX_REDECODE_RATIO * (text.len() - self.position)
    }

    /// Reads the values that `context.reply` has completed since the last call. With `is_final`, none is deferred.
    pub fn advance(&mut self, context: &ParseContext<'_>, is_final: bool) {
        let text = context.reply;
        if let Phase::Preamble(preamble) = &mut self.phase {
            let Some(start) = preamble.find_value_start(text) else { return };
            self.phase = Phase::Value;
            self.set_position(start);
            self.log.iter_mut().for_each(|log| log.root_start = start);
        }
        while matches!(self.phase, Phase::Value) {
            let pending_length = text.len() - self.position;
            let is_probe = text.len() >= self.next_probe_length || is_final;
            if !is_probe && !self.find_boundary(text.as_bytes()) {
                break;
            }
            let mut decoder = context.make_decoder(self.position);
            (decoder.reader.depth, decoder.validation.skips_checks) = (self.frames.len() as u32, self.log.is_none());
            let is_read = self.read_child(&mut decoder, context);
            self.repeated_bytes = self.repeated_bytes.saturating_add(decoder.repeated_bytes);
            if self.repeated_bytes > Limits::get_max_repeated_plan_bytes(text.len()) {
                (self.phase, self.has_anomaly) = (Phase::Trailer, true);
                break;
            } else if is_read {
                self.set_position(decoder.reader.pos);
                continue;
            }
            // A truncated value has one issue that says so.
            self.has_anomaly |= decoder.reader.halt.is_some_and(|halt| halt != Halt::Truncated)
                || decoder.reader.diagnostics.issue_count > 1;
            self.has_nested_closer |= self.follows_container_item;
            self.redecoded_bytes += if is_probe { 0 } else { pending_length };
            self.next_probe_length = text.len() + MIN_PROBE_BYTES.max(pending_length / 4);
            if is_final {
                break;
            }
        }
        if matches!(self.phase, Phase::Trailer) {
            for byte in text[self.position..].bytes().filter(|byte| !byte.is_ascii_whitespace()) {
                self.fence_length += 1;
                self.has_anomaly |= !matches!(byte, b'`' | b'~') || self.fence_length > "```".len();
            }
            self.set_position(text.len());
        }
        self.log.iter_mut().for_each(EventLog::emit_partial);
    }

    #[inline]
    fn set_position(&mut self, position: usize) {
        (self.position, self.boundary_finder) = (position, BoundaryFinder::new(position));
        (self.next_probe_length, self.redecoded_bytes) = (position + MIN_PROBE_BYTES, 0);
    }

    /// Reads the next value or bracket. Returns `false`, and changes nothing, if it is incomplete.
    fn read_child(&mut self, decoder: &mut Decoder<'_>, context: &ParseContext<'_>) -> bool {
        let mut container = self.frames.last().map(|frame| frame.container.clone());
        let child = match self.frames.last().zip(container.as_mut()) {
            Some((frame, container)) => frame.seek_child(&mut decoder.reader, container),
            None => Child::Field(None, self.root.clone()),
        };
        if decoder.reader.is_halted() {
            return false;
        }
        let parent_index = self.frames.len().wrapping_sub(1);
        let is_read = match child {
            Child::End => return self.close_frame(context),
            Child::Item => self.read_item(decoder),
            Child::Field(name, part) => self.read_field(decoder, name, part, context),
            Child::Skipped => self.skip_member(decoder),
        };
        if is_read && let Some((parent, container)) = self.frames.get_mut(parent_index).zip(container) {
            (parent.container, parent.child_count) = (container, parent.child_count + 1);
        }
        is_read
    }

    fn read_item(&mut self, decoder: &mut Decoder<'_>) -> bool {
        let Some(Frame { kind: FrameKind::List(list), child_count, seen_keys, .. }) = self.frames.last_mut() else {
            return false;
        };
        let (start, mut valid_item) = (decoder.seek_value(), None);
        let capacity = (decoder.reader.text.len() - start).min(MIN_PROBE_BYTES);
        list.item.decode(decoder, &mut |item| {
            let canonical_json = list.is_unique.then(|| Encoder::encode_canonical(item));
            valid_item = Some((self.log.is_some().then(|| EncodedValue::new(item, capacity)), canonical_json));
        });
        if !is_complete(decoder, start) {
            return false;
        }
        self.follows_container_item = matches!(decoder.reader.byte_at(start), b'{' | b'[');
        let (index, is_in_bounds) = (*child_count, *child_count < list.max_length);
        let valid_item =
            valid_item.and_then(|(value, json)| json.is_none_or(|json| seen_keys.insert(json.into())).then_some(value));
        match (valid_item.filter(|_| is_in_bounds && decoder.reader.diagnostics.issue_count == 0), &mut self.log) {
            (None, _) => self.record_invalid_value(),
            (_, Some(log)) if decoder.reader.diagnostics.has_sensitive_value => log.omit_value(),
            (Some(Some(value)), Some(log)) => log.add_item(index, value),
            _ => {}
        }
        true
    }

    fn read_field(
        &mut self,
        decoder: &mut Decoder<'_>,
        name: Option<Cow<'static, str>>,
        part: Part,
        context: &ParseContext<'_>,
    ) -> bool {
        let (first_byte, start) = (decoder.reader.peek(), decoder.reader.pos);
        let kind = match first_byte {
            b'{' if self.frames.is_empty() && context.wraps_root() => Some(FrameKind::Wrapper),
            _ if self.frames.is_empty() && context.wraps_root() || self.frames.len() == MAX_FRAME_COUNT => None,
            b'{' => part.is_object().then_some(FrameKind::Object),
            b'[' => part.to_list().map(FrameKind::List),
            _ => None,
        };
        if let Some(kind) = kind {
            let container = decoder.reader.open_container();
            if !decoder.reader.is_halted() {
                self.open_frame(container, start, name, part, kind);
            }
            return !decoder.reader.is_halted();
        }
        let mut valid_value = None;
        let mut encode =
            |value: &dyn Encode| valid_value = Some(self.log.is_some().then(|| EncodedValue::new(value, 0)));
        part.decode(decoder, &mut encode);
        if !is_complete(decoder, start) {
            return false;
        }
        match (valid_value.filter(|_| decoder.reader.diagnostics.issue_count == 0), &mut self.log) {
            // Only the parent's decoder knows whether the field may be absent.
            (None, _) if decoder.is_null_missing && decoder.reader.text_since(start) == "null" => {
                self.has_anomaly = true
            }
            (None, _) => self.record_invalid_value(),
            (_, Some(log)) if decoder.reader.diagnostics.has_sensitive_value => log.omit_value(),
            (Some(Some(value)), Some(log)) => log.add_field(name.as_deref(), &value),
            _ => {}
        }
        match self.frames.last_mut() {
            Some(parent) => parent.seen_keys.extend(name),
            None => self.close_root(),
        }
        true
    }

    fn skip_member(&mut self, decoder: &mut Decoder<'_>) -> bool {
        let start = decoder.seek_value();
        decoder.reader.skip_redacted();
        self.has_anomaly = true;
        let is_read = is_complete(decoder, start);
        self.log.iter_mut().filter(|_| is_read).for_each(EventLog::omit_value);
        is_read
    }

    fn open_frame(
        &mut self,
        container: ContainerState,
        start: usize,
        name: Option<Cow<'static, str>>,
        part: Part,
        kind: FrameKind,
    ) {
        let parent_path = self.frames.last().map(|parent| parent.path.clone()).unwrap_or_default();
        let path = name.iter().fold(parent_path, |path, name| path.join(Segment::Field(name.clone())));
        if let Some(log) = self.log.as_mut().filter(|_| !matches!(kind, FrameKind::Wrapper)) {
            log.open_container(name.as_deref(), matches!(kind, FrameKind::List(_)).then_some(&path));
        }
        self.frames.last_mut().into_iter().for_each(|parent| parent.seen_keys.extend(name.clone()));
        self.frames.push(Frame { container, start, path, part, kind, child_count: 0, seen_keys: Default::default() });
    }

    /// Returns whether there was a frame.
    fn close_frame(&mut self, context: &ParseContext<'_>) -> bool {
        let Some(frame) = self.frames.pop() else { return false };
        self.follows_container_item = false;
        // A partial value shows the container as complete, so it must pass its own rules and checks too.
        if self.log.as_ref().is_some_and(|log| log.partial.is_some()) && !frame.path.is_root() {
            let (mut decoder, mut is_valid) = (context.make_decoder(frame.start), false);
            frame.part.decode(&mut decoder, &mut |_| is_valid = true);
            if !is_valid {
                self.record_invalid_value();
            }
        }
        self.log.iter_mut().flat_map(|log| &mut log.partial).for_each(|partial| partial.close_container());
        if self.frames.is_empty() {
            self.close_root();
        }
        true
    }

    fn close_root(&mut self) {
        self.phase = Phase::Trailer;
        self.log.iter_mut().for_each(|log| log.is_root_closed = true);
    }

    #[cold]
    fn record_invalid_value(&mut self) {
        self.has_anomaly = true;
        self.log.iter_mut().for_each(EventLog::record_invalid_value);
    }
}
