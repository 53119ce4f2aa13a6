//! Every decoding path preserves a number exactly or rejects it.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use llm_output::{LlmOutput, ViaSerde};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::format_issues;

#[test]
fn value_rejects_lossy_numbers() {
    for number in ["89014103211118510720", "-9223372036854775809", "1.000000000000000001", "1e-400", "1e400"] {
        assert_eq!(format_issues(&Value::parse(&format!("[{number}]")).unwrap_err()), ["[0] range"], "{number}");
    }
    let parsed = Value::parse("[18446744073709551615, 9007199254740993.0, 0.30000000000000004, 6.02e23, 1.50]");
    assert_eq!(parsed.unwrap(), json!([u64::MAX, 9_007_199_254_740_993_u64, 0.1 + 0.2, 6.02e23, 1.5]));
}

#[test]
fn floats_reject_underflow() {
    for number in ["1e-400".to_owned(), format!("0.{}1", "0".repeat(400))] {
        assert_eq!(format_issues(&Vec::<f64>::parse(&format!("[{number}]")).unwrap_err()), ["[0] range"]);
    }
    assert!(Vec::<f32>::parse(&format!("[0.{}1]", "0".repeat(60))).is_err() && Vec::<f32>::parse("[1e-60]").is_err());
    assert_eq!(Vec::<f32>::parse("[0, 0.00000000000000000000, 0e9, 1e-40]").unwrap(), [0.0, 0.0, 0.0, 1e-40]);
}

#[test]
fn via_serde_preserves_digits() {
    let parse_integers = |text| serde_json::from_str::<ViaSerde<Vec<u64>>>(text).ok().map(|list| list.0);
    assert_eq!(parse_integers("[4503599627370497.5]"), None);
    assert_eq!(parse_integers("[3.0000000000000000001]"), None);
    assert_eq!(parse_integers("[34.0, 9007199254740993.0]"), Some(vec![34, 9_007_199_254_740_993]));
    let decimals = serde_json::from_str::<ViaSerde<Vec<Decimal>>>("[1.000000000000000001]").unwrap();
    assert_eq!(decimals[0].to_string(), "1.000000000000000001");
    assert!(serde_json::to_string(&decimals).is_err());
    assert!(serde_json::from_reader::<_, ViaSerde<Vec<Decimal>>>(&b"[1.000000000000000001]"[..]).is_err());
}

#[test]
fn via_serde_rejects_possibly_rounded_floats() {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Buffered {
        Counts(ViaSerde<BTreeMap<String, u64>>),
    }
    let parse_buffered = |text| serde_json::from_str(text).ok().map(|Buffered::Counts(counts)| counts["a"]);
    assert_eq!([r#"{"a": 34.0}"#, r#"{"a": 4503599627370497.5}"#].map(parse_buffered), [Some(34), None]);
    let parse_value = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert!(serde_json::from_value::<ViaSerde<Vec<u64>>>(parse_value("[4503599627370497.5]")).is_err());
    assert!(serde_json::from_value::<ViaSerde<Value>>(parse_value("[89014103211118510720]")).is_err());
    assert!(serde_json::from_value::<ViaSerde<Vec<Decimal>>>(parse_value("[0.12345678901234567891]")).is_err());
    assert!(serde_json::from_value::<ViaSerde<Vec<Decimal>>>(parse_value("[19.99, 9007199254740993]")).is_ok());
}

#[test]
fn f32_bounds_use_decimal_value_and_keep_fingerprint() {
    const MIN: f32 = 0.1;
    const MAX: f32 = 0.7;
    const TINY: f32 = 1e-30;

    #[derive(Debug, LlmOutput)]
    struct Ratios(
        #[llm(range(min = MIN, max = MAX), example = 0.1)] f32,
        #[llm(range(min = MIN, max = MAX), multiple_of = MIN)] f64,
        #[llm(range(min = TINY, max = f32::MAX))] f32,
    );

    #[derive(LlmOutput)]
    struct Constant(#[llm(range(min = MIN))] f32);

    #[derive(LlmOutput)]
    struct Widened(#[llm(range(min = 0.100_000_001_490_116_12))] f32);

    assert!(Ratios::parse("[0.1, 0.1, 1e-30]").is_ok() && Ratios::parse("[0.7, 0.7, 3.4028235e38]").is_ok());
    assert_eq!(format_issues(&Ratios::parse("[0.0999, 0.8, 0]").unwrap_err()), ["[0] range", "[1] range", "[2] range"]);
    assert!(Ratios::prompt().contains("0.1 to 0.7"));
    assert_eq!(Constant::fingerprint(), Widened::fingerprint());
}

#[test]
fn lenient_rejects_ambiguous_thousands_separator() {
    let parse = |text: &str| Vec::<f64>::contract().lenient().parse(&json!([text]).to_string()).is_ok();
    assert_eq!(["12.000", "-123.000", "-0.000", "-1234.000"].map(parse), [false, false, true, true]);
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Inner {
    single: Option<f32>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
enum Source {
    Unknown,
    Sensor { weights: IndexMap<u8, f32> },
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Measurement {
    double: Option<f64>,
    source: Option<Source>,
    #[serde(flatten)]
    inner: Inner,
}

#[derive(Debug, LlmOutput)]
struct Foreign<T: Serialize + serde::de::DeserializeOwned + JsonSchema>(#[llm(foreign)] T);

#[test]
fn foreign_f32_rejects_overflow_and_underflow() {
    assert!(Foreign::<f32>::parse("1e300").is_err());
    for (reply, expected) in [
        (r#"{"single": 1e300}"#, "single range"),
        (r#"{"single": -1e-60}"#, "single range"),
        (r#"{"source": {"Sensor": {"weights": {"1": 1e39}}}}"#, "source.Sensor.weights.1 range"),
    ] {
        assert_eq!(format_issues(&Foreign::<Measurement>::parse(reply).unwrap_err()), [expected], "{reply}");
    }
    let value = Foreign::<Measurement>::parse(r#"{"double": 1e300, "single": 0.1, "source": "Unknown"}"#).unwrap().0;
    assert_eq!((value.double, value.inner.single), (Some(1e300), Some(0.1)));
}

#[test]
fn foreign_maps_preserve_order() {
    let reply = r#"{"z":{"b":1,"a":2},"m":{},"a":{"y":3,"x":4}}"#;
    let value = Foreign::<IndexMap<String, IndexMap<String, u8>>>::parse(reply).unwrap();
    assert_eq!(value.0.keys().collect::<Vec<_>>(), ["z", "m", "a"]);
    assert_eq!(value.to_json().unwrap(), reply);
    let reply = r#"{"Sensor":{"weights":{"9":0.1,"2":0.2}}}"#;
    assert_eq!(Foreign::<Source>::parse(reply).unwrap().to_json().unwrap(), reply);
    assert!(Foreign::<HashMap<u8, u8>>::parse(r#"{"1": 1, "01": 2}"#).is_err());
    assert!(Foreign((0..50).map(|key| (key, key)).collect::<HashMap<u8, u8>>()).to_json().is_ok());
}

#[test]
fn foreign_f32_overflow_is_not_hidden_by_an_equal_f64() {
    #[derive(Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    struct Pair {
        single: f32,
        double: f64,
    }
    #[derive(Debug, LlmOutput)]
    struct Reply {
        #[llm(foreign)]
        pair: Pair,
    }
    assert!(Reply::parse(r#"{"pair": {"single": 1e300, "double": 1e300}}"#).is_err());
    assert!(Reply::parse(r#"{"pair": {"single": 1, "double": 1e300}}"#).is_ok());
}
