//! The directory of people.

use axum::Json;
use casework_service::commands::{self, NewPerson, PeopleChanged};
use casework_service::queries::{self, PersonView};
use casework_service::{Page, Paging};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::reply::{List, Reply};
use crate::extract::{Backend, Change, NoFields, Params, Segment};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct PeopleQuery {
    /// Only those whom the directory has in this team.
    team: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ChangePeople {
    #[serde(default)]
    people: Vec<NewPerson>,
    /// Names.
    #[serde(default)]
    remove: Vec<String>,
}

/// List the people of the directory, by name
#[utoipa::path(get, path = "/v1/people", params(PeopleQuery, Paging), responses((status = OK, body = Page<PersonView>)))]
pub(super) async fn list_people(
    node: Backend,
    Params(PeopleQuery { team }): Params<PeopleQuery>,
    Params(paging): Params<Paging>,
) -> List<PersonView> {
    Ok(Json(queries::people(&node.service.storage, team.as_deref(), &paging).await?))
}

/// Get a person
#[utoipa::path(get, path = "/v1/people/{name}", responses((status = OK, body = PersonView)))]
pub(super) async fn show_person(node: Backend, Segment(name): Segment) -> Reply<PersonView> {
    Ok(Json(queries::person(&node.service.storage, &name).await?))
}

/// List a person, in place of all that the directory said of them
#[utoipa::path(put, path = "/v1/people/{name}", request_body = NewPerson, responses((status = OK, body = PersonView)))]
pub(super) async fn set_person(
    node: Backend,
    Segment(name): Segment,
    Change(caller, person): Change<NewPerson>,
) -> Reply<PersonView> {
    Ok(Json(commands::set_person(&node.service.config, &caller, &name, person).await?))
}

/// Remove a person from the directory
///
/// They keep their tasks and their tokens.
#[utoipa::path(delete, path = "/v1/people/{name}", responses((status = OK, body = PersonView)))]
pub(super) async fn remove_person(
    node: Backend,
    Segment(name): Segment,
    Change(caller, _): Change<NoFields>,
) -> Reply<PersonView> {
    Ok(Json(commands::remove_person(&node.service.config, &caller, &name).await?))
}

/// Set and remove up to 5,000 people, all or none
#[utoipa::path(post, path = "/v1/people", request_body = ChangePeople, responses((status = OK, body = PeopleChanged)))]
pub(super) async fn change_people(
    node: Backend,
    Change(caller, ChangePeople { people, remove }): Change<ChangePeople>,
) -> Reply<PeopleChanged> {
    Ok(Json(commands::change_people(&node.service.config, &caller, people, &remove).await?))
}
