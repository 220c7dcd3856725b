//! Each kind of mistake gets one error, which says what is wrong.

use casework_model::{Limits, compile};

use crate::{build, errors, files, with_steps};

macro_rules! refused {
    ($wrap:expr; $($name:ident: $text:expr => $expected:expr,)*) => {$(
        #[test]
        fn $name() {
            let found = errors(&$wrap($text));
            assert!(found.contains($expected) && found.lines().count() == 1, "{found}");
        }
    )*};
}

refused! { with_steps;
    an_unknown_key: "{asignment: {}}" => "3:2: unknown key `asignment` in a step (did you mean `assignment`?)",
    a_key_like_no_other: "{end: {colour: red}}" => "expected `status` or `result`",
    a_missing_key: "{create_case: {data: {}}}" => "expected `type` in `create_case`",
    a_mistyped_required_key: "{create_case: {tpye: T}}" => "did you mean `type`?",
    a_step_that_is_not_a_map: "pay" => "expected a step, which is a map, found `pay`",
    two_shapes: "{call: pay, end: Done}" => "found `call` and `end`",
    a_repeated_step_id: "{id: a}, {id: a}" => "3:15: the step id `a` is defined twice: here and at app.yaml:3:6",
    an_id_that_a_default_has: "{end: Done}, {id: end-1}" => "`end-1` is defined twice",
    an_unknown_flow: "{subflow: nowhere}" => "unknown flow `nowhere`",
    an_unknown_action: "{call: pya}" => "unknown action `pya` (did you mean `pay`?)",
    an_unknown_type: "{wait: {cases: {type: [T, Other]}}}" => "unknown case type `Other`",
    an_unknown_sla: "{assignment: {sla: quick}}" => "unknown SLA `quick`",
    an_unknown_sla_in_a_list: "{assignment: {sla: [=data.sla, quick]}}" => "unknown SLA `quick`",
    an_unknown_calendar: "{wait: {timer: 1d, calendar: office}}" => "unknown calendar `office`",
    an_unknown_calendar_in_an_expression: r#"{wait: {until: "=add_time(now, '1d', 'office')"}}"# => "3:39: unknown calendar",
    an_unknown_setting: "{when: =settings.debug}" => "3:18: unknown setting `debug`",
    an_unknown_stage: "{change_stage: Wrok}" => "unknown stage `Wrok` (did you mean `Work`?)",
    an_unknown_goto: "{id: start}, {goto: strat}" => "(did you mean `start`?)",
    an_unknown_error_handler: "{call: {action: pay, on_error: fix}}" => "unknown step id `fix`",
    an_error_handler_for_a_call_that_does_not_wait: "{id: a, call: {action: pay, wait: false, on_error: a}}" => "a call that waits",
    an_unknown_undo: "{call: {action: pay, undo: pya}}" => "unknown action `pya`",
    an_undo_of_an_undo: "{call: {action: pay, undo: {action: pay, undo: pay}}}" => "unknown key `undo` in an `undo`",
    a_condition_as_compensate: "{compensate: =data.gone}" => "expected `true`, with any condition in `when`",
    branches_in_the_undo_of_a_background_call:
        "{split_join: {branches: []}}, {call: {action: pay, wait: false, undo: {action: pay, input: =branches}}}" => "no `branches` here",
    a_bad_duration: "{wait: {timer: 5 parsecs}}" => "5 parsecs",
    a_number_as_a_duration: "{wait: {timer: 5}}" => "duration",
    a_bad_time: "{wait: {until: 2027-02-30}}" => "2027-02-30",
    a_time_without_its_equals: "{wait: {until: data.due}}" => "(did you mean `=data.due`?)",
    a_resolved_status_without_resolving: "{status: Resolved-Done}" => "only `resolve` resolves",
    resolving_with_an_open_status: "{resolve: Rejected}" => "(did you mean `Resolved-Rejected`?)",
    a_yaml_1_1_boolean: "{call: {action: pay, wait: no}}" => "expected `true` or `false`, found `no`",
    a_path_with_a_foreign_root: "{set: {case.status: x}}" => "data",
    an_expression_as_a_path: "{split_for_each: {over: =data.lines, steps: []}}" => "(did you mean `data.lines`?)",
    an_unknown_variable: "{when: =1 + dta.n > 2}" => "app.yaml:3:13:",
    an_unknown_function: "{when: =sise(data.x) > 2}" => "(did you mean `size`?)",
    a_condition_without_its_equals: "{when: data.n > 2}" => "(did you mean `=data.n > 2`?)",
    item_outside_a_page: "{when: =true && item.ok}" => "3:17: there is no `item` here",
    a_write_to_item_outside_a_page: "{set: {item.n: 1}}" => "there is no `item` here",
    sla_outside_an_escalation: "{when: =sla.repeat > 1}" => "there is no `sla` here",
    branches_without_a_split: "{when: =size(branches) > 1}" => "there is no `branches` here",
    error_without_a_handler: "{call: pay}, {when: =error.status > 1}" => "there is no `error` here",
    an_action_that_no_step_gives: "{assignment: {actions: [approve]}}, {when: =action == 'aprove'}" => "(did you mean `approve`?)",
    a_test_for_a_local_action: "{assignment: {local_actions: [note]}}, {when: =action == 'note'}" => "expected `submit`",
    a_test_for_continue_where_nobody_may: "{wait: {timer: 1d}}, {when: =action == 'continue'}" => "expected `timer`",
    a_loop_with_no_test: "{loop: {steps: [{call: pay}]}}" => "expected `while` or `until` in a loop",
    a_loop_with_both_tests: "{loop: {while: true, until: true, steps: []}}" => "either `while` or `until`",
    a_loop_with_no_steps: "{loop: {while: true}}" => "expected `steps` in a loop",
    an_id_in_a_loop_and_outside: "{id: a}, {loop: {while: true, steps: [{id: a}]}}" => "`a` is defined twice",
    an_action_that_no_step_of_a_loop_gives: "{loop: {until: =action == 'done', steps: [{assignment: {}}]}}" => "expected `submit`",
    a_dependency_in_a_loop: "{loop: {while: true, steps: [{depend_on: [other]}]}}" => "never runs",
    a_block_with_no_key: "{exclusive: {steps: [{call: pay}]}}" => "expected `key` in `exclusive`",
    a_block_with_a_blank_key: "{exclusive: {key: ' ', steps: [{call: pay}]}}" => "expected a key, found blank text",
    a_block_inside_one_with_its_key:
        "{id: a, exclusive: {key: k, steps: [{exclusive: {key: 1, steps: [{exclusive: {key: k, steps: [{call: pay}]}}]}}]}}"
            => "expected a key that the flow does not hold already in the block `a`, found `k`",
    a_block_with_no_steps: "{exclusive: {key: k}}" => "expected `steps` in `exclusive`",
    an_id_in_a_block_and_outside: "{id: a}, {exclusive: {key: k, steps: [{id: a}]}}" => "`a` is defined twice",
    reassign_in_a_flow: "{reassign: {operator: ana}}" => "only in an SLA's `do`",
    advance_in_a_flow: "{advance: submit}" => "only in an SLA's `do`",
    return_in_a_primary_stage: "{change_stage: return}" => "in a primary stage",
    exit_when_without_iterate: "{split_for_each: {over: data.x, steps: [], exit_when: true}}" => "`join: iterate`",
    iterate_in_a_split_join: "{split_join: {branches: [], join: iterate}}" => "only in `split_for_each`",
    a_count_of_zero: "{split_join: {branches: [], join: {count: 0}}}" => "above zero",
    a_branch_with_nothing_to_run: "{split_join: {branches: [{key: a}]}}" => "expected `flow` or `steps` in a branch",
    a_wait_for_nothing: "{wait: {workbasket: w}}" => "expected `timer`, `until`, `children`, `cases`, `signal` or `condition`",
    a_condition_on_the_time: "{wait: {condition: =now > data.due}}" => "3:21: expected no `now` in `condition`",
    an_awaited_condition_without_its_equals: "{wait: {condition: data.paid}}" => "(did you mean `=data.paid`?)",
    a_condition_with_a_timer: "{wait: {condition: =data.paid, timer: 1d}}" => "`do: [{advance: timeout}]`",
    a_condition_with_a_signal: "{wait: {signal: go, condition: =data.paid}}" => "either `signal` or `condition`",
    a_test_for_what_no_condition_gives: "{wait: {condition: =data.paid}}, {when: =action == 'timer'}" => "expected `condition`",
    a_key_without_a_signal: "{wait: {timer: 1d, key: x}}" => "`signal`",
    a_blank_key: "{wait: {signal: go, key: ' '}}" => "expected a key",
    a_list_as_a_key: "{wait: {signal: go, key: [1]}}" => "found a list",
    a_wait_for_two_things: "{wait: {timer: 1d, signal: go}}" => "either `timer` or `signal`",
    a_mistyped_choice: "{wait: {cases: {type: T, scope: parnet}}}" => "(did you mean `parent`?)",
    two_routes: "{assignment: {workbasket: w, operator: ana}}" => "either `workbasket` or `operator`",
    no_actions: "{assignment: {actions: []}}" => "expected an action, found none",
    an_action_that_is_also_local: "{assignment: {actions: a, local_actions: a}}" => "the action `a` is defined twice",
    a_repeated_field: "{assignment: {fields: [a, a]}}" => "the field `a` is defined twice",
    a_choice_of_the_wrong_type: "{assignment: {fields: {name: n, type: number, choices: x}}}" => "expected a number",
    an_expression_where_none_can_be: "{ticket: =data.ticket}" => "expected a fixed value",
    a_key_that_breaks_an_id: "{create_case: {type: T, key: a.b}}" => "as part of an id",
    a_control_character_in_a_name: r#"{status: "a\tb"}"# => "control characters",
    a_step_after_depend_on: "{depend_on: A}, {call: pay}, {call: pay}" => "3:17: expected nothing in this stage after the `depend_on` at app.yaml:3:1",
    a_second_depend_on: "{depend_on: A, when: =data.a}, {depend_on: B}" => "found a step, which never runs",
    a_ticket_after_depend_on: "{depend_on: A}, {ticket: DependencyFailed, end: }" => "never runs",
    a_step_after_a_branch_that_depends: "{split_join: {branches: {steps: {depend_on: A}}}}, {call: pay}" => "3:52: expected nothing",
    depend_on_for_one_element_at_a_time: "{split_for_each: {over: data.x, join: iterate, steps: {depend_on: =item}}}" => "the whole list",
    event_outside_a_holiday_file: "{when: =event.date > ''}" => "there is no `event` here",
    an_expression_split_at_a_comma: "{when: =data.x.exists(n, n > 1), end: Done}" => "quote the whole expression",
    an_expression_split_in_a_set: "{set: {data.a: =add_time(now, '1d')}}" => "quote the whole expression",
    an_expression_with_brackets_in_a_flow_map: "{when: =data.x[0] > 1}" => "quote the whole expression",
}

