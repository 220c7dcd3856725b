//! The YAML that applications and scenarios are written in.

use casework_model::{Limits, compile, read_yaml};
use serde_json::{Value, json};

use crate::{errors, files};

fn read(text: &str) -> Value {
    read_yaml("a.yaml", text).unwrap().iter().map(|document| document.to_json()).collect()
}

#[test]
fn scalars_follow_yaml_1_2() {
    let found = read("[yes, no, true, ~, '1', 1, -1.5, +1e3, 0x1F, 1_000, 09:30, 2027-01-04, !!str 5, .inf, nan]");
    let expected =
        json!(["yes", "no", true, null, "1", 1, -1.5, 1000, 31, "1_000", "09:30", "2027-01-04", "5", ".inf", "nan"]);
    assert_eq!(found[0], expected);
}

#[test]
fn numbers_keep_their_digits() {
    let found = read("[89014103211118510721, 0.10, 0.1234567890123456789012, -.5, 5., 007, 1e400, 1e999999999]");
    let expected = r#"[89014103211118510721,0.10,0.1234567890123456789012,-0.5,5,7,1e+400,"1e999999999"]"#;
    assert_eq!(found[0].to_string(), expected);
}

#[test]
fn a_key_of_the_map_wins_over_merged_ones_and_order_is_kept() {
    let found = read("- &a {z: 1, y: 1}\n- &b {z: 2, x: 2}\n- {y: 3, <<: [*a, *b], x: 3}");
    assert_eq!(found[0][2].to_string(), r#"{"y":3,"z":1,"x":3}"#);
}

#[test]
fn documents_are_read_in_turn_and_empty_ones_left_out() {
    assert_eq!(read("\u{feff}a: 1\r\n---\r\n---\r\nb: 2\r\n"), json!([{"a": 1}, {"b": 2}]));
    assert_eq!(read(""), json!([]));
}

#[test]
fn nodes_know_their_place() {
    let documents = read_yaml("a.yaml", "é: 1\nlist: [é, second]").unwrap();
    let second = &documents[0].get("list").unwrap().items().unwrap()[1];
    assert_eq!((second.line(), second.column(), second.text()), (2, 11, Some("second")));
}

#[test]
fn a_tab_in_the_indentation_is_named() {
    assert!(errors("flows:\n\ta: []").contains("indent with spaces"));
}

#[test]
fn an_alias_bomb_is_refused() {
    let level = |n: usize| format!("x-{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let text = format!("x-0: &a0 []\n{}", (1..40).map(level).collect::<String>());
    assert!(errors(&text).contains("aliases expand past the limit"));
}

#[test]
fn deep_nesting_is_refused_even_through_aliases() {
    assert!(errors(&"- ".repeat(100_000)).contains("levels of nesting"));
    let chain: String = (1..200).map(|n| format!("x-{n}: &a{n} [*a{}]\n", n - 1)).collect();
    assert!(errors(&format!("x-0: &a0 []\n{chain}")).contains("levels of nesting"));
    assert!(errors("x-a: &a [*a]").contains("inside its own anchor"));
}

#[test]
fn an_application_past_the_limit_is_refused() {
    let limits = Limits { app_bytes: 10, ..Limits::default() };
    let found = compile(&files(&[("a.yaml", "flows: {}")]), &limits).unwrap_err();
    assert_eq!(found.to_string(), "a.yaml:1:1: expected an application of at most 10 bytes (`app_bytes`), found 15");
}
