//! Running the engine on a leased case: giving it what it asks for, and turning what it decides into changes.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use casework_engine::{
    Birth, Budget, Cascade, Case, CaseId, CaseLetter, Effects, Eraser, Facts, Family, FamilyLetter, Halt, Instruction,
    Lane, Lock, Need, Ruling, Saved, Standing, Trace,
};

use super::absent::inherited_mail;
use super::read::{CaseReading, head_of};
use super::{CaseReader, call, cascades, cycles, ruling, uncopied};
use crate::error::{Error, Result, conflict, not_found};
use crate::storage::set_aside::is_set_aside;
use crate::storage::{Batch, Changes, Due, Reading, Record, Supply, rerun};
use crate::{room, trace};

/// A batch starts this many of the children that it creates, while it holds less than this. Later ones are left due.
const STARTS: u64 = 4096;
const START_BYTES: usize = 4 << 20;
/// A turn that has had to stop and fetch this often takes on fewer inputs.
const RERUNS: u32 = 12;
/// A turn that has loaded this much applies only one input.
const LOADED_BYTES: usize = 8 << 20;

/// What came of a turn. Nothing has happened until its changes are applied.
#[derive(Default)]
pub(crate) struct Turned {
    /// To the case, to the children that it created, and to the ancestor that keeps its lock.
    pub changes: Changes,
    pub adopted: Vec<Birth>,
    /// Earlier work used up the turn, so the instruction was not carried out.
    pub postponed: bool,
    /// The case has more to do at once.
    pub unfinished: bool,
    /// What a redaction has erased.
    pub eraser: Option<Box<Eraser>>,
}

/// The case that a turn is of.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Leased(&'a CaseId),
    /// A leased case that is run as a job of this lane.
    Job(&'a CaseId, &'a Lane),
    /// A leased case, and letters that come after its mail.
    Told(&'a CaseId, &'a [(casework_calendar::Instant, CaseLetter)]),
    /// A case that is leased or whose parent is, and the number that orders it among those of its millisecond.
    New(&'a Birth, u64),
}

/// What a turn leaves for further turns in the same commit.
enum Next {
    Child(Box<Birth>),
    KeepLock(CaseId, Option<Lock>),
}

/// The turns that one instruction or job leads to.
pub(crate) struct Turns<'a> {
    reader: &'a CaseReader,
    batch: &'a Batch,
    /// Cases that the same request is creating, in any partition, sorted.
    created_together: &'a [CaseId],
    changes: Changes,
    next: VecDeque<Next>,
    /// The cascades of the ancestors that have been looked at, as thousands of new children may share them.
    cascades: BTreeMap<CaseId, Option<Cascade>>,
    /// What their calls continue: the request's trace, or else that of the first letter that has one.
    trace: Option<Trace>,
}

impl<'a> Turns<'a> {
    pub fn new(reader: &'a CaseReader, batch: &'a Batch) -> Self {
        let (changes, next, cascades) = Default::default();
        Self { reader, batch, created_together: &[], changes, next, cascades, trace: trace::current() }
    }

    pub fn beside(self, created_together: &'a [CaseId]) -> Self {
        Self { created_together, ..self }
    }

    /// Runs a turn of a case, and starts the children that it creates.
    pub async fn run(self, subject: Subject<'_>, instruction: Option<&Instruction>) -> Result<Turned> {
        self.run_within(Budget::default(), subject, instruction).await
    }

    pub async fn run_within(
        mut self,
        budget: Budget,
        subject: Subject<'_>,
        instruction: Option<&Instruction>,
    ) -> Result<Turned> {
        self.reader.config.snapshot().check_usable()?;
        let turned = self.one(subject, instruction, budget).await?;
        while let Some(next) = self.next.pop_front() {
            match next {
                Next::KeepLock(root, lock) => {
                    self.one(Subject::Leased(&root), Some(&Instruction::KeepLock(lock)), Budget::default()).await?;
                }
                Next::Child(birth) => {
                    let child = Subject::New(&birth, self.batch.storage.time().tie(self.batch.real));
                    let may_start = self.batch.created() + self.changes.created < STARTS && self.bytes() < START_BYTES;
                    if !may_start || self.one(child, None, Budget::default()).await.is_err() {
                        // With no inputs allowed, the child is only created, and its start stays due.
                        self.one(child, None, Budget { inputs: 0, ..Budget::default() }).await?;
                    }
                }
            }
        }
        Ok(Turned { changes: self.changes, ..turned })
    }