fn with_action(action: &str) -> String {
    format!("case_types: {{T: {{stages: [Work], case_actions: {{undo: {action}}}}}, Other: {{stages: [Elsewhere]}}}}")
}

refused! { with_action;
    a_case_action_without_steps: "{when: true}" => "expected `steps` in a case action",
    a_case_action_that_reads_its_form_too_early: "{when: =params.ok, steps: []}" => "there is no `params` here",
    a_case_action_that_enters_another_types_stage: "{steps: {change_stage: Elsewhere}}" => "unknown stage `Elsewhere`",
    choices_that_read_what_is_not_there: "{fields: {name: a, choices: =item.all}, steps: []}" => "there is no `item` here",
}

refused! { |access| format!("case_types: {{T: {{access: {access}, stages: A}}}}");
    an_access_with_no_value: "~" => "expected `teams` or `create` in `access`, found nothing",
    teams_with_no_value: "{teams: ~}" => "expected teams, or `[]` for none, in `teams`, found nothing",
    a_mistyped_teams: "{team: north}" => "did you mean `teams`?",
    too_many_teams: "{teams: [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q]}" => "at most 16 teams, found 17",
    teams_by_the_actor: "{teams: =actor}" => "there is no `actor` here",
    creators_by_an_expression: "{create: =data.team}" => "expected a fixed value here",
}

