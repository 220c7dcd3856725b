//! Input within the limits that is large, or dense, or comes all at once, and the memory that each role takes for it.
//!
//! The inputs are small enough for a debug build. `CASEWORK_TEST_SCALE` multiplies their number.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use casework_servers::{RabbitMq, Redis};
use casework_tests::{Api, Fleet, Launch, PATIENCE, Reply, until};
use futures::future::join_all;
use futures::{StreamExt, stream};
use redis::Commands;
use reqwest::Method;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use super::rig::defaults;
use super::{report, setting};

const KIB: usize = 1 << 10;
/// The promise is 512, for any mixture. Each test has one kind of input, and so must stay well below that.
const MOST_MEGABYTES: u64 = 320;
/// An API with nothing to do uses less processor time than this during `PATIENCE`.
const IDLE_SECONDS: u64 = 4;

const APP: &str = "
actions: {echo: {url: SERVER, timeout: 10m}}
case_types:
  Task: {stages: [{name: Only, steps: [{assignment: {workbasket: desk, fields: [{name: a}]}}]}]}
  Timer:
    result: =data.a
    stages: [{name: Only, steps: [{wait: {timer: 10ms}}, {set: {data.n: =size(data.a)}}]}]
  Caller: {stages: [{name: Only, steps: [{call: {action: echo, input: =data.a, into: data.a}}]}]}
  Parent:
    retain: 1s
    stages:
      - name: Only
        steps:
          - create_case: {type: Timer, for_each: =data.list, data: {a: =data.a}}
          - wait: {children: resolved}
";

pub(super) struct Rig {
    fleet: Fleet,
    pub api: Api,
    pub redis: Redis,
    /// Told of each piece of a reply.
    progress: Notify,
    _archive: TempDir,
}

impl Rig {
    /// The action answers with `reply`.
    async fn start(reply: String) -> Self {
        Self::start_as(defaults().env("CASEWORK_LEASE", "1m"), reply).await
    }

    pub async fn start_as(base: Launch, reply: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        let answer = async move |body| {
            axum::body::to_bytes(body, usize::MAX).await.unwrap();
            ([(CONTENT_TYPE, "application/json")], reply)
        };
        tokio::spawn(async { axum::serve(listener, Router::new().fallback(answer)).await });

        let (redis, archive) = (Redis::start(), TempDir::new().unwrap());
        let base = base.env("CASEWORK_ARCHIVE", archive.path().to_str().unwrap());
        let fleet = Fleet::start_on(base, &redis.url(), &RabbitMq::shared().url(), 1, 1).await;
        let api = fleet.api.api();
        api.deploy(&APP.replace("SERVER", &server)).await;
        Self { fleet, api, redis, progress: Notify::new(), _archive: archive }
    }

    /// Sends a request again for as long as the API has no room for it. The reply is not parsed.
    ///
    /// A long wait is fine while any request is being answered, or the API is at work.
    pub async fn send(&self, method: Method, path: &str, body: &str) -> String {
        let exchange = async {
            loop {
                let request = self.api.request(method.clone(), path).timeout(10 * PATIENCE).body(body.to_owned());
                let mut response = request.send().await.unwrap();
                let (status, mut text) = (response.status(), Vec::new());
                if status == 503 {
                    continue;
                }
                while let Some(piece) = response.chunk().await.unwrap() {
                    self.progress.notify_waiters();
                    text.extend_from_slice(&piece);
                }
                let text = String::from_utf8(text).unwrap();
                assert!(status.is_success(), "{path}: {status} {text}");
                return text;
            }
        };
        let stall = async {
            loop {
                let before = self.fleet.api.busy_seconds();
                let is_silent = tokio::time::timeout(PATIENCE, self.progress.notified()).await.is_err();
                if is_silent && self.fleet.api.busy_seconds() < before + IDLE_SECONDS {
                    return;
                }
            }
        };
        tokio::select! {
            text = exchange => text,
            () = stall => panic!("{path}: the API has answered nothing and been idle for {PATIENCE:?}"),
        }
    }

    /// Creates the cases `c0`, `c1` and so on, all at once.
    async fn create(&self, case_type: &str, count: usize, a: &str) {
        let create = async |n| self.send(Method::POST, "/v1/cases", &case(case_type, &format!("c{n}"), a)).await.len();
        join_all((0..count).map(create)).await;
    }

