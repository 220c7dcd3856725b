//! Warnings of secrets that are written in an application, where every stored version would keep them.

use super::Compiler;
use crate::grammar::Section;
use crate::{Diagnostic, Node};

/// How the names of secrets end, without case and punctuation.
const ENDINGS: [&str; 11] = [
    "token",
    "secret",
    "password",
    "passwd",
    "credentials",
    "apikey",
    "accesskey",
    "authkey",
    "secretkey",
    "privatekey",
    "subscriptionkey",
];
/// These are a secret's name in a request, but not in a setting.
const IN_REQUESTS: [&str; 4] = ["key", "sig", "auth", "xauth"];
const ENDINGS_IN_REQUESTS: [&str; 3] = ["authorization", "cookie", "signature"];

/// Whether the name of a setting, or of a header or a parameter in a request, is one that secrets have.
pub fn names_a_secret(name: &str, in_request: bool) -> bool {
    let name = name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    ends_in(&ENDINGS) || (in_request && (IN_REQUESTS.contains(&name.as_str()) || ends_in(&ENDINGS_IN_REQUESTS)))
}

fn holds_a_secret(text: &str) -> bool {
    let in_query =
        |url: &url::Url| url.query_pairs().any(|(name, value)| names_a_secret(&name, true) && !value.is_empty());
    let in_url = |url: url::Url| url.password().is_some() || !url.username().is_empty() || in_query(&url);
    text.starts_with("Bearer ") || url::Url::parse(text).is_ok_and(in_url)
}

impl Compiler<'_> {
    pub(super) fn review_secrets(&mut self) {
        let advice = "write `{env: NAME}` to read it from the worker's environment";
        for (name, action) in self.written(Section::Actions) {
            let url = action.get("url").or(action.get("smtp")).unwrap_or(&action);
            if url.text().is_some_and(holds_a_secret) {
                self.warn_of_secret(url, &format!("the URL of `{name}`"), advice);
            }
            for (header, value) in action.get("headers").and_then(Node::entries).unwrap_or_default() {
                if value.text().is_some_and(|text| names_a_secret(header.key(), true) || holds_a_secret(text)) {
                    self.warn_of_secret(value, &format!("the header `{}`", header.key()), advice);
                }
            }
        }
        for (name, value) in self.written(Section::Settings) {
            let is_secret = |text: &str| !text.is_empty() && (names_a_secret(&name, false) || holds_a_secret(text));
            if value.to_json().as_str().is_some_and(is_secret) {
                let advice = "send it in an action's header, with `{env: NAME}`";
                self.warn_of_secret(&value, &format!("the setting `{name}`"), advice);
            }
        }
    }

    /// The warning has no length, which keeps its line, and so the secret, out of build logs.
    fn warn_of_secret(&mut self, at: &Node, what: &str, advice: &str) {
        let message = format!("{what} seems to hold a secret, which every stored version would keep: {advice}");
        self.warnings.push(Diagnostic { length: 0, ..at.error(message) });
    }
}
