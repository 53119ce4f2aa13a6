//! Differential tests of the parser against serde and an independent JSON Schema validator.

use std::fmt::Debug;

use llm_output::{LlmOutput, Supplied};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::support::generate::{Generator, mutate, serialize_randomly};
use crate::support::property::check_choices;
use crate::support::types::*;
use crate::support::{SAMPLES, build_validator, for_every_shape, for_sample, get_case_path, is_json_equal};

const CASE_COUNT: u32 = 1500;

fn assert_matches_validator<T: LlmOutput<Context: Supplied> + PartialEq + Debug>() {
    let schema = T::output_schema().to_value();
    assert!(jsonschema::meta::is_valid(&schema), "{schema}");
    let (validator, mut generator) = (build_validator(&schema), Generator::new(&schema));
    let mut accepted_count = 0;
    check_choices(CASE_COUNT, |choices| {
        let mut value = generator.generate(choices);
        (0..choices.draw(0..3)).for_each(|_| mutate(choices, &mut value));
        let reply = serialize_randomly(choices, &value);
        let parsed = T::parse(&reply);
        assert_eq!(parsed.is_ok(), validator.is_valid(&value), "{}: {reply}\n{parsed:?}", T::NAME);
        let Ok(parsed) = parsed else { return };
        accepted_count += 1;
        parsed.check_rules().unwrap();
        assert_eq!(T::parse(&parsed.to_json().unwrap()).unwrap(), parsed, "{reply}");
        assert_eq!(T::contract().lenient().parse(&reply).unwrap().value, parsed, "{reply}");
    });
    assert!(
        (CASE_COUNT / 10..CASE_COUNT * 9 / 10).contains(&accepted_count),
        "{}: {accepted_count} of {CASE_COUNT} replies accepted, expected 10% to 90%",
        T::NAME
    );
}

#[test]
fn parser_matches_validator_and_round_trips() {
    for_every_shape!(assert_matches_validator());
}

fn assert_matches_serde<T: LlmOutput<Context: Supplied> + DeserializeOwned + PartialEq + Debug>() {
    let schema = T::output_schema().to_value();
    let (mut generator, mut compared_count) = (Generator::new(&schema), 0);
    check_choices(1000, |choices| {
        let value = generator.generate(choices);
        let reply = serialize_randomly(choices, &value);
        if let (Ok(actual), Ok(expected)) = (T::parse(&reply), serde_json::from_str::<T>(&reply)) {
            assert_eq!(actual, expected, "{reply}");
            compared_count += 1;
        }
    });
    assert!(compared_count > 30, "{}: only {compared_count} values compared", T::NAME);
}

#[test]
fn parsed_values_match_serde() {
    macro_rules! assert_all_match_serde {
        ($($ty:ty),*) => { $(assert_matches_serde::<$ty>();)* };
    }
    assert_all_match_serde!(
        Numbers,
        Strings,
        Collections,
        Defaults,
        Flattened,
        Open,
        External,
        Internal,
        Adjacent,
        Tree,
        Page<Tag>,
        Newtypes,
        WithForeign
    );
}

#[test]
fn sample_schemas_match_published_schemas() {
    fn get_schema<T: LlmOutput>() -> Value {
        T::output_schema().to_value()
    }
    for name in SAMPLES {
        let published: Value =
            serde_json::from_slice(&std::fs::read(get_case_path(&format!("contracts/{name}.schema.json"))).unwrap())
                .unwrap();
        let mut actual = for_sample!(name, get_schema());
        // The published `\S` only approximates `non_blank`.
        for property in actual["properties"]
            .as_object_mut()
            .unwrap()
            .values_mut()
            .filter(|property| property["pattern"].is_string())
        {
            property["pattern"] = r"\S".into();
        }
        assert!(is_json_equal(&actual, &published), "{actual}");
    }
}
