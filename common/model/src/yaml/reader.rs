//! Builds the tree from the parser's events, within bounds on its depth and on what aliases add to it.

use std::collections::HashMap;
use std::sync::Arc;

use compact_str::CompactString;
use indexmap::IndexMap;
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, ScanError, Span, Tag};

use super::quoting::{QUOTE_IT, opens_expression};
use super::{Content, Node, Source, without_bom};
use crate::Diagnostic;

/// Everything that walks a tree recurses, so this bounds the stack.
const DEEPEST: usize = 128;
/// What a copied node counts for besides its text: about what writing it out would take.
const NODE_BYTES: usize = 8;
/// What a node that is written out counts for. It may take two bytes in the file, and takes hundreds once it is compiled.
const WRITTEN_BYTES: usize = 16;

pub(crate) struct File {
    pub documents: Vec<Node>,
    pub errors: Vec<Diagnostic>,
    /// False if an error kept the rest of the file from being read.
    pub whole: bool,
}

/// What the file's nodes count for and its aliases stand for is taken from `budget`, in bytes.
pub(crate) fn read(name: &str, text: &str, budget: &mut usize) -> File {
    let source = Arc::new(Source { name: name.into(), text: without_bom(text).into() });
    let mut reader = Reader {
        source: Arc::clone(&source),
        budget,
        open: Vec::new(),
        anchors: HashMap::new(),
        after_expression: false,
        file: File { documents: Vec::new(), errors: Vec::new(), whole: true },
    };
    let mut options = Options::default();
    options.set_emit_comments(false);
    let outcome = Parser::new_from_str_with_options(&source.text, options).try_for_each(|event| match event {
        Ok((event, span)) => reader.take(event, span),
        Err(error) => Err(reader.explain(&error)),
    });
    reader.file.whole = outcome.is_ok();
    reader.file.errors.extend(outcome.err());
    reader.file
}

/// A finished node, measured as if its aliases were written out.
#[derive(Clone)]
struct Measured {
    node: Node,
    bytes: usize,
    depth: usize,
}

/// A list or a map whose end has not come yet.
struct Open {
    span: Span,
    anchor: usize,
    children: Vec<Node>,
    bytes: usize,
    depth: usize,
}

struct Reader<'a> {
    source: Arc<Source>,
    budget: &'a mut usize,
    open: Vec<Open>,
    anchors: HashMap<usize, Measured>,
    /// Whether the last event was an unquoted expression.
    after_expression: bool,
    file: File,
}

