//! `where` against the evaluator, on random cases and conditions.

use std::borrow::Cow;
use std::mem::discriminant;
use std::sync::Arc;

use casework_calendar::{Calendar, Instant, Zone};
use casework_database::{Database, Sort};
use casework_model::search::Field;
use casework_model::{Decimal, Expr, Scope, Var, canonical};
use casework_views::CaseSummary;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{NOW, case, found, on_both, put_new, search, zone};

on_both!(a_search_finds_what_the_evaluator_would, numbers_sort_and_group_exactly, the_longest_conditions_run);

const PIECES: [&str; 24] = [
    "",
    "a",
    "A",
    "b",
    "Z",
    "0",
    "\0",
    "\u{1}",
    "\u{2}",
    "\u{3}",
    "\u{4}",
    "\u{5}",
    "%",
    "_",
    "\\",
    "'",
    "\"",
    " ",
    "é",
    "e\u{301}",
    "ß",
    "\u{d7ff}",
    "\u{ffff}",
    "\u{10ffff}",
];
const NUMBERS: [&str; 20] = [
    "0",
    "-0.0",
    "1",
    "1.0",
    "10",
    "1e1",
    "9.99",
    "10.5",
    "-1",
    "-0.12",
    "-0.123",
    "0.1",
    "0.10000000000000000001",
    "1e-30",
    "-1e-30",
    "9007199254740992",
    "9007199254740993",
    "1e400",
    "-1e400",
    "123456789012345678901234567890",
];
const TIMES: [&str; 6] = [
    "2027-01-04T09:00:00Z",
    "2027-01-04T10:00:00+01:00",
    "2027-01-04T10:00",
    "2027-01-04T08:59:59.999Z",
    " 2027-01-05",
    "2027-13-01",
];
const KEYS: [&str; 6] = ["a", "b", "A", "0", "a.b", "\0"];
const DATA_FIELDS: [&str; 12] = [
    "data.a",
    "data.a",
    "data.b",
    "data.b",
    "data.A",
    "data.a.b",
    "data['a.b']",
    "data.a[0]",
    "data.a['0']",
    "data.b[1]",
    "data.b[0].a",
    r"data['\u0000']",
];
const CASE_FIELDS: [&str; 5] = ["case.status", "case.stage", "case.urgency", "case.created_by", "case.parent"];
const COMPARISONS: [&str; 6] = ["==", "!=", "<", "<=", ">", ">="];

fn pick<'a>(rng: &mut Rng, among: &[&'a str]) -> &'a str {
    among[rng.usize(..among.len())]
}

/// Some are longer than what an index holds of them.
fn text(rng: &mut Rng) -> String {
    let start = if rng.u8(..8) == 0 { "é".repeat(rng.usize(96..100)) } else { String::new() };
    (0..rng.usize(..3)).fold(start, |text, _| text + pick(rng, &PIECES))
}

fn value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 10 } else { 14 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2..5 => serde_json::from_str(pick(rng, &NUMBERS)).unwrap(),
        5..9 => text(rng).into(),
        9 => pick(rng, &TIMES).into(),
        10 | 11 => (0..rng.usize(..3)).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..3)).map(|_| (pick(rng, &KEYS), value(rng, depth - 1))).collect(),
    }
}

fn random_case(rng: &mut Rng, number: usize) -> CaseSummary {
    let id = if rng.bool() { format!("c{number}") } else { format!("a.c{number}") };
    let data = (0..rng.usize(..8)).map(|_| (pick(rng, &KEYS), value(rng, 2))).collect();
    let (status, created_by, stage) = (text(rng).into(), text(rng).into(), rng.bool().then(|| text(rng).into()));
    let created_at = NOW.plus_millis(rng.i64(-1..=1));
    CaseSummary { status, created_by, stage, urgency: rng.i32(9..=11), created_at, ..case(&id, data) }
}

