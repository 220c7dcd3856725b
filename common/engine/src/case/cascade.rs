//! What a case keeps of cascades: its own latest, and how far it has seen those of its ancestors.
//!
//! A cascade is one commit, to the case that resolves. Every turn of a descendant is given its ancestors' cascades, so
//! the descendant is stopped from that commit on, however long the letters take to reach it.

use casework_model::Name;
use minicbor::{Decode, Encode};

use super::Case;

/// The latest time that a case with children resolved with `children: cascade`.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Cascade {
    /// From 1, as a case can be reopened and cascade again.
    #[n(0)]
    pub(crate) number: u32,
    /// What its open descendants are resolved as.
    #[n(1)]
    pub(crate) status: Name,
}

/// For each generation from the top, the number of the latest cascade that is behind a case. Its new children and calls
/// get a copy, so only later cascades stop them.
#[derive(Clone, Debug, Default, Encode, Decode)]
#[cbor(transparent)]
pub struct CascadesSeen(Vec<u32>);

impl CascadesSeen {
    /// Given each ancestor's cascade from the top down, the nearest that has not been seen. It is also the first, as
    /// one further up would have kept the nearer ancestor from cascading.
    pub fn unseen<'a>(seen: Option<&Self>, above: &'a [Option<Cascade>]) -> Option<&'a Cascade> {
        let number = |generation| seen.and_then(|seen| seen.0.get(generation)).copied().unwrap_or(0);
        let mut nearest_first = above.iter().enumerate().rev();
        nearest_first.find_map(|(generation, cascade)| cascade.as_ref().filter(|it| it.number > number(generation)))
    }

    pub(crate) fn note(&mut self, generation: usize, cascade: &Cascade) {
        self.0.resize(self.0.len().max(generation + 1), 0);
        self.0[generation] = cascade.number;
    }
}

#[derive(Debug, Default, Encode, Decode)]
pub(crate) struct Cascades {
    #[n(0)]
    pub seen: CascadesSeen,
    #[n(1)]
    pub own: Option<Cascade>,
    /// Present from when an ancestor's cascade is seen until the case is reopened.
    #[n(2)]
    pub withdrawal: Option<Withdrawal>,
}

#[derive(Debug, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum Withdrawal {
    /// The case gets this status once its lock has gone, and does nothing meanwhile.
    #[n(0)]
    Due(#[n(0)] Name),
    #[n(1)]
    Done,
}

impl Case {
    pub fn cascade(&self) -> Option<&Cascade> {
        self.cascades.as_ref()?.own.as_ref()
    }

    pub(crate) fn withdrawal(&self) -> Option<&Withdrawal> {
        self.cascades.as_ref()?.withdrawal.as_ref()
    }

    pub(crate) fn cascades_seen(&self) -> Option<&CascadesSeen> {
        self.cascades.as_ref().map(|cascades| &cascades.seen)
    }
}
