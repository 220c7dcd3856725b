//! The people of the directory, and how a turn comes to know them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use casework_model::{Name, check_name, normalize, structure_bytes};
use minicbor::{Decode, Encode};
use serde::Serialize;
use serde_json::{Value, json};

use crate::error::invalid;
use crate::{Actor, Halt, Json, Need, Result};

/// The most memory that one turn's people take, and the most names that one run asks for.
const MOST_BYTES: usize = 32 << 20;
const MOST_LACKED: usize = 25_000;
/// A byte of JSON that is not in a string takes up to this many once it is parsed.
const PARSED: usize = 48;

/// Someone as the directory stores them, and as `person(name)` shows them. Every name is normalised.
#[derive(Clone, Debug, PartialEq, Serialize, Encode, Decode)]
pub struct Person {
    #[n(0)]
    pub name: Name,
    #[n(1)]
    pub email: Option<String>,
    /// Sorted, without repeats.
    #[n(2)]
    pub teams: Vec<Name>,
    #[n(3)]
    pub manager: Option<Name>,
    /// An object.
    #[n(4)]
    pub attributes: Json,
}

impl Person {
    /// Someone whom the directory does not have.
    pub fn unlisted(name: Name) -> Self {
        Self { name, email: None, teams: Vec::new(), manager: None, attributes: serde_json::json!({}).into() }
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let names = self.teams.iter().chain(&self.manager).chain([&self.name]);
        let texts = names.map(|name| size_of::<Name>() + name.len()).chain(self.email.iter().map(String::len));
        2 * size_of::<Self>() + texts.sum::<usize>() + self.attributes.bytes()
    }
}

/// A person whom expressions can read.
#[derive(Debug)]
pub struct Known {
    pub person: Arc<Person>,
    value: OnceLock<Value>,
}

impl From<Arc<Person>> for Known {
    fn from(person: Arc<Person>) -> Self {
        Self { person, value: OnceLock::new() }
    }
}

/// The people whom a turn has been given, and those whom it has lacked.
///
/// An expression fails on a person who has not been given, and the turn goes on. So one run finds the people of all the
/// branches of a split, where halting would take a run for each. [`settle`](Self::settle) then discards its result.
#[derive(Debug, Default)]
pub struct People {
    /// Who makes the request, with the teams of their token.
    caller: Option<Arc<Known>>,
    others: BTreeMap<Name, Known>,
    bytes: usize,
    lacked: Mutex<BTreeSet<Name>>,
}

impl People {
    pub fn with_caller(caller: Option<Arc<Known>>) -> Self {
        Self { caller, ..Self::default() }
    }

    pub fn add(&mut self, person: Arc<Person>) {
        self.bytes += 3 * person.bytes() + PARSED * structure_bytes(person.attributes.as_ref());
        self.others.insert(person.name.clone(), person.into());
    }

    /// About how much memory they take once expressions have read them.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// It asks for nobody else, and an expression that wants someone else fails.
    pub fn is_full(&self) -> bool {
        self.bytes > MOST_BYTES
    }

    /// The result of a run, unless that has lacked someone.
    pub fn settle<T>(&self, result: Result<T>) -> Result<T> {
        let lacked = std::mem::take(&mut *self.lacked.lock().unwrap_or_else(PoisonError::into_inner));
        if lacked.is_empty() { result } else { Err(Halt::Need(Need::People(Vec::from_iter(lacked)))) }
    }

    /// `None` if the run is to be repeated with them. The name is normalised.
    fn find(&self, name: &str, with_token: bool) -> Result<Option<&Known>, String> {
        let caller = self.caller.as_deref().filter(|caller| with_token && caller.person.name == name);
        let known = caller.or_else(|| self.others.get(name));
        if known.is_none() {
            if self.is_full() {
                return Err(format!("expected at most {} MiB of people in one turn, found more", MOST_BYTES >> 20));
            }
            let mut lacked = self.lacked.lock().unwrap_or_else(PoisonError::into_inner);
            if lacked.len() < MOST_LACKED {
                lacked.insert(name.into());
            }
        }
        Ok(known)
    }

    /// As [`Scope::person`](casework_model::Scope::person).
    pub(crate) fn value(&self, name: Option<&str>, with_token: bool) -> Result<Option<&Value>, String> {
        static NOBODY: LazyLock<Value> =
            LazyLock::new(|| json!({"name": null, "email": null, "teams": [], "manager": null, "attributes": {}}));
        let Some(name) = name.map(normalize).filter(|name| check_name(name).is_ok()) else { return Ok(Some(&NOBODY)) };
        Ok(self
            .find(&name, with_token)?
            .map(|Known { person, value }| value.get_or_init(|| Json::of(&**person).value())))
    }

    pub(crate) fn teams_of(&self, actor: &Actor) -> Result<&[Name]> {
        let Some(name) = actor.person() else { return Ok(&[]) };
        let known = self.find(name, true).map_err(invalid)?;
        Ok(&known.ok_or_else(|| invalid(format!("the teams of {name} have yet to be read")))?.person.teams)
    }
}
