//! Fuzzes `Contract::from_schema`. The input is a schema, a NUL and a reply. The `jsonschema` crate is the oracle.
#![no_main]

use libfuzzer_sys::fuzz_target;
use llm_output::{Contract, Dialect};
use llm_output_fuzz::invariants::check_parse;
use serde_json::Value;

fuzz_target!(|input: &str| {
    let (schema, reply) = input.split_once('\0').unwrap_or((input, "{}"));
    let Ok(contract) = Contract::from_schema(schema) else { return };
    let dialect = Dialect::ALL[input.len() % Dialect::ALL.len()];
    let converted = contract.clone().dialect(dialect);
    if let Ok(schema) = converted.dialect_schema() {
        serde_json::from_str::<&serde_json::value::RawValue>(&schema.text).expect("a dialect's schema is JSON");
    }
    drop((converted.prompt(), converted.tools(), converted.parse(reply), contract.output_schema()));
    if check_parse(&contract, reply)
        && let (Ok(schema), Ok(value)) = (serde_json::from_str::<Value>(schema), serde_json::from_str(reply))
        && let Ok(validator) = jsonschema::options().should_validate_formats(false).build(&schema)
    {
        validator.validate(&value).expect("an accepted reply must be valid");
    }
});
