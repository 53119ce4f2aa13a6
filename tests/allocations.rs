//! Allocation tests. A separate binary, because the counting allocator replaces the global one.

use allocation_counter::measure;
use llm_output::{LlmOutput, Supplied};
use llm_output_examples::{Digest, Intent, Profile};

#[derive(Clone, LlmOutput)]
#[serde(tag = "kind")]
enum Shape {
    Dot,
    Line {
        ends: [(f32, f32); 2],
        #[serde(flatten)]
        style: Style,
    },
}

#[derive(Clone, LlmOutput)]
struct Style {
    #[llm(pattern = "^#[0-9a-f]{3}$")]
    colour: String,
    #[serde(default)]
    width: u8,
}

fn assert_no_extra_allocations<T: LlmOutput<Context: Supplied> + Clone>(reply: &str) {
    // The first use compiles the patterns.
    let value = T::parse(reply).unwrap();
    let clone_allocations = measure(|| drop(value.clone())).count_total;
    assert_eq!(measure(|| drop(T::parse(reply))).count_total, clone_allocations, "{reply}");
}

#[test]
fn valid_reply_allocates_only_its_value() {
    assert_no_extra_allocations::<Digest>(
        r#"{"version": 1, "summary": "line\nbreak \u6f6e", "items": [{"priority": "low", "title": "潮"}], "confidence": 1e-1}"#,
    );
    assert_no_extra_allocations::<Intent>("```json\n{\"count\": 3.0, \"intent\": \"other\", \"confidence\": 0.5}\n```");
    assert_no_extra_allocations::<Profile>(r#"{"name": "Ada", "age": 34, "email": "ada@example.com"}"#);
    assert_no_extra_allocations::<Vec<Shape>>(
        r##"[{"kind": "Dot"}, {"ends": [[0, 1], [2.5, 3]], "colour": "#fff", "kind": "Line"}]"##,
    );
}

#[test]
fn peak_memory_is_linear_in_reply_size() {
    let items_prefix = r#"{"version": 1, "items": ["#;
    for (prefix, fragment) in [
        ("", "["),
        ("", "```\n"),
        ("", "\""),
        ("{", "/**/"),
        ("{\"confidence\": ", "1"),
        ("", "{}\n"),
        ("", "{a "),
        (items_prefix, "{},"),
        (items_prefix, "[],"),
    ] {
        let [small_peak, large_peak] = [40_000, 400_000].map(|byte_count| {
            let reply = format!("{prefix}{}", fragment.repeat(byte_count / fragment.len()));
            measure(|| assert!(Digest::contract().lenient().parse(&reply).is_err())).bytes_max
        });
        assert!(
            large_peak <= small_peak * 17 && large_peak < 400_000 * 40,
            "{fragment}: peak of {small_peak} bytes for 40 kB, {large_peak} bytes for 400 kB"
        );
    }
}
