//! Taking values out of a case by their paths, and then finding their copies by what they are.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::str::FromStr;

use casework_model::{Name, Path, Root, Segment, normalize};
use serde_json::Value;

use crate::Json;

/// What stands in place of a copy.
const MARK: &str = "[redacted]";
/// A value of fewer bytes, such as `5` or `DE`, is too common to be taken for a copy wherever it is found.
const SHORTEST: usize = 4;
/// A longer text is known by this many of its first bytes, which bounds the work at each place in another text.
const LONGEST: usize = 128;
/// Errors cut the values that they quote. This many bytes of a value before an ellipsis are a copy.
const SHORTEST_CUT: usize = 8;
/// The most places of copies in the data that are reported.
const COPIES: usize = 100;

/// What a redaction is asked to erase.
#[derive(Clone, Debug)]
pub enum RedactionPath {
    Data(Vec<Segment>),
    /// What has been entered in the forms of case actions: in the fields of this name, or in all.
    Params(Option<Name>),
    /// The note at this position, or every note.
    Notes(Option<u32>),
}

impl FromStr for RedactionPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(rest) = text.strip_prefix("notes") {
            let position = rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.parse().ok());
            let is_valid = rest.is_empty() || position.is_some();
            return is_valid.then_some(Self::Notes(position)).ok_or("expected notes, or one such as notes[0]".into());
        }
        let Path { root, segments } = text.parse::<Path>().map_err(|error| error.to_string())?;
        match (root, &segments[..]) {
            (Root::Data, _) => Ok(Self::Data(segments)),
            (Root::Params, []) => Ok(Self::Params(None)),
            (Root::Params, [Segment::Key(field)]) => Ok(Self::Params(Some(field.clone()))),
            (Root::Params, _) => Err("expected params, or one field such as params.email".into()),
            (Root::Item, _) => Err("expected a path that starts with data, params or notes".into()),
        }
    }
}

impl fmt::Display for RedactionPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Data(segments) => f.write_str(&data_path(segments)),
            Self::Params(field) => {
                Path { root: Root::Params, segments: field.iter().cloned().map(Segment::Key).collect() }.fmt(f)
            }
            Self::Notes(Some(position)) => write!(f, "notes[{position}]"),
            Self::Notes(None) => f.write_str("notes"),
        }
    }
}

/// One redaction, with the values that it has taken so far.
#[derive(Debug)]
pub struct Eraser {
    /// Each path in the data, and whether a value has been found there.
    paths: Vec<(Vec<Segment>, bool)>,
    /// The same for the other paths.
    others: Vec<(RedactionPath, bool)>,
    /// Texts and numbers, with their letters made [small].
    long: BTreeSet<Vec<u8>>,
    /// Short values and booleans, each after the name of its field.
    short: BTreeSet<(Name, String)>,
    copies: BTreeSet<String>,
}

impl Eraser {
    pub(crate) fn new(all: &[RedactionPath]) -> Self {
        let (mut paths, mut others) = (Vec::new(), Vec::new());
        for path in all {
            match path {
                RedactionPath::Data(segments) => paths.push((segments.clone(), false)),
                other => others.push((other.clone(), false)),
            }
        }
        let (long, short, copies) = Default::default();
        Self { paths, others, long, short, copies }
    }

    pub(crate) fn data_paths(&self) -> Vec<Vec<Segment>> {
        self.paths.iter().map(|(path, _)| path.clone()).collect()
    }

    /// The paths at which there has never been a value.
    pub fn not_found(&self) -> Vec<String> {
        let in_data = self.paths.iter().filter(|(_, is_found)| !is_found).map(|(path, _)| data_path(path));
        in_data.chain(self.others.iter().filter(|(_, is_found)| !is_found).map(|(path, _)| path.to_string())).collect()
    }

    /// Whether any path outside the data passes a test. Those that do count as found.
    fn names(&mut self, test: impl Fn(&RedactionPath) -> bool) -> bool {
        let named = self.others.iter_mut().filter(|(path, _)| test(path));
        named.map(|(_, is_found)| *is_found = true).count() > 0
    }

    /// Remembers the values that the paths name in a case action's `params`. They then go as any copy does, which leaves
    /// a running action something to read.
    pub(crate) fn note_params(&mut self, params: &Json) {
        let Value::Object(params) = params.value() else { return };
        for (name, value) in &params {
            if self.names(|path| matches!(path, RedactionPath::Params(field) if field.as_ref().is_none_or(|it| it == name.as_str()))) {
                self.note(name, value);
            }
        }
    }

