//! Fuzzes streams. The input is five option bytes and a reply, a part of which is repeated up to several megabytes.
#![no_main]

use std::fmt::Debug;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use llm_output::{Contract, Finish, Limits, LlmOutput, Supplied};
use llm_output_examples::Digest;
use llm_output_fuzz::events::assert_events_match_parse;
use llm_output_fuzz::types::{Lists, Mixed, Untagged};

/// Comparing every event with the value takes quadratic time, so a longer reply has only its verdict compared.
const MAX_COMPARED_BYTES: usize = 4096;
const MAX_REPLY_BYTES: usize = 9 << 20;

fn check_stream<T: LlmOutput + PartialEq + Debug>(
    contract: Contract<'_, T, impl Supplied>,
    is_lenient: bool,
    chunk_length: usize,
    reply: &[u8],
) {
    let contract = contract.limits(Limits::DEFAULT.max_stream_whitespace(usize::MAX));
    let contract = if is_lenient { contract.lenient() } else { contract };
    let text = str::from_utf8(reply).ok();
    if let Some(text) = text.filter(|text| text.len() <= MAX_COMPARED_BYTES) {
        assert_events_match_parse(&contract, text, (1..=chunk_length).rev().cycle());
        return;
    }
    let mut stream = contract.stream().with_events();
    for chunk in reply.chunks(chunk_length) {
        if stream.push(chunk).is_err() {
            break;
        }
        stream.events().for_each(drop);
    }
    let expected = text.and_then(|text| contract.parse_with(text, &Finish::Stop).ok());
    assert!(
        stream.finish(&Finish::Stop).ok().map(|accepted| accepted.value) == expected.map(|accepted| accepted.value)
    );
}

fuzz_target!(|input: &[u8]| {
    let Some((&[mode, chunk_length, start, length, exponent], reply)) = input.split_first_chunk() else { return };
    let start = usize::from(start).min(reply.len());
    let (prefix, (fragment, suffix)) =
        (&reply[..start], reply[start..].split_at((reply.len() - start).min(length.into())));
    let repeat_count = 1usize << exponent.saturating_sub(u8::MAX - 20);
    let reply = [prefix, &fragment.repeat(repeat_count.min(MAX_REPLY_BYTES / fragment.len().max(1))), suffix].concat();
    let (is_lenient, chunk_length) = (mode & 1 == 1, usize::from(chunk_length) + 1);
    match mode / 2 % 6 {
        0 => check_stream(Digest::contract(), is_lenient, chunk_length, &reply),
        1 => check_stream(Lists::contract(), is_lenient, chunk_length, &reply),
        2 => check_stream(Mixed::contract(), is_lenient, chunk_length, &reply),
        3 => check_stream(Vec::<Untagged>::contract(), is_lenient, chunk_length, &reply),
        index => {
            static CONTRACTS: LazyLock<[Contract<'static, serde_json::Value>; 2]> = LazyLock::new(|| {
                [Digest::schema_text(), Lists::schema_text()].map(|schema| Contract::from_schema(schema).unwrap())
            });
            check_stream(CONTRACTS[usize::from(index) - 4].clone(), is_lenient, chunk_length, &reply);
        }
    }
});
