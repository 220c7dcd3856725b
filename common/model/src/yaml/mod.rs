//! YAML 1.2 as a tree in which every node knows where it was written.

mod quoting;
mod reader;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use compact_str::CompactString;
use serde_json::{Number, Value};

pub(crate) use quoting::{QUOTE_IT, is_cut_short};
pub(crate) use reader::read;

use crate::{Decimal, Diagnostic, Diagnostics, Limits, Severity};

/// The documents of one file, with aliases and merge keys applied. Empty documents are left out.
pub fn read_yaml(name: &str, text: &str) -> Result<Vec<Node>, Diagnostics> {
    let file = read(name, text, &mut Limits::default().app_bytes);
    if file.errors.is_empty() { Ok(file.documents) } else { Err(file.errors.into()) }
}

/// What reading an application may spend. A lowered `app_bytes` does not lower it, as small files are dense.
pub(crate) fn budget(limits: &Limits) -> usize {
    limits.app_bytes.max(Limits::default().app_bytes)
}

pub(crate) fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// A value and its place in a file. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Node {
    source: Arc<Source>,
    line: usize,
    column: usize,
    /// Of a list or a map, only its opening.
    bytes: Range<usize>,
    content: Content,
}

struct Source {
    name: String,
    text: String,
}

#[derive(Clone, Debug)]
enum Content {
    /// Only a plain scalar, one without quotes, can be a number, a boolean or null.
    Scalar {
        text: CompactString,
        plain: bool,
    },
    List(Arc<[Node]>),
    /// The keys are scalars, and distinct.
    Map(Arc<[(Node, Node)]>),
}

impl Node {
    /// From 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// From 1, in characters.
    pub fn column(&self) -> usize {
        self.column
    }

    pub fn is_null(&self) -> bool {
        matches!(self.plain(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    /// Any scalar but null, as written: `007` is not the number 7 here.
    pub fn text(&self) -> Option<&str> {
        self.scalar().filter(|_| !self.is_null())
    }

    pub fn items(&self) -> Option<&[Node]> {
        match &self.content {
            Content::List(items) => Some(items),
            _ => None,
        }
    }

    /// The keys and values of a map, in the order written.
    pub fn entries(&self) -> Option<&[(Node, Node)]> {
        match &self.content {
            Content::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries()?.iter().find(|(name, _)| name.key() == key).map(|(_, value)| value)
    }

    /// This node as the key of a map, where even `null` is text.
    pub fn key(&self) -> &str {
        self.scalar().unwrap_or_default()
    }

    /// By YAML 1.2's core schema, except that `.inf`, `.nan` and a number that is too long are text.
    pub fn to_json(&self) -> Value {
        match &self.content {
            _ if self.is_null() => Value::Null,
            Content::Scalar { text, plain } => match text.as_str() {
                "true" | "True" | "TRUE" if *plain => Value::Bool(true),
                "false" | "False" | "FALSE" if *plain => Value::Bool(false),
                text => self.plain().and_then(number).map_or_else(|| text.into(), Value::Number),
            },
            Content::List(items) => items.iter().map(Node::to_json).collect(),
            Content::Map(entries) => entries.iter().map(|(key, value)| (key.key(), value.to_json())).collect(),
        }
    }

    /// An error that points at this node.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        let first_line = self.written().chars().take_while(|c| !matches!(c, '\r' | '\n'));
        Diagnostic {
            file: self.source.name.clone(),
            line: self.line,
            column: self.column,
            length: first_line.count().max(1),
            message: message.into(),
            suggestion: None,
            severity: Severity::NotUnderstood,
        }
    }

    /// An error that points at the word at this byte offset of a scalar's text. The text is matched against the
    /// source character by character, which steps over quotes, escapes and folded lines.
    pub(crate) fn error_within(&self, offset: usize, message: String) -> Diagnostic {
        let mut error = self.error(message);
        let text = self.key();
        let offset = text.floor_char_boundary(offset);
        let mut written = self.written().char_indices();
        let mut found = None;
        for (byte, wanted) in text.char_indices().filter(|(_, c)| !c.is_whitespace()) {
            found = written.find(|&(_, c)| c == wanted);
            if byte >= offset {
                break;
            }
        }
        if let Some((byte, _)) = found {
            let (before, rest) = self.written().split_at(byte);
            error.line += before.matches('\n').count();
            error.column = match before.rsplit_once('\n') {
                Some((_, last_line)) => last_line.chars().count() + 1,
                None => self.column + before.chars().count(),
            };
            error.length = rest.chars().take_while(|&c| c.is_alphanumeric() || c == '_').count().max(1);
        }
        error
    }

    /// `file:line:column`.
    pub(crate) fn place(&self) -> String {
        format!("{}:{}:{}", self.source.name, self.line, self.column)
    }

    pub(crate) fn file(&self) -> &str {
        &self.source.name
    }

    /// What follows "found" in an error.
    pub(crate) fn describe(&self) -> String {
        match &self.content {
            _ if self.is_null() => "nothing".into(),
            Content::Scalar { text, plain } => {
                // Without these remarks, what was found would look just like what was expected.
                let remark = if text.contains('\u{a0}') {
                    ", which has a no-break space"
                } else if !plain && (number(text).is_some() || matches!(text.as_str(), "true" | "false")) {
                    " in quotes, which make it text"
                } else {
                    ""
                };
                match text.char_indices().nth(60) {
                    Some((cut, _)) => format!("`{}...`{remark}", &text[..cut]),
                    None => format!("`{text}`{remark}"),
                }
            }
            Content::List(_) => "a list".into(),
            Content::Map(_) => "a map".into(),
        }
    }

    /// The source of an expression, without its `=`.
    pub(crate) fn expression(&self) -> Option<&str> {
        self.scalar()?.strip_prefix('=')
    }

    pub(crate) fn plain(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, plain: true } => Some(text),
            _ => None,
        }
    }

    fn scalar(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// Where it is written, in bytes after any byte order mark. For an alias, that is where its anchor is.
    pub(crate) fn bytes(&self) -> Range<usize> {
        self.bytes.clone()
    }

    fn written(&self) -> &str {
        self.source.text.get(self.bytes.clone()).unwrap_or_default()
    }
}

fn number(text: &str) -> Option<Number> {
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) = text.strip_prefix(prefix) {
            return u64::from_str_radix(digits, radix).ok().map(Number::from);
        }
    }
    let number: Decimal = text.parse().ok()?;
    // What JSON can write keeps its digits, as it would in a request.
    text.parse().or_else(|_| number.to_string().parse()).ok()
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
