//! A stored version loads as written, whatever today's rules and limits say.

use casework_model::{App, Diagnostics, Limits, Shape, compile, load};
use serde_json::json;

use crate::{EVERYTHING, app, files, with_steps};

fn loaded(text: &str, limits: &Limits) -> (App, Diagnostics) {
    load(&files(&[("app.yaml", text)]), limits)
}

#[test]
fn no_limit_changes_a_loaded_application() {
    let tiny = Limits { app_bytes: 1, expression_bytes: 1, branches: 1, id_length: 1, ..Limits::default() };
    let (stored, errors) = loaded(EVERYTHING, &tiny);
    assert!(errors.all_understood() && errors.to_string().contains("`app_bytes`"), "{errors}");
    let parts = |app: App| format!("{:?}", (app.case_types, app.flows, app.slas, app.unpinned.actions));
    assert_eq!(parts(stored), parts(app(EVERYTHING)));
}

#[test]
fn prefixes_and_keys_outlive_a_lower_id_length() {
    let key = "a-key-of-more-than-twenty-five-characters";
    let text = format!(
        "case_types: {{Claim: {{prefix: EXPENSE, stages: {{name: A, steps: {{create_case: {{type: Receipt, key: {key}}}}}}}}}, \
         Receipt: {{stages: A}}}}"
    );
    let limits = Limits { id_length: 25, ..Limits::default() };
    assert_eq!(compile(&files(&[("app.yaml", &text)]), &limits).unwrap_err().len(), 2);

    let (app, errors) = loaded(&text, &limits);
    assert!(errors.len() == 2 && errors.all_understood(), "{errors}");
    assert_eq!([&app.case_types["Claim"].prefix, &app.case_types["Receipt"].prefix], ["EXPENSE", "Receipt"]);
    let Shape::CreateCase(create) = &app.flows[0].steps[0].shape else { panic!("{:?}", app.flows) };
    assert_eq!(create.key.as_ref().unwrap().literal(), Some(&json!(key)));
}

#[test]
fn values_that_break_rules_are_kept_as_written() {
    let long = "n".repeat(101);
    let text = format!(
        "queues: {{q: {{delay_factor: 0.5, max_attempts: 0}}}}\nactions: {{a b: 'ftp://example.test'}}\n\
         case_types: {{T: {{urgency: 101, index: {{{long}: =data.a}}, stages: {{name: {long}, status: Resolved-Early}}}}}}"
    );
    let (app, errors) = loaded(&text, &Limits::default());
    assert!(errors.len() == 8 && errors.all_understood(), "{errors}");
    let (case_type, queue) = (&app.case_types["T"], &app.unpinned.queues["q"]);
    assert_eq!((queue.delay_factor, queue.max_attempts), (0.5, 0));
    assert!(app.unpinned.actions["a b"].url.is_some());
    assert_eq!(case_type.urgency.literal(), Some(&json!(101)));
    assert_eq!([&case_type.index[0].0, &case_type.stages[0].name], [&long, &long]);
    assert_eq!(case_type.stages[0].status.as_ref().unwrap().literal(), Some(&json!("Resolved-Early")));
}

#[test]
fn what_only_a_newer_release_could_mean_is_told_apart() {
    for step in ["{teleport: far}", "{when: =newer(1)}", "{wait: {timer: 2 moons}}", "{resolve: {children: adopt}}"] {
        assert!(!loaded(&with_steps(step), &Limits::default()).1.all_understood(), "{step}");
    }
}

#[test]
fn steps_after_depend_on_still_load() {
    let (app, errors) = loaded(&with_steps("{depend_on: X}, {call: pay}, {raise_ticket: Lost}"), &Limits::default());
    assert!(errors.is_empty(), "{errors}");
    assert_eq!(app.flows[0].steps.len(), 3);
}
