//! The cost of a reply that arrives in 4-byte chunks, as a multiple of parsing it whole.

use std::hint::black_box;

use llm_output::{Finish, LlmOutput, ReplyStream};

use crate::contracts::Digest;
use crate::replies::make_digest;
use crate::timing::{format_duration, format_size, make_runner, measure_interleaved, print_header};

fn read_events(mut stream: ReplyStream<'_, Digest>, reply: &str) {
    for chunk in reply.as_bytes().chunks(black_box(4)) {
        stream.push(chunk).unwrap();
        stream.events().for_each(|event| drop(black_box(event)));
    }
    stream.finish_events(&Finish::Stop).for_each(|event| drop(black_box(event)));
}

pub fn bench_streams() {
    print_header(&["Reply", "`parse`", "Stream", "With item events", "With partial events too"]);
    for (item_count, is_chinese) in [(27, false), (1350, false), (13_500, false), (54_000, false), (11_500, true)] {
        let reply = make_digest(item_count, is_chinese);
        let [parse_time, times @ ..] = measure_interleaved([
            &mut make_runner(|| Digest::parse(&reply).unwrap()),
            &mut || read_events(Digest::contract().stream(), &reply),
            &mut || read_events(Digest::contract().stream().with_item_events(), &reply),
            &mut || read_events(Digest::contract().stream().with_events(), &reply),
        ]);
        let cells = times.map(|time| format!("{} ({:.1}x)", format_duration(time), time / parse_time)).join(" | ");
        let language = if is_chinese { ", Chinese" } else { "" };
        println!("| {}{language} | {} | {cells} |", format_size(&reply), format_duration(parse_time));
    }
}
