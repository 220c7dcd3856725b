//! Changing the directory.

use std::collections::BTreeSet;

use casework_engine::{Json, Person, Refusal, check_value, shorten, size};
use casework_model::{Lean, Limits, Name, check_name, normalize};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::audit::Deed;
use crate::caller::Caller;
use crate::config::{Configuration, directory};
use crate::error::{Error, Result, invalid, not_found};
use crate::queries::{self, PersonView};

/// As JSON. Each process keeps the people whom it has met, and a turn those whom it has asked about.
const PERSON_BYTES: usize = 16 << 10;
/// The most people that one request sets and removes.
pub const MOST_PEOPLE: usize = 5000;

/// All that the directory is to say of someone.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPerson {
    /// Required in a list of people. Beside a name in the path, it must be the same.
    pub name: Option<String>,
    pub email: Option<String>,
    pub teams: Option<Vec<String>>,
    /// They need not be listed themselves.
    pub manager: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub attributes: Option<Lean>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct PeopleChanged {
    /// Those who are new, or differ from what the directory had.
    pub changed: u64,
    pub unchanged: u64,
    pub removed: u64,
}

impl NewPerson {
    /// The person as the directory would store them.
    pub fn checked(self, limits: &Limits) -> Result<Person> {
        let name = operator(&self.name.ok_or_else(|| invalid("expected a `name`, found none"))?, "name")?;
        let manager = self.manager.map(|manager| operator(&manager, "manager")).transpose()?;
        if manager.as_ref() == Some(&name) {
            return Err(invalid(format!("expected the manager of {name} to be someone else: leave it out for nobody")));
        }
        let team = |team: &String| {
            let team = normalize(team);
            check_name(&team).map(|()| Name::from(&*team)).map_err(|why| invalid(format!("teams: {why}")))
        };
        let teams: BTreeSet<_> = self.teams.iter().flatten().map(team).collect::<Result<_>>()?;
        let attributes = self.attributes.map_or(Value::Object(Default::default()), |Lean(value)| value);
        if !attributes.is_object() {
            let found = shorten(attributes.to_string(), 60);
            return Err(invalid(format!("expected `attributes` to be an object, found {found}")));
        }
        check_value(&attributes, limits)?;
        let email = self.email.as_deref().map(email).transpose()?;
        let person = Person { name, email, teams: Vec::from_iter(teams), manager, attributes: Json::of(&attributes) };
        match size(&person) {
            ..=PERSON_BYTES => Ok(person),
            found => {
                let detail = format!("expected a person of at most {PERSON_BYTES} bytes as JSON, found {found}");
                Err(Refusal::OverLimit.because(detail).into())
            }
        }
    }
}

fn operator(name: &str, field: &str) -> Result<Name> {
    Caller::operator(name).map(|caller| caller.name().into()).map_err(|error| invalid(format!("{field}: {error}")))
}

/// Only the mail server can tell whether an address is right. This catches a wrong column, and two addresses in one.
fn email(text: &str) -> Result<String> {
    let text = text.trim();
    let is_plain = |part: &str| {
        !part.is_empty() && !part.contains(|c: char| c.is_whitespace() || c.is_control() || "@<>,;".contains(c))
    };
    if text.split_once('@').is_some_and(|(local, domain)| is_plain(local) && is_plain(domain)) {
        return Ok(text.into());
    }
    Err(invalid(format!(
        "expected `email` to be one address such as ana@example.com, found {:?}",
        shorten(text.into(), 100)
    )))
}

/// Lists someone, in place of all that the directory said of them.
pub async fn set_person(config: &Configuration, caller: &Caller, name: &str, new: NewPerson) -> Result<PersonView> {
    if let Some(other) = new.name.as_ref().filter(|other| normalize(other) != normalize(name)) {
        let (name, other) = (shorten(name.into(), 100), shorten(other.clone(), 100));
        return Err(invalid(format!("expected `name` to be {name:?}, as in the path, found {other:?}")));
    }
    let person = NewPerson { name: Some(name.into()), ..new }.checked(config.limits())?;
    write(config, caller, &[(person.name.clone(), Some(person.clone()))]).await?;
    Ok(person.into())
}

