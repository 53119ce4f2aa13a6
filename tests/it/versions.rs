//! Contract versions, upgrades and fingerprints.

use llm_output::{Category, LlmOutput};

#[derive(Debug, LlmOutput)]
struct Unversioned {
    text: String,
}

#[derive(Debug, LlmOutput)]
#[llm(version = 1, upgrades_from = Unversioned)]
struct Version1 {
    name: String,
}

#[derive(Debug, PartialEq, LlmOutput)]
#[llm(version = 2, upgrades_from = Version1)]
struct Version2 {
    #[llm(length(min = 1))]
    names: Vec<String>,
}

impl From<Unversioned> for Version1 {
    fn from(old: Unversioned) -> Self {
        Self { name: old.text }
    }
}

impl From<Version1> for Version2 {
    fn from(old: Version1) -> Self {
        Self { names: old.name.split_whitespace().map(Into::into).collect() }
    }
}

#[test]
fn parse_requires_current_version() {
    assert_eq!(Version2::parse(r#"{"version": 1, "name": "a"}"#).unwrap_err().category(), Category::VersionMismatch);
    assert_eq!(
        Version2::parse(r#"{"names": ["a"]}"#).unwrap_err().to_string(),
        "SCHEMA_MISMATCH: version: missing, expected 2"
    );
}

#[test]
fn parse_stored_upgrades_and_revalidates() {
    let parse_stored =
        |reply| Version2::contract().parse_stored(reply).map(|accepted| accepted.value.to_json().unwrap());
    for reply in [r#"{"version": 2, "names": ["a"]}"#, r#"{"name": "a", "version": 1}"#, r#"{"text": "a"}"#] {
        assert_eq!(parse_stored(reply).unwrap(), r#"{"version":2,"names":["a"]}"#);
    }
    assert!(
        parse_stored(r#"{"version": 1, "name": " "}"#).unwrap_err().to_string().contains("names: expected at least 1")
    );
    assert_eq!(parse_stored(r#"{"version": 3, "names": ["a"]}"#).unwrap_err().category(), Category::VersionMismatch);
}

#[test]
fn fingerprint_depends_on_rules_not_docs() {
    /// Reworded.
    #[derive(LlmOutput)]
    struct Documented {
        /// Any text.
        text: String,
    }

    #[derive(LlmOutput)]
    struct Tightened {
        #[llm(non_blank)]
        text: String,
    }
    assert_eq!(Documented::fingerprint(), Unversioned::fingerprint());
    assert_ne!(Tightened::fingerprint(), Unversioned::fingerprint());
}

/// Batch output directories, queued jobs and snapshots store fingerprints, so these must never change.
#[test]
fn fingerprints_are_stable() {
    fn push_fingerprint<T: LlmOutput>(fingerprints: &mut Vec<String>) {
        fingerprints.push(T::fingerprint().to_string()[..6].to_owned());
    }
    let mut fingerprints = Vec::new();
    crate::support::for_every_shape!(push_fingerprint(&mut fingerprints));
    assert_eq!(
        fingerprints.join(" "),
        "636268 da1756 57e9e5 2ae69f ae371a 509582 b064f3 29c5e7 8f73aa 7f242d 3d5683 dfede6 260137 451e37 037a11 1ae6e7 9d7f04 12c8b1 1f74bb 4f24ce ff53b3"
    );
}
