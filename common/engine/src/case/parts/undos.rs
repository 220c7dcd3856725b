//! The calls that `compensate` may have to undo.

use casework_model::Name;
use minicbor::{Decode, Encode};

use super::{Locals, Place};
use crate::paged::{Paged, Rare, Table};
use crate::{Id, Json, Result, Version};

#[derive(Debug, Default, Encode, Decode)]
pub(crate) struct Undos {
    /// By [`Undos::key`]. A call leaves when its undo begins, which is why none is undone twice.
    #[n(0)]
    pub calls: Table<i64, Undoable>,
    /// The calls up to this one came before a `compensate`, so they are due to be undone.
    #[n(1)]
    pub due_through: Id,
    /// An undo is under way or broken.
    #[n(2)]
    pub is_busy: bool,
    /// The flows that wait at a `compensate`.
    #[n(3)]
    pub waiting: Table<Id, ()>,
}

/// A call that has an `undo`, with all its retries.
#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Undoable {
    /// The call's `original`.
    #[n(0)]
    pub call: Id,
    #[n(1)]
    pub step: Name,
    /// The call's step is at `place` in this version, even after the case has migrated.
    #[n(2)]
    pub version: Version,
    #[n(3)]
    pub place: Place,
    /// The call has yet to end, or is cancelled and may still have an attempt running.
    #[n(4)]
    pub is_out: bool,
    #[n(5)]
    pub may_have_effect: bool,
    /// The undo's action and input, or why they could not be worked out. Absent until the call ends or is cancelled.
    #[n(6)]
    pub order: Option<Result<(Name, Json), String>>,
    /// The flow's variables, for as long as `order` may have to be worked out without the flow.
    #[n(7)]
    pub locals: Option<Box<Locals>>,
    /// The broken item that the call last ended in, which may be gone.
    #[n(8)]
    pub broken: Option<Id>,
    #[n(9)]
    pub group: Option<Name>,
    #[n(10)]
    pub priority: Option<u8>,
}

impl Undos {
    /// It puts the newest call first, as a table is read from its front.
    pub fn key(call: Id) -> i64 {
        -(call.0 as i64)
    }

    /// The newest call that is due to be undone.
    pub fn next_due(&self) -> Result<Option<&Undoable>> {
        Ok(self.calls.first(Self::key(self.due_through)..)?.map(|(_, call)| call))
    }

    /// Whether any undo is due, under way or broken.
    pub fn are_pending(&self) -> Result<bool> {
        Ok(self.is_busy || self.next_due()?.is_some())
    }
}

impl Rare for Undos {
    fn tables(&self) -> impl Iterator<Item = &dyn Paged> {
        [&self.calls as &dyn Paged, &self.waiting].into_iter()
    }

    fn tables_mut(&mut self) -> impl Iterator<Item = &mut dyn Paged> {
        [&mut self.calls as &mut dyn Paged, &mut self.waiting].into_iter()
    }
}
