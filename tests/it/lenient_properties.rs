//! Property tests of lenient mode.

use std::fmt::Debug;

use llm_output::{Finish, LlmOutput, Supplied};
use serde_json::{Value, json};

use crate::support::events::assert_events_match_parse;
use crate::support::generate::{Generator, STRINGS};
use crate::support::property::{Choices, check_choices};
use crate::support::{SAMPLES, for_every_shape, for_sample, to_json_value};

/// Serializes JSON with a random mix of the malformations that lenient mode repairs.
struct MalformedJsonWriter<'r> {
    choices: &'r mut Choices,
    /// Enables malformations whose repair needs the target type, which an untagged enum or `Value` lacks.
    is_type_directed: bool,
}

impl MalformedJsonWriter<'_> {
    fn should_inject(&mut self) -> bool {
        self.choices.draw_one_in(4)
    }

    fn random_trivia(&mut self) -> &'static str {
        self.choices.choose::<&str>(&[
            "",
            "",
            "",
            " ",
            "\n",
            "\u{a0}",
            "\u{3000}",
            " /* \"a\": 1} */",
            " // it's }\n",
            " # ]\n",
        ])
    }

    fn format_string(&mut self, text: &str) -> String {
        let json = json!(text).to_string();
        let inner = &json[1..json.len() - 1];
        match self.choices.draw(0..6) {
            0 => format!("'{}'", inner.replace('\'', "\\'")),
            1 if !text.contains(['“', '”']) => format!("“{inner}”"),
            2 if !text.contains('\\') => json.replace("\\n", "\n").replace("\\t", "\t").replace('_', "\\_"),
            _ => json,
        }
    }

    fn format_key(&mut self, key: &str) -> String {
        let key = if self.is_type_directed && self.should_inject() {
            key.to_uppercase().replace('_', "")
        } else {
            key.to_owned()
        };
        if !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_') && self.should_inject() {
            key
        } else {
            self.format_string(&key)
        }
    }

    fn format_value(&mut self, value: &Value) -> String {
        let (comma, colon) = if self.should_inject() { ("，", "：") } else { (",", ":") };
        let join_parts = |writer: &mut Self, parts: Vec<String>, separator: &str| {
            let trailing = if !parts.is_empty() && writer.should_inject() { comma } else { "" };
            format!("{}{trailing}{}", parts.join(separator), writer.random_trivia())
        };
        match value {
            Value::Object(members) => {
                let mut parts: Vec<_> = members
                    .iter()
                    .map(|(key, value)| {
                        format!(
                            "{}{}{colon}{}{}",
                            self.random_trivia(),
                            self.format_key(key),
                            self.random_trivia(),
                            self.format_value(value)
                        )
                    })
                    .collect();
                self.choices.shuffle(&mut parts);
                if self.is_type_directed && self.should_inject() {
                    parts.extend(parts.first().cloned());
                }
                let separator = if self.should_inject() { "\n" } else { comma };
                format!("{{{}}}", join_parts(self, parts, separator))
            }
            Value::Array(_) if self.is_type_directed && self.should_inject() => json!(value.to_string()).to_string(),
            Value::Array(items) => {
                let parts =
                    items.iter().map(|item| format!("{}{}", self.random_trivia(), self.format_value(item))).collect();
                format!("[{}]", join_parts(self, parts, comma))
            }
            Value::String(word)
                if self.is_type_directed && ["low", "celsius", "query_order"].contains(&word.as_str()) =>
            {
                word.to_uppercase()
            }
            Value::String(text) => self.format_string(text),
            Value::Number(number) if self.is_type_directed && self.should_inject() => format!("\"{number}\""),
            Value::Number(number) if self.should_inject() => {
                number.to_string().strip_prefix("0.").map_or(number.to_string(), |digits| format!(".{digits}"))
            }
            Value::Null if self.should_inject() => "None".into(),
            Value::Bool(true) if self.should_inject() => "True".into(),
            _ => value.to_string(),
        }
    }
}

