//! What both clients' workers do. Each client has a worker with the same actions for these tests.

use casework_servers::{RabbitMq, Redis};
use casework_tests::{Api, Fleet, Launch, Process, until};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{APP, Language, PROGRAM, dev, in_each_language, server};

in_each_language!(
    every_call_is_answered_with_its_numbers_whole,
    an_error_is_retried_under_the_same_key_unless_it_is_permanent,
    a_result_that_cannot_be_stored_fails_only_its_own_call,
    a_long_call_keeps_its_lease_and_shows_its_progress,
    a_handler_is_told_of_cancellation_and_its_slot_is_used_again,
    sigterm_finishes_the_calls_in_hand_and_takes_no_more,
    a_refused_worker_exits_with_the_reason,
    work_goes_on_after_the_api_and_redis_restart,
);

struct Worker {
    process: Process,
    /// The action `hold` returns once this folder has a file named after its case.
    released: TempDir,
}

impl Worker {
    fn start(language: Language, api: &Api, concurrency: usize) -> Self {
        let released = TempDir::new().unwrap();
        let launch = launch(language, api, concurrency).env("RELEASED", released.path().to_str().unwrap());
        Self { process: launch.spawn(), released }
    }

    async fn holds(&self, api: &Api, action: &str, id: &str) {
        call(api, id, action, json!({})).await;
        self.process.logged(&format!("holding {id}\n")).await;
    }

    fn release(&self, id: &str) {
        std::fs::write(self.released.path().join(id), "").unwrap();
    }
}

fn launch(language: Language, api: &Api, concurrency: usize) -> Launch {
    let launch = language.on_source(&[language.pick("tests/worker.py", "test/worker.js")]);
    launch.env("CASEWORK_SERVER", &api.url).env("CONCURRENCY", &concurrency.to_string())
}

async fn call(api: &Api, id: &str, action: &str, input: Value) {
    api.create("Job", id, json!({"action": action, "input": input})).await;
}

async fn output(api: &Api, id: &str) -> Value {
    api.resolved(id).await["data"]["output"].take()
}

async fn broken(api: &Api, id: &str) -> Value {
    api.wait_for(&format!("/v1/cases/{id}"), |case| case["broken"][0].is_object()).await["broken"][0].take()
}

async fn every_call_is_answered_with_its_numbers_whole(language: Language) {
    let server = server(APP).await;
    let api = server.api();
    let job = |n| json!({"type": "Job", "data": {"action": "echo", "input": {"n": n}}});
    api.post("/v1/cases/batch", json!({"cases": Value::from_iter((0..300).map(job))})).await.ok();
    let _worker = Worker::start(language, &api, 50);
    let done = api.wait_for("/v1/cases?open=false&limit=300", |page| page["total"] == 300).await;
    assert!(done["items"].as_array().unwrap().iter().all(|job| job["data"]["output"] == job["data"]["input"]));

    let input = r#"{"id":12345678901234567890,"sum":[0.1,-1234567890123456.78],"text":"é😀\":12345678901234567890"}"#;
    call(&api, "exact", "echo", input.parse().unwrap()).await;
    assert_eq!(output(&api, "exact").await.to_string(), input);
}

async fn an_error_is_retried_under_the_same_key_unless_it_is_permanent(language: Language) {
    let server = server(APP).await;
    let api = server.api();
    let worker = Worker::start(language, &api, 4);
    call(&api, "plain", "fail", json!({"how": "plain"})).await;
    call(&api, "permanent", "fail", json!({"how": "permanent"})).await;
    assert_eq!(output(&api, "plain").await, json!({"attempt": 2}));
    let log = worker.process.log();
    let attempts: Vec<_> = log.lines().filter(|line| line.starts_with("failing plain under")).collect();
    assert_eq!(attempts, [attempts[0]; 2]);
    let item = broken(&api, "permanent").await;
    assert!(item["attempts"] == 1 && item["error"].as_str().unwrap().contains("no such account"), "{item}");
}

async fn a_result_that_cannot_be_stored_fails_only_its_own_call(language: Language) {
    let server = server(APP).await;
    let api = server.api();
    let faults = ["cycle", "nan", "function", "reserved", "surrogate", "large", "huge"];
    for how in faults {
        call(&api, how, "spoil", json!({"how": how})).await;
        call(&api, &format!("after-{how}"), "spoil", json!({"how": "fine"})).await;
    }
    let _worker = Worker::start(language, &api, 50);
    for how in faults {
        assert_eq!(broken(&api, how).await["attempts"], 1, "{how}");
        assert_eq!(output(&api, &format!("after-{how}")).await, "fine");
    }
}

