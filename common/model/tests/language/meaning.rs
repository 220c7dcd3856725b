//! What correct applications compile to.

use std::time::Duration;

use casework_model::{App, FlowName, Form, Limits, Shape, Then, WaitOn, compile};
use serde_json::json;

use crate::{EVERYTHING, app, files, with_steps};

fn shape<'a>(app: &'a App, path: &str, position: usize) -> &'a Shape {
    &app.flow(app.flow_by_path(path).expect(path)).steps[position].shape
}

#[test]
fn flows_are_in_order_of_path() {
    let paths: Vec<_> = app(EVERYTHING).flows.into_iter().map(|flow| flow.path).collect();
    let expected = [
        "case_types/Claim/Assess/1",
        "case_types/Claim/Blocked/0",
        "case_types/Claim/Decide/0",
        "case_types/Claim/Decide/0/split_join-1/1",
        "case_types/Claim/Decide/0/split_join-1/1/split_for_each-1/each",
        "case_types/Claim/Intake/0",
        "case_types/Claim/~action/hold",
        "case_types/Claim/~on_resolve",
        "case_types/Report/Write/0",
        "flows/documents",
        "flows/note",
        "slas/review/deadline",
        "slas/review/goal",
        "slas/review/passed_deadline",
    ];
    assert_eq!(paths, expected);
}

#[test]
fn references_lead_to_their_flows() {
    let app = app(EVERYTHING);
    let path = |name: &FlowName| match name {
        FlowName::Fixed(flow) => app.flow(*flow).path.as_str(),
        FlowName::Computed(_) => "computed",
    };
    let Shape::SplitJoin(split) = shape(&app, "case_types/Claim/Decide/0", 0) else { panic!("not a split") };
    assert_eq!(path(&split.branches[0].flow), "flows/documents");
    assert_eq!(path(&split.branches[1].flow), "case_types/Claim/Decide/0/split_join-1/1");
    assert_eq!(path(&app.case_types["Claim"].stages[0].flows[0].flow), "case_types/Claim/Intake/0");
    assert_eq!(app.flow(app.named_flows["note"]).path, "flows/note");
    assert_eq!(app.slas["review"].goal.as_ref().unwrap().1.steps, app.flow_by_path("slas/review/goal"));
}

#[test]
fn slashes_in_names_cannot_make_two_paths_the_same() {
    let app = app("case_types: {A/B: {stages: {name: C, steps: []}}, A: {stages: {name: B/C, steps: []}}}");
    assert_ne!(app.flows[0].path, app.flows[1].path);
}

#[test]
fn a_bare_type_gets_the_defaults() {
    let app = app("case_types: {Home loan: {stages: [Work]}}");
    let loan = &app.case_types["Home loan"];
    assert_eq!((loan.prefix.as_str(), app.loop_limit), ("Home-loan", 500));
    assert_eq!(loan.urgency.literal().unwrap(), 10);
    assert_eq!(loan.lock_timeout.literal().unwrap(), "30m");
    assert_eq!((loan.primary, loan.stage("Dependencies")), (1, Some(loan.dependency_stage)));
    assert!(matches!((&loan.stages[0].then, &loan.stages[1].then), (Then::Next, Then::Wait)));
    assert_eq!(app.unpinned.queues.keys().collect::<Vec<_>>(), ["flow-dependencies", "sla", "standard"]);
}

#[test]
fn a_type_with_its_own_dependency_stage_gets_no_other() {
    let app = app(EVERYTHING);
    let claim = &app.case_types["Claim"];
    assert_eq!((claim.stages.len(), claim.dependency_stage), (4, 3));
}

#[test]
fn the_longest_delay_is_never_by_default_below_the_first() {
    assert_eq!(app(EVERYTHING).unpinned.queues["slow"].max_delay, Duration::from_hours(2));
}

#[test]
fn a_call_in_an_escalation_does_not_wait() {
    assert!(matches!(shape(&app(EVERYTHING), "slas/review/goal", 0), Shape::Call(call) if !call.wait));
}