    /// Follows a list to its end, and gives the text of each item's `field`.
    pub async fn list(&self, path: &str, field: &str) -> Vec<String> {
        #[derive(Deserialize)]
        struct Page {
            items: Vec<std::collections::BTreeMap<String, Box<RawValue>>>,
            next: Option<String>,
        }
        let (mut all, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self.send(Method::GET, &format!("{path}?limit=1000{cursor}"), "").await;
            let Page { items, next } = serde_json::from_str(&page).unwrap();
            all.extend(items.iter().map(|item| item[field].to_string()));
            let Some(next) = next else { return all };
            cursor = format!("&cursor={next}");
        }
    }

    /// Waits until a filter matches no case. A long wait is fine while their number changes.
    async fn drained(&self, filter: &str) {
        let count = async || self.api.get(&format!("/v1/cases?limit=0&{filter}")).await.ok()["total"].take();
        while let left = count().await
            && left != 0
        {
            until("some case moves", async || count().await != left).await;
        }
    }

    pub async fn pause(&self, queue: &str, verb: &str) {
        self.api.post(&format!("/v1/queues/{queue}/{verb}"), json!({})).await.ok();
    }

    pub fn assert_bounded(mut self) {
        let peaks = Vec::from_iter(self.fleet.processes().map(|process| process.peak_megabytes()));
        report(format_args!("the API, the scheduler and the worker took {peaks:?} MB"));
        assert!(peaks.iter().all(|peak| *peak <= MOST_MEGABYTES), "{peaks:?}");
    }
}

fn scaled(count: usize) -> usize {
    count * setting("CASEWORK_TEST_SCALE", 1)
}

/// A list of about this many bytes that serde_json makes 150 times as large.
fn dense(bytes: usize) -> String {
    format!("[{}]", vec!["[[[[[[[[0]]]]]]]]"; bytes / 18].join(","))
}

fn text(bytes: usize) -> String {
    format!("\"{}\"", "x".repeat(bytes))
}