    /// Marks out the whole of the note at this position if a path names it, and else the copies in it. Returns whether
    /// it has done either.
    pub(crate) fn erase_in_note(&mut self, position: u32, text: &mut String) -> bool {
        if self.names(|path| matches!(path, RedactionPath::Notes(at) if at.is_none_or(|at| at == position))) {
            *text = MARK.into();
            return true;
        }
        self.erase_in_text(text)
    }

    /// The other places in the data that have, or had, one of the values.
    pub fn copies(&self) -> Vec<String> {
        self.copies.iter().cloned().collect()
    }

    /// The length of the shortest path at or above a place in the data.
    pub(crate) fn covers(&self, at: &[Segment]) -> Option<usize> {
        self.paths.iter().filter(|(path, _)| at.starts_with(path)).map(|(path, _)| path.len()).min()
    }

    /// Takes what the paths name out of a value that is, or was, at a place in the data. Returns those that it has met.
    pub(crate) fn take(&mut self, at: &[Segment], value: &mut Value) -> Vec<Vec<Segment>> {
        let mut met = Vec::new();
        for number in 0..self.paths.len() {
            let path = self.paths[number].0.clone();
            let is_met = match path.strip_prefix(at) {
                Some(inner) => self.note(field(&path), &remove(value, inner)),
                None => at.starts_with(&path) && self.note(field(at), &value.take()),
            };
            self.paths[number].1 |= is_met;
            met.extend(is_met.then_some(path));
        }
        met
    }

    /// As [`Self::take`], and returns whether that has changed it.
    pub(crate) fn take_from(&mut self, at: &[Segment], json: &mut Json) -> bool {
        let concerns = |(path, _): &(Vec<Segment>, bool)| path.starts_with(at) || at.starts_with(path);
        self.paths.iter().any(concerns) && edit(json, |value| !self.take(at, value).is_empty())
    }

    /// Takes from a signal or a reply whatever it could put at one of the paths, wherever in the data it is to go.
    pub(crate) fn take_arriving(&mut self, json: &mut Json) {
        edit(json, |value| {
            let mut has_changed = false;
            for (number, (path, _)) in self.paths.clone().iter().enumerate() {
                for start in 0..path.len().max(1) {
                    let is_met = self.note(field(path), &remove(value, &path[start..]));
                    self.paths[number].1 |= is_met;
                    has_changed |= is_met;
                }
            }
            has_changed
        });
    }

    /// Remembers all the texts and numbers in a value. Returns whether there was a value.
    fn note(&mut self, field: &str, value: &Value) -> bool {
        match value {
            Value::Null => return false,
            Value::Array(items) => items.iter().for_each(|item| _ = self.note(field, item)),
            Value::Object(map) => map.iter().for_each(|(key, item)| _ = self.note(key, item)),
            Value::String(text) if text.trim().len() >= SHORTEST => {
                // An error quotes a text as JSON, and a group or a key is in its normal form.
                // In capitals it may have other letters, as `ß` becomes `SS`.
                let (quoted, capitals) = (value.to_string(), text.trim().to_uppercase());
                for spelling in [text.trim(), quoted[1..quoted.len() - 1].trim(), &normalize(text), &capitals] {
                    self.long.insert(small_start(spelling));
                }
            }
            Value::Number(number) if number.to_string().len() >= SHORTEST => {
                self.long.insert(small_start(&number.to_string()));
            }
            Value::String(text) if text.is_empty() => {}
            _ => _ = self.short.insert((field.into(), value.to_string())),
        }
        true
    }

    /// Marks out the copies in some JSON, and returns whether there were any.
    pub fn erase_in_json(&self, json: &mut Json) -> bool {
        edit(json, |value| self.erase_in("", value))
    }

    /// Marks out the copies in a text, and returns whether there were any.
    pub fn erase_in_text<T: AsRef<str> + From<String>>(&self, text: &mut T) -> bool {
        self.without_copies(text.as_ref()).map(|erased| *text = erased.into()).is_some()
    }

