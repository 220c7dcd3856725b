//! What the workloads share: the application, its action's server, and ways to load and watch a fleet.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::http::StatusCode;
use casework_service::calendar;
use futures::{StreamExt, TryStreamExt};
use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::fleet::{ADMIN, CLERK, Fleet};
use super::usage::Usage;
use crate::client::Client;

/// Batches in flight, as in the peers' benchmarks.
const WIDTH: usize = 4;
const POLL: Duration = Duration::from_millis(20);
/// How long a count may stand still before a run is given up.
pub const STALL: Duration = Duration::from_secs(120);

/// How many seconds some work takes.
pub async fn timed(work: impl Future<Output = Result<()>>) -> Result<f64> {
    let began = Instant::now();
    work.await.map(|()| began.elapsed().as_secs_f64())
}

/// Does `0..count` with at most `width` under way.
pub async fn each<T, F: Future<Output = Result<T>>>(
    count: usize,
    width: usize,
    work: impl Fn(usize) -> F,
) -> Result<()> {
    futures::stream::iter(0..count).map(work).buffer_unordered(width).try_for_each(|_| async { Ok(()) }).await
}

pub fn time_at(value: &Value) -> Result<calendar::Instant> {
    Ok(value.as_str().with_context(|| format!("expected a time, found {value}"))?.parse()?)
}

pub struct Rig<'a> {
    pub client: Client,
    fleet: &'a Fleet<'a>,
    pub app: String,
    /// That of its own server for actions.
    pub action_url: String,
    /// Makes the action refuse every call.
    pub is_refusing: Arc<AtomicBool>,
}

impl<'a> Rig<'a> {
    pub async fn new(fleet: &'a Fleet<'a>, app: &str) -> Result<Self> {
        let (listener, is_refusing) =
            (tokio::net::TcpListener::bind("127.0.0.1:0").await?, Arc::<AtomicBool>::default());
        let action_url = format!("http://{}/", listener.local_addr()?);
        let app = app.replace("ACTION_URL", &action_url);
        let refusing = is_refusing.clone();
        let answer = move |_: axum::body::Bytes| {
            let status = if refusing.load(Ordering::Relaxed) { StatusCode::BAD_REQUEST } else { StatusCode::OK };
            async move { (status, "{}") }
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

        let rig = Self { client: fleet.client(ADMIN)?, fleet, app, action_url, is_refusing };
        rig.deploy("").await?;
        // The first job of each kind would otherwise pay for connections and scripts.
        rig.post("/v1/cases", &json!({"type": "Caller"})).await?;
        rig.finish("Caller", 1).await?;
        Ok(rig)
    }

    pub async fn deploy(&self, addition: &str) -> Result<()> {
        self.put_app(format!("{}{addition}", self.app)).await
    }

    /// Makes `work` an HTTP action.
    pub async fn call_work_at(&self, url: &str) -> Result<()> {
        self.put_app(self.app.replace("{queue: work}", &json!({"queue": "work", "url": url}).to_string())).await
    }

    async fn put_app(&self, text: String) -> Result<()> {
        self.client.put::<IgnoredAny>("/v1/app", &json!({"files": {"bench.yaml": text}})).await.map(drop)
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<()> {
        Ok(self.client.send(self.client.request(Method::POST, path).json(body)).await?.bytes().await.map(drop)?)
    }

    /// A verb whose reply leaves the case out.
    pub async fn post_quietly(&self, path: &str, body: &Value) -> Result<()> {
        let request = self.client.request(Method::POST, path).header("Prefer", "return=minimal").json(body);
        Ok(self.client.send(request).await?.bytes().await.map(drop)?)
    }

    pub async fn create(&self, count: usize, batch: usize, case: impl Fn(usize) -> Value) -> Result<()> {
        let cases = |number: usize| (number * batch..count.min((number + 1) * batch)).map(&case).collect::<Value>();
        let send = |number| {
            let body = Value::from_iter([("cases", cases(number))]);
            async move { self.post("/v1/cases/batch", &body).await }
        };
        each(count.div_ceil(batch), WIDTH, send).await
    }

    /// Waits until a list has this many items, and refuses more.
    pub async fn until(&self, list: &str, count: usize) -> Result<()> {
        let (mut seen, mut since) = (0, Instant::now());
        loop {
            let total =
                self.client.get::<Value>(&format!("{list}&limit=0")).await?["total"].as_u64().unwrap_or(0) as usize;
            ensure!(total <= count, "expected {count} in {list}, found {total}");
            if total == count {
                return Ok(());
            }
            if std::mem::replace(&mut seen, total) != total {
                since = Instant::now();
            }
            ensure!(since.elapsed() < STALL, "expected {count} in {list}, found it stuck at {total}");
            tokio::time::sleep(POLL).await;
        }
    }

    /// Waits until this many cases of a type have been completed.
    pub async fn finish(&self, case_type: &str, count: usize) -> Result<()> {
        self.until(&format!("/v1/cases?type={case_type}&status=Resolved-Completed"), count).await
    }

    /// The time on the fleet's clock.
    pub async fn now(&self) -> Result<calendar::Instant> {
        time_at(&self.client.get::<Value>("/v1/clock").await?["now"])
    }

    pub async fn sleep_until(&self, time: calendar::Instant) -> Result<Instant> {
        let (asked, now) = (Instant::now(), self.now().await?);
        let wait = u64::try_from(time.millis() - now.millis()).context("creating the cases ran past their due time")?;
        let at = asked + Duration::from_millis(wait);
        tokio::time::sleep_until(at.into()).await;
        Ok(at)
    }

    /// A caller with the role operator, if the fleet has tokens.
    pub fn clerk(&self) -> Result<Client> {
        self.fleet.client(CLERK)
    }

    /// The whole server's, so a difference is right only while nothing else grows there.
    pub async fn used_bytes(&self) -> Result<f64> {
        let fleet: Value = self.client.get("/v1/fleet").await?;
        fleet["store"]["used_bytes"].as_f64().context("the store does not tell its size")
    }

    pub fn program(&self) -> Result<tokio::process::Command> {
        self.fleet.program()
    }

    pub fn url(&self) -> &str {
        self.fleet.url()
    }

    pub fn api_urls(&self) -> Vec<&str> {
        self.fleet.api_urls()
    }

    pub fn processes(&self) -> Vec<(String, u32)> {
        self.fleet.processes()
    }

    pub fn usage(&self) -> Usage {
        Usage::start(self.processes())
    }
}
