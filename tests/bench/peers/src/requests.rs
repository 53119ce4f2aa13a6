//! The time that whole requests take, with a scripted model.

use llm_output::testing::MockModel;
use llm_output::{
    Attachment, Call, Contract, Finish, Guard, LlmOutput, Model, ModelError, ModelInfo, Reply, Request, Sink, ToolCall,
    ToolOutcome, Tools,
};

use crate::contracts::{Action, Listing};
use crate::replies::make_listings;
use crate::timing::{format_duration, make_runner, measure_interleaved, print_header};

/// Streams one reply, in chunks of about four bytes.
struct StreamingModel<'a>(&'a str);

impl Model for StreamingModel<'_> {
    fn call(&mut self, _: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        for chunk in self.0.as_bytes().chunks(4) {
            assert!(sink.push(str::from_utf8(chunk).unwrap()).is_continue());
        }
        Ok(Reply::new(self.0, Finish::Stop))
    }

    fn info(&self) -> ModelInfo {
        MockModel::new().info()
    }
}

fn print_row<R>(name: &str, sizes: [usize; 2], unit: &str, make_case: impl Fn(usize) -> Box<dyn FnMut() -> R>) {
    let [mut small, mut large] = sizes.map(|size| make_runner(make_case(size)));
    let [small_time, large_time] = measure_interleaved([&mut small, &mut large]).map(format_duration);
    println!("| {name} | {} {unit}: {small_time} | {} {unit}: {large_time} |", sizes[0], sizes[1]);
}

fn run_tool_loop(guard: &Guard, tools: &Tools<'_, Action>, turn_count: usize) {
    let output = "The page has loaded. ".repeat(100);
    let mut model = |call: &Call| match call.attempt {
        turn if turn as usize > turn_count => Reply::new("[1]", Finish::Stop),
        turn => Reply::new("", Finish::Stop).with_tool_calls([ToolCall::new(
            "",
            "click",
            format!(r#"{{"x": {turn}, "y": 2}}"#),
        )]),
    };
    let result =
        guard.ask(&Vec::<u8>::contract(), "Which tabs are open?").tools(tools).run(&mut model, |_| Ok(&output));
    assert!(
        matches!(result, ToolOutcome::Finished { records, outcome } if records.len() == turn_count && outcome.audit.category.is_none())
    );
}

pub fn bench_requests() {
    print_header(&["Request", "Small", "Large"]);
    let sizes = [1, 2000];
    print_row("`parse` alone", sizes, "listings", |count| {
        let reply = make_listings(count, false, 0.5);
        Box::new(move || Vec::<Listing>::parse(&reply).unwrap())
    });
    print_row("`run`", sizes, "listings", |count| {
        let (guard, reply) = (Guard::new(), make_listings(count, false, 0.5));
        Box::new(move || {
            guard
                .ask(&Vec::<Listing>::contract(), "List them.")
                .run(&mut |_: &Call| reply.clone())
                .into_result()
                .unwrap()
        })
    });
    print_row("`run`, with a run-time contract", sizes, "listings", |count| {
        let (guard, reply) = (Guard::new(), make_listings(count, false, 0.5));
        let contract = Contract::from_schema(Vec::<Listing>::schema_text()).unwrap();
        Box::new(move || guard.ask(&contract, "List them.").run(&mut |_: &Call| reply.clone()).into_result().unwrap())
    });
    print_row("`run_with_events`, in 4-byte chunks", sizes, "listings", |count| {
        let (guard, reply) = (Guard::new(), make_listings(count, false, 0.5));
        Box::new(move || {
            guard.ask(&Vec::<Listing>::contract(), "List them.").run_with_events(&mut StreamingModel(&reply), drop)
        })
    });
    print_row("`run`, creating an attachment", [20, 20_000], "kB", |kilobytes| {
        let (guard, bytes) = (Guard::new(), [&b"%PDF-1.7"[..], &vec![7; kilobytes * 1000]].concat());
        Box::new(move || {
            let request = Request::new("Which pages are signed?").attach(Attachment::from_bytes(&bytes[..]).unwrap());
            guard.ask(&Vec::<u8>::contract(), request).run(&mut MockModel::new().reply("[1]")).into_result().unwrap()
        })
    });
    print_row("A tool loop, with results of 2 kB", [1, 100], "turns", |turn_count| {
        let (guard, tools) = (Guard::new(), Tools::new(&Action::contract()).max_turns(turn_count));
        Box::new(move || run_tool_loop(&guard, &tools, turn_count))
    });
}
