//! What a write changed in a case's data, as its history keeps it.

use casework_model::Segment;
use minicbor::{Decode, Encode};
use serde::Serialize;
use serde_json::Value;

use crate::eraser::data_path;
use crate::{Eraser, Json};

/// What a change takes besides its values and the keys of its path.
const OVERHEAD: usize = 8;

/// How many bytes of changes an event may still keep.
#[derive(Clone, Copy)]
pub(crate) struct DiffRoom {
    pub all: usize,
    /// Of any one new value.
    pub to: usize,
}

#[derive(Debug, Encode, Decode)]
pub(crate) struct Change {
    #[n(0)]
    pub at: Vec<Segment>,
    #[n(1)]
    pub to: Json,
    #[n(2)]
    pub from: Json,
    /// Whether `from` and `to` were too long to keep, or have been redacted.
    #[n(3)]
    omitted: Option<[bool; 2]>,
}

impl Change {
    /// What a redaction did to a place in the data.
    pub fn redacted(at: Vec<Segment>) -> Self {
        Self { at, to: Json::default(), from: Json::default(), omitted: Some([true, false]) }
    }

    /// Returns whether that has changed it. A path below a redacted one is cut, as its keys are part of the value.
    pub fn redact(&mut self, eraser: &mut Eraser) -> bool {
        let taken = [&mut self.from, &mut self.to].map(|side| eraser.take_from(&self.at, side));
        let Some(length) = eraser.covers(&self.at) else { return taken.contains(&true) };
        let (is_below, [from, to]) = (length < self.at.len(), self.omitted.unwrap_or_default());
        self.omitted = Some([from || taken[0] || is_below, to || taken[1] || is_below]);
        self.at.truncate(length);
        true
    }
}

/// The changes of one event.
pub(crate) struct Diff {
    pub list: Vec<Change>,
    /// `None` once a last change has been added that stands for all that did not fit.
    left: Option<DiffRoom>,
}

impl Diff {
    pub fn new(allowance: DiffRoom) -> Self {
        Self { list: Vec::new(), left: Some(allowance) }
    }

    /// Adds the deepest places at which two values differ. Lists are compared position by position.
    pub fn compare(&mut self, at: &mut Vec<Segment>, from: &Value, to: &Value) {
        let mut inner = |segment: Segment, from: Option<&Value>, to: Option<&Value>| {
            at.push(segment);
            self.compare(at, from.unwrap_or(&Value::Null), to.unwrap_or(&Value::Null));
            at.pop();
        };
        match (from, to) {
            (Value::Object(from), Value::Object(to)) => {
                let removed = from.keys().filter(|key| !to.contains_key(*key));
                to.keys().chain(removed).for_each(|key| inner(Segment::Key(key.into()), from.get(key), to.get(key)));
            }
            (Value::Array(from), Value::Array(to)) => {
                (0..from.len().max(to.len())).for_each(|at| inner(Segment::Index(at as u32), from.get(at), to.get(at)));
            }
            _ if from != to => self.add(at, from, to),
            _ => {}
        }
    }

    /// The old value goes first, as nothing else has it any more.
    pub fn add(&mut self, at: &[Segment], from: &Value, to: &Value) {
        let Some(left) = &mut self.left else { return };
        let keys = at.iter().map(|segment| if let Segment::Key(key) = segment { key.len() + 3 } else { 3 });
        let Some(mut room) = left.all.checked_sub(OVERHEAD + keys.sum::<usize>()) else {
            let (from, to) = Default::default();
            self.list.push(Change { at: Vec::new(), from, to, omitted: Some([true; 2]) });
            self.left = None;
            return;
        };
        let mut keep = |value: &Value, most: usize| {
            let json = if value.is_null() { Json::default() } else { Json::of(value) };
            (json.bytes() <= room.min(most)).then(|| room -= json.bytes()).map(|()| json)
        };
        let (from, to) = (keep(from, usize::MAX), keep(to, left.to));
        left.all = room;
        let omitted = Some([from.is_none(), to.is_none()]).filter(|sides| sides.contains(&true));
        self.list.push(Change { at: at.to_vec(), from: from.unwrap_or_default(), to: to.unwrap_or_default(), omitted });
    }
}

/// Changes as users see them.
pub(crate) fn show(changes: Vec<Change>) -> Json {
    #[derive(Serialize)]
    struct Shown {
        path: String,
        from: Json,
        to: Json,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        omitted: Vec<&'static str>,
    }
    let show = |Change { at, from, to, omitted }| {
        let sides = ["from", "to"].into_iter().zip(omitted.unwrap_or_default());
        let omitted = sides.filter_map(|(side, is_omitted)| is_omitted.then_some(side)).collect();
        Shown { path: data_path(&at), from, to, omitted }
    };
    Json::of(&Vec::from_iter(changes.into_iter().map(show)))
}
