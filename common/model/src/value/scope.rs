use std::borrow::Cow;
use std::sync::Arc;

use casework_calendar::{Calendar, Instant, Zone};
use serde_json::Value;

/// A variable that expressions can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Var {
    Data,
    Case,
    Item,
    Key,
    Params,
    Action,
    Actor,
    Branches,
    Sla,
    Error,
    Now,
    Settings,
    /// An event of a holiday file, which is read only while compiling.
    Event,
}

impl Var {
    pub const ALL: [Self; 13] = [
        Self::Data,
        Self::Case,
        Self::Item,
        Self::Key,
        Self::Params,
        Self::Action,
        Self::Actor,
        Self::Branches,
        Self::Sla,
        Self::Error,
        Self::Now,
        Self::Settings,
        Self::Event,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Case => "case",
            Self::Item => "item",
            Self::Key => "key",
            Self::Params => "params",
            Self::Action => "action",
            Self::Actor => "actor",
            Self::Branches => "branches",
            Self::Sla => "sla",
            Self::Error => "error",
            Self::Now => "now",
            Self::Settings => "settings",
            Self::Event => "event",
        }
    }

    /// Its fields, where the language fixes them.
    pub(super) fn fields(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Case => Some(&[
                "id",
                "type",
                "status",
                "stage",
                "urgency",
                "parent",
                "created_at",
                "created_by",
                "dependencies",
            ]),
            Self::Sla => Some(&["name", "milestone", "due_at", "repeat"]),
            Self::Event => Some(&["summary", "description", "categories", "date"]),
            Self::Error => Some(&["status", "body", "message"]),
            _ => None,
        }
    }
}

pub(crate) const NO_PEOPLE: &str = "there is no `person` here: it exists only in a case's expressions";
pub(super) const PERSON_FIELDS: &[&str] = &["name", "email", "teams", "manager", "attributes"];

/// What an expression can see.
pub trait Scope {
    /// Asked at most once per variable and expression, only if evaluation reaches it, and never for [`Var::Now`].
    fn get(&self, var: Var) -> Cow<'_, Value>;
    fn now(&self) -> Instant;
    fn zone(&self) -> &Zone;
    fn calendar(&self, name: &str) -> Option<Arc<Calendar>>;

    /// The value of `person(name)`. `None` if the scope has yet to fetch them, which fails this evaluation.
    fn person(&self, _name: Option<&str>) -> Result<Option<&Value>, String> {
        Err(NO_PEOPLE.into())
    }
}
