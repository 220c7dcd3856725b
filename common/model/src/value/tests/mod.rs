mod checking;
mod evaluating;
mod limits;
mod numbers;
mod paths;

use std::borrow::Cow;
use std::sync::Arc;

use casework_calendar::{Calendar, CalendarBuilder, Instant, Zone};
use serde_json::{Value, json};

use super::{EvalError, Expr, ExprError, Scope, Var};

/// A case in London, at 15:00 on Friday 8 January 2027.
struct Fixture {
    data: Value,
    zone: Zone,
}

impl Fixture {
    fn with(data: Value) -> Self {
        Self { data, zone: Zone::named("Europe/London").unwrap() }
    }

    fn loan() -> Self {
        Self::with(json!({
            "amount": 150, "rate": 0.5, "name": "Zoë", "deadline": "2027-01-08", "nothing": null, "id": u64::MAX,
            "lines": [{"sku": "b", "price": 2.5}, {"sku": "a", "price": 1}], "roles": {"z": 1, "a": 2, "m": 3},
        }))
    }

    fn eval(&self, source: &str) -> Result<Value, EvalError> {
        compile(source).unwrap_or_else(|error| panic!("{source}: {error}")).eval(self)
    }
}

impl Scope for Fixture {
    fn get(&self, var: Var) -> Cow<'_, Value> {
        match var {
            Var::Data => Cow::Borrowed(&self.data),
            Var::Case => Cow::Owned(json!({"type": "Loan", "created_at": "2027-01-08T12:00:00.000Z"})),
            Var::Settings => Cow::Owned(json!({"wait": "2h"})),
            _ => panic!("asked for {var:?}"),
        }
    }

    fn now(&self) -> Instant {
        "2027-01-08T15:00:00Z".parse().unwrap()
    }

    fn zone(&self) -> &Zone {
        &self.zone
    }

    fn calendar(&self, name: &str) -> Option<Arc<Calendar>> {
        let mut builder = CalendarBuilder::new(self.zone.clone());
        builder.hours("mon-fri", &["09:00-17:00".parse().unwrap()]).unwrap();
        (name == "office").then(|| Arc::new(builder.build().unwrap()))
    }
}

fn compile(source: &str) -> Result<Expr, ExprError> {
    Expr::compile(source, 4096)
}

/// Compares as JSON text, so that the order of keys and the digits of numbers count.
#[track_caller]
fn assert_values_in(fixture: &Fixture, cases: &[(&str, &str)]) {
    let found = cases.iter().map(|(source, json)| (source, json, fixture.eval(source).map(|v| v.to_string())));
    let wrong: Vec<_> = found.filter(|(_, json, found)| found.as_deref() != Ok(**json)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Checks that each expression's message has these words, and shows all that do not.
#[track_caller]
fn assert_messages(cases: &[(&str, &str)], message: impl Fn(&str) -> String) {
    let found = cases.iter().map(|(source, words)| (source, words, message(source)));
    let wrong: Vec<_> = found.filter(|(_, words, message)| !message.contains(**words)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}
