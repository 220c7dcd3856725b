//! Where each signal by key has ended up.

use std::collections::BTreeMap;

use casework_service::engine::view::CaseView;
use casework_service::{Paging, queries};

use super::Checker;
use crate::World;

impl World {
    pub(super) async fn check_signals(&self, cases: Vec<&CaseView>) {
        let whole = Paging { limit: Some(10_000), cursor: None };
        let kept = queries::signals(&self.service.reader, &Default::default(), &whole).await.expect("a sound store");
        let (mut places, mut found) = (BTreeMap::<u64, Vec<(String, String)>>::new(), Vec::new());
        if kept.total != kept.items.len() as u64 {
            found.push(Checker::Index.found("the index has a signal that no key has"));
        }
        for signal in kept.items {
            found.extend(signal.offered_to.map(|case| Checker::Rest.found(format!("{case} never answered an offer"))));
            places.entry(signal.data.as_u64().unwrap_or(u64::MAX)).or_default().push((signal.key, "kept".into()));
        }
        let mut by_key = BTreeMap::<&str, Vec<&CaseView>>::new();
        for (case, key) in cases.into_iter().filter_map(|case| Some((case, case.data["key"].as_str()?))) {
            by_key.entry(key).or_default().push(case);
            taken(case).for_each(|number| places.entry(number).or_default().push((key.into(), case.id.clone())));
        }
        for (number, key) in (0..).zip(&self.state().ledger.signals) {
            let places = places.remove(&number).unwrap_or_default();
            if !matches!(&places[..], [(place, _)] if place == key) {
                found.push(
                    Checker::Signals.found(format!("expected signal {number} once at {key}, found it at {places:?}")),
                );
            }
        }
        for (key, cases) in by_key {
            match cases[..] {
                [only] if !taken(only).is_sorted() => {
                    found.push(Checker::Order.found(format!("{} took its signals as {}", only.id, only.data["log"])));
                }
                [_, _, ..] if key.ends_with("incident") => {
                    found.push(Checker::Signals.found(format!("{key} created {} cases", cases.len())));
                }
                _ => {}
            }
        }
        self.report(found);
    }
}

fn taken(case: &CaseView) -> impl Iterator<Item = u64> {
    case.data["log"].as_array().into_iter().flatten().filter_map(|number| number.as_u64())
}
