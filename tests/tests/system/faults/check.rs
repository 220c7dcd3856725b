//! The judge of every scenario: no case is lost, doubled, stuck, broken or early, the queues end empty, and the
//! database ends equal to the store.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use casework_servers::Postgres;
use casework_service::calendar::Instant;
use casework_tests::{Api, PATIENCE, Received, until};
use reqwest::Method;
use serde_json::{Value, json};

use super::rig::Rig;
use super::workload::Workload;
use super::{items, report};

/// The error of a record whose lease has expired three times.
const STRUCK: &str = "died or stalled";

#[derive(Debug, PartialEq)]
struct Event {
    at: i64,
    name: String,
    details: Value,
}

/// All that the system and the actions' server say has happened, by case.
struct Outcome {
    cases: BTreeMap<String, Value>,
    histories: BTreeMap<String, Vec<Event>>,
    calls: BTreeMap<String, Vec<Received>>,
}

fn millis(time: &Value) -> i64 {
    time.as_str().unwrap_or_else(|| panic!("{time} is not a time")).parse::<Instant>().unwrap().millis()
}

/// The ids of a case and of the other one with its key.
fn pair(id: &str) -> [String; 2] {
    ["a", "b"].map(|part| format!("{}{part}", &id[..id.len() - 1]))
}

impl Rig<'_> {
    /// As [`Workload::check`], and checks the database too if there is one.
    pub async fn check(&mut self) {
        let outcome = self.load.checked().await;
        let Some(postgres) = self.servers.postgres else { return };
        let schema = &self.fleet.namespace;
        let is_copied = async || self.load.client.get("/v1/cases?where=false&limit=0").await["lag_ms"] == 0;
        let round = || postgres.sql(&format!("SELECT round FROM {schema}.copy_state"));
        while !is_copied().await {
            let last = round();
            until("the copy moves", async || round() != last || is_copied().await).await;
        }
        outcome.check_copy(postgres, schema);
    }
}