refused! { str::to_owned;
    a_document_that_is_not_a_map: "- a" => "expected an application, which is a map, found a list",
    a_step_after_a_subflow_that_depends: "flows: {a: {subflow: b}, b: {depend_on: X}}\ncase_types: {T: {stages: {name: A, steps: [{subflow: a}, {status: S}]}}}" => "2:58: expected nothing in this stage after the `depend_on` at app.yaml:1:29",
    a_flow_after_one_that_depends: "case_types: {T: {stages: {name: A, flows: [{steps: {depend_on: X}}, {steps: []}]}}}" => "found a flow, which never runs",
    a_step_after_depend_on_in_a_flow_that_nothing_names: "flows: {a: [{depend_on: X}, {status: S}]}" => "never runs",
    a_type_without_stages: "case_types: {T: {stages: []}}" => "expected a stage, found none",
    a_repeated_stage: "case_types: {T: {stages: [A], alternate_stages: [A]}}" => "the stage `A` is defined twice",
    steps_beside_flows: "case_types: {T: {stages: {name: A, steps: [], flows: []}}}" => "either `steps` or `flows`",
    next_in_an_alternate_stage: "case_types: {T: {stages: A, alternate_stages: {name: B, steps: {change_stage: next}}}}" => "in an alternate stage",
    a_primary_dependency_stage: "case_types: {T: {stages: A, dependency_stage: A}}" => "alternate stages",
    a_prefix_that_breaks_an_id: "case_types: {T: {stages: A, prefix: a/b}}" => "as part of an id",
    an_urgency_out_of_range: "case_types: {T: {stages: A, urgency: 101}}" => "from 0 to 100",
    an_invalid_schema: "case_types: {T: {stages: A, schema: {type: text}}}" => "invalid JSON Schema: schema.type",
    a_schema_that_refers_elsewhere: "case_types: {T: {stages: A, schema: {$ref: 'urn:example:other'}}}" => "invalid JSON Schema",
    action_outside_a_flow: "case_types: {T: {stages: A, result: =action}}" => "there is no `action` here",
    a_goal_after_the_deadline: "slas: {s: {goal: 2d, deadline: 4h}}" => "no later than the deadline (`4h`), found `2d`",
    a_goal_at_a_later_time: "slas: {s: {goal: {at: 2027-02-02}, deadline: {at: 2027-02-01}}}" => "no later than",
    a_goal_later_in_business_time: "calendars: {c: {hours: {mon-fri: 09:00-17:00}}}\nslas: {s: {calendar: c, goal: 20h, deadline: 2d}}" => "no later than",
    weeks_with_a_calendar: "calendars: {c: {hours: {mon: 09:00-17:00}}}\nslas: {s: {calendar: c, goal: 1w}}" => "app.yaml:2:31:",
    a_pause_on_the_time: "slas: {s: {deadline: 1h, pause_when: =now < data.until}}" => "expected no `now` in `pause_when`",
    a_pause_without_its_equals: "slas: {s: {deadline: 1h, pause_when: data.held}}" => "(did you mean `=data.held`?)",
    an_sla_given_twice: "slas: {s: {deadline: 1h}}\nflows: {f: {assignment: {sla: [s, s]}}}" => "SLA `s`",
    too_many_slas: "slas: {a, b, c, d, e, f, g, h, i, j, k}\nflows: {f: {assignment: {sla: [a, b, c, d, e, f, g, h, i, j, k]}}}" => "at most 10 SLAs, found 11",
    a_test_for_what_no_sla_gives: "slas: {a, b: {goal: {after: 1h, do: {advance: late}}}}\nflows: {f: [{assignment: {sla: [a, b]}}, {when: =action == 'x'}]}" => "expected `late` or `submit`",
    repeats_without_a_deadline: "slas: {s: {passed_deadline: 1h}}" => "only with `deadline`",
    repeats_without_a_pause: "slas: {s: {deadline: 1h, passed_deadline: {every: 0s}}}" => "longer than zero",
    a_wait_in_an_escalation: "slas: {s: {goal: {after: 1h, do: {wait: {timer: 1h}}}}}" => "does not wait",
    a_subflow_that_waits_in_an_escalation: "flows: {a: {subflow: b}, b: {assignment: }}\nslas: {s: {goal: {after: 1h, do: {subflow: a}}}}" => "never waits",
    an_unknown_zone: "time_zone: Europe/Londn" => "(did you mean `Europe/London`?)",
    bad_hours: "calendars: {c: {hours: {mon: 17:00-09:00}}}" => "app.yaml:1:30:",
    a_bad_weekday: "calendars: {c: {hours: {funday: 09:00-17:00}}}" => "funday",
    a_missing_holiday_file: "calendars: {c: {hours: {mon: 09:00-17:00}, holiday_files: uk.ics}}" => "a file of the application",
    an_unknown_queue: "actions: {a: {queue: standrad}}" => "(did you mean `standard`?)",
    a_bad_queue_name: "queues: {a b: {}}" => "only letters, digits",
    a_bad_url: "actions: {a: {url: example.test/pay}}" => "`http://` or `https://`",
    an_expression_as_a_url: "actions: {a: {url: =data.url}}" => "expected a fixed value",
    a_mail_server_and_a_url: "actions: {a: {url: 'http://a.test', smtp: 'smtp://a.test', from: a@a.test}}" => "either `url` or `smtp`",
    a_mail_server_of_another_scheme: "actions: {a: {smtp: 'http://a.test', from: a@a.test}}" => "`smtp://` or `smtps://`",
    a_mail_server_and_no_sender: "actions: {a: {smtp: {env: SMTP_URL}}}" => "only with `from`",
    an_email_with_no_text: "{actions: {a: {smtp: {env: S}, from: a@a.test}}, flows: {f: [{call: {action: a, input: {to: b, subject: c}}}]}}" => "to have `text`",
    an_email_with_an_unknown_field: "{actions: {a: {smtp: {env: S}, from: a@a.test}}, flows: {f: [{call: {action: a, input: {to: b, subject: c, text: d, bcc: e}}}]}}" => "found `bcc`",
    a_bad_header: "actions: {a: {url: 'http://example.test', headers: {a b: c}}}" => "the name of an HTTP header",
    a_header_of_two_lines: r#"actions: {a: {url: 'http://example.test', headers: {a: "b\nc"}}}"# => "on one line",
    a_bad_rate: "queues: {q: {rate: fast}}" => "`100/s`",
    a_shrinking_delay: "queues: {q: {delay_factor: 0.5}}" => "at least 1",
    a_bad_cron: "case_types: {T: {stages: A}}\nschedules: {s: {cron: nightly, create_case: T}}" => "app.yaml:2:23:",
    a_person_in_a_schedule: "case_types: {T: {stages: A}}\nschedules: {s: {cron: 0 1 * * *, create_case: {type: T, data: =person('a')}}}" => "no `person`",
    a_workbaskets_teams_with_no_value: "workbaskets: {w: {teams: ~}}" => "or `[]` for none",
    an_expression_for_a_workbaskets_teams: "case_types: {T: {stages: A}}\nworkbaskets: {w: {teams: =data.teams}}" => "a fixed value",
    data_in_a_schedule: "case_types: {T: {stages: A}}\nschedules: {s: {cron: 0 1 * * *, create_case: {type: T, data: =data}}}" => "no `data`",
    an_expression_in_a_setting: "settings: {a: [=now]}" => "expected a fixed value",
    a_name_twice_in_a_file: "flows:\n  a: []\n  a: []" => "3:3: `a` is defined twice: here and at app.yaml:2:3",
    an_expression_cut_by_a_comment: "flows:\n  a:\n    - when: =data.tag == 'no #1'" => "quote the whole expression",
    an_expression_with_a_colon: "flows:\n  a:\n    - when: =data.a ? true : false" => "quote the whole expression",
    an_expression_that_became_a_key: "flows:\n  a:\n    - set:\n        data.x:\n          - =data.a ? 1 : 2" => "quote the whole",
    a_condition_that_became_a_tag: "flows:\n  a:\n    - when: !data.done" => "found the YAML tag `!data.done`",
    an_error_on_a_later_line_of_an_expression: "flows:\n  a:\n    - when: '=data.a == ''x'' &&\n        dta.b'" => "app.yaml:4:9:",
    a_mistake_that_aliases_repeat: "flows: {a: &steps [{goto: x}], b: *steps}" => "unknown step id `x`",
}

