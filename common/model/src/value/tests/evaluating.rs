use casework_calendar::Zone;
use serde_json::json;

use super::{Fixture, assert_messages, assert_values_in, compile};
use crate::{Template, Var};

#[track_caller]
fn assert_values(cases: &[(&str, &str)]) {
    assert_values_in(&Fixture::loan(), cases);
}

#[test]
fn times_mix_with_their_text() {
    assert_values(&[
        ("now", r#""2027-01-08T15:00:00.000Z""#),
        ("'at ' + string(now)", r#""at 2027-01-08T15:00:00.000Z""#),
        ("now > data.deadline && data.deadline < now && now == '2027-01-08 15:00' && now != 'soon'", "true"),
        ("now - case.created_at", r#""10800s""#),
        ("now - case.created_at > settings.wait && now - duration('3h') == case.created_at", "true"),
        ("[(now - data.deadline).getHours(), now.getHours(), now.getHours('Asia/Tokyo')]", "[15,15,0]"),
        ("[now.getHours('+01:00'), data.deadline.getDayOfWeek(), int(timestamp(60))]", "[16,5,60]"),
    ]);
}

#[test]
fn the_parts_of_a_time_are_in_the_zone_of_the_application() {
    let paris = Fixture { zone: Zone::named("Europe/Paris").unwrap(), data: json!({"on": "2027-01-01"}) };
    let parts = "getFullYear getMonth getDate getDayOfMonth getDayOfYear getDayOfWeek getHours".split(' ');
    let parts = format!("[{}]", parts.map(|part| format!("timestamp(data.on).{part}()")).collect::<Vec<_>>().join(","));
    let cases = [
        (parts.as_str(), "[2027,0,1,0,0,5,0]"),
        ("[data.on.getFullYear('UTC'), data.on.getHours('-01:00'), '2027-07-01T00:00:00Z'.getHours()]", "[2026,22,2]"),
        ("duration('90m').getHours()", "1"),
    ];
    assert_values_in(&paris, &cases);
}

#[test]
fn the_classes_of_a_pattern_are_ascii() {
    let cases = [
        (r"\d", "7", "٣"),
        (r"\D", "٣", "7"),
        (r"^\w+$", "a_Z9", "Zoë"),
        (r"\W", "ë", "_"),
        (r"\s", " ", "\u{a0}"),
        (r"\S", "\u{a0}", "\t"),
        (r"o\b", "Zoë", "Zoe"),
        (r"o\B", "Zoe", "Zoë"),
        (r"^[\d\s-]+$", "1 -2", "1٣"),
        (r"[^\W\d]", "a", "ë1"),
        (r"\\d", r"\d", "7"),
        (r"^\pL.$", "ëë", "1ë"),
    ];
    for (pattern, yes, no) in cases {
        let fixture = Fixture::with(json!({"pattern": pattern, "texts": [yes, no]}));
        let source = format!("data.texts.map(t, [t.matches(r'{pattern}'), t.matches(data.pattern)])");
        assert_values_in(&fixture, &[(&source, "[[true,true],[false,false]]")]);
    }
}

#[test]
fn add_time_follows_the_zone_or_a_calendar() {
    assert_values(&[
        ("add_time(data.deadline, '6mo')", r#""2027-07-07T23:00:00.000Z""#),
        ("add_time(now, '-1d')", r#""2027-01-07T15:00:00.000Z""#),
        ("add_time(now, settings.wait)", r#""2027-01-08T17:00:00.000Z""#),
        ("add_time(now, '4h', 'office')", r#""2027-01-11T11:00:00.000Z""#),
    ]);
}

#[test]
fn maps_come_out_as_written_and_are_iterated_by_key() {
    assert_values(&[
        ("{'z': data.roles, 'a': 1}", r#"{"z":{"z":1,"a":2,"m":3},"a":1}"#),
        ("data.roles.map(k, k)", r#"["a","m","z"]"#),
        ("[data.roles].reverse()", r#"[{"z":1,"a":2,"m":3}]"#),
        ("data.roles == {'a': 2, 'm': 3, 'z': 1} && 'a' in data.roles && !(null in data.roles)", "true"),
    ]);
}

#[test]
fn macros_bind_their_variables() {
    assert_values(&[
        ("data.lines.filter(l, l.price > 2).map(l, l.sku)", r#"["b"]"#),
        ("[1, 2, 3].map(x, x > 1, [10].map(y, x + y)[0])", "[12,13]"),
        ("[[1, 2].all(x, x > 1), [1, 2].exists(x, x > 1), [1, 2].exists_one(x, x > 0)]", "[false,true,false]"),
        ("[[1]].map(data, data.map(data, data + 1))", "[[2]]"),
        ("cel.bind(x, data.amount, x + x)", "300"),
        ("data.lines.sortBy(l, l.price).map(l, l.sku)", r#"["a","b"]"#),
    ]);
}

#[test]
fn a_decisive_answer_outweighs_an_error_and_spares_the_rest() {
    assert_values(&[
        ("data.missing > 1 || true", "true"),
        ("false && item.x", "false"),
        ("true ? 1 : item.x", "1"),
        ("[0, 1].exists(x, 1 / x == 1)", "true"),
    ]);
}

#[test]
fn absent_fields_can_be_tested_and_defaulted() {
    assert_values(&[
        ("[has(data.name), has(data.age), has(data.nothing), has(data.nothing.x)]", "[true,false,true,false]"),
        ("[data.?age.orValue(0), data.?a.b.c.orValue(1), data.lines[?0].sku.orValue('')]", r#"[0,1,"b"]"#),
        ("{?'age': data.?age, ?'n': data.?amount, 'l': [?data.?age]}", r#"{"n":150,"l":[]}"#),
        ("[data.?amount.optMap(n, n + 1).value(), data.?age.or(data.?rate).value()]", "[151,0.5]"),
    ]);
}

#[test]
fn the_usual_text_and_list_functions_work() {
    assert_values(&[
        ("[size(data.name), data.lines.size(), case.type.lowerAscii()]", r#"[3,2,"loan"]"#),
        ("data.name.startsWith('Z') && data.name.contains('ë') && data.name.matches(r'^\\pL+$')", "true"),
        ("'a,b'.split(',').join('-').replace('-', '+').substring(1)", r#""+b""#),
        ("'%s owes %.2f'.format([data.name, data.rate])", r#""Zoë owes 0.50""#),
        ("[3, 1.5, 3.0, 2].distinct().sort() + lists.range(2).slice(1, 2)", "[1.5,2,3,1]"),
        ("[[1], [1], 'a', 'a'].distinct()", r#"[[1],"a"]"#),
        ("sets.intersects([1], [1, 2]) && [1].contains(1) && 'a'.matches('a' + '$')", "true"),
        ("[[1, [2, [3]]].flatten(), [1, [2, [3]]].flatten(2), 'ab'.reverse()]", r#"[[1,2,[3]],[1,2,3],"ba"]"#),
        ("[sets.contains([1], [1, 2]), sets.equivalent([1, 1], [1]), sets.intersects([1], [])]", "[false,true,false]"),
        ("base64.encode(bytes('hi'))", r#""aGk=""#),
    ]);
}

#[test]
fn an_error_quotes_the_expression_and_says_what_was_wrong() {
    let cases = [
        ("data.amuont * 2", r#"`data.amuont * 2`: data has no field "amuont" (did you mean "amount"?)"#),
        ("data.lines[2].sku", "data.lines has no element 2: its size is 2"),
        ("data.lines.map(l, l.qty)", r#"l has no field "qty""#),
        ("data.nothing.x", r#"expected data.nothing to be a map with the field "x", found null"#),
        ("data.amount ? 1 : 2", "expected data.amount to be true or false, found the number 150"),
        ("data.name + 1", r#"cannot add the text "Zoë" and the number 1"#),
        ("data.name < 1", "cannot compare"),
        ("now > '01/02/2027'", "ambiguous"),
        ("add_time(now, '1d', 'shop')", r#"the name of a calendar, found the text "shop""#),
        ("data.amount.trim()", "`trim` cannot be applied to the number 150"),
        ("int('x')", "`int` failed"),
        ("data.lines.slice(1, 3)", "expected a slice within a list of 2, found 1 to 3"),
        ("data.?age", "orValue"),
        ("[now, '2027-01-01'].sort()", "cannot sort"),
        ("{'a': 1, 'a': 2}", "twice"),
    ];
    assert_messages(&cases, |source| Fixture::loan().eval(source).expect_err(source).to_string());
}

#[test]
fn a_template_folds_its_literals_and_evaluates_the_rest() {
    let fixed = Template::map(vec![("a".into(), Template::list(vec![Template::Literal(json!(1))]))]);
    assert_eq!(fixed.literal(), Some(&json!({"a": [1]})));
    let amount = Template::Expr(compile("data.amount").unwrap());
    let mixed = Template::map(vec![("b".into(), Template::list(vec![fixed, amount]))]);
    assert!(mixed.literal().is_none() && mixed.reads(Var::Data) && !mixed.reads(Var::Now));
    assert_eq!(*mixed.eval(&Fixture::loan()).unwrap(), json!({"b": [{"a": [1]}, 150]}));
}
