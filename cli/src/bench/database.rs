//! Copying to the database, searching it, reporting from it, and giving a verb to what a search finds.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::features::operate;
use super::figures::{Figures, figures, quantile};
use super::rig::{Rig, each, timed};

const SECONDS: usize = 20;
const BATCHES_PER_SECOND: usize = 20;
/// Those of a dispute that has a `pause`: four when it is created, and three when that has passed.
const EVENTS: usize = 7;
const PAUSE: Duration = Duration::from_secs(2);
const SAMPLING: Duration = Duration::from_millis(100);
const REPEATS: usize = 5;
const MONTH_MS: i64 = 30 * 86_400_000;

#[derive(Deserialize)]
struct Feed {
    items: Vec<IgnoredAny>,
    next: String,
    lag_ms: f64,
}

/// A thousand merchants and about as many cities, ten teams, and amounts up to 1,000.
fn dispute(number: usize, pause: Option<Duration>) -> Value {
    let data = json!({
        "merchant": format!("M{}", number % 1000),
        "amount": (number * 7919 % 100_003) as f64 / 100.0,
        "city": format!("C{}", number % 997),
        "team": format!("T{}", number % 10),
        "note": format!("Charged twice for order {number}"),
        "pause": pause.map(|pause| format!("{}s", pause.as_secs())),
    });
    json!({"type": "Dispute", "data": data})
}

async fn lag(rig: &Rig<'_>) -> Result<f64> {
    Ok(rig.client.get::<Feed>("/v1/events?limit=0").await?.lag_ms)
}

pub async fn catch_up(rig: &Rig<'_>) -> Result<()> {
    while lag(rig).await? > 0.0 {
        tokio::time::sleep(SAMPLING).await;
    }
    Ok(())
}

/// Reads the feed to its end, and returns how many events that took.
async fn read_feed(rig: &Rig<'_>, after: &mut Option<String>) -> Result<usize> {
    let mut count = 0;
    loop {
        let request = rig.client.request(Method::GET, "/v1/events?limit=10000").query(&[("after", &*after)]);
        let Feed { items, next, .. } = rig.client.call(request).await?;
        (count, *after) = (count + items.len(), Some(next));
        if items.is_empty() {
            return Ok(count);
        }
    }
}

/// The lag is sampled while cases change at the full rate.
pub async fn copy(rig: &Rig<'_>, events_per_second: usize) -> Result<Figures> {
    let (batch, mut after) = (events_per_second.div_ceil(EVENTS * BATCHES_PER_SECOND), None);
    rig.client.get::<IgnoredAny>("/v1/cases?where=false").await?;
    catch_up(rig).await?;
    read_feed(rig, &mut after).await?;
    let (began, usage, batches) = (Instant::now(), rig.usage(), SECONDS * BATCHES_PER_SECOND);
    let send = |number: usize| async move {
        tokio::time::sleep_until((began + Duration::from_secs(number as u64) / BATCHES_PER_SECOND as u32).into()).await;
        let cases: Value = (number * batch..(number + 1) * batch).map(|number| dispute(number, Some(PAUSE))).collect();
        rig.post("/v1/cases/batch", &json!({"cases": cases})).await
    };
    let sample = async {
        let mut lags = Vec::new();
        tokio::time::sleep(PAUSE).await;
        while began.elapsed().as_secs() < SECONDS as u64 {
            lags.push(lag(rig).await?);
            tokio::time::sleep(SAMPLING).await;
        }
        Ok(lags)
    };
    let (seconds, lags) = tokio::try_join!(timed(each(batches, 8, send)), sample)?;
    rig.until("/v1/cases?type=Dispute&stage=Review", batches * batch).await?;
    let draining = timed(catch_up(rig)).await?;
    let (expected, reading) = (batches * batch * EVENTS, Instant::now());
    let used = [usage.cpu("us_per_event", 1e6 / expected as f64), usage.peaks()].concat();
    let events = read_feed(rig, &mut after).await?;
    ensure!(events == expected, "expected {expected} events in the feed, found {events}");
    let own = figures([
        ("offered_events_per_s", events as f64 / seconds),
        ("lag_p50_ms", quantile(lags.clone(), 0.5)),
        ("lag_max_ms", quantile(lags, 1.0)),
        ("caught_up_after_ms", draining * 1000.0),
        ("feed_read_per_s", events as f64 / reading.elapsed().as_secs_f64()),
    ]);
    Ok([own, used].concat())
}

