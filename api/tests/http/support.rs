use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, Request};
use casework_api::{Access, router};
use casework_runtime::Node;
use casework_service::engine::stored;
use casework_service::model::Limits;
use casework_service::{Options, Service, commands};
use casework_store::{Dumped, EmbeddedStore, Store};
use casework_worker::{ActionError, Call, Worker};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tower::ServiceExt;

use crate::openapi::assert_describes;

pub const APP: &str = include_str!("app.yaml");
/// A Monday.
pub const START: &str = "2027-01-04T09:00:00.000Z";

#[derive(Clone)]
pub struct Api {
    pub node: Node,
    router: Router,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

/// Declines a payment whose data has a `decline`, for good unless that is `later`. Any other gets `size` bytes of text.
async fn charge(call: Call) -> Result<Value, ActionError> {
    match call.input["decline"].as_str() {
        Some("later") => Err(ActionError::retryable("later")),
        Some(reason) => Err(ActionError::permanent(reason)),
        None => Ok("x".repeat(call.input["size"].as_u64().unwrap_or(0) as usize).into()),
    }
}

pub fn node_on(store: Arc<dyn Store>, limits: Limits) -> Node {
    Node::new(Service::new(store, Options { limits, ..Options::default() }), Node::in_memory().broker)
}

impl Api {
    /// Nothing is deployed, and nothing runs in the background.
    pub fn bare(node: Node, access: Access) -> Self {
        Self { router: router(node.clone(), access), node, headers: Vec::new() }
    }

    pub async fn start() -> Self {
        Self::running(Node::in_memory()).await
    }

    pub async fn limited(limit: &str, value: usize) -> Self {
        let mut limits = Limits::default();
        limits.set(limit, value).unwrap();
        Self::running(node_on(Arc::new(EmbeddedStore::in_memory(4)), limits)).await
    }

    /// The bytes of every address, head, row, letter and index entry in the store, with nothing compressed.
    pub async fn stored(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for partition in self.node.service.storage.partitions() {
            let take = |piece: Vec<Dumped>| {
                for dumped in piece {
                    match dumped {
                        Dumped::Head { id, value } | Dumped::Row { id, value, .. } => {
                            let plain = stored::open(&value).map_or(value[..].into(), |(_, plain)| plain);
                            bytes.extend([id.as_bytes(), &plain].concat())
                        }
                        Dumped::Mail { id, bodies } => bytes.extend([id.as_bytes(), &bodies.concat()].concat()),
                        Dumped::Entry(entry) => bytes.extend(entry.0),
                        _ => {}
                    }
                }
                Ok(())
            };
            self.node.service.storage.sweep(partition, take).await.unwrap();
        }
        bytes
    }

    pub async fn running(node: Node) -> Self {
        commands::start_manual_clock(&node.service.config, START.parse().unwrap()).await.unwrap();
        let api = Self::bare(node.clone(), Access::open());
        api.deploy(APP).await.ok();
        tokio::spawn(casework_scheduler::run(node.clone()));
        tokio::spawn(Worker::new().action("charge", charge).run_on(node));
        api
    }

    /// A client that adds a header to every request.
    pub fn with(&self, header: &'static str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.push((header, value.into()));
        api
    }

    pub fn by(&self, operator: &str) -> Self {
        self.with("Casework-Operator", operator)
    }

    /// Also checks the reply against `/openapi.json`, unless the client asked for less than that describes.
    pub async fn send(&self, method: &str, path: &str, body: impl Into<Body>) -> Reply {
        static DOCUMENT: OnceCell<Value> = OnceCell::const_new();
        let reply = self.exchange(method, path, body.into()).await;
        if !self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("prefer")) {
            let plain = Self { headers: Vec::new(), ..self.clone() };
            let fetch = async || plain.exchange("GET", "/openapi.json", Body::empty()).await.ok();
            assert_describes(DOCUMENT.get_or_init(fetch).await, method, path, &reply);
        }
        reply
    }

