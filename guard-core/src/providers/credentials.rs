//! Redaction of request secrets, which a server may echo in its error messages.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::Request;
use reqwest::header::AUTHORIZATION;

use super::adapter::RequestParams;

/// A shorter URL component is treated as a flag, since redacting it would corrupt messages.
const MIN_URL_SECRET_LENGTH: usize = 3;
/// Likewise for a word of a header, such as `Bearer`.
const MIN_HEADER_SECRET_LENGTH: usize = 7;

/// Every encoding of every secret, longest first.
pub(super) struct Credentials(Vec<String>);

/// Replaces each run of Base64 that is long, or that starts with the signature of an attachment.
fn redact_attachments(text: &str) -> String {
    const SIGNATURES: [&str; 5] = ["iVBORw0K", "/9j/", "R0lGOD", "UklGR", "JVBERi0"];
    const MIN_RUN_LENGTH: usize = 100;
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/';
    let redact_piece = |piece: &str| match piece.trim_end_matches(is_separator) {
        run if run.len() >= MIN_RUN_LENGTH || SIGNATURES.iter().any(|signature| run.starts_with(signature)) => {
            format!("***{}", &piece[run.len()..])
        }
        _ => piece.to_owned(),
    };
    text.split_inclusive(is_separator).map(redact_piece).collect()
}

impl Credentials {
    /// Collects `api_key`, the user info and query values of the base URL, the attachments' URLs, and the values of
    /// `request`'s sensitive headers.
    pub fn new(api_key: Option<&str>, params: &RequestParams<'_>, request: &Request) -> Self {
        let base_url = params.base_url;
        let attachment_urls =
            params.messages.iter().flat_map(|message| &message.attachments).filter_map(|attachment| attachment.url());
        let attachment_queries = attachment_urls.clone().filter_map(|url| Some(url.split_once('?')?.1));
        let query_values = base_url.query().into_iter().chain(attachment_queries).flat_map(|query| query.split('&'));
        let query_values = query_values.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let url_parts = query_values.chain([base_url.username()]).chain(base_url.password()).chain(attachment_urls);
        let tokens = request.headers().get_all(AUTHORIZATION).iter();
        let tokens = tokens.filter_map(|header| header.to_str().ok()?.split(' ').next_back());
        let header_values = request.headers().values().filter(|value| value.is_sensitive());
        let header_values: Vec<_> = header_values.filter_map(|value| value.to_str().ok()).collect();
        let header_words = header_values.iter().flat_map(|value| value.split([' ', ';', '=']));
        let header_words = header_words.filter(|word| word.len() >= MIN_HEADER_SECRET_LENGTH);
        let secrets = url_parts
            .chain(header_values.iter().copied())
            .filter(|part| part.len() >= MIN_URL_SECRET_LENGTH)
            .chain(api_key)
            .chain(tokens)
            .chain(header_words);
        let mut encodings = Vec::new();
        for secret in secrets.filter(|secret| !secret.is_empty()) {
            let decoded = percent_decode_str(secret).decode_utf8_lossy();
            let encoded = utf8_percent_encode(&decoded, NON_ALPHANUMERIC).to_string();
            let with_unreserved_characters = [("%2D", "-"), ("%2E", "."), ("%5F", "_"), ("%7E", "~")]
                .iter()
                .fold(encoded.clone(), |text, (escape, character)| text.replace(escape, character));
            encodings.extend([
                secret.to_owned(),
                decoded.replace('+', " "),
                decoded.into_owned(),
                encoded,
                with_unreserved_characters,
            ]);
        }
        encodings.sort_by_key(|encoding| std::cmp::Reverse(encoding.len()));
        Self(encodings)
    }

    pub fn redact(&self, text: &str) -> String {
        self.0.iter().fold(redact_attachments(text), |text, secret| text.replace(secret, "***"))
    }

    /// Makes an identifier from the server safe to log.
    pub fn sanitize_identifier(&self, text: &str) -> String {
        self.redact(text).chars().filter(char::is_ascii_graphic).take(128).collect()
    }
}
