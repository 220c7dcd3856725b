//! casework's HTTP interface and dashboard.
//!
//! It never decides anything about a case: each handler turns a request into one call to the service. Learn [`router`]
//! first, then [`Access`].

mod access;
mod body;
mod cover;
mod dashboard;
mod extract;
mod gate;
mod openapi;
mod outflow;
mod problem;
mod refuse;
mod routes;

use std::sync::{Arc, LazyLock};

pub use access::{Access, AccessArgs, AccessError, examine_provider};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::get;
use axum::{Json, Router};
use casework_runtime::Node;
use casework_service::model::suggest;
use cover::Cover;
use gate::Gate;
use problem::Problem;
use routes::Route;
use utoipa_axum::router::OpenApiRouter;

/// Every route under `/v1`, `/openapi.json` and the dashboard. It has a fallback, so it can be merged only with routers
/// that have none. With single sign-on, it starts the task that reads the provider's keys.
pub fn router(node: Node, access: Access) -> Router {
    if let Some(oidc) = access.oidc() {
        tokio::spawn(oidc.clone().follow());
    }
    let (node, mut api) = (Arc::new(node), OpenApiRouter::with_openapi(openapi::document()));
    for Route { role, load, cover, handler: (schemas, mut paths, handler) } in routes::all() {
        let parameters = openapi::complete(&mut paths, role);
        let cover = Cover::of(paths.paths.keys().next().map_or("", String::as_str), cover);
        let gate = Arc::new(Gate { node: node.clone(), access: access.clone(), role, load, cover, parameters });
        api = api.routes((schemas, paths, handler.route_layer(from_fn_with_state(gate, gate::pass))));
    }
    let (api, document) = api.split_for_parts();
    let document = Arc::new(openapi::publish(&document));
    let router = api
        .route("/openapi.json", get(async move || Json(document)))
        .merge(dashboard::routes(access.clone()))
        .fallback(no_such_path)
        .method_not_allowed_fallback(no_such_method);
    if access.is_open() { router.layer(from_fn(access::refuse_foreign)) } else { router }
}

async fn no_such_path(request: Request) -> Problem {
    static PATHS: LazyLock<Vec<String>> =
        LazyLock::new(|| routes::all().into_iter().flat_map(|route| route.handler.1.paths.into_keys()).collect());

    let path = request.uri().path();
    let (start, last) = path.rsplit_once('/').unwrap_or_default();
    let fits = |pattern: &str| {
        pattern.split('/').count() == start.split('/').count()
            && pattern.split('/').zip(start.split('/')).all(|(known, found)| known == found || known.starts_with('{'))
    };
    let endings = PATHS.iter().filter_map(|path| path.rsplit_once('/')).filter(|(pattern, _)| fits(pattern));
    let hint = match suggest(last, endings.map(|(_, ending)| ending)) {
        Some(meant) => format!("did you mean {start}/{meant}?"),
        None => "/openapi.json lists them".into(),
    };
    let problem = Problem::new(StatusCode::NOT_FOUND, format!("there is no route {path} ({hint})"));
    refuse::turn_away(request, problem)
}

async fn no_such_method(request: Request) -> Problem {
    let (method, path) = (request.method(), request.uri().path());
    let detail = format!("{path} does not take {method}: the Allow header lists what it does");
    refuse::turn_away(request, Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail))
}