    /// After an error nothing has been added to the changes.
    async fn one(&mut self, subject: Subject<'_>, instruction: Option<&Instruction>, budget: Budget) -> Result<Turned> {
        // Thousands of turns in a row would keep this thread from renewing their own leases.
        tokio::task::coop::consume_budget().await;
        let (Subject::Leased(id) | Subject::Job(id, _) | Subject::Told(id, _) | Subject::New(Birth { id, .. }, _)) =
            subject;
        let (record, is_new) =
            (self.batch.record_after(&self.changes, &id.into()), matches!(subject, Subject::New(..)));
        if !is_new && record.head.is_none() {
            return Err(not_found("case", id.as_str()));
        }
        if !is_new && is_set_aside(&record) {
            return Err(conflict(format!("{id} is broken as a whole: retry its broken item first")));
        }
        // An instruction must come after all the mail that was sent before it. If only some of that could be loaded,
        // this turn reads mail, and the caller gives the instruction again.
        let more_mail = record.more_mail && !is_new;
        let is_behind_mail = more_mail && instruction.is_some_and(Instruction::follows_mail);
        let instruction = instruction.filter(|_| !is_behind_mail);

        let mut mail = if is_new { inherited_mail(&record)? } else { record.letters::<CaseLetter>()? };
        if let Subject::Told(_, letters) = subject {
            mail.extend_from_slice(letters);
        }
        self.trace = self.trace.take().or_else(|| mail.iter().find_map(|(_, letter)| letter.trace().cloned()));
        let case = CaseReading::new(&self.reader.config, Reading::leased(self.batch, record));
        let tie = self.batch.storage.time().tie(self.batch.real);
        let mut facts = Facts { cascades: self.cascades_above(id).await?, tie, ..Facts::default() };
        facts.coverage = self.reader.config.coverage();
        facts.sight = instruction.and(self.reader.storage.sight()).cloned();
        for (_, letter) in mail.iter().filter(|_| !is_new) {
            if let CaseLetter::Operate { item, .. } = letter {
                facts.rulings.insert(item.of(), Box::pin(ruling::of(self.reader, self.batch, id, item)).await?);
            }
        }
        let can_wait = is_new && instruction.is_none();
        let new_bytes = if let Subject::New(birth, _) = subject { birth.data.bytes() } else { 0 };
        let mut inputs =
            Inputs { turns: self, id, case, facts, has_root_lock: false, can_wait, budget, reruns: 0, new_bytes };
        let attempt = |inputs: &Inputs| {
            let ran = catch_unwind(AssertUnwindSafe(|| inputs.attempt(subject, &mail, instruction)));
            inputs
                .case
                .people
                .settle(ran.unwrap_or_else(|_| Err(Halt::Damaged("running it made casework panic".into()))))
        };
        let mut ran = rerun(&mut inputs, &attempt).await?;
        // The commit copies what is written once more.
        let bytes = inputs.turns.bytes() + 2 * ran.bytes();
        if !room::try_reserve(bytes) {
            drop(ran);
            room::reserve(bytes).await?;
            ran = rerun(&mut inputs, &attempt).await?;
        }
        let Ran { mut effects, saved, had_due, root, turned_at } = ran;

        let to_calls: Vec<_> =
            effects.letters.extract_if(.., |letter| matches!(letter.lane, Lane::Action(_))).collect();
        let (record, mut calls) = (inputs.case.pages.record, Changes::default());
        if !to_calls.is_empty() {
            let snapshot = self.reader.config.snapshot();
            Box::pin(call::obey(self.batch, &self.changes, &snapshot, to_calls, self.trace.as_ref(), &mut calls))
                .await?;
            self.changes.append(calls);
        }

        // Clearing a due time costs the store a command, so only those that the case may have are cleared.
        let lanes = Lane::BUILT_IN.iter().zip(effects.due).zip(had_due).filter(|((_, at), had)| *had || at.is_some());
        let due = lanes.fold(Due::UNCHANGED, |due, ((lane, at), _)| due.and(lane, at));
        let Saved { head, rows, mut unindex, mut index } = saved;
        let before = record.head.as_deref().map(|head| (turned_at[0], head));
        if let Some((old, new)) = uncopied::for_turn(&self.reader.config, self.batch, id, before, (turned_at[1], &head))
        {
            unindex.extend(old);
            index.push(new);
        }
        let update = record.save((head, rows), due).with_entries(unindex, index).with_strikes(0);
        let update = update.with_rows(cascades::rows(effects.cascade));
        self.changes.add(update.with_mail_read(&Lane::Inbox, self.batch.now()));
        self.cascades.remove(id);
        self.changes.created += u64::from(is_new);
        self.changes.send(effects.letters);
        self.changes.observations.append(&mut effects.observations);
        self.next.extend(effects.births.into_iter().map(|birth| Next::Child(Box::new(birth))));
        if let (Some(lock), Some(root)) = (effects.root_lock, root) {
            self.next.push_front(Next::KeepLock(root, lock));
        }
        let (postponed, unfinished) = (effects.postponed || is_behind_mail, effects.unfinished || more_mail);
        Ok(Turned { adopted: effects.adopted, postponed, unfinished, eraser: effects.eraser, ..Turned::default() })
    }

