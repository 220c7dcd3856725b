//! One scenario for each way of losing a process, a server or a network.

use std::time::{Duration, Instant};

use casework_servers::{Cluster, RabbitMq, Sentinel};
use casework_tests::until;

use super::fault::Fault::{self, *};
use super::fault::{Role, Until};
use super::rig::{LEASE, PERIOD, Rig, defaults, quick, start};
use super::servers::Server;
use super::workload::Workload;
use super::{report, together};

pub const PAST_THE_LEASE: Until = Until::Elapsed(LEASE.saturating_add(Duration::from_secs(1)));
/// How often a scenario tries to hit a moment that it cannot force.
pub const TRIES: usize = 20;

impl Rig<'_> {
    /// Suffers a fault under load, and waits for the work of that time to be done.
    pub async fn get_over(&mut self, fault: Fault, until: Until) {
        let lasted = self.suffer(fault, until).await;
        let began = Instant::now();
        self.load.catch_up().await;
        match until {
            Until::CaughtUp => report(format_args!("{fault:?}: the work was done {lasted:.1?} after it began")),
            Until::Elapsed(_) => report(format_args!("{fault:?}: the work was done {:.1?} after", began.elapsed())),
        }
    }

    /// Repeats a fault until it has caught a worker with a lease.
    async fn get_over_lost_leases(&mut self, fault: Fault) {
        let before = self.recovered("lease_expired").await;
        for attempt in 0..TRIES {
            self.victim = attempt % 2;
            self.get_over(fault, Until::CaughtUp).await;
            if self.recovered("lease_expired").await > before {
                return;
            }
        }
        panic!("{fault:?} never caught a worker with a lease");
    }

    async fn get_over_lost_messages(&mut self, fault: Fault) {
        let before = self.recovered("message_lost").await;
        self.get_over(fault, PAST_THE_LEASE).await;
        assert!(self.recovered("message_lost").await > before, "{fault:?} lost no message");
    }
}

async fn survives(faults: &[(Fault, Until)], rabbit: &RabbitMq) {
    let mut rig = Rig::loaded(quick(), rabbit).await;
    for &(fault, until) in faults {
        rig.get_over(fault, until).await;
    }
    rig.load.check().await;
}

#[test]
#[ignore = "needs Redis and RabbitMQ"]
fn the_loss_of_a_process_loses_and_doubles_nothing() {
    together!(
        a_worker_is_killed_on_the_default_settings,
        a_worker_is_frozen_past_its_leases,
        a_scheduler_is_killed_and_frozen,
        the_api_is_killed_and_frozen,
        every_role_is_restarted_in_turn,
        dev_is_killed_and_reopened,
    );
}

async fn a_worker_is_killed_on_the_default_settings() {
    let mut rig = Rig::loaded(defaults(), RabbitMq::shared()).await;
    rig.get_over_lost_leases(Kill(Role::Worker)).await;
    rig.load.check().await;
}

async fn a_worker_is_frozen_past_its_leases() {
    let mut rig = Rig::loaded(quick(), RabbitMq::shared()).await;
    rig.get_over_lost_leases(Freeze(Role::Worker)).await;
    rig.load.check().await;
}

async fn a_scheduler_is_killed_and_frozen() {
    let faults = [Kill(Role::Scheduler), Freeze(Role::Scheduler)];
    survives(&faults.map(|fault| (fault, Until::CaughtUp)), RabbitMq::shared()).await;
}

async fn the_api_is_killed_and_frozen() {
    survives(&[Kill(Role::Api), Freeze(Role::Api)].map(|fault| (fault, PAST_THE_LEASE)), RabbitMq::shared()).await;
}

async fn every_role_is_restarted_in_turn() {
    survives(&[(RollingRestart, PAST_THE_LEASE)], RabbitMq::shared()).await;
}

async fn dev_is_killed_and_reopened() {
    let mut dev = quick().args(&["dev"]).start().await;
    let mut load = Workload::deploy(dev.api()).await;
    load.flow(PERIOD).await;
    for _ in 0..2 {
        load.mock.wait_for(load.mock.received().len() + 3).await;
        dev.restart().await;
        load.catch_up().await;
    }
    load.check().await;
}

#[test]
#[ignore = "needs Redis and RabbitMQ"]
fn the_loss_of_redis_loses_and_doubles_nothing() {
    together!(
        redis_is_killed_and_its_scripts_are_flushed,
        the_way_to_redis_is_cut_and_black_holed,
        sentinel_fails_over,
        a_node_of_a_cluster_is_killed,
    );
}

