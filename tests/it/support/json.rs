//! Converts and compares JSON values. The fuzz targets include this file.

use llm_output::LlmOutput;
use serde_json::Value;

pub fn to_json_value(value: &impl LlmOutput) -> Value {
    serde_json::from_str(&value.to_json().unwrap()).unwrap()
}

/// JSON Schema equality, except that an absent member equals null.
pub fn is_json_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => x.as_f64() == y.as_f64(),
        (Value::Array(x), Value::Array(y)) => x.len() == y.len() && x.iter().zip(y).all(|(x, y)| is_json_equal(x, y)),
        (Value::Object(x), Value::Object(y)) => x.keys().chain(y.keys()).all(|key| is_json_equal(&a[key], &b[key])),
        _ => a == b,
    }
}
