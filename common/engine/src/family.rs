//! A family's dependency index: a row for each member that a `cases` wait could look at, and one for each such wait.
//!
//! Members and waits write to it in commit order, which is what `after_wait_begins` is judged by. Each wait keeps
//! counts, so a member's change costs the same however many relatives it has.

use std::collections::BTreeMap;

use casework_calendar::Instant;
use casework_model::{Limits, Matching, Name, is_resolved, same_name};
use minicbor::{Decode, Encode};
use serde::Serialize;

use crate::case::NEW;
use crate::mail::Terms;
use crate::paged::{PAGE_BYTES, Paged, Record, Table, need};
use crate::{CaseId, CaseLetter, FamilyLetter, Id, Json, Letter, Result, size};

/// About the most that one turn sends. Each wait with `into` gets its own copy of the members' results.
const SENT_BYTES: usize = 8 << 20;
/// A longer result is kept apart from its member, so that it is read only for a wait that stores it.
const SHORT_RESULT: usize = 64;

/// The length of a result, and its case. Results lie in order of length, so writing one loads none that is much longer.
type ResultKey = (usize, CaseId);

#[derive(Debug, Default, Encode, Decode)]
pub struct Family {
    /// Numbers the changes.
    #[n(0)]
    tick: u64,
    #[n(1)]
    members: Table<(Name, CaseId), Member>,
    #[n(2)]
    waits: Table<(CaseId, Id), Wait>,
    /// The waits by scope and type.
    #[n(3)]
    watching: Table<(CaseId, Name, CaseId, Id), ()>,
    /// The waits that a turn left for the next, as it had sent enough; each with whether it has only just begun.
    #[n(4)]
    unjudged: Table<(CaseId, Id), bool>,
    #[n(5)]
    results: Table<ResultKey, Json>,
    /// The results that no member has any more. Removing one loads it, so a turn removes only so many.
    #[n(6)]
    outdated: Table<ResultKey, ()>,
}

#[derive(Clone, Debug, Encode, Decode)]
struct Member {
    #[n(0)]
    joined: u64,
    /// Each status that it has had, with the tick of its latest change to it; the present one last.
    #[n(1)]
    had: Vec<(Name, u64)>,
    #[n(2)]
    result: Json,
    /// The length of its result, if that is in [`Family::results`] instead.
    #[n(3)]
    apart: Option<usize>,
}

#[derive(Clone, Debug, Encode, Decode)]
struct Wait {
    #[n(0)]
    terms: Terms,
    /// Only changes after this tick count.
    #[n(1)]
    since: u64,
    /// How many members are in each [`Verdict`].
    #[n(2)]
    tally: [u64; 3],
    /// Whether the waiting case has been told that it is impossible.
    #[n(3)]
    warned: bool,
}

/// Asks which cases count so far, for a `cases` wait that is ending early.
#[derive(Debug)]
pub struct Inquiry {
    pub wait: Id,
    pub(crate) case: CaseId,
    pub(crate) terms: Terms,
    pub(crate) data_bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Counts,
    Pending,
    /// It has resolved without counting.
    Lost,
}

impl Member {
    fn status(&self) -> &str {
        self.had.last().map_or(NEW, |(status, _)| status)
    }
}

impl Wait {
    fn new(terms: &Terms, tick: u64) -> Self {
        Self {
            terms: terms.clone(),
            since: if terms.after_wait_begins { tick } else { 0 },
            tally: [0; 3],
            warned: false,
        }
    }

    fn verdict(&self, member: &Member) -> Verdict {
        let resolved = is_resolved(member.status());
        let change = match &self.terms.status {
            Some(wanted) => member.had.iter().find(|(status, _)| same_name(status, wanted)),
            None => member.had.last().filter(|_| resolved),
        };
        match change {
            Some((_, tick)) if *tick > self.since => Verdict::Counts,
            _ if resolved => Verdict::Lost,
            _ => Verdict::Pending,
        }
    }

