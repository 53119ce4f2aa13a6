//! The threshold that bounds the error rate.

use llm_output::batch::{Calibration, CalibrationError};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::support::process::CliFixture;
use crate::support::server::*;

#[test]
fn bound_holds_as_often_as_stated() {
    const TRIAL_COUNT: usize = 400;
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut draw = move || f64::from(random.next_u32()) / f64::from(u32::MAX);
    // Confidence is uniform, and a row is wrong with probability `base + slope * (1 - confidence)`.
    for (base, slope, row_count, min_success_count) in
        [(0.0, 0.6, 300, 50), (0.02, 0.3, 600, 100), (0.105, 0.0, 300, 0), (0.3, -0.25, 300, 0)]
    {
        let (mut success_count, mut violation_count) = (0, 0);
        for _ in 0..TRIAL_COUNT {
            let rows: Vec<_> = (0..row_count)
                .map(|_| Some(draw()).map(|confidence| (confidence, draw() >= base + slope * (1.0 - confidence))))
                .collect();
            if let Ok(calibration) = Calibration::compute(&rows, 0.1) {
                success_count += 1;
                violation_count += usize::from(base + slope * (1.0 - calibration.min_confidence) / 2.0 > 0.1);
            }
        }
        println!("base {base}, slope {slope}: {success_count} thresholds, {violation_count} violations");
        assert!(
            violation_count <= TRIAL_COUNT / 20 && success_count >= min_success_count,
            "{base} {slope}: {success_count} {violation_count}"
        );
    }
}

#[test]
fn reports_why_there_is_no_threshold() {
    assert_eq!(
        Calibration::compute(&[Some((1.0, true)); 38], 0.1),
        Err(CalibrationError::TooFewRows { valid_count: 38, required_count: 39 })
    );
    assert!(Calibration::compute(&[Some((1.0, true)); 39], 0.1).is_ok());
    assert!(matches!(
        Calibration::compute(&[Some((1.0, false)); 99], 0.1),
        Err(CalibrationError::TooManyErrors { .. })
    ));
    assert!(Calibration::compute(&[Some((1.0, true)); 99], 0.0).is_err() && Calibration::compute(&[], 1.0).is_err());
}

#[test]
fn calibrated_threshold_works_in_a_batch() {
    // The model is right and sure for the rows up to c30.
    let server = MockServer::start(|request| {
        let is_right = request.input()[1..].parse::<u32>().unwrap() <= 30;
        let text = json!({"city": if is_right { request.input() } else { "x" }, "unit": "celsius"}).to_string();
        let logprobs = json!({"content": [{"token": text, "logprob": if is_right { -0.1 } else { -2.0 }}]});
        make_response(
            200,
            "",
            &json!({"choices": [{"message": {"content": text}, "finish_reason": "stop", "logprobs": logprobs}]})
                .to_string(),
        )
    });
    let fixture = CliFixture::with_server(&server).with_env("ANTHROPIC_BASE_URL", &server.url);
    let make_row = |index| {
        format!("{}\n", json!({"input": format!("c{index}"), "gold": {"city": format!("c{index}"), "unit": "celsius"}}))
    };
    fixture.write("in.jsonl", (1..=50).map(make_row).collect::<String>());
    let output = fixture.run("calibrate weather in.jsonl --model openai/m --max-error-rate 1%");
    assert!(output.status == 1 && output.stderr.contains("too few rows: 50"), "{}", output.stderr);
    let output = fixture.run("calibrate weather in.jsonl --model anthropic/m --max-error-rate 20%");
    assert!(
        output.status == 2 && output.stderr.contains("--agreement-calls") && server.call_count() == 0,
        "{}",
        output.stderr
    );

    let calibration: Value = serde_json::from_str(
        &fixture.run("calibrate weather in.jsonl --model openai/m --max-error-rate 20% --json --record calls").stdout,
    )
    .unwrap();
    assert_eq!((&calibration["accepted"], &calibration["declined_rate"]), (&json!(30), &json!(0.4)));
    fixture.run(&format!(
        "batch weather in.jsonl --replay calls --out out --min-confidence {}",
        calibration["min_confidence"]
    ));
    let (passed, failed) = (fixture.read_results("passed"), fixture.read_results("failed"));
    assert_eq!(
        (passed.len(), &passed[0]["confidence"]["fields"][0]["path"], &failed[0]["category"]),
        (30, &json!("city"), &json!("LOW_CONFIDENCE"))
    );

    for directory in ["a", "b"] {
        fixture.run(&format!("batch weather in.jsonl --replay calls --out {directory} --min-confidence 0"));
    }
    let output = fixture.run("calibrate --max-error-rate 10% --results a b");
    assert!(output.stdout.contains("accepts 60 of 100 rows"), "{}{}", output.stdout, output.stderr);
}