#[test]
fn all_errors_come_at_once_in_order() {
    let found = build("queues: {q: {rate: x}}\nflows: {f: [{goto: y}]}\ntime_zone: z").unwrap_err();
    assert_eq!(found.iter().map(|error| error.line).collect::<Vec<_>>(), [1, 2, 3]);
}

#[test]
fn a_name_in_two_files_is_reported_with_both_places() {
    let found = compile(&files(&[("a.yaml", "flows: {f: []}"), ("b.yml", "\nflows: {f: []}")]), &Limits::default());
    assert_eq!(found.unwrap_err().to_string(), "b.yml:2:9: the flow `f` is defined twice: here and at a.yaml:1:9");
}

#[test]
fn files_may_not_disagree_on_the_zone() {
    let both = |zone| compile(&files(&[("a.yaml", "time_zone: UTC"), ("b.yaml", zone)]), &Limits::default());
    assert!(both("time_zone: UTC").is_ok());
    assert!(both("time_zone: Asia/Tokyo").unwrap_err().to_string().contains("defined twice"));
}

#[test]
fn names_that_an_unreadable_file_may_define_are_not_reported() {
    let found =
        compile(&files(&[("a.yaml", "flows: {f: {subflow: g}}"), ("b.yaml", "flows: {g: [")]), &Limits::default());
    assert!(found.unwrap_err().iter().all(|error| error.file == "b.yaml"));
}

