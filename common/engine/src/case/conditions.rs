//! The conditions that a case keeps testing, and what each of them reads.
//!
//! A change looks up the conditions that read what it has changed. So one of 10,000 branches can change its own item
//! without the other branches' conditions being tested, or even fetched.

use std::collections::BTreeSet;
use std::ops::Range;

use casework_model::Segment;
use minicbor::{Decode, Encode};
use serde_json::Value;

use crate::paged::{Paged, Rare, Table, need_each};
use crate::{Id, Result};

/// Below this depth, a part of the data counts as the part that holds it.
const DEEPEST: usize = 16;
/// A list or a map with more differences than this counts as changed throughout.
const MOST_DIFFERENCES: usize = 256;
/// A run that has changed more subjects than this counts as having changed everything, which keeps it small.
const MOST_CHANGED: usize = 4096;

/// Something that a condition can read, as a path of numbers. It includes every subject whose path starts with its own.
///
/// Keys are hashed, so it is short and holds none of the data. Two keys with one hash cost only a needless test.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(transparent)]
pub(crate) struct Subject(#[n(0)] Vec<u32>);

/// The first number of a subject.
enum Root {
    Data,
    Case,
    Flow,
    Settings,
    History,
}

/// It leaves room above every number for the bound of a range.
fn number(bits: u64) -> u32 {
    bits as u32 & (u32::MAX >> 1)
}

/// In an expression, `1` and `'1'` name the same entry.
fn number_of_key(key: &str) -> u32 {
    number(key.parse().unwrap_or_else(|_| xxhash_rust::xxh3::xxh3_64(key.as_bytes())))
}

impl Subject {
    pub fn everything() -> Self {
        Self(Vec::new())
    }

    pub fn data<'s>(path: impl IntoIterator<Item = &'s Segment>) -> Self {
        let numbers = path.into_iter().map(|segment| match segment {
            Segment::Key(key) => number_of_key(key),
            Segment::Index(index) => number((*index).into()),
        });
        Self([Root::Data as u32].into_iter().chain(numbers).take(DEEPEST).collect())
    }

    /// The case's status, stage and urgency.
    pub fn case() -> Self {
        Self(vec![Root::Case as u32])
    }

    /// A flow's own variables.
    pub fn flow(flow: Id) -> Self {
        Self(vec![Root::Flow as u32, number(flow.0)])
    }

    /// The settings as they are now. A case does not hear of a change to them, so it looks for the conditions that were
    /// last tested under other settings.
    pub fn settings(settings: &serde_json::Map<String, Value>) -> Self {
        Self(vec![Root::Settings as u32, number_of_key(crate::Json::of(settings).text())])
    }

    /// It changes with every event. Only the conditions that read everything read it.
    pub fn history() -> Self {
        Self(vec![Root::History as u32])
    }

    /// Adds the deepest parts of this subject in which two of its values differ.
    pub fn differences(&mut self, from: Option<&Value>, to: Option<&Value>, found: &mut Vec<Self>) {
        let (before, goes_deeper) = (found.len(), self.0.len() < DEEPEST);
        let mut within = |part: u32, from, to| {
            self.0.push(part);
            self.differences(from, to, found);
            self.0.pop();
            found.len() - before <= MOST_DIFFERENCES
        };
        let is_told = match (from, to) {
            (Some(Value::Object(from)), Some(Value::Object(to))) if goes_deeper => {
                let mut keys = to.keys().chain(from.keys().filter(|key| !to.contains_key(*key)));
                keys.all(|key| within(number_of_key(key), from.get(key), to.get(key)))
            }
            (Some(Value::Array(from)), Some(Value::Array(to))) if goes_deeper => {
                (0..from.len().max(to.len())).all(|at| within(number(at as u64), from.get(at), to.get(at)))
            }
            _ => from == to,
        };
        if !is_told {
            found.truncate(before);
            found.push(self.clone());
        }
    }

    /// The keys of the conditions that read just this subject.
    fn readers(&self) -> Range<(Self, Id)> {
        (self.clone(), Id::MIN)..(self.clone(), Id::MAX)
    }

    /// The keys of the conditions that read this subject or a part of it.
    fn readers_within(&self) -> Range<(Self, Id)> {
        (self.clone(), Id::MIN)..(Self([&self.0[..], &[u32::MAX]].concat()), Id::MIN)
    }
}

