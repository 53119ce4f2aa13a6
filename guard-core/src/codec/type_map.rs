//! A process-wide map of lazily initialized values, keyed by type.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

type TypeMap = BTreeMap<TypeId, &'static (dyn Any + Send + Sync)>;

/// Returns the value for the type pair `(Key, V)`, calling `build` on first use. The value is never dropped.
/// Emulates a generic `static`, which Rust lacks.
#[inline]
pub(crate) fn get_or_init_for_type<Key: 'static, V: Any + Send + Sync>(build: impl FnOnce() -> V) -> &'static V {
    let mut build = Some(build);
    let value =
        find_or_build(TypeId::of::<(Key, V)>(), &mut || build.take().map(|build| &*Box::leak(Box::new(build())) as _));
    value.and_then(|value| value.downcast_ref()).expect("the `TypeId` key includes the value type `V`")
}

fn find_or_build(
    key: TypeId,
    build: &mut dyn FnMut() -> Option<&'static (dyn Any + Send + Sync)>,
) -> Option<&'static (dyn Any + Send + Sync)> {
    static GLOBAL_MAP: Mutex<TypeMap> = Mutex::new(BTreeMap::new());
    // A thread-local cache avoids lock contention on lookups.
    thread_local!(static LOCAL_CACHE: RefCell<TypeMap> = const { RefCell::new(BTreeMap::new()) });
    if let Ok(Some(value)) = LOCAL_CACHE.try_with(|cache| cache.borrow().get(&key).copied()) {
        return Some(value);
    }
    let lock_global_map = || GLOBAL_MAP.lock().unwrap_or_else(PoisonError::into_inner);
    let existing = lock_global_map().get(&key).copied();
    // `build` runs outside the lock because it may request the value of another type.
    let candidate = existing.or_else(build)?;
    let value = *lock_global_map().entry(key).or_insert(candidate);
    let _ = LOCAL_CACHE.try_with(|cache| cache.borrow_mut().insert(key, value));
    Some(value)
}
