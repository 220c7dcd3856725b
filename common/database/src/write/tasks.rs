//! Following tasks through their events.

use std::collections::{BTreeMap, BTreeSet};

use casework_calendar::Instant;
use casework_views::HistoryEntry;
use serde_json::Value;

use super::{Known, Statement, Writer};
use crate::Result;

pub(super) const COLUMNS: &str = "number, assignment, type text, step text, workbasket text, operator text, opened_at, \
    routed_at, unclaimed_ms, ended_at, action text, ended_by text";

/// The case's number and the assignment's.
type Key = (i64, i64);

pub(super) struct TaskEvent {
    key: Key,
    at: Instant,
    what: What,
}

enum What {
    Opened(Box<Task>),
    Routed { workbasket: Option<String>, operator: Option<String> },
    Ended { action: Option<String>, by: String },
}

#[derive(Default)]
struct Task {
    case_type: String,
    step: String,
    /// The last one that it was in.
    workbasket: Option<String>,
    operator: Option<String>,
    opened_at: Instant,
    routed_at: Instant,
    unclaimed_ms: i64,
    ended_at: Option<Instant>,
    action: Option<String>,
    ended_by: Option<String>,
}

impl Writer {
    pub(super) fn note_task(&mut self, case: &Known, entry: &HistoryEntry) {
        let text = |name| entry.details.get(name).and_then(Value::as_str).map(String::from);
        let Some(assignment) = text("assignment").and_then(|id| id.parse().ok()) else { return };
        let (workbasket, operator, at) = (text("workbasket"), text("operator"), entry.at);
        let what = match entry.event.as_str() {
            "assignment_opened" => {
                let (case_type, step) = (case.case_type.to_string(), text("name").unwrap_or_default());
                let task =
                    Task { case_type, step, workbasket, operator, opened_at: at, routed_at: at, ..Task::default() };
                What::Opened(Box::new(task))
            }
            "reassigned" | "released" => What::Routed { workbasket, operator },
            "action_performed" | "assignment_cancelled" => {
                What::Ended { action: text("action"), by: entry.actor.clone() }
            }
            _ => return,
        };
        self.bytes += size_of::<TaskEvent>() + size_of::<Task>();
        self.tasks.push(TaskEvent { key: (case.number, assignment), at, what });
    }

    /// A local action, and a turn of a screen, have the same event as the action that ends a task. So this takes back the
    /// ends that have just been noted for tasks that are still open. Of a task that is not, the last such event counts.
    pub(super) fn keep_open(&mut self, case: &Known, open: &[u64]) {
        let first = self.tasks.len() - self.tasks.iter().rev().take_while(|event| event.key.0 == case.number).count();
        let is_no_end = |event: &mut TaskEvent| {
            matches!(event.what, What::Ended { .. }) && open.binary_search(&(event.key.1 as u64)).is_ok()
        };
        self.tasks.extract_if(first.., is_no_end).for_each(drop);
    }

    /// Turns the events into rows. One that finds no task is a wait's.
    pub(super) async fn follow_tasks(&mut self) -> Result<()> {
        let events = std::mem::take(&mut self.tasks);
        let mut tasks = self.tasks_before(&events).await?;
        for TaskEvent { key, at, what } in events {
            if let Some(task) = tasks.get_mut(&key).filter(|task| task.operator.is_none()) {
                task.unclaimed_ms += at.millis() - task.routed_at.millis();
            }
            match (what, tasks.get_mut(&key)) {
                (What::Opened(task), _) => drop(tasks.insert(key, *task)),
                (What::Routed { workbasket, operator }, Some(task)) => {
                    (task.workbasket, task.operator, task.routed_at) =
                        (workbasket.or(task.workbasket.take()), operator, at);
                }
                (What::Ended { action, by }, Some(task)) => {
                    (task.ended_at, task.action, task.ended_by, task.routed_at) = (Some(at), action, Some(by), at);
                }
                (_, None) => {}
            }
        }
        for ((number, assignment), task) in tasks {
            self.add(
                Statement::Task,
                [
                    number.into(),
                    assignment.into(),
                    task.case_type.into(),
                    task.step.into(),
                    task.workbasket.into(),
                    task.operator.into(),
                    task.opened_at.into(),
                    task.routed_at.into(),
                    task.unclaimed_ms.into(),
                    task.ended_at.into(),
                    task.action.into(),
                    task.ended_by.into(),
                ],
            );
        }
        Ok(())
    }

    /// The tasks that earlier writers opened, and that some events concern.
    async fn tasks_before(&mut self, events: &[TaskEvent]) -> Result<BTreeMap<Key, Task>> {
        let mut seen = BTreeSet::new();
        let earlier = events.iter().filter(|event| seen.insert(event.key) && !matches!(event.what, What::Opened(_)));
        let keys = Vec::from_iter(earlier.map(|TaskEvent { key, .. }| [key.0.into(), key.1.into()]));
        let sql = "SELECT number, assignment, type, step, workbasket, operator, opened_at, routed_at, unclaimed_ms
            FROM KEYS AS wanted JOIN task_rows ON number = column1 AND assignment = column2";
        let tasks = self.session.for_keys(sql, &keys).await?.into_iter().map(|row| {
            let [number, assignment, unclaimed_ms] = [0, 1, 8].map(|at| row.int(at).unwrap_or(0));
            let [case_type, step] = [2, 3].map(|at| row.text(at).unwrap_or_default());
            let [opened_at, routed_at] = [6, 7].map(|at| row.time(at).unwrap_or_default());
            let (workbasket, operator) = (row.text(4), row.text(5));
            let task =
                Task { case_type, step, workbasket, operator, opened_at, routed_at, unclaimed_ms, ..Task::default() };
            ((number, assignment), task)
        });
        Ok(tasks.collect())
    }
}
