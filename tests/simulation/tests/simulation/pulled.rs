//! Workers that pull calls: their leases, their tokens, and the turns of groups.

use std::time::Duration;

use casework_service::calls::{Refused, Reply};
use casework_simulation::workload::{Held, application, filer};

use crate::support::*;

const LONG: Duration = Duration::from_secs(20);

/// Pullers finish whatever the test leaves.
fn pulling(roles: &[Role], test: impl AsyncFnOnce(&World)) {
    on(roles, async |world| {
        Box::pin(test(world)).await;
        world.start_pullers();
    });
}

/// Each case is written `id:group:priority`.
async fn create(world: &World, action: &str, cases: &str) {
    for case in cases.split(' ') {
        let [id, group, priority] = case.split(':').collect::<Vec<_>>()[..] else { panic!("found {case}") };
        world.create(vec![filer(Some(id), action, group, priority.parse().unwrap())]).await;
    }
}

async fn one(world: &World, action: &str, lease: Duration) -> Held {
    world.pull(&[action], 1, seconds(15), lease).await.pop().expect("a call")
}

async fn none(world: &World, actions: &[&str], wait: Duration) {
    let cases: Vec<_> = world.pull(actions, 9, wait, LONG).await.into_iter().map(|held| held.call.case).collect();
    assert_eq!(cases, [""; 0]);
}

async fn deploy(world: &World, edition: u64) {
    commands::deploy(&world.service.config, &operator("ada"), &application(edition)).await.unwrap();
}

#[test]
fn groups_take_turns_at_their_rate_and_each_goes_by_priority_and_then_age() {
    pulling(FLEET, async |world| {
        create(world, "roam", "a1:a:0 a2:a:0 a3:a:9 b1:b:0 b2:b:0").await;
        for _ in 0..5 {
            let held = one(world, "roam", LONG).await;
            assert_eq!(world.hand_in(&held, held.success()).await, None);
        }
        let (times, cases): (Vec<_>, Vec<_>) = world.attempts().into_iter().map(|(at, call)| (at, call.case)).unzip();
        assert_eq!(cases, ["a3", "b1", "a1", "b2", "a2"]);
        assert!(times.windows(3).all(|three| three[2] - three[0] > millis(240)), "{times:?}");
    });
}

#[test]
fn a_lease_that_runs_out_spends_an_attempt_and_its_token_is_lost_once_the_call_is_taken_again() {
    pulling(FLEET, async |world| {
        create(world, "score", "c:a:0").await;
        let (first, second) = (one(world, "score", seconds(1)).await, one(world, "score", LONG).await);
        assert_eq!((second.call.attempt, &second.call.idempotency_key), (2, &first.call.idempotency_key));
        assert_eq!(world.extend(&first).await, Some(Refused::Lost));
        assert_eq!(world.hand_in(&first, first.success()).await, Some(Refused::Lost));

        assert_eq!(world.hand_in(&second, second.success()).await, None);
        assert_eq!(world.hand_in_again(&second).await, Some(Refused::Gone));
    });
}

#[test]
fn an_extended_lease_outlives_the_api_that_gave_it() {
    pulling(FLEET, async |world| {
        create(world, "score", "c:a:0").await;
        let held = one(world, "score", seconds(2)).await;
        for _ in 0..5 {
            world.living(Role::Api)[0].kill();
            world.start(Role::Api);
            none(world, &["score"], seconds(1)).await;
            assert_eq!(world.extend(&held).await, None);
        }
        assert_eq!(world.hand_in(&held, held.success()).await, None);
    });
}

#[test]
fn a_late_success_counts_until_the_call_is_taken_again_and_a_late_failure_does_not() {
    pulling(FLEET, async |world| {
        create(world, "score", "c:a:0").await;
        let held = one(world, "score", seconds(1)).await;
        within(seconds(3), "the lease to run out", async || world.reached("lease expired") == 1).await;

        assert_eq!(world.hand_in(&held, Reply::failure("refused", None)).await, Some(Refused::Lost));
        assert_eq!(world.hand_in(&held, held.success()).await, None);
        assert_eq!(one(world, "score", seconds(1)).await.call.input["pulled"], "second");
    });
}

#[test]
fn an_attempt_that_is_taken_while_a_late_success_is_stored_still_counts_against_its_group() {
    pulling(FLEET, async |world| {
        create(world, "score", "c:a:0 next:a:0").await;
        let late = one(world, "score", seconds(1)).await;
        within(seconds(3), "the lease to run out", async || world.reached("lease expired") == 1).await;
        let commit = world.trap(Fault::Block, commit_of(Phase::Before, "c"));
        let take_meanwhile = async {
            commit.sprung().await;
            let held = one(world, "score", LONG).await;
            drop(commit);
            held
        };
        let (answer, needless) = tokio::join!(world.hand_in(&late, late.success()), take_meanwhile);
        assert_eq!((answer, &needless.call.case[..], needless.call.attempt), (None, "c", 2));

        none(world, &["score"], seconds(2)).await;
        assert_eq!(world.hand_in(&needless, needless.success()).await, Some(Refused::Gone));
    });
}

#[test]
fn a_result_whose_api_dies_after_the_commit_counts_once_and_its_repeat_frees_the_group() {
    pulling(&[FLEET, &[Role::Api]].concat(), async |world| {
        create(world, "score", "c:a:0 next:a:0").await;
        let held = one(world, "score", seconds(3600)).await;
        let crash = world.trap(Fault::Crash, commit_of(Phase::After, "c"));
        assert_eq!(world.hand_in(&held, held.success()).await, Some(Refused::Gone));

        crash.sprung().await;
        assert_eq!(one(world, "score", seconds(1)).await.call.case, "next");
    });
}

