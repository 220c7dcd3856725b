//! These run on a test thread's 2 MiB stack.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::{Fixture, assert_messages, compile};
use crate::{Expr, Template, with_allowance};

/// Each wraps or extends an expression: what goes before, and what after.
const LAYERS: [(&str, &str); 12] = [
    ("(", ")"),
    ("[", "]"),
    ("{'a':", "}"),
    ("dyn(", ")"),
    ("string(", ")"),
    ("!(", ")"),
    ("true?1:", ""),
    ("", "+1"),
    ("", ".a"),
    ("", "[0]"),
    ("[1].map(x,", ")"),
    ("[1].all(x,", ")"),
];

fn layered((before, after): (&str, &str), count: usize) -> String {
    format!("{}data{}", before.repeat(count), after.repeat(count))
}

fn big() -> Fixture {
    Fixture::with(json!({"text": "a".repeat(1 << 20), "list": (0..100_000).collect::<Vec<_>>()}))
}

#[test]
fn a_long_expression_is_refused() {
    assert!(compile(&"1".repeat(4097)).unwrap_err().message.contains("limit of 4096 bytes"));
}

#[test]
fn deep_nesting_is_refused_even_when_the_length_limit_is_raised() {
    for layer in LAYERS {
        let error = Expr::compile(&layered(layer, 3000), usize::MAX).unwrap_err();
        assert!(error.message.contains("nesting limit"), "{layer:?}: {error}");
    }
}

#[test]
fn brackets_that_never_close_are_refused() {
    for (before, _) in LAYERS.into_iter().filter(|(before, _)| !before.is_empty()) {
        assert!(compile(&before.repeat(4096 / before.len())).is_err(), "{before}");
    }
}

#[test]
fn the_deepest_expression_that_compiles_can_be_evaluated() {
    let fixture = Fixture::with((0..127).fold(json!(1), |inner, _| json!({"a": inner})));
    for layer in LAYERS {
        let deepest = (90..=100).rev().find_map(|count| compile(&layered(layer, count)).ok());
        if let Err(error) = deepest.unwrap_or_else(|| panic!("{layer:?}")).eval(&fixture) {
            assert!(error.to_string().len() < 500);
        }
    }
}

#[test]
fn costly_work_stops_at_a_limit() {
    let doubled = |start: &str| format!("[{start}]{}", ".map(x, x + x)".repeat(60));
    let (texts, lists) = (doubled("'ab'"), doubled("[1]"));
    let shared = format!("[1]{}", ".map(x, [x, x])".repeat(60));
    let deep = format!("[1]{}", ".map(x, [[[[x]]]])".repeat(60));
    let sources = [
        "data.list.exists(a, data.list.exists(b, false)) || true",
        "data.list.map(x, data.text)",
        "data.text.replace('a', data.text)",
        "data.text.split('')",
        "lists.range(1000).map(x, '').join(data.text)",
        "data.text.indexOf(data.text.substring(500000) + 'b')",
        "sets.contains(data.list, data.list)",
        "data.text.matches('(a{1,100}){100}b')",
        "data.list.exists(x, 'a'.matches('b' + string(x)))",
        "data.list.exists(x, add_time(now, '99999d', 'office') < now)",
        "data.list.exists(x, 1e999 / 7e990 < 0)",
        &texts,
        &lists,
        &shared,
        &deep,
    ];
    let fixture = big();
    let message = |source: &str| fixture.eval(source).map(drop).expect_err(source).to_string();
    assert_messages(&sources.map(|source| (source, "the limit of")), message);
}

#[test]
fn one_pass_over_a_long_list_is_within_the_limit() {
    assert_eq!(big().eval("data.list.filter(x, x % 2 == 0).map(x, x / 2).distinct().sort().size()"), Ok(json!(50_000)));
}

#[test]
fn errors_stay_short_when_values_are_big() {
    for source in ["data.text + 1", "int(data.text)", "data[data.text]", "now < data.text", "data.list.trim()"] {
        assert!(big().eval(source).unwrap_err().to_string().len() < 500, "{source}");
    }
}

fn expression() -> impl Strategy<Value = String> {
    const ATOMS: &str = "0 -1 2 9223372036854775807 -9223372036854775808 1e308 9e999 -1e-999 0.5 '' 'é' '1d' '%s' b'a' null true now \
        data data.id data.lines data.deadline data.?x [] duration('-9999999h') timestamp('9999-12-31T23:59:59Z')";
    let words = |text: &'static str| prop::sample::select(text.split_whitespace().collect::<Vec<_>>());
    let functions: Vec<_> = crate::value::functions::names().collect();
    words(ATOMS).prop_map(str::to_owned).prop_recursive(2, 8, 3, move |inner| {
        let call = (prop::sample::select(functions.clone()), prop::collection::vec(inner.clone(), 1..4));
        prop_oneof![
            (inner.clone(), words("+ - * / % < == in ||"), inner.clone())
                .prop_map(|(a, op, b)| format!("({a} {op} {b})")),
            (inner.clone(), inner).prop_map(|(a, b)| format!("[{a}, -({b})][{b}]")),
            call.prop_map(|(name, args)| format!("{name}({})", args.join(", "))),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_mix_of_values_gives_the_same_answer_twice(source in expression()) {
        match compile(&source) {
            Ok(expr) => prop_assert_eq!(expr.eval(&Fixture::loan()), expr.eval(&Fixture::loan())),
            Err(error) => prop_assert!(source.is_char_boundary(error.offset)),
        }
    }
}

#[test]
fn an_allowance_covers_all_the_values_of_some_work_and_an_overrun_cannot_be_swallowed() {
    let (case, list) = (Fixture::with(json!({"list": vec![0; 100]})), compile("data.list").unwrap());
    let evaluate = |times| (0..times).filter(|_| list.eval(&case).is_ok()).count();
    assert_eq!(with_allowance(1000, || evaluate(2)), Some(2));
    assert_eq!(with_allowance(1000, || evaluate(3)), None);
    assert_eq!(evaluate(3), 3);
}

#[test]
fn the_values_of_one_template_share_the_limit() {
    let copies = |count| Template::list(vec![Template::Expr(compile("data.text").unwrap()); count]);
    assert!(copies(30).eval(&big()).is_ok());
    assert!(copies(3000).eval(&big()).unwrap_err().to_string().contains("limit of 5000000 steps"));
}
