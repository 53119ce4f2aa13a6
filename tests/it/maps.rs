//! Maps of each size, and the types of their keys.

use std::collections::{BTreeMap, HashMap};

use llm_output::{Code, LlmOutput};
use serde_json::Value;

use crate::support::format_issues;

const ENTRY_COUNTS: [usize; 6] = [1, 16, 17, 47, 48, 300];

/// The keys are not in order, and half of them share their first 16 bytes.
fn make_members(entry_count: usize) -> String {
    let make_member =
        |index: usize| format!(r#""{}{}": {index}"#, ["键", "a long shared prefix "][index % 2], index * 7919 % 1009);
    (0..entry_count).map(make_member).collect::<Vec<_>>().join(", ")
}

#[test]
fn reads_the_same_entries_as_serde_json() {
    for entry_count in ENTRY_COUNTS {
        let reply = format!("{{{}}}", make_members(entry_count));
        assert_eq!(BTreeMap::<String, u32>::parse(&reply).unwrap(), serde_json::from_str(&reply).unwrap());
        assert_eq!(HashMap::<String, u32>::parse(&reply).unwrap(), serde_json::from_str(&reply).unwrap());
        assert_eq!(Value::parse(&reply).unwrap(), serde_json::from_str::<Value>(&reply).unwrap());
        let numbered: BTreeMap<i16, bool> = (0..entry_count as i16).map(|index| (index * 7 - 900, true)).collect();
        assert_eq!(BTreeMap::parse(&serde_json::to_string(&numbered).unwrap()).ok(), Some(numbered));
    }
}

#[test]
fn finds_a_duplicate_key_at_each_size() {
    let contract = BTreeMap::<String, u32>::contract().lenient();
    for entry_count in ENTRY_COUNTS {
        let members = make_members(entry_count);
        for members in [format!(r#""k": 1, {members}, "k": 1"#), format!(r#"{members}, "k": 1, "k": 1"#)] {
            let reply = format!(r#"{{{members}, "last": 0}}"#);
            let rejection = BTreeMap::<String, u32>::parse(&reply).unwrap_err();
            assert_eq!(format_issues(&rejection), ["k duplicate_key"]);
            assert_eq!(rejection.issues()[0].span, members.len() - 5..members.len() + 1);
            assert_eq!(format_issues(&HashMap::<String, u32>::parse(&reply).unwrap_err()), ["k duplicate_key"]);
            let accepted = contract.parse(&reply).unwrap();
            assert_eq!((accepted.value.len(), accepted.repairs.len()), (entry_count + 2, 1));
            assert!(contract.parse(&reply.replacen(r#""k": 1"#, r#""k": 2"#, 1)).is_err());
            let truncated = BTreeMap::<String, u32>::parse(&reply[..reply.len() - 4]).unwrap_err();
            let has_code = |code| truncated.issues().iter().any(|issue| issue.code == code);
            assert!(has_code(Code::DuplicateKey) && has_code(Code::Truncated), "{truncated}");
        }
    }
}

#[test]
fn stops_at_the_issue_limit_for_repeated_keys() {
    let reply = format!("{{{}{}}}", make_members(20), r#", "k": 1"#.repeat(1000));
    let rejection = BTreeMap::<String, u32>::parse(&reply).unwrap_err();
    assert_eq!((rejection.issues().len(), rejection.reached_issue_limit()), (100, true));
}

#[test]
fn accepts_only_canonical_integer_keys() {
    assert_eq!(BTreeMap::<i8, u8>::parse(r#"{"-128": 1}"#).unwrap(), BTreeMap::from([(-128, 1)]));
    for key in ["+1", "01", "-0", "1.0", " 1", "128"] {
        assert!(BTreeMap::<i8, u8>::parse(&format!(r#"{{"{key}": 1}}"#)).is_err(), "{key}");
    }
}
