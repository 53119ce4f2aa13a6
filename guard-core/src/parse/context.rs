//! The settings and state of one parse, and the decoding of one value in the reply.

use super::disclaimer::has_disclaimer;
use super::envelope::Envelope;
use super::schema_cache::RootSignature;
use super::settings::Settings;
use crate::codec::{
    DecodeTarget, Decoder, ValidationState, decode_arguments, decode_escaped, decode_result_member, matches_normalized,
};
use crate::diagnostics::{Change, Code, DiagnosticCollector, Issue, Phrase, RepairRule, RepairSet};
use crate::json::{Halt, Reader, Token};
use crate::schema::RESULT_KEY;

const WRAPPER_KEYS: [&str; 4] = ["properties", "data", RESULT_KEY, "arguments"];

#[derive(Clone, Copy)]
pub(crate) struct ParseContext<'a> {
    pub settings: &'a Settings<'a>,
    pub reply: &'a str,
    pub allowed: RepairSet,
    /// If set, the reply is the arguments of a call to this tool.
    pub tool_name: Option<&'a str>,
    pub issues_only: bool,
    pub skip_checks: bool,
    pub has_rounded_numbers: bool,
    /// Set for a second pass, which must not repeat a business check.
    pub earlier_issues: Option<&'a [Issue]>,
}

/// The result of decoding one value in a reply.
pub(crate) struct DecodeAttempt {
    pub is_valid: bool,
    pub end: usize,
    pub halt: Option<Halt>,
    pub diagnostics: DiagnosticCollector,
    pub has_skipped_check: bool,
}

impl DecodeAttempt {
    #[inline]
    pub fn from_reader(mut reader: Reader<'_>, mut is_valid: bool) -> Self {
        if is_valid
            && let Some(span) = reader.comments.iter().find(|span| has_disclaimer("", &reader.text[(*span).clone()]))
        {
            reader.diagnostics.record_fatal_issue(Issue::new(Code::Syntax, span.clone(), Phrase::Json));
            is_valid = false;
        }
        Self { is_valid, end: reader.pos, halt: reader.halt, diagnostics: reader.diagnostics, has_skipped_check: false }
    }

    pub fn from_issue(issue: Issue) -> Self {
        let mut diagnostics = DiagnosticCollector::default();
        let end = issue.span.end;
        diagnostics.record_fatal_issue(issue);
        Self { is_valid: false, end, halt: None, diagnostics, has_skipped_check: false }
    }
}

impl<'a> ParseContext<'a> {
    #[inline]
    pub fn new(settings: &'a Settings<'a>, reply: &'a str) -> Self {
        let allowed = settings.allowed.without(RepairRule::LastBrace);
        Self {
            settings,
            reply,
            allowed,
            tool_name: None,
            issues_only: false,
            skip_checks: false,
            has_rounded_numbers: false,
            earlier_issues: None,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn make_decoder(&self, start: usize) -> Decoder<'a> {
        let mut decoder = Decoder::new(self.make_reader(start), ValidationState::new(self.settings.get_fact_context()));
        decoder.reader.diagnostics.issues_only = self.issues_only;
        decoder.validation.contract = Some(self.settings);
        decoder.validation.earlier_issues = self.earlier_issues;
        decoder.is_null_missing = self.settings.dialect.encodes_absent_as_null();
        (decoder.tool_name, decoder.validation.skips_checks, decoder.has_rounded_numbers) =
            (self.tool_name, self.skip_checks, self.has_rounded_numbers);
        decoder
    }

    #[inline]
    pub fn make_reader(&self, start: usize) -> Reader<'a> {
        Reader::new(self.reply, start, self.settings.limits, self.allowed)
    }

    #[inline]
    pub fn decode_root(&self, decoder: &mut Decoder<'_>, target: &mut dyn DecodeTarget) -> bool {
        let mut decode = |decoder: &mut Decoder<'_>| self.settings.decode_root_into(decoder, target);
        let is_valid = match self.tool_name {
            Some(_) => decode_arguments(decoder, &mut decode),
            None if self.wraps_root() => decode_result_member(decoder, &mut decode),
            None => decode(decoder),
        };
        is_valid && decoder.reader.diagnostics.issue_count == 0
    }

    #[inline]
    pub fn wraps_root(&self) -> bool {
        self.settings.dialect.needs_object_root()
            && self.tool_name.is_none()
            && self.settings.get_schema_cache().wraps_root(self.settings.dialect)
    }

