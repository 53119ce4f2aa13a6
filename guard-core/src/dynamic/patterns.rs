//! Compiles the patterns of one schema, within a limit on their total size.

use std::collections::HashMap;
use std::sync::Arc;

use crate::rules::pattern::Pattern;

const MAX_PATTERN_COUNT: usize = 1000;
const SMALL_PATTERN_BYTES: usize = 256 << 10;
/// This many patterns may exceed `SMALL_PATTERN_BYTES` or need backtracking.
const MAX_LARGE_PATTERN_COUNT: usize = 32;
pub(super) const LARGE_PATTERN_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct PatternSet<'a> {
    patterns: HashMap<&'a str, Option<Arc<Pattern>>>,
    large_count: usize,
}

impl<'a> PatternSet<'a> {
    /// Returns `None` for syntax that the linear-time engine does not support, such as look-around.
    pub fn compile(&mut self, source: &'a str) -> Result<Option<Arc<Pattern>>, String> {
        if let Some(pattern) = self.patterns.get(source) {
            return Ok(pattern.clone());
        }
        let mut result = Pattern::compile(source, SMALL_PATTERN_BYTES);
        self.large_count += usize::from(result.is_err());
        if self.patterns.len() == MAX_PATTERN_COUNT || self.large_count > MAX_LARGE_PATTERN_COUNT {
            return Err(format!(
                "the schema exceeds the limit of {MAX_PATTERN_COUNT} patterns, of which {MAX_LARGE_PATTERN_COUNT} may \
                 use look-around or compile to more than {SMALL_PATTERN_BYTES} bytes"
            ));
        }
        if let Err(regex::Error::CompiledTooBig(_)) = result {
            result = Pattern::compile(source, LARGE_PATTERN_BYTES);
        }
        if let Err(regex::Error::CompiledTooBig(limit)) = result {
            return Err(format!("the compiled pattern exceeds the limit of {limit} bytes"));
        }
        Ok(self.patterns.entry(source).or_insert(result.ok().map(Arc::new)).clone())
    }
}
