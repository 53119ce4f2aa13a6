//! The cache behind `Fallback::last_good`.

use std::collections::{HashMap, VecDeque};

use crate::parse::Fingerprint;

const MAX_BYTES: usize = 16 << 20;

/// JSON of the last accepted value of each request. Eviction is first in, first out.
#[derive(Default)]
pub(super) struct LastGoodCache {
    entries: HashMap<Fingerprint, String>,
    insertion_order: VecDeque<Fingerprint>,
    total_bytes: usize,
}

impl LastGoodCache {
    pub fn get(&self, key: Fingerprint) -> Option<String> {
        self.entries.get(&key).cloned()
    }

    pub fn insert(&mut self, key: Fingerprint, json: String, capacity: usize) {
        self.total_bytes += json.len();
        match self.entries.insert(key, json) {
            Some(previous) => self.total_bytes -= previous.len(),
            None => self.insertion_order.push_back(key),
        }
        while (self.insertion_order.len() > capacity || self.total_bytes > MAX_BYTES)
            && let Some(oldest) = self.insertion_order.pop_front()
        {
            self.total_bytes -= self.entries.remove(&oldest).map_or(0, |json| json.len());
        }
    }
}
