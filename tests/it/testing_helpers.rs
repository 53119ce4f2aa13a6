//! The assertions in `llm_output::testing`.

use std::panic::catch_unwind;

use llm_output::testing::{assert_enforced, assert_snapshot};
use llm_output::{LlmOutput, Supplied};
use llm_output_examples::{Digest, Weather};

use crate::support::{for_every_shape, get_case_path};

#[track_caller]
fn assert_panic_message<R: std::fmt::Debug>(run: impl FnOnce() -> R + std::panic::UnwindSafe, expected_part: &str) {
    let message = catch_unwind(run).unwrap_err().downcast::<String>().unwrap();
    assert!(message.contains(expected_part), "{message}");
}

#[test]
fn assert_enforced_passes_for_all_shapes() {
    fn assert_type_enforced<T: LlmOutput<Context: Supplied>>() {
        assert!(assert_enforced(&T::contract()) > 0, "{}", T::NAME);
    }
    for_every_shape!(assert_type_enforced());
    assert!(assert_enforced(&Digest::contract()) >= 20);
}

#[test]
fn assert_enforced_detects_invalid_default_or_repair() {
    #[derive(LlmOutput)]
    struct BadDefault {
        #[serde(default)]
        #[llm(range(min = 1))]
        count: u8,
    }

    #[derive(LlmOutput)]
    struct BadRepair {
        #[llm(format = "email", repair("none" => "nobody"))]
        email: String,
    }
    assert_panic_message(|| assert_enforced(&BadDefault::contract()), "default");
    assert_panic_message(|| assert_enforced(&BadRepair::contract()), "repair");
}

#[test]
fn snapshot_detects_unversioned_schema_change() {
    #[derive(LlmOutput)]
    #[llm(version = 1)]
    struct Changed {
        summary: String,
    }
    let stored = std::fs::read_to_string(get_case_path("stored/digest.snapshot.json")).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}{}", stored.replace('\n', "\r\n"))).unwrap();
    assert_snapshot::<Digest>(file.path());
    assert_panic_message(|| assert_snapshot::<Changed>(file.path()), "version");
    assert_panic_message(|| assert_snapshot::<Weather>(file.path()), "version");
}

#[test]
#[should_panic(expected = "undetected violation (invalid length): expected a `length` issue")]
fn assert_enforced_requires_matching_issue_code() {
    /// The repair hides every length violation, and its output then breaks the pattern.
    #[derive(LlmOutput)]
    struct Code(#[llm(length(max = 3), pattern = "^a*$", repair_with = |_: &str| Some("b"))] String);

    assert_enforced(&Code::contract());
}