fn assert_repairs_malformed_json<T: LlmOutput<Context: Supplied> + PartialEq + Debug>(is_type_directed: bool) {
    let (schema, contract) = (T::output_schema().to_value(), T::contract().lenient());
    let mut generator = Generator::new(&schema);
    let mut tested_count = 0;
    check_choices(250, |choices| {
        let Ok(expected) = T::parse(&generator.generate(choices).to_string()) else { return };
        tested_count += 1;
        let value = to_json_value(&expected);
        let body = MalformedJsonWriter { choices, is_type_directed }.format_value(&value);
        let has_keys = value.as_object().is_some_and(|members| !members.is_empty());
        let prefix = if has_keys {
            *choices.choose(&[
                "",
                "Sure {x}, here:\n",
                "```json\n",
                "<answer>",
                "好的：",
                "[THINK]{\"a\": 1}[/THINK]",
                "hm\n</think>\n",
            ])
        } else {
            ""
        };
        let suffix = if has_keys {
            *choices.choose(&["", "\n```", "\n``", "</answer>", "<|im_end|>", "\n}", "\nHope that helps [1]."])
        } else {
            ""
        };
        let reply = format!("{prefix}{body}{suffix}");
        let accepted = contract.parse(&reply).unwrap_or_else(|rejection| panic!("{}: {reply}\n{rejection}", T::NAME));
        assert_eq!(accepted.value, expected, "{reply}");
        assert!(accepted.repairs.iter().all(|repair| repair.passed && reply.get(repair.span.clone()).is_some()));
        assert_events_match_parse(&contract, &reply, choices.draw_chunk_lengths());
        let checks_prefixes = has_keys && choices.draw_one_in(10);
        for (end, _) in reply.char_indices().filter(|(end, _)| checks_prefixes && *end < prefix.len() + body.len()) {
            assert!(contract.parse(&reply[..end]).is_err(), "{}: {}", T::NAME, &reply[..end]);
        }
    });
    assert!(tested_count >= 50, "{}: only {tested_count} of 250 cases gave a valid value", T::NAME);
}

#[test]
fn repairs_malformed_json_and_rejects_prefixes() {
    for_every_shape!(assert_repairs_malformed_json(false));
    for name in SAMPLES {
        for_sample!(name, assert_repairs_malformed_json(true));
    }
}

fn assert_handles_corruption<T: LlmOutput<Context: Supplied> + PartialEq + Debug>() {
    const FRAGMENTS: &[&str] = &[
        "{", "}", "[", "]", "\"", "'", "“", "，", "｛", ":", ",", "\\", "\\u", "\\ud83c", "/*", "//", "\n", "-", ".",
        "1e9", "</think>", "<think>", "```", "\u{feff}",
    ];
    let schema = T::output_schema().to_value();
    let mut generator = Generator::new(&schema);
    check_choices(600, |choices| {
        let mut reply = generator.generate(choices).to_string();
        for _ in 0..choices.draw(1..5) {
            let start = reply.floor_char_boundary(choices.draw(0..reply.len() + 1));
            let fragments = if choices.draw_one_in(2) { FRAGMENTS } else { STRINGS };
            reply.replace_range(
                start..reply.floor_char_boundary(start + choices.draw(0..4)),
                choices.choose::<&str>(fragments),
            );
        }
        let (strict, lenient) = (
            T::contract().parse_with(&reply, &Finish::Stop),
            T::contract().lenient().parse_with(&reply, &Finish::Stop),
        );
        for rejection in [&strict, &lenient].into_iter().filter_map(|result| result.as_ref().err()) {
            assert!(
                !rejection.issues().is_empty() && rejection.feedback().to_string().chars().count() < 1000,
                "{reply}"
            );
            assert!(
                rejection.issues().iter().all(|issue| reply.get(issue.span.clone()).is_some()),
                "{reply}: {rejection:?}"
            );
        }
        if let Ok(strict) = strict {
            assert_eq!(lenient.unwrap().value, strict.value, "{reply}");
        }
    });
}

#[test]
fn corrupted_replies_never_panic_and_lenient_extends_strict() {
    for_every_shape!(assert_handles_corruption());
}
