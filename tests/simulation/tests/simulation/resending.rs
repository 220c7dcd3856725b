//! A job is sent again only on evidence that its message is lost.

use casework_broker::Broker;

use crate::support::*;

const NO_WORKER: &[Role] = &[Role::Api, Role::Scheduler, Role::Scheduler];

async fn messages(world: &World, queue: &str) -> u64 {
    world.broker.inspect(queue).await.unwrap().map_or(0, |state| state.ready)
}

#[test]
fn a_backlog_does_not_grow_while_workers_are_away() {
    on(NO_WORKER, async |world| {
        world.create((0..50).map(|number| task(&format!("t{number}"), 1 + number * 20)).collect()).await;
        world.watch_backlog(sleep(seconds(2))).await;
        let before = messages(world, "sla").await;
        world.watch_backlog(sleep(seconds(300))).await;

        assert_eq!((messages(world, "sla").await, world.reached("resent")), (before, 0));
        assert_eq!(jobs(world, "sla", |depth| depth.sent).await, 50 + 1, "the timers and the schedule");
    });
}

#[test]
fn new_mail_does_not_resend_a_job_that_is_sent() {
    on(NO_WORKER, async |world| {
        world.create(vec![parent("p", "Task", &[1, 1, 1])]).await;
        for child in ["p.1", "p.2", "p.3"] {
            world.command("ana", child, attach("runs the timer")).await.unwrap();
            sleep(seconds(10)).await;
        }
        assert_eq!(
            (case(world, "p.3").await.resolved_at.is_some(), messages(world, "flow-dependencies").await),
            (true, 1)
        );
    });
}

#[test]
fn work_resumes_within_thirty_seconds_of_a_purged_or_deleted_queue() {
    for is_deleted in [false, true] {
        on(NO_WORKER, async |world| {
            world.create(vec![task("t", 1)]).await;
            within(seconds(1), "a message", async || messages(world, "sla").await == 2).await;
            if is_deleted { world.broker.delete("sla").await } else { world.broker.purge("sla").await }.unwrap();
            world.start(Role::Worker);

            resolves(world, "t", seconds(30)).await;
            assert_eq!(world.reached("resent"), 2, "the timer and the schedule");
        });
    }
}

#[test]
fn a_lost_job_is_resent_once_later_ones_are_leased_though_the_queue_never_looks_empty() {
    on(FLEET, async |world| {
        let inquiry = |point: &Point| point.process.role == Role::Scheduler && matches!(point.step, Step::Inquire);
        let _blind: Vec<_> = (0..100).map(|_| world.trap(Fault::Fail, inquiry)).collect();
        let _lost = world.trap(Fault::Lose, publish_to("sla"));
        world.create(vec![task("lost", 1), task("later", 20_000)]).await;

        sleep(seconds(9)).await;
        assert_eq!(world.reached("resent"), 0);
        resolves(world, "lost", seconds(20)).await;
    });
}

#[test]
fn a_queue_that_refuses_messages_holds_up_no_other() {
    on(FLEET, async |world| {
        let refusals: Vec<_> = (0..100).map(|_| world.trap(Fault::Fail, publish_to("flow-dependencies"))).collect();
        world.create(vec![parent("p", "Task", &[1]), task("t", 2000)]).await;

        refusals[1].sprung().await;
        resolves(world, "t", millis(2200)).await;
        assert_eq!(case(world, "p").await.resolved_at, None);
    });
}

#[test]
fn a_worker_keeps_its_message_through_an_outage_of_the_store() {
    on(FLEET, async |world| {
        world.create(vec![task("t", 100)]).await;
        let _outage: Vec<_> =
            (0..2).map(|_| world.trap(Fault::Fail, |point| matches!(point.step, Step::Lease(_)))).collect();

        resolves(world, "t", seconds(4)).await;
        assert_eq!((world.reached("fail before lease"), world.reached("resent")), (2, 0));
    });
}