pub async fn search(rig: &Rig<'_>, count: usize) -> Result<Figures> {
    let loading = timed(async {
        rig.create(count, 1000, |number| json!({"type": "Chargeback", "data": dispute(number, None)["data"].take()}))
            .await?;
        catch_up(rig).await
    });
    let mut figures = figures([("created_and_copied_per_s", count as f64 / loading.await?)]);
    for (name, condition, sort) in [
        ("indexed", "data.merchant == 'M7' && data.amount > 500", Some("-data.amount")),
        ("indexed_half", "data.amount > 500", Some("-data.amount")),
        ("unindexed", "data.city == 'C7' && data.team != 'T1'", Some("data.note")),
        ("unindexed_half", "data.team < 'T5'", Some("-data.note")),
        ("contains", "data.note.contains('order 777')", None),
    ] {
        let query = [("where", Some(condition)), ("sort", sort)];
        let page = || rig.client.request(Method::GET, "/v1/cases").query(&query);
        let matches = rig.client.call::<Value>(page().query(&[("limit", 0)])).await?["total"].as_f64();
        figures.push((format!("{name}_matches"), matches.context("expected a total")?));
        figures.push((format!("{name}_ms"), median_ms(rig, page).await?));
    }
    Ok([figures, reports(rig, count).await?].concat())
}

/// Every case is in the month. Half are resolved first, which ends their tasks and their SLAs.
async fn reports(rig: &Rig<'_>, count: usize) -> Result<Figures> {
    operate(rig, "/v1/cases/bulk", json!({"where": "data.team < 'T5'", "verb": "resolve"})).await?;
    catch_up(rig).await?;
    let (from, mut figures) = (rig.now().await?.plus_millis(-MONTH_MS).to_string(), Figures::new());
    let resolved = (0..count).filter(|number| number % 10 < 5).count();
    for (name, field, expected) in [
        ("stages", "visits", count + resolved),
        ("tasks", "visits", resolved),
        ("slas", "met", resolved),
        ("volume", "created", count),
    ] {
        for (suffix, by) in [("", None), ("_by", Some("data.team"))] {
            let query = [("type", Some("Chargeback")), ("from", Some(&*from)), ("by", by)];
            let report = || rig.client.request(Method::GET, &format!("/v1/reports/{name}")).query(&query);
            let reply: Value = rig.client.call(report()).await?;
            let sum: u64 =
                reply["items"].as_array().into_iter().flatten().filter_map(|item| item[field].as_u64()).sum();
            ensure!(sum == expected as u64, "expected `{field}` to come to {expected} in {name}, found {sum}");
            figures.push((format!("{name}{suffix}_ms"), median_ms(rig, report).await?));
        }
    }
    Ok(figures)
}

async fn median_ms(rig: &Rig<'_>, request: impl Fn() -> RequestBuilder) -> Result<f64> {
    let mut millis = Vec::new();
    for _ in 0..REPEATS {
        millis.push(timed(async { rig.client.call::<Value>(request()).await.map(drop) }).await? * 1000.0);
    }
    Ok(quantile(millis, 0.5))
}

/// Each verb is timed from its request until every case has taken it, while the database copies what changes.
pub async fn bulk(rig: &Rig<'_>, count: usize) -> Result<Figures> {
    rig.create(count, 1000, |number| dispute(number, None)).await?;
    let mut figures = Figures::new();
    for (verb, body) in [("update", json!({"data": {"checked": true}})), ("resolve", json!({}))] {
        catch_up(rig).await?;
        let request = json!({"where": "case.type == 'Dispute' && data.amount >= 0", "verb": verb, "body": body});
        let (usage, seconds) = (rig.usage(), timed(operate(rig, "/v1/cases/bulk", request)).await?);
        figures.push((format!("{verb}_per_s"), count as f64 / seconds));
        figures.extend(usage.cpu(&format!("us_per_{verb}"), 1e6 / count as f64));
    }
    rig.finish("Dispute", count).await?;
    Ok([figures, rig.usage().peaks()].concat())
}
