//! Get-next-work: how many claims a second the APIs make together, and what a task that is refused costs.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};

use super::figures::{Figures, figures, quantile};
use super::rig::{Rig, each, timed};
use crate::client::Client;

const CLIENTS: usize = 64;
const BATCH: usize = 1000;
/// How often one caller goes through all the refused tasks.
const PASSES: usize = 5;

pub async fn measure(rig: &Rig<'_>, count: usize, refused: usize) -> Result<Figures> {
    let apis = rig.api_urls().into_iter().map(|url| Client::local(url, "bench")).collect::<Result<Vec<_>>>()?;
    let next = async |api: usize, workbasket: &str| {
        let api = &apis[api % apis.len()];
        let request = api.request(Method::POST, "/v1/assignments/next").json(&json!({"workbaskets": [workbasket]}));
        let body = api.send(request).await?.bytes().await?;
        anyhow::Ok(if body.is_empty() { Value::Null } else { serde_json::from_slice::<Value>(&body)?["case"].take() })
    };
    rig.create(count, BATCH, |n| json!({"type": "Task", "data": {"customer": n}})).await?;
    let (usage, given) = (rig.usage(), Mutex::new(HashSet::new()));
    let claim = async |n| {
        let case = next(n, "desk").await?;
        ensure!(!case.is_null(), "expected a task for each of {count} requests, found none for one");
        ensure!(given.lock().insert(case.to_string()), "the task of {case} was given twice");
        Ok(())
    };
    let claim_seconds = timed(each(count, CLIENTS, &claim)).await? / count as f64;
    let claims = [figures([("claims_per_s", 1.0 / claim_seconds)]), usage.cpu("us_per_claim", 1e6 / count as f64)];
    if refused == 0 {
        return Ok(claims.concat());
    }

    rig.create(refused, BATCH, |n| json!({"type": "Guarded", "data": {"team": n.to_string()}})).await?;
    let mut passes = Vec::new();
    for _ in 0..PASSES {
        let pass = async {
            let case = next(0, "guarded").await?;
            ensure!(case.is_null(), "expected every task to be refused, found that of {case} given");
            Ok(())
        };
        passes.push(timed(pass).await?);
    }
    let seconds = quantile(passes, 0.5);
    let per_claim = claim_seconds * refused as f64 / seconds;
    Ok([claims.concat(), figures([("past_all_refused_ms", seconds * 1000.0), ("refused_per_claim", per_claim)])]
        .concat())
}
