//! Warnings of a queue's keys that have no effect.

use std::collections::BTreeSet;

use super::Compiler;
use crate::grammar::Section;
use crate::{App, DEPENDENCY_QUEUE, Queue, SLA_QUEUE};

/// Why the key has no effect, if it has none.
fn why_idle(key: &str, queue: &Queue, has_actions: bool) -> Option<&'static str> {
    let has_own_jobs = [SLA_QUEUE, DEPENDENCY_QUEUE].contains(&queue.name.as_str());
    // The probes of an open breaker do not count as attempts, and wait as retries do.
    let most_pauses = if queue.breaker.is_some() { u32::MAX } else { queue.max_attempts.saturating_sub(1) };
    let cannot_grow = queue.initial_delay.is_zero() || queue.initial_delay >= queue.max_delay;
    Some(match key {
        "rate" if has_own_jobs => return None,
        _ if has_own_jobs && !has_actions => "it is only for calls, and no action uses this queue",
        _ if !has_actions => "no action uses this queue",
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
            for (key, _) in node.entries().unwrap_or_default().iter().filter(|(_, value)| !value.is_null()) {
                if let Some(why) = why_idle(key.key(), &app.unpinned.queues[&name], used.contains(&name)) {
                    self.warn(key, format!("`{}` has no effect on the queue `{name}`: {why}", key.key()), None);
                }
            }
        }
    }
}
