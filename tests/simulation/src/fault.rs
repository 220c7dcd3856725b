//! What can go wrong, where, and how often.

use std::fmt;
use std::time::Duration;

use casework_broker::Message;
use casework_store::{BacklogEdit, Commit, LeaseRequest, TakeRequest, Target};
use fastrand::Rng;
use tokio_util::sync::CancellationToken;

use crate::process::Process;
use crate::trace::{millis, seconds};

/// One thing that a process asks of the store or the broker.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Dispatch,
    Publish(&'a [Message]),
    Lease(&'a LeaseRequest),
    Renew,
    Commit(&'a Commit),
    /// Taking attempts of calls, and any other change to a backlog.
    Take(&'a TakeRequest),
    Backlog(&'a BacklogEdit),
    Ack,
    Recover,
    Announce,
    Read,
    /// Asking the broker for a queue's state, its health, or a consumer.
    Inquire,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The request is on its way.
    Before,
    /// It has taken effect, and the reply is on its way.
    After,
}

#[derive(Clone, Copy)]
pub struct Point<'a> {
    pub process: &'a Process,
    pub step: Step<'a>,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Crash,
    /// The whole process stands still, its renewals included.
    Freeze(Duration),
    /// Only this step is slow.
    Delay(Duration),
    /// This step waits until its [`Trap`] is dropped.
    Block,
    /// The process is told that the server is unreachable.
    Fail,
    /// Before a step: the reply is lost and the request is sent again, as the Redis store does by itself.
    Repeat,
    /// Before a commit or a publish: it fails, and takes effect this much later all the same.
    Straggle(Duration),
    /// Before a publish: it is confirmed, and the broker then loses it.
    Lose,
}

impl Step<'_> {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Dispatch => "dispatch",
            Self::Publish(_) => "publish",
            Self::Lease(_) => "lease",
            Self::Renew => "renew",
            Self::Commit(_) => "commit",
            Self::Take(_) => "take",
            Self::Backlog(_) => "backlog",
            Self::Ack => "ack",
            Self::Recover => "recover",
            Self::Announce => "announce",
            Self::Read => "read",
            Self::Inquire => "inquire",
        }
    }
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        match self {
            Self::Publish(all) => all.iter().try_for_each(|one| write!(f, " {}", String::from_utf8_lossy(&one.body))),
            Self::Lease(LeaseRequest { token, target, .. }) => match target {
                Target::Records(ids) | Target::Free(ids) => write!(f, " {token} of {ids:?}"),
                Target::Each(each) => each.iter().try_for_each(|(token, ids)| write!(f, " {token} of {ids:?}")),
                Target::Flight { lane, flight, .. } => write!(f, " {token} of {flight} on {lane}"),
            },
            Self::Commit(commit) => {
                commit.leases.iter().try_for_each(|token| write!(f, " {token}"))?;
                commit.writes.iter().try_for_each(|write| write!(f, " {} {:?}", write.id, write.due))?;
                commit.mail.iter().try_for_each(|mail| write!(f, " mail to {}", mail.to))
            }
            Self::Take(take) => write!(f, " up to {} of {} in {}", take.most, take.lane, take.partition.0),
            Self::Backlog(edit) => write!(f, " {edit:?}"),
            _ => Ok(()),
        }
    }
}

impl Fault {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Crash => "crash",
            Self::Freeze(_) => "freeze",
            Self::Delay(_) => "delay",
            Self::Block => "block",
            Self::Fail => "fail",
            Self::Repeat => "repeat",
            Self::Straggle(_) => "straggle",
            Self::Lose => "lose",
        }
    }
}

/// A fault that waits for the first point that it matches.
pub(crate) struct Rule {
    pub matches: Box<dyn Fn(&Point) -> bool + Send>,
    pub fault: Fault,
    pub sprung: CancellationToken,
    pub released: CancellationToken,
}

/// Dropping it lets a blocked step go on, or withdraws a fault that has not struck.
pub struct Trap {
    pub(crate) sprung: CancellationToken,
    pub(crate) released: CancellationToken,
}

impl Trap {
    /// Waits until the fault has struck.
    pub async fn sprung(&self) {
        let waited = tokio::time::timeout(seconds(600), self.sprung.cancelled()).await;
        assert!(waited.is_ok(), "expected a step that the trap matches, found none in ten minutes");
    }
}

impl Drop for Trap {
    fn drop(&mut self) {
        self.released.cancel();
    }
}

/// The chance of each kind of fault at a point. Each run leaves some out, as one fault can hide another.
#[derive(Clone, Copy, Default)]
pub(crate) struct Odds {
    crash: f64,
    freeze: f64,
    delay: f64,
    fail: f64,
    repeat: f64,
    straggle: f64,
    message: f64,
    pub hint: f64,
    pub action: f64,
}

impl Odds {
    pub fn draw(rng: &mut Rng) -> Self {
        let mut up_to = |most: f64| if rng.u8(..4) == 0 { 0.0 } else { most * rng.f64() };
        Self {
            crash: up_to(0.03),
            freeze: up_to(0.01),
            delay: up_to(0.1),
            fail: up_to(0.05),
            repeat: up_to(0.05),
            straggle: up_to(0.03),
            message: up_to(0.2),
            hint: up_to(1.0),
            action: up_to(1.0),
        }
    }

    pub fn fault(&self, point: &Point, rng: &mut Rng) -> Option<Fault> {
        // Most steps are an idle process's reads, at which faults teach little.
        let weight = match point.step {
            Step::Read | Step::Inquire => 0.03,
            Step::Take(_) => 0.15,
            Step::Dispatch | Step::Recover => 0.3,
            Step::Announce => 8.0,
            _ => 1.0,
        };
        let before = |applies: bool, chance: f64| if applies && point.phase == Phase::Before { chance } else { 0.0 };
        let (is_publish, is_commit) = (matches!(point.step, Step::Publish(_)), matches!(point.step, Step::Commit(_)));
        let (long, short) = (millis(rng.u64(..14_000)), millis(rng.u64(..300)));
        let mut roll = rng.f64() / weight;
        let chances = [
            (self.crash, Fault::Crash),
            (self.freeze, Fault::Freeze(long)),
            (self.delay, Fault::Delay(short)),
            (self.fail, Fault::Fail),
            (before(true, if is_publish { self.message } else { self.repeat }), Fault::Repeat),
            (before(is_commit, self.straggle), Fault::Straggle(if rng.bool() { short } else { long })),
            (before(is_publish, self.message), Fault::Straggle(long / 2)),
            (before(is_publish, self.message), Fault::Lose),
        ];
        chances.into_iter().find_map(|(chance, fault)| {
            roll -= chance;
            (roll < 0.0).then_some(fault)
        })
    }
}
