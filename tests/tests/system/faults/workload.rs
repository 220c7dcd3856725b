//! The load: clients that send again until they are answered, and a ledger of what they were promised.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use casework_tests::{Answer, Api, Mock, PATIENCE, Received};
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::task::JoinSet;

/// There are enough clients to keep the pace if each takes this long over a story.
const STORY: Duration = Duration::from_secs(2);

pub struct Workload {
    pub client: Client,
    /// The server of every action.
    pub mock: Mock,
    /// Records that were set aside after three lease expiries and then retried. `None` if there must be none.
    pub struck: Option<u64>,
    clients: JoinSet<()>,
    stories: Arc<Stories>,
}

#[derive(Default)]
struct Stories {
    begun: AtomicU64,
    are_over: AtomicBool,
}

#[derive(Clone)]
pub struct Client {
    pub api: Api,
    /// Each case that must exist, with its request.
    pub ledger: Arc<Mutex<BTreeMap<String, Value>>>,
    /// Whether stories have calls for workers that pull, signals by key, `exclusive` blocks and undos.
    pub is_for_clients: bool,
    /// Of each story's parent.
    pub children: u32,
}

pub fn task(id: &str, wait: u64) -> Value {
    json!({"type": "Task", "id": id, "data": {"done": 0, "wait": wait}})
}

pub fn parent(id: &str, waits: &[u64]) -> Value {
    json!({"type": "Parent", "id": id, "data": {"done": 0, "waits": waits}})
}

/// `how` its first call goes is `"hangs"`, `"fails once"`, or the milliseconds that it takes.
pub fn caller(id: Option<&str>, action: &str, how: Value) -> Value {
    json!({"type": "Caller", "id": id, "data": {"done": 0, "wait": 100, "action": action, "how": how}})
}

fn answer(call: &Received) -> Answer {
    let (how, reply) = (&call.body["input"]["how"], json!(call.header("idempotency-key")));
    match how.as_str() {
        Some("hangs") => Answer::OnRelease(200, reply),
        Some("fails once") if call.header("casework-attempt") == "1" => Answer::Now(503, Value::Null),
        _ => Answer::After(Duration::from_millis(how.as_u64().unwrap_or(0)), 200, reply),
    }
}

impl Workload {
    /// Deploys the application, and creates nothing yet.
    pub async fn deploy(api: Api) -> Self {
        let (mock, client) =
            (Mock::start(answer).await, Client { api, ledger: Arc::default(), is_for_clients: false, children: 3 });
        let files = json!({"files": {"app.yaml": include_str!("app.yaml").replace("MOCK", &mock.url)}});
        client.send(Method::PUT, "/v1/app", None, &files).await;
        Self { client, mock, struck: None, clients: JoinSet::new(), stories: Arc::default() }
    }

    /// Begins a story this often until [`Workload::stop`], and returns once one is under way.
    pub async fn flow(&mut self, period: Duration) {
        self.client.story(self.stories.begun.fetch_add(1, Ordering::SeqCst)).await;
        let clients = (STORY.div_duration_f64(period) as u32).max(4);
        for number in 0..clients {
            let (client, stories) = (self.client.clone(), self.stories.clone());
            let mut pace = tokio::time::interval_at(tokio::time::Instant::now() + period * number, period * clients);
            // Making up for an outage would bury a slow machine.
            pace.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
            self.clients.spawn(async move {
                loop {
                    pace.tick().await;
                    if stories.are_over.load(Ordering::SeqCst) {
                        return;
                    }
                    client.story(stories.begun.fetch_add(1, Ordering::SeqCst)).await;
                }
            });
        }
    }

    /// Lets the clients finish the stories that they have begun.
    pub async fn stop(&mut self) {
        self.stories.are_over.store(true, Ordering::SeqCst);
        std::mem::take(&mut self.clients).join_all().await;
    }
}

impl Client {
    pub fn cases_per_story(&self) -> u32 {
        self.children + if self.is_for_clients { 10 } else { 5 }
    }

