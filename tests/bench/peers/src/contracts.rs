//! The benchmark types. Each declares the same rules for llm-output and for garde.

use std::collections::BTreeMap;

use garde::Validate;
use llm_output::LlmOutput;
use serde::{Deserialize, Serialize};

macro_rules! benchmark_types {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Validate, LlmOutput)]
        #[serde(deny_unknown_fields, rename_all = "snake_case")]
        #[garde(allow_unvalidated)]
        $item
    )*};
}

benchmark_types! {
    pub struct Digest {
        #[llm(enum(1))]
        #[garde(range(equal = 1))]
        version: u8,
        #[llm(length(min = 1, max = 500))]
        #[garde(length(chars, min = 1, max = 500))]
        summary: String,
        #[llm(length(max = 100_000))]
        #[garde(length(max = 100_000), dive)]
        items: Vec<Item>,
        #[llm(range(min = 0, max = 1))]
        #[garde(range(min = 0.0, max = 1.0))]
        confidence: f64,
    }

    pub struct Item {
        #[llm(length(min = 1, max = 100))]
        #[garde(length(chars, min = 1, max = 100))]
        title: String,
        priority: Priority,
    }

    pub enum Priority {
        Low,
        Medium,
        High,
    }

    pub struct Listing {
        id: u64,
        #[llm(length(min = 1, max = 80))]
        #[garde(length(chars, min = 1, max = 80))]
        street: String,
        city: String,
        country: String,
        #[llm(range(min = -90, max = 90))]
        #[garde(range(min = -90.0, max = 90.0))]
        latitude: f64,
        #[llm(range(min = -180, max = 180))]
        #[garde(range(min = -180.0, max = 180.0))]
        longitude: f64,
        #[llm(range(max = 20))]
        #[garde(range(max = 20))]
        bedrooms: u8,
        bathrooms: u8,
        floor: i16,
        area_square_metres: f32,
        monthly_rent: u32,
        deposit: u32,
        furnished: bool,
        pets_allowed: bool,
        has_lift: bool,
        urgency: Priority,
        year_built: Option<u16>,
        energy_rating: Option<String>,
        parking_spaces: Option<u8>,
        agent_name: Option<String>,
        garden_area: Option<f32>,
        minimum_stay_in_months: Option<u8>,
        balcony: Option<bool>,
        remarks: Option<String>,
    }

    pub struct SourceFile {
        #[llm(length(min = 1, max = 200))]
        #[garde(length(chars, min = 1, max = 200))]
        path: String,
        content: String,
    }

    pub struct Series {
        name: String,
        #[llm(each(range(min = -1000, max = 1000)))]
        #[garde(inner(range(min = -1000.0, max = 1000.0)))]
        values: Vec<f64>,
    }

    #[serde(tag = "type")]
    pub enum Action {
        Click {
            #[llm(range(max = 4000))]
            #[garde(range(max = 4000))]
            x: u16,
            y: u16,
        },
        Write {
            #[llm(length(max = 200))]
            #[garde(length(chars, max = 200))]
            text: String,
            submit: bool,
        },
        Wait,
    }

    pub struct Stock {
        counts: BTreeMap<String, u32>,
    }

    pub struct Node {
        #[llm(length(max = 40))]
        #[garde(length(chars, max = 40))]
        label: String,
        #[garde(dive)]
        children: Vec<Node>,
    }

    pub struct Contact {
        #[llm(format = "email")]
        #[garde(email)]
        email: String,
        #[llm(pattern = r"^[A-Z]{2}-[0-9]{4,6}$")]
        #[garde(pattern(r"^[A-Z]{2}-[0-9]{4,6}$"))]
        code: String,
        #[llm(format = "uri")]
        #[garde(url)]
        site: String,
        #[llm(format = "ipv4")]
        #[garde(ipv4)]
        host: String,
    }
}
