//! Renders each issue as an annotated snippet of the reply.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::diagnostics::quoting::is_unsafe_to_display;
use crate::diagnostics::{Code, Issue, Rejection, Wording};

const MAX_RENDERED_ISSUES: usize = 20;
/// Maximum bytes shown of an issue's span, and after it. Twice as many are shown before it.
const CONTEXT_BYTES: usize = 60;

/// Renders `rejection`. If `reply` is `None`, as for a sensitive contract, shows only paths and messages.
pub(super) fn render_rejection(rejection: &Rejection, reply: Option<&str>, origin: &str) -> String {
    let make_title = |issue: &Issue| {
        Level::ERROR
            .primary_title(format!("{}: {}", issue.path, issue.message(&Wording::english())))
            .id(issue.code.to_string())
    };
    let unknown_field_spans: Vec<_> = rejection
        .issues()
        .iter()
        .filter(|issue| issue.code == Code::UnknownField)
        .map(|issue| issue.span.clone())
        .collect();
    let masked_reply = reply.map(|reply| mask_values(reply, &unknown_field_spans));
    let mut groups: Vec<Group<'_>> = (rejection.issues().iter().take(MAX_RENDERED_ISSUES))
        .map(|issue| match &masked_reply {
            Some(reply) => make_title(issue).element(build_snippet(reply, issue, origin)),
            None => Group::with_title(make_title(issue)),
        })
        .collect();
    let issue_count = rejection.issues().len();
    let limit_note = if rejection.reached_issue_limit() { ", parsing stopped at the issue limit" } else { "" };
    let summary_title = Level::ERROR.primary_title(format!(
        "rejected as {} ({issue_count} {}{limit_note})",
        rejection.category(),
        if issue_count == 1 { "issue" } else { "issues" }
    ));
    groups.push(
        Group::with_title(summary_title).elements(
            rejection.lenient_would_accept().then(|| Level::HELP.message("--lenient would accept this reply")),
        ),
    );
    groups.iter().map(|group| Renderer::styled().render(std::slice::from_ref(group))).collect::<Vec<_>>().join("\n\n")
}

/// Returns `reply` with each non-whitespace byte of the values in `member_spans` replaced by `*`.
fn mask_values(reply: &str, member_spans: &[std::ops::Range<usize>]) -> String {
    let mut masked_reply = reply.to_owned();
    for member in member_spans {
        let Some((colon, _)) = masked_reply.get(member.clone()).and_then(|text| text.match_indices([':', '：']).next())
        else {
            continue;
        };
        let value = masked_reply.ceil_char_boundary(member.start + colon + 1)..member.end;
        let mask: String = masked_reply[value.clone()]
            .bytes()
            .map(|byte| if byte.is_ascii_whitespace() { char::from(byte) } else { '*' })
            .collect();
        masked_reply.replace_range(value, &mask);
    }
    masked_reply
}

/// Returns the part of the line around the start of `issue`, with terminal control characters replaced.
fn build_snippet<'a>(reply: &str, issue: &Issue, origin: &'a str) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
    let start = reply.floor_char_boundary(issue.span.start.min(reply.trim_end().len()));
    let line_start = reply[..start].rfind('\n').map_or(0, |index| index + 1);
    let line_end = reply[start..].find(['\r', '\n']).map_or(reply.len(), |index| start + index);
    let excerpt_start = reply.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES * 2).max(line_start));
    let end = reply.floor_char_boundary(issue.span.end.min(start + CONTEXT_BYTES).clamp(start, line_end));
    let excerpt_end = reply.floor_char_boundary((end + CONTEXT_BYTES).min(line_end));
    let sanitize = |text: &str| text.replace('\t', " ").replace(is_unsafe_to_display, "\u{fffd}");
    let before =
        format!("{}{}", if excerpt_start > line_start { "…" } else { "" }, sanitize(&reply[excerpt_start..start]));
    let (highlighted, after) = (
        sanitize(&reply[start..end]),
        sanitize(&reply[end..excerpt_end]) + if excerpt_end < line_end { "…" } else { " " },
    );
    let span = before.len()..before.len() + highlighted.len();
    let line_number = 1 + memchr::memchr_iter(b'\n', &reply.as_bytes()[..line_start]).count();
    // The path is rendered with a column number, which would be wrong if the start of the line is truncated.
    Snippet::source(before + &highlighted + &after)
        .path((excerpt_start == line_start).then_some(origin))
        .line_start(line_number)
        .annotation(AnnotationKind::Primary.span(span))
}