    fn erase_in(&self, field: &str, value: &mut Value) -> bool {
        match value {
            Value::Array(items) => items.iter_mut().map(|item| self.erase_in(field, item)).fold(false, or),
            Value::Object(map) => {
                let mut has_changed = false;
                for (mut key, mut item) in std::mem::take(map) {
                    has_changed |= self.erase_in(&key, &mut item);
                    has_changed |= !is_word(&key) && self.erase_in_text(&mut key);
                    map.insert(key, item);
                }
                has_changed
            }
            _ => self.erased(field, value).map(|erased| *value = erased.into()).is_some(),
        }
    }

    /// Notes where a value that is, or was, at a place in the data has copies. They are fields in their own right, and may
    /// only happen to be equal, so erasing them is for the caller to ask.
    pub(crate) fn find_copies(&mut self, at: &mut Vec<Segment>, value: &Value) {
        let is_copy = |key: &str| !is_word(key) && self.without_copies(key).is_some();
        // A path with the value in it would be one more copy, so the map is named instead.
        let keyed = at.iter().position(|part| matches!(part, Segment::Key(key) if is_copy(key)));
        let has_key = value.as_object().is_some_and(|map| map.keys().any(|key| is_copy(key)));
        if let Some(length) = keyed.or(has_key.then_some(at.len())) {
            return self.note_copy(&at[..length]);
        }
        let mut inner = |segment, item| {
            at.push(segment);
            self.find_copies(at, item);
            at.pop();
        };
        match value {
            Value::Array(items) => items.iter().zip(0..).for_each(|(item, index)| inner(Segment::Index(index), item)),
            Value::Object(map) => map.iter().for_each(|(key, item)| inner(Segment::Key(key.into()), item)),
            _ if self.erased(field(at), value).is_some() => self.note_copy(at),
            _ => {}
        }
    }

    fn note_copy(&mut self, at: &[Segment]) {
        if self.copies.len() < COPIES {
            self.copies.insert(data_path(at));
        }
    }

    /// What is left of a text, a number or a boolean, if it is a copy or holds one.
    fn erased(&self, field: &str, value: &Value) -> Option<String> {
        let is_short = || !self.short.is_empty() && self.short.contains(&(field.into(), value.to_string()));
        match value {
            Value::String(text) if text.trim().len() >= SHORTEST => self.without_copies(text),
            Value::Number(number) if self.long.contains(&small_start(&number.to_string())) => Some(MARK.into()),
            _ => is_short().then(|| MARK.into()),
        }
    }

    fn without_copies(&self, text: &str) -> Option<String> {
        let (small, mut erased, mut done) = (small(text), String::new(), 0);
        for (start, _) in text.char_indices() {
            if start >= done
                && is_edge(&small, start)
                && let Some(length) = self.copy_at_start(&small[start..])
            {
                erased.extend([&text[done..start], MARK]);
                done = start + length;
            }
        }
        (done > 0).then(|| erased + &text[done..])
    }

    /// The length of the longest copy that a text starts with. A long one is taken to reach the end.
    fn copy_at_start(&self, text: &[u8]) -> Option<usize> {
        let shared = |value: &Vec<u8>| value.iter().zip(text).take_while(|(one, other)| one == other).count();
        let is_cut = |length: &usize| {
            *length >= SHORTEST_CUT && ["…", ".."].iter().any(|dots| text[*length..].starts_with(dots.as_bytes()))
        };
        // The values that share the most with the text are its two neighbours in the order.
        let mut start = &text[..text.len().min(LONGEST)];
        if let Some(cut) = self.long.range::<[u8], _>((Excluded(start), Unbounded)).next().map(shared).filter(is_cut) {
            return Some(cut);
        }
        loop {
            let value = self.long.range::<[u8], _>((Unbounded, Included(start))).next_back()?;
            match shared(value) {
                LONGEST => return Some(text.len()),
                length if length < SHORTEST => return None,
                length if (length == value.len() && is_edge(text, length)) || is_cut(&length) => return Some(length),
                length => start = &text[..length.min(value.len() - 1)],
            }
        }
    }
}

pub(crate) fn data_path(segments: &[Segment]) -> String {
    Path { root: Root::Data, segments: segments.to_vec() }.to_string()
}

fn or(one: bool, other: bool) -> bool {
    one || other
}

/// Such a key names a field, even if a value such as `email` is spelt like it.
fn is_word(key: &str) -> bool {
    key.chars().all(|letter| letter.is_alphabetic() || letter == '_')
}

