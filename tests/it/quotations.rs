//! Token boundaries of `quoted_from`.

use llm_output::{Code, LlmOutput};
use proptest::collection::vec;
use proptest::sample::select;
use rust_decimal::Decimal;
use serde_json::json;

use crate::support::property::check_property;

#[derive(Debug, LlmOutput)]
#[llm(context = String)]
struct Quote {
    #[llm(quoted_from = ctx)]
    text: Option<String>,
    #[llm(quoted_from = ctx)]
    integer: Option<i64>,
    #[llm(quoted_from = ctx)]
    float: Option<f64>,
    #[llm(quoted_from = ctx)]
    decimal: Option<Decimal>,
}

fn is_quoted(source: &str, field: &str, json: &str) -> bool {
    let result = Quote::contract().context(&source.to_owned()).parse(&format!(r#"{{"{field}": {json}}}"#));
    result.inspect_err(|rejection| assert_eq!(rejection.issues()[0].code, Code::NotQuoted)).is_ok()
}

/// Each row is `(source, accepted, rejected)`. The last two are lists of values separated by `|`.
fn assert_rows(rows: &[(&str, &str, &str)], is_quoted: impl Fn(&str, &str) -> bool) {
    let mut mismatches = Vec::new();
    for (source, accepted, rejected) in rows {
        for (values, expected) in [(accepted, true), (rejected, false)] {
            for source in [source.to_string(), format!("See {source}, thanks."), format!("备注：{source}。")] {
                let mismatched = values.split_terminator('|').filter(|value| is_quoted(&source, value) != expected);
                mismatches.extend(mismatched.map(|value| format!("{value} in {source:?}: expected {expected}")));
            }
        }
    }
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

#[test]
fn numbers_match_whole_number_tokens_by_value() {
    let rows = [
        ("-5", "-5", "5"),
        ("−5 °C", "-5", "5"),
        ("-$5", "-5", "5"),
        ("气温-5度", "-5", "5"),
        ("零下5度", "-5", "5"),
        ("+5", "5", "-5"),
        (".5", "0.5", "5"),
        ("-.5", "-0.5", "5|0.5"),
        ("pages 3-5", "3|5", "-5"),
        ("pages 3–5", "3|5", "-5"),
        ("3月-5月", "3|5", "-5"),
        ("5kg-10kg", "5|10", "-10"),
        ("3%-5%", "3|5", "-5"),
        ("1,500", "1500", "1|500|1.5"),
        ("1 500", "1500", "1|500"),
        ("1\u{202f}500", "1500", "1|500"),
        ("1'500", "1500", "1|500"),
        ("1，500", "1500", "1|500"),
        ("1,50,000", "150000", "1|50|50000"),
        ("$1,234,567.80", "1234567.8", "1234567|80|567.8"),
        ("1.234,56 €", "1234.56", "1.234|56"),
        ("12,50 €", "12.5", "12|50"),
        ("12.50", "12.5|12.50", "12|50"),
        ("12.00", "12", "0"),
        ("12.000", "", "12|12000"),
        ("1,000", "1000", "1|0"),
        ("1e-3", "0.001", "1|3|-3"),
        ("3万", "30000", "3"),
        ("3.5 亿", "350000000", "3.5"),
        ("3万5千", "", "3|5|30000|5000"),
        ("30多万", "", "30|300000"),
        ("3-5万", "30000|50000", "3|5"),
        ("3 million", "3000000", "3"),
        ("$5m or 7k", "5000000|7000", "5|7"),
        ("5千克", "5", "5000"),
        ("5kg", "5", ""),
        ("220V, 8GB, 3rd, 60km/h", "220|8|3|60", ""),
        ("USD500", "500", ""),
        ("34-year-old", "34", ""),
        ("No.12345", "12345", "0.12345|1234"),
        ("#12345", "12345", ""),
        ("12345,2026-03-01", "12345", "2026|3|-3|1"),
        ("1,2,3", "1|2|3", "1.2|123"),
        ("数量3，5天后", "3|5", "3.5"),
        ("2026年03月1日", "2026|3|1", ""),
        ("１２３４", "1234", "12"),
        ("K-204 500 units", "500", "204|-204|204500"),
        ("555-1234", "", "555|1234"),
        ("10:30", "", "10|30"),
        ("1/2", "", "1|2"),
        ("v1.2.3 A4 221B 3f2a", "", "1.2|2|3|4|221"),
        ("192.168.1.5", "", "192.168|5|1.5"),
        ("0017", "", "17"),
        ("1½", "", "1"),
        ("气温-5到-3度", "-5|-3", "3|5"),
        ("-5--3", "-5|-3", "3|5"),
        ("3公斤-5公斤", "3|5", "-5"),
        ("3€-5€", "3|5", "-5"),
        ("1月气温-5度", "-5", "5"),
        ("订单号-12345", "12345", "-12345"),
        ("-USD5", "-5", "5"),
        ("1234abcd 12345ab 7f", "", "1234|12345|7"),
        ("Inv.2024 ord.12345", "", "2024|12345"),
        ("Bob,34,180", "", "34180"),
        ("年龄25，175cm", "", "25175"),
        ("3 千元", "3000", "3"),
        ("3兆", "", "3"),
        ("3点5", "", "3|5"),
        ("$3 k", "3000", "3"),
        ("1\u{3000}500", "1500", "500"),
        ("rated 4/5 and 85/100", "4|85", "5|100"),
    ];
    for field in ["float", "decimal"] {
        assert_rows(&rows, |source, value| is_quoted(source, field, value));
    }
    assert_rows(&rows, |source, value| is_quoted(source, if value.contains('.') { "float" } else { "integer" }, value));
}

#[test]
fn strings_match_whole_words_and_identifiers() {
    let rows = [
        ("anna-smith@example.com", "anna-smith@example.com", "smith@example.com|anna|example.com|anna-smith@example"),
        ("john.123@example.com", "john.123@example.com", "123@example.com|john"),
        ("ORD-AB-XY12", "ORD-AB-XY12", "ORD-AB|ORD|XY12|AB-XY12|ORD-"),
        ("INV/2024/0017", "INV/2024/0017", "INV/2024|0017|INV"),
        ("INV.2024.0017", "INV.2024.0017", "INV|2024.0017"),
        ("Việt Nam", "Việt|Việt Nam", "Vi|t Nam"),
        ("Vie\u{323}\u{302}t", "Vie\u{323}\u{302}t", "Vie|t"),
        ("Москва", "Москва", "Моск"),
        ("１２３４", "１２３４", "１２|３４"),
        ("-5 or 1 500 or 3万", "-5|1 500|3万", "5|500|3"),
        ("pages 3-5", "3-5|3|5", "-5"),
        ("5kg", "5|kg|5kg", "k"),
        ("No.12345", "12345|No.12345", ".12345"),
        ("12345,2026-03-01", "12345|2026-03-01", "2026-03"),
        ("Acme Trading\r\n  Limited", "Acme Trading Limited|Trading\nLimited", "Acme TradingLimited"),
        ("Oslo-based", "Oslo", ""),
        ("Jean-Pierre O'Brien's", "Jean-Pierre|O'Brien", "Jean|Pierre|Brien"),
        ("Oslo/Bergen/Tromsø", "Oslo|Bergen|Tromsø", "Berg"),
        ("ORD-abc-def INV/ABC feature/login", "INV/ABC", "ORD|INV|feature"),
        ("ORD-AB–XY12 ORD-AB--XY12 ORD-AB#12", "ORD-AB#12", "ORD-AB"),
        ("anna--smith@example.com anna%smith@example.com", "anna%smith@example.com", "smith@example.com"),
        ("PO-12345,100 units", "PO-12345", ""),
        ("AT&T uses C++", "AT&T|C++", "AT|C"),
        ("https://a.io/b?c=1", "https://a.io/b?c=1|a.io/b?c=1", "https://a.io/b|https://a.io|1"),
        ("订单K-204已发给王芳", "K-204|王芳|订单", "K-2|204"),
        ("北京星河贸易\n有限公司", "北京星河贸易有限公司|贸易 有限公司", ""),
        ("王芳 李明", "王芳|李明", "王芳李明"),
        ("张三十分满意，三千五百元", "张三|三千五百元", "五百元|三千"),
        ("约翰·史密斯", "约翰|史密斯", ""),
        ("서울에서", "서울", ""),
        ("aa a a", "a a", " "),
    ];
    assert_rows(&rows, |source, value| is_quoted(source, "text", &json!(value).to_string()));
}

#[test]
fn random_source_matches_itself() {
    const FRAGMENTS: [&str; 24] = [
        "1", "500", "0", "-", ".", ",", " ", "\n", "e", "No", "s", "'", "万", "零下", "负", "$", "/", "://", "USD",
        "k", "\u{302}", "，", "+", "多",
    ];
    check_property(20_000, vec(select(&FRAGMENTS[..]), 1..10), |fragments| {
        let source = fragments.concat();
        assert_eq!(is_quoted(&source, "text", &json!(source).to_string()), !source.trim().is_empty(), "{source:?}");
    });
}
