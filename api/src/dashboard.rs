//! The dashboard's files, served from the binary. They hold no data, so they need no token.

use axum::Router;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use xxhash_rust::xxh3::xxh3_64;

/// Nothing inline and nothing from elsewhere. Trusted Types make the browser refuse to parse any string as markup.
/// `data:` images are the flow diagrams, which are fetched with the token and cannot run scripts as images.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const PAGE: &str = "index.html";

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../assets/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "case/assignments.js",
    "case/conflict.js",
    "case/dependencies.js",
    "case/events.js",
    "case/family.js",
    "case/forms.js",
    "case/history.js",
    "case/locks.js",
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
    "pages/operations.js",
    "pages/queues.js",
    "pages/signals.js",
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

/// The page at `/`, and what it loads under `/assets/`.
pub(crate) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let path = if name == PAGE { "/".into() } else { format!("/assets/{name}") };
        let tag = format!("\"{:016x}\"", xxh3_64(text.as_bytes()));
        router.route(&path, get(move |request: HeaderMap| async move { serve(name, text, &tag, &request) }))
    })
}

fn serve(name: &str, text: &'static str, tag: &str, request: &HeaderMap) -> Response {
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
        (header::CONTENT_SECURITY_POLICY, POLICY),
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
        routes().oneshot(request).await.unwrap()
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
