//! Contention, backlogs and slow actions, with nothing killed.

use std::time::{Duration, Instant};

use casework_broker::Broker;
use casework_servers::RabbitMq;
use casework_tests::until;
use serde_json::{Value, json};

use super::rig::{Rig, defaults, quick, total};
use super::workload::{caller, parent, task};
use super::{items, report, setting, together};

#[test]
#[ignore = "needs Redis and RabbitMQ"]
fn contention_and_slow_actions_break_nothing() {
    together!(
        two_hundred_children_resolving_at_once_resume_their_parent_once,
        a_job_for_a_locked_case_runs_on_release_with_no_attempt_spent,
        hanging_calls_hold_up_no_other_timer_or_call,
    );
}

async fn two_hundred_children_resolving_at_once_resume_their_parent_once() {
    let mut rig = Rig::idle(quick(), RabbitMq::shared()).await;
    let client = &rig.load.client;
    rig.without_timers(async {
        client.create(&[parent("top", &[1; 200])]).await;
        let timers = |queues: &Value| items(queues).iter().any(|queue| queue["due"] == 200);
        client.api.wait_for("/v1/queues", timers).await;
    })
    .await;
    rig.load.check().await;
}

async fn a_job_for_a_locked_case_runs_on_release_with_no_attempt_spent() {
    let mut rig = Rig::idle(quick(), RabbitMq::shared()).await;
    let (client, mock) = (&rig.load.client, &rig.load.mock);
    let verb = async |verb| client.post(&format!("/v1/cases/held/{verb}"), json!({})).await;
    // What is due already when the lock is taken is parked by the API.
    let series = "casework_jobs_parked_total";
    let parked = async || total(&rig.fleet.workers, series).await + client.api.metric(series).await.unwrap();

    rig.without_timers(async {
        client.create(&[caller(Some("held"), "echo", json!("hangs"))]).await;
        verb("lock").await;
    })
    .await;
    until("the timer is parked", async || parked().await > 0.0).await;
    assert!(mock.received().is_empty());
    verb("unlock").await;

    mock.wait_for(1).await;
    verb("lock").await;
    let before = parked().await;
    mock.release();
    until("the reply is parked", async || parked().await > before).await;
    assert_eq!(client.get("/v1/cases/held").await["data"]["first"], Value::Null);
    verb("unlock").await;

    rig.load.check().await;
    let attempts: Vec<_> =
        rig.load.mock.received().iter().map(|call| call.header("casework-attempt").to_owned()).collect();
    assert_eq!(attempts, ["1", "1"]);
}

/// One in a hundred of one action's calls hang, and all of another's, which could fill every slot of their queue.
async fn hanging_calls_hold_up_no_other_timer_or_call() {
    let mut rig = Rig::idle(quick(), RabbitMq::shared()).await;
    let client = &rig.load.client;
    let hanging = |number| caller(Some(&format!("stuck-{number}")), "other", json!("hangs"));
    client.create(&Vec::from_iter((0..140).map(hanging))).await;
    rig.load.mock.wait_for(64).await;

    let lateness = async |part| total(&rig.fleet.workers, &format!("casework_lateness_seconds_{part}")).await;
    let before = (lateness("sum").await, lateness("count").await);
    for round in 0..20 {
        let how = |number| if number % 100 == 0 { json!("hangs") } else { json!(0) };
        let case = |number| caller(Some(&format!("caller-{number}")), "echo", how(number));
        client.create(&Vec::from_iter((round * 10..round * 10 + 10).map(case))).await;
        client.api.resolved(&format!("caller-{}", round * 10 + 9)).await;
    }
    client.api.wait_for("/v1/cases?open=true&limit=0", |open| open["total"] == 142).await;
    let mean = (lateness("sum").await - before.0) / (lateness("count").await - before.1);
    report(format_args!("with 142 cases hanging, other timers were {:.0} ms late on average", mean * 1000.0));

    rig.load.mock.release();
    rig.load.check().await;
}

/// `CASEWORK_TEST_SCALE=20` keeps the workers away for five minutes.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Redis and RabbitMQ"]
async fn a_backlog_does_not_multiply_while_the_workers_are_away() {
    const TIMERS: usize = 10_000;
    let mut rig = Rig::idle(defaults(), RabbitMq::shared()).await;
    rig.stop_workers().await;
    let timers = Vec::from_iter((0..TIMERS).map(|number| task(&format!("timer-{number}"), 1)));
    for batch in timers.chunks(500) {
        rig.load.client.create(batch).await;
    }
    let published = async || total(&rig.fleet.schedulers, "casework_jobs_published_total").await;
    let is_sent = |queue: &Value| queue["name"] == "sla" && queue["in_flight"] == TIMERS;
    rig.load.client.api.wait_for("/v1/queues", |queues| items(queues).iter().any(is_sent)).await;
    until("every timer is published", async || published().await >= TIMERS as f64).await;

    let broker = rig.broker();
    let depth = async || broker.inspect("sla").await.unwrap().unwrap().ready;
    let (first, began, away) = (depth().await, Instant::now(), 15 * setting("CASEWORK_TEST_SCALE", 1));
    while began.elapsed().as_secs() < away {
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!((depth().await, rig.recovered("message_lost").await), (first, 0.0));
    }
    report(format_args!("{TIMERS} due timers stayed {first} messages for {away} s"));
    rig.revive().await;
    rig.load.check().await;
}
