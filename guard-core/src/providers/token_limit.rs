//! Reads the allowed token limit from an error that says `max_tokens` is too high.

use std::sync::LazyLock;

use regex::Regex;

/// A reply needs at least this many tokens, so a lower limit means that the prompt is too long.
const MIN_TOKEN_LIMIT: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TokenLimit {
    /// The maximum number of output tokens.
    Output(u32),
    /// The size of the context, and how much of it the prompt leaves.
    Context { size: u32, remaining: u32 },
}

struct Patterns {
    parameter: Regex,
    excess: Regex,
    context_size: Regex,
    prompt_size: Regex,
    total_size: Regex,
    number: Regex,
}

static PATTERNS: LazyLock<Option<Patterns>> = LazyLock::new(|| {
    let compile = |pattern| Regex::new(pattern).ok();
    Some(Patterns {
        parameter: compile(
            "max_?(?:completion_|output_?|new_)?tokens|(?:in|for) the (?:completion|output)|output tokens|tokens per min",
        )?,
        excess: compile(
            "too (?:large|high|big|long)|exceed|maximum|at most|less than|not be greater than|range|范围|<=|[0-9] > [0-9]",
        )?,
        context_size: compile(
            r"(?:context (?:length|window|size)[a-z (]{0,4}|context limit: [0-9 +]+> |max_model_len[a-z_=]*|new_tokens` must be <= |\): limit )([0-9]+)",
        )?,
        prompt_size: compile(
            r"([0-9]+) (?:in (?:the messages|your prompt)|of text input|input tokens|tokens from the input|`inputs`|\+ )",
        )?,
        total_size: compile("requested (?:about |a total of )?([0-9]+)")?,
        number: compile("[ \\[(`=,:]([0-9]+)")?,
    })
});

/// Returns the limit that the lowercase `message` states, if it blames `sent_limit` and a lower limit can help.
pub(super) fn parse_token_limit(message: &str, sent_limit: u32) -> Option<TokenLimit> {
    let patterns = PATTERNS
        .as_ref()
        .filter(|patterns| patterns.parameter.is_match(message) && patterns.excess.is_match(message))?;
    let find_number = |pattern: &Regex| pattern.captures(message)?[1].parse::<u32>().ok();
    let is_usable = |limit: &u32| (MIN_TOKEN_LIMIT..sent_limit).contains(limit);
    if let Some(size) = find_number(&patterns.context_size) {
        // vLLM stops counting once the prompt is too long for `sent_limit`, so its count is only a bound.
        let is_exact = !message.contains("at least") && !message.contains("upper bound");
        let [prompt_size, total_size] =
            [&patterns.prompt_size, &patterns.total_size].map(|pattern| find_number(pattern).filter(|_| is_exact));
        let remaining = match prompt_size.or_else(|| total_size?.checked_sub(sent_limit)) {
            Some(prompt_size) => size.checked_sub(prompt_size)?,
            None if total_size.is_some() => return None,
            None => size.min(sent_limit) / 2,
        };
        return is_usable(&remaining).then_some(TokenLimit::Context { size, remaining });
    }
    let numbers = patterns.number.captures_iter(message).filter_map(|captures| captures[1].parse().ok());
    let stated_limit = numbers.filter(is_usable).max().map(|limit| limit - u32::from(message.contains("exclusive")));
    stated_limit.or(Some(sent_limit / 2).filter(is_usable)).map(TokenLimit::Output)
}

#[cfg(test)]
mod tests {
    use super::TokenLimit::{Context, Output};
    use super::*;

    #[test]
    fn reads_each_server_wording() {
        let context = Some(Context { size: 8192, remaining: 8000 });
        for (message, expected) in [
            (
                "maximum context length is 8192 tokens. however, you requested 25192 tokens (192 in the messages, 25000 in the completion)",
                context,
            ),
            (
                "maximum context length is 8192 tokens. however, you requested about 25192 tokens (192 of text input, 25000 in the output)",
                context,
            ),
            (
                "'max_tokens' or 'max_completion_tokens' is too large: 25000. this model's maximum context length is 8192 tokens and your request has 192 input tokens (25000 > 8192 - 192).",
                context,
            ),
            ("input length and `max_tokens` exceed context limit: 192 + 25000 > 8192", context),
            (
                "`inputs` tokens + `max_new_tokens` must be <= 8192. given: 192 `inputs` tokens and 25000 `max_new_tokens`",
                context,
            ),
            ("request too large for model `m` on tokens per minute (tpm): limit 8192, requested 25192", context),
            (
                "max_tokens=25000 cannot be greater than max_model_len=8192",
                Some(Context { size: 8192, remaining: 4096 }),
            ),
            (
                "max_tokens: 25000 > 8192, which is the maximum allowed number of output tokens for claude-3-5-haiku-20241022",
                Some(Output(8192)),
            ),
            ("max_tokens is too large: 25000. gpt-4-0613 supports at most 512 completion tokens", Some(Output(512))),
            ("max_tokens参数非法：限制数值范围[1,8192]", Some(Output(8192))),
            (
                "maxoutputtokens value of 25000 but the supported range is from 1 (inclusive) to 8193 (exclusive)",
                Some(Output(8192)),
            ),
            ("max_tokens exceeds the context", Some(Output(12_500))),
            (
                "maximum context length is 8192 tokens. however, you requested 34000 tokens (9000 in the messages, 25000 in the completion)",
                None,
            ),
            ("maximum context length is 8192 tokens. however, your messages resulted in 9000 tokens", None),
            ("request too large for m on tokens per min (tpm): limit 8192, requested 90000", None),
            ("max_tokens must be an integer", None),
            ("`max_tokens` must be greater than `thinking.budget_tokens`", None),
            (
                "maximum context length is 25096 tokens. however, you requested 25000 output tokens and your prompt contains at least 97 input tokens",
                Some(Context { size: 25_096, remaining: 12_500 }),
            ),
            (
                "maximum context length is 25000 tokens. however, you requested 25000 output tokens and your prompt contains 54 characters (more than 0 characters, which is the upper bound for 0 input tokens)",
                Some(Context { size: 25_000, remaining: 12_500 }),
            ),
        ] {
            assert_eq!(parse_token_limit(message, 25_000), expected, "{message}");
        }
    }
}