#[test]
fn errors_do_not_repeat_a_url() {
    assert!(!errors("actions: {a: {url: 'ftp://ana:hunter2@example.test'}}").contains("hunter2"));
}

#[test]
fn an_error_is_rendered_under_its_line() {
    let text = "\u{feff}flows:\r\n  é: [{gotoo: x}]\r\n";
    let rendered = build(text).unwrap_err().render(&files(&[("app.yaml", text)]), false);
    assert!(rendered.contains("--> app.yaml:2:8"), "{rendered}");
    assert!(rendered.contains("2 |   é: [{gotoo: x}]\n  |        ^^^^^ did you mean `goto`?"), "{rendered}");
}

#[test]
fn an_sla_that_acts_on_a_task_is_refused_where_there_is_none() {
    let in_a_branch = "{split_join: {branches: [{steps: [{advance: late}]}]}}";
    for (step, key) in [("{reassign: {workbasket: w}}", "reassign"), (in_a_branch, "advance")] {
        for case_type in [
            "{sla: s, stages: [{name: A}]}",
            "{stages: [{name: A, sla: s}]}",
            "{stages: [{name: A, sla: [=data.sla, s]}]}",
            "{stages: [{name: A, flows: [{sla: s, steps: []}]}]}",
        ] {
            let found =
                errors(&format!("slas: {{s: {{goal: {{after: 1h, do: [{step}]}}}}}}\ncase_types: {{T: {case_type}}}"));
            let advice = format!("attach it to the assignment or wait that it should {key}");
            assert!(found.starts_with("app.yaml:2:") && found.ends_with(&advice), "{found}");
        }
    }
}

