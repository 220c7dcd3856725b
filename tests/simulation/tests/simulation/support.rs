//! What the tests share.

use std::time::Duration;

pub use casework_service::NewCase;
use casework_service::engine::Lane;
pub use casework_service::engine::Verb;
use casework_service::engine::view::CaseView;
use casework_service::jobs;
pub use casework_service::{commands, queries};
use casework_simulation::workload::application;
pub use casework_simulation::workload::{new_case, operator};
pub use casework_simulation::{Fault, Phase, Point, Role, Step, World, millis, seconds};
use casework_store::{Change, Commit, Depth, LeaseRequest, Target};
pub use serde_json::json;
pub use tokio::time::sleep;

pub const FLEET: &[Role] = &[Role::Api, Role::Scheduler, Role::Worker];

/// Runs a test on a deployed application, then starts the roles that are missing and runs the checkers.
pub fn on(roles: &[Role], test: impl AsyncFnOnce(&World)) {
    World::run(0, async |world| {
        commands::deploy(&world.service.config, &operator("ada"), &application(0)).await.unwrap();
        roles.iter().for_each(|role| drop(world.start(*role)));
        sleep(millis(100)).await;
        Box::pin(test(world)).await;
        FLEET.iter().filter(|role| world.living(**role).is_empty()).for_each(|role| drop(world.start(*role)));
        world.verify().await;
    });
}

pub fn task(id: &str, wait: u64) -> NewCase {
    new_case("Task", Some(id), json!({"wait": format!("{wait}ms")}))
}

pub fn parent(id: &str, child: &str, waits: &[u64]) -> NewCase {
    let waits: Vec<_> = waits.iter().map(|wait| format!("{wait}ms")).collect();
    new_case("Parent", Some(id), json!({"child": child, "waits": waits}))
}

/// A case that stays open until [`open_gate`].
pub fn gate() -> NewCase {
    new_case("Inbox", Some("gate"), json!({"count": 1}))
}

pub async fn open_gate(world: &World) {
    let signal = Verb::Signal { signal: "next".into(), data: Some(json!({"number": 0})), may_update: true };
    world.command("sender", "gate", signal).await.unwrap();
}

pub fn callers(prefix: &str, action: &str, count: usize) -> Vec<NewCase> {
    (0..count)
        .map(|number| new_case("Caller", Some(&format!("{prefix}-{number}")), json!({"action": action})))
        .collect()
}

pub fn attach(name: &str) -> Verb {
    Verb::Attach { name: name.into(), url: "file".into() }
}

pub fn commit_that(phase: Phase, matches: impl Fn(&Commit) -> bool) -> impl Fn(&Point) -> bool {
    move |point| point.phase == phase && matches!(point.step, Step::Commit(commit) if matches(commit))
}

/// A commit that changes a record whose id starts like this.
pub fn commit_of(phase: Phase, prefix: &'static str) -> impl Fn(&Point) -> bool {
    commit_that(phase, move |commit| changes(commit, prefix))
}

pub fn changes(commit: &Commit, prefix: &str) -> bool {
    commit.writes.iter().any(|write| write.id.starts_with(prefix) && matches!(write.head, Change::Set(_)))
}

pub fn take_from(phase: Phase, action: &'static str) -> impl Fn(&Point) -> bool {
    move |point| point.phase == phase && matches!(point.step, Step::Take(take) if take.lane.ends_with(action))
}

/// A process is about to lease cases, to store the ends of their calls.
pub fn lease_for_reply() -> impl Fn(&Point) -> bool {
    |point| matches!(point.step, Step::Lease(LeaseRequest { target: Target::Free(_), .. }))
}

pub fn publish_to(queue: &'static str) -> impl Fn(&Point) -> bool {
    move |point| matches!(point.step, Step::Publish(messages) if messages.iter().any(|message| message.queue == queue))
}

pub async fn case(world: &World, id: &str) -> CaseView {
    queries::case(&world.service.reader, id).await.unwrap()
}

pub async fn within(limit: Duration, what: &str, is_met: impl AsyncFn() -> bool) {
    let wait = async {
        while !is_met().await {
            sleep(limit / 100).await;
        }
    };
    assert!(tokio::time::timeout(limit, wait).await.is_ok(), "expected {what} within {limit:?}");
}

pub async fn resolves(world: &World, id: &str, limit: Duration) {
    let is_resolved =
        async || queries::case(&world.service.reader, id).await.is_ok_and(|case| case.resolved_at.is_some());
    within(limit, &format!("{id} to resolve"), is_resolved).await;
}

pub async fn jobs(world: &World, lane: &str, count: impl Fn(&Depth) -> u64) -> u64 {
    let depths = jobs::depths(&world.service.config, &world.service.config.snapshot(), &[Lane::named(lane).unwrap()])
        .await
        .unwrap();
    depths.iter().map(|depths| count(&depths.lanes[0])).sum()
}
