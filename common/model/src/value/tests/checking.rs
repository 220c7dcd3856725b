use super::{assert_messages, compile};
use crate::Var;
use crate::value::library;

#[test]
fn an_unknown_name_gets_its_place_and_a_suggestion() {
    let cases = [
        ("1 + dta.x", "dta", "data"),
        ("'ééé' +\n  dta.x", "dta", "data"),
        ("data.l.map(line, lnie)", "lnie", "line"),
        ("case.stauts == 'New'", "stauts", "status"),
        ("person(actor).manger", "manger", "manager"),
        ("has(sla.repaet)", "repaet", "repeat"),
        ("error['mesage']", "mesage", "message"),
        ("'é' + addtime(now, '1d')", "addtime", "add_time"),
        ("data.s.startswith('a')", "startswith", "startsWith"),
        ("len(data.s)", "len", "size"),
        ("round(data.n)", "round", "math.round"),
    ];
    for (source, wrong, meant) in cases {
        let error = compile(source).unwrap_err();
        assert_eq!((Some(error.offset), error.suggestion.as_deref()), (source.find(wrong), Some(meant)), "{source}");
    }
}

#[test]
fn a_syntax_error_gets_its_place() {
    assert_eq!(compile("'é' +\n'é' = 1").unwrap_err().offset, "'é' +\n'é' ".len());
    assert_eq!(compile("1 +").unwrap_err().offset, 3);
}

#[test]
fn what_cannot_work_is_refused_when_compiled() {
    let cases = [
        (" ", "found nothing"),
        ("data.a = 1", "write =="),
        ("data.a and data.b", "write &&"),
        ("(1 + 2", "the end of the expression"),
        ("'abc", "not closed"),
        ("action == approve", "unknown variable `approve`"),
        ("[1].map(x, x) + [x]", "unknown variable `x`"),
        ("list", "unknown variable"),
        ("add_time(now)", "expected add_time(time, '3d')"),
        ("add_time(now, '3x')", "expected a duration"),
        ("add_time(now, '1w', 'office')", "business days"),
        ("data.l.filter(x > 1)", "list.filter(x, condition)"),
        ("data.s.split()", "expected 1 or 2 as the number of arguments"),
        ("data.s.matches('(')", "unclosed group"),
        ("has(data)", "has()"),
        ("Loan{a: 1}", "not supported"),
        ("1e1000", "limit of 1000 digits"),
        ("1e-999999999", "limit of 1000 digits"),
        ("0xfffffffffffffffff", "invalid"),
        ("math.round(1, 2, 3)", "math.round(x, places)"),
    ];
    assert_messages(&cases, |source| compile(source).expect_err(source).to_string());
}

#[test]
fn fields_of_data_may_be_reserved_words() {
    assert!(compile("[data.package, data.for, data.type, data.`first-name`]").is_ok());
}

#[test]
fn the_checker_learns_what_an_expression_refers_to() {
    let source = "settings.a + settings['b'] > settings.?c.orValue(1) && (has(settings.d) && settings.d) \
        && add_time(now, '1d', 'office') > now && ('x' == action || action != 'y' || action in ['z', actor]) \
        && ['q'].all(action, action == 'q') && [1].all(item, item > 0)";
    let expr = compile(source).unwrap();
    assert_eq!(expr.settings_read(), ["a", "b"]);
    assert_eq!(expr.calendars_named(), ["office"]);
    assert_eq!(expr.action_literals(), ["x", "y", "z"]);
    assert!(expr.reads(Var::Actor) && !expr.reads(Var::Item));
}

#[test]
fn every_listed_function_is_in_the_library() {
    for name in library::names() {
        assert!((1..=3).any(|count| library::LibraryCall::find(name, count, false).unwrap().is_ok()), "{name}");
    }
}