    pub fn decode_at(&self, start: usize, target: &mut dyn DecodeTarget) -> DecodeAttempt {
        let mut decoder = self.make_decoder(start);
        let is_valid = self.decode_root(&mut decoder, target);
        Self::finish_decoding(decoder, is_valid)
    }

    #[inline]
    pub fn finish_decoding(decoder: Decoder<'_>, is_valid: bool) -> DecodeAttempt {
        DecodeAttempt {
            has_skipped_check: decoder.validation.has_skipped_check,
            ..DecodeAttempt::from_reader(decoder.reader, is_valid)
        }
    }

    /// Calls `callback` with the signature of the root, or of the called tool's arguments.
    pub fn with_root_signature<R>(&self, callback: impl FnOnce(&RootSignature) -> R) -> R {
        let schema_cache = self.settings.get_schema_cache();
        match schema_cache.document.root.tools.iter().find(|tool| Some(&*tool.name) == self.tool_name) {
            Some(tool) => callback(&RootSignature::new(&schema_cache.document, &tool.arguments)),
            None if self.wraps_root() => {
                callback(&RootSignature { is_object: true, keys: vec![RESULT_KEY.into()], ..RootSignature::default() })
            }
            None => callback(&schema_cache.signature),
        }
    }

    pub fn is_wrapper_key(&self, key: &str, signature: &RootSignature) -> bool {
        let is_field = signature.is_object && signature.keys.iter().any(|name| matches_normalized(key, name));
        !is_field
            && (WRAPPER_KEYS.contains(&key) || matches_normalized(key, &self.settings.get_schema_cache().document.name))
    }

    /// Whether `key` holds the arguments in a tool call that is written as text.
    pub fn is_arguments_key(&self, key: &str, signature: &RootSignature) -> bool {
        matches!(key, "arguments" | "parameters")
            && !(signature.is_object && signature.keys.iter().any(|name| matches_normalized(key, name)))
    }

    /// Decodes the value nested in the object at `start`, if that object has a single wrapper key or is `{"name": TYPE,
    /// "arguments": VALUE}`.
    pub fn decode_unwrapped(&self, start: usize, target: &mut dyn DecodeTarget) -> Option<DecodeAttempt> {
        let mut decoder = self.allowed.contains(RepairRule::WrapperKey).then(|| self.make_decoder(start))?;
        if decoder.reader.peek_token() != Token::Object {
            return None;
        }
        let mut container = decoder.reader.open_container();
        let (mut has_name, mut wrapper) = (false, None);
        while decoder.reader.next_member(&mut container) {
            let key = decoder.reader.parse_key()?;
            let (is_wrapper, is_arguments) = self.with_root_signature(|signature| {
                (self.is_wrapper_key(&key, signature), self.is_arguments_key(&key, signature))
            });
            if key == "name" && !has_name && decoder.reader.peek_token() == Token::String {
                let expected_name = self.tool_name.unwrap_or(&self.settings.get_schema_cache().document.name);
                has_name = decoder
                    .reader
                    .parse_string()
                    .filter(|name| matches_normalized(name, expected_name))
                    .map(|_| true)?;
            } else if wrapper.is_none() && (is_wrapper || is_arguments) {
                decoder.reader.record_repair(RepairRule::WrapperKey, start, Change::To(""));
                wrapper = Some((is_wrapper, is_arguments, self.decode_root(&mut decoder, target)));
            } else {
                return None;
            }
        }
        let (is_wrapper, is_arguments, is_valid) = wrapper?;
        let is_complete = if has_name { is_arguments } else { is_wrapper }
            && !container.is_unterminated
            && !decoder.reader.is_halted();
        is_complete.then(|| Self::finish_decoding(decoder, is_valid))
    }

    /// Decodes the value at `start`, which is escaped like the content of a JSON string: `{\"a\": 1}`.
    pub fn decode_escaped(&self, start: usize, target: &mut dyn DecodeTarget) -> Option<DecodeAttempt> {
        let mut decoder = self.make_decoder(start);
        let is_valid = decode_escaped(&mut decoder, &mut |decoder| self.decode_root(decoder, target))?;
        Some(Self::finish_decoding(decoder, is_valid))
    }

    pub fn make_no_answer_issue(&self, envelope: Envelope<'_>) -> Issue {
        let first_line = self.reply[envelope.value_start..].lines().next().unwrap_or_default();
        Issue::new(Code::Syntax, envelope.value_start..envelope.value_start + first_line.len(), Phrase::Json)
    }
}