    fn is_met(&self) -> bool {
        match (self.tally, self.terms.matching) {
            ([0, 0, 0], _) => self.terms.continue_if_none,
            ([_, pending, lost], Matching::All) => pending + lost == 0,
            ([counting, ..], Matching::Any) => counting > 0,
        }
    }

    fn is_impossible(&self) -> bool {
        let [counting, pending, lost] = self.tally;
        lost > 0 && (self.terms.matching == Matching::All || counting + pending == 0)
    }
}

impl Record for Family {
    fn parts(&mut self) -> impl Iterator<Item = &mut dyn Paged> {
        let Self { members, waits, watching, unjudged, results, outdated, tick: _ } = self;
        [members as &mut dyn Paged, waits, watching, unjudged, results, outdated].into_iter()
    }
}

impl Family {
    /// Applies letters in order, and returns the letters for waiting cases.
    pub fn turn(&mut self, mail: &[(Instant, FamilyLetter)], now: Instant, limits: &Limits) -> Result<Vec<Letter>> {
        let absent = mail.iter().filter_map(|(_, letter)| match letter {
            FamilyLetter::Member { case, case_type, .. } => self.members.absent_for(&(case_type.clone(), case.clone())),
            FamilyLetter::Await { case, wait, .. }
            | FamilyLetter::Forget { case, wait }
            | FamilyLetter::Recheck { case, wait } => self.waits.absent_for(&(case.clone(), *wait)),
        });
        let results = mail.iter().filter_map(|(_, letter)| match letter {
            FamilyLetter::Member { case, result, .. } => self.results.absent_for(&result_key(case, result)?),
            _ => None,
        });
        need(absent.chain(results).collect())?;

        let (mut letters, mut bytes) = (Vec::new(), 0);
        let mut judge = |family: &mut Self, key: (CaseId, Id), at_once| {
            if bytes >= SENT_BYTES {
                return family.unjudged.insert(key, at_once).map(drop);
            }
            let letter = family.judge(&key, at_once, limits.data_bytes)?.map(|letter| letter.to(&key.0, now));
            letters.extend(letter.inspect(|letter| bytes += letter.body.len()));
            Ok(())
        };
        for (key, at_once) in self.unjudged.take(..)? {
            judge(self, key, at_once)?;
        }
        for (_, letter) in mail {
            for key in self.apply(letter)? {
                judge(self, key, matches!(letter, FamilyLetter::Await { .. }))?;
            }
        }
        self.remove_outdated()?;
        Ok(letters)
    }

    fn remove_outdated(&mut self) -> Result<()> {
        let (mut keys, mut bytes) = (Vec::new(), 0);
        while bytes < SENT_BYTES
            && let Some((key, ())) = self.outdated.pop_first(..)?
        {
            bytes += key.0.max(PAGE_BYTES);
            keys.push(key);
        }
        need(keys.iter().filter_map(|key| self.results.absent_for(key)).collect())?;
        keys.iter().try_for_each(|key| self.results.remove(key).map(drop))
    }

    fn set_result(&mut self, case: &CaseId, member: &mut Member, result: &Json) -> Result<()> {
        if let Some(bytes) = member.apart {
            self.outdated.insert((bytes, case.clone()), ())?;
        }
        (member.result, member.apart) = (result.clone(), None);
        if let Some(key) = result_key(case, result) {
            member.apart = Some(key.0);
            self.outdated.remove(&key)?;
            self.results.insert(key, std::mem::take(&mut member.result))?;
        }
        Ok(())
    }

    /// Whether it needs another turn, which should come before any further mail.
    pub fn is_behind(&self) -> bool {
        !self.unjudged.is_empty()
    }

    /// The members that a wait still waits for, and whether it cannot end. `None` if the index has no such wait.
    pub fn awaited(&self, case: &CaseId, wait: Id) -> Result<Option<(Vec<CaseId>, bool)>> {
        let Some(wait) = self.waits.get(&(case.clone(), wait))? else { return Ok(None) };
        let pending =
            self.in_scope(case, &wait.terms)?.into_iter().filter(|(_, m)| wait.verdict(m) == Verdict::Pending);
        Ok(Some((pending.map(|((_, id), _)| id.clone()).collect(), wait.is_impossible())))
    }