impl Reader<'_> {
    fn take(&mut self, event: Event<'_>, span: Span) -> Result<(), Diagnostic> {
        self.after_expression = false;
        if let Some(tag) = event.tag() {
            self.check_tag(tag, span);
        }
        if matches!(event, Event::Scalar { .. } | Event::SequenceStart { .. } | Event::MappingStart { .. }) {
            let Some(left) = self.budget.checked_sub(WRITTEN_BYTES) else {
                return Err(self.error(span, "expected at most one value for each 16 bytes of `app_bytes`, found more"));
            };
            *self.budget = left;
        }
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let as_text = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let plain = matches!(style, ScalarStyle::Plain { .. }) && !as_text;
                self.after_expression = plain && value.starts_with('=');
                let bytes = NODE_BYTES + value.len();
                let node = self.node(span, Content::Scalar { text: value.into(), plain });
                self.finish(Measured { node, bytes, depth: 0 }, anchor_id);
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.check_depth(1, span)?;
                self.open.push(Open { span, anchor: anchor_id, children: Vec::new(), bytes: NODE_BYTES, depth: 1 });
            }
            Event::SequenceEnd { .. } => self.close(|_, items| Content::List(items.into())),
            Event::MappingEnd { .. } => self.close(Self::map),
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, span)?,
            _ => {}
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, span: Span) -> Result<(), Diagnostic> {
        let Some(target) = self.anchors.get(&anchor).cloned() else {
            return Err(self.error(span, "expected an alias of a finished value, found one inside its own anchor"));
        };
        self.check_depth(target.depth, span)?;
        let Some(left) = self.budget.checked_sub(target.bytes) else {
            return Err(self.error(span, "aliases expand past the limit on an application's size (`app_bytes`)"));
        };
        *self.budget = left;
        self.finish(target, 0);
        Ok(())
    }

    fn close(&mut self, content: impl FnOnce(&mut Self, Vec<Node>) -> Content) {
        let Some(Open { span, anchor, children, bytes, depth }) = self.open.pop() else { return };
        let content = content(self, children);
        self.finish(Measured { node: self.node(span, content), bytes, depth }, anchor);
    }

    /// Anchors are numbered from 1.
    fn finish(&mut self, finished: Measured, anchor: usize) {
        if anchor != 0 {
            self.anchors.insert(anchor, finished.clone());
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.bytes += finished.bytes;
                parent.depth = parent.depth.max(finished.depth + 1);
                parent.children.push(finished.node);
            }
            None if finished.node.is_null() => {}
            None => self.file.documents.push(finished.node),
        }
    }

    /// A key written in the map wins over a merged one, and an earlier merged one over a later.
    fn map(&mut self, children: Vec<Node>) -> Content {
        let mut entries: IndexMap<CompactString, (Node, Node, bool)> = IndexMap::with_capacity(children.len() / 2);
        let mut children = children.into_iter();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            if key.plain() == Some("<<") {
                for merged in value.items().unwrap_or(std::slice::from_ref(&value)) {
                    let Some(inherited) = merged.entries() else {
                        let message = format!("expected a map to merge, found {}", merged.describe());
                        self.file.errors.push(merged.error(message));
                        continue;
                    };
                    for (key, value) in inherited {
                        entries.entry(key.key().into()).or_insert_with(|| (key.clone(), value.clone(), false));
                    }
                }
            } else if key.scalar().is_none() {
                self.file.errors.push(key.error(format!("expected text as a key, found {}", key.describe())));
            } else if let Some((first, _, true)) = entries.get(key.key()) {
                let message = format!("{} is defined twice: here and at {}", key.describe(), first.place());
                self.file.errors.push(key.error(message));
            } else {
                entries.insert(key.key().into(), (key, value, true));
            }
        }
        Content::Map(entries.into_values().map(|(key, value, _)| (key, value)).collect())
    }

    fn check_tag(&mut self, tag: &Tag, span: Span) {
        if tag.suffix_in_namespace("tag:yaml.org,2002:").is_none() {
            let message = format!(
                "expected a value, found the YAML tag `{}`; quote text that starts with `!`, and start an expression with `=`",
                tag.original()
            );
            self.file.errors.push(self.error(span.tag_span().unwrap_or(span), &message));
        }
    }

    fn check_depth(&self, more: usize, span: Span) -> Result<(), Diagnostic> {
        if self.open.len() + more > DEEPEST {
            return Err(self.error(span, &format!("expected at most {DEEPEST} levels of nesting, found more")));
        }
        Ok(())
    }

    fn explain(&self, error: &ScanError) -> Diagnostic {
        let at = error.marker();
        let line = self.source.text.lines().nth(at.line().saturating_sub(1)).unwrap_or_default();
        let before: String = line.chars().take(at.col() + 1).collect();
        let advice = if line[..line.len() - line.trim_start().len()].contains('\t') {
            "; indent with spaces, as YAML allows no tabs there".into()
        } else if let Some(index) = self.source.text.lines().take(at.line()).position(has_false_space) {
            format!("; line {} has a no-break space where YAML needs an ordinary one", index + 1)
        } else if opens_expression(&before) || (self.after_expression && !before.trim_start().starts_with('-')) {
            format!("; if YAML has tripped over an expression, {QUOTE_IT}")
        } else {
            String::new()
        };
        self.error(Span::empty(*at), &format!("invalid YAML: {}{advice}", error.info()))
    }

    fn error(&self, span: Span, message: &str) -> Diagnostic {
        self.node(span, Content::List([].into())).error(message)
    }

    fn node(&self, span: Span, content: Content) -> Node {
        Node {
            source: Arc::clone(&self.source),
            line: span.start.line(),
            column: span.start.col() + 1,
            bytes: span.byte_range().unwrap_or_default(),
            content,
        }
    }
}

/// Text pasted from a web page often has these, in its indentation or after a key or a dash.
fn has_false_space(line: &str) -> bool {
    line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}')
}