/// Each letter is made small unless that would change its length, so places in the text stay as they are.
fn small(text: &str) -> Vec<u8> {
    let small = |letter: char| {
        letter.to_lowercase().next().filter(|small| small.len_utf8() == letter.len_utf8()).unwrap_or(letter)
    };
    String::from_iter(text.chars().map(small)).into_bytes()
}

fn small_start(text: &str) -> Vec<u8> {
    let mut start = small(text.char_indices().nth(LONGEST).map_or(text, |(end, _)| &text[..end]));
    start.truncate(LONGEST);
    start
}

/// Whether a place in a text is not within a word or a number. Scripts that put no space between words have no such place.
fn is_edge(text: &[u8], at: usize) -> bool {
    at == 0 || !(text[at - 1].is_ascii_alphanumeric() && text.get(at).is_some_and(u8::is_ascii_alphanumeric))
}

/// The name of the innermost field on a path.
fn field(path: &[Segment]) -> &str {
    path.iter()
        .rev()
        .find_map(|part| if let Segment::Key(key) = part { Some(key.as_str()) } else { None })
        .unwrap_or("")
}

/// An element of a list becomes `null`, so that the others keep their positions.
fn remove(value: &mut Value, path: &[Segment]) -> Value {
    let removed = match (path, value) {
        ([], value) => Some(value.take()),
        ([Segment::Key(key)], Value::Object(map)) => map.shift_remove(key.as_str()),
        ([Segment::Key(key), rest @ ..], value) => value.get_mut(key.as_str()).map(|inner| remove(inner, rest)),
        ([Segment::Index(index), rest @ ..], value) => value.get_mut(*index as usize).map(|inner| remove(inner, rest)),
    };
    removed.unwrap_or_default()
}

/// Returns what `change` does, which is whether it has changed the value.
fn edit(json: &mut Json, change: impl FnOnce(&mut Value) -> bool) -> bool {
    let mut value = json.value();
    change(&mut value).then(|| *json = value.into()).is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn eraser(mut data: Value) -> Eraser {
        let mut eraser = Eraser::new(&[RedactionPath::Data(Vec::new())]);
        eraser.take(&[], &mut data);
        eraser
    }

    #[test]
    fn a_copy_in_a_text_is_found_whole_quoted_or_cut_but_not_within_a_word() {
        let long = "é".repeat(100);
        let eraser =
            eraser(json!(["Anna", "Anna Díaz", "anna.diaz@example.com", "a \"b\" c", 1234, "東京都", long, "DE"]));
        for (text, wanted) in [
            ("ANNA, Anna Díaz and Anna Diaz", "[redacted], [redacted] and [redacted] Diaz"),
            ("Hannah, Annabel, 12345 and DE", "Hannah, Annabel, 12345 and DE"),
            ("card 1234.", "card [redacted]."),
            (r#"found "a \"b\" c""#, r#"found "[redacted]""#),
            ("found anna.diaz@exa…", "found [redacted]…"),
            ("found anna.diaz@e...", "found [redacted]..."),
            ("住所は東京都です", "住所は[redacted]です"),
            (&format!("a {long} b"), "a [redacted]"),
        ] {
            let mut found = text.to_owned();
            assert_eq!(eraser.erase_in_text(&mut found), text != wanted, "{text}");
            assert_eq!(found, wanted);
        }
    }

    #[test]
    fn a_copy_is_found_in_the_capitals_of_any_script() {
        let eraser = eraser(json!(["Jürgen Müller", "иван петров", "Straße 7", "Οδός"]));
        let mut text = "JÜRGEN MÜLLER, Иван Петров, STRASSE 7, ΟΔΌΣ and İ".to_owned();
        assert!(eraser.erase_in_text(&mut text));
        assert_eq!(text, "[redacted], [redacted], [redacted], [redacted] and İ");
    }

    #[test]
    fn a_short_value_is_a_copy_only_under_the_name_of_its_field() {
        let eraser = eraser(json!({"age": 41, "ill": true, "zip": 12345, "by": "email", "to": "a@b.example"}));
        let mut json =
            json!({"age": [41, 42], "n": 41, "ill": true, "ok": true, "code": 12345, "email": {"a@b.example": 1}})
                .into();
        assert!(eraser.erase_in_json(&mut json));
        let wanted = json!({"age": [MARK, 42], "n": 41, "ill": MARK, "ok": true, "code": MARK, "email": {MARK: 1}});
        assert_eq!(json.value(), wanted);
    }
}
