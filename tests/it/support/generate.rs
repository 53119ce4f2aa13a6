//! Seeded generation and mutation of JSON values. It does not use the library, and an independent
//! validator decides which values are valid.

use serde_json::{Map, Value, json};

use super::property::{Choices, check_choices};

pub const STRINGS: &[&str] = &[
    "",
    " ",
    "a",
    "ab",
    "abc ",
    "Oslo",
    "K-204",
    "K-２０４",
    "K-204\n",
    "red",
    "潮汐",
    "🌊🌊🌊🌊",
    "\u{200b}\u{3000}",
    "é",
    "3",
    "true",
    "null",
    "None",
    "two\nlines\t",
    "a\\b",
    "say \"hi\"",
    "it's",
    "“curly”",
    "// no",
    "/* no */",
    "# no",
    "{\"a\": 1,}",
    "[1, ...]",
    "```json",
    "</think>",
    "<think>",
    "\n{'city': 'X'}\n",
    "a：b，c",
    "snake_case",
    "2024-02-29",
    "2023-02-29",
    "2024-05-01T10:00:00Z",
    "2024-05-01T10:00:00",
    "10:20:30",
    "ada@example.com",
    "ada@",
    "a b@example.com",
    "https://example.com/a?b#c",
    "2eb8aa08-aa98-11ea-b4aa-73b441d16380",
    "10.0.0.1",
    "10.0.0.256",
];

fn random_number(choices: &mut Choices) -> Value {
    match choices.draw(0..6) {
        0 => choices
            .choose(&[
                json!(0.1),
                json!(0.7),
                json!(0.700_000_01),
                json!(-0.0),
                json!(1.0),
                json!(3.0),
                json!(1e300),
                json!(1e-9),
            ])
            .clone(),
        1 => choices
            .choose(&[
                json!(u64::MAX),
                json!(i64::MIN),
                json!(9_007_199_254_740_992u64),
                json!(9_007_199_254_740_993u64),
                json!(256),
                json!(-129),
            ])
            .clone(),
        2 => json!((choices.draw(0..53) as f64 - 8.0) / 4.0),
        3 => json!(choices.draw_fraction()),
        _ => json!(choices.draw(0..14) as i32 - 2),
    }
}

pub fn random_value(choices: &mut Choices, depth: usize) -> Value {
    match choices.draw(0..if depth == 0 { 6 } else { 8 }) {
        0 => Value::Null,
        1 => json!(choices.draw_one_in(2)),
        2 | 3 => random_number(choices),
        4 | 5 => json!(choices.choose(STRINGS)),
        6 => (0..choices.draw(0..4)).map(|_| random_value(choices, depth - 1)).collect(),
        _ => (0..choices.draw(0..4)).map(|_| (*choices.choose(STRINGS), random_value(choices, depth - 1))).collect(),
    }
}

pub struct Generator<'a> {
    root: &'a Value,
    /// Valid scalars for each leaf schema, keyed by the serialized schema.
    scalar_cache: std::collections::HashMap<String, Vec<Value>>,
}

