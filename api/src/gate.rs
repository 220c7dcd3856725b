//! What every request to the API goes through before its handler: the token, the role, the names in its query, the size
//! of its body, the cases that its caller may see and its `Idempotency-Key`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use casework_runtime::{Node, TraceParent};
use casework_service::commands::{self, StoredReply};
use casework_service::room::{self, Work};
use casework_service::{Caller, trace};
use xxhash_rust::xxh3::Xxh3Default;

use crate::Access;
use crate::access::{Identity, Role};
use crate::body::{LEAST_WEIGHT, Load};
use crate::cover::Cover;
use crate::extract::{Live, Pairs, Received, member, prefers_minimal};
use crate::outflow::keep_room;
use crate::problem::{Problem, Result, unknown};
use crate::refuse::turn_away;

pub(crate) const KEY_HEADER: &str = "Idempotency-Key";
/// A list with a higher `limit` is large whatever its items are.
const LONG_PAGE: usize = 200;
/// How long a route that can do without the directory waits for it.
const TEAMS_WAIT: Duration = Duration::from_secs(3);

/// The rules of one route.
pub(crate) struct Gate {
    pub node: Arc<Node>,
    pub access: Access,
    pub role: Role,
    pub load: Load,
    pub cover: Cover,
    /// The names that its query may have. One that ends in `.NAME` stands for every member of that object.
    pub parameters: Vec<String>,
}

pub(crate) async fn pass(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    if let Load::Case | Load::Verb = gate.load {
        gate.node.service.storage.precedence().note_single_request();
    }
    let (identity, caller) = match gate.admit(&parts).await {
        Ok(admitted) => admitted,
        Err(problem) => return Err(turn_away(Request::from_parts(parts, body), problem)),
    };
    match gate.cover.apply(&gate.node, &caller, &mut parts).await {
        Ok(backend) => parts.extensions.insert(backend),
        Err(problem) => return Err(turn_away(Request::from_parts(parts, body), problem)),
    };
    parts.extensions.insert(identity);
    parts.extensions.insert(caller.clone());
    let room = gate.node.service.storage.room();
    if parts.method.is_safe() && !matches!(gate.load, Load::Wait) {
        let _taken = room.requests.take(LEAST_WEIGHT).await?;
        return room.share(Work::Request, caller.during(answer(Request::from_parts(parts, body), next))).await;
    }
    let (read, unread) = if let Load::File = gate.load { (Body::empty(), body) } else { (body, Body::empty()) };
    let (body, taken) = gate.load.read(read, gate.node.service.config.limits(), room).await?;
    if let Load::Wait | Load::Rehearsal = gate.load {
        let _taken = Some(taken).filter(|_| matches!(gate.load, Load::Rehearsal));
        parts.extensions.insert(Received { caller, body });
        let reply = async { keep_room(next.run(Request::from_parts(parts, Body::empty())).await).await };
        return room.share(Work::Request, reply).await;
    }
    // The server drops this future if the client goes away, and a change that stopped halfway would hold its leases
    // until they expired.
    let owner = gate.clone();
    // The results of calls go on in the traces of those calls.
    let cause = TraceParent::of_request(&parts.headers).filter(|_| !matches!(gate.load, Load::Results));
    let change = room.share(Work::Request, async move {
        let _taken = taken;
        keep_room(caller.clone().during(owner.change(parts, caller, body, unread, next)).await?).await
    });
    let change = tokio::spawn(trace::within(cause.map(|cause| cause.to_string().into()), change));
    change.await.map_err(|_| Problem::internal("the request was cut short, and may or may not have been applied"))?
}

async fn answer(request: Request, next: Next) -> Result<Response> {
    let pairs = Pairs::of(request.uri())?;
    // A search finds its room once the database has answered, which may take seconds.
    let is_search = pairs.all("where").chain(pairs.all("sort")).next().is_some();
    if !is_search && pairs.all("limit").any(|limit| limit.parse().is_ok_and(|limit: usize| limit > LONG_PAGE)) {
        room::reserve(room::LARGE).await?;
    }
    keep_room(next.run(request).await).await
}

