use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Number, Value, json};

use super::{Fixture, assert_messages, assert_values_in};
use crate::{Decimal, check_json_text, check_storable, double_text, number_text};

fn bill() -> Fixture {
    let data =
        r#"{"ten": 10.0, "price": 19.990, "sim": 89014103211118510721, "paid": [0.70, 0.10], "tiers": {"10": "a"}}"#;
    Fixture::with(data.parse().unwrap())
}

#[track_caller]
fn assert_values(cases: &[(&str, &str)]) {
    assert_values_in(&bill(), cases);
}

#[test]
fn arithmetic_is_exact() {
    assert_values(&[
        ("[0.1 + 0.2, 0.3 - 0.1, 1.1 * 1.1, data.paid.sum(), int(data.price * 100)]", "[0.3,0.2,1.21,0.8,1999]"),
        ("[-7 % 2, 7.5 % 2, -0.75 % 0.2, 7 % -0.3, -data.ten, 2u + 1, 0.5 - 0.5]", "[-1,1.5,-0.15,0.1,-10,3,0]"),
        ("[data.sim + 1, data.sim % 97, 9223372036854775807 + 1]", "[89014103211118510722,21,9223372036854775808]"),
        ("[-9223372036854775808 / -1, -9223372036854775808 % -1]", "[9223372036854775808,0]"),
        (
            "[1e308 * 10, 5e-324 / 2, 1e308 + 1 - 1e308, 1e20 * 1e10]",
            "[1e+309,2.5e-324,1,1000000000000000000000000000000]",
        ),
    ]);
}

#[test]
fn a_quotient_is_true_to_34_places() {
    assert_values(&[
        ("[10 / 4, data.ten / 4, -7 / 2, 6 / 3, 0 / 0.3, int(-7 / 2)]", "[2.5,2.5,-3.5,2,0,-3]"),
        ("-200 / 3", "-66.6666666666666666666666666666666667"),
        ("1 / 3000", "0.0003333333333333333333333333333333333"),
        ("[1 / 3 == 7 / 21, 1 / 1152921504606846976 * 1152921504606846976]", "[true,1]"),
        ("int(9999999999999999999999999999999999999999 / 7)", "1428571428571428571428571428571428571428"),
        ("[int((3e40 - 2) / (1e40 + 1)), int((2 - 3e40) / (1e40 + 1)), math.ceil(3e40 / (1e40 - 1))]", "[2,-2,4]"),
        ("[int((3e40 - 3) / (1e40 - 1)), int(math.sqrt(9e80 - 1)) == 3e40 - 1]", "[3,true]"),
        ("math.ceil(math.sqrt(9e80 + 1)) - 3e40", "1"),
        (
            "[math.sqrt(2), math.sqrt(1.44), math.sqrt(1e-7 * 1e-7), math.sqrt(0)]",
            "[1.4142135623730950488016887242096981,1.2,0.0000001,0]",
        ),
    ]);
}

#[test]
fn interest_can_compound_for_ever() {
    let mut loan = Fixture::with(json!(1000));
    for _ in 0..360 {
        loan.data = loan.eval("data * (1 + 0.05 / 12)").unwrap();
    }
    assert_eq!(loan.data.to_string().len(), 101);
    assert_values_in(&loan, &[("math.round(data, 2)", "4467.74")]);
}

#[test]
fn literals_and_copies_keep_their_digits() {
    let long = format!("0.{}", "7".repeat(300));
    assert_values(&[
        ("[data.ten, data.price, data.sim]", "[10.0,19.990,89014103211118510721]"),
        (
            "['é', -89014103211118510721,\n - 0.12345678901234567890123, .5, -12e400]",
            r#"["é",-89014103211118510721,-0.12345678901234567890123,0.5,-1.2e+401]"#,
        ),
        ("data.sim == 89014103211118510721 && data.sim != 89014103211118510720", "true"),
        (&format!("{long} * 1 / 1 + 0"), &long),
        ("[[data.sim], [data.price]].flatten().reverse().slice(0, 4 / 2)", "[19.990,89014103211118510721]"),
    ]);
}

#[test]
fn rounding_takes_halves_away_from_zero() {
    assert_values(&[
        ("[1.005, -1.005, 2.675, 0.004, 7].map(x, math.round(x, 2))", "[1.01,-1.01,2.68,0,7]"),
        ("[0.5, 2.5, -2.5, 2].map(x, math.round(x))", "[1,3,-3,2]"),
        ("[-2, 1.0, 999999999999, -999999999999].map(places, math.round(1250.55, places))", "[1300,1250.6,1250.55,0]"),
        ("[-1.5, 0.001].map(x, [math.floor(x), math.ceil(x), math.trunc(x)])", "[[-2,-1,-1],[0,1,0]]"),
        ("[math.abs(-0.5), math.abs(2), math.sign(-0.5), math.sign(0.0)]", "[0.5,2,-1,0]"),
    ]);
}