#[derive(Debug, Default, Encode, Decode)]
pub(crate) struct Condition {
    /// Sorted, without repeats.
    #[n(0)]
    pub reads: Vec<Subject>,
    /// The broken item that says why it cannot be worked out.
    #[n(1)]
    pub broken: Option<Id>,
}

#[derive(Debug, Default, Encode, Decode)]
pub(crate) struct Conditions {
    /// By the id of the wait or the SLA that has it.
    #[n(0)]
    pub open: Table<Id, Condition>,
    /// An entry for each of each condition's [`reads`](Condition::reads).
    #[n(1)]
    pub readers: Table<(Subject, Id), ()>,
}

impl Conditions {
    /// Adds a condition, or changes what it reads.
    pub fn list(&mut self, id: Id, reads: Vec<Subject>) -> Result<()> {
        if self.open.get(&id)?.is_some_and(|listed| listed.reads == reads) {
            return Ok(());
        }
        let broken = self.remove(id)?.and_then(|listed| listed.broken);
        need_each(&reads, |subject| self.readers.insert((subject.clone(), id), ()).map(drop))?;
        self.open.insert(id, Condition { reads, broken }).map(drop)
    }

    pub fn remove(&mut self, id: Id) -> Result<Option<Condition>> {
        let Some(condition) = self.open.remove(&id)? else { return Ok(None) };
        need_each(&condition.reads, |subject| self.readers.remove(&(subject.clone(), id)).map(drop))?;
        Ok(Some(condition))
    }

    /// The conditions that read one of these subjects, a part of one, or something that holds one.
    pub fn affected_by(
        &self,
        changed: &BTreeSet<Subject>,
        settings: &serde_json::Map<String, Value>,
    ) -> Result<BTreeSet<Id>> {
        let holders = changed.iter().flat_map(|Subject(path)| (0..path.len()).map(|end| &path[..end]));
        let holders = BTreeSet::from_iter(holders).into_iter().map(|path| Subject(path.to_vec()).readers());
        let mut ranges = Vec::from_iter(changed.iter().map(Subject::readers_within).chain(holders));
        let any_settings = Subject(vec![Root::Settings as u32]).readers_within();
        if self.readers.first(any_settings.clone())?.is_some() {
            let present = Subject::settings(settings).readers();
            ranges.extend([any_settings.start..present.start, present.end..any_settings.end]);
        }
        let mut affected = BTreeSet::new();
        need_each(ranges, |range| {
            self.readers.range(range).map(|found| affected.extend(found.map(|(key, ())| key.1)))
        })?;
        Ok(affected)
    }
}

/// A case without conditions stores nothing for them.
impl Rare for Conditions {
    fn tables(&self) -> impl Iterator<Item = &dyn Paged> {
        [&self.open as &dyn Paged, &self.readers].into_iter()
    }

    fn tables_mut(&mut self) -> impl Iterator<Item = &mut dyn Paged> {
        [&mut self.open as &mut dyn Paged, &mut self.readers].into_iter()
    }

    fn is_spent(&self) -> bool {
        self.open.is_empty()
    }
}

/// The testing that a run has yet to do. It goes in rounds, each of the conditions that the round before has affected.
#[derive(Debug, Default, Encode, Decode)]
pub(crate) struct Tests {
    /// What is left of this round.
    #[n(0)]
    pub round: BTreeSet<Id>,
    /// What has changed since this round began.
    #[n(1)]
    pub changed: BTreeSet<Subject>,
    /// The next round tests these whatever has changed.
    #[n(2)]
    pub added: BTreeSet<Id>,
    /// How many it has tested.
    #[n(3)]
    pub done: usize,
    /// The flows whose waits these tests have ended.
    #[n(4)]
    pub woken: BTreeSet<Id>,
}

impl Tests {
    pub fn note(&mut self, subject: Subject) {
        if self.changed.first().is_some_and(|first| first.0.is_empty()) {
            return;
        }
        self.changed.insert(subject);
        if self.changed.len() > MOST_CHANGED {
            self.changed = [Subject::everything()].into();
        }
    }

    pub fn are_pending(&self) -> bool {
        !self.round.is_empty() || !self.changed.is_empty() || !self.added.is_empty()
    }
}
