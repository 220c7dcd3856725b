//! Get-next-work: giving each caller the best task that nobody else is taking.
//!
//! Tasks are judged from reads that take no lease, many at a time, and only one that the caller can have is leased.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use casework_engine::entries::Pointer;
use casework_engine::view::AssignmentView;
use casework_engine::{Address, Case, Command, Context, Instruction, Prospect, Verb};
use casework_model::Name;
use casework_store::Partition;
use tokio::time::Instant;

use super::rivals::{Request, Rivals, Task, Try};
use crate::caller::Caller;
use crate::cases::CaseWriter;
use crate::cases::drive::drive_within;
use crate::cases::reply::key_expiry;
use crate::error::{Error, Result, conflict, invalid, unless_damaged};
use crate::handlers::expiring::CLAIM;
use crate::page::{Cursors, Page, Paging};
use crate::queries::{AssignmentFilter, assignment_pointers, read_parts};
use crate::storage::PATIENCE;

/// Tasks that are listed at first, beyond those that other callers are at.
const FIRST_PAGE: usize = 8;
/// Each page, and each read of cases, is this many times as long as the one before, up to the most.
const GROWTH: usize = 8;
const LONGEST_PAGE: usize = 4096;
const LONGEST_READ: usize = 1024;
/// In a crowd, a caller picks from this many of one partition's tasks, beyond those that other callers are at.
const SPREAD: usize = 16;
/// Then it goes through the whole list.
const PARTITIONS_TRIED: usize = 4;
/// How long a task whose case is leased keeps its place. A turn takes about a millisecond.
const SHORT_WAIT: Duration = Duration::from_millis(20);

/// Hands out tasks. Clones share what their callers are trying for.
#[derive(Clone)]
pub struct TaskGiver {
    writer: CaseWriter,
    rivals: Arc<Rivals>,
}

/// One request's way through the tasks.
struct Search<'a> {
    giver: &'a TaskGiver,
    caller: &'a Caller,
    filter: AssignmentFilter,
    workbaskets: &'a [Name],
    request: Request<'a>,
    /// How many tasks it judges next.
    width: usize,
    /// Those that another caller was at, that were leased or that could not be read. They are tried if there is no other.
    put_off: Vec<Pointer>,
}

impl TaskGiver {
    pub(crate) fn new(writer: CaseWriter) -> Self {
        Self { writer, rivals: Arc::default() }
    }

    pub(crate) fn with(&self, writer: CaseWriter) -> Self {
        Self { writer, ..self.clone() }
    }

    /// Gives the caller the most urgent task in these workbaskets that is ready, unlocked and theirs to take.
    pub async fn claim_next(&self, caller: &Caller, workbaskets: &[String]) -> Result<Option<AssignmentView>> {
        if workbaskets.is_empty() {
            return Err(invalid("expected at least one workbasket to take a task from, found none"));
        }
        let filter = AssignmentFilter { workbaskets: workbaskets.to_vec(), tasks_only: true, ..Default::default() };
        let workbaskets = &Vec::from_iter(workbaskets.iter().map(Name::from));
        let request = self.rivals.request(workbaskets);
        let mut search = Search { giver: self, caller, filter, workbaskets, request, width: 1, put_off: Vec::new() };
        if let Some(claimed) = search.resume().await? {
            return Ok(Some(claimed));
        }
        if search.request.is_crowded {
            for _ in 0..PARTITIONS_TRIED {
                if let Some(claimed) = search.in_one_partition().await? {
                    return Ok(Some(claimed));
                }
            }
        }
        match search.in_order().await? {
            None => search.among_those_put_off().await,
            claimed => Ok(claimed),
        }
    }
}

impl<'a> Search<'a> {
    /// Goes back to the task that an earlier sending of the request last tried for, which it may have got.
    async fn resume(&self) -> Result<Option<AssignmentView>> {
        let (Some(key), reader) = (&self.caller.once, &self.giver.writer.reader) else { return Ok(None) };
        match reader.storage.peek::<Task>(&Address::named(CLAIM, key)).await? {
            Some((case, id)) if self.caller.is_repeat => {
                reader.one(&case, |case, cx| case.assignment_view(id, cx)).await?.ok_or_else(ended).map(Some)
            }
            None if self.caller.is_repeat => Err(ended()),
            Some(task) => self.claim(&task, PATIENCE).await,
            None => Ok(None),
        }
    }

