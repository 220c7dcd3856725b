//! Get-next-work: giving each caller the best task that nobody else is taking.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use casework_engine::view::AssignmentView;
use casework_engine::{Address, CaseId, Command, Id, Instruction, Verb};
use casework_model::Name;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::caller::Caller;
use crate::cases::CaseWriter;
use crate::cases::drive::{drive, key_expiry};
use crate::error::{Error, Result, conflict, invalid, unless_damaged};
use crate::handlers::expiring::CLAIM;
use crate::page::Paging;
use crate::queries::{AssignmentFilter, assignment_pointers};

/// Tasks that are listed at first, beyond those that other callers are at, and then on each further page.
const FIRST_PAGE: usize = 8;
const NEXT_PAGES: usize = 200;
/// By now no caller is still going through a list that has the task in it.
const REMEMBERED: Duration = Duration::from_secs(1);

type Task = (CaseId, Id);

/// The tasks that this process's callers are trying for (`None`), or have lately found gone. Without it, callers who
/// ask at once would all queue for the first task, then for the second. The case's own turn still decides who wins.
#[derive(Default)]
struct Claims(Mutex<BTreeMap<Task, Option<Instant>>>);

/// Marks a task as being tried for, until it is dropped.
struct Try<'a> {
    claims: &'a Claims,
    task: &'a Task,
    is_gone: bool,
}

impl Claims {
    fn under_way(&self) -> usize {
        let mut tasks = self.0.lock();
        tasks.retain(|_, gone| gone.is_none_or(|at| at.elapsed() < REMEMBERED));
        tasks.values().filter(|gone| gone.is_none()).count()
    }

    /// `None` if another caller is at the task, or has taken it since it was listed.
    fn begin<'a>(&'a self, task: &'a Task, listed_at: Instant) -> Option<Try<'a>> {
        let mut tasks = self.0.lock();
        if tasks.get(task).is_some_and(|gone| gone.is_none_or(|at| at > listed_at)) {
            return None;
        }
        tasks.insert(task.clone(), None);
        Some(Try { claims: self, task, is_gone: false })
    }
}

impl Drop for Try<'_> {
    fn drop(&mut self) {
        let mut tasks = self.claims.0.lock();
        tasks.remove(self.task);
        tasks.extend(self.is_gone.then(|| (self.task.clone(), Some(Instant::now()))));
    }
}

/// Hands out tasks. Clones share what their callers are trying for.
#[derive(Clone)]
pub struct TaskGiver {
    writer: CaseWriter,
    claims: Arc<Claims>,
}

impl TaskGiver {
    pub(crate) fn new(writer: CaseWriter) -> Self {
        Self { writer, claims: Arc::default() }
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
        let names: Vec<_> = workbaskets.iter().map(Name::from).collect();
        if let Some(claimed) = self.resume(caller, &names).await? {
            return Ok(Some(claimed));
        }
        let mut paging = Some(Paging { limit: Some(FIRST_PAGE + 3 * self.claims.under_way()), cursor: None });
        let (mut passed_over, mut newer) = (Vec::new(), None);
        let mut keep_newer = |claimed| match claimed {
            Err(error @ Error::Newer(_)) => Ok(newer.replace(error).and(None)),
            claimed => claimed,
        };
        while let Some(wanted) = paging {
            let listed_at = Instant::now();
            let page = assignment_pointers(&self.writer.reader, &filter, &wanted).await?;
            for task in page.items.iter().filter_map(|pointer| Some((pointer.case()?, pointer.part))) {
                let Some(mut attempt) = self.claims.begin(&task, listed_at) else {
                    passed_over.push(task.clone());
                    continue;
                };
                if let Some(claimed) = keep_newer(self.claim(caller, &task, &names).await)? {
                    attempt.is_gone = true;
                    return Ok(Some(claimed));
                }
            }
            paging = page.next.map(|next| Paging { limit: Some(NEXT_PAGES), cursor: Some(next) });
        }
        // The other caller may have been refused a task that this one can have.
        for task in passed_over {
            if let Some(claimed) = keep_newer(self.claim(caller, &task, &names).await)? {
                return Ok(Some(claimed));
            }
        }
        // There is a task, which a process of a newer release can give.
        newer.map_or(Ok(None), Err)
    }

    /// Goes back to the task that an earlier sending of the request last tried for, which it may have got.
    async fn resume(&self, caller: &Caller, workbaskets: &[Name]) -> Result<Option<AssignmentView>> {
        let (Some(key), reader) = (&caller.once, &self.writer.reader) else { return Ok(None) };
        match reader.storage.peek::<Task>(&Address::named(CLAIM, key)).await? {
            Some((case, id)) if caller.is_repeat => {
                reader.one(&case, |case, cx| case.assignment_view(id, cx)).await?.ok_or_else(ended).map(Some)
            }
            None if caller.is_repeat => Err(ended()),
            Some(task) => self.claim(caller, &task, workbaskets).await,
            None => Ok(None),
        }
    }

    /// `None` if the task is not the caller's to take.
    async fn claim(&self, caller: &Caller, task: &Task, workbaskets: &[Name]) -> Result<Option<AssignmentView>> {
        let ((case, id), once) = (task, caller.once.as_deref());
        // The claim's own mark is with its case, where a repeat after a crash would not know to look.
        if let Some(address) = once.map(|key| Address::named(CLAIM, key)) {
            let batch = self.writer.reader.config.lease(&address).await?;
            let noted = batch.record(&address).put(task, key_expiry(&batch));
            batch.commit_with(noted).await?;
        }
        let verb = Verb::Claim { assignment: *id, workbaskets: workbaskets.to_vec() };
        let command = Instruction::Command(Command { actor: caller.actor.clone(), revision: None, verb });
        match drive(&self.writer, case, once, Some(&command), |case, cx| case.assignment_view(*id, cx)).await {
            Err(Error::Rejected(_)) => Ok(None),
            damaged @ Err(Error::Damaged { .. }) => unless_damaged(damaged),
            claimed => claimed?.ok_or_else(ended).map(Some),
        }
    }
}

fn ended() -> Error {
    conflict("the task that this request claimed has ended")
}
