//! A request for some cases, in the form in which it is stored while it is being carried out.

use casework_engine::{Actor, Kind, Rejection, Version};
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::order::Order;
use crate::error::Error;

pub(crate) const PLAN: Kind = Kind("plan");

#[derive(Clone, Debug, Default, Serialize, Deserialize, Encode, Decode, ToSchema)]
pub struct BatchOutcome {
    #[n(0)]
    pub created: u64,
    /// Cases that the same request had created before.
    #[n(1)]
    pub existing: u64,
    /// The id of each case, in the request's order.
    #[n(2)]
    pub ids: Vec<String>,
}

#[derive(Encode, Decode)]
pub(super) struct Plan {
    #[n(0)]
    pub actor: Actor,
    /// Absent until the plan is stored, and then the latest version at that time.
    #[n(1)]
    pub version: Option<Version>,
    #[n(2)]
    pub orders: Vec<Order>,
    /// Whether errors name the position of the case that they are about.
    #[n(3)]
    pub is_batch: bool,
    /// The request has an idempotency key, so the outcome is kept in the plan's place.
    #[n(4)]
    pub is_kept: bool,
    /// Why a case could no longer be created when the plan was rolled forward.
    #[n(5)]
    pub shortfall: Option<String>,
}

/// A plan's record. It is generic so that a plan can be written without being copied.
#[derive(Encode, Decode)]
#[cbor(flat)]
pub(super) enum Progress<P = Plan> {
    #[n(0)]
    Planned(#[n(0)] P),
    #[n(1)]
    Done(#[n(0)] BatchOutcome),
    /// Done but for some cases, with the reason.
    #[n(2)]
    Short(#[n(0)] String),
}

/// An error, and the position in the request of the case that it is about.
pub(super) struct Blamed {
    pub position: Option<usize>,
    pub error: Error,
}

impl Blamed {
    pub fn on(position: usize, error: impl Into<Error>) -> Self {
        Self { position: Some(position), error: error.into() }
    }
}

impl<E: Into<Error>> From<E> for Blamed {
    fn from(error: E) -> Self {
        Self { position: None, error: error.into() }
    }
}

impl Plan {
    /// The error as the caller sees it.
    pub fn explain(&self, Blamed { position, error }: Blamed) -> Error {
        match (error, position.filter(|_| self.is_batch)) {
            (Error::Rejected(Rejection { kind, detail, mut faults }), Some(position)) => {
                faults.iter_mut().for_each(|fault| fault.field.insert_str(0, &format!("cases.{position}.")));
                Rejection { kind, detail: format!("cases[{position}]: {detail}"), faults }.into()
            }
            (error, _) => error,
        }
    }
}
