//! A cascade against work that is already under way.

use casework_service::commands;

use crate::support::*;

fn order() -> Vec<NewCase> {
    vec![new_case("Order", Some("o"), json!({"wait": "1000ms"}))]
}

#[test]
fn a_turn_that_began_before_a_cascade_cannot_commit_after_it() {
    on(FLEET, async |world| {
        world.create(order()).await;
        sleep(millis(500)).await;
        let timer = world.trap(Fault::Block, commit_of(Phase::Before, "o.part"));
        timer.sprung().await;
        world.cancel("o").await;
        drop(timer);

        resolves(world, "o.part", seconds(1)).await;
        assert!(world.reached("commit fenced") > 0 && world.attempts().is_empty());
    });
}

#[test]
fn a_call_that_is_queued_is_not_made_although_the_cascade_has_not_reached_its_case() {
    on(FLEET, async |world| {
        let pause = async |is_paused, queue| {
            commands::set_paused(&world.service.config, &operator("ada"), queue, is_paused).await.unwrap()
        };
        pause(true, "guarded").await;
        world.create(order()).await;
        within(seconds(2), "two calls", async || jobs(world, "action.fragile", |depth| depth.due).await == 2).await;
        pause(true, "flow-dependencies").await;
        world.cancel("o").await;
        pause(false, "guarded").await;

        within(seconds(2), "both to be leased", async || world.reached("call leased after its cascade") >= 2).await;
        sleep(seconds(5)).await;
        assert!(world.attempts().is_empty());
        pause(false, "flow-dependencies").await;
    });
}
