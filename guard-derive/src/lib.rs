//! The derive macro of `llm-output`. Depend on that crate, which re-exports it.
//!
//! Stages: `attr` parses `#[llm(..)]`, `model` combines it with serde's attributes, `validate` reports
//! invalid attributes, and `emit` generates impls that delegate to the library.

mod attr;
mod emit;
mod literal;
mod model;
mod pattern;
mod predicates;
mod third_party;
mod validate;

use proc_macro::TokenStream;
use serde_derive_internals::{Ctxt, replace_receiver};
use syn::{DeriveInput, parse_macro_input};

/// Derives the schema, the prompt, the decoder and the rules of a type. The attributes are listed in
/// the documentation of the `llm_output` crate.
#[proc_macro_derive(LlmOutput, attributes(llm, serde))]
pub fn derive_llm_output(input: TokenStream) -> TokenStream {
    let mut input = parse_macro_input!(input as DeriveInput);
    replace_receiver(&mut input);
    attr::replace_self_type(&mut input);
    let errors = Ctxt::new();
    let model = model::Input::from_syn(&errors, &input).inspect(|model| validate::validate_input(&errors, model));
    match (errors.check(), model) {
        (Ok(()), Some(model)) => emit::expand(&model),
        (errors, _) => emit::expand_fallback(&input, errors.err()),
    }
    .into()
}