    /// About how much the batch will hold.
    fn bytes(&self) -> usize {
        self.batch.bytes() + self.changes.bytes
    }

    async fn cascades_above(&mut self, case: &CaseId) -> Result<Vec<Option<Cascade>>> {
        let mut above = Vec::new();
        for ancestor in case.ancestors() {
            if !self.cascades.contains_key(&ancestor) {
                let cascade = Box::pin(cascades::of_ancestor(self.batch, &ancestor, self.head(&ancestor))).await?;
                self.cascades.insert(ancestor.clone(), cascade);
            }
            above.push(self.cascades[&ancestor].clone());
        }
        Ok(above)
    }

    fn head(&self, case: &CaseId) -> Option<Bytes> {
        let address = case.into();
        self.changes.record(&address).map_or_else(|| self.batch.head(&address), |record| record.head.clone())
    }

    /// The standing of a case that the store does not have, but that may be about to be created.
    fn standing_here(&self, case: &CaseId) -> Result<Standing> {
        Ok(match self.head(case) {
            Some(head) => head_of(case, &head)?.standing(),
            None if self.created_together.binary_search(case).is_ok() => Standing::Open,
            None => Standing::Absent,
        })
    }
}

/// What one turn has been given so far.
struct Inputs<'a> {
    turns: &'a Turns<'a>,
    id: &'a CaseId,
    case: CaseReading<'a>,
    facts: Facts,
    has_root_lock: bool,
    /// It is a new child, which is not started if it names a case that is absent: that may be a sibling yet to be born.
    can_wait: bool,
    budget: Budget,
    reruns: u32,
    /// The length of a new case's data.
    new_bytes: usize,
}

struct Ran {
    effects: Effects,
    saved: Saved,
    /// For each built-in lane, whether the store may have had a due time for the case.
    had_due: [bool; 4],
    root: Option<CaseId>,
    /// The time of the turn before, and of this one.
    turned_at: [casework_calendar::Instant; 2],
}

impl Ran {
    fn bytes(&self) -> usize {
        let written = self.saved.rows.iter().flat_map(|(_, row)| row).chain([&self.saved.head]);
        let written = written.map(|value| casework_engine::stored::size(value));
        let letters = self.effects.letters.iter().map(|letter| letter.body.len());
        written.chain(letters).chain(self.effects.births.iter().map(|birth| birth.data.bytes())).sum()
    }
}

