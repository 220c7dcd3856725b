//! Commits whose sender never learns how they went, and workers that outlive their leases.

use casework_broker::Broker;

use crate::support::*;

#[test]
fn a_verb_whose_commit_is_applied_and_times_out_takes_effect_once() {
    for fault in [Fault::Fail, Fault::Crash] {
        on(&[Role::Api, Role::Api], async |world| {
            world.create(vec![task("t", 5000)]).await;
            let _lost = world.trap(fault, commit_of(Phase::After, "t"));
            world.command("ana", "t", attach("once")).await.unwrap();

            assert_ne!(world.reached("request repeated"), 0);
            assert_eq!(case(world, "t").await.attachments.len(), 1);
        });
    }
}

#[test]
fn a_creation_that_is_repeated_after_a_crash_gets_the_same_generated_id() {
    on(&[Role::Api, Role::Api], async |world| {
        let crash = world.trap(Fault::Crash, commit_of(Phase::After, "Task-"));
        let ids = world.create(vec![NewCase { id: None, ..task("", 100) }]).await;

        crash.sprung().await;
        assert_eq!(ids, ["Task-1"]);
    });
}

#[test]
fn a_commit_that_is_sent_again_sends_its_mail_once() {
    on(FLEET, async |world| {
        world.create(vec![parent("p", "Task", &[100, 900])]).await;
        world.trap(Fault::Repeat, commit_of(Phase::Before, "p.1")).sprung().await;
        sleep(millis(500)).await;

        assert_eq!((case(world, "p").await.children.open, world.reached("commit fenced")), (1, 0));
    });
}

#[test]
fn a_commit_that_arrives_after_its_worker_gave_up_is_fenced() {
    on(FLEET, async |world| {
        world.create(vec![task("t", 100)]).await;
        let _late = world.trap(Fault::Straggle(seconds(3)), commit_of(Phase::Before, "t"));

        resolves(world, "t", seconds(2)).await;
        within(seconds(4), "the late commit to be refused", async || world.reached("commit fenced") == 1).await;
    });
}

#[test]
fn a_worker_that_is_frozen_past_its_lease_cannot_commit() {
    on(FLEET, async |world| {
        world.create(vec![task("t", 100)]).await;
        world.trap(Fault::Freeze(seconds(40)), commit_of(Phase::Before, "t")).sprung().await;
        world.start(Role::Worker);

        resolves(world, "t", seconds(30)).await;
        world.command("ana", "t", attach("would be overwritten")).await.unwrap();
        within(seconds(40), "the stale commit to be refused", async || world.reached("commit fenced") > 0).await;
    });
}

#[test]
fn a_crash_at_any_step_of_a_job_delays_it_by_less_than_fifteen_seconds() {
    let steps: [fn(Step) -> bool; 5] = [
        |step| matches!(step, Step::Dispatch),
        |step| matches!(step, Step::Publish(_)),
        |step| matches!(step, Step::Lease(_)),
        |step| matches!(step, Step::Commit(_)),
        |step| matches!(step, Step::Ack),
    ];
    for (is_step, phase) in steps.into_iter().flat_map(|step| [(step, Phase::Before), (step, Phase::After)]) {
        on(&[FLEET, FLEET].concat(), async |world| {
            world.create(vec![task("t", 500)]).await;
            sleep(millis(400)).await;
            world.trap(Fault::Crash, move |point| point.phase == phase && is_step(point.step)).sprung().await;
            resolves(world, "t", seconds(15)).await;
        });
    }
}

#[test]
fn a_schedule_that_is_fired_again_after_a_crash_does_not_skip_a_later_time() {
    on(FLEET, async |world| {
        sleep(seconds(1)).await;
        // The worker has created the first minute's case, and dies before the schedule records that.
        world.trap(Fault::Crash, commit_of(Phase::Before, "!schedule")).sprung().await;
        assert_eq!(case(world, "Tick-1").await.data["at"], "2027-01-04T09:01:00.000Z");
        sleep(seconds(65)).await;
        world.start(Role::Worker);

        resolves(world, "Tick-2", seconds(20)).await;
        assert_eq!(case(world, "Tick-2").await.data["at"], "2027-01-04T09:02:00.000Z");
    });
}

#[test]
fn a_stopping_worker_leaves_a_job_that_failed_with_the_broker() {
    on(FLEET, async |world| {
        world.create(vec![task("t", 500)]).await;
        let is_workers_lease =
            |point: &Point| point.process.role == Role::Worker && matches!(point.step, Step::Lease(_));
        sleep(millis(400)).await;
        world.trap(Fault::Fail, is_workers_lease).sprung().await;
        world.living(Role::Worker)[0].drain();
        within(seconds(1), "the worker to end", async || world.living(Role::Worker).is_empty()).await;

        assert_eq!(world.broker.inspect("sla").await.unwrap().unwrap().ready, 1);
        world.start(Role::Worker);
        resolves(world, "t", seconds(1)).await;
        assert_eq!(world.reached("resent"), 0);
    });
}
