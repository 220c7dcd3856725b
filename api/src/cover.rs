//! Keeping restricted cases from those who may not see them, on every route.
//!
//! A handler has no other way to the store than the [`Backend`] that it is given here, which is scoped to its caller.

use std::sync::Arc;

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use casework_runtime::Node;
use casework_service::Caller;

use crate::extract::Backend;
use crate::problem::{Problem, Result};

/// Why a route tells nobody of a case that is hidden from them.
#[derive(Clone, Copy)]
pub(crate) enum Cover {
    /// It is about the case in its path. Whoever cannot see that gets a 404 before the handler runs.
    Case,
    /// All that it reads or changes of cases goes through the scoped service's reader, writer, index or database.
    Scoped,
    /// It has nothing to do with cases.
    NoCases,
    /// It is for admins alone once any type has `access.teams`. So is every route that says nothing else.
    Admins,
}

impl Cover {
    /// `stated` is what the table of routes says.
    pub fn of(path: &str, stated: Option<Self>) -> Self {
        if path.starts_with("/v1/cases/{id}") { Self::Case } else { stated.unwrap_or(Self::Admins) }
    }

    /// The node as it is for a caller, if they may use the route.
    pub async fn apply(self, node: &Arc<Node>, caller: &Caller, parts: &mut Parts) -> Result<Backend> {
        if caller.is_admin {
            return Ok(Backend(node.clone()));
        }
        let service = node.service.seen_by(caller);
        match self {
            _ if !service.storage.is_restricted() => {}
            Self::Admins => {
                return Err(Problem::forbidden(
                    "expected a token with the role admin: this covers all teams' cases, and the application has \
                     `access.teams`",
                ));
            }
            Self::Case => {
                let variables = RawPathParams::from_request_parts(parts, &()).await.map_err(Problem::malformed)?;
                let id = variables.iter().find(|(name, _)| *name == "id").map_or("", |(_, id)| id);
                service.reader.check_seen(id).await?;
            }
            Self::Scoped | Self::NoCases => {}
        }
        Ok(Backend(Arc::new(Node { service, ..Node::clone(node) })))
    }
}
