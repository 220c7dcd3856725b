//! Changing settings and queues between deploys.

use casework_calendar::Duration;
use casework_engine::{Json, Refusal, size, unknown, within};
use casework_model::{Rate, names_a_secret};
use serde_json::Value;

use crate::audit::Deed;
use crate::caller::Caller;
use crate::config::{Config, Configuration, Snapshot};
use crate::error::Result;
use crate::jobs::recall;

/// Changes a setting until a deploy changes it.
pub async fn set_setting(config: &Configuration, caller: &Caller, name: &str, value: &Value) -> Result<()> {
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
        let shown = |value: Option<&Value>| value.filter(|value| is_no_secret(name, value)).cloned();
        Ok(Deed::SettingChanged { setting: name, from: shown(settings.get(name)), to: shown(Some(value)) })
    };
    config.change_by(caller, set).await
}

/// Nothing leaves the audit log again, so it gets only values of a kind that a secret does not have.
fn is_no_secret(setting: &str, value: &Value) -> bool {
    let is_duration = value.as_str().is_some_and(|text| text.len() < 100 && text.parse::<Duration>().is_ok());
    (value.is_number() || value.is_boolean() || is_duration) && !names_a_secret(setting, false)
}

pub async fn set_paused(config: &Configuration, caller: &Caller, queue: &str, paused: bool) -> Result<()> {
    let set = |config: &mut Config, before: &Snapshot| {
        config.paused.retain(|name| name != queue);
        config.paused.extend(paused.then(|| queue.into()));
        before.check_queue(queue).map(|()| if paused { Deed::Paused { queue } } else { Deed::Resumed { queue } })
    };
    config.change_by(caller, set).await
}

/// Limits a queue across the fleet, or lifts its limit, until a deploy changes its rate. Jobs that are with the broker
/// already are taken back, so that the rate applies to a backlog there too.
pub async fn set_rate(config: &Configuration, caller: &Caller, queue: &str, rate: Option<Rate>) -> Result<()> {
    let set = |config: &mut Config, before: &Snapshot| {
        config.rates.insert(queue.into(), rate);
        before.check_queue(queue).map(|()| Deed::RateChanged { queue, rate })
    };
    config.change_by(caller, set).await?;
    if rate.is_some() { recall(config, queue).await } else { Ok(()) }
}
