//! What handlers return.

use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use casework_service::{Page, Paging};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::problem::Result;

pub(super) type Reply<T> = Result<Json<T>>;
pub(super) type List<T> = Reply<Page<T>>;

/// A list that is in memory anyway comes whole, unless the client sets a limit.
pub(super) fn at_hand<T>(items: impl IntoIterator<Item = T>, paging: Paging) -> List<T> {
    let paging = Paging { limit: paging.limit.or(Some(usize::MAX)), ..paging };
    Ok(Json(Page::of(items.into_iter().collect(), &paging)?))
}

/// A reply to be saved under a name. No browser runs it as a page of this server, whatever is in it.
pub(super) fn download(name: &str, media_type: &str, body: impl IntoResponse) -> Response {
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && !" .-()".contains(c), "_");
    let mut disposition = format!("attachment; filename=\"{plain}\"");
    if plain != name {
        disposition += &format!("; filename*=UTF-8''{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
    }
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_DISPOSITION, &disposition),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, "sandbox"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, body).into_response()
}
