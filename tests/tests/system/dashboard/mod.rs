//! The dashboard in headless browsers, against the real program.

mod browser;
mod calls;
mod cases;
mod clerks;
mod confirming;
mod diagnosis;
mod driver;
mod forms;
mod gateway;
mod insights;
mod on_call;
mod requests;
mod search;
mod signals;
mod signin;
mod truth;
mod two_apis;

use browser::Browser;
use casework_tests::{Api, Launch, Process};
use gateway::Gateway;
use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_casework-under-test");
const APP: &str = include_str!("app.yaml");
/// Years from any browser's clock, so that a time relative to the wrong one shows.
const START: &str = "2040-01-02T09:00:00Z";

fn dev() -> Launch {
    Launch::new(PROGRAM, &["dev", "--memory", "--clock", START])
}

/// For the tests that call no action, the action's address is the API's own.
async fn deploy(api: &Api) {
    api.deploy(&APP.replace("ACTION_URL", &api.url)).await;
}

async fn server() -> (Process, Api) {
    let process = dev().start().await;
    let api = process.api();
    deploy(&api).await;
    (process, api)
}

/// A browser that reaches a server of its own through a proxy, under a path prefix.
struct Desk {
    browser: Browser,
    gateway: Gateway,
    api: Api,
    server: Process,
}

impl Desk {
    async fn new() -> Self {
        Self::with(Browser::chromium().await).await
    }

    async fn with(mut browser: Browser) -> Self {
        let (server, api) = server().await;
        let gateway = Gateway::to(&api).await;
        browser.site = gateway.url.clone();
        Self { browser, gateway, api, server }
    }

    /// Creates a case, and opens the form of its assignment.
    async fn work_on(&self, case_type: &str, id: &str, data: Value) {
        self.api.create(case_type, id, data).await;
        self.browser.go(&format!("cases/{id}")).await;
        self.browser.sees(id).await;
        self.browser.click("Work on it").await;
    }
}

async fn case(api: &Api, id: &str) -> Value {
    api.get(&format!("/v1/cases/{id}")).await.ok()
}

/// Gives a verb as someone else, at the case's present revision.
async fn act_as(api: &Api, operator: &str, id: &str, verb: &str, mut body: Value) {
    body["revision"] = case(api, id).await["revision"].take();
    api.with_header("casework-operator", operator).post(&format!("/v1/cases/{id}/{verb}"), body).await.ok();
}

/// Ends the lock that an open task has taken, as an admin or its timeout can.
async fn break_lock(api: &Api, id: &str) {
    api.post(&format!("/v1/cases/{id}/unlock"), json!({"force": true})).await.ok();
}

async fn unlocked(api: &Api, id: &str) {
    api.wait_for(&format!("/v1/cases/{id}"), |case| case["lock"].is_null()).await;
}

/// Creates invoices with these numbers, each of which breaks at once.
async fn break_invoices(api: &Api, numbers: std::ops::Range<u64>) {
    let cases = Vec::from_iter(numbers.clone().map(|number| json!({"type": "Invoice", "id": format!("I-{number}")})));
    api.post("/v1/cases/batch", json!({"cases": cases})).await.ok();
    for number in numbers {
        api.wait_for(&format!("/v1/cases/I-{number}"), |case| case["broken"][0].is_object()).await;
    }
}
