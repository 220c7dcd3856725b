//! Broken items: finding them, and retrying or skipping them in bulk.

use axum::Json;
use casework_service::calendar::Instant;
use casework_service::commands::{self, Precautions, Started};
use casework_service::queries::{self, BrokenFilter, BrokenGroup, ListedBroken};
use casework_service::{Page, Paging};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::reply::{List, Reply};
use crate::extract::{Backend, Change, Params};

/// Declares a struct with the filters, which a query and a body share. serde's `flatten` would let a misspelt filter
/// through, and a retry would then take more items than was meant.
macro_rules! with_filters {
    ($(#[$about:meta])* struct $name:ident { $($rest:tt)* }) => {
        $(#[$about])*
        pub(super) struct $name {
            case: Option<String>,
            #[serde(rename = "type")]
            case_type: Option<String>,
            queue: Option<String>,
            action: Option<String>,
            step: Option<String>,
            /// A text that the error contains.
            error: Option<String>,
            /// The whole error, or the `error` of a group in the summary.
            exact_error: Option<String>,
            /// Leaves out the items that broke before this time.
            since: Option<Time>,
            $($rest)*
        }

        impl $name {
            fn filter(self) -> BrokenFilter {
                let Self { case, case_type, queue, action, step, error, exact_error, since, ids, .. } = self;
                let (since, ids) = (since.map(|time| time.0), ids.map(Into::into));
                BrokenFilter { case, case_type, queue, action, step, error, exact_error, since, ids }
            }
        }
    };
}

with_filters! {
    #[derive(Deserialize, IntoParams)]
    #[into_params(parameter_in = Query)]
    struct BrokenQuery {
        /// The items' ids, separated by commas.
        #[param(value_type = Option<String>)]
        ids: Option<Commas>,
    }
}

with_filters! {
    /// An item must pass every filter that is given. With none, all items are taken.
    #[derive(Deserialize, ToSchema)]
    #[serde(deny_unknown_fields)]
    struct Mending {
        ids: Option<Vec<String>>,
        /// Only counts the items.
        dry_run: Option<bool>,
        /// The count that was confirmed. If more items match, the request is a conflict.
        expect: Option<u64>,
    }
}

impl Mending {
    fn precautions(&self) -> Precautions {
        Precautions { dry_run: self.dry_run == Some(true), expect: self.expect }
    }
}

#[derive(Deserialize, ToSchema)]
#[schema(value_type = String, format = DateTime)]
struct Time(Instant);

#[derive(Deserialize)]
struct Commas(String);

impl From<Commas> for Vec<String> {
    fn from(Commas(list): Commas) -> Self {
        list.split_terminator(',').map(Into::into).collect()
    }
}

/// List broken items, oldest first
#[utoipa::path(get, path = "/v1/broken", params(BrokenQuery, Paging), responses(
    (status = OK, body = Page<ListedBroken>),
))]
pub(super) async fn list_broken(
    node: Backend,
    Params(query): Params<BrokenQuery>,
    Params(paging): Params<Paging>,
) -> List<ListedBroken> {
    let page = queries::broken(&node.service.reader, &query.filter(), &paging).await?;
    Ok(Json(queries::with_operations(&node.service.storage, page).await?))
}

/// Group broken items by action, step and cause, the largest group first
#[utoipa::path(get, path = "/v1/broken/summary", params(BrokenQuery, Paging), responses(
    (status = OK, body = Page<BrokenGroup>),
))]
pub(super) async fn summarize_broken(
    node: Backend,
    Params(query): Params<BrokenQuery>,
    Params(paging): Params<Paging>,
) -> List<BrokenGroup> {
    Ok(Json(queries::broken_summary(&node.service.reader, &query.filter(), &paging).await?))
}

/// Run broken items' steps again
#[utoipa::path(post, path = "/v1/broken/retry", request_body = Mending, responses((status = OK, body = Started)))]
pub(super) async fn retry_broken(node: Backend, Change(caller, mending): Change<Mending>) -> Reply<Started> {
    let precautions = mending.precautions();
    Ok(Json(commands::retry(&node.service.reader, &caller, &mending.filter(), precautions).await?))
}

/// Go on past broken items' steps
#[utoipa::path(post, path = "/v1/broken/skip", request_body = Mending, responses((status = OK, body = Started)))]
pub(super) async fn skip_broken(node: Backend, Change(caller, mending): Change<Mending>) -> Reply<Started> {
    let precautions = mending.precautions();
    Ok(Json(commands::skip(&node.service.reader, &caller, &mending.filter(), precautions).await?))
}