struct Subject {
    case: Value,
    data: Value,
    zone: Zone,
}

impl Subject {
    fn of(case: &CaseSummary) -> Self {
        let fields = json!({
            "status": case.status, "stage": case.stage, "urgency": case.urgency, "created_by": case.created_by,
            "parent": case.id.rsplit_once('.').map(|(parent, _)| parent), "created_at": case.created_at,
        });
        Self { case: fields, data: case.data.value(), zone: zone() }
    }
}

impl Scope for Subject {
    fn get(&self, var: Var) -> Cow<'_, Value> {
        Cow::Borrowed(if var == Var::Case { &self.case } else { &self.data })
    }

    fn now(&self) -> Instant {
        NOW
    }

    fn zone(&self) -> &Zone {
        &self.zone
    }

    fn calendar(&self, _: &str) -> Option<Arc<Calendar>> {
        None
    }
}

/// What the evaluator makes of an expression on each case; `None` where it fails.
fn evaluated(source: &str, subjects: &[Subject]) -> Vec<Option<Value>> {
    let expr = Expr::compile(source, 1 << 16).unwrap_or_else(|error| panic!("{source}: {error}"));
    subjects.iter().map(|subject| expr.eval(subject).ok()).collect()
}

fn is_true(source: &str, subjects: &[Subject]) -> Vec<bool> {
    evaluated(source, subjects).into_iter().map(|value| value == Some(true.into())).collect()
}

/// A test that is not made of others, and whether it should hold for each case.
fn test(rng: &mut Rng, subjects: &[Subject]) -> (String, Vec<bool>) {
    let (data_field, comparison) = (pick(rng, &DATA_FIELDS), pick(rng, &COMPARISONS));
    let field = if rng.u8(..4) == 0 { pick(rng, &CASE_FIELDS) } else { data_field };
    // Half of the values are ones that the field has in some case, so that `==` holds often enough.
    let present = Vec::from_iter(evaluated(field, subjects).into_iter().flatten());
    let literal = |rng: &mut Rng| rng.choice(&present).filter(|_| rng.bool()).cloned().unwrap_or_else(|| value(rng, 1));
    let time = pick(rng, &["now", "now - duration('1ms')", "timestamp('2027-01-05')"]);
    let source = match rng.u8(..14) {
        0 => format!("has({})", pick(rng, &["data.a", "data.a.b", "data.b[0].a", "data.b.A", "case.stage"])),
        1 => format!("{field} in [{}, {}, {time}]", literal(rng), literal(rng))
            .replace(time, if field == data_field { time } else { "1" }),
        2 => format!("{} in {field}", if rng.bool() { json!(pick(rng, &KEYS)) } else { value(rng, 1) }),
        3 => format!("{field}.startsWith({})", json!(text(rng))),
        4 => format!("{field}.contains({})", json!(text(rng))),
        5 => data_field.into(),
        choice => {
            let (left, right) = match choice {
                6 => (data_field.into(), pick(rng, &DATA_FIELDS).into()),
                7 => (if rng.bool() { data_field } else { "case.created_at" }.into(), time.into()),
                8 => (literal(rng).to_string(), field.into()),
                _ => (field.into(), literal(rng).to_string()),
            };
            let source: String = format!("{left} {comparison} {right}");
            // The evaluator finds values of two types unequal. For a search, that is false unless `null` is named.
            if comparison == "!=" && choice == 7 {
                return (source, is_true(&format!("{left} < {right} || {left} > {right}"), subjects));
            }
            if comparison == "!=" && left != "null" && right != "null" {
                let sides = evaluated(&left, subjects).into_iter().zip(evaluated(&right, subjects));
                let are_alike =
                    sides.map(|(left, right)| left.as_ref().map(discriminant) == right.as_ref().map(discriminant));
                let verdicts = is_true(&source, subjects).into_iter().zip(are_alike).map(|(one, other)| one && other);
                return (source, verdicts.collect());
            }
            source
        }
    };
    let verdicts = is_true(&source, subjects);
    (source, verdicts)
}

