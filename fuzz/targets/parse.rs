//! Fuzzes strict and lenient parsing. serde_json is the oracle for the syntax and the values.
#![no_main]

use libfuzzer_sys::fuzz_target;
use llm_output::LlmOutput;
use llm_output_examples::{Digest, Intent};
use llm_output_fuzz::invariants::check_parse;
use llm_output_fuzz::json::is_json_equal;
use llm_output_fuzz::types::{Lists, Mixed, Sensitive, Untagged};
use serde_json::Value;

fuzz_target!(|reply: &str| {
    check_parse(&Digest::contract(), reply);
    check_parse(&Intent::contract(), reply);
    check_parse(&Mixed::contract(), reply);
    check_parse(&Sensitive::contract(), reply);
    check_parse(&Lists::contract(), reply);
    check_parse(&Vec::<Untagged>::contract(), reply);
    check_parse(&Value::contract(), reply);
    // Strict mode also reads a fence or reasoning around the value, which serde_json does not.
    if let (Ok(value), Ok(expected)) = (Value::parse(reply), serde_json::from_str(reply)) {
        assert!(is_json_equal(&value, &expected), "{value} differs from {expected}");
    }
    if let Ok(numbers) = Vec::<f64>::parse(reply)
        && let Ok(expected) = serde_json::from_str::<Vec<f64>>(reply)
    {
        assert_eq!(numbers, expected);
    }
});
