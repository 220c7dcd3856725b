//! One handler for each kind of record that can be due. To add a kind, write its file and list it here.

mod cancelled;
mod case;
pub(crate) mod expiring;
mod family;
mod job;
mod key;
mod mutex;
pub(crate) mod operation;
mod outbox;
mod plan;
pub(crate) mod schedule;
mod stray;

use casework_engine::Kind;
pub(crate) use job::{Handler, Job};

const HANDLERS: &[&dyn Handler] = &[
    &case::Cases,
    &cancelled::CancelledCalls,
    &family::Families,
    &key::Keys,
    &mutex::Mutexes,
    &outbox::Outboxes,
    &plan::Plans,
    &operation::Operations,
    &schedule::Schedules,
    &stray::Strays,
    &expiring::Expiring(crate::cases::drive::MARK),
    &expiring::Expiring(crate::cases::reply::REPLY),
    &expiring::Expiring(expiring::CLAIM),
];

/// `None` for a kind that only a newer release knows.
pub(crate) fn of(kind: Kind) -> Option<&'static dyn Handler> {
    HANDLERS.iter().copied().find(|handler| handler.kind() == kind)
}
