//! Running the engine on a batch's cases: giving it what it asks for, and taking in what it decides.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use casework_engine::{
    Actor, Birth, Budget, Case, CaseId, CaseLetter, Command, Context, Effects, Facts, Halt, Lane, Need, Refusal, Saved,
    Standing, Verb, read_mail,
};
use casework_store::RecordId;

use super::Batch;
use crate::error::not_found;
use crate::jobs::is_quarantined;
use crate::{Error, Result, delay};

/// A batch starts this many of the children that it creates. Later ones are left due.
const STARTS: u64 = 4096;
/// A turn that has had to stop and fetch this often takes on fewer inputs.
const RERUNS: u32 = 12;
const ROOT_TRIES: u32 = 3;

/// What the caller of a turn needs to know.
#[derive(Default)]
pub(crate) struct Turned {
    pub adopted: Vec<Birth>,
    pub postponed: bool,
    /// The case has more to do at once.
    pub unfinished: bool,
}

/// Where the case of a turn comes from.
#[derive(Clone, Copy)]
enum Subject<'a> {
    Held(&'a CaseId),
    New(&'a Birth, u64),
}

/// How an attempt at a turn ended, other than by halting.
enum Attempt {
    Done(Box<(Effects, Saved)>, [bool; 4], Option<CaseId>),
    NeedsRoot(CaseId),
}

impl Batch {
    /// Runs a turn of a leased case, and starts the children that it creates. On an error that is about the case
    /// ([`Error::Rejected`], [`Error::Corrupt`], [`Error::Contended`]) the batch is as it was, and on others unless it
    /// [is spoilt](Self::is_spoilt).
    pub async fn turn(&mut self, id: &CaseId, command: Option<&Command>) -> Result<Turned> {
        self.with_children(Subject::Held(id), command).await
    }

    /// Creates a case that is leased, or whose parent is.
    pub async fn create(&mut self, birth: &Birth, tie: u64, command: &Command) -> Result<Turned> {
        self.with_children(Subject::New(birth, tie), Some(command)).await
    }

    async fn with_children(&mut self, subject: Subject<'_>, command: Option<&Command>) -> Result<Turned> {
        let mut births = VecDeque::new();
        let turned = self.run(subject, command, Budget::default(), &mut births).await?;
        while let Some(birth) = births.pop_front() {
            let child = Subject::New(&birth, self.service.time.tie(self.real));
            if self.created < STARTS && self.run(child, None, Budget::default(), &mut births).await.is_ok() {
                continue;
            }
            // Its start stays due. The parent is in the batch already, so a failure now must fail the whole batch.
            let unstarted = self.run(child, None, Budget { inputs: 0, ..Budget::default() }, &mut births).await;
            unstarted.map_err(|error| self.spoil(format!("{} could not be created", birth.id), error))?;
        }
        Ok(turned)
    }

    fn spoil(&mut self, what: String, error: Error) -> Error {
        self.is_spoilt = true;
        if matches!(error, Error::Store(_)) { error } else { Error::Unavailable(format!("{what}: {error}")) }
    }

    async fn run(
        &mut self,
        subject: Subject<'_>,
        command: Option<&Command>,
        mut budget: Budget,
        births: &mut VecDeque<Birth>,
    ) -> Result<Turned> {
        // Thousands of turns in a row would keep this thread from renewing their own leases.
        tokio::task::coop::consume_budget().await;
        let (Subject::Held(id) | Subject::New(Birth { id, .. }, _)) = subject;
        let (mut facts, mut reruns) = (Facts::default(), 0);
        let (mut effects, saved, had_due, root) = loop {
            let attempt = catch_unwind(AssertUnwindSafe(|| self.attempt(subject, command, budget, &mut facts)));
            match attempt.unwrap_or_else(|_| Err(Halt::Corrupt("running it made casework panic".into()))) {
                Ok(Some(Attempt::Done(done, had_due, root))) => break (done.0, done.1, had_due, root),
                Ok(Some(Attempt::NeedsRoot(root))) => self.lease_root(root.as_str().into()).await?,
                Ok(None) => return Err(not_found("case", id.as_str())),
                Err(Halt::Need(need)) => {
                    let can_wait = matches!(subject, Subject::New(..)) && command.is_none();
                    Box::pin(self.supply(id, need, &mut facts, can_wait)).await?
                }
                Err(Halt::Corrupt(_)) if Box::pin(self.learn_of_deploys()).await? => {}
                Err(halt) => return Err(halt.into()),
            }
            reruns += 1;
            if reruns % RERUNS == 0 && budget.inputs > 1 {
                budget.inputs = (budget.inputs / 8).max(1);
            }
        };

        let now = self.now;
        let held = self.record(id.as_str());
        let is_new = matches!(subject, Subject::New(..));
        let more_mail = held.more_mail && !is_new;
        held.save(saved.head, saved.rows).reindex(saved.unindex, saved.index).acquit();
        if !is_new {
            held.consume_mail();
        }
        for ((lane, due), had_due) in Lane::BUILT_IN.iter().zip(effects.due).zip(had_due) {
            let due = if more_mail && *lane == Lane::Inbox { Some(now) } else { due };
            if had_due || due.is_some() {
                held.due(lane, due);
            }
        }
        self.created += u64::from(is_new);
        self.letters.append(&mut effects.letters);
        self.observations.append(&mut effects.observations);
        births.extend(effects.births);
        if let (Some(lock), Some(root)) = (effects.root_lock, root) {
            let keep = Command { actor: Actor::FlowDependencies, revision: None, verb: Verb::KeepLock(lock) };
            let kept = Box::pin(self.run(Subject::Held(&root), Some(&keep), Budget::default(), births)).await;
            kept.map_err(|error| self.spoil(format!("the lock could not be kept on {root}"), error))?;
        }
        // Mail that was not loaded came before the command, which was therefore not given.
        let postponed = effects.postponed || (more_mail && command.is_some_and(waits_its_turn));
        Ok(Turned { adopted: effects.adopted, postponed, unfinished: effects.unfinished || more_mail })
    }

    /// `None` if there is no such case.
    fn attempt(
        &self,
        subject: Subject,
        command: Option<&Command>,
        budget: Budget,
        facts: &mut Facts,
    ) -> Result<Option<Attempt>, Halt> {
        let (mut case, mail, command) = match subject {
            Subject::New(birth, tie) => {
                (Case::born(birth.clone(), tie, &self.context(facts, budget))?, Vec::new(), command)
            }
            Subject::Held(id) => {
                let Some((held, head)) =
                    self.records.get(id.as_str()).and_then(|held| Some((held, held.head.as_ref()?)))
                else {
                    return Ok(None);
                };
                if is_quarantined(held.strikes) {
                    let detail = format!("{id} is broken as a whole: retry its broken item first");
                    return Err(Refusal::Conflict.because(detail).into());
                }
                let command = command.filter(|command| !held.more_mail || !waits_its_turn(command));
                (Case::open(id.clone(), head, &held.pages)?, read_mail::<CaseLetter>(&held.mail)?, command)
            }
        };
        let root = case.lock_root();
        if let Some(root) = &root {
            let Some(held) = self.records.get(root.as_str()) else { return Ok(Some(Attempt::NeedsRoot(root.clone()))) };
            let keeper =
                held.head.as_ref().map(|head| Case::read(root.clone(), head, &Default::default())).transpose()?;
            facts.root_lock = keeper.and_then(|keeper| keeper.lock().cloned());
        }
        let mut had_due = [false; 4];
        for lane in case.due_lanes().chain(mail.iter().map(|(_, letter)| letter.lane())) {
            Lane::BUILT_IN.iter().zip(&mut had_due).for_each(|(built_in, had)| *had |= *built_in == lane);
        }
        let effects = case.turn(&self.context(facts, budget), &mail, command)?;
        Ok(Some(Attempt::Done(Box::new((effects, case.save()?)), had_due, root)))
    }

    pub fn context<'a>(&'a self, facts: &'a Facts, budget: Budget) -> Context<'a> {
        Context { now: self.now, catalog: &self.snapshot.catalog, limits: self.service.limits(), facts, budget }
    }

    /// A process that has read a deploy can put a case on the new version before the partition has heard of it. Returns
    /// whether there was such a deploy.
    async fn learn_of_deploys(&mut self) -> Result<bool> {
        let known = self.snapshot.catalog.versions.len();
        self.snapshot = self.service.refresh().await?;
        Ok(self.snapshot.catalog.versions.len() > known)
    }

    /// A child that `can_wait` is not started if it names a case that is absent, which may be a sibling yet to be born.
    async fn supply(&mut self, id: &CaseId, need: Need, facts: &mut Facts, can_wait: bool) -> Result<()> {
        match need {
            Need::Pages(pages) => self.fetch(&id.as_str().into(), pages).await?,
            Need::Cases(cases) => {
                for (case, stored) in self.service.standings(cases, &mut self.now).await? {
                    let standing = if stored == Standing::Absent { self.standing_here(&case)? } else { stored };
                    if can_wait && standing == Standing::Absent {
                        return Err(Error::Contended);
                    }
                    facts.cases.insert(case, standing);
                }
            }
            Need::Counted(inquiry) => {
                let answer = |family: casework_engine::Family| family.answer(&inquiry);
                let counted = self.service.read_record(&casework_engine::FamilyLetter::address(id), answer).await?;
                facts.counted.insert(inquiry.wait, counted.unwrap_or_else(|| serde_json::json!([])));
            }
            Need::Cycle(from) => facts.cycles.extend(self.service.paths_to(id, from).await?),
        }
        Ok(())
    }

    /// The standing of a case that the store does not have, but that this batch may be creating.
    fn standing_here(&self, case: &CaseId) -> Result<Standing> {
        Ok(match self.head(case.as_str()) {
            Some(head) => Case::read(case.clone(), head, &Default::default())?.standing(),
            None if self.twins.binary_search(case).is_ok() => Standing::Open,
            None => Standing::Absent,
        })
    }

    /// Waits only briefly, and only for the batch's first contended root, as the batch holds other records meanwhile and
    /// the root's holder may want one of those.
    async fn lease_root(&mut self, root: RecordId) -> Result<()> {
        if self.contended.contains(&root) {
            return Err(Error::Contended);
        }
        for failures in 0..ROOT_TRIES {
            match self.extend(vec![root.clone()]).await {
                Err(Error::Contended) if !self.contended.is_empty() => break,
                Err(Error::Contended) => tokio::time::sleep(delay::contention(failures, self.service.jitter())).await,
                result => return result,
            }
        }
        self.contended.push(root);
        Err(Error::Contended)
    }

    /// Looks at a case as the batch has it.
    pub async fn look<T>(&mut self, id: &CaseId, look: impl Fn(Case, &Context) -> Result<T, Halt>) -> Result<T> {
        loop {
            let held = self.record(id.as_str());
            let head = held.head.as_ref().ok_or_else(|| not_found("case", id.as_str()))?;
            let case = Case::read(id.clone(), head, &held.pages)?;
            let keeper = case
                .lock_root()
                .and_then(|root| Some(Case::read(root.clone(), self.head(root.as_str())?, &Default::default())));
            let facts =
                Facts { root_lock: keeper.transpose()?.and_then(|keeper| keeper.lock().cloned()), ..Facts::default() };
            match look(case, &self.context(&facts, Budget::default())) {
                Err(Halt::Need(Need::Pages(pages))) => self.fetch(&id.as_str().into(), pages).await?,
                result => return Ok(result?),
            }
        }
    }
}

fn waits_its_turn(command: &Command) -> bool {
    !matches!(command.verb, Verb::KeepLock(_) | Verb::RetireAt(_))
}
