//! What requests cost the store: alone, and when they come together. Each step of the store is one command to Redis.

use std::sync::{Arc, OnceLock};

use casework_simulation::Trap;
use casework_store::{Commit, Store, Token};
use futures::future::join_all;
use parking_lot::Mutex;

use crate::support::*;

const TOGETHER: usize = 24;

#[derive(Default)]
struct Count {
    steps: usize,
    /// Steps that are under way at the same time count as one.
    round_trips: usize,
    under_way: usize,
}

/// The steps and the round trips that some work takes.
async fn count<T>(world: &World, work: impl Future<Output = T>) -> (usize, usize) {
    let count = Arc::new(Mutex::new(Count::default()));
    let seen = count.clone();
    let _watching = world.trap(Fault::Fail, move |point| {
        let count = &mut *seen.lock();
        if point.phase == Phase::Before {
            count.round_trips += usize::from(count.under_way == 0);
            (count.steps, count.under_way) = (count.steps + 1, count.under_way + 1);
        } else {
            count.under_way -= 1;
        }
        false
    });
    Box::pin(work).await;
    let count = count.lock();
    (count.steps, count.round_trips)
}

/// Makes the next step that matches slow, so that any which is sent beside it overlaps it.
fn slow(world: &World, step: fn(Step) -> bool) -> Trap {
    world.trap(Fault::Delay(millis(50)), move |point| point.phase == Phase::Before && step(point.step))
}

#[test]
fn a_read_takes_one_round_trip_and_a_numbered_creation_or_a_verb_with_a_key_two() {
    on(&[], async |world| {
        let (api, ana) = (world.start(Role::Api).service(), operator("ana"));
        let case = new_case("Task", None, json!({"wait": "5000ms", "text": "x".repeat(4000)}));
        let create = async || commands::create(&api.writer, &ana, case.clone()).await.unwrap();
        // The second of these takes spare numbers.
        for _ in 0..2 {
            create().await;
            sleep(millis(200)).await;
        }
        // This store has a memory limit, so a creation would otherwise ask how full it is.
        api.storage.health().await.unwrap();
        assert_eq!(count(world, create()).await, (2, 2));
        assert_eq!(count(world, async { queries::case(&api.reader, "Task-3").await.unwrap() }).await, (1, 1));
        let verb = async |caller| commands::apply(&api.writer, &caller, "Task-3", None, Verb::Lock).await.unwrap();
        assert_eq!(count(world, verb(ana.clone())).await, (2, 2));

        let keyed = async {
            let _slow = [
                slow(world, |step| matches!(step, Step::Lease(_))),
                slow(world, |step| matches!(step, Step::Commit(_))),
            ];
            verb(ana.clone().with_key(b"k").with_fingerprint(1)).await
        };
        assert_eq!(count(world, keyed).await.1, 2);
        let unlock = Verb::Unlock { force: false, holder: None };
        commands::apply(&api.writer, &ana, "Task-3", None, unlock).await.unwrap();
    });
}

#[test]
fn spare_numbers_that_are_given_back_leave_no_gap() {
    on(&[], async |world| {
        let first = world.start(Role::Api);
        for _ in 0..3 {
            world.create(vec![NewCase { id: None, ..task("", 100) }]).await;
        }
        first.service().writer.give_back_numbers().await;
        first.kill();
        world.start(Role::Api);
        assert_eq!(world.create(vec![NewCase { id: None, ..task("", 100) }]).await, ["Task-4"]);
    });
}

#[test]
fn a_verb_is_carried_out_if_only_the_record_of_its_key_was_committed() {
    on(&[Role::Api], async |world| {
        world.create(vec![task("t", 5000)]).await;
        let _lost = world.trap(Fault::Fail, commit_of(Phase::Before, "t"));
        world.command("ana", "t", attach("once")).await.unwrap();

        assert_eq!((world.reached("request repeated"), case(world, "t").await.attachments.len()), (1, 1));
    });
}

async fn many_tasks(world: &World) -> Vec<String> {
    world.create((0..TOGETHER).map(|number| task(&format!("t{number}"), 30_000)).collect()).await
}

