//! Public conformance suites, read from `../shared/suites`.

use std::path::{Path, PathBuf};

use llm_output::{LlmOutput, Supplied};
use serde_json::{Value, json};

fn list_suite_files(directory: &str) -> Vec<PathBuf> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/suites").join(directory);
    let entries = std::fs::read_dir(&directory).unwrap_or_else(|error| panic!("{}: {error}", directory.display()));
    entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
        .collect()
}

#[test]
#[ignore = "needs the shared suites"]
fn json_test_suite() {
    let files = list_suite_files("json-parsing");
    assert!(files.len() > 250);
    for path in files {
        let name = path.file_name().unwrap().to_str().unwrap();
        // A reply is a `&str`, so bytes that are not UTF-8 never reach the reader.
        let accepted = String::from_utf8(std::fs::read(&path).unwrap()).is_ok_and(|text| Value::parse(&text).is_ok());
        assert_eq!(accepted, name.starts_with("y_") && !name.contains("duplicated_key"), "{name}");
    }
}

struct SchemaCase {
    /// The suite's schema, without `$schema`.
    schema: Value,
    /// JSON Schema lets a value of another type pass a keyword, whereas a Rust field has one type.
    applies: fn(&Value) -> bool,
    accepts: fn(&str) -> bool,
}

fn is_accepted<T: LlmOutput<Context: Supplied>>(text: &str) -> bool {
    T::parse(text).is_ok()
}

