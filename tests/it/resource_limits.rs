//! Replies that could cause superlinear time or memory use.

use std::cell::Cell;
use std::collections::BTreeMap;

use llm_output::{Category, LlmOutput};

use crate::support::format_issues;

thread_local!(static DECODE_COUNT: Cell<usize> = const { Cell::new(0) });

#[derive(Debug, LlmOutput)]
#[serde(from = "u8")]
struct Counted(u8);

impl From<u8> for Counted {
    fn from(value: u8) -> Self {
        DECODE_COUNT.set(DECODE_COUNT.get() + 1);
        Self(value)
    }
}

const ITEM_COUNT: usize = 50_000;

#[test]
fn recursive_untagged_enum_decodes_in_linear_time() {
    #[derive(Debug, LlmOutput)]
    #[serde(untagged)]
    enum Nested {
        Text(String),
        Item(Counted),
        List(Vec<Nested>),
    }
    for contract in [Nested::contract(), Nested::contract().lenient()] {
        for last_item in ["1", "true"] {
            let reply = format!("{}{}{last_item}{}", "[".repeat(60), "100,".repeat(ITEM_COUNT), "]".repeat(60));
            let issues = contract.parse(&reply).err().map(|rejection| format_issues(&rejection));
            assert_eq!(issues, (last_item == "true").then(|| vec![format!("{}[{ITEM_COUNT}] type", "[0]".repeat(59))]));
            let decode_count = DECODE_COUNT.take();
            assert!((ITEM_COUNT..=8 * ITEM_COUNT).contains(&decode_count), "{decode_count}");
        }
    }
}

#[test]
fn shared_recursive_field_hits_work_limit() {
    #[derive(Debug, LlmOutput)]
    #[serde(untagged)]
    enum Chain {
        Left { next: Box<Chain>, left: u8 },
        Right { next: Box<Chain>, right: u8 },
        End(Vec<Counted>),
    }
    let make_reply = |depth: usize| {
        format!("{}[{}1]{}", r#"{"next":"#.repeat(depth), "100,".repeat(ITEM_COUNT), r#","right":1}"#.repeat(depth))
    };
    assert_eq!(Chain::parse(&make_reply(60)).unwrap_err().category(), Category::TooLarge);
    assert!(DECODE_COUNT.take() < 16 * ITEM_COUNT);
    assert!(Chain::parse(&make_reply(5)).is_ok());
}

#[test]
fn wide_type_hits_memory_limit() {
    #[derive(Debug, Default, LlmOutput)]
    struct Wide {
        fields: Option<[String; 21]>,
    }

    #[derive(Debug, Default, LlmOutput)]
    #[serde(default)]
    struct Defaulted {
        a: bool,
        b: bool,
        c: bool,
    }

    fn get_category<T: LlmOutput<Context = llm_output::Ready>>(reply: &str) -> Option<Category> {
        T::contract().parse(reply).err().map(|rejection| rejection.category())
    }
    let make_list = |count: usize| format!("[{}{{}}]", "{},".repeat(count));
    let large_list = make_list(2_700_000);
    let large_map = format!("{{{}}}", (0..600_000).map(|key| format!(r#""{key}":{{}}"#)).collect::<Vec<_>>().join(","));
    assert_eq!(get_category::<Vec<Wide>>(&make_list(100_000)), None);
    assert_eq!(get_category::<Vec<Wide>>(&large_list), Some(Category::TooLarge));
    assert_eq!(get_category::<Vec<Box<Wide>>>(&large_list), Some(Category::TooLarge));
    assert_eq!(get_category::<Vec<Defaulted>>(&large_list), Some(Category::TooLarge));
    assert_eq!(get_category::<BTreeMap<String, Wide>>(&large_map), Some(Category::TooLarge));
}
