//! A case's JSON object: parsed only when read, fetched only when read if it is big, and rewritten only when changed.

use std::sync::OnceLock;

use bytes::Bytes;
use casework_model::{Lean, Limits, Segment, check_key, check_storable, depth, get_at, set_at};
use minicbor::{Decode, Encode};
use serde_json::Value;

use super::Case;
use super::conditions::Subject;
use super::parts::{FlowItem, Locals};
use crate::error::invalid;
use crate::json::{check_nesting, check_size, size};
use crate::paged::{PageId, PageWriter, Paged, Pages};
use crate::stored::{self, Blob};
use crate::{Halt, Json, Need, Result};

/// Longer text than this lives in a page. Nearly every request needs the data, and up to about here carrying it with
/// the head costs Redis less than a second round trip does.
const HEAD_BYTES: usize = 8192;

#[derive(Debug, Encode, Decode)]
pub(crate) struct Data {
    #[n(0)]
    home: Home,
    #[cbor(skip)]
    fetched: Option<Blob>,
    #[cbor(skip)]
    value: OnceLock<Value>,
    /// Once it has changed, a bound on the length of its text. Measuring after each write would make a run of small
    /// writes to big data quadratic.
    #[cbor(skip)]
    at_most: Option<usize>,
}

#[derive(Debug, Encode, Decode)]
#[cbor(flat)]
enum Home {
    #[n(0)]
    Head(#[n(0)] Blob),
    #[n(1)]
    Page(#[n(0)] PageId),
}

/// Takes back one write.
pub(crate) struct Undo {
    at: Vec<Segment>,
    was: Option<Value>,
}

impl Data {
    pub fn new(json: Json) -> Self {
        let text = if json.is_null() { Bytes::from_static(b"{}") } else { Bytes::from_owner(json) };
        Self { home: Home::Head(Blob(text)), fetched: None, value: OnceLock::new(), at_most: None }
    }

    /// It does not parse the data.
    pub fn json(&self) -> Result<Json> {
        match self.changed() {
            Some(value) => Ok(Json::of(value)),
            None => Json::from_text(self.text()?).map_err(|error| Halt::Damaged(error.to_string())),
        }
    }

    fn changed(&self) -> Option<&Value> {
        self.at_most.and(self.value.get())
    }

    pub fn get(&self) -> Result<&Value> {
        if let Some(value) = self.value.get() {
            return Ok(value);
        }
        let value = Lean::parse(self.text()?).map_err(|error| Halt::Damaged(error.to_string()))?;
        Ok(self.value.get_or_init(|| value))
    }

    /// Writes a value, or changes nothing. Returns `None` if the value was there already.
    pub fn set(&mut self, at: &[Segment], value: Value, limits: &Limits) -> Result<Option<Undo>> {
        let data = self.get()?;
        if get_at(data, at) == Some(&value) {
            return Ok(None);
        }
        if at.is_empty() {
            crate::check_data(&value, limits)?;
        }
        check_nesting(at.len() + depth(&value), limits)?;
        check_storable(&value).map_err(invalid)?;
        at.iter()
            .try_for_each(|part| if let Segment::Key(key) = part { check_key(key) } else { Ok(()) })
            .map_err(invalid)?;
        let changes_from = (1..at.len()).find(|&end| get_at(data, &at[..end]).is_none_or(Value::is_null));
        let changed = &at[..changes_from.unwrap_or(at.len())];
        // Data that is replaced whole is moved rather than copied.
        let was = get_at(data, changed).filter(|_| !at.is_empty()).cloned();
        let mut undo = Undo { at: changed.to_vec(), was };

        // A key takes at most six bytes for each of its own, and its punctuation.
        let keys = at.iter().map(|segment| if let Segment::Key(key) = segment { 6 * key.len() + 6 } else { 0 });
        let growth = size(&value) + keys.sum::<usize>();
        let before = match self.at_most {
            Some(bound) => bound,
            None => self.text()?.len(),
        };
        let Some(data) = self.value.get_mut() else { return Ok(None) };
        if at.is_empty() {
            undo.was = Some(data.take());
        }
        set_at(data, at, value).map_err(invalid)?;
        let bound = before.saturating_add(growth);
        let bound = if bound > limits.data_bytes { size(data) } else { bound };
        self.at_most = Some(bound);
        if let Err(rejection) = check_size(bound, limits) {
            self.undo(undo);
            return Err(rejection.into());
        }
        Ok(Some(undo))
    }

    /// Adds the subjects in which the data now differs from what a write found.
    pub fn differences(&self, write: &Undo, found: &mut Vec<Subject>) {
        let now = self.value.get().and_then(|data| get_at(data, &write.at));
        Subject::data(&write.at).differences(write.was.as_ref(), now, found);
    }

    /// Writes must be undone in reverse order.
    pub fn undo(&mut self, undo: Undo) {
        self.at_most = Some(usize::MAX);
        let Some(mut place) = self.value.get_mut() else { return };
        let (path, added) = match (&undo.was, undo.at.split_last()) {
            (None, Some((Segment::Key(key), parent))) => (parent, Some(key)),
            _ => (undo.at.as_slice(), None),
        };
        for segment in path {
            let inner = match segment {
                Segment::Key(key) => place.get_mut(key.as_str()),
                Segment::Index(index) => place.get_mut(*index as usize),
            };
            let Some(inner) = inner else { return };
            place = inner;
        }
        match (added, place) {
            (Some(key), Value::Object(map)) => drop(map.shift_remove(key.as_str())),
            (_, place) => *place = undo.was.unwrap_or_default(),
        }
    }

    fn text(&self) -> Result<&[u8]> {
        match (&self.home, &self.fetched) {
            (Home::Head(text), _) | (Home::Page(_), Some(text)) => Ok(text),
            (Home::Page(page), None) => Err(Halt::Need(Need::Pages(vec![*page]))),
        }
    }
}

impl Case {
    /// The page that a flow runs on, if it has one.
    pub(crate) fn item<'a>(&'a self, locals: Option<&'a Locals>) -> Result<Option<&'a Value>> {
        Ok(match locals.map(|locals| &locals.item) {
            None | Some(FlowItem::None) => None,
            Some(FlowItem::Page { at, was }) => Some(get_at(self.data.get()?, at).unwrap_or(was)),
            Some(FlowItem::Loose(value)) => Some(value),
        })
    }

    /// What a submission to a flow is merged into.
    pub(crate) fn submission_target<'a>(&'a self, locals: Option<&'a Locals>) -> Result<&'a Value> {
        self.item(locals)?.map_or_else(|| self.data.get(), Ok)
    }
}

impl Paged for Data {
    fn unfold(&mut self, pages: &Pages) -> Result<()> {
        if let Home::Page(page) = &self.home {
            self.fetched = pages.get(page).map(|page| stored::decode(page)).transpose()?;
        }
        Ok(())
    }

    fn fold(&mut self, writer: &mut PageWriter) {
        let text = match (self.changed(), &self.home) {
            (Some(value), _) => Blob(serde_json::to_vec(value).expect("a value is JSON").into()),
            (None, Home::Head(new)) if new.len() > HEAD_BYTES => new.clone(),
            (None, _) => return,
        };
        if let Home::Page(page) = self.home {
            writer.discard(page);
        }
        self.home = if text.len() > HEAD_BYTES { Home::Page(writer.write_compressed(&text)) } else { Home::Head(text) };
    }

    fn absent(&self, pages: &mut Vec<PageId>) {
        if let (Home::Page(page), None) = (&self.home, &self.fetched) {
            pages.push(*page);
        }
    }
}
