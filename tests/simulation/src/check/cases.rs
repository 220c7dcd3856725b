//! Each case's data and history, against what its type promises and what its client was told.

use std::collections::{BTreeMap, BTreeSet};

use casework_service::engine::view::CaseView;
use casework_service::engine::{CaseId, HistoryEntry};
use casework_service::{Paging, queries};
use serde_json::{Value, json};

use super::{Checker, Violation};
use crate::World;

struct Seen {
    view: CaseView,
    history: Vec<HistoryEntry>,
}

type Cases = BTreeMap<String, Seen>;

/// The findings about one case.
struct Audit<'a> {
    case: &'a Seen,
    all: &'a Cases,
    found: Vec<Violation>,
}

impl World {
    pub(super) async fn check_cases(&self, ids: &[CaseId]) {
        let (mut all, whole) = (Cases::new(), Paging { limit: Some(10_000), cursor: None });
        for id in ids.iter().map(CaseId::as_str) {
            match tokio::try_join!(biased; queries::case(&self.service.reader, id), queries::history(&self.service.reader, id, &whole))
            {
                Ok((view, history)) => drop(all.insert(id.into(), Seen { view, history: history.items })),
                Err(error) => self.report([Checker::Acknowledged.found(format!("{id} cannot be read: {error}"))]),
            }
        }
        let now = self.service.config.snapshot().manual_time().map_or(self.now(), |time| time.millis());
        for case in all.values() {
            if ["Trip", "Tour"].contains(&case.view.case_type.as_str()) {
                self.check_undos(&case.view, &case.history);
                continue;
            }
            let mut audit = Audit { case, all: &all, found: Vec::new() };
            audit.run(now);
            audit.found.extend(self.state().cascades.check(&case.view.id, &case.history));
            self.report(audit.found);
            self.check_results(&case.view);
        }
        self.report(self.check_ledger(&all));
        self.check_signals(all.values().map(|case| &case.view).collect()).await;
        self.report(self.check_keys(&all));
        self.report(check_schedule(&all, now));
    }

    fn check_ledger(&self, all: &Cases) -> Vec<Violation> {
        let (ledger, mut found) = (&self.state().ledger, Vec::new());
        for (request, (size, ids)) in &ledger.requests {
            let made: BTreeSet<_> =
                all.values().filter(|case| case.view.data["request"] == *request).map(|case| &case.view.id).collect();
            let is_right = match ids {
                Some(ids) => made.len() == *size && made == ids.iter().collect(),
                None => made.len() == *size || made.is_empty(),
            };
            if !is_right {
                found.push(
                    Checker::Acknowledged
                        .found(format!("a request for {size} was answered {ids:?}, and made {made:?}")),
                );
            }
        }
        for (id, names) in &ledger.attachments {
            let stored = all.get(id).into_iter().flat_map(|case| &case.view.attachments);
            if !stored.map(|attachment| &attachment.name).eq(names) {
                found.push(Checker::Acknowledged.found(format!("{id} does not have just the attachments {names:?}")));
            }
        }
        found
    }

    /// An action replies with its key, so the one in a case's data is the one that succeeded. An order's calls have no
    /// input, and keep no reply.
    fn check_keys(&self, all: &Cases) -> Vec<Violation> {
        let (mut calls, mut found) = (BTreeMap::new(), Vec::new());
        for (_, attempt) in self.state().attempts.iter().filter(|(_, attempt)| attempt.input["call"].is_string()) {
            let (name, key) = (attempt.input["call"].as_str().unwrap_or_default(), &attempt.idempotency_key);
            let call = format!("the {name} call of {}", attempt.case);
            let is_kept = all.get(&attempt.case).is_some_and(|case| case.view.data[name] == **key);
            if !is_kept || *calls.entry(key.clone()).or_insert(call.clone()) != call {
                found.push(Checker::Keys.found(format!("{call} was made with the key {key}, which is not its own")));
            }
        }
        found
    }
}

fn check_schedule(all: &Cases, now: i64) -> Vec<Violation> {
    let ticks = all.values().filter(|case| case.view.case_type == "Tick");
    let (mut times, mut found) = (BTreeSet::new(), Vec::new());
    for tick in ticks.map(|tick| &tick.view) {
        let time = time(&tick.data["at"]);
        if !times.insert(time) {
            found.push(Checker::Once.found(format!("the schedule fired twice for {}", tick.data["at"])));
        } else if tick.created_at.millis() < time {
            found.push(
                Checker::Early.found(format!("the schedule fired for {} at {}", tick.data["at"], tick.created_at)),
            );
        }
    }
    let first = all.values().map(|case| case.view.created_at.millis()).min().unwrap_or(now);
    let latest = (now - 1) / 60_000 * 60_000;
    if latest > first && times.last().is_none_or(|last| *last < latest) {
        found.push(Checker::Once.found("the schedule did not fire for the last minute"));
    }
    found
}

fn time(text: &Value) -> i64 {
    let parsed = casework_service::calendar::Zone::utc().parse_time(text.as_str().unwrap_or_default());
    parsed.map_or(i64::MAX, |time| time.millis())
}

fn duration(text: &Value) -> i64 {
    text.as_str().and_then(|text| text.strip_suffix("ms")?.parse().ok()).unwrap_or(i64::MAX / 2)
}

impl Seen {
    fn events<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a HistoryEntry> {
        self.history.iter().filter(move |entry| entry.event == name)
    }

    fn resolved_at(&self) -> i64 {
        self.view.resolved_at.map_or(i64::MAX, |at| at.millis())
    }
}

