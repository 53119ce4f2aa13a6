//! Runs property tests on proptest, with a fixed seed.

use std::cell::RefCell;
use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

/// Calls `test` with `case_count` values of `strategy`. If it panics, reports the shrunk input.
pub fn check_property<S: Strategy>(case_count: u32, strategy: S, test: impl FnMut(S::Value)) {
    let config = ProptestConfig {
        cases: case_count,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20_000,
        ..ProptestConfig::default()
    };
    let test = RefCell::new(test);
    let result = TestRunner::new(config).run(&strategy, |input| {
        test.borrow_mut()(input);
        Ok(())
    });
    result.unwrap_or_else(|error| panic!("{error}"));
}

/// Like `check_property`, for a test whose input depends on a schema or on its earlier choices.
pub fn check_choices(case_count: u32, mut test: impl FnMut(&mut Choices)) {
    check_property(case_count, prop::collection::vec(any::<u32>(), 0..128), |values| {
        test(&mut Choices { values, index: 0 })
    });
}

/// A cyclic sequence of random numbers. proptest shrinks them toward 0, which selects the simplest alternative.
pub struct Choices {
    values: Vec<u32>,
    index: usize,
}

impl Choices {
    /// Draws a number in `0.0..1.0`.
    pub fn draw_fraction(&mut self) -> f64 {
        self.index += 1;
        let value = self.values.get(self.index % self.values.len().max(1)).copied().unwrap_or(0);
        f64::from(value) / 2f64.powi(32)
    }

    pub fn draw(&mut self, range: Range<usize>) -> usize {
        range.start + (self.draw_fraction() * range.len() as f64) as usize
    }

    /// Returns true with a probability of 1 in `denominator`.
    pub fn draw_one_in(&mut self, denominator: usize) -> bool {
        self.draw(0..denominator) == denominator - 1
    }

    pub fn choose<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.draw(0..items.len())]
    }

    pub fn draw_chunk_lengths(&mut self) -> impl Iterator<Item = usize> {
        let max_length = *self.choose(&[2, 9, 9, 200]);
        std::iter::repeat_with(move || self.draw(1..max_length))
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (0..items.len()).for_each(|index| items.swap(index, self.draw(index..items.len())));
    }
}

#[test]
fn failing_case_is_shrunk() {
    let check = || {
        check_choices(100, |choices| {
            let numbers = [(); 4].map(|()| choices.draw(0..1000));
            assert!(numbers.iter().all(|number| *number < 700), "largest is {:?}", numbers.iter().max());
        })
    };
    let message = std::panic::catch_unwind(check).unwrap_err().downcast::<String>().unwrap();
    assert!(message.contains("largest is Some(700)"), "{message}");
}
