//! Lenient mode: the malformed replies that it accepts, and the ambiguous ones that it rejects.

use llm_output::{Category, Finish, LlmOutput, RepairRule};
use llm_output_examples::{Article, Digest, Intent, Weather};

use crate::support::types::{Open, Tag};

const OSLO: &str = r#"{"city": "Oslo", "unit": "celsius"}"#;
const BERGEN: &str = r#"{"city": "Bergen", "unit": "celsius"}"#;

fn parse_city(reply: &str) -> Option<String> {
    Weather::contract()
        .lenient()
        .parse(&reply.replace("OSLO", OSLO).replace("BERGEN", BERGEN))
        .ok()
        .map(|accepted| accepted.value.city)
}

#[test]
fn extracts_unambiguous_value() {
    for reply in [
        "Answer: `OSLO`",
        "### 结果：OSLO",
        "<THINK>BERGEN</think>OSLO\n<reasoning/>",
        "```thinking\nBERGEN\n```\nOSLO",
        "OSLO\n\"Oslo\" is the capital.",
        "**Result:** OSLO",
        "结果：OSLO。",
        "```json OSLO```",
        "<tool_call>OSLO</tool_call><|im_end|>",
        "[TOOL_CALLS]OSLO",
        "See [the docs](https://x.y) [1].\nOSLO\nNote: \"celsius\" was asked for.",
        "OSLO\nAgain, that is {\"unit\": \"celsius\", \"city\": \"Oslo\"}.",
        "<thinking>\nBERGEN\n</thinking>\nOSLO",
        "BERGEN\nno, {\"city\": wait\n</think>OSLO",
        "{\"type\": \"object\", \"properties\": {\"city\": {\"type\": \"string\"}}}\nOSLO",
        "Here:\n{\"Weather\": OSLO}",
        "Here:\n[OSLO]",
        "｛＂city＂：＂Oslo＂，unit：Celsius，｝",
    ] {
        assert_eq!(parse_city(reply).as_deref(), Some("Oslo"), "{reply}");
    }
}

