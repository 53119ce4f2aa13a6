//! The benchmarks, one function for each table.

use std::fmt::{Debug, Write};
use std::hint::black_box;

use garde::Validate;
use llm_output::{LlmOutput, Ready};
use serde::de::DeserializeOwned;

use crate::contracts::*;
use crate::replies;
use crate::timing::{format_duration, format_size, make_runner, measure_interleaved, print_header, print_summary};

trait BenchmarkType:
    LlmOutput<Context = Ready> + DeserializeOwned + Validate<Context = ()> + Clone + PartialEq + Debug
{
}
impl<T: LlmOutput<Context = Ready> + DeserializeOwned + Validate<Context = ()> + Clone + PartialEq + Debug>
    BenchmarkType for T
{
}

fn validate_with_garde<T: BenchmarkType>(value: T) -> T {
    value.validate().expect("the peer accepts the reply");
    value
}

const VALID_REPLY_COLUMNS: [&str; 7] =
    ["Reply", "Size", "llm-output", "serde_json + garde", "sonic-rs + garde", "Ratio", "Relative to `clone`"];

fn bench_valid_reply<T: BenchmarkType>(name: &str, reply: &str) -> f64 {
    let value = T::parse(reply).expect("the reply is valid");
    assert_eq!(value, sonic_rs::from_str(reply).unwrap());
    let [own_time, serde_time, sonic_time, clone_time] = measure_interleaved([
        &mut make_runner(|| T::parse(black_box(reply)).unwrap()),
        &mut make_runner(|| validate_with_garde::<T>(serde_json::from_str(black_box(reply)).unwrap())),
        &mut make_runner(|| validate_with_garde::<T>(sonic_rs::from_str(black_box(reply)).unwrap())),
        &mut make_runner(|| black_box(&value).clone()),
    ]);
    let ratio = serde_time.min(sonic_time) / own_time;
    println!(
        "| {name} | {} | {} | {} | {} | {ratio:.2}x | {:.1} |",
        format_size(reply),
        format_duration(own_time),
        format_duration(serde_time),
        format_duration(sonic_time),
        own_time / clone_time
    );
    ratio
}

pub fn bench_digest() {
    print_header(&VALID_REPLY_COLUMNS);
    let cases = [("Digest", 1, false), ("Digest", 24, false), ("Digest, Chinese", 20, true), ("Digest", 2700, false)];
    print_summary(&cases.map(|(name, item_count, is_chinese)| {
        bench_valid_reply::<Digest>(name, &replies::make_digest(item_count, is_chinese))
    }));
}

pub fn bench_shapes() {
    print_header(&VALID_REPLY_COLUMNS);
    print_summary(&[
        bench_valid_reply::<Digest>("Digest, no items", &replies::make_digest(0, false)),
        bench_valid_reply::<Digest>("Digest, indented", &replies::indent_reply(&replies::make_digest(200, false))),
        bench_valid_reply::<Digest>("Chinese", &replies::make_digest(55_000, true)),
        bench_valid_reply::<Digest>(
            "Chinese as `\\u` escapes",
            &replies::escape_non_ascii(&replies::make_digest(100, true)),
        ),
        bench_valid_reply::<Vec<Listing>>("24 fields", &replies::make_listings(50, false, 1.0)),
        bench_valid_reply::<Vec<Listing>>("24 fields, shuffled", &replies::make_listings(50, true, 1.0)),
        bench_valid_reply::<Vec<Listing>>(
            "24 fields, most optional ones absent",
            &replies::make_listings(50, false, 0.2),
        ),
        bench_valid_reply::<SourceFile>("Code with escapes", &replies::make_source_file(600)),
        bench_valid_reply::<Series>("Floats, 4 decimals", &replies::make_series(1536, 4)),
        bench_valid_reply::<Series>("Floats, 17 decimals", &replies::make_series(1536, 17)),
        bench_valid_reply::<Vec<Action>>("Tagged enums, tag first", &replies::make_actions(200, false)),
        bench_valid_reply::<Vec<Action>>("Tagged enums, tag last", &replies::make_actions(200, true)),
        bench_valid_reply::<Stock>("Map", &replies::make_stock(300)),
        bench_valid_reply::<Node>("Nested 60 deep", &replies::make_tree(60, 1)),
        bench_valid_reply::<Node>("Tree", &replies::make_tree(7, 3)),
        bench_valid_reply::<Vec<Contact>>("Patterns and formats", &replies::make_contacts(100)),
    ]);
}

