//! Timing and table formatting.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// Wraps `run` so that its result is not optimized away and its drop is included in the measurement.
pub fn make_runner<R>(mut run: impl FnMut() -> R) -> impl FnMut() {
    move || drop(black_box(run()))
}

/// Returns each runner's minimum nanoseconds per call. Rounds are interleaved so that noise affects all equally.
pub fn measure_interleaved<const N: usize>(runners: [&mut dyn FnMut(); N]) -> [f64; N] {
    measure(runners, Duration::from_micros(500), 100)
}

/// Like `measure_interleaved`, for a benchmark with thousands of cases.
pub fn measure_briefly<const N: usize>(runners: [&mut dyn FnMut(); N]) -> [f64; N] {
    measure(runners, Duration::from_micros(50), 10)
}

fn measure<const N: usize>(
    mut runners: [&mut dyn FnMut(); N],
    min_round_duration: Duration,
    round_count: u32,
) -> [f64; N] {
    let time_iterations = |run: &mut dyn FnMut(), iterations: u32| {
        let start = Instant::now();
        (0..iterations).for_each(|_| run());
        start.elapsed()
    };
    // The first call may fill caches.
    runners.iter_mut().for_each(|run| run());
    let iterations = runners.each_mut().map(|run| {
        (0..20)
            .map(|power| 1 << power)
            .find(|iterations| time_iterations(*run, *iterations) >= min_round_duration)
            .unwrap_or(1 << 20)
    });
    let (mut best, start) = ([f64::INFINITY; N], Instant::now());
    for _ in (0..round_count).take_while(|round| *round < 5 || start.elapsed() < Duration::from_secs(1)) {
        for index in 0..N {
            best[index] = best[index].min(
                time_iterations(runners[index], iterations[index]).as_secs_f64() * 1e9 / f64::from(iterations[index]),
            );
        }
    }
    best
}

pub fn format_duration(nanos: f64) -> String {
    match nanos {
        ..1e3 => format!("{nanos:.0} ns"),
        ..1e6 => format!("{:.1} µs", nanos / 1e3),
        _ => format!("{:.1} ms", nanos / 1e6),
    }
}

pub fn format_size(text: &str) -> String {
    match text.len() {
        bytes @ ..1000 => format!("{bytes} B"),
        bytes @ ..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        bytes => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

pub fn print_header(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn print_summary(ratios: &[f64]) {
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("\nGeometric mean {mean:.2}x, minimum {:.2}x.", ratios.iter().copied().fold(f64::INFINITY, f64::min));
}