    /// Processes cannot see what each other are trying for, so in a crowd each request takes from the front of a random
    /// partition: the most urgent there, but in no order of age. Claims then come so fast that no task waits much longer.
    async fn in_one_partition(&mut self) -> Result<Option<AssignmentView>> {
        let (storage, listed_at) = (&self.giver.writer.reader.storage, Instant::now());
        let partition = Partition((storage.token().0 % u64::from(storage.store().partitions().max(1))) as u16);
        let paging = Paging { limit: Some(SPREAD + self.giver.rivals.under_way()), cursor: None };
        let Page { items, cursors, .. } = self.list(Some(partition), &paging).await?;
        let Cursors::Keys(keys) = cursors else { return Ok(None) };
        // A sort key starts with the rank of its task's urgency.
        let mut ranked = Vec::from_iter(keys.iter().map(|key| (key.first(), storage.token())).zip(items));
        ranked.sort_unstable();
        let claimed = self.among(ranked.into_iter().map(|(_, task)| task).collect(), listed_at, Duration::ZERO).await?;
        // The whole list has these again.
        (self.width, self.put_off) = (1, Vec::new());
        Ok(claimed)
    }

    async fn in_order(&mut self) -> Result<Option<AssignmentView>> {
        let (mut limit, mut cursor) = (FIRST_PAGE + 3 * self.giver.rivals.under_way(), None);
        loop {
            let listed_at = Instant::now();
            let page = self.list(None, &Paging { limit: Some(limit), cursor }).await?;
            let claimed = self.among(page.items.into(), listed_at, SHORT_WAIT).await?;
            if claimed.is_some() || page.next.is_none() {
                return Ok(claimed);
            }
            (limit, cursor) = (LONGEST_PAGE.min(GROWTH * limit), page.next);
        }
    }

    async fn list(&self, partition: Option<Partition>, paging: &Paging) -> Result<Page<Pointer>> {
        assignment_pointers(&self.giver.writer.reader, &self.filter, Some(self.caller), partition, paging).await
    }

    /// Claims the first of some tasks that the caller can have. It waits for a lease only as long as `patience`.
    async fn among(
        &mut self,
        mut tasks: VecDeque<Pointer>,
        listed_at: Instant,
        patience: Duration,
    ) -> Result<Option<AssignmentView>> {
        while let Some((pointer, mut attempt)) = self.first_free(&mut tasks, listed_at).await? {
            match self.claim(&attempt.task, patience).await {
                Ok(None) if self.request.has_lost => {}
                // A turn may refuse for reasons that a read does not show, which are no sign of rivals.
                Ok(None) => {
                    if self.judge(&[pointer]).await? == [Some(Prospect::Taken)] {
                        self.request.note_loss();
                    }
                }
                Err(Error::Contended | Error::Newer(_) | Error::Store(casework_store::Error::Fenced)) => {
                    self.put_off.push(pointer);
                }
                claimed => {
                    attempt.is_won = claimed.is_ok();
                    return claimed;
                }
            }
        }
        Ok(None)
    }