async fn attach_to_each(world: &World, ids: &[String]) {
    let (api, ana) = (world.living(Role::Api)[0].service(), operator("ana"));
    let verbs = ids.iter().map(|id| Box::pin(commands::apply(&api.writer, &ana, id, None, attach("once"))));
    assert!(join_all(verbs).await.into_iter().all(|case| case.unwrap().attachments.len() == 1));
}

#[test]
fn requests_that_come_together_share_steps() {
    on(&[Role::Api], async |world| {
        let ids = many_tasks(world).await;
        let (steps, _) = count(world, attach_to_each(world, &ids)).await;
        assert!(steps <= TOGETHER, "{steps} steps");
    });
}

#[test]
fn a_case_that_another_has_leased_holds_up_none_that_is_asked_for_with_it() {
    on(&[Role::Api], async |world| {
        let ids = many_tasks(world).await;
        let (other, holding) =
            (world.start(Role::Api).service(), world.trap(Fault::Block, commit_of(Phase::Before, "t9")));
        tokio::spawn(async move { commands::apply(&other.writer, &operator("bo"), "t9", None, attach("first")).await });
        holding.sprung().await;
        let (api, ana) = (world.living(Role::Api)[0].service(), operator("ana"));
        let verb =
            |id| Box::pin(tokio::time::timeout(seconds(1), commands::apply(&api.writer, &ana, id, None, attach("a"))));
        let outcomes = join_all(ids.iter().map(String::as_str).map(verb)).await;

        let held = ids.iter().zip(outcomes).filter(|(_, outcome)| !matches!(outcome, Ok(Ok(_))));
        assert_eq!(Vec::from_iter(held.map(|(id, _)| id)), ["t9"]);
        assert_ne!(world.reached("leases shared a step"), 0);
    });
}

#[test]
fn a_lease_that_is_lost_fails_no_commit_that_shares_a_step_with_it() {
    on(&[Role::Api], async |world| {
        let (ids, lost) = (many_tasks(world).await, Arc::new(OnceLock::new()));
        let seen = lost.clone();
        let is_joint = move |it: &Commit| it.leases.len() > 1 && seen.set((it.partition, it.leases[0])).is_ok();
        let joint = world.trap(Fault::Block, commit_that(Phase::Before, is_joint));
        let end_one_lease = async {
            joint.sprung().await;
            sleep(millis(100)).await;
            let (partition, lease) = *lost.get().unwrap();
            world.store.commit(&Commit { leases: vec![lease], ..Commit::new(partition, Token(1)) }).await.unwrap();
            let leased_again = Arc::new(Mutex::new(0));
            let seen = leased_again.clone();
            let watching = world.trap(Fault::Fail, move |point| {
                *seen.lock() += usize::from(point.phase == Phase::Before && matches!(point.step, Step::Lease(_)));
                false
            });
            drop(joint);
            (leased_again, watching)
        };
        let ((), (leased_again, _watching)) = tokio::join!(attach_to_each(world, &ids), end_one_lease);

        assert_eq!(*leased_again.lock(), 1);
    });
}

#[test]
fn large_batches_commit_one_partition_at_a_time_once_a_single_request_has_met_one() {
    on(&[], async |world| {
        let (api, ana) = (world.start(Role::Api).service(), operator("ana"));
        let import = async |name: &str| {
            let cases = (0..201).map(|number| task(&format!("t{name}{number}"), 100)).collect();
            commands::create_batch(&api.writer, &ana, cases, false).await.unwrap();
        };
        // Returns whether the other partitions' commits have gone ahead of one that is stuck.
        let overtakes = async |name: &str, meanwhile: &dyn Fn()| {
            let stuck = world.trap(Fault::Block, commit_of(Phase::Before, "t"));
            let watch = async {
                stuck.sprung().await;
                let other = world.trap(Fault::Delay(millis(1)), commit_of(Phase::After, "t"));
                let has_gone = tokio::time::timeout(seconds(1), other.sprung()).await.is_ok();
                meanwhile();
                drop(stuck);
                has_gone
            };
            tokio::join!(Box::pin(import(name)), watch).1
        };
        api.storage.precedence().note_single_request();
        assert!(overtakes("a", &|| api.storage.precedence().note_single_request()).await);
        assert!(!overtakes("b", &|| {}).await);
    });
}
