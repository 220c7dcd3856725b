//! A fixed set of seeded runs.

use std::collections::BTreeSet;

use casework_simulation::simulate;

const SEEDS: u64 = 100;

/// A run that never gets here proves nothing about these.
const RARE: &[&str] = &[
    "a commit was applied after its time-out",
    "call leased after its cascade",
    "call moved to its queue",
    "cascade behind a lock",
    "commit fenced",
    "leases shared a step",
    "contended",
    "crash after dispatch",
    "crash before publish",
    "crash after publish",
    "crash before lease",
    "crash after lease",
    "crash before commit",
    "crash after commit",
    "crash before ack",
    "crash after take",
    "crash before backlog",
    "cycle withdrawn",
    "exclusive block entered",
    "fail after commit",
    "garbage",
    "late result accepted",
    "lease expired",
    "lease extended",
    "lose before publish",
    "mail between load and commit",
    "outbox finished by a worker",
    "parked behind a lock",
    "plan finished by a worker",
    "probe",
    "puller crashed",
    "puller hung up",
    "queue deleted",
    "queue purged",
    "refused by a full store",
    "repeat before publish",
    "request repeated",
    "resent",
    "stale message",
    "stale token gone",
    "stale token lost",
    "straggle before publish",
    "undo after a cascade",
    "undo broke",
    "undo of a call that no worker made",
    "undo of a call with no known outcome",
    "undo of a cancelled call",
    "undo waited for an attempt",
    "undo was not needed after a cancellation",
    "undo was not needed after a refusal",
    "workers away",
];

#[test]
fn the_guarantees_hold_under_faults_that_reach_the_rare_branches() {
    let mut reached = BTreeSet::new();
    for seed in 0..SEEDS {
        let report = simulate(seed, false);
        assert_eq!(report.violations, [], "replay it with `cargo run -p casework-simulation -- --seed {seed}`");
        reached.extend(report.reached.into_keys());
    }
    let missed: Vec<_> = RARE.iter().filter(|what| !reached.contains(**what)).collect();
    assert!(missed.is_empty(), "no run reached {missed:?}");
}

#[test]
fn a_seed_replays_its_run_exactly() {
    let traces = || (0..6).map(|seed| simulate(seed, true).trace).collect::<Vec<_>>();
    let (first, second) = (traces(), std::thread::spawn(traces).join().unwrap());
    for (first, second) in first.iter().zip(&second) {
        assert_eq!(first.iter().zip(second).find(|(one, other)| one != other), None);
        assert_eq!(first.len(), second.len());
    }
    assert_ne!(first[0], first[1]);
}