    /// Takes tasks from the front, up to one that is free and that no other caller of this process is at.
    ///
    /// The free ones behind it stay, to be judged again. A caller who went on with old judgements would trail behind the
    /// other processes, and lease each task just after one of them had taken it.
    async fn first_free(
        &mut self,
        tasks: &mut VecDeque<Pointer>,
        listed_at: Instant,
    ) -> Result<Option<(Pointer, Try<'a>)>> {
        let rivals = &*self.giver.rivals;
        let begin = |pointer: &Pointer| rivals.begin(&(pointer.case()?, pointer.part), listed_at);
        while let Some(first) = tasks.front() {
            // The first is marked before it is read, so that callers who ask at once each read another.
            let mut marked = begin(first);
            if marked.is_none() {
                self.put_off.extend(tasks.pop_front());
                continue;
            }
            let some = Vec::from_iter(tasks.drain(..self.width.min(tasks.len())));
            let prospects = self.judge(&some).await?;
            // Had a caller of this process taken it, it could not have been marked.
            if prospects.first() == Some(&Some(Prospect::Taken)) {
                self.request.note_loss();
            }
            let mut judged = some.into_iter().zip(prospects);
            while let Some((pointer, prospect)) = judged.next() {
                let marked = marked.take();
                if is_hopeless(prospect) {
                    continue;
                }
                let Some(attempt) = prospect.and_then(|_| marked.or_else(|| begin(&pointer))) else {
                    self.put_off.push(pointer);
                    continue;
                };
                let rest = judged.rev().filter(|(_, prospect)| !is_hopeless(*prospect));
                rest.for_each(|(pointer, _)| tasks.push_front(pointer));
                self.width = self.width.min(GROWTH);
                return Ok(Some((pointer, attempt)));
            }
            self.width = LONGEST_READ.min(GROWTH * self.width);
        }
        Ok(None)
    }

    /// Another caller may have been refused a task that this one can have, and a lease may have ended.
    async fn among_those_put_off(mut self) -> Result<Option<AssignmentView>> {
        let mut newer = None;
        while !self.put_off.is_empty() {
            let some = Vec::from_iter(self.put_off.drain(..self.put_off.len().min(LONGEST_READ)));
            let prospects = self.judge(&some).await?;
            let mut hopeful = some.into_iter().zip(prospects).filter(|(_, prospect)| !is_hopeless(*prospect));
            while let Some((pointer, prospect)) = hopeful.next() {
                let Some(case) = pointer.case() else { continue };
                match self.claim(&(case, pointer.part), PATIENCE).await {
                    Ok(None) => {}
                    Err(error @ Error::Newer(_)) => newer = Some(error),
                    claimed => return claimed,
                }
                // Someone else has got there first, so the others are judged again.
                if prospect.is_some() {
                    self.put_off.splice(..0, hopeful.map(|(pointer, _)| pointer));
                    break;
                }
            }
        }
        // There is a task, which a process of a newer release can give.
        newer.map_or(Ok(None), Err)
    }

    /// `None` for a task whose case is gone or cannot be read.
    async fn judge(&self, tasks: &[Pointer]) -> Result<Vec<Option<Prospect>>> {
        let look =
            |case: &mut Case, id, cx: &Context| case.prospect(id, &self.caller.actor, self.workbaskets, cx).map(Some);
        Ok(read_parts(&self.giver.writer.reader, tasks, look).await?.each)
    }

    /// `None` if the task is not the caller's to take.
    async fn claim(&self, task: &Task, patience: Duration) -> Result<Option<AssignmentView>> {
        let ((case, id), once, writer) = (task, self.caller.once.as_deref(), &self.giver.writer);
        // The claim's own mark is with its case, where a repeat after a crash would not know to look.
        if let Some(address) = once.map(|key| Address::named(CLAIM, key)) {
            let batch = writer.reader.config.lease(&address).await?;
            let noted = batch.record(&address).put(task, key_expiry(&batch));
            batch.commit_with(noted).await?;
        }
        let verb = Verb::Claim { assignment: *id, workbaskets: self.workbaskets.to_vec() };
        let command = Instruction::Command(Command { actor: self.caller.actor.clone(), revision: None, verb });
        match drive_within(patience, writer, case, Some(self.caller), Some(&command), |case, cx| {
            case.assignment_view(*id, cx)
        })
        .await
        {
            Err(Error::Rejected(_)) => Ok(None),
            damaged @ Err(Error::Damaged { .. }) => unless_damaged(damaged),
            claimed => claimed?.ok_or_else(ended).map(Some),
        }
    }
}

fn is_hopeless(prospect: Option<Prospect>) -> bool {
    matches!(prospect, Some(Prospect::Taken | Prospect::Refused))
}

fn ended() -> Error {
    conflict("the task that this request claimed has ended")
}