#[jsonschema_generated::validator(path = "digest.schema.json")]
struct GeneratedValidator;

/// Formats the errors of either version of `jsonschema`.
macro_rules! format_errors {
    ($errors:expr) => {
        $errors.fold(String::new(), |mut text, error| {
            writeln!(text, "{}: {error}", error.instance_path()).unwrap();
            text
        })
    };
}

pub fn bench_invalid_replies() {
    print_header(&[
        "Issues",
        "Size",
        "`parse` and feedback",
        "serde_json + jsonschema",
        "Its generated validator",
        "Ratio",
    ]);
    let schema: serde_json::Value = serde_json::from_str(include_str!("../digest.schema.json")).unwrap();
    assert_eq!(&schema, Digest::output_schema().as_value(), "{}", Digest::schema_text());
    let validator = jsonschema::validator_for(&schema).unwrap();
    let run_peer = |reply: &str| format_errors!(validator.iter_errors(&serde_json::from_str(reply).unwrap()));
    let run_generated =
        |reply: &str| format_errors!(GeneratedValidator::iter_errors(&serde_json::from_str(reply).unwrap()));
    let ratios = [(1, 1), (24, 1), (24, 5), (2700, 20)].map(|(item_count, invalid_item_count)| {
        let reply = replies::make_digest(item_count, false)
            .replacen(r#""priority": ""#, r#""priority":  "very "#, invalid_item_count)
            .replace("0.85}", r#"1.7, "note": "x"}"#);
        let issue_count = Digest::parse(&reply).unwrap_err().issues().len();
        assert_eq!([run_peer(&reply), run_generated(&reply)].map(|text| text.lines().count()), [issue_count; 2]);
        let times @ [own_time, peer_time, generated_time] = measure_interleaved([
            &mut make_runner(|| Digest::parse(black_box(&reply)).unwrap_err().feedback().to_string()),
            &mut make_runner(|| run_peer(black_box(&reply))),
            &mut make_runner(|| run_generated(black_box(&reply))),
        ]);
        let ratio = peer_time.min(generated_time) / own_time;
        println!(
            "| {issue_count} | {} | {} | {ratio:.2}x |",
            format_size(&reply),
            times.map(format_duration).join(" | ")
        );
        ratio
    });
    print_summary(&ratios);
}

pub fn bench_lenient() {
    print_header(&[
        "Malformation",
        "Size",
        "Lenient",
        "Lenient, reading `repairs`",
        "llm_json + serde_json + garde",
        "Ratio",
    ]);
    let malformations: [(&str, fn(&str) -> String); 4] = [
        ("Prose and a fence", |reply| format!("Here is the digest:\n```json\n{reply}\n```\nAnything else?")),
        ("Trailing commas", |reply| reply.replace("\"}", "\",}")),
        ("Bare keys", |reply| {
            ["version", "summary", "items", "title", "priority", "confidence"]
                .iter()
                .fold(reply.into(), |reply, key| reply.replace(&format!("\"{key}\""), key))
        }),
        ("Single quotes", |reply| reply.replace('"', "'")),
    ];
    let (contract, mut ratios) = (Digest::contract().lenient(), Vec::new());
    for ((name, malform), item_count) in
        malformations.into_iter().flat_map(|malformation| [(malformation, 1), (malformation, 24), (malformation, 1000)])
    {
        let reply = malform(&replies::make_digest(item_count, false));
        let run_peer = |reply: &str| {
            validate_with_garde::<Digest>(
                serde_json::from_str(&llm_json::repair_json(reply, &Default::default()).unwrap()).unwrap(),
            )
        };
        assert_eq!(contract.parse(&reply).unwrap().value, run_peer(&reply));
        let [own_time, with_repairs_time, peer_time] = measure_interleaved([
            &mut make_runner(|| contract.parse(black_box(&reply)).unwrap()),
            &mut make_runner(|| contract.parse(black_box(&reply)).unwrap().repairs.len()),
            &mut make_runner(|| run_peer(black_box(&reply))),
        ]);
        println!(
            "| {name} | {} | {} | {} | {} | {:.1}x |",
            format_size(&reply),
            format_duration(own_time),
            format_duration(with_repairs_time),
            format_duration(peer_time),
            peer_time / own_time
        );
        ratios.push(peer_time / own_time);
    }
    print_summary(&ratios);
    let (valid_reply, strict) = (replies::make_digest(24, false), Digest::contract());
    let [strict_time, lenient_time] = measure_interleaved([
        &mut make_runner(|| strict.parse(black_box(&valid_reply))),
        &mut make_runner(|| contract.parse(black_box(&valid_reply))),
    ]);
    println!(
        "A clean reply of {} takes {strict_time:.0} ns in strict mode and {lenient_time:.0} ns in lenient mode.",
        format_size(&valid_reply)
    );
}

pub fn bench_other_calls() {
    print_header(&["Call", "llm-output", "Baseline", "Baseline time"]);
    let print_row = |name: &str, baseline: &str, [own_time, peer_time]: [f64; 2]| {
        println!("| {name} | {} | {baseline} | {} |", format_duration(own_time), format_duration(peer_time))
    };
    let (value, schema, text) = (
        Digest::parse(&replies::make_digest(24, false)).unwrap(),
        Digest::output_schema(),
        Digest::prompt().to_string(),
    );
    print_row(
        "`prompt()`",
        "cloning the text",
        measure_interleaved([&mut make_runner(Digest::prompt), &mut make_runner(|| black_box(&text).clone())]),
    );
    print_row(
        "`output_schema()`",
        "cloning the schema",
        measure_interleaved([&mut make_runner(Digest::output_schema), &mut make_runner(|| black_box(&schema).clone())]),
    );
    print_row(
        "`to_json()`, 2 kB",
        "serde_json",
        measure_interleaved([
            &mut make_runner(|| black_box(&value).to_json()),
            &mut make_runner(|| serde_json::to_string(black_box(&value))),
        ]),
    );
    print_row(
        "`check_rules()`, 2 kB",
        "garde",
        measure_interleaved([
            &mut make_runner(|| black_box(&value).check_rules()),
            &mut make_runner(|| black_box(&value).validate()),
        ]),
    );
}

pub fn bench_pathological_inputs() {
    print_header(&["Input, lenient mode", "400 kB", "4 MB", "9 MB, past the limit"]);
    let items_prefix = r#"{"version": 1, "items": ["#;
    for (name, prefix, fragment) in [
        ("Brackets", "", "["),
        ("Malformed objects", "", "{a "),
        ("Malformed objects on one line", "x", " a: {!"),
        ("Comments that say `...`", "x\n", "{#..."),
        ("Fences", "", "```\n"),
        ("Quotes", "", "\""),
        ("Comments", "{", "/**/"),
        ("Digits", "{\"confidence\": ", "1"),
        ("Small objects", "", "{\"a\":1}\n"),
        ("Tags", "", "</think>"),
        ("Invalid items", items_prefix, "{},"),
    ] {
        let replies = [400_000, 4_000_000, 9_000_000]
            .map(|byte_count| format!("{prefix}{}", fragment.repeat(byte_count / fragment.len())));
        let [mut small, mut large, mut oversized] =
            replies.each_ref().map(|reply| make_runner(|| Digest::contract().lenient().parse(reply).unwrap_err()));
        println!(
            "| {name} | {} |",
            measure_interleaved([&mut small, &mut large, &mut oversized]).map(format_duration).join(" | ")
        );
    }
}
