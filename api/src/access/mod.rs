//! Who is asking, and what they may do.

mod args;
mod oidc;

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

pub use args::{AccessArgs, AccessError};
use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::Response;
use casework_service::engine::shorten;
use casework_service::model::normalize;
use oidc::Oidc;
pub use oidc::examine_provider;
use serde::Serialize;
use subtle::ConstantTimeEq;
use utoipa::ToSchema;

use crate::problem::{Problem, Result};
use crate::refuse::turn_away;

pub(crate) const OPERATOR_HEADER: &str = "Casework-Operator";
/// Who asks, if there are no tokens and the request names nobody.
const DEFAULT_OPERATOR: &str = "admin";

/// The tokens that the API accepts: static ones, and a provider's JWTs. With neither, everyone on this machine is an admin.
#[derive(Clone)]
pub struct Access {
    grants: Arc<[Grant]>,
    oidc: Option<Arc<Oidc>>,
}

struct Grant {
    token: String,
    operator: String,
    role: Role,
    delegate: bool,
    /// Those of a worker.
    actions: Arc<[String]>,
}

/// From `viewer` on, each role may do all that the one before it may. Only a worker and an admin may pull calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    Worker,
    Viewer,
    Operator,
    Admin,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Identity {
    pub operator: String,
    pub role: Role,
    /// Whether the `Casework-Operator` header may name anyone.
    pub delegate: bool,
    /// Whether this server asks for tokens.
    pub tokens: bool,
    /// Those of the directory and of the token.
    pub teams: Vec<String>,
    /// The declared workbaskets that the caller may work in.
    pub workbaskets: Vec<String>,
    #[serde(skip)]
    pub actions: Arc<[String]>,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Worker => "worker",
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Admin => "admin",
        }
    }
}

impl Identity {
    pub fn require(&self, needed: Role) -> Result<()> {
        if self.role >= needed && (needed != Role::Worker || matches!(self.role, Role::Worker | Role::Admin)) {
            return Ok(());
        }
        let (needed, found) = (needed.name(), self.role.name());
        Err(Problem::forbidden(format!("expected a token with the role {needed}, found one with the role {found}")))
    }

    pub fn require_action(&self, action: &str) -> Result<()> {
        if self.role == Role::Admin || self.actions.iter().any(|own| own == action) {
            return Ok(());
        }
        let (own, found) = (self.actions.join(", "), shorten(action.into(), 100));
        Err(Problem::forbidden(format!("expected one of this token's actions ({own}), found {found:?}")))
    }
}

impl Access {
    /// No tokens. This is safe only on a loopback address, which [`AccessArgs::access`] checks.
    pub fn open() -> Self {
        Self { grants: Arc::new([]), oidc: None }
    }

    pub fn is_open(&self) -> bool {
        !self.has_static_tokens() && self.oidc.is_none()
    }

    pub(crate) fn has_static_tokens(&self) -> bool {
        !self.grants.is_empty()
    }

    pub(crate) fn oidc(&self) -> Option<&Arc<Oidc>> {
        self.oidc.as_ref()
    }

    pub(crate) async fn identify(&self, headers: &HeaderMap) -> Result<Identity> {
        let bearer = self.bearer(headers).await?;
        let Some(named) = headers.get(OPERATOR_HEADER) else { return Ok(bearer) };
        let named = str::from_utf8(named.as_bytes());
        let named =
            normalize(named.map_err(|_| Problem::malformed(format!("expected {OPERATOR_HEADER} to be in UTF-8")))?);
        if named != bearer.operator && !bearer.delegate {
            return Err(Problem::forbidden(format!(
                "this token is {}'s and is not a delegate, so {OPERATOR_HEADER} cannot name anyone else",
                bearer.operator
            )));
        }
        Ok(Identity { operator: named.into(), ..bearer })
    }

    /// Whose token the request has.
    async fn bearer(&self, headers: &HeaderMap) -> Result<Identity> {
        let (teams, workbaskets) = Default::default();
        if self.is_open() {
            let (operator, actions) = (DEFAULT_OPERATOR.into(), Arc::default());
            return Ok(Identity {
                operator,
                role: Role::Admin,
                delegate: true,
                tokens: false,
                teams,
                workbaskets,
                actions,
            });
        }
        let credentials = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let token = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| token.trim())
            .ok_or_else(|| unauthorized("expected a token in the header `Authorization: Bearer TOKEN`, found none"))?;
        // Every token is compared to its end, so the time taken says nothing of how much of a guess was right.
        let is_it = |grant: &Grant| bool::from(grant.token.as_bytes().ct_eq(token.as_bytes()));
        let found = self.grants.iter().fold(None, |found, grant| if is_it(grant) { Some(grant) } else { found });
        match (found, &self.oidc) {
            (Some(&Grant { ref operator, role, delegate, ref actions, .. }), _) => Ok(Identity {
                operator: operator.clone(),
                role,
                delegate,
                tokens: true,
                teams,
                workbaskets,
                actions: actions.clone(),
            }),
            // Boxed, as every request's future would otherwise have its size.
            (None, Some(oidc)) if token.split('.').count() == 3 => Box::pin(oidc.identify(token)).await,
            (None, Some(_)) => Err(unauthorized("this server does not know the token, which is not a signed JWT")),
            (None, None) => Err(unauthorized("this server does not know the token")),
        }
    }
}

fn unauthorized(detail: impl ToString) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, detail)
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Access({} tokens)", self.grants.len())
    }
}

/// Without tokens, any web page could use the API through the user's browser: by posting to it, which `Origin` gives
/// away, or by pointing its own name at the loopback address, which `Host` does.
pub(crate) async fn refuse_foreign(request: Request, next: Next) -> Result<Response> {
    match check_local(&request) {
        Ok(()) => Ok(next.run(request).await),
        Err(problem) => Err(turn_away(request, problem)),
    }
}

fn check_local(request: &Request) -> Result<()> {
    let foreign = |name: &str, found: &[u8]| {
        let found = String::from_utf8_lossy(found);
        Problem::forbidden(format!(
            "expected the {name} to be this server on localhost, as it has no tokens, found {found:?}: start it with \
             --tokens to serve others"
        ))
    };
    let headers = request.headers();
    let target = request.uri().authority().map(|authority| authority.as_str().as_bytes());
    let mut port = None;
    for host in target.into_iter().chain(headers.get_all(header::HOST).iter().map(AsRef::as_ref)) {
        port = Authority::try_from(host)
            .ok()
            .filter(|it| is_loopback(it.host()))
            .ok_or_else(|| foreign("Host", host))?
            .port_u16();
    }
    for origin in headers.get_all(header::ORIGIN).iter().map(AsRef::as_ref) {
        let authority = Uri::try_from(origin).ok().and_then(|uri| uri.scheme().and(uri.authority()).cloned());
        if !authority.is_some_and(|authority| is_loopback(authority.host()) && authority.port_u16() == port) {
            return Err(foreign("Origin", origin));
        }
    }
    Ok(())
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}
