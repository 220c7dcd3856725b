//! The index entries that a case stands for, and how to read them back.
//!
//! An entry is a group, a zero byte and a sort key. A group is made of the fields that queries filter by, so a query
//! merges whole groups and never skips an entry, and the number of groups does not grow with the number of cases.

mod restricted;

use std::collections::BTreeSet;

use casework_calendar::Instant;
use casework_model::{Name, decompose, double_text, normalize, number_text};
pub use restricted::{Parts, plain_group};
use serde_json::Number;

use crate::case::parts::Cause;
use crate::view::SlaState;
use crate::{Address, Case, CaseId, Id, Lock, cause_of};

/// Ends each field of a group.
const END: u8 = 0x1f;
/// Stands before a control character, which is moved up by 0x40.
const ESCAPE: u8 = 0x1e;
/// A longer indexed value is cut, and told from others by a hash.
const VALUE_CHARACTERS: usize = 100;
const TIME_BYTES: usize = 7;

/// The first field of a group, and those that follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Listing {
    /// Type, version, stage, status; oldest first.
    Cases = b'c',
    /// The parent's id, then as `Cases`.
    Children = b'p',
    /// An `index`'s name and value, then as `Cases`.
    Indexed = b'x',
    /// `w`, `o` or `-` (routed to a workbasket, an operator or nobody), the name, `task` or `wait`; most urgent first.
    Assignments = b'a',
    /// Type, queue, action, step; oldest first. Each sort key ends with the item's error.
    Broken = b'e',
    /// As `Broken`, and then the [cause](crate::cause_of).
    Causes = b'k',
    /// No fields: the child cases that are broken, by id, so that a case's descendants are together.
    BrokenChildren = b'd',
    /// State (`past_goal` or `past_deadline`), the SLA's name, type; by deadline.
    Slas = b's',
    /// The operator; by expiry.
    Locks = b'l',
    /// The name of a signal by key that nobody has taken; oldest first.
    Signals = b'g',
    /// Its key as an [`indexed_value`], then as `Signals`.
    SignalsByKey = b'y',
    /// No fields: the cases that the database has yet to hear of, the one that changed longest ago first.
    Uncopied = b'u',
    /// For the service's own records: what they are.
    Own = b'z',
}

fn push_field(group: &mut Vec<u8>, field: &str) {
    for &byte in field.as_bytes() {
        if byte < 0x20 { group.extend([ESCAPE, byte + 0x40]) } else { group.push(byte) }
    }
    group.push(END);
}

impl Listing {
    /// Whether a prefix is of a listing whose entries stand for cases or their parts.
    pub fn is_of_cases(prefix: &[u8]) -> bool {
        let others = [Self::Signals, Self::SignalsByKey, Self::Uncopied, Self::Own];
        others.iter().all(|other| prefix.first() != Some(&(*other as u8)))
    }

    /// A group's name, or with only its first fields the prefix of several.
    pub fn group(self, fields: &[&str]) -> Vec<u8> {
        let mut group = Vec::with_capacity(96);
        group.push(self as u8);
        fields.iter().for_each(|field| push_field(&mut group, field));
        group
    }

    /// An entry for one part of a record. `rank` comes before the time in its order.
    pub fn entry(
        self,
        fields: &[&str],
        rank: u8,
        at: Instant,
        tie: [u8; 5],
        record: &str,
        part: Option<Id>,
    ) -> Vec<u8> {
        let mut entry = self.group(fields);
        entry.extend([0, rank]);
        entry.extend(time_bytes(at));
        entry.extend(tie);
        entry.extend(record.as_bytes());
        if let Some(part) = part {
            entry.push(0);
            entry.extend(part.0.to_be_bytes());
        }
        entry
    }
}

/// The entries of one broken item, given the fields of [`Listing::Broken`].
pub fn of_broken(fields: [&str; 4], error: &str, tie: [u8; 5], item: &Pointer) -> [Vec<u8>; 2] {
    let entry =
        |listing: Listing, fields| listing.entry(fields, 0, item.at, tie, item.record.as_str(), Some(item.part));
    let cause = cause_of(error);
    [
        [&entry(Listing::Broken, &fields), error.as_bytes()].concat(),
        entry(Listing::Causes, &[&fields[..], &[&cause]].concat()),
    ]
}

