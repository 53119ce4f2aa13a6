//! Patch retries, which request only the invalid values.

use llm_output::{Audit, LlmOutput, Reason};
use llm_output_examples::{Item, Priority};
use serde_json::{Value, json};

use crate::support::script::*;

fn make_list(modify: impl Fn(&mut Value)) -> String {
    let mut items: Value =
        (0..200).map(|index| json!({"title": format!("Chore {index}"), "priority": "low"})).collect();
    modify(&mut items);
    items.to_string()
}

fn make_invalid_list() -> String {
    make_list(|items| (items[7]["priority"], items[150]["title"]) = (json!("urgent"), json!("")))
}

fn run_request(model: &mut llm_output::testing::MockModel) -> (Audit, Option<Vec<Item>>) {
    let outcome = make_guard().0.patch_retries(true).ask(&Vec::<Item>::contract(), "List the chores.").run(model);
    (outcome.audit.clone(), outcome.into_result().ok())
}

#[test]
fn patches_only_invalid_values() {
    let mut model =
        make_model([make_reply(&make_invalid_list()), make_reply(r#"{"fix_2": "Sweep", "fix_1": "high"}"#)]);
    let (audit, value) = run_request(&mut model);
    let mut expected = Vec::<Item>::parse(&make_list(|_| ())).unwrap();
    (expected[7].priority, expected[150].title) = (Priority::High, "Sweep".into());
    assert_eq!(value, Some(expected));
    assert_eq!(
        (audit.attempts[0].reason, audit.attempts[1].patched.join(" ")),
        (Reason::Patch, "[7].priority [150].title".into())
    );
    let request = model.calls()[1].text();
    assert!(request.contains("Chore 7") && !request.contains("Chore 9") && request.len() < 600, "{request}");
}

#[test]
fn invalid_patch_triggers_full_retry() {
    for patch in [
        r#"{"fix_1": "urgent", "fix_2": "a"}"#,
        r#"{"fix_1": "low"}"#,
        r#"{"fix_1": "low", "fix_2": "a", "fix_3": 1}"#,
        r#"{"fix_1": "low\"},{\"title\":\"x", "fix_2": "a"}"#,
        "no",
    ] {
        let mut model =
            make_model([make_reply(&make_invalid_list()), make_reply(patch), make_reply(&make_list(|_| ()))]);
        let (audit, value) = run_request(&mut model);
        assert_eq!((audit.attempts.len(), value.unwrap()[150].title.as_str()), (3, "Chore 150"), "{patch}");
        assert!(audit.attempts[2].patched.is_empty() && model.calls()[2].text().contains("Reply with JSON"));
    }
}

#[test]
fn skips_patch_for_non_local_issues_and_small_replies() {
    let small_reply = r#"[{"title": "", "priority": "low"}]"#.to_owned();
    for reply in [
        make_list(|items| items[3]["extra"] = json!(1)),
        make_list(|items| items[3] = json!({})),
        make_list(|items| (0..9).for_each(|index| items[index]["title"] = json!(""))),
        small_reply,
    ] {
        assert_eq!(
            run_request(&mut make_model([make_reply(&reply), make_reply("[]")])).0.attempts[0].reason,
            Reason::Feedback
        );
    }
}
