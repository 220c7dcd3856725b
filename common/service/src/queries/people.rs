//! Reading the directory.

use casework_engine::{Json, Person};
use casework_model::{Name, normalize};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::config::{address, directory};
use crate::error::{Result, not_found};
use crate::page::{Cursors, PAGE_BYTES, Page, Paging, Seen};
use crate::room;
use crate::storage::{Storage, index};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Person)]
pub struct PersonView {
    pub name: String,
    pub email: Option<String>,
    pub teams: Vec<String>,
    pub manager: Option<String>,
    #[schema(value_type = Object)]
    pub attributes: Json,
}

impl From<Person> for PersonView {
    fn from(Person { name, email, teams, manager, attributes }: Person) -> Self {
        let teams = teams.into_iter().map(Into::into).collect();
        Self { name: name.into(), email, teams, manager: manager.map(Into::into), attributes }
    }
}

pub async fn person(storage: &Storage, name: &str) -> Result<PersonView> {
    let read = directory::read_first(storage, &[Name::from(&*normalize(name))]).await?.pop();
    read.transpose()?.flatten().map(Into::into).ok_or_else(|| not_found("person", name))
}

/// Everyone, or a team's members, by name.
pub async fn people(storage: &Storage, team: Option<&str>, paging: &Paging) -> Result<Page<PersonView>> {
    let team = team.map(normalize);
    let (group, partition) = (directory::group(team.as_deref()), storage.partition_of(&address()));
    let page = index::scan(storage, &[group], Some(partition), |_| true, paging).await?;
    let keys = if let Cursors::Keys(keys) = &page.cursors { &keys[..] } else { &[] };
    let names: Vec<_> = keys.iter().filter_map(|key| directory::listed(key)).collect();
    let is_member = |person: &Person| team.as_deref().is_none_or(|team| person.teams.iter().any(|own| own == team));
    let (mut seen, mut bytes) = (Seen::default(), 0);
    while seen.each.len() < names.len() && bytes < PAGE_BYTES {
        room::reserve(bytes).await?;
        let rest = &names[seen.each.len()..];
        for (name, read) in rest.iter().zip(directory::read_first(storage, rest).await?) {
            bytes += read.iter().flatten().map(Person::bytes).sum::<usize>();
            seen.add(name, read.map(|person| person.filter(is_member).map(PersonView::from)))?;
        }
    }
    Ok(page.showing(seen))
}