/// Returns the person as they were. Of one whose row was damaged, that is only the name.
pub async fn remove_person(config: &Configuration, caller: &Caller, name: &str) -> Result<PersonView> {
    let normal = Name::from(&*normalize(name));
    let before = match queries::person(&config.storage, name).await {
        Err(Error::Damaged { .. }) => Person::unlisted(normal.clone()).into(),
        before => before?,
    };
    let PeopleChanged { removed, .. } = write(config, caller, &[(normal, None)]).await?;
    if removed > 0 { Ok(before) } else { Err(not_found("person", name)) }
}

/// Sets and removes people, all or none. Removing someone who is not listed is no error.
pub async fn change_people(
    config: &Configuration,
    caller: &Caller,
    people: Vec<NewPerson>,
    remove: &[String],
) -> Result<PeopleChanged> {
    let count = people.len() + remove.len();
    if count > MOST_PEOPLE {
        let detail = format!("expected at most {MOST_PEOPLE} people in a request, found {count}");
        return Err(Refusal::OverLimit.because(detail).into());
    }
    let mut changes = Vec::with_capacity(count);
    for (at, new) in people.into_iter().enumerate() {
        let person = new.checked(config.limits()).map_err(|error| match error {
            Error::Rejected(refused) => refused.kind.because(format!("people[{at}]: {refused}")).into(),
            error => error,
        })?;
        changes.push((person.name.clone(), Some(person)));
    }
    for name in remove {
        changes.push((operator(name, "remove")?, None));
    }
    let mut names = BTreeSet::new();
    if let Some((name, _)) = changes.iter().find(|(name, _)| !names.insert(name)) {
        return Err(invalid(format!("expected each person once, found {name:?} twice")));
    }
    write(config, caller, &changes).await
}

/// One commit has the people, an entry of the audit log for each who changes, and the configuration's next epoch.
async fn write(config: &Configuration, caller: &Caller, changes: &[(Name, Option<Person>)]) -> Result<PeopleChanged> {
    let names = &Vec::from_iter(changes.iter().map(|(name, _)| name.clone()));
    let attempt = || async move {
        let (mut edit, mut counts, mut done) = (config.edit().await?, PeopleChanged::default(), 0);
        while done < names.len() {
            for read in directory::read_first(&config.storage, &names[done..]).await? {
                let (name, after) = &changes[done];
                done += 1;
                let (is_damaged, before) = match read {
                    Err(Error::Damaged { .. }) => (true, None),
                    read => (false, read?),
                };
                if before == *after && !is_damaged {
                    counts.unchanged += u64::from(after.is_some());
                    continue;
                }
                let before = before.unwrap_or_else(|| Person::unlisted(name.clone()));
                // A damaged row does not say which teams' lists have the name.
                let teams_before = if is_damaged { &directory::teams(&config.storage).await? } else { &before.teams };
                edit.set_person(name, teams_before, after.as_ref());
                edit.audit(caller, &deed(&before, after.as_ref()));
                *if after.is_some() { &mut counts.changed } else { &mut counts.removed } += 1;
            }
        }
        config.commit(edit).await.map(|()| counts)
    };
    let counts = config.storage.patiently(attempt).await?;
    // Even if nothing has changed: this may repeat a request whose change was committed a moment ago.
    config.let_requests_hear().await;
    Ok(counts)
}

/// Nothing leaves the audit log again, so it gets what decides someone's rights, and only the names of their other fields.
fn deed<'a>(before: &'a Person, after: Option<&'a Person>) -> Deed<'a> {
    let Some(Person { name, email, teams, manager, attributes }) = after else {
        return Deed::PersonRemoved { person: &before.name };
    };
    let fields = [
        ("email", *email != before.email),
        ("teams", *teams != before.teams),
        ("manager", *manager != before.manager),
        ("attributes", *attributes != before.attributes),
    ];
    let changed = fields.into_iter().filter_map(|(field, differs)| differs.then_some(field)).collect();
    Deed::PersonChanged { person: name, teams, manager: manager.as_deref(), changed }
}
