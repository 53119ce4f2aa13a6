//! Incremental parsing of streamed replies.

use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use llm_output::{Contract, Finish, LlmOutput, Supplied};
use llm_output_examples::{Digest, Weather};

use crate::support::events::assert_events_match_parse;
use crate::support::generate::{Generator, mutate, serialize_randomly};
use crate::support::property::check_choices;
use crate::support::script::VALID_REPLY;
use crate::support::{for_every_shape, format_issues};

fn assert_stream_matches_parse<T: LlmOutput<Context: Supplied> + PartialEq + Debug>() {
    let schema = T::output_schema().to_value();
    let (mut generator, mut partial_count) = (Generator::new(&schema), 0);
    check_choices(300, |choices| {
        let mut value = generator.generate(choices);
        (0..choices.draw(0..2)).for_each(|_| mutate(choices, &mut value));
        let (prefix, suffix) = *choices.choose(&[
            ("", ""),
            ("", " \n"),
            ("\u{feff}<think>Let me see, {\"a\": ]</think>\n", ""),
            ("```json\n", "\n```"),
            ("Here is the answer you asked for:\n", ""),
        ]);
        let reply = format!("{prefix}{}{suffix}", serialize_randomly(choices, &value));
        let contract = if choices.draw_one_in(3) { T::contract().lenient() } else { T::contract() };
        partial_count += assert_events_match_parse(&contract, &reply, choices.draw_chunk_lengths());
    });
    assert!(partial_count > 0 || schema["properties"].is_null(), "{} has no partial event", T::NAME);
}

#[test]
fn events_and_result_are_independent_of_chunking() {
    for_every_shape!(assert_stream_matches_parse());
}

#[test]
fn run_time_events_are_independent_of_chunking() {
    fn assert_schema_streams<T: LlmOutput>() {
        let (schema, contract) = (T::output_schema().to_value(), Contract::from_schema(T::schema_text()).unwrap());
        let mut generator = Generator::new(&schema);
        check_choices(60, |choices| {
            let mut value = generator.generate(choices);
            (0..choices.draw(0..2)).for_each(|_| mutate(choices, &mut value));
            let contract = if choices.draw_one_in(3) { contract.clone().lenient() } else { contract.clone() };
            assert_events_match_parse(&contract, &serialize_randomly(choices, &value), choices.draw_chunk_lengths());
        });
    }
    for_every_shape!(assert_schema_streams());
}

#[test]
fn aborts_unrecoverable_stream_early() {
    for (prefix, fragment, expected_issue, max_bytes) in [
        (r#"{"items": ["#, r#"{"title": "t", "priority": "low"},"#, "items length", 900),
        (r#"{"summary": ""#, "潮", "summary length", 2000),
        (r#"{"items": {"#, r#""a": 1,"#, "items type", 50),
        ("[", "1,", "$ type", 50),
        (r#"{"summary": "s""#, "\n ", "$ syntax", 600),
        ("Certainly", " and more", "$ wrapper", 50),
    ] {
        let mut stream = Digest::contract().stream();
        let rejection = std::iter::once(prefix)
            .chain(std::iter::repeat_n(fragment, 9999))
            .find_map(|chunk| stream.push(chunk).err())
            .unwrap();
        assert_eq!(format_issues(&rejection), [expected_issue]);
        assert!(stream.text().len() < max_bytes, "{expected_issue}: {}", stream.text().len());
    }
}

#[test]
fn continues_after_invalid_value_and_rejects_unfinished_stream() {
    assert_eq!(
        Digest::contract().stream().push(r#"{"confidence": 7, "summary": "more to come"#).unwrap().issue_count,
        1
    );
    let mut stream = Weather::contract().stream();
    stream.push(format!("{VALID_REPLY}{}", " ".repeat(2000))).unwrap();
    assert!(stream.finish(&Finish::Unknown).is_err());
}

#[test]
fn each_item_is_decoded_once_before_the_final_parse() {
    static DECODE_COUNT: AtomicUsize = AtomicUsize::new(0);

    #[derive(LlmOutput)]
    #[serde(from = "u32")]
    struct Counted(u32);

    impl From<u32> for Counted {
        fn from(value: u32) -> Self {
            DECODE_COUNT.fetch_add(1, Relaxed);
            Self(value)
        }
    }
    let (item_count, mut stream) = (125_000, Vec::<Counted>::contract().stream());
    for chunk in format!("[{}1]", "1234567,".repeat(item_count - 1)).as_bytes().chunks(4) {
        stream.push(chunk).unwrap();
    }
    assert_eq!(stream.finish(&Finish::Stop).unwrap().value.len(), item_count);
    assert!(DECODE_COUNT.load(Relaxed) <= item_count * 2);
}

#[test]
fn chunk_boundary_after_comma_or_bracket_adds_no_item() {
    #[derive(Debug, LlmOutput)]
    struct Lists {
        #[llm(length(max = 2))]
        first_two_numbers: Vec<u8>,
        #[llm(length(max = 0))]
        empty: Vec<u8>,
    }
    let reply = r#"{"first_two_numbers": [1, 2, ], "empty": [ ]}"#;
    for split_index in 0..reply.len() {
        let mut stream = Lists::contract().allow(llm_output::RepairRule::TrailingComma).stream();
        stream.push(&reply[..split_index]).and_then(|_| stream.push(&reply[split_index..])).unwrap();
        assert_eq!(stream.finish(&Finish::Stop).unwrap().value.first_two_numbers, [1, 2]);
    }
}

#[test]
fn aborts_endless_array_fence_and_reasoning() {
    for (prefix, fragment) in [("[[1", ",1"), ("[]", "\n```"), ("[THINK]", "hm ")] {
        let mut stream = Vec::<[u8; 2]>::contract().stream();
        assert!(std::iter::once(prefix).chain([fragment; 200]).any(|chunk| stream.push(chunk).is_err()), "{prefix}");
    }
    let mut stream = llm_output::Maybe::<[u8; 2]>::contract().stream().with_item_events();
    assert!(stream.push(r#"{"answer": [1, 2, 3, 4, 5, 6, "#).is_err());
    assert_eq!(stream.events().count(), 2);
}

#[test]
fn text_has_every_chunk_so_far() {
    let (reply, mut stream) = (r#"{"city": "Tromsø og Bodø", "unit": "celsius"}"#, Weather::contract().stream());
    for (index, byte) in reply.bytes().enumerate() {
        stream.push([byte]).unwrap();
        assert_eq!(stream.text(), &reply[..reply.floor_char_boundary(index + 1)]);
    }
}
