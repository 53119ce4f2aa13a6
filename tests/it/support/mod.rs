//! Fixtures and assertions shared by the integration tests.

pub mod events;
pub mod generate;
mod json;
pub mod process;
pub mod property;
pub mod script;
pub mod server;
pub mod tool_responses;
pub mod tools;
pub mod types;

use std::path::{Path, PathBuf};

pub use json::{is_json_equal, to_json_value};
use llm_output::Rejection;
use serde_json::Value;

pub fn get_case_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("cases").join(name)
}

pub fn read_json_lines(path: impl AsRef<Path>) -> Vec<Value> {
    std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Formats each issue as `path code`.
pub fn format_issues(rejection: &Rejection) -> Vec<String> {
    rejection.issues().iter().map(|issue| format!("{} {}", issue.path, issue.code)).collect()
}

pub fn build_validator(schema: &Value) -> jsonschema::Validator {
    jsonschema::options().should_validate_formats(true).build(schema).unwrap()
}

/// Calls a generic function with the sample contract type named `$name`.
macro_rules! for_sample {
    ($name:expr, $function:ident($($argument:expr),*)) => {
        match $name {
            "article" => $function::<llm_output_examples::Article>($($argument),*),
            "digest" => $function::<llm_output_examples::Digest>($($argument),*),
            "intent" => $function::<llm_output_examples::Intent>($($argument),*),
            "profile" => $function::<llm_output_examples::Profile>($($argument),*),
            "weather" => $function::<llm_output_examples::Weather>($($argument),*),
            other => panic!("unknown sample contract {other}"),
        }
    };
}
pub(crate) use for_sample;

pub const SAMPLES: [&str; 5] = ["article", "digest", "intent", "profile", "weather"];

/// Calls a generic function with every sample contract and the root types in `types`.
macro_rules! for_every_shape {
    ($function:ident($($argument:expr),*)) => {{
        use $crate::support::types::*;
        for name in $crate::support::SAMPLES {
            $crate::support::for_sample!(name, $function($($argument),*));
        }
        $function::<Numbers>($($argument),*);
        $function::<Strings>($($argument),*);
        $function::<Collections>($($argument),*);
        $function::<Defaults>($($argument),*);
        $function::<Flattened>($($argument),*);
        $function::<Open>($($argument),*);
        $function::<External>($($argument),*);
        $function::<Internal>($($argument),*);
        $function::<Adjacent>($($argument),*);
        $function::<Vec<Untagged>>($($argument),*);
        $function::<Tree>($($argument),*);
        $function::<Page<Tag>>($($argument),*);
        $function::<Newtypes>($($argument),*);
        $function::<ThirdPartyTypes>($($argument),*);
        $function::<WithForeign>($($argument),*);
        $function::<llm_output::Maybe<Point>>($($argument),*);
    }};
}
pub(crate) use for_every_shape;
