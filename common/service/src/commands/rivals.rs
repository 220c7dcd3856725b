//! Keeping callers who ask for the next task at once from all trying for the same one. The case's own turn still decides
//! who wins.

use std::collections::BTreeMap;
use std::time::Duration;

use casework_engine::{CaseId, Id};
use casework_model::Name;
use parking_lot::Mutex;
use tokio::time::Instant;

/// By now no caller is still going through a list that has the task in it.
const REMEMBERED: Duration = Duration::from_secs(1);
/// Workbaskets are crowded once this many requests have lost a task to another process. Two clerks who happen to ask together
/// are no crowd.
const CROWD: u32 = 8;
/// Losses are forgotten after this many requests in a row have had none, or when there has been no request for `CALM`.
const UNRIVALLED: u32 = 100;
const CALM: Duration = Duration::from_millis(200);

pub(super) type Task = (CaseId, Id);

#[derive(Default)]
pub(super) struct Rivals(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    /// The tasks that this process's callers are trying for (`None`), or have lately got.
    tasks: BTreeMap<Task, Option<Instant>>,
    under_way: usize,
    /// By the workbaskets that requests name.
    traffic: BTreeMap<Vec<Name>, Traffic>,
    tidied_at: Option<Instant>,
}

#[derive(Default)]
struct Traffic {
    requests: usize,
    last_ended_at: Option<Instant>,
    losses: u32,
    requests_since_loss: u32,
}

impl Traffic {
    fn is_calm(&self) -> bool {
        self.requests == 0 && self.last_ended_at.is_none_or(|at| at.elapsed() >= CALM)
    }
}

/// A request for some workbaskets, until it is dropped.
pub(super) struct Request<'a> {
    rivals: &'a Rivals,
    workbaskets: &'a [Name],
    /// Other processes keep taking the first tasks before this one can.
    pub is_crowded: bool,
    pub has_lost: bool,
}

/// Marks a task as being tried for, until it is dropped.
pub(super) struct Try<'a> {
    rivals: &'a Rivals,
    pub task: Task,
    pub is_won: bool,
}

impl Rivals {
    /// How many tasks this process's callers are trying for.
    pub fn under_way(&self) -> usize {
        let mut seen = self.0.lock();
        if seen.tidied_at.is_none_or(|at| at.elapsed() > REMEMBERED) {
            let now = Instant::now();
            seen.tasks.retain(|_, won| won.is_none_or(|at| now - at < REMEMBERED));
            seen.traffic.retain(|_, traffic| !traffic.is_calm());
            seen.tidied_at = Some(now);
        }
        seen.under_way
    }

    /// `None` if another caller is at the task, or has got it since it was listed.
    pub fn begin(&self, task: &Task, listed_at: Instant) -> Option<Try<'_>> {
        let mut seen = self.0.lock();
        if seen.tasks.get(task).is_some_and(|won| won.is_none_or(|at| at > listed_at)) {
            return None;
        }
        seen.tasks.insert(task.clone(), None);
        seen.under_way += 1;
        Some(Try { rivals: self, task: task.clone(), is_won: false })
    }

    pub fn request<'a>(&'a self, workbaskets: &'a [Name]) -> Request<'a> {
        let mut seen = self.0.lock();
        let traffic = seen.traffic.entry(workbaskets.to_vec()).or_default();
        if traffic.is_calm() || traffic.requests_since_loss >= UNRIVALLED {
            (traffic.losses, traffic.requests_since_loss) = (0, 0);
        }
        traffic.requests += 1;
        Request { rivals: self, workbaskets, is_crowded: traffic.losses >= CROWD, has_lost: false }
    }
}

impl Request<'_> {
    /// Another process has taken a task that it was trying for. Only its first loss counts.
    pub fn note_loss(&mut self) {
        if !std::mem::replace(&mut self.has_lost, true)
            && let Some(traffic) = self.rivals.0.lock().traffic.get_mut(self.workbaskets)
        {
            (traffic.losses, traffic.requests_since_loss) = (traffic.losses.saturating_add(1), 0);
        }
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        if let Some(traffic) = self.rivals.0.lock().traffic.get_mut(self.workbaskets) {
            traffic.requests -= 1;
            traffic.last_ended_at = Some(Instant::now());
            traffic.requests_since_loss += u32::from(!self.has_lost);
        }
    }
}

impl Drop for Try<'_> {
    fn drop(&mut self) {
        let mut seen = self.rivals.0.lock();
        seen.under_way -= 1;
        seen.tasks.remove(&self.task);
        seen.tasks.extend(self.is_won.then(|| (self.task.clone(), Some(Instant::now()))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_crowd_takes_a_run_of_losses_and_ends_with_a_pause_or_a_run_without() {
        let (rivals, desk, other) = (Rivals::default(), [Name::from("desk")], [Name::from("other")]);
        let lose = |count| (0..count).for_each(|_| rivals.request(&desk).note_loss());
        let is_crowded = |workbaskets: &[Name]| rivals.request(workbaskets).is_crowded;
        for _ in 0..2 {
            lose(CROWD - 1);
            assert!(!is_crowded(&desk));
            tokio::time::advance(CALM).await;
        }
        lose(CROWD);
        assert!(!is_crowded(&other));
        assert_eq!((0..2 * UNRIVALLED).filter(|_| is_crowded(&desk)).count(), UNRIVALLED as usize);

        lose(CROWD);
        let slow = rivals.request(&desk);
        tokio::time::advance(2 * CALM).await;
        assert!(is_crowded(&desk), "a request that is under way is no pause");
        drop(slow);
        tokio::time::advance(CALM).await;
        assert!(!is_crowded(&desk));
    }
}
