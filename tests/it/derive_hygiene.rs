//! Derive output passes strict lints and is hygienic when user code shadows standard names.
#![deny(warnings, clippy::pedantic, clippy::nursery, unused_qualifications, unused_results, trivial_casts)]

use llm_output::LlmOutput as _;

#[no_implicit_prelude]
#[expect(dead_code, non_camel_case_types, unused_macros, reason = "these exist only to shadow")]
mod shadowed {
    struct Option;
    struct Some;
    struct None;
    struct Ok;
    struct Result;
    struct Default;
    struct Vec;
    struct str;
    struct u64;
    struct f64;
    struct Rules;
    mod core {}
    mod std {}
    macro_rules! vec {
        () => {};
    }
    macro_rules! assert {
        () => {};
    }

    const LIMIT: u8 = 9;

    const fn check_nothing(_: &Outer<Choice>) -> ::core::option::Option<::llm_output::Fault> {
        ::core::option::Option::None
    }

    #[derive(::llm_output::LlmOutput)]
    #[llm(version = 1)]
    pub struct Outer<T> {
        #[llm(range(max = LIMIT), example = 3)]
        pub r#type: u8,
        #[serde(default)]
        #[llm(length(max = 2), each(pattern = "^a"))]
        pub d: ::std::vec::Vec<::std::string::String>,
        #[serde(flatten)]
        pub rules: T,
    }

    #[derive(::llm_output::LlmOutput)]
    #[serde(tag = "kind")]
    pub enum Choice {
        Kind,
        Context { value: Checked },
        None,
    }

    #[derive(::llm_output::LlmOutput)]
    pub struct Checked(
        #[llm(check = |outer: &::core::option::Option<::std::boxed::Box<Outer<Choice>>>| outer.as_deref().and_then(check_nothing))]
        pub ::core::option::Option<::std::boxed::Box<Outer<Choice>>>,
    );
}

macro_rules! define_contract {
    ($field:ident: $ty:ty, $max:expr) => {
        #[derive(llm_output::LlmOutput)]
        struct Generated {
            #[llm(range(max = $max))]
            $field: $ty,
        }
    };
}

define_contract!(level: i8, -1);

#[test]
fn derive_is_hygienic() {
    let reply = r#"{"version":1,"type":9,"d":["a"],"kind":"Context","value":null}"#;
    assert_eq!(shadowed::Outer::<shadowed::Choice>::parse(reply).unwrap().to_json().unwrap(), reply);
    assert!(Generated::parse(r#"{"level": -1}"#).is_ok() && Generated::parse(r#"{"level": 0}"#).is_err());
}

#[test]
fn allows_third_party_attributes() {
    use llm_output::LlmOutput;

    #[derive(LlmOutput, garde::Validate, schemars::JsonSchema)]
    struct Review {
        #[garde(range(min = 1, max = 5))]
        #[llm(range(min = 1, max = 5))]
        stars: u8,
        #[garde(skip)]
        #[schemars(title = "Text", extend("x-order" = 2))]
        text: String,
    }
    assert!(Review::parse(r#"{"stars": 99, "text": ""}"#).is_err());
}

#[test]
fn crate_attribute_sets_the_library_path() {
    mod framework {
        pub use llm_output as output;
    }
    #[derive(Debug, framework::output::LlmOutput)]
    #[llm(crate = "framework::output")]
    struct Rating {
        #[llm(range(max = 5))]
        stars: u8,
    }
    assert_eq!(<Rating as framework::output::LlmOutput>::parse(r#"{"stars": 4}"#).unwrap().stars, 4);
}

#[test]
fn supertraits_leave_common_method_names_to_other_traits() {
    trait Inspect {
        fn validate(&self) -> bool {
            true
        }
        fn describe() -> &'static str {
            "inspected"
        }
    }
    impl<T> Inspect for Vec<T> {}
    fn inspect<T: ::llm_output::LlmOutput + Inspect>(value: &T) -> (bool, &'static str) {
        (value.validate(), T::describe())
    }
    assert_eq!(inspect(&vec![1u8]), (true, "inspected"));
}

#[test]
fn self_resolves_to_raw_identifier_type() {
    #[expect(non_camel_case_types, reason = "the name must be a keyword")]
    #[derive(llm_output::LlmOutput)]
    struct r#match {
        #[llm(range(max = Self::MAX_SCORE))]
        score: u8,
    }
    impl r#match {
        const MAX_SCORE: u8 = 5;
    }
    assert_eq!(r#match::parse(r#"{"score": 5}"#).unwrap().score, 5);
    assert!(r#match::parse(r#"{"score": 6}"#).is_err());
}
