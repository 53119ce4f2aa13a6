//! Benchmarks `Contract::from_schema` on the real schemas in `../shared/datasets`.

use std::fmt::Write;
use std::hint::black_box;
use std::time::Instant;

use llm_output::Contract;
use serde_json::Value;

use crate::timing::{format_duration, make_runner, measure_briefly, print_header};

const DATASET_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../../shared/datasets/schemas-real/dev.jsonl");

fn compute_geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}

/// `times` has our time and the peer's for each case.
fn print_row(name: &str, times: &[[f64; 2]]) {
    let mut ratios: Vec<f64> = times.iter().map(|[own, peer]| peer / own).collect();
    ratios.sort_by(f64::total_cmp);
    let [own, peer] = [0, 1].map(|index| compute_geometric_mean(times.iter().map(|pair| pair[index])));
    let (own_text, peer_text, low_ratio) = (format_duration(own), format_duration(peer), ratios[ratios.len() / 20]);
    println!("| {name} | {} | {own_text} | {peer_text} | {:.2}x | {low_ratio:.2}x |", times.len(), peer / own);
}

pub fn bench_real_schemas() {
    let Ok(dataset) = std::fs::read_to_string(DATASET_PATH) else {
        return println!("Not run: {DATASET_PATH} is missing.");
    };
    let (mut valid, mut invalid, mut invalid_with_text, mut builds) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for row in dataset.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let schema = row["schema"].to_string();
        let build_peer = || {
            jsonschema::options().should_validate_formats(true).build(&serde_json::from_str(&schema).unwrap()).unwrap()
        };
        builds.push(measure_briefly([
            &mut make_runner(|| Contract::from_schema(&schema).unwrap()),
            &mut make_runner(build_peer),
        ]));
        let (contract, validator) = (Contract::from_schema(&schema).unwrap(), build_peer());
        for test in row["tests"].as_array().unwrap() {
            let reply = test["data"].to_string();
            let parse = || serde_json::from_str::<Value>(black_box(&reply)).unwrap();
            if test["valid"] == true {
                valid.push(measure_briefly([
                    &mut make_runner(|| contract.parse(black_box(&reply)).unwrap()),
                    &mut make_runner(|| Some(parse()).filter(|value| validator.is_valid(value)).unwrap()),
                ]));
                continue;
            }
            let [own, peer, own_with_text, peer_with_text] = measure_briefly([
                &mut make_runner(|| contract.parse(black_box(&reply)).unwrap_err()),
                &mut make_runner(|| validator.iter_errors(&parse()).count()),
                &mut make_runner(|| contract.parse(black_box(&reply)).unwrap_err().feedback().to_string()),
                &mut make_runner(|| {
                    validator.iter_errors(&parse()).fold(String::new(), |mut text, error| {
                        writeln!(text, "{}: {error}", error.instance_path()).unwrap();
                        text
                    })
                }),
            ]);
            invalid.push([own, peer]);
            invalid_with_text.push([own_with_text, peer_with_text]);
        }
    }
    print_header(&["Case", "Count", "llm-output", "serde_json + jsonschema", "Ratio", "Fifth percentile"]);
    print_row("Valid, to a value", &valid);
    print_row("Invalid, all errors", &invalid);
    print_row("Invalid, all errors as text", &invalid_with_text);
    print_row("Building and dropping the contract", &builds);
    measure_memory();
}

/// Builds, uses and drops distinct contracts, and prints the resident memory.
fn measure_memory() {
    let read_resident_size = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        status.lines().find_map(|line| Some(line.strip_prefix("VmRSS:")?.trim().to_owned())).unwrap_or("unknown".into())
    };
    let start = Instant::now();
    println!();
    for index in 1..=100_000 {
        let schema = format!(
            r#"{{"properties": {{"f{index}": {{"pattern": "^a{index}"}}}}, "not": {{"required": ["g{index}"]}}}}"#
        );
        let contract = Contract::from_schema(schema).unwrap();
        drop((contract.prompt(), contract.parse(&format!(r#"{{"f{index}": "b"}}"#))));
        if [1000, 100_000].contains(&index) {
            println!("After {index} contracts ({:.1?}): {} resident.", start.elapsed(), read_resident_size());
        }
    }
}
