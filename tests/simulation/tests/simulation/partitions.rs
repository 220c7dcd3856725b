//! What takes more than one commit.

use casework_service::engine::{CaseId, Requirement};
use casework_simulation::workload::application;

use crate::support::*;

fn after(needed: &str, case: NewCase) -> NewCase {
    NewCase { depends_on: json!([needed]).into(), ..case }
}

#[test]
fn the_outbox_of_a_worker_that_dies_is_forwarded_by_another() {
    let delivery = || commit_that(Phase::After, |commit| commit.leases.is_empty());
    for is_delivered in [false, true] {
        on(&[FLEET, &[Role::Worker]].concat(), async |world| {
            world.create(vec![task("first", 1000)]).await;
            world.create((0..6).map(|number| after("first", task(&format!("t{number}"), 1))).collect()).await;
            let _crash = match is_delivered {
                false => world.trap(Fault::Crash, commit_of(Phase::After, "!outbox")),
                true => world.trap(Fault::Crash, delivery()),
            };
            for number in 0..6 {
                resolves(world, &format!("t{number}"), seconds(15)).await;
            }
            within(seconds(15), "a second forwarding", async || world.reached("outbox finished by a worker") == 1)
                .await;
        });
    }
}

#[test]
fn a_batch_that_is_killed_half_way_is_rolled_forward() {
    on(FLEET, async |world| {
        world.create(vec![gate()]).await;
        let generated = || NewCase { id: None, ..task("", 1) };
        let mut cases = vec![NewCase { parent: Some("gate".into()), ..generated() }, generated(), generated()];
        cases.extend((0..6).map(|number| after(&format!("t{}", number + 1), task(&format!("t{number}"), 1))));
        cases.push(task("t6", 1));
        world.enter(&mut cases);
        let crash = world.trap(Fault::Crash, commit_of(Phase::After, "t"));
        let api = world.living(Role::Api)[0].service();
        tokio::spawn(async move { commands::create_batch(&api.writer, &operator("client"), cases, false).await });
        crash.sprung().await;
        let count = async || {
            queries::cases(&world.service.reader, &Default::default(), &Default::default()).await.unwrap().total
        };
        assert!((2..11).contains(&count().await));

        // The number that the plan has for its child goes to another meanwhile.
        world.living(Role::Scheduler)[0].kill();
        world.start(Role::Api);
        world.create(vec![NewCase { parent: Some("gate".into()), ..generated() }]).await;
        world.start(Role::Scheduler);
        resolves(world, "t0", seconds(15)).await;
        assert_eq!(case(world, "gate").await.children.total, 2);
        open_gate(world).await;
    });
}

#[test]
fn a_first_step_may_depend_on_any_case_that_is_created_with_its_own() {
    on(FLEET, async |world| {
        let linked = (0..6).map(|number| new_case("Linked", Some(&format!("l{number}")), json!({"needs": ["t"]})));
        let pair = new_case("Pair", Some("pair"), json!({"wait": "100ms"}));
        world.create(linked.chain([task("t", 100), pair]).collect()).await;

        resolves(world, "pair", seconds(1)).await;
        assert_eq!(
            queries::broken(&world.service.reader, &Default::default(), &Default::default()).await.unwrap().total,
            0
        );
    });
}

#[test]
fn of_two_racers_that_close_a_cycle_at_least_one_is_refused() {
    on(&[FLEET, &[Role::Api]].concat(), async |world| {
        world.create(vec![gate(), after("gate", task("a", 1)), after("gate", task("b", 1))]).await;
        sleep(millis(100)).await;
        let link = |from, to| {
            let add = vec![Requirement { case: CaseId::parse(to).unwrap(), status: None }];
            world.command("linker", from, Verb::Dependencies { add, remove: Vec::new() })
        };
        // Each has looked for a cycle, and found none, before either commits.
        let blocks = ["a", "b"].map(|id| world.trap(Fault::Block, commit_of(Phase::Before, id)));
        let release = async move {
            blocks[0].sprung().await;
            blocks[1].sprung().await;
            drop(blocks);
        };
        let (one, other, ()) = tokio::join!(link("a", "b"), link("b", "a"), release);

        assert!(one.and(other).unwrap_err().detail.contains("cycle"));
        open_gate(world).await;
    });
}

#[test]
fn a_cycle_through_a_half_created_batch_is_refused() {
    on(&[FLEET, &[Role::Api]].concat(), async |world| {
        world.create(vec![gate(), after("gate", task("old", 1))]).await;
        let links = (0..6).map(|number| after(&format!("t{}", number + 1), task(&format!("t{number}"), 1)));
        let batch = links.chain([after("old", task("t6", 1))]).collect();
        let is_last_only = |commit: &_| changes(commit, "t6") && !changes(commit, "t0");
        let rest = world.trap(Fault::Block, commit_that(Phase::Before, is_last_only));
        let link = async {
            rest.sprung().await;
            sleep(millis(100)).await;
            let add = vec![Requirement { case: CaseId::parse("t0").unwrap(), status: None }];
            let linked = world.command("linker", "old", Verb::Dependencies { add, remove: Vec::new() }).await;
            drop(rest);
            linked
        };
        let (_, linked) = tokio::join!(world.create(batch), link);

        assert!(linked.unwrap_err().detail.contains("t6 -> old"));
        open_gate(world).await;
    });
}

#[test]
fn a_case_on_a_version_that_its_partition_has_not_heard_of_is_not_taken_for_damaged() {
    on(FLEET, async |world| {
        let announcing = world.trap(Fault::Block, |point| matches!(point.step, Step::Announce));
        let deployer = world.start(Role::Api).service();
        tokio::spawn(async move { commands::deploy(&deployer.config, &operator("ada"), &application(1)).await });
        announcing.sprung().await;
        for api in world.living(Role::Api) {
            api.service().config.refresh().await.unwrap();
        }
        world.create(vec![task("t", 50)]).await;

        resolves(world, "t", millis(200)).await;
        assert_eq!((case(world, "t").await.version, world.reached("set aside")), (2, 0));
    });
}