#[test]
fn equal_numbers_are_equal_everywhere() {
    assert_values(&[
        ("data.ten == 10 && data.ten in [10] && [data.price] == [19.99] && type(data.ten) == int", "true"),
        ("9007199254740993 > 9007199254740992.0 && 0.30000000000000000001 > 0.3 && type(0.5) == double", "true"),
        (
            "[data.tiers[data.ten], {10: 'b'}[data.ten], {19.99: 'c'}[data.price], ['d'][data.ten - 10]]",
            r#"["a","b","c","d"]"#,
        ),
        ("[{10: 0, 9: 0, 1.5: 0}.map(k, k), {1: 0, 'a': 0, true: 0}.map(k, k)]", r#"[[1.5,9,10],[1,"a",true]]"#),
        (
            "[data.sim, data.ten, 10, data.sim - 1, -0.5].distinct().sort()",
            "[-0.5,10.0,89014103211118510720,89014103211118510721]",
        ),
        (
            "[math.greatest(data.sim - 1, data.sim), math.least(data.paid), math.least(3, 2.5, 4)]",
            "[89014103211118510721,0.10,2.5]",
        ),
        ("[sets.contains([data.ten], [10]), sets.intersects([data.sim], [data.sim - 1])]", "[true,false]"),
    ]);
}

#[test]
fn numbers_convert_to_text_and_back_whole() {
    assert_values(&[
        ("[string(data.sim), string(data.ten), string(data.price)]", r#"["89014103211118510721","10","19.99"]"#),
        ("[int('89014103211118510721'), int('-007'), int(-2.9), uint(2.9)]", "[89014103211118510721,-7,-2,2]"),
        (
            "[double('0.1234567890123456789'), double('-.5e1'), double(data.sim)]",
            "[0.1234567890123456789,-5,89014103211118510721]",
        ),
        (
            "'%d %s 9%% %.2f %f %.0f'.format([data.sim, [data.price], 1.005, 2, 0.4])",
            r#""89014103211118510721 [19.99] 9% 1.01 2.000000 0""#,
        ),
        ("'%.2e %e %.1e %x %.2f'.format([9995, 0, -0.015, data.ten, 0])", r#""1.00e+04 0.000000e+00 -1.5e-02 a 0.00""#),
        ("[timestamp(1500 / 1000), 'abcdefghijk'.substring(data.ten)]", r#"["1970-01-01T00:00:01.500Z","k"]"#),
    ]);
}

#[test]
fn what_has_no_exact_answer_is_an_error() {
    let cases = [
        ("1.5 / 0", "division by zero"),
        ("1 % 0", "division by zero"),
        ("1e999 * 10", "limit of 1000 digits"),
        ("1e999 + 0.1", "limit of 1000 digits"),
        ("1e-999 / 100", "limit of 1000 digits"),
        ("double('1e999999999')", "limit of 1000 digits"),
        ("double('1e-9223372036854775807')", "limit of 1000 digits"),
        ("double('NaN')", "expected a number"),
        ("double('1_0')", "expected a number"),
        ("int('1.5')", "a whole number"),
        ("uint(-1)", "zero or more"),
        ("math.sqrt(-1)", "negative"),
        ("math.round(1, 0.5)", "a whole number of places"),
        ("math.least(data.paid.filter(x, false))", "an empty list"),
        ("data.paid[1 / 2]", "expected a whole number as an index, found the number 0.5"),
        ("{10: 1, data.ten: 2}", "twice"),
    ];
    assert_messages(&cases, |source| bill().eval(source).expect_err(source).to_string());
}

#[test]
fn a_number_that_is_too_long_cannot_be_stored() {
    let check = |number: &str| check_storable(&format!(r#"{{"a": [{number}]}}"#).parse().unwrap());
    for number in ["1e999", "1E-1000", "-1.7976931348623157e308", &"9".repeat(1000)] {
        assert_eq!(check(number), Ok(()), "{number}");
    }
    for number in ["1e1000", "1E999999999", "1e-99999999999999999999999", &"9".repeat(1001), &"9".repeat(1 << 20)] {
        assert!(check(number).is_err_and(|error| error.contains("1000 digits") && error.len() < 200));
    }
}

#[test]
fn a_key_that_would_be_read_as_a_number_is_refused() {
    assert!(check_storable(&json!([{"$serde_json::private::Number": "1"}])).is_err());
    assert!(check_json_text(br#"{"a": {"\u0024serde_json::private::\u004Eumber" : "1"}}"#).is_err());
    assert!(check_json_text(br#"{"a": "$serde_json::private::Number"}"#).is_ok());
}

fn number() -> impl Strategy<Value = Number> {
    "-?(0|[1-9][0-9]{0,24})(\\.[0-9]{1,20})?(e-?[0-9]{1,2})?".prop_map(|text| text.parse().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn each_operation_undoes_its_opposite(a in number(), b in number()) {
        let laws = "[data.a + data.b - data.b == data.a, double(string(data.a)) == data.a, \
            (data.a < data.b) == (data.a - data.b < 0), math.sqrt(data.a * data.a) == math.abs(data.a), \
            data.b == 0 || data.a * data.b / data.b == data.a]";
        prop_assert_eq!(Fixture::with(json!({"a": a, "b": b})).eval(laws), Ok(Value::from([true; 5])));
    }

    #[test]
    fn every_double_is_a_number(double in prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL) {
        let written = Number::from_f64(double).unwrap();
        let read: Number = number_text(&written).parse().unwrap();
        prop_assert!(Decimal::of(&read).is_some());
        prop_assert_eq!(double_text(&read), Some(written.to_string()));
    }
}