    /// A timer with an SLA, a parent with children, a case that depends on both, one that takes signals, and one that calls.
    async fn story(&self, number: u64) {
        let [late, top, inbox] = ["late", "parent", "inbox"].map(|kind| format!("{kind}-{number}"));
        let mut dependant = task(&format!("dependant-{number}"), 50);
        dependant["depends_on"] = json!([late, top]);
        let wait = |child| if child == 0 { 1 + number % 7 * 100 } else { 500 };
        let cases = [
            dependant,
            json!({"type": "Late", "id": late, "data": {"done": 0, "wait": 900, "log": []}}),
            parent(&top, &Vec::from_iter((0..self.children).map(wait))),
            json!({"type": "Inbox", "id": inbox, "data": {"done": 0, "log": []}}),
        ];
        let how = if number.is_multiple_of(5) { json!("fails once") } else { json!(700) };
        let unnamed = caller(None, "echo", how.clone());

        // Some clients behave as if no reply had reached them, and do it all again.
        for _ in 0..if number.is_multiple_of(3) { 2 } else { 1 } {
            self.create(&cases).await;
            for signal in 1..=3 {
                let (path, key) = (format!("/v1/cases/{inbox}/signal"), format!("{inbox}-{signal}"));
                self.send(Method::POST, &path, Some(&key), &json!({"signal": "next", "data": {"number": signal}}))
                    .await;
            }
            let created = self.send(Method::POST, "/v1/cases", Some(&format!("caller-{number}")), &unnamed).await;
            self.expect(created["id"].as_str().unwrap(), &unnamed);
            if self.is_for_clients {
                self.story_for_clients(number, how.clone()).await;
            }
        }
    }

    /// A pulled call, two blocks with one key, and two waits on one key, of whose signals one comes before them and one
    /// after.
    async fn story_for_clients(&self, story: u64, how: Value) {
        let key = format!("key-{story}");
        let signal = |number| json!({"signal": "answer", "key": key, "data": number, "id": format!("{key}-{number}")});
        let pair = |kind: &str| {
            let data = json!({"done": 0, "key": key});
            ["a", "b"].map(|part| json!({"type": kind, "id": format!("{kind}-{key}-{part}"), "data": data}))
        };
        let pulled = caller(Some(&format!("pulled-{story}")), "pulled", how);
        self.post("/v1/signals", signal(1)).await;
        self.create(&[&[pulled][..], &pair("Listener"), &pair("Booker")].concat()).await;
        self.post("/v1/signals", signal(2)).await;
    }

    /// Creates cases that have ids.
    pub async fn create(&self, cases: &[Value]) {
        self.post("/v1/cases/batch", json!({"cases": cases})).await;
        cases.iter().for_each(|case| self.expect(case["id"].as_str().unwrap(), case));
    }

    /// Enters a case and its children in the ledger.
    pub fn expect(&self, id: &str, request: &Value) {
        let mut ledger = self.ledger.lock();
        ledger.insert(id.into(), request.clone());
        for (number, wait) in (1..).zip(request["data"]["waits"].as_array().into_iter().flatten()) {
            let child = format!("{id}.{number}");
            ledger.insert(child.clone(), task(&child, wait.as_u64().unwrap()));
        }
    }

    pub async fn get(&self, path: &str) -> Value {
        self.send(Method::GET, path, None, &Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.send(Method::POST, path, None, &body).await
    }

    /// Sends until it succeeds. Only a 503 or no reply is a reason to send again: any other refusal is a failure.
    async fn send(&self, method: Method, path: &str, key: Option<&str>, body: &Value) -> Value {
        let began = Instant::now();
        loop {
            let mut request = self.api.request(method.clone(), path);
            if let Some(key) = key {
                request = request.header("idempotency-key", key);
            }
            let trouble = match Api::try_send(if body.is_null() { request } else { request.json(body) }).await {
                Ok(reply) if reply.status < 300 => return reply.body,
                Ok(reply) if reply.status == 503 => reply.text,
                Ok(reply) => panic!("{method} {path} was refused: {}", reply.text),
                Err(error) => error.to_string(),
            };
            assert!(began.elapsed() < 2 * PATIENCE, "{method} {path} never succeeded: {trouble}");
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}