async fn redis_is_killed_and_its_scripts_are_flushed() {
    survives(&[Crash(Server::Redis), FlushScripts].map(|fault| (fault, PAST_THE_LEASE)), RabbitMq::shared()).await;
}

async fn the_way_to_redis_is_cut_and_black_holed() {
    let faults = [Cut(Server::Redis), BlackHole(Server::Redis)];
    survives(&faults.map(|fault| (fault, PAST_THE_LEASE)), RabbitMq::shared()).await;
}

/// Runs the load on a Redis of several servers, with a fault in the middle.
async fn survives_on(redis: &str, fault: impl AsyncFnOnce()) {
    let (mut fleet, mut load) = start(quick(), redis, &RabbitMq::shared().url()).await;
    load.flow(PERIOD).await;
    load.catch_up().await;
    let began = Instant::now();
    fault().await;
    load.catch_up().await;
    report(format_args!("the work was done {:.1?} after the kill", began.elapsed()));
    for process in fleet.processes() {
        process.ready().await;
    }
    load.check().await;
}

async fn sentinel_fails_over() {
    let sentinel = Sentinel::start();
    survives_on(&sentinel.url(), async || {
        let old = sentinel.kill_primary().port();
        until("a replica is promoted", async || sentinel.primary().port() != old).await;
    })
    .await;
}

async fn a_node_of_a_cluster_is_killed() {
    let cluster = Cluster::start();
    let fullest = || cluster.nodes().iter().max_by_key(|node| node.cli(&["dbsize"]).parse::<u64>().unwrap()).unwrap();
    survives_on(&cluster.url(), async || fullest().restart()).await;
}

#[test]
#[ignore = "needs Redis and RabbitMQ"]
fn the_loss_of_the_broker_loses_and_doubles_nothing() {
    together!(
        the_broker_is_killed_and_then_everything_is,
        the_broker_has_a_memory_alarm_and_is_wiped_on_the_default_settings,
        the_queues_are_purged_and_deleted,
        the_way_to_the_broker_is_cut_and_black_holed,
    );
}

async fn the_broker_is_killed_and_then_everything_is() {
    survives(&[Crash(Server::Rabbit), CrashEverything].map(|fault| (fault, PAST_THE_LEASE)), &RabbitMq::start()).await;
}

async fn the_broker_has_a_memory_alarm_and_is_wiped_on_the_default_settings() {
    let rabbit = RabbitMq::start();
    let mut rig = Rig::loaded(defaults(), &rabbit).await;
    rig.get_over(MemoryAlarm, PAST_THE_LEASE).await;
    rig.get_over_lost_messages(WipeBroker).await;
    rig.load.check().await;
}

async fn the_queues_are_purged_and_deleted() {
    let mut rig = Rig::loaded(quick(), RabbitMq::shared()).await;
    rig.get_over_lost_messages(PurgeQueues).await;
    rig.get_over_lost_messages(DeleteQueues).await;
    rig.load.check().await;
}

async fn the_way_to_the_broker_is_cut_and_black_holed() {
    let faults = [Cut(Server::Rabbit), BlackHole(Server::Rabbit)];
    survives(&faults.map(|fault| (fault, PAST_THE_LEASE)), RabbitMq::shared()).await;
}

#[test]
#[ignore = "needs Redis and RabbitMQ"]
fn bad_data_and_unfinished_work_hold_up_nothing_else() {
    together!(
        a_queue_has_garbage_and_a_record_is_corrupt,
        redis_is_full,
        a_batch_is_killed_halfway,
        a_wide_fan_out_is_killed_halfway,
    );
}

async fn a_queue_has_garbage_and_a_record_is_corrupt() {
    survives(&[Garbage, CorruptRecord].map(|fault| (fault, PAST_THE_LEASE)), RabbitMq::shared()).await;
}

async fn redis_is_full() {
    survives(&[(FullRedis, Until::CaughtUp)], RabbitMq::shared()).await;
}

async fn survives_halfway(mut kill: impl AsyncFnMut(&mut Rig<'_>) -> bool) {
    let mut rig = Rig::loaded(quick(), RabbitMq::shared()).await;
    // On a slow machine it takes several kills, and one record may lose its lease to three of them.
    rig.load.struck = Some(0);
    for _ in 0..TRIES {
        if kill(&mut rig).await {
            return rig.load.check().await;
        }
    }
    panic!("the kill never came halfway");
}

async fn a_batch_is_killed_halfway() {
    survives_halfway(async |rig| rig.kill_during_a_batch().await).await;
}

async fn a_wide_fan_out_is_killed_halfway() {
    survives_halfway(async |rig| rig.kill_during_a_fan_out().await).await;
}
