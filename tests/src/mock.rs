//! A scripted HTTP server, to stand for actions or a collector.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use casework_service::calendar::Instant;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::eventually;

#[derive(Clone, Debug)]
pub struct Received {
    pub at: Instant,
    pub path: String,
    pub headers: HeaderMap,
    /// For an action, `{case, action, input}`.
    pub body: Value,
}

impl Received {
    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }
}

pub enum Answer {
    /// A status and a body.
    Now(u16, Value),
    /// The same, after a while.
    After(Duration, u16, Value),
    /// The same, once the mock is [released](Mock::release).
    OnRelease(u16, Value),
}

/// It serves every path, on the test's runtime, until it is dropped.
pub struct Mock {
    /// With no `/` at the end.
    pub url: String,
    received: watch::Sender<Vec<Received>>,
    released: watch::Sender<bool>,
    server: JoinHandle<()>,
}

impl Mock {
    pub async fn start(script: impl Fn(&Received) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let (received, released) = (watch::Sender::new(Vec::new()), watch::Sender::new(false));
        let (script, log, mut gate) = (Arc::new(script), received.clone(), released.subscribe());
        let handle = move |uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let body = serde_json::from_slice(&body).unwrap_or_default();
            let request = Received { at: Instant::now(), path: uri.path().into(), headers, body };
            let answer = script(&request);
            log.send_modify(|log| log.push(request));
            match answer {
                Answer::Now(..) => {}
                Answer::After(delay, ..) => tokio::time::sleep(delay).await,
                Answer::OnRelease(..) => drop(gate.wait_for(|is_open| *is_open).await),
            }
            let (Answer::Now(status, body) | Answer::After(_, status, body) | Answer::OnRelease(status, body)) = answer;
            (StatusCode::from_u16(status).expect("a status"), Json(body))
        };
        let routes = Router::new().fallback(handle).layer(DefaultBodyLimit::disable());
        let server = tokio::spawn(async { axum::serve(listener, routes).await.expect("the mock serves") });
        Self { url, received, released, server }
    }

    /// In order of arrival.
    pub fn received(&self) -> Vec<Received> {
        self.received.borrow().clone()
    }

    /// Waits until at least this many requests have come, and returns them all.
    pub async fn wait_for(&self, count: usize) -> Vec<Received> {
        let enough = async || (self.received.borrow().len() >= count).then_some(());
        eventually(&format!("{count} requests to the mock"), enough).await;
        self.received()
    }

    /// Lets every waiting answer go, now and later.
    pub fn release(&self) {
        self.released.send_replace(true);
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.abort();
    }
}