impl Workload {
    /// Waits until every case that was created before now is resolved, for as long as cases keep resolving.
    pub async fn catch_up(&mut self) {
        let mark = Instant::now().millis();
        let (mut oldest, mut since) = (Value::Null, std::time::Instant::now());
        loop {
            let open = self.client.get("/v1/cases?open=true&limit=1").await;
            // A case that resolves while the list is read leaves the page empty.
            match items(&open).first() {
                None if open["total"] == 0 => return,
                Some(case) if millis(&case["created_at"]) > mark => return,
                Some(case) if case["id"] != oldest => (oldest, since) = (case["id"].clone(), std::time::Instant::now()),
                _ => {}
            }
            self.retry_set_aside().await;
            if since.elapsed() > PATIENCE {
                let why = self.client.get(&format!("/v1/cases/{}/why", oldest.as_str().unwrap())).await;
                panic!("{oldest} is stuck: {why}\nqueues: {}", self.client.get("/v1/queues").await);
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    /// Fails on any broken item but one that the scenario allows, which it retries.
    async fn retry_set_aside(&mut self) {
        let broken = self.client.get("/v1/broken").await;
        let is_struck = |item: &Value| item["error"].as_str().unwrap().contains(STRUCK);
        match &mut self.struck {
            _ if items(&broken).is_empty() => {}
            Some(struck) if items(&broken).iter().all(is_struck) => {
                let started = self.client.post("/v1/broken/retry", json!({"error": STRUCK})).await;
                *struck += started["matched"].as_u64().unwrap();
                if let Some(id) = started["operation"].as_str() {
                    self.client.api.wait_for(&format!("/v1/operations/{id}"), |retry| retry["pending"] == 0).await;
                }
            }
            _ => panic!("there are broken items: {broken}"),
        }
    }

    /// Stops the load, lets it come to rest, and checks every case.
    pub async fn check(&mut self) {
        self.checked().await;
    }

    async fn checked(&mut self) -> Outcome {
        self.stop().await;
        // A long backlog must not use up the patience of the wait that follows.
        self.catch_up().await;
        let is_empty = |queue: &Value| {
            let counts = ["scheduled", "due", "in_flight", "broken"];
            counts.iter().all(|count| queue[count] == 0) && queue["broker_messages"].as_u64().unwrap_or(0) == 0
        };
        until("the queues are empty", async || {
            self.catch_up().await;
            self.retry_set_aside().await;
            items(&self.client.get("/v1/queues").await).iter().all(is_empty)
        })
        .await;

        self.client.api.wait_for("/v1/signals", |kept| items(kept).is_empty()).await;

        let (outcome, ledger) = (self.outcome().await, self.client.ledger.lock().clone());
        let lost: Vec<_> = ledger.keys().filter(|id| !outcome.cases.contains_key(*id)).collect();
        let extra: Vec<_> = outcome.cases.keys().filter(|id| !ledger.contains_key(*id)).collect();
        assert!(lost.is_empty() && extra.is_empty(), "lost: {lost:?}; never asked for: {extra:?}");
        for (id, request) in &ledger {
            outcome.check_once(id, request);
            outcome.check_not_early(id, request);
        }
        let calls: Vec<_> = outcome.calls.values().flatten().collect();
        let keys: BTreeSet<_> = calls.iter().map(|call| call.header("idempotency-key")).collect();
        let callers =
            ledger.values().filter(|request| request["type"] == "Caller" || request["type"] == "Booker").count();
        assert_eq!(keys.len(), 2 * callers, "each call has a key of its own");
        report(format_args!("checked {} cases, and {} calls in {} attempts", ledger.len(), keys.len(), calls.len()));
        outcome
    }

    async fn outcome(&self) -> Outcome {
        let (mut cases, mut cursor) = (BTreeMap::new(), Some(String::new()));
        while let Some(query) = cursor {
            let page = self.client.get(&format!("/v1/cases?limit=1000{query}")).await;
            for case in items(&page) {
                let id = case["id"].as_str().unwrap();
                assert!(cases.insert(id.to_owned(), case.clone()).is_none(), "{id} is listed twice");
            }
            cursor = page["next"].as_str().map(|next| format!("&cursor={next}"));
        }

        let request = self.client.api.request(Method::GET, "/v1/history").timeout(10 * PATIENCE);
        let log = Api::try_send(request).await.unwrap().text;
        let mut histories = BTreeMap::<_, Vec<_>>::new();
        for row in csv::Reader::from_reader(log.as_bytes()).deserialize::<BTreeMap<String, String>>() {
            let row = row.unwrap();
            let (at, details) = (millis(&json!(row["time:timestamp"])), row["details"].parse().unwrap_or_default());
            let event = Event { at, name: row["event"].clone(), details };
            histories.entry(row["case:concept:name"].clone()).or_default().push(event);
        }

        let mut calls = BTreeMap::<_, Vec<_>>::new();
        for call in self.mock.received() {
            // A worker that is killed while it sends leaves no body.
            let case = &call.body["case"];
            if let Some(id) = case.as_str().or(case["id"].as_str()) {
                calls.entry(id.to_owned()).or_default().push(call);
            }
        }
        Outcome { cases, histories, calls }
    }
}

impl Outcome {
    fn events(&self, id: &str, name: &str) -> Vec<&Event> {
        self.histories[id].iter().filter(|event| event.name == name).collect()
    }

    fn check_once(&self, id: &str, request: &Value) {
        let (case, mut data) = (&self.cases[id], request["data"].clone());
        data["done"] = json!(1);
        let children = data["waits"].as_array().map_or(0, Vec::len);
        let mut counts = BTreeMap::from([("created", 1), ("resolved", 1), ("wait_began", 1), ("wait_ended", 1)]);
        match request["type"].as_str().unwrap() {
            "Late" => {
                data["log"] = json!(["goal", "deadline"]);
                counts.insert("sla_escalated", 2);
            }
            "Parent" => _ = counts.insert("child_resolved", children),
            "Inbox" => {
                (data["log"], data["number"]) = (json!([1, 2, 3]), json!(3));
                // A wait whose signal came first may never show.
                counts.retain(|name, _| !name.starts_with("wait"));
                counts.insert("signal_received", 3);
            }
            "Listener" => {
                let numbers = BTreeSet::from(pair(id).map(|id| self.cases[&id]["data"]["number"].as_u64()));
                assert_eq!(numbers, [Some(1), Some(2)].into(), "{id}: each signal of its key ends one wait");
                data["number"] = case["data"]["number"].clone();
                counts.insert("signal_received", 1);
            }
            "Caller" => {
                for call in &self.calls[id] {
                    let (step, key) = (call.body["input"]["call"].as_str().unwrap(), call.header("idempotency-key"));
                    assert_eq!(case["data"][step], key, "{id}: every attempt has the key of the one that counted");
                    data[step] = json!(key);
                }
                counts.extend([("call_started", 2), ("call_succeeded", 2)]);
            }
            "Booker" => {
                let key = case["data"]["first"].as_str().unwrap();
                for call in &self.calls[id] {
                    let suffix = if call.body["input"]["call"] == "undo" { ":undo" } else { "" };
                    assert_eq!(call.header("idempotency-key"), format!("{key}{suffix}"), "{id}");
                }
                // Only first attempts are in order, as a frozen worker may make its own at any later time.
                let first =
                    |id: &str, step| self.calls[id].iter().find(|it| it.body["input"]["call"] == step).unwrap().at;
                let mut blocks = pair(id).map(|id| [first(&id, "first"), first(&id, "undo")]);
                blocks.sort();
                assert!(blocks.as_flattened().is_sorted(), "{id}: each call is undone before the next block begins");
                data["first"] = json!(key);
                counts.retain(|name, _| !name.starts_with("wait"));
                counts.extend([("call_started", 2), ("call_succeeded", 2)]);
            }
            _ => {}
        }
        assert_eq!((&case["status"], &case["data"]), (&json!("Resolved-Completed"), &data), "{id}");
        assert_eq!(case["children"], json!({"total": children, "open": 0}), "{id}");
        assert!(["assignments", "slas", "broken"].iter().all(|left| case[left] == json!([])), "{case}");
        // A call that has lost three leases fails, and starts again when it is retried.
        let struck = self.events(id, "call_failed");
        assert!(struck.iter().all(|failed| failed.details.to_string().contains(STRUCK)), "{id}: {struck:?}");
        counts.entry("call_started").and_modify(|count| *count += struck.len());
        for (name, count) in counts {
            assert_eq!(self.events(id, name).len(), count, "{id}: {name} events");
        }
        let mut seen = BTreeSet::new();
        for Event { name, details, .. } in &self.histories[id] {
            // A client may ask for these more than once.
            let may_repeat = ["signal_received", "locked", "unlocked"].contains(&&**name)
                || (!struck.is_empty() && ["call_started", "call_failed", "step_retried"].contains(&&**name));
            assert!(seen.insert((name, details.to_string())) || may_repeat, "{id}: {name} {details} happened twice");
        }
    }

    /// Reads the views that users read.
    fn check_copy(&self, postgres: &Postgres, schema: &str) {
        let select = |query: &str| {
            let text = postgres.sql(&format!("SET search_path = {schema}; COPY (SELECT {query}) TO STDOUT CSV HEADER"));
            csv::Reader::from_reader(std::io::Cursor::new(text)).into_records().map(Result::unwrap)
        };
        let in_millis = |column| format!("round(extract(epoch FROM {column}) * 1000)");

        let mut left = BTreeMap::from_iter(self.cases.iter().map(|(id, case)| (id.as_str(), case)));
        for row in select(&format!("id, status, {}, data FROM cases", in_millis("resolved_at"))) {
            let case = left.remove(&row[0]).unwrap_or_else(|| panic!("only the database has {row:?}"));
            let copied = (json!(row[1]), row[2].parse().ok(), row[3].parse::<Value>().unwrap());
            assert_eq!(copied, (case["status"].clone(), Some(millis(&case["resolved_at"])), case["data"].clone()));
        }
        assert!(left.is_empty(), "the database lacks {:?}", left.keys());

        let mut left = BTreeMap::from_iter(self.histories.iter().map(|(id, events)| (id.as_str(), events.iter())));
        for row in select(&format!("case_id, {}, event, details FROM events ORDER BY position", in_millis("at"))) {
            // The feed's `case` is the event's own, so another has a different name there.
            let details = row[3].replace(r#""dependency":"#, r#""case":"#).parse().unwrap();
            let copied = Event { at: row[1].parse().unwrap(), name: row[2].into(), details };
            assert_eq!(Some(&copied), left.get_mut(&row[0]).and_then(Iterator::next), "{}", &row[0]);
        }
        left.retain(|_, events| events.len() > 0);
        assert!(left.is_empty(), "the database lacks events of {:?}", left.keys());
        report(format_args!("the database has the same {} events", self.histories.values().flatten().count()));
    }

    fn check_not_early(&self, id: &str, request: &Value) {
        let resolved_at = |id: &str| millis(&self.cases[id]["resolved_at"]);
        assert!(self.histories[id].is_sorted_by_key(|event| event.at), "{id}: its time went back");
        for escalation in self.events(id, "sla_escalated") {
            assert!(escalation.at >= millis(&escalation.details["due_at"]), "{id} escalated early");
        }
        if let Some(parent) = self.cases[id]["parent"].as_str() {
            assert!(resolved_at(parent) >= resolved_at(id), "{parent} went on before {id} was resolved");
        }
        let Some(wait) = request["data"]["wait"].as_i64() else { return };
        let began = self.events(id, "wait_began")[0].at;
        assert!(self.events(id, "wait_ended")[0].at >= began + wait, "{id}'s timer fired early");
        for dependency in request["depends_on"].as_array().into_iter().flatten() {
            assert!(began >= resolved_at(dependency.as_str().unwrap()), "{id} started before {dependency} ended");
        }
        // The actions' server is a witness with no stake in the history.
        for call in self.calls.get(id).into_iter().flatten() {
            assert!(call.at.millis() >= began + wait, "{id} called before its timer was due");
        }
    }
}