/// The entry of a child case that has broken items or, with a `part`, that is set aside.
pub fn of_broken_child(record: &Address, part: Option<Id>) -> Option<Vec<u8>> {
    record.case()?.parent()?;
    Some(Listing::BrokenChildren.entry(&[], 0, Instant::MIN, [0; 5], record.as_str(), part))
}

/// Sorts just before the [`Listing::BrokenChildren`] entries of a case's descendants, whose keys all start with it.
pub fn sort_key_below(case: &CaseId) -> Vec<u8> {
    [&sort_key_before(Instant::MIN)[..], &[0; 5], case.as_str().as_bytes(), b"."].concat()
}

fn time_bytes(at: Instant) -> [u8; TIME_BYTES] {
    let [_, bytes @ ..] = (at.millis() - Instant::MIN.millis()).to_be_bytes();
    bytes
}

/// Sorts just before the unranked entries of this time.
pub fn sort_key_before(at: Instant) -> Vec<u8> {
    [0].into_iter().chain(time_bytes(at)).collect()
}

pub fn fields(group: &[u8]) -> Vec<String> {
    let unescape = |field: &[u8]| {
        let mut bytes = field.iter().copied();
        let plain = std::iter::from_fn(|| match bytes.next()? {
            ESCAPE => bytes.next().map(|byte| byte.wrapping_sub(0x40)),
            byte => Some(byte),
        });
        String::from_utf8_lossy(&plain.collect::<Vec<_>>()).into_owned()
    };
    let fields = plain_group(group).get(1..).and_then(|rest| rest.strip_suffix(&[END]));
    fields.map(|fields| fields.split(|&byte| byte == END).map(unescape).collect()).unwrap_or_default()
}

/// What a sort key says.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pointer {
    pub at: Instant,
    pub record: Address,
    pub part: Id,
}

impl Pointer {
    pub fn read(sort_key: &[u8]) -> Option<Self> {
        Self::read_with_error(sort_key).map(|(pointer, _)| pointer)
    }

    /// The error is empty but in [`Listing::Broken`].
    pub fn read_with_error(sort_key: &[u8]) -> Option<(Self, &str)> {
        let (time, rest) = sort_key.get(1..)?.split_first_chunk::<TIME_BYTES>()?;
        let millis = time.iter().fold(0, |sum, &byte| sum << 8 | i64::from(byte));
        let mut pieces = rest.get(5..)?.splitn(2, |&byte| byte == 0);
        let record = Address::parse(str::from_utf8(pieces.next()?).ok()?);
        let (part, error) = pieces.next().unwrap_or(&[0; 8]).split_first_chunk()?;
        let pointer = Self { at: Instant::MIN.plus_millis(millis), record, part: Id(u64::from_be_bytes(*part)) };
        Some((pointer, str::from_utf8(error).ok()?))
    }

    pub fn case(&self) -> Option<CaseId> {
        self.record.case()
    }
}

/// The form in which an `index`'s value is kept and looked up.
pub fn indexed_value(text: &str) -> String {
    match text.char_indices().nth(VALUE_CHARACTERS) {
        Some((end, _)) => format!("{}{:032x}", &text[..end], xxhash_rust::xxh3::xxh3_128(text.as_bytes())),
        None => text.to_owned(),
    }
}

/// The form in which a text is kept. One that reads as a number is marked, so that `1.10` never finds the text `1.1`.
pub fn indexed_text(text: &str) -> String {
    if text.parse::<Number>().is_ok() { indexed_value(&format!("\u{1}{text}")) } else { indexed_value(text) }
}

/// Every form in which a value that a query asks for may be kept: as that text, or as any number equal to it. A case
/// that has not changed since 0.1.0 has its text unmarked and as it was typed, and its decimal written as a double.
pub fn indexed_forms(typed: &str) -> BTreeSet<String> {
    let asked = &*normalize(typed);
    let number = asked.parse::<Number>().ok();
    let spellings = number.iter().flat_map(|number| [Some(number_text(number)), double_text(number)]).flatten();
    let texts = [indexed_text(asked), indexed_value(asked), indexed_value(typed), indexed_value(&decompose(asked))];
    spellings.map(|text| indexed_value(&text)).chain(texts).collect()
}