impl Inputs<'_> {
    fn attempt(
        &self,
        subject: Subject,
        mail: &[(casework_calendar::Instant, CaseLetter)],
        instruction: Option<&Instruction>,
    ) -> Result<Ran, Halt> {
        let (record, cx) =
            (&self.case.pages.record, self.case.context(self.turns.batch.now(), &self.facts, self.budget));
        let mut case = match subject {
            Subject::New(birth, tie) => Case::born(birth.clone(), tie, &cx)?,
            _ => Case::open(self.id.clone(), record.head.as_deref().unwrap_or_default(), &record.pages)?,
        };
        let root = case.lock_root();
        if let Some(root) = root.as_ref().filter(|_| !self.has_root_lock) {
            return Err(Halt::Need(Need::LockRoot(root.clone())));
        }
        let job = if let Subject::Job(_, lane) = subject { Some(lane.clone()) } else { None };
        let (mut had_due, told) = ([false; 4], if let Subject::Told(_, told) = subject { told.len() } else { 0 });
        for lane in case.due_lanes().chain(mail[..mail.len() - told].iter().map(|(_, letter)| letter.lane())).chain(job)
        {
            Lane::BUILT_IN.iter().zip(&mut had_due).for_each(|(built_in, had)| *had |= *built_in == lane);
        }
        let (before, effects) = (case.last_turn_at(), case.turn(&cx, mail, instruction)?);
        Ok(Ran { effects, turned_at: [before, case.last_turn_at()], saved: case.save(), had_due, root })
    }
}

impl Supply for Inputs<'_> {
    fn record(&self) -> &Record {
        self.case.record()
    }

    fn bytes(&self) -> usize {
        self.record().bytes() + self.new_bytes
    }

    async fn supply(&mut self, need: Need) -> Result<()> {
        let Turns { reader, batch, changes, .. } = self.turns;
        self.reruns += 1;
        if self.reruns.is_multiple_of(RERUNS) && self.budget.inputs > 1 {
            self.budget.inputs = (self.budget.inputs / 8).max(1);
        }
        // The pages of all the due inputs are fetched ahead, and those of large ones would soon pass `case_bytes`.
        if self.bytes() > LOADED_BYTES {
            self.budget.inputs = 1;
        }
        match need {
            Need::Pages(_) | Need::Version(_) | Need::People(_) | Need::Hidden(_) | Need::HiddenChildren => {
                self.case.supply(need).await?
            }
            Need::LockRoot(root) => {
                if changes.record(&(&root).into()).is_none() {
                    batch.wait_for(&(&root).into()).await?;
                }
                let keeper = self.turns.head(&root).map(|head| head_of(&root, &head)).transpose()?;
                (self.facts.root_lock, self.has_root_lock) = (keeper.and_then(|keeper| keeper.lock().cloned()), true);
            }
            Need::Cases(cases) => {
                let (standings, latest_resolution) = reader.standings(cases).await?;
                batch.advance_to(latest_resolution);
                for (case, stored) in standings {
                    let standing = if stored == Standing::Absent { self.turns.standing_here(&case)? } else { stored };
                    if self.can_wait && standing == Standing::Absent {
                        return Err(Error::Contended);
                    }
                    self.facts.cases.insert(case, standing);
                }
            }
            Need::Counted(inquiry) => {
                let answer = |family: Family| family.answer(&inquiry);
                let counted = Reading::peek(&reader.storage, &FamilyLetter::address(self.id), answer).await?;
                self.facts.counted.insert(inquiry.wait, counted.unwrap_or_else(|| serde_json::json!([]).into()));
            }
            Need::Ruling(item) => {
                self.facts.rulings.insert(item.of(), ruling::of(reader, batch, self.id, &item).await?);
            }
            Need::Refused(refusal) => _ = self.facts.rulings.insert(refusal.0.of(), Ruling::Refused(refusal.1)),
            Need::Cycle(from) => self.facts.cycles.extend(cycles::paths_to(reader, self.id, from).await?),
        }
        Ok(())
    }
}

/// Runs one turn of a case that is behind with its own work. Returns whether it has mail left to read.
pub(super) async fn catch_up(reader: &CaseReader, case: &CaseId) -> Result<bool> {
    let batch = reader.config.lease(&case.into()).await?;
    let more_mail = batch.record(&case.into()).more_mail;
    let turned = Turns::new(reader, &batch).run(Subject::Leased(case), None).await?;
    // A purge waits for this, and is what makes room in a full store.
    batch.commit_with(turned.changes.even_if_full()).await.map(|()| more_mail)
}
