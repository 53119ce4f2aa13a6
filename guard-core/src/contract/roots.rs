//! The standard types that can be the root of a contract.

use super::typed::LlmOutput;
use crate::codec::Describe;
use crate::codec::kind::MapKeyKind;
use crate::dynamic::FromSerde;
use crate::impls::Maybe;

macro_rules! impl_root_types {
    ($([$($generics:tt)*] $ty:ty = $name:expr, $version:expr;)*) => {$(
        impl<$($generics)*> LlmOutput for $ty {
            const NAME: &'static str = $name;
            const VERSION: Option<u64> = $version;
        }
    )*};
}

impl_root_types! {
    [T: Describe] Vec<T> = "List", None;
    [T: Describe + Ord] std::collections::BTreeSet<T> = "Set", None;
    [T: Describe + Eq + std::hash::Hash, S: std::hash::BuildHasher + Default + 'static] std::collections::HashSet<T, S> = "Set", None;
    [K: Describe<Kind: MapKeyKind> + Ord, V: Describe] std::collections::BTreeMap<K, V> = "Map", None;
    [K: Describe<Kind: MapKeyKind> + Eq + std::hash::Hash, V: Describe, S: std::hash::BuildHasher + Default + 'static] std::collections::HashMap<K, V, S> = "Map", None;
    [T: LlmOutput] Option<T> = T::NAME, T::VERSION;
    [T: LlmOutput] Box<T> = T::NAME, T::VERSION;
    [T: Describe] Maybe<T> = "Answer", None;
    [] serde_json::Value = "Value", None;
}

#[cfg(feature = "indexmap")]
impl_root_types! {
    [T: Describe + Eq + std::hash::Hash, S: std::hash::BuildHasher + Default + 'static] indexmap::IndexSet<T, S> = "Set", None;
    [K: Describe<Kind: MapKeyKind> + Eq + std::hash::Hash, V: Describe, S: std::hash::BuildHasher + Default + 'static] indexmap::IndexMap<K, V, S> = "Map", None;
}

impl<T: serde::de::DeserializeOwned + schemars::JsonSchema + 'static> LlmOutput for FromSerde<T> {
    const NAME: &'static str = "Answer";

    fn get_schema_name() -> std::borrow::Cow<'static, str> {
        T::schema_name()
    }
}