impl Audit<'_> {
    fn expect(&mut self, checker: Checker, what: &str, expected: impl Into<Value>, found: impl Into<Value>) {
        let (expected, found) = (expected.into(), found.into());
        if expected != found {
            self.found
                .push(checker.found(format!("{}: expected {what} to be {expected}, found {found}", self.case.view.id)));
        }
    }

    fn not_before(&mut self, what: &str, at: i64, earliest: i64) {
        if at < earliest {
            self.found.push(Checker::Early.found(format!(
                "{}: {what} came {} ms early",
                self.case.view.id,
                earliest - at
            )));
        }
    }

    fn run(&mut self, now: i64) {
        let case = self.case;
        let (view, data) = (&case.view, &case.view.data);
        if ["Order", "Site", "Part", "Lot", "Piece"].contains(&view.case_type.as_str()) {
            self.expect(Checker::Cascade, "its resolutions", 1, case.events("resolved").count());
            return self.expect(
                Checker::Cascade,
                "what it has open",
                0,
                view.assignments.len() as u64 + view.children.open,
            );
        }
        self.expect(Checker::Rest, "its status", "Resolved-Completed", view.status.as_str());
        if view.resolved_at.is_none() {
            return;
        }
        self.expect(Checker::Once, "`done`", 1, data["done"].clone());
        self.expect(Checker::Once, "its resolutions", 1, case.events("resolved").count());
        self.not_before("the run's end", now, case.resolved_at());
        self.check_relatives();
        let waits = data["waits"].as_array().cloned().unwrap_or_default();
        let began = case.events("wait_began").next().map_or(0, |entry| entry.at.millis());
        match view.case_type.as_str() {
            "Task" | "Tied" | "Watched" => {
                self.expect(Checker::Once, "its timer's firings", 1, case.events("wait_ended").count());
                self.not_before("its timer", case.resolved_at(), began + duration(&data["wait"]));
            }
            "Late" => self.check_sla(began),
            "Split" => {
                self.expect(Checker::Once, "the branches that ended", waits.len(), data["ended"].clone());
                let log = json!(["500ms", "1s", "300ms", "900ms"]);
                self.expect(Checker::Order, "the branches that were not cancelled", log, data["log"].clone());
                let longest = waits.iter().map(duration).max().unwrap_or(0);
                self.not_before("its join", case.resolved_at(), began + longest + 1300);
            }
            "Gated" => {
                self.expect(
                    Checker::Order,
                    "the branches that woke",
                    Vec::from_iter(0..waits.len()),
                    data["log"].clone(),
                );
                let longest = waits.iter().map(duration).max().unwrap_or(0);
                self.not_before("its last condition", case.resolved_at(), began + longest);
            }
            "Parent" => self.expect(Checker::Once, "its children", waits.len(), view.children.total),
            "Watcher" => {
                self.expect(Checker::Once, "the cases it saw", waits.len(), data["seen"].as_array().map(Vec::len))
            }
            "Inbox" => {
                let sent = Vec::from_iter(0..data["count"].as_u64().unwrap_or(0));
                self.expect(Checker::Once, "its signals", sent.len(), case.events("signal_received").count());
                self.expect(Checker::Order, "its signals", sent, data["log"].clone());
            }
            "Listener" | "Quitter" => {
                let taken = data["log"].as_array().map(Vec::len);
                self.expect(Checker::Signals, "its signals", taken, case.events("signal_received").count());
            }
            "Caller" | "Filer" => self.expect(Checker::Once, "its replies", 2, case.events("call_succeeded").count()),
            _ => {}
        }
    }

    fn check_relatives(&mut self) {
        let (case, all) = (self.case, self.all);
        let children = all.range(format!("{}.", case.view.id)..format!("{}/", case.view.id));
        self.expect(Checker::Once, "the children that it counts", children.clone().count(), case.view.children.total);
        self.expect(
            Checker::Once,
            "its children's letters",
            children.clone().count(),
            case.events("child_resolved").count(),
        );
        for (id, child) in children {
            self.not_before(&format!("its end, after {id},"), case.resolved_at(), child.resolved_at());
        }
        let work = case.events("stage_entered").find(|entry| entry.details["stage"] == "Work");
        for needed in &case.view.dependencies {
            let heard = case.events("dependency_satisfied").filter(|entry| entry.details["case"] == needed.case);
            self.expect(Checker::Once, "a dependency's repeated letters", 0, heard.skip(1).count());
            let resolved = all.get(&needed.case).map_or(i64::MAX, Seen::resolved_at);
            self.not_before(
                &format!("its work, after {},", needed.case),
                work.map_or(0, |work| work.at.millis()),
                resolved,
            );
        }
    }

    /// Repeats that were missed fire as one, so some numbers may be left out, but never the last.
    fn check_sla(&mut self, began: i64) {
        let data = &self.case.view.data;
        self.expect(Checker::Order, "its milestones", json!(["goal", "deadline"]), data["log"].clone());
        let repeats = data["repeats"].as_array().cloned().unwrap_or_default();
        let sound: Vec<_> = (1..=3).filter(|number| *number == 3 || repeats.contains(&json!(number))).collect();
        self.expect(Checker::Once, "its repeats", sound, repeats);
        for entry in self.case.events("sla_escalated") {
            let after = if entry.details["milestone"] == "goal" {
                1
            } else {
                2 + entry.details["repeat"].as_i64().unwrap_or(0)
            };
            self.not_before("a milestone", entry.at.millis(), began + after * 1000);
        }
    }
}
