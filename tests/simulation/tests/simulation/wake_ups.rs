//! Wake-ups, and waiting on other cases.

use crate::support::*;

#[test]
fn mail_that_arrives_between_load_and_commit_keeps_its_record_due() {
    on(FLEET, async |world| {
        world.create(vec![parent("p", "Task", &[500, 1500])]).await;
        let reads_mail =
            commit_that(Phase::Before, |commit| commit.writes.iter().any(|w| w.id == "p" && w.consumed > 0));
        let turn = world.trap(Fault::Block, reads_mail);
        turn.sprung().await;
        // With no scheduler to dispatch it, the wake-up is still a due time when the blocked commit clears that.
        world.living(Role::Scheduler)[0].kill();
        sleep(seconds(2)).await;
        world.command("ana", "p.2", attach("runs the timer")).await.unwrap();
        assert_eq!(world.reached("mail between load and commit"), 1);
        drop(turn);
        sleep(millis(100)).await;

        world.start(Role::Scheduler);
        resolves(world, "p", seconds(1)).await;
    });
}

#[test]
fn an_unlock_between_seeing_the_lock_and_parking_wakes_the_job() {
    on(FLEET, async |world| {
        world.create(vec![parent("p", "Tied", &[500])]).await;
        world.command("ana", "p", Verb::Lock).await.unwrap();
        let parking = world.trap(Fault::Block, commit_of(Phase::Before, "p.1"));
        parking.sprung().await;
        let park = async {
            within(seconds(1), "the unlock to wait", async || world.reached("contended") > 0).await;
            drop(parking);
        };
        tokio::join!(world.command("ana", "p", Verb::Unlock { force: false, holder: None }), park).0.unwrap();

        assert_eq!(world.reached("parked behind a lock"), 1);
        resolves(world, "p", seconds(1)).await;
    });
}

#[test]
fn a_locked_parent_does_not_hold_up_a_child_that_waits_for_its_sibling() {
    on(FLEET, async |world| {
        let child = |case_type: &str| NewCase {
            parent: Some("gate".into()),
            ..new_case(case_type, None, json!({"wait": "500ms"}))
        };
        let ids = world.create(vec![gate(), child("Watched"), child("Sibling")]).await;
        world.command("ana", "gate", Verb::Lock).await.unwrap();

        resolves(world, &ids[2], seconds(2)).await;
        let parent = case(world, "gate").await;
        assert_eq!((parent.lock.is_some(), parent.children.open), (true, 2));
        open_gate(world).await;
    });
}

#[test]
fn contention_spends_no_attempt_and_breaks_nothing() {
    on(FLEET, async |world| {
        world.create(vec![parent("p", "Tied", &[500, 500, 700])]).await;
        let _slow = world.trap(Fault::Delay(seconds(30)), commit_of(Phase::Before, "p!once"));
        world.command("ana", "p", attach("slowly")).await.unwrap();

        assert!(world.reached("contended") > 10);
        resolves(world, "p", seconds(1)).await;
    });
}