impl<'a> Generator<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self { root, scalar_cache: Default::default() }
    }

    /// Generates a value that usually conforms to the root schema.
    pub fn generate(&mut self, choices: &mut Choices) -> Value {
        self.generate_for_schema(choices, self.root, 0)
    }

    fn generate_for_schema(&mut self, choices: &mut Choices, schema: &'a Value, depth: usize) -> Value {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.generate_for_schema(choices, self.root.pointer(&reference[1..]).unwrap(), depth + 1);
        }
        if let Some(options) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            let null = options.iter().find(|option| option["type"] == "null").filter(|_| depth > 4);
            let option = null.unwrap_or_else(|| choices.choose(options));
            return self.generate_for_schema(choices, option, depth);
        }
        if let Some(values) =
            schema["enum"].as_array().map(Vec::as_slice).or(schema.get("const").map(std::slice::from_ref))
        {
            return choices.choose(values).clone();
        }
        match schema["type"].as_array().map_or(&schema["type"], |types| choices.choose(types)).as_str() {
            None => random_value(choices, 2),
            Some("null") => Value::Null,
            Some("array") => match schema["prefixItems"].as_array().or(schema["items"].as_array()) {
                Some(items) => items.iter().map(|item| self.generate_for_schema(choices, item, depth + 1)).collect(),
                None => {
                    let min = schema["minItems"].as_u64().unwrap_or(0);
                    let max = schema["maxItems"].as_u64().unwrap_or(3).min(if depth > 4 { 0 } else { 3 }).max(min);
                    (0..choices.draw(min as usize..max as usize + 1))
                        .map(|_| self.generate_for_schema(choices, &schema["items"], depth + 1))
                        .collect()
                }
            },
            Some("object") => self.generate_object(choices, schema, depth),
            Some(_) => self.generate_scalar(choices, schema),
        }
    }

    fn generate_object(&mut self, choices: &mut Choices, schema: &'a Value, depth: usize) -> Value {
        let mut members = Map::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            if schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)))
                || depth < 5 && choices.draw_one_in(2)
            {
                members.insert(name.clone(), self.generate_for_schema(choices, property, depth + 1));
            }
        }
        for _ in 0..if schema["additionalProperties"].is_object() { choices.draw(0..3) } else { 0 } {
            let key = match &schema["propertyNames"] {
                names if names["enum"].is_array() => {
                    self.generate_for_schema(choices, names, depth).as_str().unwrap().to_owned()
                }
                names if names["pattern"].is_string() => choices.draw(0..256).to_string(),
                _ => (*choices.choose(STRINGS)).to_owned(),
            };
            members.insert(key, self.generate_for_schema(choices, &schema["additionalProperties"], depth + 1));
        }
        members.into()
    }

    fn generate_scalar(&mut self, choices: &mut Choices, schema: &Value) -> Value {
        let valid_scalars = self.scalar_cache.entry(schema.to_string()).or_insert_with(|| {
            let (validator, mut numbers) = (super::build_validator(schema), Vec::new());
            check_choices(150, |choices| numbers.push(random_number(choices)));
            let candidates = STRINGS.iter().map(|text| json!(text)).chain(numbers).chain([
                json!(true),
                json!(false),
                json!(50),
                Value::Null,
            ]);
            candidates.filter(|value| validator.is_valid(value)).collect()
        });
        choices.choose(valid_scalars).clone()
    }
}

/// Replaces, removes, duplicates or inserts one value at a random path.
pub fn mutate(choices: &mut Choices, value: &mut Value) {
    let should_descend = choices.draw(0..5) > 0;
    match value {
        Value::Object(members) if !members.is_empty() && choices.draw(0..12) > 0 => {
            let key = members.keys().nth(choices.draw(0..members.len())).unwrap().clone();
            match (should_descend, choices.draw_one_in(2)) {
                (true, _) => mutate(choices, &mut members[&key]),
                (_, true) => drop(members.remove(&key)),
                _ => drop(members.insert(
                    (*choices.choose(&["extra", "x", "type", "Label", "07", "c"])).into(),
                    random_value(choices, 1),
                )),
            }
        }
        Value::Array(items) if !items.is_empty() && choices.draw(0..8) > 0 => {
            let index = choices.draw(0..items.len());
            match (should_descend, choices.draw_one_in(2)) {
                (true, _) => mutate(choices, &mut items[index]),
                (_, true) => drop(items.remove(index)),
                _ => items.push(items[index].clone()),
            }
        }
        Value::Number(_) if should_descend => *value = random_number(choices),
        Value::String(_) if should_descend => *value = json!(choices.choose(STRINGS)),
        _ => *value = random_value(choices, 1),
    }
}

/// Serializes `value` with random key order, whitespace and escapes.
pub fn serialize_randomly(choices: &mut Choices, value: &Value) -> String {
    let random_whitespace = |choices: &mut Choices| *choices.choose(&["", "", " ", "\n  ", "\t", "\r\n"]);
    match value {
        Value::Object(members) => {
            let mut members: Vec<_> = members
                .iter()
                .map(|(key, value)| {
                    format!(
                        "{}{}{}:{}",
                        random_whitespace(choices),
                        serialize_randomly(choices, &json!(key)),
                        random_whitespace(choices),
                        serialize_randomly(choices, value)
                    )
                })
                .collect();
            choices.shuffle(&mut members);
            format!("{{{}{}}}", members.join(","), random_whitespace(choices))
        }
        Value::Array(items) => format!(
            "[{}{}]",
            items
                .iter()
                .map(|item| format!("{}{}", random_whitespace(choices), serialize_randomly(choices, item)))
                .collect::<Vec<_>>()
                .join(","),
            random_whitespace(choices)
        ),
        Value::String(text) if choices.draw_one_in(8) => {
            format!("\"{}\"", text.encode_utf16().map(|code_unit| format!("\\u{code_unit:04X}")).collect::<String>())
        }
        _ => value.to_string(),
    }
}
