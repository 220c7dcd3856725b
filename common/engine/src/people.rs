//! The people of the directory.

use casework_model::Name;
use minicbor::{Decode, Encode};
use serde::Serialize;

use crate::Json;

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
