//! Where an action's backlog is, and the changes to it that a commit leads to.

use std::collections::BTreeMap;

use casework_calendar::Instant;
use casework_engine::{Address, Kind};
use casework_model::Name;
use casework_store::{AttemptId, BacklogEdit, Lane, Partition};
use compact_str::format_compact;
use futures::future::try_join_all;
use minicbor::{Decode, Encode};

use super::Storage;
use super::errands::Additions;
use crate::error::Result;

/// The most attempts in one step of the store, which keeps that to a few milliseconds.
pub(crate) const ATTEMPTS: usize = 2000;

/// It travels in an outbox, so it may be applied twice, and after a later one. That can leave an attempt in a backlog
/// that its call no longer has, which whoever takes it finds out.
#[derive(Clone, Encode, Decode)]
pub(crate) struct BacklogChange {
    #[n(0)]
    pub queue: Name,
    #[n(1)]
    pub action: Name,
    /// The text of an [`AttemptId`].
    #[n(2)]
    pub attempt: String,
    #[n(3)]
    pub step: BacklogStep,
}

#[derive(Clone, Copy, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum BacklogStep {
    #[n(0)]
    Add(#[n(0)] Instant),
    #[n(1)]
    Delay(#[n(0)] Instant),
    #[n(2)]
    Cancel,
}

/// The store's name for an action's backlog.
pub(crate) fn lane_of(action: &str) -> Lane {
    format_compact!("calls.{action}")
}

impl Storage {
    /// The backlogs of a queue's actions share a partition, so that its limits hold across the fleet.
    pub(crate) fn partition_of_queue(&self, queue: &str) -> Partition {
        self.partition_of(&Address::named(Kind("backlog"), queue))
    }

    pub(crate) async fn edit_backlog(&self, partition: Partition, action: &str, edit: BacklogEdit) -> Result<()> {
        Ok(self.store().edit_backlog(partition, &lane_of(action), &edit).await?)
    }

    /// Removes attempts from a backlog, whatever their state.
    pub(crate) async fn end_attempts(&self, partition: Partition, action: &str, mut all: Vec<AttemptId>) -> Result<()> {
        all.sort();
        all.dedup();
        while !all.is_empty() {
            let end = all.split_off(all.len().saturating_sub(ATTEMPTS));
            self.edit_backlog(partition, action, BacklogEdit { end, ..BacklogEdit::default() }).await?;
        }
        Ok(())
    }

    pub(crate) async fn change_backlogs(&self, changes: Vec<BacklogChange>) -> Result<()> {
        let mut by_backlog = BTreeMap::<_, Vec<_>>::new();
        for BacklogChange { queue, action, attempt, step } in changes {
            by_backlog.entry((queue, action)).or_default().extend(AttemptId::parse(attempt).map(|id| (id, step)));
        }
        let change = async |((queue, action), steps): ((Name, Name), Vec<(AttemptId, BacklogStep)>)| {
            let mut steps = steps.into_iter().peekable();
            while steps.peek().is_some() {
                let edit = edit_of(steps.by_ref().take(ATTEMPTS));
                let (partition, lane) = (self.partition_of_queue(&queue), lane_of(&action));
                self.0.additions.ask(self, Additions { partition, lane, edit }).await?;
            }
            Ok(())
        };
        try_join_all(by_backlog.into_iter().map(change)).await.map(drop)
    }
}

pub(crate) fn edit_of(steps: impl IntoIterator<Item = (AttemptId, BacklogStep)>) -> BacklogEdit {
    let mut edit = BacklogEdit::default();
    for (attempt, step) in steps {
        match step {
            BacklogStep::Add(at) => edit.add.push((at.millis(), attempt)),
            BacklogStep::Delay(at) => edit.delay.push((at.millis(), attempt)),
            BacklogStep::Cancel => edit.cancel.push(attempt),
        }
    }
    edit
}
