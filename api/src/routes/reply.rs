//! What handlers return.

use axum::Json;
use casework_service::{Page, Paging};

use crate::problem::Result;

pub(super) type Reply<T> = Result<Json<T>>;
pub(super) type List<T> = Reply<Page<T>>;

/// A list that is in memory anyway comes whole, unless the client sets a limit.
pub(super) fn at_hand<T>(items: impl IntoIterator<Item = T>, paging: Paging) -> List<T> {
    let paging = Paging { limit: paging.limit.or(Some(usize::MAX)), ..paging };
    Ok(Json(Page::of(items.into_iter().collect(), &paging)?))
}
