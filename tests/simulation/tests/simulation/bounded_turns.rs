//! Big work goes in pieces, and a bad record holds up no other.

use casework_store::{Dumped, Read, Store};

use crate::support::*;

#[test]
fn a_wide_fan_out_that_is_killed_half_way_creates_each_child_once() {
    on(FLEET, async |world| {
        let crash = world.trap(Fault::Crash, commit_of(Phase::After, "p.1"));
        let api = world.living(Role::Api)[0].service();
        tokio::spawn(async move {
            commands::create(&api.writer, &operator("client"), parent("p", "Task", &[1000; 2100])).await
        });
        crash.sprung().await;

        assert_eq!(case(world, "p").await.children.total, 2100);
        assert!(queries::case(&world.service.reader, "p.2100").await.is_err());
        resolves(world, "p", seconds(15)).await;
    });
}

#[test]
fn a_record_that_kills_workers_travels_alone_then_breaks_and_is_freed_by_a_retry() {
    on(FLEET, async |world| {
        world.create(vec![parent("p", "Task", &[500, 500, 500])]).await;
        for is_alone in [false, true, true] {
            let poisoned = commit_that(Phase::Before, move |commit| {
                changes(commit, "p.2") && (commit.writes.len() == 1) == is_alone
            });
            world.trap(Fault::Crash, poisoned).sprung().await;
            world.start(Role::Worker);
        }
        within(seconds(15), "a broken item", async || world.reached("set aside") == 1).await;
        sleep(seconds(60)).await;
        assert_eq!(case(world, "p").await.children.open, 1);

        let started = commands::retry(&world.service.reader, &operator("ops"), &Default::default(), Default::default())
            .await
            .unwrap();
        assert_eq!(started.matched, 1);
        resolves(world, "p", seconds(1)).await;
    });
}

#[test]
fn a_damaged_record_is_set_aside_and_the_rest_of_its_batch_commits() {
    on(FLEET, async |world| {
        world.create(vec![parent("p", "Task", &[500, 500])]).await;
        let mut homes = Vec::new();
        for partition in world.service.storage.partitions() {
            let head = world.store.read(partition, &[Read::Head("p.1".into())]).await.unwrap().remove(0);
            homes.extend(head.map(|head| (partition, head)));
        }
        let (partition, sound) = homes.remove(0);
        let overwrite =
            async |value| world.store.load(partition, &[Dumped::Head { id: "p.1".into(), value }]).await.unwrap();
        overwrite("garbage".into()).await;

        resolves(world, "p.2", seconds(1)).await;
        assert_eq!(world.reached("set aside"), 1);
        overwrite(sound).await;
        commands::retry(&world.service.reader, &operator("ops"), &Default::default(), Default::default())
            .await
            .unwrap();
        resolves(world, "p", seconds(1)).await;
    });
}

#[test]
fn a_hung_batch_is_not_renewed_for_ever() {
    on(FLEET, async |world| {
        world.create(vec![task("t", 100)]).await;
        let hang = world.trap(Fault::Block, commit_of(Phase::Before, "t"));
        hang.sprung().await;

        sleep(seconds(100)).await;
        assert_eq!(world.reached("lease expired"), 0);
        resolves(world, "t", seconds(40)).await;
    });
}