async fn a_long_call_keeps_its_lease_and_shows_its_progress(language: Language) {
    let server = server(APP).await;
    let api = server.api();
    let worker = Worker::start(language, &api, 4);
    worker.holds(&api, "hold", "long").await;
    // This request would get the call if its lease of 3 s ran out.
    let rival = api.post("/v1/calls/take", json!({"actions": ["hold"], "wait": "7s"})).await.ok();
    assert_eq!(rival["calls"], json!([]));
    api.wait_for("/v1/queues", |queues| queues.to_string().contains(r#""progress":{"note":"half way"}"#)).await;
    worker.release("long");
    assert_eq!(output(&api, "long").await, json!({"attempt": 1}));
}

async fn a_handler_is_told_of_cancellation_and_its_slot_is_used_again(language: Language) {
    let server = server(APP).await;
    let api = server.api();
    let mut worker = Worker::start(language, &api, 1);
    for action in ["hold", "poll"] {
        worker.holds(&api, action, action).await;
        api.post(&format!("/v1/cases/{action}/resolve"), json!({})).await.ok();
        worker.process.logged(&format!("cancelled {action}\n")).await;
    }
    call(&api, "next", "echo", json!({"n": 1})).await;
    assert_eq!(output(&api, "next").await, json!({"n": 1}));
    assert!(worker.process.stop().await.success());
    assert!(!worker.process.log().contains("failed"));
}

async fn sigterm_finishes_the_calls_in_hand_and_takes_no_more(language: Language) {
    let server = server(APP).await;
    let api = server.api();
    let mut worker = Worker::start(language, &api, 2);
    for id in ["first", "second"] {
        worker.holds(&api, "hold", id).await;
    }
    call(&api, "third", "hold", json!({})).await;
    worker.process.signal("TERM");
    // The worker has no slot for the third, and goes on extending its own two while it drains.
    let take = json!({"actions": ["hold"], "wait": "7s", "lease": "1h"});
    let taken = api.post("/v1/calls/take", take.clone()).await.ok();
    assert_eq!((&taken["calls"][0]["case"], &taken["calls"][0]["attempt"]), (&json!("third"), &json!(1)));
    assert_eq!(api.post("/v1/calls/take", take).await.ok()["calls"], json!([]));

    call(&api, "fourth", "hold", json!({})).await;
    worker.release("first");
    assert_eq!(output(&api, "first").await, json!({"attempt": 1}));
    worker.release("second");
    assert!(worker.process.exited().await.success());
    assert_eq!(output(&api, "second").await, json!({"attempt": 1}));
    assert!(!worker.process.log().contains("holding fourth"));
}

async fn a_refused_worker_exits_with_the_reason(language: Language) {
    let server = dev().env("CASEWORK_TOKEN_LIST", "ada:admin:a-secret,vi:viewer:v-secret").start().await;
    let api = server.api().with_header("authorization", "Bearer a-secret");
    api.deploy(&APP.replace("poll:", "pole:")).await;
    for (token, reason) in [("wrong", "answered 401"), ("v-secret", "answered 403"), ("a-secret", "pole")] {
        let mut worker = launch(language, &api, 4).env("CASEWORK_TOKEN", token).spawn();
        assert_eq!(worker.exited().await.code(), Some(1));
        assert!(worker.log().contains(reason), "{token}");
    }
}

async fn work_goes_on_after_the_api_and_redis_restart(language: Language) {
    let redis = Redis::start();
    let settings = Launch::new(PROGRAM, &[]).env("CASEWORK_PARTITIONS", "4");
    let mut fleet = Fleet::start_on(settings, &redis.url(), &RabbitMq::shared().url(), 1, 1).await;
    let api = fleet.api.api();
    api.deploy(&APP.replace("timeout: 3s", "timeout: 5m")).await;
    let mut worker = Worker::start(language, &api, 4);
    let outages = || worker.process.log().matches("trying again").count();

    worker.holds(&api, "hold", "api").await;
    fleet.api.kill();
    worker.release("api");
    until("the worker notices that the API is down", async || outages() > 0).await;
    fleet.api.restart().await;
    assert_eq!(output(&api, "api").await, json!({"attempt": 1}));

    worker.holds(&api, "hold", "redis").await;
    let before = outages();
    redis.kill();
    worker.release("redis");
    until("the worker notices that Redis is down", async || outages() > before).await;
    redis.restart();
    assert_eq!(output(&api, "redis").await, json!({"attempt": 1}));

    call(&api, "after", "echo", json!({"n": 1})).await;
    assert_eq!(output(&api, "after").await, json!({"n": 1}));
    assert!(worker.process.stop().await.success());
}
