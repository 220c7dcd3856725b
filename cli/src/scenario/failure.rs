//! Why a scenario failed, and the wording of the common reasons.

use casework_service::model::{Node, suggest};
use serde::Serialize;
use serde_json::Value;

const LONGEST_SHOWN: usize = 600;

/// Why a scenario failed, or could not be read.
#[derive(Serialize)]
pub struct Failure {
    pub line: usize,
    /// The step's number, from 1, and its name.
    pub step: Option<(usize, String)>,
    pub message: String,
    /// What may explain it.
    pub notes: Vec<String>,
}

impl Failure {
    pub fn on_line(line: usize, message: impl ToString) -> Self {
        Self { line, step: None, message: message.to_string(), notes: Vec::new() }
    }

    pub fn at(node: &Node, message: impl ToString) -> Self {
        Self::on_line(node.line(), message)
    }
}

/// `key` is not among the `known`.
pub fn unknown(noun: &str, key: &Node, known: &[&str]) -> Failure {
    let advice = match suggest(key.key(), known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if known.is_empty() => "there are none".into(),
        None => format!("expected one of {}", known.join(", ")),
    };
    Failure::at(key, format!("unknown {noun} `{}`: {advice}", key.key()))
}

pub fn expected(what: &str, node: &Node) -> Failure {
    Failure::at(node, format!("expected {what}, found {}", show(&node.to_json())))
}

/// A value as a message quotes it.
pub fn show(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(LONGEST_SHOWN) {
        Some((cut, _)) => format!("{}...", &text[..cut]),
        None => text,
    }
}
