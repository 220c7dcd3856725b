//! The dashboard's files, served from the binary. They hold no data, so they need no token.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use futures::future::OptionFuture;
use serde_json::json;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::Access;

/// Nothing inline and nothing from elsewhere. Trusted Types make the browser refuse to parse any string as markup.
/// `data:` images are the flow diagrams, which are fetched with the token and cannot run scripts as images.
/// `connect-src` comes last, so that the provider of single sign-on can be added to it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'; connect-src 'self'";

const PAGE: &str = "index.html";

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../assets/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "case/actions.js",
    "case/assignments.js",
    "case/conflict.js",
    "case/dependencies.js",
    "case/events.js",
    "case/family.js",
    "case/files.js",
    "case/forms.js",
    "case/history.js",
    "case/hold.js",
    "case/locks.js",
    "case/notes.js",
    "case/redact.js",
    "case/stages.js",
    "case/task.js",
    "case/verbs.js",
    "case/why.js",
    "core/api.js",
    "core/change.js",
    "core/dom.js",
    "core/format.js",
    "core/json.js",
    "core/kept.js",
    "core/live.js",
    "core/messages.js",
    "core/oidc.js",
    "core/route.js",
    "core/session.js",
    "core/steady.js",
    "diagnosis.js",
    "icon.svg",
    "index.html",
    "insights/bars.js",
    "insights/heat.js",
    "insights/volume.js",
    "main.js",
    "pages/application.js",
    "pages/audit.js",
    "pages/broken.js",
    "pages/bulk.js",
    "pages/calls.js",
    "pages/case.js",
    "pages/cases.js",
    "pages/insights.js",
    "pages/locks.js",
    "pages/mine.js",
    "pages/operations.js",
    "pages/people.js",
    "pages/queues.js",
    "pages/signals.js",
    "pages/signin.js",
    "pages/slas.js",
    "pages/work.js",
    "styles/base.css",
    "styles/pages.css",
    "styles/widgets.css",
    "ui/chart.js",
    "ui/diagram.js",
    "ui/dialog.js",
    "ui/draft.js",
    "ui/fields.js",
    "ui/form.js",
    "ui/search.js",
    "ui/table.js",
    "ui/values.js",
    "ui/widgets.js",
];

/// The page at `/`, what it loads under `/assets/`, and how to sign in.
pub(crate) fn routes<S: Clone + Send + Sync + 'static>(access: Access) -> Router<S> {
    let files = FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let path = if name == PAGE { "/".into() } else { format!("/assets/{name}") };
        let hash = xxh3_64(text.as_bytes());
        let file =
            async move |State(access): State<Access>, request: HeaderMap| serve(name, text, hash, &access, &request);
        router.route(&path, get(file))
    });
    files.route("/sign-in.json", get(ways_to_sign_in)).with_state(access)
}

async fn ways_to_sign_in(State(access): State<Access>) -> Response {
    let provider = OptionFuture::from(access.oidc().map(|oidc| oidc.view())).await;
    let ways = json!({"static_tokens": access.has_static_tokens(), "provider": provider});
    ([(header::CACHE_CONTROL, "no-store")], Json(ways)).into_response()
}

fn serve(name: &str, text: &'static str, hash: u64, access: &Access, request: &HeaderMap) -> Response {
    let policy = access.oidc().map_or(POLICY.into(), |oidc| format!("{POLICY} {}", oidc.token_origin()));
    // A cache may keep the old headers after a 304, so another policy makes another tag.
    let tag = &*format!("\"{:016x}\"", xxh3_64_with_seed(policy.as_bytes(), hash));
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::ETAG, tag),
        // Names stay the same across releases, so the browser asks each time and mostly gets a 304.
        (header::CACHE_CONTROL, "no-cache"),
        (header::CONTENT_SECURITY_POLICY, policy.as_str()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    // The header may list several tags, and a compressing proxy marks ours as weak with a prefix.
    let cached = request.get(header::IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
    if cached.is_some_and(|tags| tags.contains(tag)) {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, text).into_response()
    }
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};

    use axum::body::Body;
    use axum::http::Request;
    use tower::ServiceExt;

    use super::*;

    async fn fetch(path: &str, cached: &str) -> Response {
        let request = Request::get(path).header(header::IF_NONE_MATCH, cached).body(Body::empty()).unwrap();
        routes(Access::open()).oneshot(request).await.unwrap()
    }

    fn files_in(path: PathBuf) -> Vec<PathBuf> {
        match path.read_dir() {
            Ok(entries) => entries.flat_map(|entry| files_in(entry.unwrap().path())).collect(),
            Err(_) => vec![path],
        }
    }

    #[test]
    fn every_file_in_the_folder_is_embedded() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets");
        let mut found = files_in(folder.clone());
        found.retain(|file| file.extension().is_some() && FILES.iter().all(|(name, _)| folder.join(name) != *file));
        assert_eq!(found, Vec::<PathBuf>::new());
    }

    #[tokio::test]
    async fn the_page_is_sent_under_its_policy_and_not_again_while_it_is_cached() {
        let page = fetch("/", "\"stale\"").await;
        assert_eq!(page.status(), StatusCode::OK);
        assert_eq!(page.headers()[header::CONTENT_TYPE], "text/html; charset=utf-8");
        assert_eq!(page.headers()[header::CONTENT_SECURITY_POLICY], POLICY);
        assert_eq!(page.headers()[header::X_CONTENT_TYPE_OPTIONS], "nosniff");

        let tag = page.headers()[header::ETAG].to_str().unwrap();
        assert_eq!(fetch("/", &format!("W/{tag}")).await.status(), StatusCode::NOT_MODIFIED);
        assert_eq!(fetch("/assets/icon.svg", tag).await.status(), StatusCode::OK);
    }
}
