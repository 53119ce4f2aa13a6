//! Runs the retry loop without an API key or server, by replaying a reply and its retry recorded from
//! SmolLM2. The recording used differently worded prompts and feedback.

use llm_output::{Call, Guard, LlmOutput};

#[derive(Debug, LlmOutput)]
struct Profile {
    #[llm(non_blank)]
    name: String,
    #[llm(range(min = 0, max = 150))]
    age: u8,
    #[llm(format = "email")]
    email: String,
}

const INPUT: &str = "Extract the person's profile from this text:\nName: Ines Okafor | Age: 57 yrs | Phone: 555-0142 | Mail: ines@example.com | City: Porto";
/// `1.7B/compact_quoted/profile-04/0` and its retry, from `tests/cases/real-replies.jsonl`.
const RECORDED_REPLIES: [&str; 2] = [
    "{\n  \"name\": \"Ines Okafor\",\n  \"age\": 57,\n  \"phone\": \"555-0142\",\n  \"email\": \"ines@example.com\",\n  \"city\": \"Porto\"\n}",
    "{\n  \"name\": \"Ines Okafor\",\n  \"age\": 57,\n  \"email\": \"ines@example.com\"\n}",
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let definition =
        include_str!("replay.rs").split("\n\n").find(|item| item.starts_with("#[derive")).unwrap_or_default();
    println!("── The type\n{definition}\n\n── Its prompt\n{}\n\n── The input\n{INPUT}\n", Profile::prompt());
    let mut model = |call: &Call| {
        let reply = RECORDED_REPLIES[call.attempt as usize - 1];
        println!("── Reply {} (replayed from a recording of SmolLM2)\n{reply}\n", call.attempt);
        if let Err(rejection) = Profile::parse(reply) {
            println!("── Rejected as {}. The feedback for the model\n{}\n", rejection.category(), rejection.feedback());
        }
        reply
    };
    let profile = Guard::new().max_attempts(2).ask(&Profile::contract(), INPUT).run(&mut model).into_result()?;
    println!("── Accepted\n{profile:?}");
    Ok(())
}