/// The entries of the parts at hand, sorted.
pub(crate) fn of(case: &Case) -> Vec<Vec<u8>> {
    let origin = &case.origin;
    let entry = |kind: Listing, fields: &[&str], rank, at, part| {
        kind.entry(fields, rank, at, origin.tie, case.id.as_str(), part)
    };
    let version = Name::of(case.version.0);
    let summary = [origin.case_type.as_str(), &version, case.stage.as_deref().unwrap_or_default(), &case.status];
    let listed = |kind, by: &[&str]| entry(kind, &[by, &summary].concat(), 0, origin.created_at, None);

    let mut entries = vec![entry(Listing::Cases, &summary, 0, origin.created_at, None)];
    entries.extend(case.id.parent().map(|parent| listed(Listing::Children, &[parent.as_str()])));
    entries.extend(case.indexed.iter().map(|(name, value)| listed(Listing::Indexed, &[name, value])));
    if let Some(lock) = &case.lock {
        let own = lock.cases.iter().filter(|(id, _)| *id == case.id);
        entries.extend(own.map(|(id, until)| of_lock(case, lock, id, *until)));
    }
    // Whoever sees the case only for their task finds it, and their own tasks, but none of its other parts. With those, a
    // split among many operators would have entries by the square of its branches.
    let (of_whole, mut of_tasks) = (entries.len(), Vec::new());
    for (id, assignment) in case.assignments.loaded() {
        let (route, name) = match (&assignment.operator, &assignment.workbasket) {
            (Some(operator), _) => ("o", operator.as_str()),
            (None, Some(workbasket)) => ("w", workbasket.as_str()),
            (None, None) if assignment.is_task() => ("-", ""),
            (None, None) => continue,
        };
        let kind = if assignment.is_task() { "task" } else { "wait" };
        let (rank, at) = (100 - case.urgency_of(assignment), origin.created_at.plus_millis(assignment.opened_after));
        if case.access.is_some() && route == "o" && assignment.is_task() {
            of_tasks.push((entries.len(), Name::from(&*normalize(name))));
        }
        entries.push(entry(Listing::Assignments, &[route, name, kind], rank as u8, at, Some(*id)));
    }
    for (id, item) in case.broken.loaded() {
        let action = if let Cause::Call(call) = &item.cause { call.action.as_str() } else { "" };
        let pointer = Pointer { at: item.at, record: (&case.id).into(), part: *id };
        entries.extend(of_broken(
            [&origin.case_type, &item.queue, action, &item.step],
            &item.error,
            origin.tie,
            &pointer,
        ));
    }
    if !case.broken.is_empty() {
        entries.extend(of_broken_child(&(&case.id).into(), None));
    }
    for (id, sla) in case.slas.loaded() {
        let state = match sla.state() {
            SlaState::PastGoal => "past_goal",
            SlaState::PastDeadline => "past_deadline",
            SlaState::Paused | SlaState::Pending | SlaState::Running => continue,
        };
        let at = sla.deadline.as_ref().map_or(Instant::MAX, |deadline| deadline.at);
        entries.push(entry(Listing::Slas, &[state, &sla.name, &origin.case_type], 0, at, Some(*id)));
    }
    if let (Some(access), Some(teams)) = (&case.access, case.teams()) {
        let mut of_tasks = of_tasks.into_iter().peekable();
        for (at, entry) in std::mem::take(&mut entries).into_iter().enumerate() {
            let holders = access.holders.keys().take(if at < of_whole { usize::MAX } else { 0 });
            let holder = of_tasks.next_if(|(place, _)| *place == at).map(|(_, operator)| operator);
            restricted::add_copies(&mut entries, &entry, teams, holders.chain(&holder));
        }
    }
    if let Some(lock) = &case.lock {
        for (id, until) in lock.cases.iter().filter(|(id, _)| *id != case.id) {
            let entry = of_lock(case, lock, id, *until);
            match lock.teams_of(id) {
                Some(teams) => restricted::add_copies(&mut entries, &entry, teams, [&lock.operator]),
                None => entries.push(entry),
            }
        }
    }
    entries.sort_unstable();
    entries
}

/// The entry of one of the cases that share the lock which `keeper` keeps.
fn of_lock(keeper: &Case, lock: &Lock, locked: &CaseId, until: Instant) -> Vec<u8> {
    Listing::Locks.entry(&[&lock.operator], 0, until, keeper.origin.tie, locked.as_str(), None)
}