    /// A wait that the index does not have is answered as if it began now.
    pub fn answer(&self, inquiry: &Inquiry) -> Result<Json> {
        let Inquiry { case, wait, terms, data_bytes } = inquiry;
        self.counted(case, self.waits.get(&(case.clone(), *wait))?.unwrap_or(&Wait::new(terms, self.tick)), *data_bytes)
    }

    /// Returns the waits that may have to act.
    fn apply(&mut self, letter: &FamilyLetter) -> Result<Vec<(CaseId, Id)>> {
        match letter {
            FamilyLetter::Member { case, case_type, statuses, result } => {
                self.update(case, case_type, statuses, result)
            }
            FamilyLetter::Await { case, wait: id, terms } => {
                let mut wait = Wait::new(terms, self.tick);
                for (_, member) in self.in_scope(case, terms)? {
                    wait.tally[wait.verdict(member) as usize] += 1;
                }
                for case_type in &terms.types {
                    self.watching.insert((terms.scope.clone(), case_type.clone(), case.clone(), *id), ())?;
                }
                self.waits.insert((case.clone(), *id), wait)?;
                Ok(vec![(case.clone(), *id)])
            }
            FamilyLetter::Forget { case, wait } => self.forget(&(case.clone(), *wait)).map(|()| Vec::new()),
            FamilyLetter::Recheck { case, wait } => {
                let key = (case.clone(), *wait);
                if let Some(wait) = self.waits.get_mut(&key)? {
                    wait.warned = false;
                }
                Ok(vec![key])
            }
        }
    }

    fn update(
        &mut self,
        case: &CaseId,
        case_type: &Name,
        statuses: &[Name],
        result: &Json,
    ) -> Result<Vec<(CaseId, Id)>> {
        self.tick += 1;
        let key = (case_type.clone(), case.clone());
        let before = self.members.get(&key)?.cloned();
        let newcomer =
            || Member { joined: self.tick, had: vec![(NEW.into(), self.tick)], result: Json::default(), apart: None };
        let mut after = before.clone().unwrap_or_else(newcomer);
        for status in statuses {
            after.had.retain(|(had, _)| had != status);
            after.had.push((status.clone(), self.tick));
        }
        if !statuses.is_empty() || !result.is_null() {
            self.set_result(case, &mut after, result)?;
        }

        let mut affected = Vec::new();
        for scope in case.ancestry() {
            // `~` sorts after every character of an id.
            let bound = |case: &str, id| (scope.clone(), case_type.clone(), CaseId::bound(case), id);
            let waits = self.watching.range(bound("", Id::MIN)..=bound("~", Id::MAX))?;
            affected.extend(waits.filter(|(key, ())| key.2 != *case).map(|(key, ())| (key.2.clone(), key.3)));
        }
        need(affected.iter().filter_map(|key| self.waits.absent_for(key)).collect())?;
        for key in &affected {
            let Some(wait) = self.waits.get_mut(key)? else { continue };
            if let Some(before) = &before {
                let count = &mut wait.tally[wait.verdict(before) as usize];
                *count = count.saturating_sub(1);
            }
            wait.tally[wait.verdict(&after) as usize] += 1;
        }
        self.members.insert(key, after)?;
        Ok(affected)
    }

    fn judge(&mut self, key: &(CaseId, Id), at_once: bool, data_bytes: usize) -> Result<Option<CaseLetter>> {
        let Some(wait) = self.waits.get(key)? else { return Ok(None) };
        let (met, impossible) = (wait.is_met(), wait.is_impossible());
        let letter = if met || (impossible && wait.terms.continue_if_impossible) {
            let cases = if wait.terms.wants_cases { self.counted(&key.0, wait, data_bytes)? } else { Json::default() };
            self.forget(key)?;
            return Ok(Some(CaseLetter::WaitEnded { wait: key.1, at_once, impossible: !met, cases }));
        } else if impossible && !wait.warned {
            Some(CaseLetter::WaitImpossible { wait: key.1, why: self.explain(&key.0, wait)? })
        } else {
            None
        };
        if let (Some(_), Some(wait)) = (&letter, self.waits.get_mut(key)?) {
            wait.warned = true;
        }
        Ok(letter)
    }