    pub async fn exchange(&self, method: &str, path: &str, body: Body) -> Reply {
        let request = Request::builder().method(method).uri(path);
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value.as_bytes()));
        let (head, body) = self.router.clone().oneshot(request.body(body).unwrap()).await.unwrap().into_parts();
        let text = String::from_utf8(axum::body::to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
        Reply { status: head.status.as_u16(), headers: head.headers, text }
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send("GET", path, ()).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, body.to_string()).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        self.send("PUT", path, body.to_string()).await
    }

    pub async fn deploy(&self, app: &str) -> Reply {
        self.put("/v1/app", json!({"files": {"app.yaml": app}})).await
    }

    pub async fn create(&self, case: Value) -> Reply {
        self.post("/v1/cases", case).await
    }

    /// Creates a case with no data, and returns it.
    pub async fn open(&self, case_type: &str, id: &str) -> Value {
        self.create(json!({"type": case_type, "id": id})).await.ok()
    }

    pub async fn batch(&self, cases: impl IntoIterator<Item = Value>) -> Reply {
        self.post("/v1/cases/batch", json!({"cases": Value::from_iter(cases)})).await
    }

    pub async fn verb(&self, id: &str, verb: &str, body: Value) -> Reply {
        self.post(&format!("/v1/cases/{id}/{verb}"), body).await
    }

    pub async fn case(&self, id: &str) -> Value {
        self.get(&format!("/v1/cases/{id}")).await.ok()
    }

    pub async fn advance(&self, duration: &str) {
        self.post("/v1/clock", json!({"advance": duration})).await.ok();
    }

    pub async fn run_due_work(&self) {
        self.advance("0s").await;
    }

    /// Every item of a list, read `limit` at a time. Every page must be full but the last, and give the right total.
    pub async fn all(&self, path: &str, limit: usize) -> Vec<Value> {
        let first = format!("{path}{}limit={limit}", if path.contains('?') { '&' } else { '?' });
        let (mut items, mut totals, mut next) = (Vec::new(), Vec::new(), Some(first.clone()));
        while let Some(path) = next {
            let page = self.get(&path).await.ok();
            next = page["next"].as_str().map(|cursor| format!("{first}&cursor={cursor}"));
            let found = page["items"].as_array().unwrap();
            assert!(found.len() == limit || (found.len() < limit && next.is_none()), "{path}: {page}");
            items.extend(found.iter().cloned());
            totals.push(page["total"].clone());
        }
        assert!(totals.iter().all(|total| *total == items.len()), "{path}: {totals:?} for {} items", items.len());
        items
    }

    /// One field of every item of a list, read two at a time.
    pub async fn each(&self, field: &str, path: &str) -> Vec<Value> {
        self.all(path, 2).await.iter().map(|item| item[field].clone()).collect()
    }
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!(self.status < 300, "{} {}", self.status, self.text);
        assert_eq!(self.headers["content-type"], "application/json");
        self.json()
    }

    /// Checks that this is a problem with this status, whose detail holds this text.
    #[track_caller]
    pub fn refused(&self, status: u16, says: &str) {
        assert_eq!(self.status, status, "{:.500}", self.text);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        let problem = self.json();
        assert_eq!(problem["status"], status);
        assert!(problem["detail"].as_str().unwrap().contains(says), "expected {says:?} in {problem}");
    }
}

/// Checks the fields that `expected` has.
#[track_caller]
pub fn assert_has(found: &Value, expected: Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(found.get(field), Some(value), "{field} of {found}");
    }
}

pub fn first_assignment(case: &Value) -> &Value {
    &case["assignments"][0]["id"]
}

/// Waits for something that takes real time.
pub async fn until(what: &str, mut is_met: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !is_met().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.unwrap_or_else(|_| panic!("waited in vain until {what}"));
}
