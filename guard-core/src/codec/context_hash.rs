//! Hashes a context whose type implements `Hash`, without requiring that of every context.
//!
//! Derived code calls `(&ContextProbe(context)).hash_context()`. Method resolution selects
//! `HashableContext` if its bound holds, and otherwise adds a reference and selects `OpaqueContext`.

use std::hash::Hash;

use siphasher::sip128::{Hasher128, SipHasher13};

pub struct ContextProbe<'c, C>(pub &'c C);

pub trait HashableContext {
    fn hash_context(&self) -> Option<u128>;
}

impl<C: Hash> HashableContext for ContextProbe<'_, C> {
    fn hash_context(&self) -> Option<u128> {
        let mut hasher = SipHasher13::new();
        self.0.hash(&mut hasher);
        Some(hasher.finish128().as_u128())
    }
}

pub trait OpaqueContext {
    fn hash_context(&self) -> Option<u128> {
        None
    }
}

impl<C> OpaqueContext for &ContextProbe<'_, C> {}
