//! A request for some cases, in the form in which it is stored while it is being carried out.

use std::collections::BTreeMap;

use casework_calendar::Instant;
use casework_engine::entries::Listing;
use casework_engine::{Actor, Address, CaseId, Kind, Rejection, Version};
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::kept::Generated;
use super::order::Order;
use crate::error::{Error, Result};
use crate::storage::{Due, Record, Storage, Update, index};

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
    /// The outcome has its `ids` only if 0.1.0 wrote it.
    #[n(1)]
    Done(#[n(0)] BatchOutcome, #[n(1)] Option<Generated>),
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

/// The index entry that a plan has until all its cases exist.
pub(super) fn entry(address: &Address) -> Vec<u8> {
    Listing::Own.entry(&[PLAN.0], 0, Instant::MIN, [0; 5], address.as_str(), None)
}

pub(crate) async fn unfinished_plans(storage: &Storage) -> Result<Vec<Address>> {
    let groups = index::groups(storage, &[Listing::Own.group(&[PLAN.0])], None, None, |_| true).await?;
    Ok(index::scan_all(storage, &groups, None).await?.into_iter().map(|pointer| pointer.record).collect())
}

/// What the cases of the unfinished plans depend on, or will once they exist.
pub(crate) async fn planned_dependencies(storage: &Storage) -> Result<BTreeMap<CaseId, Vec<CaseId>>> {
    let mut dependencies = BTreeMap::new();
    for address in unfinished_plans(storage).await? {
        let orders = match storage.peek::<Progress>(&address).await {
            Ok(Some(Progress::Planned(plan))) => plan.orders,
            Ok(_) | Err(Error::Damaged { .. }) => continue,
            Err(error) => return Err(error),
        };
        for Order { id, depends_on, .. } in orders {
            dependencies.extend(id.map(|id| (id, depends_on.into_iter().map(|needed| needed.case).collect())));
        }
    }
    Ok(dependencies)
}

impl Plan {
    pub fn store(&self, record: Record, due: Due) -> Update {
        let entry = entry(&record.address);
        record.put(&Progress::Planned(self), due).with_entries(Vec::new(), vec![entry])
    }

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
