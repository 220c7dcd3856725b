//! Schedules, and what runs on real time while the cases' clock is a manual one.

use casework_service::calendar::Instant;
use casework_service::commands::ClockMove;
use casework_simulation::workload::application;

use casework_simulation::Trap;
use casework_store::{LeaseRequest, Target};

use crate::support::*;

fn on_a_manual_clock(roles: &[Role], test: impl AsyncFnOnce(&World)) {
    World::run(0, async |world| {
        commands::start_manual_clock(&world.service.config, Instant::from_millis(world.now())).await.unwrap();
        commands::deploy(&world.service.config, &operator("ada"), &application(0)).await.unwrap();
        roles.iter().for_each(|role| drop(world.start(*role)));
        Box::pin(test(world)).await;
        advance(world, "1m").await;
        world.verify().await;
    });
}

async fn advance(world: &World, duration: &str) {
    commands::move_clock(&world.service.config, &ClockMove::Advance(duration.into()), false).await.unwrap();
}

#[test]
fn a_dead_workers_lease_expires_while_the_manual_clock_stands_still() {
    on_a_manual_clock(&[FLEET, &[Role::Worker]].concat(), async |world| {
        world.create(vec![task("t", 1000)]).await;
        let _crash = world.trap(Fault::Crash, commit_of(Phase::Before, "t"));
        advance(world, "5s").await;

        let case = case(world, "t").await;
        assert_eq!((case.resolved_at, world.reached("lease expired")), (Some(case.created_at.plus_millis(1000)), 1));
    });
}

#[test]
fn a_contended_job_comes_back_while_the_manual_clock_stands_still() {
    on_a_manual_clock(FLEET, async |world| {
        world.create(vec![task("t", 1000)]).await;
        let _slow = world.trap(Fault::Delay(seconds(3)), commit_of(Phase::Before, "t!once"));
        let meanwhile = async {
            sleep(seconds(1)).await;
            advance(world, "1s").await;
        };
        tokio::join!(world.command("ana", "t", attach("slowly")), meanwhile).0.unwrap();

        assert!(world.reached("contended") > 0 && case(world, "t").await.resolved_at.is_some());
    });
}

#[test]
fn a_schedule_fires_for_a_time_that_passed_between_two_deploys_while_no_worker_ran() {
    on(&[Role::Scheduler], async |world| {
        sleep(seconds(15)).await;
        commands::deploy(&world.service.config, &operator("ada"), &application(1)).await.unwrap();
        world.start(Role::Worker);
        resolves(world, "Tick-1", seconds(1)).await;
    });
}

#[test]
fn rates_and_probes_go_by_the_manual_clock() {
    on_a_manual_clock(FLEET, async |world| {
        world.create(callers("fail", "fragile", 10)).await;
        sleep(seconds(10)).await;
        let mut counts = vec![world.attempts().len()];
        for step in ["200ms", "200ms", "999ms", "1ms", "2s"] {
            advance(world, step).await;
            counts.push(world.attempts().len());
        }
        assert_eq!(counts, [1, 2, 3, 3, 4, 6]);
        sleep(seconds(60)).await;
    });
}

#[test]
fn a_case_does_not_go_back_in_time_with_a_process_that_has_not_heard_of_a_move() {
    on_a_manual_clock(&[], async |world| {
        let [ahead, behind, mover] = [(); 3].map(|()| world.start(Role::Api).service());
        let (ana, later) = (operator("ana"), Instant::from_millis(world.now() + 5000));
        commands::create(&behind.writer, &ana, task("t", 9000)).await.unwrap();
        let announcing = world.trap(Fault::Block, |point| matches!(point.step, Step::Announce));
        tokio::spawn(async move { commands::start_manual_clock(&mover.config, later).await });
        announcing.sprung().await;
        ahead.config.refresh().await.unwrap();
        commands::apply(&ahead.writer, &ana, "t", None, attach("first")).await.unwrap();
        let case = commands::apply(&behind.writer, &ana, "t", None, attach("second")).await.unwrap();

        assert!(behind.config.snapshot().manual_time() < Some(later));
        assert_eq!(case.attachments[1].attached_at, later);
        world.start(Role::Scheduler);
        world.start(Role::Worker);
    });
}

/// Opens the gate while the lease that `turn` has blocked is on its way back, so that the lease tells an earlier time.
async fn open_gate_during(world: &World, turn: Trap) {
    turn.sprung().await;
    sleep(millis(200)).await;
    open_gate(world).await;
}

fn lease_of(id: &'static str) -> impl Fn(&Point) -> bool {
    move |point| {
        let Step::Lease(LeaseRequest { target: Target::Records(ids), .. }) = point.step else { return false };
        point.phase == Phase::After && ids.iter().any(|leased| leased == id)
    }
}

/// With no worker, `late` can only have got to its work in the turn that was blocked.
async fn assert_started_after_gate(world: &World) {
    let history = queries::history(&world.service.reader, "late", &Default::default()).await.unwrap().items;
    let work = history.iter().find(|entry| entry.details.get("stage").is_some_and(|stage| stage == "Work"));
    let began = work.expect("a turn that saw the gate resolved").at;
    assert!(began >= case(world, "gate").await.resolved_at.unwrap());
}

#[test]
fn a_new_case_does_not_start_before_a_dependency_that_resolved_during_its_creation() {
    on(&[Role::Api], async |world| {
        world.create(vec![gate()]).await;
        let late = NewCase { depends_on: json!(["gate"]).into(), ..task("late", 100) };
        tokio::join!(open_gate_during(world, world.trap(Fault::Block, lease_of("late"))), world.create(vec![late]));
        assert_started_after_gate(world).await;
    });
}

#[test]
fn a_case_does_not_go_on_before_a_dependency_that_resolved_during_its_turn() {
    on(&[Role::Api], async |world| {
        world.create(vec![gate()]).await;
        // The first turn commits the dependency, and the second looks at it.
        let first = world.trap(Fault::Block, commit_of(Phase::After, "late"));
        let race = async {
            first.sprung().await;
            let second = world.trap(Fault::Block, lease_of("late"));
            drop(first);
            open_gate_during(world, second).await;
        };
        tokio::join!(race, world.create(vec![new_case("Linked", Some("late"), json!({"needs": ["gate"]}))]));
        assert_started_after_gate(world).await;
    });
}
