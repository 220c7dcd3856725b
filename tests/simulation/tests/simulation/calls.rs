//! Slots, rates and breakers.

use crate::support::*;

#[test]
fn calls_are_leased_only_into_free_slots_and_one_action_gets_half_of_a_shared_queue() {
    on(FLEET, async |world| {
        world.create(callers("hang", "slow", 10)).await;
        sleep(seconds(1)).await;
        assert_eq!((jobs(world, "action.slow", |depth| depth.leased).await, world.attempts().len()), (2, 2));

        world.create([callers("c", "quick", 1), vec![task("t", 100)]].concat()).await;
        resolves(world, "t", millis(200)).await;
        resolves(world, "c-0", seconds(1)).await;
    });
}

#[test]
fn calls_that_a_busy_worker_has_no_slot_for_are_left_to_another() {
    on(FLEET, async |world| {
        world.create(callers("hang", "slow", 3)).await;
        sleep(seconds(1)).await;
        assert_eq!(jobs(world, "action.slow", |depth| depth.due).await, 1);

        world.start(Role::Worker);
        within(millis(200), "the third call", async || world.attempts().len() == 3).await;
        assert_eq!(world.reached("resent") + world.reached("lease expired"), 0);
    });
}

#[test]
fn a_take_that_a_pause_overtakes_gets_nothing() {
    on(FLEET, async |world| {
        world.create(callers("hang", "slow", 20)).await;
        within(seconds(1), "two calls", async || world.attempts().len() == 2).await;
        let take = world.trap(Fault::Block, take_from(Phase::Before, "slow"));
        take.sprung().await;
        commands::set_paused(&world.service.config, &operator("ada"), "outside", true).await.unwrap();
        drop(take);

        sleep(seconds(60)).await;
        assert_eq!((world.attempts().len(), jobs(world, "action.slow", |depth| depth.leased).await), (2, 0));
        commands::set_paused(&world.service.config, &operator("ada"), "outside", false).await.unwrap();
    });
}

#[test]
fn a_rate_holds_across_schedulers_and_workers() {
    on(&[FLEET, FLEET].concat(), async |world| {
        world.create(callers("c", "fragile", 20)).await;
        within(seconds(5), "twenty calls", async || times(world, "fragile").len() == 20).await;

        assert!(times(world, "fragile").windows(2).all(|pair| pair[1] - pair[0] > 180));
    });
}

#[test]
fn a_new_rate_applies_at_once() {
    on(FLEET, async |world| {
        commands::set_rate(&world.service.config, &operator("ada"), "guarded", Some("1/h".parse().unwrap()))
            .await
            .unwrap();
        world.create(callers("c", "fragile", 2)).await;
        sleep(seconds(5)).await;
        assert_eq!(times(world, "fragile").len(), 1);

        commands::set_rate(&world.service.config, &operator("ada"), "guarded", Some("10/s".parse().unwrap()))
            .await
            .unwrap();
        within(seconds(1), "the second call", async || times(world, "fragile").len() == 2).await;
    });
}

#[test]
fn a_scheduler_that_dies_while_it_counts_a_rate_holds_up_no_timer() {
    on(&[FLEET, &[Role::Scheduler]].concat(), async |world| {
        commands::set_rate(&world.service.config, &operator("ada"), "flow-dependencies", Some("5/s".parse().unwrap()))
            .await
            .unwrap();
        let crash = world.trap(Fault::Crash, commit_of(Phase::Before, "!pace"));
        world.create(vec![parent("p", "Task", &[1, 1, 1]), task("t", 2000)]).await;

        crash.sprung().await;
        assert_eq!(world.living(Role::Scheduler).len(), 1);
        resolves(world, "t", millis(2200)).await;
    });
}

#[test]
fn a_worker_that_dies_while_it_counts_a_rate_holds_up_only_that_queue_and_only_for_a_lease() {
    on(&[FLEET, &[Role::Worker]].concat(), async |world| {
        let crash = world.trap(Fault::Crash, commit_of(Phase::Before, "!pace"));
        world.create(callers("c", "fragile", 3)).await;
        crash.sprung().await;

        world.create(callers("other", "quick", 1)).await;
        resolves(world, "other-0", seconds(1)).await;
        resolves(world, "c-0", seconds(10)).await;
    });
}

#[test]
fn an_open_breaker_lets_out_only_probes_and_spends_no_attempts() {
    on(FLEET, async |world| {
        world.create(callers("fail", "fragile", 10)).await;
        sleep(seconds(50)).await;

        let times = times(world, "fragile");
        assert!(times.len() > 40 && times[5..].windows(2).all(|pair| pair[1] - pair[0] > 950));
        // Each call has had a probe by now, under the number of its next attempt.
        let spent: u32 = world.attempts().iter().rev().take(10).map(|(_, call)| call.attempt - 1).sum();
        assert!((3..=5).contains(&spent), "{spent}");
        resolves(world, "fail-9", seconds(15)).await;
    });
}

#[test]
fn a_call_keeps_its_key_through_a_dead_worker_failures_and_a_bulk_retry() {
    on(&[FLEET, &[Role::Worker]].concat(), async |world| {
        world.create(callers("fail", "quick", 1)).await;
        let _crash = world.trap(Fault::Crash, commit_of(Phase::Before, "fail-0!call"));
        sleep(seconds(60)).await;
        commands::retry(&world.service.reader, &operator("ops"), &Default::default(), Default::default())
            .await
            .unwrap();
        resolves(world, "fail-0", seconds(2)).await;

        let first: Vec<_> = world.attempts().into_iter().map(|(_, call)| call).take(4).collect();
        assert!(first.iter().map(|call| call.attempt).eq([1, 1, 2, 1]));
        assert!(first.iter().all(|call| call.idempotency_key == first[0].idempotency_key));
    });
}

/// When each attempt of an action began, in milliseconds.
fn times(world: &World, action: &str) -> Vec<u128> {
    world.attempts().iter().filter(|(_, call)| call.action == action).map(|(at, _)| at.as_millis()).collect()
}