#[test]
fn only_the_types_that_a_wait_can_see_are_watched() {
    let watched = |app: App| app.case_types.values().map(|case_type| case_type.watched).collect::<Vec<_>>();
    assert_eq!(watched(app(EVERYTHING)), [false, true]);
    assert_eq!(watched(app(&with_steps("{wait: {cases: =data.kind}}"))), [true]);
}

#[test]
fn what_is_wanted_as_text_stays_as_written() {
    let app =
        app(&with_steps("{create_case: {type: T, key: 007, data: {n: 007}}}, {assignment: {fields: {name: 1.50}}}"));
    let Shape::CreateCase(create) = shape(&app, "case_types/T/Work/0", 0) else { panic!("not a creation") };
    assert_eq!(create.key.as_ref().unwrap().literal(), Some(&json!("007")));
    assert_eq!(create.data.as_ref().unwrap().literal(), Some(&json!({"n": 7})));
    let Shape::Assignment(task) = shape(&app, "case_types/T/Work/0", 1) else { panic!("not an assignment") };
    assert!(matches!(&task.form, Form::Fields(fields) if fields[0].name == "1.50"));
}

#[test]
fn shorthands_fill_in_the_rest() {
    let app = app(&with_steps("{assignment: }, {wait: {cases: T}}, {resolve: {}}, {status: Open}"));
    let steps = &app.flows[0].steps;
    assert_eq!(
        steps.iter().map(|step| &step.id).collect::<Vec<_>>(),
        ["assignment-1", "wait-2", "resolve-3", "step-4"]
    );
    assert!(matches!(&steps[0].shape, Shape::Assignment(task) if task.actions.fixed_names().unwrap() == ["submit"]));
    let Shape::Wait(wait) = &steps[1].shape else { panic!("not a wait") };
    assert!(matches!(&wait.on, WaitOn::Cases(cases) if cases.types.literal() == Some(&json!(["T"]))));
    assert!(
        matches!(&steps[2].shape, Shape::Resolve(how) if how.status.literal() == Some(&json!("Resolved-Completed")))
    );
}

#[test]
fn names_may_be_worked_out_at_run_time() {
    let keys = ["status", "call", "subflow", "create_case", "goto", "raise_ticket", "change_stage", "resolve", "end"];
    let app = app(&with_steps(&keys.map(|key| format!("{{{key}: =data.name}}")).join(", ")));
    assert!(matches!(&app.flows[0].steps[2].shape, Shape::Subflow(run) if matches!(run.flow, FlowName::Computed(_))));
}

#[test]
fn scenarios_and_other_files_are_not_definitions() {
    let files = files(&[
        ("a.json", "{\n\t\"flows\": {\"f\": [{\"status\": \"\\ud83d\\ude00\"}]}\n}"),
        ("empty.yaml", "# nothing yet\n"),
        ("notes.md", "{{{"),
        ("tests/happy.yaml", "scenario: happy\nsteps: []"),
    ]);
    assert_eq!(compile(&files, &Limits::default()).unwrap().flows.len(), 1);
}

#[test]
fn holiday_files_are_found_beside_the_calendar_or_at_the_root() {
    let holiday = |day| format!("BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART;VALUE=DATE:{day}\nEND:VEVENT\nEND:VCALENDAR\n");
    let files = files(&[
        ("uk/hours.yaml", "calendars: {c: {hours: {mon-fri: 09:00-17:00}, holiday_files: [./near.ics, root.ics]}}"),
        ("uk/near.ics", &holiday(20270104)),
        ("root.ics", &holiday(20270105)),
    ]);
    let app = compile(&files, &Limits::default()).unwrap();
    let opening = app.unpinned.calendars["c"].opening("2027-01-04T00:00:00Z".parse().unwrap());
    assert_eq!(opening, "2027-01-06T09:00:00Z".parse());
}
