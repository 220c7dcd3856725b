//! What errors that differ only in their values have in common.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// An error was cut to its own limit before its values were known, so its cause is cut well before that.
const CHARACTERS: usize = 160;

static PARTS: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        // Statuses tell causes apart.
        r"(?<kept>HTTP [0-9]{3})",
        // So do the keys of a reply in JSON, and the words in its texts.
        r#"(?<key>"[A-Za-z_]+" ?: ?)(?:"(?<text>(?:[^"\\]|\\.)*)"?)?"#,
        // The examples in casework's own messages are no values.
        r"(?<found>(?: such as .*?)?, found )(?s:.*)",
        r#"\\?"[^"]*"|(?-u:\B)'[^']*'(?-u:\B)"#,
        // Numbers, times, ids and addresses.
        r"[A-Za-z_.+-]*[0-9@](?:[0-9A-Za-z_@.:/+-]*[0-9A-Za-z])?",
    ];
    Regex::new(&parts.join("|")).expect("the pattern is valid")
});

/// The error with `…` for each value. Index entries are made of this, so a change to it needs a migration.
pub fn cause_of(error: &str) -> String {
    let masked = PARTS.replace_all(error, |part: &Captures| {
        let [kept, key, text, found] = ["kept", "key", "text", "found"].map(|name| part.name(name).map(|m| m.as_str()));
        match (kept.or(key), text) {
            (Some(key), Some(text)) => format!("{key}\"{}\"", cause_of(text)),
            (Some(kept), None) => kept.into(),
            (None, _) => format!("{}…", found.unwrap_or_default()),
        }
    });
    crate::shorten(masked.into(), CHARACTERS)
}

#[cfg(test)]
mod tests {
    use super::cause_of;

    #[test]
    fn values_go_and_words_stay() {
        for (error, cause) in [
            ("no funds", "no funds"),
            ("HTTP 503: order L-1042 of 2027-01-04T09:00:00Z costs -19.99.", "HTTP 503: order … of … costs …."),
            ("can't reach 'Ana Díaz' or \"Bo\" at ana.diaz@example.com", "can't reach … or … at …"),
            ("expected a duration such as 90s, 5m, found 7", "expected a duration such as 90s, 5m, found …"),
            ("token fade-4f1c-beef, twice", "token …, twice"),
            (
                "in `data.a / 4`: expected a number, found [\"x\",\n\"y\"]",
                "in `data.a / …`: expected a number, found …",
            ),
            (
                r#"HTTP 422: {"error": "no card \"Bo\" for 7","id":12}"#,
                r#"HTTP 422: {"error": "no card … for …","id":…}"#,
            ),
        ] {
            assert_eq!(cause_of(error), cause);
        }
    }
}