#[test]
fn rejects_ambiguous_replies() {
    for reply in [
        "Maybe OSLO will do",
        "# Result: BERGEN\nOSLO",
        "{\"city\": \"the \"#1\" city\",\n\"unit\": \"celsius\"}",
        "{\"unit\": \"celsius\", \"city\": \"use {\"} here\"}",
        "OSLO\ncountry: \"NO\"}",
        "Example:\n```json\nOSLO\n```",
        "I cannot tell, for example:\nOSLO",
        "<example>\n<json>OSLO</json>\n</example>",
        "{error: cannot determine, maybe: OSLO}",
        "◁think▷\nOSLO\n◁/think▷ I cannot",
        "```thinking\nOSLO\n```",
        "OSLO\nor perhaps BERGEN",
        "OSLO\nCorrection:\n{\"city\": \"Ber",
        "OSLO\nCorrection:\n{\"city\": Bergen oops}",
        "OSLO, \"wind\": true}",
        "OSLO\n\"unit\": \"fahrenheit\"",
        "OSLO,",
        "[OSLO, BERGEN]",
        "[OSLO,",
        "[OSLO, ...]",
        "<thinking>\nOSLO\n</thinking>\nI cannot tell.",
        "<reasoning>\nOSLO",
        "OSLO\n</think>",
        "<example>\nOSLO\n</example>",
        "Example:\nOSLO",
        "\"error\": OSLO",
        "{\"example\": OSLO}",
        "{\"data\": OSLO, \"ok\": false}",
        "{\"error\": oops oops\nOSLO}",
        "{\"city\": Oslo, \"unit\": \"celsius\"}",
        "{\"city\": \"Oslo\", \"unit\": \"celsius or so\"}",
        "{\"city\": \"Os\"\"unit\": \"celsius\"}",
        "{\"city\": 1.50, \"unit\": \"celsius\"}",
        "{\"city\": \"C:\\_old\", \"unit\": \"celsius\"}",
        "{“city”: “Oslo\", \"x\": \"y”, “unit”: “celsius”}",
        "{\"city\": \"Oslo\", \"City\": \"Bergen\", \"unit\": \"celsius\"}",
    ] {
        assert_eq!(parse_city(reply), None, "{reply}");
    }
    for suffix in [
        r#"["a" "b"], "score": 1}"#,
        "[\"a\", // ... more\n], \"score\": 1}",
        "[], \"score\": 7//10\n}",
        r#"[], "score": "7%"}"#,
        r#"[], "score": "1.000"}"#,
        r#"[], "score": "007"}"#,
    ] {
        assert!(
            Article::contract().lenient().parse(&format!(r#"{{"title": "t", "tags": {suffix}"#)).is_err(),
            "{suffix}"
        );
    }
}

#[test]
fn extracts_root_array_among_citations() {
    assert_eq!(Vec::<u8>::contract().lenient().parse("As [1] says:\n[2, 3,]\nSee [4].").unwrap().value, [2, 3]);
    assert_eq!(Vec::<Tag>::contract().lenient().parse("Tags:\n{\"data\": [{label: 'a'}]}").unwrap().value.len(), 1);
    assert!(Vec::<u8>::contract().lenient().parse("[1, 2]\nor\n[3]").is_err());
}

#[test]
fn inserts_last_brace_only_when_complete() {
    let unclosed = r#"{"intent": "other", "order_id": null, "count": 1, "confidence": 0.5"#;
    let parse = |reply: &str, finish| Intent::contract().lenient().parse_with(reply, &finish);
    assert_eq!(parse(&format!("{unclosed}\n"), Finish::Stop).unwrap().repairs[0].rule, RepairRule::LastBrace);
    assert!(parse(&format!("Here:\n```json\n{unclosed}\n```"), Finish::Stop).is_ok());
    for (reply, finish) in [
        (format!("{unclosed}\n"), Finish::Unknown),
        (format!("{unclosed}\n"), Finish::Length),
        (unclosed.to_owned(), Finish::Stop),
        (format!("{unclosed},\n"), Finish::Stop),
        (format!("{}\n", unclosed.replace(r#""order_id": null,"#, "")), Finish::Stop),
    ] {
        assert_eq!(parse(&reply, finish).unwrap_err().category(), Category::TruncatedResponse, "{reply}");
    }
    let finish = Finish::Stop;
    assert!(
        Digest::contract()
            .lenient()
            .parse_with(r#"{"version": 1, "summary": "s", "confidence": 1, "items": [] "#, &finish)
            .is_ok()
    );
    assert!(
        Digest::contract()
            .lenient()
            .parse_with(r#"{"version": 1, "summary": "s", "confidence": 1, "items": [ "#, &finish)
            .is_err()
    );
    assert!(Open::contract().lenient().parse_with(r#"{"id": 1, "x": 1, "y": 1, "a": true "#, &finish).is_err());
}

#[test]
fn enum_matching_preserves_significant_separators() {
    #[derive(LlmOutput)]
    struct Grade(#[llm(enum("A", "12", "on hold"))] String);

    let parse =
        |text: &str| Grade::contract().lenient().parse(&format!("\"{text}\"")).ok().map(|accepted| accepted.value.0);
    assert_eq!([parse("A-"), parse("1-2"), parse("-12"), parse("ON_HOLD")], [None, None, None, Some("on hold".into())]);
}

#[test]
fn unquoted_items_are_not_comments() {
    let parse_tags = |tags: &str| {
        let reply = format!("{{\"title\": \"t\", #note\n\"score\": 1, \"tags\": {tags}}}");
        Article::contract().lenient().parse(&reply).ok().map(|accepted| accepted.value.tags)
    };
    for tags in [
        "[\n#rust,\n#ai\n]",
        "[#rust, #ai\n]",
        "[\"a\", #ai\n]",
        "[\n# rust\n# ai\n]",
        "[\n\"a\",\n# 人工智能，\n]",
        "[\n//cdn.example.com/a\n]",
    ] {
        assert_eq!(parse_tags(tags), None, "{tags}");
    }
    for tags in ["[\"a\", # the main tag\n]", "[\n# from the title\n\"a\" //main\n]"] {
        assert_eq!(parse_tags(tags), Some(vec!["a".to_owned()]), "{tags}");
    }
}

#[test]
fn parses_only_unambiguous_python_syntax() {
    #[derive(Debug, PartialEq, LlmOutput)]
    enum Level {
        None,
        Low,
    }
    fn parse<T: LlmOutput<Context = llm_output::Ready>>(reply: &str) -> Option<T> {
        T::contract().lenient().allow(RepairRule::EmptyAsNone).parse(reply).ok().map(|accepted| accepted.value)
    }
    assert_eq!(parse("[(1, 2), (3,), (), (4, 5.,)]"), Some(vec![vec![1u8, 2], vec![3], vec![], vec![4, 5]]));
    for reply in ["[(1)]", "[(1, 2]]", "[[1, 2)]", "[(1 2)]", "[(1,"] {
        assert_eq!(parse::<Vec<Vec<u8>>>(reply), None, "{reply}");
    }
    let strings = parse(r#"["""a "b" c""", '''it's''', "", NULL]"#);
    assert_eq!(strings, Some(vec![Some(r#"a "b" c"#.to_owned()), Some("it's".into()), None, None]));
    assert_eq!(parse::<Vec<String>>(r#"[""", "b", """]"#), None);
    assert_eq!(parse("[TRUE, FALSE]"), Some(vec![true, false]));
    assert_eq!(parse::<Vec<Option<Level>>>("[None]"), None);
    assert_eq!(parse("[NULL, null, Low]"), Some(vec![None, None, Some(Level::Low)]));
}

#[test]
fn skips_reasoning_channels() {
    for reasoning in [
        "<|channel>thought\nBERGEN\n<channel|>",
        "BERGEN\n<channel|>",
        "<|channel|>analysis<|message|>\nBERGEN<|end|><|start|>assistant<|channel|>final<|message|>",
        "<|channel|>notes<|message|>BERGEN<|end|>\nBERGEN\n<|channel|>final<|message|>",
        "BERGEN<|end|><|start|>assistant<|channel|>final<|message|>",
        "<|begin_of_thought|>\nBERGEN\n<|end_of_thought|>",
        "<|START_THINKING|>BERGEN<|END_THINKING|>",
    ] {
        assert_eq!(parse_city(&format!("{reasoning}OSLO")).as_deref(), Some("Oslo"), "{reasoning}");
        assert_eq!(parse_city(&format!("{reasoning}Good morning.")), None, "{reasoning}");
    }
    assert_eq!(
        [parse_city("<|channel>thought\nOSLO"), parse_city("<|channel|>analysis<|message|>OSLO<|end|>")],
        [None, None]
    );
}

#[test]
fn rejects_value_with_disclaimer() {
    for reply in [
        "I’m unable to determine the city.\nOSLO",
        "I can’t help with that.\n```json\nOSLO\n```",
        "You didn't mention a city. The format is:\nOSLO",
        "No city was given, so:\nOSLO",
        "Please tell me the city first.\nOSLO",
        "Which city do you mean?\nOSLO",
        "If you had asked about Oslo, I would return:\nOSLO",
        "### Sample output\nOSLO",
        "**Bad:** OSLO",
        "Option 2:\nOSLO",
        "Expected format:\n```json\nOSLO\n```",
        "Thinking Process:\nOSLO",
        "Input: OSLO",
        "Sorry, I cannot answer. Here is the corrected JSON:\nOSLO",
        "OSLO\nThis is only a placeholder.",
        "OSLO\nWait, that is the wrong city.",
        "OSLO\n(Replace the city with your own.)",
        "抱歉，我无法确定城市。回复格式如下：\nOSLO",
        "您没有提供城市。\nOSLO",
        "示例 1：\nOSLO",
        "错误写法：OSLO",
        "格式：OSLO",
        "OSLO\n以上仅供参考。",
        "OSLO\n这个不对，我再想想。",
    ] {
        assert_eq!(parse_city(reply), None, "{reply}");
    }
    for reply in [
        "Sure! Here is the answer in the requested format:\nOSLO\nLet me know if you need anything else.",
        "Sorry for the mistake. Here is the corrected JSON:\nOSLO",
        "Based on the input, the result is:\nOSLO",
        "From weather.example.com:\nOSLO",
        "<think>I cannot be sure, maybe BERGEN</think>Final answer: OSLO",
        "好的，根据您提供的信息，结果如下：\nOSLO\n如有其他问题，欢迎继续提问。",
        "抱歉，以下是更正后的结果：\nOSLO",
    ] {
        assert_eq!(parse_city(reply).as_deref(), Some("Oslo"), "{reply}");
    }
}

#[test]
fn checkboxes_footnotes_and_labelled_lists_are_not_root_arrays() {
    let parse = |reply: &str| Vec::<String>::contract().lenient().parse(reply).ok().map(|accepted| accepted.value);
    for reply in [
        "[ ] Buy milk",
        "To do:\n- [ ] Buy milk\n- [ ] Call Anna",
        "The tags are rust and ai.\nWarnings: []",
        "The tags are rust and ai.\nFollow-ups:\n[]",
        "Errors: [\"timeout\"]",
        "Rust is a language.\n[1] https://a.io/rust",
        "[1]: https://a.io/rust",
        "Rust is a language.\n[1]",
        "Sources: [1, 2]",
        "[0, 1] is the interval.",
        "警告：[]",
        "参考文献：\n[1] 张三",
    ] {
        assert_eq!(parse(reply), None, "{reply}");
    }
    for reply in
        ["Result: []", "Done.\n```json\n[]\n```", "<answer>[]</answer>", "结果：[]", "[]\nThe text has no tags."]
    {
        assert_eq!(parse(reply), Some(Vec::new()), "{reply}");
    }
    assert_eq!([parse("Here are the ids:\n[7]"), parse("Tags: [\"7\"]")], [(); 2].map(|()| Some(vec!["7".to_owned()])));
}

#[test]
fn unwraps_bullets_escaped_json_and_tool_calls() {
    let escape = |json: &str| json.replace('"', "\\\"");
    for reply in [
        "Result:\n1. OSLO".to_owned(),
        "• OSLO".into(),
        "{}OSLO".into(),
        r#"<tool_call>{"parameters": OSLO, "name": "weather"}</tool_call>"#.into(),
        format!("Result:\n```json\n{}\n```", escape(OSLO)),
    ] {
        assert_eq!(parse_city(&reply).as_deref(), Some("Oslo"), "{reply}");
    }
    for reply in [
        "- OSLO\n- BERGEN".to_owned(),
        "Error:\n- OSLO".into(),
        r#"{"name": "delete_city", "arguments": OSLO}"#.into(),
        r#"{"name": "Weather", "arguments": OSLO, "error": true}"#.into(),
        r#"{"name": "Weather", "data": OSLO}"#.into(),
        r#"{"parameters": OSLO}"#.into(),
        format!("OSLO\n{}", escape(BERGEN)),
        format!("{}\nOSLO", escape(BERGEN)),
        escape(OSLO).replace('}', ""),
    ] {
        assert_eq!(parse_city(&reply), None, "{reply}");
    }
    assert_eq!(parse_city(r#"{\"city\": \"a\\\"}\", \"unit\": \"celsius\"}"#).as_deref(), Some("a\"}"));
}

#[test]
fn negations_questions_and_comments_cast_doubt() {
    let json = r#"{"city":"Paris","unit":"celsius"}"#;
    let parse = |reply: String| llm_output_examples::Weather::contract().lenient().parse(&reply).is_ok();
    let doubts = "No city was found in the text. JSON:|There is no city in your message.|Which city are you asking about?|\
        If the city were Paris, the output is:|I cant help with that.|The format is:|Use this format:|Previous answer:|\
        Bad output:|Expected JSON:|Counterexample:|这个问题我回答不了。|文本中没有城市信息。|参考格式：|例：";
    for before in doubts.split('|') {
        assert!(!parse(format!("{before}\n{json}")), "{before}");
    }
    for after in ["Correction: the city is Porto.", "Oops, I meant Porto.", "更正：应为北京。"] {
        assert!(!parse(format!("{json}\n{after}")), "{after}");
    }
    assert!(!parse(json.replace('{', "{\n// placeholder: no city was given\n")));
    assert!(parse(format!("No problem! Here it is in JSON format:\n{json}\nAnything else? If so, ask.")));

    let parse_list = |reply: &str| Vec::<serde_json::Value>::contract().lenient().parse(reply).is_ok();
    let lists =
        ["Here is the list:\n- [ ]\n- Buy milk", "The answer is 42.\n[1]\nhttps://a", "It is 42. Cited:\n[1, 2]"];
    for reply in lists.into_iter().chain(["[\n\"a\",\n# rust\n]", "[\n//server/share\n]"]) {
        assert!(!parse_list(reply), "{reply}");
    }
    assert!(parse_list("The ids are:\n[7]") && parse_list("The tags are:\n[]"));
}
