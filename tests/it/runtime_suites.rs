//! `Contract::from_schema` against the JSON-Schema-Test-Suite, real schemas and derived types.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use llm_output::{Contract, Dialect, LlmOutput, Rejection, Supplied};
use serde_json::Value;

use crate::support::generate::{Generator, mutate, serialize_randomly};
use crate::support::property::check_choices;
use crate::support::{build_validator, for_every_shape, is_json_equal, read_json_lines};

fn get_shared_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared").join(path)
}

/// Returns the description of each way in which `contract` misjudges `test`.
fn find_misjudgments(contract: &Contract<'static, Value>, test: &Value) -> Vec<String> {
    let reply = test["data"].to_string();
    let (strict, lenient) = (contract.parse(&reply), contract.clone().lenient().parse(&reply));
    let has_valid_spans = |rejection: &Rejection| {
        !rejection.issues().is_empty() && rejection.issues().iter().all(|issue| reply.get(issue.span.clone()).is_some())
    };
    let checks = [
        ("verdict", strict.is_ok() == test["valid"]),
        ("value", strict.iter().all(|accepted| is_json_equal(&accepted.value, &test["data"]))),
        ("issues", strict.as_ref().err().is_none_or(has_valid_spans)),
        (
            "lenient value",
            strict.iter().all(|strict| lenient.as_ref().is_ok_and(|lenient| lenient.value == strict.value)),
        ),
        ("repaired value", lenient.iter().all(|accepted| contract.check_rules(&accepted.value).is_ok())),
    ];
    checks
        .into_iter()
        .filter(|(_, is_right)| !is_right)
        .map(|(name, _)| format!("{name} of {reply:.300}: {strict:?}"))
        .collect()
}

#[test]
#[ignore = "needs the shared suites"]
fn passes_json_schema_test_suite() {
    let (mut failures, mut omitted_groups, mut test_count) = (Vec::new(), BTreeSet::new(), 0);
    for (draft, uri) in [
        ("draft4", "http://json-schema.org/draft-04/schema#"),
        ("draft7", "http://json-schema.org/draft-07/schema#"),
        ("draft2020-12", "https://json-schema.org/draft/2020-12/schema"),
    ] {
        for entry in std::fs::read_dir(get_shared_path("suites/json-schema-full/tests").join(draft)).unwrap() {
            let path = entry.unwrap().path();
            let file = path.file_stem().unwrap().to_str().unwrap();
            for mut group in serde_json::from_slice::<Vec<Value>>(&std::fs::read(&path).unwrap()).unwrap() {
                let name = format!("{draft}/{file}: {}", group["description"].as_str().unwrap());
                group["schema"].as_object_mut().map(|schema| schema.entry("$schema").or_insert(uri.into()));
                let contract = match Contract::from_schema(group["schema"].to_string()) {
                    Ok(contract) => contract,
                    Err(error) => {
                        let is_remote = error.reason.contains("remote document")
                            || error.reason.contains("unsupported meta-schema");
                        assert!(is_remote && group["schema"].to_string().contains("localhost:1234"), "{name}: {error}");
                        omitted_groups.insert(name);
                        continue;
                    }
                };
                for test in group["tests"].as_array().unwrap() {
                    if test["description"].as_str().unwrap().contains("only an annotation by default") {
                        assert!(contract.parse(&test["data"].to_string()).is_err(), "{name} is not asserted");
                        omitted_groups.insert(format!("{name} (the test that assumes it is not asserted)"));
                        continue;
                    }
                    test_count += 1;
                    failures
                        .extend(find_misjudgments(&contract, test).iter().map(|failure| format!("{name}: {failure}")));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    println!("{test_count} tests passed");
    let omitted = omitted_groups.into_iter().collect::<Vec<_>>().join("\n");
    assert!(omitted == include_str!("../cases/json-schema-omitted.txt").trim_end(), "omitted:\n{omitted}\n");
}

#[test]
#[ignore = "needs the shared datasets"]
fn judges_real_schemas() {
    let (rows, mut failures) = (read_json_lines(get_shared_path("datasets/schemas-real/dev.jsonl")), Vec::new());
    assert_eq!(rows.len(), 400);
    for row in &rows {
        let contract = match Contract::from_schema(row["schema"].to_string()) {
            Ok(contract) => contract,
            Err(error) => {
                failures.push(format!("{}: {error}", row["id"]));
                continue;
            }
        };
        for test in row["tests"].as_array().unwrap() {
            failures
                .extend(find_misjudgments(&contract, test).iter().map(|failure| format!("{}: {failure}", row["id"])));
        }
        // Further mutations, judged by another validator.
        let (validator, tests) = (build_validator(&row["schema"]), row["tests"].as_array().unwrap());
        check_choices(60, |choices| {
            let mut data = choices.choose(tests)["data"].clone();
            (0..choices.draw(1..4)).for_each(|_| mutate(choices, &mut data));
            let test = serde_json::json!({"valid": validator.is_valid(&data), "data": data});
            failures
                .extend(find_misjudgments(&contract, &test).iter().map(|failure| format!("{}: {failure}", row["id"])));
        });
        assert!(
            contract.prompt().len() < 4 * row["schema"].to_string().len() + 200,
            "{}: {}",
            row["id"],
            contract.prompt()
        );
        for schema in Dialect::ALL.iter().filter_map(|dialect| contract.clone().dialect(*dialect).dialect_schema().ok())
        {
            if let Err(error) = serde_json::from_str::<Value>(&schema.text).map(drop) {
                failures.push(format!("{}: {error}", row["id"]));
            }
        }
    }
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
}

fn assert_matches_derived_type<T: LlmOutput<Context: Supplied>>() {
    let schema = T::output_schema().to_value();
    let (contract, mut generator) = (Contract::from_schema(T::schema_text()).unwrap(), Generator::new(&schema));
    let get_paths =
        |rejection: Rejection| rejection.issues().iter().map(|issue| issue.path.to_string()).collect::<BTreeSet<_>>();
    let mut rejected_count = 0;
    check_choices(600, |choices| {
        let mut value = generator.generate(choices);
        (0..choices.draw(0..4)).for_each(|_| mutate(choices, &mut value));
        let reply = serialize_randomly(choices, &value);
        let expected = T::parse(&reply).err().map(get_paths);
        rejected_count += usize::from(expected.is_some());
        assert_eq!(contract.parse(&reply).err().map(get_paths), expected, "{}: {reply}", T::NAME);
    });
    assert!((60..540).contains(&rejected_count), "{}: {rejected_count} of 600 rejected", T::NAME);
}

#[test]
fn matches_verdicts_and_paths_of_derived_types() {
    for_every_shape!(assert_matches_derived_type());
}