fn condition(rng: &mut Rng, subjects: &[Subject], depth: u8) -> (String, Vec<bool>) {
    let choice = rng.u8(..6);
    if depth == 0 || choice > 2 {
        return test(rng, subjects);
    }
    let (left, verdicts) = condition(rng, subjects, depth - 1);
    if choice == 0 {
        return (format!("!({left})"), verdicts.into_iter().map(|holds| !holds).collect());
    }
    let (right, others) = condition(rng, subjects, depth - 1);
    let verdicts =
        verdicts.into_iter().zip(others).map(|(one, other)| if choice == 1 { one && other } else { one || other });
    (format!("({left}) {} ({right})", if choice == 1 { "&&" } else { "||" }), verdicts.collect())
}

async fn a_search_finds_what_the_evaluator_would(database: Database) {
    let seed = std::env::var("CASEWORK_SEED").map_or(1, |seed| seed.parse().unwrap());
    let rng = &mut Rng::with_seed(seed);
    let mut cases = Vec::from_iter((0..120).map(|number| random_case(rng, number)));
    cases.sort_by_key(|case| case.created_at);
    put_new(&database, &cases).await;
    let (subjects, mut telling) = (Vec::from_iter(cases.iter().map(Subject::of)), 0);
    for _ in 0..400 {
        let (source, verdicts) = condition(rng, &subjects, 2);
        let (search, mut expected) = (search(&source), Vec::new());
        for ((case, Subject { case: fields, data, zone }), holds) in cases.iter().zip(&subjects).zip(verdicts) {
            assert_eq!(search.condition.holds(fields, data, zone), holds, "seed {seed}: {source} on {fields} {data}");
            expected.extend(holds.then(|| case.id.to_string()));
        }
        assert_eq!(found(&database, &search).await, expected, "seed {seed}: {source}");
        telling += usize::from((1..cases.len()).contains(&expected.len()));
    }
    assert!(telling > 130, "only {telling} conditions told some cases from others");
}

async fn numbers_sort_and_group_exactly(database: Database) {
    let mut numbers = NUMBERS.map(|text| serde_json::from_str::<Value>(text).unwrap());
    put_new(&database, &Vec::from_iter(numbers.iter().zip(0..).map(|(n, at)| case(&format!("{at}"), json!({"n": n})))))
        .await;
    let (field, mut sorted) = (Field::parse("data.n", 100).unwrap(), search("true"));
    sorted.sort = Some(Sort { field: field.clone(), descending: false });
    let (mut in_order, mut after) = (Vec::new(), None);
    while let Some(hit) = database.find(&sorted, after.as_deref(), 1).await.unwrap().pop() {
        in_order.push(numbers[hit.id.parse::<usize>().unwrap()].clone());
        after = Some(hit.key);
    }
    numbers.sort_by_key(|number| Decimal::of(number.as_number().unwrap()));
    assert_eq!(in_order, numbers);

    let query = database.query();
    let sql = format!("SELECT {} FROM case_rows c GROUP BY 1 ORDER BY 1", query.group(&field));
    let groups = Vec::from_iter(query.rows(&sql).await.unwrap().iter().map(|row| canonical(&row.group(0, &field))));
    let mut distinct = Vec::from_iter(numbers.iter().map(canonical));
    distinct.dedup();
    assert_eq!(groups, distinct);
}

async fn the_longest_conditions_run(database: Database) {
    put_new(&database, &[case("a", json!({"n": 7}))]).await;
    let chain = Vec::from_iter((0..290).map(|number| format!("data.n=={number}"))).join("||");
    for source in ["data.n in lists.range(3000)", "case.urgency in lists.range(3000)", &chain] {
        assert_eq!(found(&database, &search(source)).await, ["a"]);
    }
}
