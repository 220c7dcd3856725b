//! What is wrong with an application, and where.

use std::collections::HashMap;
use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

use crate::Files;
use crate::yaml::without_bom;

/// Errors past this many, and those on longer lines than this, are rendered without their source.
const MOST_SNIPPETS: usize = 200;
const LONGEST_LINE: usize = 10_000;

/// One error or warning. Lines and columns count from 1; columns and `length` count characters. With a `length` of 0
/// its line is not shown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Diagnostic {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub length: usize,
    pub message: String,
    /// What was probably meant.
    pub suggestion: Option<String>,
    #[serde(skip)]
    pub severity: Severity,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The text has no meaning for this release, so the application lacks that part or has a stand-in for it.
    #[default]
    NotUnderstood,
    /// The text breaks a rule or a limit, and is compiled as written.
    Refused,
    /// The text is allowed, but is probably not what was meant.
    Warning,
}

impl Severity {
    fn level(self) -> (Level<'static>, &'static str) {
        if self == Self::Warning { (Level::WARNING, "warning") } else { (Level::ERROR, "error") }
    }
}

/// Errors or warnings, in order of file and position.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostic {
    /// An error about a file as a whole.
    pub(crate) fn in_file(file: &str, message: String) -> Self {
        let severity = Severity::NotUnderstood;
        Self { file: file.into(), line: 1, column: 1, length: 0, message, suggestion: None, severity }
    }

    fn snippet(&self, line: &str, renderer: &Renderer) -> String {
        let byte = |column: usize| line.char_indices().nth(column).map_or(line.len(), |(byte, _)| byte);
        let start = self.column.saturating_sub(1);
        let span = byte(start)..byte(start.saturating_add(self.length));
        let label = self.suggestion.as_ref().map(|meant| format!("did you mean `{meant}`?"));
        let source = Snippet::source(line).line_start(self.line).path(self.file.as_str());
        let source = source.annotation(AnnotationKind::Primary.span(span).label(label));
        renderer.render(&[self.severity.level().0.primary_title(self.message.as_str()).element(source)])
    }
}

impl Diagnostics {
    /// Whether the application does all that its files say. If not, they were probably written for a newer release.
    pub fn all_understood(&self) -> bool {
        self.iter().all(|error| error.severity != Severity::NotUnderstood)
    }

    /// In the style of a compiler, each error with its line of source.
    pub fn render(&self, files: &Files, colour: bool) -> String {
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let mut lines: HashMap<&str, Vec<&str>> = HashMap::new();
        let mut text = String::new();
        for (position, error) in self.iter().enumerate() {
            let lines = lines.entry(&error.file).or_insert_with(|| {
                files.get(&error.file).map(|text| without_bom(text).lines().collect()).unwrap_or_default()
            });
            match lines.get(error.line.wrapping_sub(1)) {
                Some(line) if position < MOST_SNIPPETS && error.length > 0 && line.len() <= LONGEST_LINE => {
                    text += &error.snippet(line, &renderer);
                    text += "\n\n";
                }
                _ => text += &format!("{}: {error}\n", error.severity.level().1),
            }
        }
        format!("{}\n", text.trim_end())
    }
}

impl From<Vec<Diagnostic>> for Diagnostics {
    fn from(mut errors: Vec<Diagnostic>) -> Self {
        errors.sort();
        // A node that is reached through several aliases is checked once for each.
        errors.dedup();
        Self(errors)
    }
}

impl std::ops::Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = format!("{}:{}:{}: {}", self.file, self.line, self.column, self.message);
        if let Some(meant) = &self.suggestion {
            text += &format!(" (did you mean `{meant}`?)");
        }
        // Messages quote users' text, which must neither break the line nor steer a terminal.
        f.write_str(&text.replace(char::is_control, " "))
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Diagnostics {}
