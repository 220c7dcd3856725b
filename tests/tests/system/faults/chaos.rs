//! Random faults, each following the last before the fleet has got over it.

use std::time::{Duration, Instant};

use casework_servers::{Postgres, RabbitCluster, RabbitMq};
use fastrand::Rng;

use super::fault::Fault::{self, *};
use super::fault::{Role, Until};
use super::rig::{PERIOD, Rig, defaults};
use super::servers::{Node, Server, Servers};
use super::{report, setting};

const FAULTS: [Fault; 25] = [
    Kill(Role::Api),
    Kill(Role::Scheduler),
    Kill(Role::Worker),
    Freeze(Role::Api),
    Freeze(Role::Scheduler),
    Freeze(Role::Worker),
    RollingRestart,
    Crash(Server::Redis),
    Crash(Server::Rabbit),
    CrashEverything,
    Cut(Server::Redis),
    Cut(Server::Rabbit),
    BlackHole(Server::Redis),
    BlackHole(Server::Rabbit),
    WipeBroker,
    PurgeQueues,
    DeleteQueues,
    MemoryAlarm,
    Garbage,
    FlushScripts,
    FullRedis,
    CorruptRecord,
    SlowCalls,
    HalfBatch,
    HalfFanOut,
];
/// These need a single server, but for the crash of all RabbitMQ's nodes, which is slow and part of `CrashEverything`.
const NOT_ON_CLUSTERS: [Fault; 5] =
    [Cut(Server::Redis), BlackHole(Server::Redis), FullRedis, WipeBroker, Crash(Server::Rabbit)];
/// Failovers come twice, as they have the most moments at which to go wrong.
const ON_CLUSTERS: [Fault; 16] = [
    Kill(Role::Client),
    Freeze(Role::Client),
    KillNode(Node::Primary),
    KillNode(Node::Primary),
    KillNode(Node::Replica),
    KillNode(Node::Rabbit(0)),
    KillNode(Node::Rabbit(1)),
    KillNode(Node::Rabbit(2)),
    KillNode(Node::Postgres),
    FreezeNode(Node::Primary),
    FreezeNode(Node::Primary),
    FreezeNode(Node::Replica),
    FreezeNode(Node::Rabbit(0)),
    FreezeNode(Node::Rabbit(1)),
    FreezeNode(Node::Rabbit(2)),
    FreezeNode(Node::Postgres),
];
/// About how long the clients can work for each fault, which paces them to last for all the faults.
const WORKING: Duration = Duration::from_secs(5);

#[test]
#[ignore = "needs Redis and RabbitMQ"]
fn random_faults_lose_and_double_nothing() {
    super::run(async {
        if setting("CASEWORK_CHAOS_CLUSTERS", false) {
            let (rabbit, postgres) = (RabbitCluster::start_with(&[]), Postgres::start());
            let mut rig = Rig::on(defaults(), Servers::clusters(&rabbit, &postgres)).await;
            rig.start_clients(64);
            deal(rig, FAULTS.into_iter().filter(|fault| !NOT_ON_CLUSTERS.contains(fault)).chain(ON_CLUSTERS)).await;
        } else {
            deal(Rig::idle(defaults(), &RabbitMq::start()).await, FAULTS).await;
        }
    });
}

/// It goes on until it has had enough of both faults and cases. The seed decides the faults and how long they
/// last, and the machine what they interrupt.
async fn deal(mut rig: Rig<'_>, kinds: impl IntoIterator<Item = Fault>) {
    let (seed, faults) = (setting("CASEWORK_CHAOS_SEED", 1), setting("CASEWORK_CHAOS_FAULTS", 5_u32));
    let (cases, only) = (setting("CASEWORK_CHAOS_CASES", 300_u32), setting("CASEWORK_CHAOS_ONLY", String::new()));
    let is_wanted = |fault: &Fault| only.split(',').any(|word| format!("{fault:?}").contains(word));
    let kinds = Vec::from_iter(kinds.into_iter().filter(is_wanted));
    assert!(!kinds.is_empty(), "no fault has any of {only:?} in its name");

    let (mut rng, began) = (Rng::with_seed(seed), Instant::now());
    rig.load.struck = Some(0);
    rig.load.client.children = setting("CASEWORK_CHAOS_CHILDREN", rig.load.client.children);
    rig.load.flow((WORKING * faults * rig.load.client.cases_per_story() / cases).min(PERIOD)).await;

    // Dealt from a deck, so that every kind comes before any comes again.
    let (mut deck, mut number) = (Vec::new(), 0);
    let ledger = rig.load.client.ledger.clone();
    while number < faults || ledger.lock().len() < cases as usize {
        number += 1;
        if deck.is_empty() {
            deck.clone_from(&kinds);
        }
        let fault = deck.swap_remove(rng.usize(..deck.len()));
        // One in five outlasts the default lease.
        let lasts = Duration::from_millis(if rng.u8(..5) == 0 { 9000 } else { rng.u64(..2000) });
        rig.victim = rng.usize(..6);
        let created = ledger.lock().len();
        report(format_args!("{:.0?}, {created} cases: fault {number} is {fault:?}", began.elapsed()));
        rig.suffer(fault, Until::Elapsed(lasts)).await;
        tokio::time::sleep(Duration::from_millis(rng.u64(..2000))).await;
    }
    report(format_args!("{:.0?}: the faults are over", began.elapsed()));
    rig.check().await;
    let (struck, took) = (rig.load.struck.unwrap(), began.elapsed());
    report(format_args!(
        "seed {seed}: {number} faults in {took:.0?}; {struck} records lost three leases and were retried"
    ));
}
