//! The routes, each with the role that it needs. The router and the OpenAPI document are both made from this table.

mod app;
mod broken;
mod bulk;
mod calls;
mod case_filter;
mod cases;
mod clock;
mod events;
mod export;
mod fleet;
mod operations;
mod people;
mod reply;
mod reports;
mod signals;
mod verbs;
mod work;

use std::sync::Arc;

use casework_runtime::Node;
use utoipa_axum::router::UtoipaMethodRouter;
use utoipa_axum::routes;

use crate::access::Role;
use crate::body::Load;

pub(crate) struct Route {
    pub role: Role,
    pub load: Load,
    pub handler: UtoipaMethodRouter<Arc<Node>>,
}

pub(crate) fn all() -> Vec<Route> {
    macro_rules! table {
        ($($role:ident, $load:ident: $($handler:path),+;)+) => {
            vec![$($(Route { role: Role::$role, load: Load::$load, handler: routes!($handler) }),+),+]
        };
    }
    table! {
        Viewer, Case:
            app::show_app, app::list_versions, app::list_types, app::list_settings,
            cases::list_cases, cases::show_case, cases::show_case_named_batch, cases::show_case_named_migrate,
            cases::show_case_named_bulk, cases::show_history, cases::why, cases::diagram, cases::census,
            cases::export_cases, cases::export_history, export::event_log, signals::list_signals,
            work::list_assignments, work::list_workbaskets, work::list_slas, work::list_locks, work::show_options,
            reports::report_stages, reports::report_tasks, reports::report_slas, reports::report_volume,
            broken::list_broken, broken::summarize_broken,
            operations::list_operations, operations::show_operation, operations::list_operation_items,
            fleet::whoami, fleet::list_queues, fleet::show_fleet, fleet::list_samples, fleet::list_audit,
            people::list_people, people::show_person,
            clock::show_clock;
        Viewer, Wait: events::list_events;
        Operator, Case:
            cases::create_case, work::claim_next,
            verbs::perform, verbs::continue_wait, verbs::act, verbs::note,
            verbs::signal, verbs::attach, verbs::lock, verbs::unlock;
        Operator, Batch: cases::create_batch;
        Operator, Signals: signals::send_signals;
        Worker, Wait: calls::take_calls;
        Worker, Results: calls::finish_calls, calls::extend_calls;
        Admin, App: app::deploy;
        Admin, Case:
            app::set_setting,
            verbs::reassign, verbs::update, verbs::set_status, verbs::change_stage, verbs::reopen, verbs::resolve,
            verbs::raise_ticket, verbs::dependencies, verbs::reschedule, verbs::purge, verbs::redact,
            broken::retry_broken, broken::skip_broken,
            bulk::bulk, operations::migrate, operations::recalculate, operations::retain, operations::cancel_operation,
            fleet::pause_queue, fleet::resume_queue, fleet::set_rate,
            people::set_person, people::remove_person, people::change_people,
            clock::move_clock;
    }
}