#[test]
fn a_pause_is_refused_where_its_owner_lacks_a_variable_that_it_reads() {
    for (condition, case_type, lack) in [
        ("item.held", "{sla: s, stages: [{name: A}]}", "no `item`"),
        ("params.held", "{stages: [{name: A, sla: [=data.sla, s]}]}", "no `params`"),
        ("action == 'ask' && key > 0", "{stages: [{name: A, flows: [{sla: s, steps: []}]}]}", "no `key`"),
    ] {
        let found =
            errors(&format!("slas: {{s: {{goal: 1h, pause_when: ={condition}}}}}\ncase_types: {{T: {case_type}}}"));
        assert!(
            found.starts_with("app.yaml:2:") && found.contains("`pause_when` of `s`") && found.contains(lack),
            "{found}"
        );
    }
}

#[test]
fn a_timer_beside_a_signal_is_shown_how_to_time_out() {
    assert!(errors(&with_steps("{wait: {signal: reply, timer: 3d}}")).contains("`do: [{advance: timeout}]`"));
}

#[test]
fn a_no_break_space_after_a_key_is_named() {
    for text in ["time_zone:\u{a0}UTC\nloop_limit: 5\n", "loop_limit: 5\ntime_zone:\u{a0}UTC\nflows: {}\n"] {
        assert!(errors(text).contains("has a no-break space"), "{}", errors(text));
    }
}

