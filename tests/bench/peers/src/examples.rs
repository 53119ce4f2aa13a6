//! The time that selecting labelled examples adds to a request.

use std::time::Instant;

use llm_output::{Call, Example, Examples, Guard, LlmOutput};

use crate::timing::{format_duration, make_runner, measure_interleaved, print_header};

const EXAMPLE_COUNT: usize = 100_000;

#[derive(LlmOutput)]
struct Label {
    label: u32,
}

/// Returns a word of a vocabulary of 5,000 with Zipf's distribution, so that some occur in most texts.
fn make_word(random: &mut fastrand::Rng, is_chinese: bool) -> String {
    let rank = 5000f64.powf(random.f64()) as u32;
    if is_chinese { char::from_u32(0x4e00 + rank).into_iter().collect() } else { format!("w{rank} ") }
}

pub fn bench_example_selection() {
    print_header(&["Pool of 100,000", "Building it", "A whole request, with a scripted model"]);
    for (name, word_count, is_chinese) in
        [("12 words each", 12, false), ("100 words each", 100, false), ("40 Chinese characters each", 40, true)]
    {
        let mut random = fastrand::Rng::with_seed(1);
        let mut make_text = || (0..word_count).map(|_| make_word(&mut random, is_chinese)).collect::<String>();
        let examples =
            (0..EXAMPLE_COUNT).map(|index| Example::new(index.to_string(), make_text(), r#"{"label": 1}"#)).collect();
        let (started_at, guard) = (Instant::now(), Guard::new());
        let contract = Label::contract().examples(Examples::new(examples)).unwrap();
        let build_time = started_at.elapsed().as_nanos() as f64;
        let inputs: Vec<_> = (0..20).map(|_| make_text()).collect();
        let ask = |input: &String| {
            guard.ask(&contract, input).run(&mut |_: &Call| r#"{"label": 1}"#).into_result().unwrap().label
        };
        let [time] = measure_interleaved([&mut make_runner(|| inputs.iter().map(ask).sum::<u32>())]);
        println!("| {name} | {} | {} |", format_duration(build_time), format_duration(time / inputs.len() as f64));
    }
}
