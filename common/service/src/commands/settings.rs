//! Changing settings and queues between deploys.

use casework_engine::{Json, Refusal, size, unknown, within};
use casework_model::Rate;
use serde_json::Value;

use crate::config::{Config, Configuration, Snapshot};
use crate::error::Result;
use crate::jobs::recall;

/// Changes a setting until a deploy changes it.
pub async fn set_setting(config: &Configuration, name: &str, value: &Value) -> Result<()> {
    casework_engine::check_value(value, config.limits())?;
    let limit = config.limits().data_bytes;
    let set = |config: &mut Config, before: &Snapshot| {
        let settings = &before.catalog.unpinned.settings;
        if !settings.contains_key(name) {
            return Err(Refusal::NotFound
                .because(unknown("a setting", name, settings.keys().map(String::as_str)))
                .into());
        }
        // Every process keeps the settings parsed, so together they may be as large as one case's data.
        let others = settings.iter().filter(|(other, _)| *other != name).map(|(_, other)| size(other)).sum::<usize>();
        if settings.get(name).is_none_or(|old| size(old) < size(value)) {
            within(others + size(value), limit, "data_bytes", "bytes in all the settings")?;
        }
        config.settings.insert(name.into(), Json::of(value));
        Ok(())
    };
    config.change(set).await
}

pub async fn set_paused(config: &Configuration, queue: &str, paused: bool) -> Result<()> {
    let set = |config: &mut Config, before: &Snapshot| {
        config.paused.retain(|name| name != queue);
        config.paused.extend(paused.then(|| queue.into()));
        before.check_queue(queue)
    };
    config.change(set).await
}

/// Limits a queue across the fleet, or lifts its limit, until a deploy changes its rate. Jobs that are with the broker
/// already are taken back, so that the rate applies to a backlog there too.
pub async fn set_rate(config: &Configuration, queue: &str, rate: Option<Rate>) -> Result<()> {
    let set = |config: &mut Config, before: &Snapshot| {
        config.rates.insert(queue.into(), rate);
        before.check_queue(queue)
    };
    config.change(set).await?;
    if rate.is_some() { recall(config, queue).await } else { Ok(()) }
}