    /// The list for a wait's `into`, or just its length if no case's data could hold it.
    fn counted(&self, waiter: &CaseId, wait: &Wait, data_bytes: usize) -> Result<Json> {
        let counting =
            self.in_scope(waiter, &wait.terms)?.into_iter().filter(|(_, m)| wait.verdict(m) == Verdict::Counts);
        let by_age: BTreeMap<_, _> = counting.map(|(key, member)| (member.joined, (key, member))).collect();
        let key = |((_, id), member): &(&(Name, CaseId), &Member)| Some((member.apart?, id.clone()));
        let entry = |((case_type, id), member): &(&(Name, CaseId), &Member), result: Option<&Json>| {
            summary(id, case_type, member.status(), result.unwrap_or(&member.result))
        };
        let apart: Vec<_> = by_age.values().filter_map(key).collect();
        let listed: usize = by_age.values().map(|one| size(&entry(one, None)) + ",".len()).sum();
        let bytes = 1 + listed + apart.iter().map(|(bytes, _)| bytes - "null".len()).sum::<usize>();
        if bytes > data_bytes {
            return Ok(Json::of(&bytes));
        }
        need(apart.iter().filter_map(|key| self.results.absent_for(key)).collect())?;
        let cases = by_age.values().map(|one| entry(one, key(one).and_then(|key| self.results.loaded().get(&key))));
        Ok(Json::of(&Vec::from_iter(cases)))
    }

    fn explain(&self, waiter: &CaseId, wait: &Wait) -> Result<String> {
        let members = self.in_scope(waiter, &wait.terms)?;
        let lost = members.iter().find(|(_, member)| wait.verdict(member) == Verdict::Lost);
        let found = lost.map(|((_, id), member)| format!("{id} is {}", member.status())).unwrap_or_default();
        Ok(format!("the wait cannot end: expected {}, but {found}", wait.terms))
    }

    fn in_scope(&self, waiter: &CaseId, terms: &Terms) -> Result<Vec<(&(Name, CaseId), &Member)>> {
        let (from, until) = terms.scope.descendants();
        let mut members = Vec::new();
        for case_type in &terms.types {
            let key = |case: &CaseId| (case_type.clone(), case.clone());
            members.extend(self.members.range(key(&terms.scope)..=key(&terms.scope))?);
            members.extend(self.members.range(key(&from)..key(&until))?);
        }
        members.retain(|((_, id), _)| id != waiter);
        Ok(members)
    }

    fn forget(&mut self, key: &(CaseId, Id)) -> Result<()> {
        let Some(Wait { terms, .. }) = self.waits.remove(key)? else { return Ok(()) };
        for case_type in terms.types {
            self.watching.remove(&(terms.scope.clone(), case_type, key.0.clone(), key.1))?;
        }
        Ok(())
    }
}

fn result_key(case: &CaseId, result: &Json) -> Option<ResultKey> {
    (result.bytes() > SHORT_RESULT).then(|| (result.bytes(), case.clone()))
}

/// One element of what a wait stores at `into`.
pub(crate) fn summary(id: &CaseId, case_type: &str, status: &str, result: &Json) -> impl Serialize + use<> {
    #[derive(Serialize)]
    struct Summary {
        id: CaseId,
        r#type: Name,
        status: Name,
        result: Json,
    }
    Summary { id: id.clone(), r#type: case_type.into(), status: status.into(), result: result.clone() }
}

impl std::fmt::Display for Terms {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let how_many = if self.matching == Matching::All { "every" } else { "any" };
        write!(f, "{how_many} {} under {} to ", self.types.join(" or "), self.scope)?;
        match &self.status {
            Some(status) => write!(f, "reach {status}")?,
            None => f.write_str("resolve")?,
        }
        f.write_str(if self.after_wait_begins { " after the wait began" } else { "" })
    }
}