macro_rules! schema_cases {
    ($($applies:expr => { $($schema:tt: $(#[$rule:meta])? $ty:ty;)* })*) => {
        vec![$($({
            #[derive(LlmOutput)]
            struct Subject($(#[$rule])? $ty);
            SchemaCase { schema: json!($schema), applies: $applies, accepts: is_accepted::<Subject> }
        },)*)*]
    };
}

fn make_schema_cases() -> Vec<SchemaCase> {
    schema_cases! {
        |_| true => {
            {"type": "integer"}: i64;
            {"type": "number"}: f64;
            {"type": "string"}: String;
            {"type": "object"}: serde_json::Map<String, Value>;
            {"type": "array"}: Vec<Value>;
            {"type": "boolean"}: bool;
            {"type": "null"}: ();
            {"type": ["string"]}: String;
            {"const": null}: ();
            {"const": 2}: #[llm(enum(2))] f64;
            {"const": 0}: #[llm(enum(0))] f64;
            {"const": 1}: #[llm(enum(1))] f64;
            {"const": (-2.0)}: #[llm(enum(-2.0))] f64;
            {"const": 9007199254740992u64}: #[llm(enum(9007199254740992))] i64;
            {"const": "hello\0there"}: #[llm(enum("hello\0there"))] String;
            {"const": "μ"}: #[llm(enum("μ"))] String;
            {"const": "ä"}: #[llm(enum("ä"))] String;
            {"enum": [1, 2, 3]}: #[llm(enum(1, 2, 3))] u8;
            {"enum": [6, null]}: #[llm(enum(6))] Option<u8>;
            {"enum": ["foo\nbar", "foo\rbar"]}: #[llm(enum("foo\nbar", "foo\rbar"))] String;
            {"enum": [0]}: #[llm(enum(0))] u8;
            {"enum": [1]}: #[llm(enum(1))] u8;
            {"enum": ["hello\0there"]}: #[llm(enum("hello\0there"))] String;
        }
        Value::is_number => {
            {"minimum": 1.1}: #[llm(range(min = 1.1))] f64;
            {"minimum": (-2)}: #[llm(range(min = -2))] f64;
            {"maximum": 3.0}: #[llm(range(max = 3.0))] f64;
            {"maximum": 300}: #[llm(range(max = 300))] f64;
            {"exclusiveMinimum": 1.1}: #[llm(range(exclusive_min = 1.1))] f64;
            {"exclusiveMaximum": 3.0}: #[llm(range(exclusive_max = 3.0))] f64;
            {"multipleOf": 2}: #[llm(multiple_of = 2)] i32;
            {"multipleOf": 1.5}: #[llm(multiple_of = 1.5)] f64;
            {"multipleOf": 0.0001}: #[llm(multiple_of = 0.0001)] f64;
            {"type": "integer", "multipleOf": 0.123456789}: #[llm(multiple_of = 0.123456789)] f64;
            {"type": "integer", "multipleOf": 1e-8}: #[llm(multiple_of = 1e-8)] i64;
        }
        Value::is_array => {
            {"minItems": 1}: #[llm(length(min = 1))] Vec<Value>;
            {"minItems": 1.0}: #[llm(length(min = 1))] Vec<Value>;
            {"maxItems": 2}: #[llm(length(max = 2))] Vec<Value>;
            {"maxItems": 2.0}: #[llm(length(max = 2))] Vec<Value>;
            {"uniqueItems": true}: #[llm(unique)] Vec<Value>;
            {"uniqueItems": false}: Vec<Value>;
        }
        Value::is_string => {
            {"minLength": 2}: #[llm(length(min = 2))] String;
            {"minLength": 2.0}: #[llm(length(min = 2))] String;
            {"maxLength": 2}: #[llm(length(max = 2))] String;
            {"maxLength": 2.0}: #[llm(length(max = 2))] String;
            {"pattern": "^a*$"}: #[llm(pattern = "^a*$")] String;
            {"pattern": "a+"}: #[llm(pattern = "a+")] String;
            {"type": "string", "pattern": r"^\p{Letter}+$"}: #[llm(pattern = r"^\p{Letter}+$")] String;
            {"type": "string", "pattern": "^abc$"}: #[llm(pattern = "^abc$")] String;
            {"type": "string", "pattern": r"^\t$"}: #[llm(pattern = r"^\t$")] String;
            {"type": "string", "pattern": r"^\cC$"}: #[llm(pattern = r"^\cC$")] String;
            {"type": "string", "pattern": r"^\cc$"}: #[llm(pattern = r"^\cc$")] String;
            {"type": "string", "pattern": r"^\d$"}: #[llm(pattern = r"^\d$")] String;
            {"type": "string", "pattern": r"^\D$"}: #[llm(pattern = r"^\D$")] String;
            {"type": "string", "pattern": r"^\w$"}: #[llm(pattern = r"^\w$")] String;
            {"type": "string", "pattern": r"^\W$"}: #[llm(pattern = r"^\W$")] String;
            {"type": "string", "pattern": r"^\s$"}: #[llm(pattern = r"^\s$")] String;
            {"type": "string", "pattern": r"^\S$"}: #[llm(pattern = r"^\S$")] String;
            {"pattern": r"\p{Letter}cole"}: #[llm(pattern = r"\p{Letter}cole")] String;
            {"pattern": r"\wcole"}: #[llm(pattern = r"\wcole")] String;
            {"pattern": "[a-z]cole"}: #[llm(pattern = "[a-z]cole")] String;
            {"pattern": r"^\d+$"}: #[llm(pattern = r"^\d+$")] String;
            {"pattern": r"^\p{digit}+$"}: #[llm(pattern = r"^\p{digit}+$")] String;
            {"format": "date"}: #[llm(format = "date")] String;
            {"format": "date-time"}: #[llm(format = "date-time")] String;
            {"format": "email"}: #[llm(format = "email")] String;
            {"format": "ipv4"}: #[llm(format = "ipv4")] String;
            {"format": "ipv6"}: #[llm(format = "ipv6")] String;
            {"format": "time"}: #[llm(format = "time")] String;
            {"format": "uri"}: #[llm(format = "uri")] String;
            {"format": "uuid"}: #[llm(format = "uuid")] String;
        }
    }
}

/// Groups that no contract can express, as `(reason, substrings of the group descriptions)`.
const SKIPPED_GROUPS: &[(&str, &[&str])] = &[
    ("there is no `patternProperties`", &["patternProperties"]),
    (
        "`enum(..)` takes strings or numbers of one type",
        &[
            "const with object",
            "const with array",
            "const with false",
            "const with true",
            "const with [",
            "const with {",
            "heterogeneous enum validation",
            "enum with false",
            "enum with true",
            "enum with [",
        ],
    ),
    ("an empty `enum()` is a compile error", &["empty enum"]),
    ("a struct is closed, and these objects are open", &["enums in properties"]),
    ("several types are an untagged enum, which the differential tests cover", &["multiple types", "type: array"]),
    ("a tuple has a fixed length and takes no `unique`", &["with an array of items"]),
];

#[test]
#[ignore = "needs the shared suites"]
fn json_schema_test_suite() {
    let (schema_cases, mut checked_count) = (make_schema_cases(), 0);
    for path in [list_suite_files("json-schema"), list_suite_files("json-schema/format")].concat() {
        for mut group in serde_json::from_slice::<Vec<Value>>(&std::fs::read(path).unwrap()).unwrap() {
            group["schema"].as_object_mut().unwrap().retain(|key, _| !key.starts_with('$'));
            let Some(schema_case) = schema_cases.iter().find(|schema_case| schema_case.schema == group["schema"])
            else {
                let description = group["description"].as_str().unwrap();
                assert!(
                    SKIPPED_GROUPS
                        .iter()
                        .flat_map(|(_, substrings)| *substrings)
                        .any(|substring| description.contains(substring)),
                    "group has no `SchemaCase` and is not in `SKIPPED_GROUPS`: {description}"
                );
                continue;
            };
            for case in group["tests"].as_array().unwrap().iter().filter(|case| (schema_case.applies)(&case["data"])) {
                assert_eq!(
                    (schema_case.accepts)(&case["data"].to_string()),
                    case["valid"],
                    "{}: {case}",
                    schema_case.schema
                );
                checked_count += 1;
            }
        }
    }
    assert!(checked_count > 500, "{checked_count}");
}
