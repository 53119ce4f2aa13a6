//! Prints the tables of `docs/performance.md`. The arguments select the sections.

mod contracts;
mod examples;
mod replies;
mod requests;
mod schemas;
mod sections;
mod streams;
mod timing;

fn main() {
    let selected_sections: Vec<String> = std::env::args().skip(1).collect();
    let sections: [(&str, fn()); 10] = [
        ("digest", sections::bench_digest),
        ("shapes", sections::bench_shapes),
        ("faulty", sections::bench_invalid_replies),
        ("lenient", sections::bench_lenient),
        ("schemas", schemas::bench_real_schemas),
        ("examples", examples::bench_example_selection),
        ("streams", streams::bench_streams),
        ("requests", requests::bench_requests),
        ("other", sections::bench_other_calls),
        ("floods", sections::bench_pathological_inputs),
    ];
    for (name, run) in sections
        .into_iter()
        .filter(|(name, _)| selected_sections.is_empty() || selected_sections.iter().any(|argument| argument == name))
    {
        println!("\n## {name}\n");
        run();
    }
}
