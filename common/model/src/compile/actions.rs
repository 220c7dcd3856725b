//! Actions and queues. No error here quotes a URL or a header's value, as either may hold a secret.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::Compiler;
use super::fields::Fields;
use crate::grammar::{ACTION, BREAKER, FROM_ENV, PER_GROUP, QUEUE, Section};
use crate::{Action, Breaker, Configured, DEPENDENCY_QUEUE, GroupLimits, Name, Node, Queue, SLA_QUEUE, STANDARD_QUEUE};

pub(super) const BUILT_IN_QUEUES: [&str; 3] = [SLA_QUEUE, DEPENDENCY_QUEUE, STANDARD_QUEUE];

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_BREAKER: Breaker = Breaker { failures: 20, probe: Duration::from_secs(30) };
/// Another value for one of these would corrupt the request or defeat its retries.
const OWN_HEADERS: [&str; 4] = ["content-length", "transfer-encoding", "idempotency-key", "casework-attempt"];

fn default_queue(name: Name) -> Queue {
    Queue {
        name,
        max_attempts: 3,
        initial_delay: Duration::from_mins(1),
        delay_factor: 2.0,
        max_delay: Duration::from_hours(1),
        concurrency: 64,
        rate: None,
        breaker: None,
        per_group: GroupLimits::default(),
    }
}

/// `scheme` may have an `s` after it.
pub(super) fn check_url(text: &str, scheme: &str) -> Result<(), String> {
    let found = match url::Url::parse(text) {
        Ok(url) if matches!(url.scheme().strip_prefix(scheme), Some("" | "s")) => return Ok(()),
        Ok(_) => " another scheme".into(),
        Err(error) => format!(": {error}"),
    };
    Err(format!("expected a URL that starts with `{scheme}://` or `{scheme}s://`, found{found}"))
}

fn check_header_value(text: &str) -> Result<(), String> {
    match text.contains(|c: char| c.is_control() && c != '\t') {
        true => Err("expected a header's value on one line, found a control character".into()),
        false => Ok(()),
    }
}

impl Compiler<'_> {
    pub(super) fn action(&mut self, name: &Name, node: &Node) -> Action {
        let fields = self.record(node, &ACTION);
        self.only_with(&fields, "headers", fields.get("url").is_some(), "`url`");
        Action {
            name: name.clone(),
            url: fields.get("url").and_then(|url| self.configured(url, |text| check_url(text, "http"))),
            smtp: self.smtp(&fields),
            queue: self.fixed(&fields, "queue").unwrap_or(STANDARD_QUEUE.into()),
            timeout: self.exact_period(&fields, "timeout").unwrap_or(DEFAULT_TIMEOUT),
            headers: self.headers(&fields),
        }
    }

    fn headers(&mut self, action: &Fields) -> Vec<(String, Configured)> {
        let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        let (mut headers, mut seen) = (Vec::new(), HashMap::new());
        for (name, value) in self.entries(action.get("headers")) {
            let folded = name.key().to_ascii_lowercase();
            if folded.is_empty() || !folded.chars().all(is_token) {
                self.require("the name of an HTTP header", name);
            } else if OWN_HEADERS.contains(&folded.as_str()) {
                self.require("a header that casework does not set itself", name);
            } else if let Some(first) = seen.insert(folded, name) {
                self.duplicate("header", name, first);
            }
            headers.extend(self.configured(value, check_header_value).map(|value| (name.key().to_owned(), value)));
        }
        headers
    }

    pub(super) fn configured(&mut self, node: &Node, check: fn(&str) -> Result<(), String>) -> Option<Configured> {
        if node.entries().is_none() {
            let text = self.fixed_text(node)?;
            self.rule(node, check(text));
            return Some(Configured::Text(text.into()));
        }
        let at = self.record(node, &FROM_ENV).get("env")?;
        let variable = self.fixed_text(at)?;
        if variable.is_empty() || !variable.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            self.refuse(at, "expected the name of an environment variable (letters, digits and `_`), found other text");
        }
        Some(Configured::Env(variable.into()))
    }

    pub(super) fn queues(&mut self) -> BTreeMap<Name, Arc<Queue>> {
        let mut queues = self.each(Section::Queues, |this, name, node| Some(Arc::new(this.queue(name, node))));
        for name in BUILT_IN_QUEUES {
            queues.entry(name.into()).or_insert_with(|| Arc::new(default_queue(name.into())));
        }
        queues
    }

    fn queue(&mut self, name: &Name, node: &Node) -> Queue {
        let (fields, default) = (self.record(node, &QUEUE), default_queue(name.clone()));
        let initial_delay = self.delay(&fields, "initial_delay").unwrap_or(default.initial_delay);
        let delay_factor = fields.get("delay_factor").and_then(|node| {
            let (factor, what) = (node.to_json().as_f64(), "a number of at least 1");
            match factor {
                None => self.expected(what, node),
                Some(..1.0) => self.require(what, node),
                Some(_) => {}
            }
            factor
        });
        Queue {
            max_attempts: self.integer(&fields, "max_attempts").unwrap_or(default.max_attempts),
            initial_delay,
            delay_factor: delay_factor.unwrap_or(default.delay_factor),
            max_delay: self.delay(&fields, "max_delay").unwrap_or(default.max_delay.max(initial_delay)),
            concurrency: self.integer(&fields, "concurrency").unwrap_or(default.concurrency),
            rate: fields.get("rate").and_then(|rate| self.parse(rate)),
            breaker: fields.get("breaker").map(|node| {
                let fields = self.record(node, &BREAKER);
                Breaker {
                    failures: self.integer(&fields, "failures").unwrap_or(DEFAULT_BREAKER.failures),
                    probe: self.exact_period(&fields, "probe").unwrap_or(DEFAULT_BREAKER.probe),
                }
            }),
            per_group: fields.get("per_group").map_or(default.per_group, |node| {
                let fields = self.record(node, &PER_GROUP);
                let rate = fields.get("rate").and_then(|rate| self.parse(rate));
                GroupLimits { concurrency: self.integer(&fields, "concurrency"), rate }
            }),
            name: default.name,
        }
    }

    /// A duration that needs no date to have a length: a day is 24 hours, and months are refused.
    fn delay(&mut self, fields: &Fields, key: &str) -> Option<Duration> {
        let node = fields.get(key)?;
        let exact = self.parse::<casework_calendar::Duration>(node)?.exact();
        if exact.is_none() {
            self.expected("a duration in weeks or smaller units", node);
        }
        exact
    }

    fn exact_period(&mut self, fields: &Fields, key: &str) -> Option<Duration> {
        self.period(fields, key)?;
        self.delay(fields, key)
    }
}
