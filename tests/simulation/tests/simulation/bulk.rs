//! A bulk verb through crashes. The checkers know nothing of its attachments, so they are left out.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use casework_service::commands::Bulk;
use casework_service::copy::{self, Copied};
use casework_service::database::Database;
use casework_service::{Options, Service};

use crate::support::*;

const APP: &str = "case_types: {Idle: {stages: [{name: S, then: wait}]}}";
const CASES: u64 = 9;

/// Returns whether the workers made so many commits.
async fn crash_at_commit(world: &World, number: usize, phase: Phase) -> bool {
    let options = Options { database: Some(Database::sqlite(None)), seed: 1, ..Options::default() };
    let (searcher, ada) = (Service::new(world.store.clone(), options), operator("ada"));
    commands::deploy(&searcher.config, &ada, &[("app.yaml".to_owned(), APP.to_owned())].into()).await.unwrap();
    FLEET.iter().chain(&[Role::Worker]).for_each(|role| drop(world.start(*role)));
    let ids = world.create((0..CASES).map(|n| new_case("Idle", Some(&format!("c{n}")), json!({}))).collect()).await;
    while copy::step(&searcher.reader).await.unwrap() != Copied::Idle {}

    let commits = AtomicUsize::new(0);
    let _crash = world.trap(Fault::Crash, move |point| {
        let is_commit =
            point.process.role == Role::Worker && point.phase == phase && matches!(point.step, Step::Commit(_));
        is_commit && commits.fetch_add(1, Relaxed) == number
    });
    let (condition, name, verb) = ("true".into(), "attach".into(), attach("notice"));
    let bulk = Bulk { condition, name, body: Default::default(), verb, rate: None };
    let operation = commands::bulk(&searcher.reader, &ada, bulk, Default::default()).await.unwrap().operation.unwrap();
    let succeeded = async || queries::operation(&world.service.storage, &operation).await.unwrap().succeeded;
    within(seconds(30), "every case to take the verb", async || succeeded().await == CASES).await;
    // The dead worker's letters are sent again once its lease has run out.
    sleep(seconds(15)).await;
    for id in &ids {
        assert_eq!(case(world, id).await.attachments.len(), 1, "{id}, {phase:?} commit {number}");
    }
    assert_eq!(succeeded().await, CASES);
    world.living(Role::Worker).len() == 1
}

#[test]
fn a_bulk_verb_applies_once_to_each_case_whichever_commit_a_worker_dies_at() {
    for phase in [Phase::Before, Phase::After] {
        let crashes =
            |number: &usize| World::run(0, async |world| Box::pin(crash_at_commit(world, *number, phase)).await);
        assert!((0..).take_while(crashes).count() > 5);
    }
}
