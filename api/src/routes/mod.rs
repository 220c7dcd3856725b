//! The routes, each with the role that it needs, and its [`Cover`] unless that follows from its path or it is for admins.
//! The router and the OpenAPI document are both made from this table.

mod app;
mod broken;
mod bulk;
mod calls;
mod case_filter;
mod cases;
mod clock;
mod events;
mod export;
mod files;
mod fleet;
mod operations;
mod people;
mod reply;
mod reports;
mod signals;
mod verbs;
mod work;

use utoipa_axum::router::UtoipaMethodRouter;
use utoipa_axum::routes;

use crate::access::Role;
use crate::body::Load;
use crate::cover::Cover;

pub(crate) struct Route {
    pub role: Role,
    pub load: Load,
    pub cover: Option<Cover>,
    pub handler: UtoipaMethodRouter,
}

pub(crate) fn all() -> Vec<Route> {
    macro_rules! table {
        ($($role:ident, $load:ident $(, $cover:ident)?: $($handler:path),+;)+) => {{
            let mut all = Vec::new();
            $(
                let cover = [$(Cover::$cover)?].first().copied();
                all.extend([$(Route { role: Role::$role, load: Load::$load, cover, handler: routes!($handler) }),+]);
            )+
            all
        }};
    }
    table! {
        Viewer, Case, NoCases:
            app::show_app, app::list_types, app::list_settings, fleet::whoami, clock::show_clock,
            people::list_people, people::show_person;
        Viewer, Case, Scoped:
            app::list_versions, cases::list_cases, cases::census, cases::export_cases, export::event_log,
            cases::show_case_named_batch, cases::show_case_named_migrate, cases::show_case_named_bulk,
            work::list_assignments, work::list_workbaskets, work::list_slas, work::list_locks,
            reports::report_stages, reports::report_tasks, reports::report_slas, reports::report_volume,
            broken::list_broken, broken::summarize_broken, fleet::list_audit;
        Viewer, Case:
            cases::show_case, cases::show_history, cases::why, cases::diagram, cases::export_history, work::show_options,
            signals::list_signals,
            operations::list_operations, operations::show_operation, operations::list_operation_items,
            fleet::list_queues, fleet::show_fleet, fleet::list_samples, files::download_file;
        Viewer, Wait, Scoped: events::list_events;
        Operator, Case, Scoped: cases::create_case, work::claim_next;
        Operator, Verb:
            verbs::perform, verbs::continue_wait, verbs::act, verbs::note, verbs::release,
            verbs::signal, verbs::attach, verbs::lock, verbs::unlock;
        Operator, File: files::upload_file;
        Operator, Batch, Scoped: cases::create_batch;
        Operator, Signals, Scoped: signals::send_signals;
        // A worker's token is trusted with all the calls of its actions, whichever case has made them.
        Worker, Wait, NoCases: calls::take_calls;
        Worker, Results, NoCases: calls::finish_calls, calls::extend_calls;
        Admin, App: app::deploy;
        Admin, Rehearsal: app::rehearse;
        Admin, Verb:
            verbs::reassign, verbs::update, verbs::set_status, verbs::change_stage, verbs::reopen, verbs::resolve,
            verbs::raise_ticket, verbs::reschedule;
        Admin, Case:
            app::set_setting, files::delete_file, verbs::dependencies, verbs::purge, verbs::redact,
            broken::retry_broken, broken::skip_broken,
            bulk::bulk, operations::migrate, operations::recalculate, operations::retain, operations::cancel_operation,
            fleet::pause_queue, fleet::resume_queue, fleet::set_rate,
            people::set_person, people::remove_person, people::change_people,
            clock::move_clock;
    }
}
