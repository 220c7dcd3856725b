//! The names of things.

use std::borrow::Borrow;
use std::fmt;

use casework_model::{DEPENDENCY_QUEUE, Limits, Name, SLA_QUEUE};
use compact_str::{CompactString, format_compact};
use minicbor::{Decode, Encode};
use serde::Serialize;

use crate::error::within;
use crate::{Refusal, Rejection};

/// A top-level id followed by the keys that lead down to the case: `O-3.install`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Encode, Decode)]
#[cbor(transparent)]
pub struct CaseId(Name);

impl CaseId {
    /// `None` if no case could have this id.
    pub fn parse(text: &str) -> Option<Self> {
        text.split('.').all(is_segment).then(|| Self(text.into()))
    }

    pub fn top_level(text: &str, limits: &Limits) -> Result<Self, Rejection> {
        check_segment(text, "an id", limits)?;
        Ok(Self(text.into()))
    }

    pub fn child(&self, key: &str, limits: &Limits) -> Result<Self, Rejection> {
        check_segment(key, "a key", limits)?;
        within(self.ancestry().count() + 1, limits.family_depth, "family_depth", "levels in a family")?;
        Ok(self.join(key))
    }

    pub(crate) fn join(&self, key: &str) -> Self {
        Self(Name::of(format_args!("{self}.{key}")))
    }

    /// Not an id, but something to compare ids with.
    pub(crate) fn bound(text: &str) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.rsplit_once('.').map(|(parent, _)| Self(parent.into()))
    }

    pub fn top(&self) -> Self {
        Self(self.0.split('.').next().unwrap_or_default().into())
    }

    pub(crate) fn key(&self) -> &str {
        self.0.rsplit('.').next().unwrap_or_default()
    }

    /// From the top down to the parent.
    pub fn ancestors(&self) -> Vec<Self> {
        self.0.match_indices('.').map(|(end, _)| Self(self.0[..end].into())).collect()
    }

    /// This case, its parent, and so on to the top.
    pub(crate) fn ancestry(&self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self.clone()), Self::parent)
    }

    /// Bounds between which the ids of all descendants sort, `/` being the character after `.`.
    pub(crate) fn descendants(&self) -> (Self, Self) {
        (self.join(""), Self(Name::of(format_args!("{self}/"))))
    }
}

fn is_segment(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-')
}

fn check_segment(text: &str, what: &str, limits: &Limits) -> Result<(), Rejection> {
    within(text.chars().count(), limits.id_length, "id_length", "characters in an id or a key")?;
    if is_segment(text) {
        return Ok(());
    }
    Err(Refusal::Invalid
        .because(format!("expected {what} made of the letters A to Z, digits, _ and -, found {text:?}")))
}

impl fmt::Display for CaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Borrow<str> for CaseId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// A version of the application, from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Encode, Decode)]
#[cbor(transparent)]
pub struct Version(pub u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names a flow, assignment, SLA, call or broken item within its case. None is used twice, so mail for an activation
/// that was cancelled finds nothing, even if the same step has been entered again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(transparent)]
pub struct Id(pub u64);

impl Id {
    pub(crate) const MIN: Self = Self(0);
    pub(crate) const MAX: Self = Self(u64::MAX);
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Who made a change.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum Actor {
    #[n(0)]
    Operator(#[cbor(n(0), decode_with = "crate::names::decode_normal")] Name),
    /// The `sla` queue.
    #[n(1)]
    Sla,
    /// The `flow-dependencies` queue.
    #[n(2)]
    FlowDependencies,
    /// An action's queue.
    #[n(3)]
    Queue(#[n(0)] Name),
}

impl Actor {
    pub(crate) fn is(&self, operator: &str) -> bool {
        self.person().is_some_and(|person| casework_model::same_name(person, operator))
    }

    pub(crate) fn person(&self) -> Option<&Name> {
        match self {
            Self::Operator(name) => Some(name),
            Self::Sla | Self::FlowDependencies | Self::Queue(_) => None,
        }
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operator(name) => f.write_str(name),
            Self::Sla => write!(f, "queue:{SLA_QUEUE}"),
            Self::FlowDependencies => write!(f, "queue:{DEPENDENCY_QUEUE}"),
            Self::Queue(name) => write!(f, "queue:{name}"),
        }
    }
}

/// A stream of jobs with a broker queue of its own. A user's queue is made of lanes, one for each of its actions, so a
/// slow or held action never stands in front of another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(flat)]
pub enum Lane {
    /// The `sla` queue.
    #[n(0)]
    Sla,
    /// The `flow-dependencies` queue.
    #[n(1)]
    FlowDependencies,
    /// Work that no pause holds: actions' replies, signals, operations, and the rest of a turn that ran out of budget.
    #[n(2)]
    Inbox,
    /// Housekeeping that is not a case's work: archiving and expiry.
    #[n(3)]
    Chores,
    #[n(4)]
    Action(#[n(0)] Name),
}

impl Lane {
    /// The lanes on which a case can be due.
    pub const BUILT_IN: [Self; 4] = [Self::Sla, Self::FlowDependencies, Self::Inbox, Self::Chores];

    pub fn name(&self) -> CompactString {
        match self {
            Self::Sla => CompactString::const_new(SLA_QUEUE),
            Self::FlowDependencies => CompactString::const_new(DEPENDENCY_QUEUE),
            Self::Inbox => CompactString::const_new("inbox"),
            Self::Chores => CompactString::const_new("chores"),
            Self::Action(action) => format_compact!("action.{action}"),
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let action = name.strip_prefix("action.").map(|action| Self::Action(action.into()));
        action.or_else(|| Self::BUILT_IN.into_iter().find(|lane| lane.name() == name))
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}