fn case(case_type: &str, id: &str, a: &str) -> String {
    format!(r#"{{"type": "{case_type}", "id": "{id}", "data": {{"a": {a}}}}}"#)
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn dense_batches_and_verbs_arrive_at_once() {
    let (rig, a) = (Rig::start(String::new()).await, dense(250 * KIB));
    let batch = |name: &str| {
        let cases = Vec::from_iter((0..scaled(4)).map(|n| case("Task", &format!("{name}{n}"), &a)));
        format!(r#"{{"cases": [{}]}}"#, cases.join(","))
    };
    let in_chunks = async {
        let (mut stream, body) = (TcpStream::connect(rig.api.address()).await.unwrap(), batch("chunked"));
        let head =
            format!("POST /v1/cases/batch HTTP/1.1\r\nHost: {}\r\nTransfer-Encoding: chunked", rig.api.address());
        stream.write_all(format!("{head}\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n", body.len()).as_bytes()).await.unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
    };
    let send = async |name| rig.send(Method::POST, "/v1/cases/batch", &batch(name)).await;
    futures::join!(in_chunks, join_all(["a", "b"].map(send)));

    let patch = format!(r#"{{"data": {{"b": {a}}}}}"#);
    let update = async |n| rig.send(Method::POST, &format!("/v1/cases/a{n}/update"), &patch).await;
    for case in join_all((0..scaled(4)).map(update)).await {
        assert!(case.contains(&format!(r#""data":{{"a":{a},"b":{a}}}"#)));
    }
    rig.assert_bounded();
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn what_parsing_would_multiply_past_the_limits_is_refused_as_text() {
    let (rig, list) = (Rig::start(String::new()).await, dense(4000 * KIB));
    let needs = json!(Vec::from_iter((0..10_000).map(|n| format!("c{n}"))));
    let dependants = vec![format!(r#"{{"type": "Task", "depends_on": {needs}}}"#); 11].join(",");
    for (path, body, limit) in [
        ("/v1/cases", case("Task", "a", &list), "data_bytes"),
        ("/v1/cases/a/update", format!(r#"{{"data": {{"a": {list}}}}}"#), "data_bytes"),
        ("/v1/cases/batch", format!(r#"{{"cases": [{{"type": "Task", "key": {list}}}]}}"#), "data_bytes"),
        ("/v1/cases/batch", format!(r#"{{"cases": [{dependants}]}}"#), "batch_dependencies"),
    ] {
        let Reply { status, text, .. } = Api::try_send(rig.api.request(Method::POST, path).body(body)).await.unwrap();
        assert!(status == 413 && text.contains(limit), "{path}: {status} {text}");
    }
    rig.assert_bounded();
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn large_cases_are_listed_exported_and_read_at_once() {
    let (rig, count) = (Rig::start(String::new()).await, scaled(24));
    let a = format!("[{},{}]", text(900 * KIB), dense(50 * KIB));
    rig.create("Task", count, &a).await;

    let mut ids = Vec::from_iter((0..count).map(|n| format!("\"c{n}\"")));
    ids.sort();
    let list = async |(path, field)| {
        let mut found = rig.list(path, field).await;
        found.sort();
        assert_eq!(found, ids, "{path}");
    };
    let export = async {
        let csv = rig.send(Method::GET, "/v1/cases?format=csv", "").await;
        assert_eq!(csv.lines().filter(|line| line.len() > a.len()).count(), count);
    };
    let read = async |n| assert!(rig.send(Method::GET, &format!("/v1/cases/c{n}"), "").await.contains(&a));
    let lists = [("/v1/cases", "id"), ("/v1/assignments", "case")];
    futures::join!(join_all(lists.map(list)), export, join_all((0..count).map(read)));
    rig.assert_bounded();
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn dense_cases_fall_due_together() {
    let (rig, count, a) = (Rig::start(String::new()).await, scaled(24), dense(250 * KIB));
    rig.pause("sla", "pause").await;
    rig.create("Timer", count, &a).await;
    rig.pause("sla", "resume").await;
    rig.drained("open=true").await;
    assert!(rig.list("/v1/cases", "result").await == vec![a; count]);
    rig.assert_bounded();
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn calls_with_dense_inputs_and_replies_run_at_once() {
    let (count, reply) = (scaled(16), dense(120 * KIB));
    let rig = Rig::start(reply.clone()).await;
    rig.pause("standard", "pause").await;
    rig.create("Caller", count, &dense(130 * KIB)).await;
    rig.pause("standard", "resume").await;
    rig.drained("open=true").await;
    assert!(rig.list("/v1/cases", "data").await == vec![format!(r#"{{"a":{reply}}}"#); count]);
    rig.assert_bounded();
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn families_with_large_data_and_results_are_created_resolved_and_archived() {
    let (rig, children) = (Rig::start(String::new()).await, 30);
    let a = format!("[{},{}]", text(100 * KIB), dense(100 * KIB));
    let parent = |id: &str, children| {
        let list = json!(vec![0; children]);
        format!(r#"{{"type": "Parent", "id": "{id}", "data": {{"list": {list}, "a": {a}}}}}"#)
    };
    let create = async |n| rig.send(Method::POST, "/v1/cases", &parent(&format!("p{n}"), children)).await;
    stream::iter(0..scaled(1)).map(create).buffer_unordered(64).count().await;
    rig.drained("").await;
    let last = rig.send(Method::GET, &format!("/v1/cases/p0.{children}"), "").await;
    assert!(last.contains(&format!(r#""result":{a}"#)));

    let a = text(1000 * KIB);
    let too_many = format!(r#"{{"type": "Parent", "data": {{"list": {}, "a": {a}}}}}"#, json!(vec![0; 5000]));
    let case: Value = serde_json::from_str(&rig.send(Method::POST, "/v1/cases", &too_many).await).unwrap();
    assert!(case["broken"][0]["error"].as_str().unwrap().contains("batch_bytes"), "{}", case["broken"]);
    rig.assert_bounded();
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn the_largest_plan_is_rolled_forward() {
    let (mut rig, a) = (Rig::start_as(defaults(), String::new()).await, text(1000 * KIB));
    let cases = Vec::from_iter((0..32).map(|n| case("Task", &format!("c{n}"), &a))).join(",");
    let request = rig.api.request(Method::POST, "/v1/cases/batch").body(format!(r#"{{"cases": [{cases}]}}"#));
    let sending = tokio::spawn(async { drop(Api::try_send(request).await) });
    let mut redis = redis::Client::open(rig.redis.url()).unwrap().get_connection().unwrap();
    let mut is_planned = || {
        let keys: Vec<String> = redis.keys("casework:*:heads").unwrap();
        keys.iter().flat_map(|key| redis.hkeys::<_, Vec<String>>(key).unwrap()).any(|id| id.starts_with("!plan:"))
    };
    while !is_planned() {
        assert!(!sending.is_finished(), "the batch ended before its plan was seen");
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    }
    rig.fleet.api.kill();
    rig.fleet.api.restart().await.wait_for("/v1/cases?limit=0", |page| page["total"] == 32).await;
    rig.assert_bounded();
}
