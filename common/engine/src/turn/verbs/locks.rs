//! Taking, respecting and releasing an operator's lock.

use casework_model::{Locking, Name, same_name};

use crate::error::conflict;
use crate::history::Event;
use crate::turn::Turn;
use crate::{Actor, Lock, Refusal, Result};

impl Turn<'_> {
    pub(super) fn check_lock(&self, actor: &Actor) -> Result<()> {
        let Some(lock) = &self.lock else { return Ok(()) };
        if actor.person() == Some(&lock.operator) {
            return Ok(());
        }
        let (id, holder, until) = (&self.case.id, &lock.operator, lock.expires_at());
        let through = lock.cases.iter().map(|(case, _)| case).find(|_| lock.cases.iter().all(|(case, _)| case != id));
        let through = through.map(|case| format!(", who holds {case},")).unwrap_or_default();
        Err(Refusal::Locked.halt(format!("{id} is locked by {holder}{through} until {until}")))
    }

    /// Taking it again extends it.
    pub(super) fn take_lock(&mut self) -> Result<()> {
        if self.case_type.locking == Locking::Optimistic {
            let name = &self.case_type.name;
            return Err(conflict(format!(
                "nobody can hold a lock on a {name}: it is locked optimistically, by `revision`"
            )));
        }
        let (timeout, _) = self.in_case().duration(&self.case_type.lock_timeout)?;
        let expires_at = self.app.time_zone.add(self.now, &timeout)?;
        let operator = Name::from(self.run.actor.to_string());
        self.release_own_lock();
        let lock = self.lock.get_or_insert(Lock { operator, cases: Vec::new(), teams: None });
        lock.cases.push((self.case.id.clone(), expires_at));
        self.record(Event::Locked { expires_at })
    }

    /// Forcing it, or unlocking a case that is locked only through its relatives, releases all that share the lock.
    pub(super) fn unlock(&mut self, force: bool, expected: Option<&Name>) -> Result<()> {
        let Some(holder) = self.lock.as_ref().map(|lock| lock.operator.clone()) else { return Ok(()) };
        if let Some(expected) = expected.filter(|expected| !same_name(expected, &holder)) {
            return Err(conflict(format!("expected {} to be locked by {expected}, found {holder}", self.case.id)));
        }
        if !self.release_own_lock() || force {
            self.lock = None;
        }
        self.record(Event::Unlocked { holder })
    }

    /// Returns whether the operator had locked this very case.
    pub(in crate::turn) fn release_own_lock(&mut self) -> bool {
        let rest = self.lock.as_ref().and_then(|lock| lock.keeping(|case, _| *case != self.case.id));
        std::mem::replace(&mut self.lock, rest) != self.lock
    }
}
