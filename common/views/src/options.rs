//! What one operator can do to a case.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = CaseOptions))]
pub struct OptionsView {
    /// It can be read or purged, and not changed.
    pub archived: bool,
    /// Its type has locks.
    pub lockable: bool,
    /// By id, the assignments that the caller cannot work on now.
    pub obstacles: BTreeMap<String, Obstacle>,
    /// The signals that it waits for now, then the others that its type can wait for.
    pub signals: Vec<String>,
    /// The tickets that it would catch now.
    pub tickets: BTreeSet<String>,
    /// The workbaskets that are declared, or that its version names.
    pub workbaskets: BTreeSet<String>,
}

/// Why an operator cannot work on an assignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// It is with another operator.
    Assigned,
    /// Its `allow` forbids it, or the caller is in none of its workbasket's teams.
    NotAllowed,
    /// Another operator holds the case's lock.
    Locked,
}
