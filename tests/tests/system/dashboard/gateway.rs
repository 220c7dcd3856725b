//! A reverse proxy that serves an API under a path prefix, and that a test can make slow or unreliable.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use casework_tests::{Api, until};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

const PREFIX: &str = "/tools/casework";

type Edit = Box<dyn Fn(&mut Value) + Send>;

#[derive(Default)]
struct Rules {
    /// Replies to the paths that end so are kept back.
    held: Option<&'static str>,
    /// How many are being kept back.
    waiting: usize,
    loses_next_change: bool,
    edits: BTreeMap<&'static str, Edit>,
    /// The path of each request that is not a GET, but for the locks that forms take and let go.
    changes: Vec<String>,
}

pub struct Gateway {
    /// With the prefix, and no `/` at the end.
    pub url: String,
    rules: Arc<Mutex<Rules>>,
    server: JoinHandle<()>,
}

impl Gateway {
    pub async fn to(api: &Api) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, rules) = (format!("http://{}{PREFIX}", listener.local_addr().unwrap()), Arc::default());
        let routes = Router::new().fallback(pass).with_state((api.clone(), Arc::clone(&rules)));
        Self { url, rules, server: tokio::spawn(async { axum::serve(listener, routes).await.unwrap() }) }
    }

    /// Keeps back the replies to the paths with this ending. The requests themselves go through.
    pub fn hold(&self, ending: &'static str) {
        self.rules.lock().held = Some(ending);
    }

    /// Waits until a reply is being kept back.
    pub async fn holding(&self) {
        until("a reply is held", async || self.rules.lock().waiting > 0).await;
    }

    /// Lets the held replies go, and waits until they have.
    pub async fn release(&self) {
        self.rules.lock().held = None;
        until("no reply is held", async || self.rules.lock().waiting == 0).await;
    }

    /// The next change is made, but is answered with a 504.
    pub fn lose_a_reply(&self) {
        self.rules.lock().loses_next_change = true;
    }

    /// Alters every reply to a path, to show a state that would take long to bring about.
    pub fn edit(&self, path: &'static str, edit: impl Fn(&mut Value) + Send + 'static) {
        self.rules.lock().edits.insert(path, Box::new(edit));
    }

    pub fn changes(&self) -> Vec<String> {
        self.rules.lock().changes.clone()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn pass(
    State((api, rules)): State<(Api, Arc<Mutex<Rules>>)>,
    method: Method,
    uri: Uri,
    mut headers: HeaderMap,
    body: Bytes,
) -> Response {
    let target = uri.to_string();
    let (Some(target), Some(path)) = (target.strip_prefix(PREFIX), uri.path().strip_prefix(PREFIX)) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let is_change = method != Method::GET && !path.ends_with("lock");
    rules.lock().changes.extend(is_change.then(|| path.into()));
    headers.remove(header::ACCEPT_ENCODING);
    let Ok(mut reply) = Api::try_send(api.request(method, target).headers(headers).body(body)).await else {
        return (StatusCode::SERVICE_UNAVAILABLE, "no healthy upstream").into_response();
    };
    if is_change && std::mem::take(&mut rules.lock().loses_next_change) {
        return StatusCode::GATEWAY_TIMEOUT.into_response();
    }
    if let Some(edit) = rules.lock().edits.get(path) {
        edit(&mut reply.body);
        reply.text = reply.body.to_string();
    }
    let is_held = || rules.lock().held.is_some_and(|ending| path.ends_with(ending));
    if is_held() {
        rules.lock().waiting += 1;
        while is_held() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        rules.lock().waiting -= 1;
    }
    reply.headers.remove(header::CONTENT_LENGTH);
    reply.headers.remove(header::TRANSFER_ENCODING);
    (StatusCode::from_u16(reply.status).unwrap(), reply.headers, reply.text).into_response()
}
