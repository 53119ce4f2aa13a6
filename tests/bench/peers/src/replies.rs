//! Generates replies from fixed seeds, with the whitespace that models typically emit.

use fastrand::Rng;
use serde_json::json;

const ENGLISH: [&str; 12] =
    ["review", "the", "budget", "before", "Friday", "and", "send", "a", "draft", "to", "every", "supplier"];
const CHINESE: [&str; 8] = ["请在", "周五", "之前", "审核", "预算，", "并把", "草稿", "发给供应商"];

fn make_words(rng: &mut Rng, is_chinese: bool, count: usize) -> String {
    let (pool, separator): (&[&str], _) = if is_chinese { (&CHINESE, "") } else { (&ENGLISH, " ") };
    (0..count).map(|_| pool[rng.usize(..pool.len())]).collect::<Vec<_>>().join(separator)
}

fn make_list(count: usize, mut make_item: impl FnMut(&mut Rng) -> String) -> String {
    let mut rng = Rng::with_seed(count as u64);
    format!("[{}]", (0..count).map(|_| make_item(&mut rng)).collect::<Vec<_>>().join(", "))
}

pub fn make_digest(item_count: usize, is_chinese: bool) -> String {
    let summary = make_words(&mut Rng::with_seed(1), is_chinese, if item_count > 2 { 40 } else { 6 });
    let items = make_list(item_count, |rng| {
        format!(
            r#"{{"title": "{}", "priority": "{}"}}"#,
            make_words(rng, is_chinese, 7),
            ["low", "medium", "high"][rng.usize(..3)]
        )
    });
    format!(r#"{{"version": 1, "summary": "{summary}", "items": {items}, "confidence": 0.85}}"#)
}

pub fn indent_reply(reply: &str) -> String {
    reply
        .replace("{\"title", "\n    {\n      \"title")
        .replace(" \"priority", "\n      \"priority")
        .replace("\"}", "\"\n    }")
}

pub fn escape_non_ascii(reply: &str) -> String {
    reply
        .encode_utf16()
        .map(
            |code_unit| {
                if code_unit < 128 { char::from(code_unit as u8).to_string() } else { format!("\\u{code_unit:04x}") }
            },
        )
        .collect()
}

pub fn make_listings(count: usize, shuffled: bool, optional_probability: f64) -> String {
    make_list(count, |rng| {
        let required = format!(
            r#""id": {}|"street": "{}"|"city": "Tallinn"|"country": "EE"|"latitude": {:.5}|"longitude": {:.5}|"bedrooms": {}|"bathrooms": 1|"floor": {}|"area_square_metres": {:.1}|"monthly_rent": {}|"deposit": 1500|"furnished": {}|"pets_allowed": {}|"has_lift": true|"urgency": "low""#,
            rng.u32(..),
            make_words(rng, false, 3),
            rng.f64() * 90.0,
            rng.f64() * -180.0,
            rng.u8(..6),
            rng.i8(-1..30),
            rng.f64() * 200.0,
            rng.u16(300..),
            rng.bool(),
            rng.bool(),
        );
        let optional = r#""year_built": 1987|"energy_rating": "B"|"parking_spaces": null|"agent_name": "Mara Quill"|"garden_area": 12.5|"minimum_stay_in_months": 6|"balcony": false|"remarks": null"#;
        let mut members: Vec<_> =
            required.split('|').chain(optional.split('|').filter(|_| rng.f64() < optional_probability)).collect();
        if shuffled {
            rng.shuffle(&mut members);
        }
        format!("{{{}}}", members.join(", "))
    })
}

pub fn make_source_file(line_count: usize) -> String {
    let (mut rng, pool) = (
        Rng::with_seed(2),
        [
            "fn main() {",
            "\tlet name = \"world\";",
            "\tprintln!(\"hello {name}\\n\");",
            "}",
            "",
            "\t// reads C:\\logs and prints each of its lines",
        ],
    );
    let content = (0..line_count).map(|_| pool[rng.usize(..pool.len())]).collect::<Vec<_>>().join("\n");
    format!(r#"{{"path": "src/main.rs", "content": {}}}"#, json!(content))
}

pub fn make_series(count: usize, decimals: usize) -> String {
    format!(
        r#"{{"name": "signal", "values": {}}}"#,
        make_list(count, |rng| format!("{:.decimals$}", rng.f64() * 2.0 - 1.0))
    )
}

pub fn make_actions(count: usize, tag_last: bool) -> String {
    make_list(count, |rng| {
        let (tag, fields) = match rng.u8(..5) {
            0 => return r#"{"type": "wait"}"#.into(),
            1 | 2 => ("click", format!(r#""x": {}, "y": {}"#, rng.u16(..4000), rng.u16(..2000))),
            _ => ("write", format!(r#""text": "{}", "submit": {}"#, make_words(rng, false, 5), rng.bool())),
        };
        if tag_last { format!(r#"{{{fields}, "type": "{tag}"}}"#) } else { format!(r#"{{"type": "{tag}", {fields}}}"#) }
    })
}

pub fn make_stock(count: usize) -> String {
    let entries = make_list(count, |rng| format!(r#""sku-{:012x}": {}"#, rng.u64(..1 << 48), rng.u16(..)));
    format!(r#"{{"counts": {{{}}}}}"#, &entries[1..entries.len() - 1])
}

pub fn make_tree(depth: usize, child_count: usize) -> String {
    let children = if depth == 0 { "[]".into() } else { make_list(child_count, |_| make_tree(depth - 1, child_count)) };
    format!(r#"{{"label": "level {depth}", "children": {children}}}"#)
}

pub fn make_contacts(count: usize) -> String {
    make_list(count, |rng| {
        let (user, code, host) = (rng.u32(..), rng.u32(1000..999_999), rng.u8(..));
        format!(
            r#"{{"email": "user.{user}@mail.example.com", "code": "KB-{code}", "site": "https://example.com/people/{user}?tab=1", "host": "10.1.2.{host}"}}"#
        )
    })
}
