//! Warnings of a queue's keys that have no effect.

use std::collections::BTreeSet;

use super::Compiler;
use crate::grammar::Section;
use crate::{App, DEPENDENCY_QUEUE, GroupLimits, Queue, SLA_QUEUE};

/// Why the key has no effect, if it has none.
fn why_idle(key: &str, queue: &Queue, has_actions: bool, has_groups: bool) -> Option<&'static str> {
    let has_own_jobs = [SLA_QUEUE, DEPENDENCY_QUEUE].contains(&queue.name.as_str());
    // The probes of an open breaker do not count as attempts, and wait as retries do.
    let most_pauses = if queue.breaker.is_some() { u32::MAX } else { queue.max_attempts.saturating_sub(1) };
    let cannot_grow = queue.initial_delay.is_zero() || queue.initial_delay >= queue.max_delay;
    let GroupLimits { concurrency, rate } = queue.per_group;
    let is_rate_idle = rate.zip(queue.rate).is_some_and(|(of_group, of_all)| of_group.interval() <= of_all.interval());
    Some(match key {
        "rate" if has_own_jobs => return None,
        _ if has_own_jobs && !has_actions => "it is only for calls, and no action uses this queue",
        _ if !has_actions => "no action uses this queue",
        "per_group" if concurrency.is_none() && rate.is_none() => "it has neither `concurrency` nor `rate`",
        "per_group" if concurrency.is_none() && is_rate_idle => "the queue's own `rate` is as low already",
        "per_group" if !has_groups => {
            "no call gives a `group`, so it limits all the queue's calls together. If that is meant, give them a fixed one"
        }
        "initial_delay" | "delay_factor" | "max_delay" if most_pauses == 0 => "`max_attempts` allows no retry",
        "delay_factor" if most_pauses == 1 => "`max_attempts` allows only one retry",
        "delay_factor" if cannot_grow => "`initial_delay` is zero, or has reached `max_delay` already",
        _ => return None,
    })
}

impl Compiler<'_> {
    pub(super) fn review_queues(&mut self, app: &App) {
        let used: BTreeSet<_> = app.unpinned.actions.values().map(|action| &action.queue).collect();
        for (name, node) in self.written(Section::Queues) {
            let is_here = |action: &_| app.unpinned.actions.get(action).is_some_and(|action| action.queue == name);
            let has_groups = self.grouped.iter().any(|action| action.as_ref().is_none_or(is_here));
            for (key, _) in node.entries().unwrap_or_default().iter().filter(|(_, value)| !value.is_null()) {
                if let Some(why) = why_idle(key.key(), &app.unpinned.queues[&name], used.contains(&name), has_groups) {
                    let on = if key.key() == "per_group" { "the groups of the queue" } else { "the queue" };
                    self.warn(key, format!("`{}` has no effect on {on} `{name}`: {why}", key.key()), None);
                }
            }
        }
    }
}
