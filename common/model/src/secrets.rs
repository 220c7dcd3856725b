//! An application's files without the literal URLs and header values of its actions.

use crate::compile::is_definition;
use crate::yaml::{self, without_bom};
use crate::{Files, Limits, Node};

const HIDDEN: &str = "\"(hidden)\"";

/// Each value is hidden where it is written, which for an alias is at its anchor. A file that cannot be read to its end
/// is hidden whole.
pub fn hide_secrets(files: &mut Files, limits: &Limits) {
    let mut budget = yaml::budget(limits);
    for (name, text) in files.iter_mut().filter(|(name, _)| is_definition(name)) {
        let (file, mut secrets) = (yaml::read(name, text, &mut budget), Vec::new());
        file.documents.iter().for_each(|document| find(document, false, &mut secrets));
        if !file.whole || !secrets.is_empty() {
            *text = without(without_bom(text), secrets).filter(|_| file.whole).unwrap_or_else(|| HIDDEN.into());
        }
    }
}

/// It looks at any depth, as a scenario has applications inside it. What is under an `x-` key may be meant for actions.
fn find<'n>(node: &'n Node, in_actions: bool, secrets: &mut Vec<&'n Node>) {
    node.items().unwrap_or_default().iter().for_each(|item| find(item, in_actions, secrets));
    for (key, value) in node.entries().unwrap_or_default() {
        match key.key() {
            "url" | "smtp" if in_actions => secrets.push(value),
            "headers" if in_actions => secrets.extend(value.entries().unwrap_or_default().iter().map(|(_, text)| text)),
            _ => {}
        }
        find(value, in_actions || key.key() == "actions" || key.key().starts_with("x-"), secrets);
    }
}

fn without(text: &str, secrets: Vec<&Node>) -> Option<String> {
    let mut places: Vec<_> = secrets.into_iter().filter(|node| node.text().is_some()).map(Node::bytes).collect();
    places.sort_by_key(|place| place.start);
    places.dedup();
    let (mut shown, mut from) = (String::new(), 0);
    for place in places {
        // A block of text is written with its indentation and its last line break, which the rest of the file needs.
        let written = text.get(place.clone())?;
        shown += text.get(from..place.end - written.trim_start().len())?;
        shown += HIDDEN;
        from = place.end - (written.trim_start().len() - written.trim().len());
    }
    Some(shown + text.get(from..)?)
}
