//! What a case keeps of its children, its dependencies and its family.

use casework_model::Name;
use minicbor::{Decode, Encode};

use super::Progress;
use crate::{Id, Json};

#[derive(Debug, Encode, Decode)]
pub(crate) struct Child {
    /// Its place in the order of creation.
    #[n(0)]
    pub number: u64,
    #[n(1)]
    pub case_type: Name,
    /// Its status and result, while it is resolved.
    #[n(2)]
    pub resolution: Option<(Name, Json)>,
    /// The length of that result, if there was no room to keep it.
    #[n(3)]
    pub dropped: Option<usize>,
}

#[derive(Debug, Default, Encode, Decode)]
pub(crate) struct ChildCounts {
    #[n(0)]
    pub total: u64,
    #[n(1)]
    pub open: u64,
    /// Every number up to this one is in use as a key.
    #[n(2)]
    pub numbered: u64,
    /// The length of the results that are kept, apart from those that 0.1.0 stored.
    #[n(3)]
    pub result_bytes: Option<usize>,
}

#[derive(Debug, Encode, Decode)]
pub(crate) struct Dependency {
    #[n(0)]
    pub order: Id,
    #[cbor(n(1), decode_with = "crate::names::decode_optional_normal")]
    pub needs: Option<Name>,
    #[n(2)]
    pub state: DependencyState,
}

#[derive(Debug, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum DependencyState {
    /// Named at creation, with the status that it was known to be resolved with. The start takes it from there.
    #[n(0)]
    Unwatched(#[n(0)] Option<Name>),
    /// Visible to other cases' searches for a cycle, but not yet through its own.
    #[n(1)]
    Provisional,
    #[n(2)]
    Waiting,
    #[n(3)]
    Satisfied,
    /// With the broken item that says so, if no ticket was caught.
    #[n(4)]
    Failed(#[n(0)] Option<Id>),
}

impl Dependency {
    pub fn is_satisfied(&self) -> bool {
        matches!(self.state, DependencyState::Satisfied)
    }

    pub fn is_failed(&self) -> bool {
        matches!(self.state, DependencyState::Failed(_))
    }
}

/// What the case goes back to when its last dependency is satisfied.
#[derive(Debug, Encode, Decode)]
pub(crate) struct Blocked {
    #[n(0)]
    pub status: Name,
    #[n(1)]
    pub then: Progress,
}

/// A case's standing with its family's dependency index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum Reporting {
    /// No wait looks at its type, or it is alone in its family.
    #[default]
    #[n(0)]
    Silent,
    #[n(1)]
    Reports,
    /// Versions are mixed in the family, so every member reports, whatever its type.
    #[n(2)]
    Enlisted,
}