impl Gate {
    async fn admit(&self, parts: &Parts) -> Result<(Identity, Caller)> {
        let mut identity = self.access.identify(&parts.headers).await?;
        identity.require(self.role)?;
        let is_known = |name: &str| {
            let is_member = |known: &str| known.strip_suffix(".NAME").and_then(|object| member(object, name)).is_some();
            self.parameters.iter().any(|known| known == name || is_member(known))
        };
        if let Some((name, _)) = Pairs::of(&parts.uri)?.0.iter().find(|(name, _)| !is_known(name)) {
            return Err(Problem::malformed(unknown("query parameter", name, &self.parameters)));
        }
        let length = parts.headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        self.load.check(length.unwrap_or(0), self.node.service.config.limits())?;
        let caller = self.caller(parts.uri.path(), &mut identity).await?;
        Ok((identity, caller))
    }

    /// Also gives the identity all the caller's teams, where it had its token's.
    async fn caller(&self, path: &str, identity: &mut Identity) -> Result<Caller> {
        let is_admin = identity.role == Role::Admin;
        let finding = self.node.service.config.caller(&identity.operator, is_admin, &identity.teams);
        // These need no teams, and are what the dashboard and `doctor` start from when the store or the configuration fails.
        let mut caller = if path == "/v1/whoami" || (path == "/v1/fleet" && is_admin) {
            let Ok(Ok(found)) = tokio::time::timeout(TEAMS_WAIT, finding).await else {
                let mut caller = Caller::operator(&identity.operator)?;
                caller.is_admin = is_admin;
                return Ok(caller);
            };
            found
        } else {
            finding.await?
        };
        caller.may_act = identity.role >= Role::Operator;
        identity.teams = caller.teams.iter().map(ToString::to_string).collect();
        Ok(caller)
    }

    async fn change(
        &self,
        mut parts: Parts,
        caller: Caller,
        body: Bytes,
        unread: Body,
        next: Next,
    ) -> Result<Response> {
        let key = parts.headers.get(KEY_HEADER).filter(|key| parts.method == Method::POST && !key.is_empty());
        let Some(key) = key.filter(|_| !matches!(self.load, Load::Results)) else {
            parts.extensions.insert(Received { caller, body });
            return Ok(next.run(Request::from_parts(parts, unread)).await);
        };
        let caller = caller.with_key(key.as_bytes());
        let mut request = Xxh3Default::new();
        for part in [parts.uri.path().as_bytes(), &[prefers_minimal(&parts.headers).into()], &body] {
            request.update(part);
        }
        let fingerprint = request.digest();
        if let Load::Verb = self.load {
            let (mut parts, caller) = (parts.clone(), caller.clone().with_fingerprint(fingerprint));
            parts.extensions.insert(Received { caller: caller.clone(), body: body.clone() });
            let reply = next.clone().run(Request::from_parts(parts, Body::empty())).await;
            // A repeat goes on like any other, as 0.1.0 may have kept its whole reply.
            if !caller.was_answered() {
                return Ok(reply);
            }
        }

        let mut made = None;
        let slot = &mut made;
        let work = |caller| async move {
            parts.extensions.insert(Received { caller, body });
            let reply = next.run(Request::from_parts(parts, Body::empty())).await;
            let status = reply.status().as_u16();
            if reply.extensions().get::<Live>().is_some() {
                *slot = Some(reply);
                return StoredReply { status, body: None };
            }
            let (head, body) = reply.into_parts();
            // Replies to changes are in memory, so reading one cannot fail.
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
            *slot = Some(Response::from_parts(head, body.clone().into()));
            StoredReply { status, body: Some(body) }
        };
        let first = commands::once(&self.node.service.config, caller, fingerprint, work).await?;
        let Some(StoredReply { status, body }) = first else { return Ok(made.unwrap_or_default()) };
        let replayed = [("idempotent-replayed", "true")];
        let status = StatusCode::from_u16(status).map_err(Problem::internal)?;
        Ok(match (made, body.filter(|body| !body.is_empty())) {
            (Some(reply), _) if reply.status().is_success() => (status, replayed, reply).into_response(),
            (Some(refusal), _) => (replayed, refusal).into_response(),
            (None, Some(body)) => {
                (status, replayed, [(header::CONTENT_TYPE, "application/json")], body).into_response()
            }
            (None, None) => (status, replayed).into_response(),
        })
    }
}
