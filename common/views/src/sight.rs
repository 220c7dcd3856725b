//! Who may see a case whose type has `access.teams`.

use casework_model::Name;

/// Someone who is not an admin, and so sees only some of the cases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sight {
    pub operator: Name,
    /// Distinct.
    pub teams: Vec<Name>,
}

/// Those besides admins for whom a restricted case exists.
#[derive(Clone, Debug, Default, Hash)]
pub struct Readers {
    pub teams: Vec<Name>,
    /// Those who have one of its tasks.
    pub operators: Vec<Name>,
}
