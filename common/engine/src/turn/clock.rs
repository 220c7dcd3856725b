//! The arithmetic of an SLA's clock: when its milestones fall, how a pause moves them, and which repeats are due.

use casework_calendar::{Calendar, Duration, Instant, Zone};
use casework_model::Name;

use super::Turn;
use crate::Result;
use crate::case::parts::{Basis, Milestone, Repeats, Sla};
use crate::context::named;
use crate::view::SlaState;

/// Counts business time if it has a calendar, else the time of the application's zone.
#[derive(Clone, Copy)]
pub(super) struct Clock<'a> {
    zone: &'a Zone,
    calendar: Option<&'a Calendar>,
}

impl<'a> Turn<'a> {
    pub(super) fn clock(&self, calendar: Option<&Name>) -> Result<Clock<'a>> {
        let calendars = &self.cx.catalog.unpinned.calendars;
        let calendar = calendar.map(|name| named(calendars, "a calendar", name)).transpose()?;
        Ok(Clock { zone: &self.app.time_zone, calendar: calendar.map(|calendar| &**calendar) })
    }
}

impl Clock<'_> {
    pub fn add(self, from: Instant, duration: &Duration) -> Result<Instant> {
        Ok(match self.calendar {
            Some(calendar) => calendar.add(from, duration)?,
            None => self.zone.add(from, duration)?,
        })
    }

    /// The time that a basis gives under the calendar as it is now.
    pub fn rework(self, basis: &Basis, start: Instant) -> Result<Instant> {
        self.add(basis.from.unwrap_or(start), &basis.duration.parse()?)
    }

    /// What is worth keeping of how a time was worked out: only calendars change.
    pub fn basis(self, from: Option<Instant>, duration: Name) -> Option<Basis> {
        self.calendar.map(|_| Basis { from, duration })
    }

    /// Where a time falls when the clock has stood still from `paused` to `resumed`.
    fn postpone(self, at: Instant, paused: Instant, resumed: Instant) -> (Instant, Option<Basis>) {
        let left = self.calendar.map_or(at.millis() - paused.millis(), |calendar| calendar.open_between(paused, at));
        if at <= paused {
            return (resumed, None);
        }
        let at = self.add(resumed, &Duration::from_millis(left)).unwrap_or(Instant::MAX);
        (at, self.basis(Some(resumed), Name::of(format_args!("{left}ms"))))
    }
}

impl Repeats {
    /// When a repeat falls; `None` if that is beyond any calendar.
    fn time_of(&self, number: u32, clock: Clock) -> Option<Instant> {
        let (anchor, from) = self.anchor;
        match number.checked_sub(anchor)? {
            0 => Some(from),
            count => clock.add(from, &self.every.parse::<Duration>().ok()?.times(count).ok()?).ok(),
        }
    }

    pub(super) fn arm(&mut self, clock: Clock) {
        let more = self.fired < self.times.unwrap_or(u32::MAX);
        self.next = more.then(|| self.time_of(self.fired + 1, clock)).flatten();
    }

    /// The number and time of the latest repeat that is due, given that the next one is. It takes a few dozen steps
    /// however many were missed.
    pub(super) fn latest(&self, now: Instant, clock: Clock) -> (u32, Instant) {
        let mut latest = (self.fired.saturating_add(1), self.next.unwrap_or(now));
        let (mut stride, mut widening) = (1_u32, true);
        while stride > 0 {
            let number = latest.0.checked_add(stride).filter(|number| self.times.is_none_or(|times| *number <= times));
            match number.and_then(|number| Some((number, self.time_of(number, clock).filter(|at| *at <= now)?))) {
                Some(due) => latest = due,
                None => widening = false,
            }
            stride = if widening { stride.saturating_mul(2) } else { stride / 2 };
        }
        latest
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mark {
    Start,
    Goal,
    Deadline,
    Repeat,
}

impl Sla {
    pub fn state(&self) -> SlaState {
        let has_fired = |milestone: &Option<Milestone>| milestone.as_ref().is_some_and(|milestone| milestone.fired);
        if self.paused_at.is_some() {
            SlaState::Paused
        } else if !self.start.fired {
            SlaState::Pending
        } else if has_fired(&self.deadline) {
            SlaState::PastDeadline
        } else if has_fired(&self.goal) {
            SlaState::PastGoal
        } else {
            SlaState::Running
        }
    }

    /// When its goal and its deadline fall.
    pub fn times(&self) -> (Option<Instant>, Option<Instant>) {
        (self.goal.as_ref().map(|goal| goal.at), self.deadline.as_ref().map(|deadline| deadline.at))
    }

    pub(super) fn next_mark(&self) -> Option<(Instant, Mark)> {
        if !self.start.fired {
            return Some((self.start.at, Mark::Start));
        }
        let pending =
            |milestone: &Option<Milestone>, mark| milestone.as_ref().filter(|m| !m.fired).map(|m| (m.at, mark));
        let repeat = self.repeats.as_ref().and_then(|repeats| repeats.next).map(|at| (at, Mark::Repeat));
        [pending(&self.goal, Mark::Goal), pending(&self.deadline, Mark::Deadline), repeat].into_iter().flatten().min()
    }

    fn pending_milestones(&mut self) -> impl Iterator<Item = &mut Milestone> {
        [Some(&mut self.start), self.goal.as_mut(), self.deadline.as_mut()].into_iter().flatten().filter(|m| !m.fired)
    }

    /// Sets the clock going again, each milestone with the time that it had left.
    pub(super) fn resume(&mut self, now: Instant, clock: Clock) {
        let Some(paused) = self.paused_at.take().filter(|paused| *paused < now) else { return };
        for milestone in self.pending_milestones() {
            (milestone.at, milestone.basis) = clock.postpone(milestone.at, paused, now);
        }
        if let Some(repeats) = &mut self.repeats
            && let Some(next) = &mut repeats.next
        {
            *next = clock.postpone(*next, paused, now).0;
            repeats.anchor = (repeats.fired + 1, *next);
        }
    }

    /// Works the milestones that have not fired out again, under the calendar as it is now.
    pub(super) fn rework(&mut self, clock: Clock) -> Result<()> {
        if let (false, Some(basis)) = (self.start.fired, &self.start.basis) {
            self.start.at = clock.rework(basis, self.began)?;
        }
        let start = self.start.at;
        for milestone in [&mut self.goal, &mut self.deadline].into_iter().flatten().filter(|m| !m.fired) {
            if let Some(basis) = &milestone.basis {
                milestone.at = clock.rework(basis, start)?;
            }
        }
        if let Some(repeats) = self.repeats.as_mut().filter(|repeats| repeats.next.is_some()) {
            repeats.arm(clock);
        }
        Ok(())
    }
}