#[test]
fn nesting_cannot_be_raised_past_what_can_be_read_back() {
    assert_eq!(Limits::default().set("nesting", 120), Ok(()));
    assert!(Limits::default().set("nesting", 121).unwrap_err().contains("at most 120"));
}

#[test]
fn steps_that_outlive_an_unmet_dependency_may_follow_it() {
    let steps = "[{depend_on: X}, {status: Linked}]";
    for case_type in [
        "{stages: {name: A, steps: [{subflow: {flow: f, spin_off: true}}, {status: S}]}}",
        "{stages: {name: A, steps: [{subflow: {flow: f, in_case: =case.parent}}, {status: S}]}}",
        "{stages: A, alternate_stages: {name: Dependencies, flows: [f, f]}}",
    ] {
        crate::app(&format!("flows: {{f: {steps}}}\ncase_types: {{T: {case_type}}}"));
    }
    crate::app(&with_steps("{call: {action: pay, on_error: fix}}, {depend_on: X}, {end: }, {id: fix, call: pay}"));
}

fn on_resolve(steps: &str) -> String {
    format!(
        "flows: {{ask: [{{assignment: {{}}}}]}}\ncase_types: {{T: {{stages: [{{name: S}}], on_resolve: [{steps}]}}}}"
    )
}

refused! { on_resolve;
    a_wait_on_resolve: "{wait: {timer: 1h}}" => "a step that does not wait in `on_resolve`",
    a_flow_that_waits_on_resolve: "{subflow: ask}" => "never waits, or a spin-off, in `on_resolve`",
    a_block_on_resolve: "{exclusive: {key: k, steps: [{end: }]}}" => "does not wait in `on_resolve`, found `exclusive`",
    a_resolve_on_resolve: "{resolve: Resolved-Again}" => "no `resolve` in `on_resolve`",
    a_status_on_resolve: "{status: Open}" => "no `status` in `on_resolve`",
    a_stage_change_in_a_branch_on_resolve: "{split_join: {branches: [{steps: [{change_stage: S}]}]}}" => "no `change_stage`",
    a_dependency_on_resolve: "{depend_on: other}" => "no `depend_on` in `on_resolve`",
    advance_on_resolve: "{advance: submit}" => "only in an SLA's `do`",
}
