//! A tour of the features, each timed from its first request until its work is done.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use super::figures::Figures;
use super::rig::{Rig, each, timed};

struct Tour<'a> {
    rig: &'a Rig<'a>,
    figures: Figures,
}

pub async fn measure(rig: &Rig<'_>, count: usize) -> Result<Figures> {
    let mut tour = Tour { rig, figures: Figures::new() };
    tour.requests(count).await?;
    tour.flows(count).await?;
    tour.calls(count).await?;
    tour.whole_namespace(count).await?;
    Ok(tour.figures)
}

impl Tour<'_> {
    async fn rate(&mut self, name: &str, count: usize, work: impl Future<Output = Result<()>>) -> Result<()> {
        self.figures.push((format!("{name}_per_s"), count as f64 / timed(work).await?));
        Ok(())
    }

    async fn requests(&mut self, count: usize) -> Result<()> {
        let rig = self.rig;
        let update = |case: String, n| async move {
            rig.post(&format!("/v1/cases/{case}/update"), &json!({"data": {"n": n}})).await
        };
        for clients in [1, 64] {
            let id = |n| format!("task-{clients}-{n}");
            let create = |n| async move {
                rig.post("/v1/cases", &json!({"type": "Task", "id": id(n), "data": {"customer": n}})).await
            };
            self.rate(&format!("creates_{clients}_clients"), count, each(count, clients, create)).await?;
            self.rate(&format!("updates_{clients}_clients"), count, each(count, clients, |n| update(id(n), n))).await?;
        }
        self.rate("updates_of_one_case_64_clients", count, each(count, 64, |n| update("task-1-0".into(), n))).await?;
        let next = json!({"workbaskets": ["desk"]});
        self.rate("claims_64_clients", count, each(count, 64, |_| rig.post("/v1/assignments/next", &next))).await?;

        let few = count.div_ceil(10);
        let lines: Value =
            (0..1000).map(|n| json!({"sku": format!("SKU-{n:08}"), "text": "x".repeat(50), "price": n})).collect();
        let big = |n| json!({"type": "Untouched", "id": format!("big-{n}"), "data": {"lines": lines}});
        self.rate("creates_of_100_kb", few, each(few, 8, |n| async move { rig.post("/v1/cases", &big(n)).await }))
            .await?;
        self.rate("updates_of_100_kb", few, each(few, 8, |n| update(format!("big-{n}"), n))).await
    }

    async fn flows(&mut self, count: usize) -> Result<()> {
        let rig = self.rig;
        self.rate("creates_with_two_calendar_slas", count, rig.create(count, 500, |_| json!({"type": "Reviewed"})))
            .await?;
        let fork = json!({"type": "Fork", "data": {"branches": vec![json!({"n": 1}); 10]}});
        self.rate("splits_of_10", count, run_through(rig, count, fork)).await?;
        let watcher = json!({"type": "Watcher", "data": {"children": [1, 2, 3]}});
        self.rate("cases_waits_on_3", count, run_through(rig, count, watcher)).await
    }

    async fn calls(&mut self, count: usize) -> Result<()> {
        let (rig, caller) = (self.rig, |_| json!({"type": "Caller"}));
        let calls = async {
            rig.create(count, 500, caller).await?;
            // The rig's own first call is one of them.
            rig.finish("Caller", count + 1).await
        };
        self.rate("calls", count, calls).await?;

        rig.is_refusing.store(true, Ordering::Relaxed);
        rig.create(count, 500, caller).await?;
        rig.until("/v1/broken?action=ping", count).await?;
        rig.is_refusing.store(false, Ordering::Relaxed);
        self.rate("bulk_retries", count, operate(rig, "/v1/broken/retry", json!({"action": "ping"}))).await
    }

    async fn whole_namespace(&mut self, count: usize) -> Result<()> {
        let rig = self.rig;
        let csv = async {
            let listing = rig.client.send(rig.client.request(Method::GET, "/v1/cases?type=Task&format=csv")).await?;
            Ok(listing.bytes().await.map(drop)?)
        };
        self.rate("cases_listed_as_csv", 2 * count, csv).await?;
        rig.deploy("settings: {version: 2}\n").await?;
        let open = rig.client.get::<Value>("/v1/cases?open=true&limit=0").await?["total"].as_u64().unwrap_or(0);
        self.rate("migrations", open as usize, operate(rig, "/v1/cases/migrate", json!({"from": 1, "to": 2}))).await
    }
}

/// Creates copies of a case, and waits for them all to complete.
async fn run_through(rig: &Rig<'_>, count: usize, case: Value) -> Result<()> {
    rig.create(count, 500, |_| case.clone()).await?;
    rig.finish(case["type"].as_str().unwrap_or_default(), count).await
}

/// Starts an operation, and waits for all its items to succeed.
pub async fn operate(rig: &Rig<'_>, path: &str, body: Value) -> Result<()> {
    let started: Value = rig.client.post(path, &body).await?;
    let path = format!("/v1/operations/{}", started["operation"].as_str().unwrap_or_default());
    loop {
        let operation: Value = rig.client.get(&path).await?;
        ensure!(operation["failed"] == 0, "expected every item to succeed, found {}", operation["failures"][0]);
        if operation["pending"] == 0 {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