#[test]
fn a_group_waits_for_a_pulled_call_before_caseworks_own_worker_makes_another_action() {
    pulling(FLEET, async |world| {
        create(world, "score", "c:a:0").await;
        let held = one(world, "score", LONG).await;
        create(world, "file", "same:a:0 other:b:0").await;
        sleep(seconds(5)).await;
        assert!(world.attempts().iter().map(|(_, call)| &call.case).eq(["c", "other"]));

        world.hand_in(&held, held.success()).await;
        within(millis(100), "the group's next call", async || world.attempts().len() == 3).await;
    });
}

#[test]
fn a_worker_that_hangs_up_during_its_take_spends_no_attempt() {
    pulling(FLEET, async |world| {
        create(world, "score", "c:a:0").await;
        let take = world.trap(Fault::Block, take_from(Phase::After, "score"));
        tokio::select! {
            biased;
            () = take.sprung() => drop(take),
            _ = world.pull(&["score"], 1, LONG, LONG) => panic!("expected the take to be held up"),
        }
        assert_eq!(jobs(world, "action.score", |depth| depth.leased).await, 1);
        assert_eq!(one(world, "score", seconds(1)).await.call.attempt, 1);
    });
}

#[test]
fn a_cancelled_call_counts_against_its_group_until_its_worker_has_heard() {
    pulling(FLEET, async |world| {
        world.create(vec![new_case("Lot", Some("lot"), json!({}))]).await;
        let held = one(world, "score", LONG).await;
        world.cancel("lot").await;
        create(world, "score", "next:a:0").await;
        none(world, &["score"], seconds(2)).await;

        assert_eq!(world.extend(&held).await, Some(Refused::Gone));
        assert_eq!(one(world, "score", seconds(1)).await.call.case, "next");
    });
}

#[test]
fn calls_that_wait_run_or_are_delayed_follow_their_action_to_another_queue() {
    pulling(FLEET, async |world| {
        create(world, "roam", "delayed:a:0 running:b:0 abandoned:c:0 waiting:d:0").await;
        let delayed = one(world, "roam", LONG).await;
        world.hand_in(&delayed, Reply::failure("busy", Some(seconds(5)))).await;
        let running = one(world, "roam", LONG).await;
        one(world, "roam", seconds(2)).await;
        deploy(world, 1).await;

        for expected in [("waiting", 1), ("abandoned", 2), ("delayed", 2)] {
            let held = one(world, "roam", LONG).await;
            assert_eq!((&held.call.case[..], held.call.attempt), expected);
            world.hand_in(&held, held.success()).await;
        }
        assert_eq!(world.reached("call moved to its queue"), 2);
        assert_eq!((world.extend(&running).await, world.hand_in(&running, running.success()).await), (None, None));
    });
}

/// A scheduler has put attempts in the backlog of their new queue, and has yet to end them in the old.
fn end_of_a_move(point: &Point) -> bool {
    let is_end = matches!(point.step, Step::Backlog(edit) if !edit.end.is_empty());
    is_end && point.phase == Phase::Before && point.process.role == Role::Scheduler
}

#[test]
fn a_scheduler_that_dies_while_it_moves_a_call_takes_it_from_no_worker() {
    pulling(&[FLEET, &[Role::Scheduler]].concat(), async |world| {
        create(world, "roam", "c:a:0").await;
        let crash = world.trap(Fault::Crash, end_of_a_move);
        deploy(world, 1).await;
        crash.sprung().await;

        let held = one(world, "roam", LONG).await;
        none(world, &["roam"], seconds(15)).await;
        assert_eq!(world.hand_in(&held, held.success()).await, None);
    });
}

#[test]
fn a_call_is_not_lost_when_its_action_moves_back_during_a_move() {
    pulling(&[FLEET, &[Role::Scheduler]].concat(), async |world| {
        create(world, "roam", "c:a:0").await;
        let stall = world.trap(Fault::Block, end_of_a_move);
        deploy(world, 1).await;
        stall.sprung().await;
        deploy(world, 0).await;
        within(seconds(3), "the move back", async || world.reached("call moved to its queue") == 2).await;
        sleep(millis(100)).await;
        drop(stall);

        assert_eq!(one(world, "roam", seconds(1)).await.call.attempt, 1);
    });
}

#[test]
fn a_breaker_closes_after_a_long_outage_although_its_oldest_call_always_fails() {
    pulling(FLEET, async |world| {
        deploy(world, 1).await;
        create(world, "roam", "bad:a:0 good:a:0").await;
        // Probes spend no attempts, so the two calls fail in turn for as long as the outage lasts.
        for _ in 0..600 {
            world.hand_in(&one(world, "roam", LONG).await, Reply::failure("down", Some(Duration::ZERO))).await;
        }
        assert!(world.reached("probe") > 590);
        for _ in 0..2 {
            let held = one(world, "roam", LONG).await;
            let is_bad = held.call.case == "bad";
            world
                .hand_in(&held, if is_bad { Reply::failure("bad", Some(Duration::ZERO)) } else { held.success() })
                .await;
        }
        assert!(case(world, "good").await.data["first"].is_string());
    });
}
