//! The contract on the embedded backend, and what is particular to it.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use casework_store::*;
use futures::StreamExt;
use tempfile::{TempDir, tempdir};

use crate::backlog_rig::*;
use crate::differential::play;
use crate::dumps::sample;
use crate::rig::*;

struct Memory;

#[async_trait]
impl Backend for Memory {
    async fn create(&self) -> Arc<dyn Store> {
        Arc::new(EmbeddedStore::in_memory(PARTITIONS))
    }
}

struct Disk(TempDir);

#[async_trait]
impl Backend for Disk {
    async fn create(&self) -> Arc<dyn Store> {
        Arc::new(open(&self.0.path().join(token().to_string())))
    }
}

contract!(memory, Memory);
contract!(disk, Disk(tempdir().unwrap()));

fn open(dir: &Path) -> EmbeddedStore {
    EmbeddedStore::open(dir, PARTITIONS).unwrap()
}

fn refusal(dir: &Path) -> String {
    match EmbeddedStore::open(dir, PARTITIONS).err() {
        Some(Error::Refused(message)) => message,
        other => panic!("expected a refusal, found {other:?}"),
    }
}

#[tokio::test]
async fn a_reopened_disk_answers_like_memory_loaded_from_a_dump() {
    for seed in 0..3 {
        let dir = tempdir().unwrap();
        let mut parts = Vec::new();
        for round in 0..4 {
            let (memory, disk) = (EmbeddedStore::in_memory(PARTITIONS), open(dir.path()));
            memory.load(P, &parts).await.unwrap();
            assert_eq!(contents(&disk, P).await, parts, "seed {seed}, round {round}");
            play(&memory, &disk, seed * 4 + round, 200).await;
            parts = contents(&memory, P).await;
        }
    }
}

#[tokio::test]
async fn after_a_reopen_sent_leased_and_kept_jobs_are_due_with_no_strike() {
    let dir = tempdir().unwrap();
    let store = open(dir.path());
    let mail = ["a", "b", "c"].map(|id| letter(id, 1, "m")).into();
    let keep = vec![Keep { token: token(), ttl: LONG, lane: LANE, ids: ids(&["kept"]), due: 2 }];
    store.commit(&Commit { mail, keep, ..Commit::new(P, token()) }).await.unwrap();
    let flights = store.dispatch(&dispatch(LaneDispatch { flight_size: 2, ..lane_dispatch() })).await.unwrap().flights;
    store.lease(&LeaseRequest { byte_limit: 0, ..jobs(&flights[0]) }).await.unwrap();
    drop(store);

    let store = open(dir.path());
    assert!(store.lease(&jobs(&flights[1])).await.unwrap().records.is_empty());
    let flights = store.dispatch(&dispatch(lane_dispatch())).await.unwrap().flights;
    assert_eq!(manifests(&flights), ["a b c kept"]);
    let leased = store.lease(&jobs(&flights[0])).await.unwrap();
    assert_eq!(leased.records.iter().map(|record| record.strikes).collect::<Vec<_>>(), [0; 4]);
}

#[tokio::test]
async fn after_a_reopen_a_backlog_has_its_attempts_leases_and_paces() {
    let dir = tempdir().unwrap();
    let store = open(dir.path());
    let at = |millis| limited(CALLS, NOW + millis, Some(1), Some((10, 1)));
    edit(&store, add("running/1 running/2 paced/1 paced/2 cancelled/1")).await;
    edit(&store, BacklogEdit { cancel: attempts("cancelled/1"), ..delay(NOW + 20, "delayed/1") }).await;
    assert_eq!(spell(&store.take(&at(0)).await.unwrap().attempts), "running/1 paced/1");
    edit(&store, BacklogEdit { end: attempts("paced/1"), ..extend("running/1", 2 * LONG, Some("half")) }).await;
    let leases = store.backlog(P, &CALLS, &everything()).await.unwrap().leases;
    drop(store);

    let store = open(dir.path());
    assert_eq!(store.backlog(P, &CALLS, &everything()).await.unwrap().leases, leases);
    for (millis, expected) in [(9, ""), (10, "paced/2"), (20, "delayed/1")] {
        assert_eq!(spell(&store.take(&at(millis)).await.unwrap().attempts), expected);
    }
    edit(&store, end("running/1")).await;
    assert_eq!(spell(&store.take(&at(20)).await.unwrap().attempts), "running/2");
}

/// Runs itself again as a process that commits until it is killed.
#[tokio::test]
async fn acknowledged_commits_survive_kill_9() {
    const FOLDER: &str = "CASEWORK_TEST_VICTIM_FOLDER";
    if let Some(dir) = std::env::var_os(FOLDER) {
        let store = open(dir.as_ref());
        for n in 0..100_000 {
            let mail = ["a", "b"].map(|id| letter(id, 1, &n.to_string())).into();
            store.commit(&Commit { mail, ..Commit::new(P, token()) }).await.unwrap();
            println!("\nacknowledged");
        }
        return;
    }
    let dir = tempdir().unwrap();
    let mut victim = Command::new(std::env::current_exe().unwrap())
        .args(["acknowledged_commits_survive_kill_9", "--nocapture"])
        .env(FOLDER, dir.path())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(victim.stdout.take().unwrap()).lines();
    let mut acknowledgements = lines.map_while(Result::ok).filter(|line| line == "acknowledged");
    let early = acknowledgements.by_ref().take(100).count();
    let second_opening = EmbeddedStore::open(dir.path(), PARTITIONS).err();
    victim.kill().unwrap();
    victim.wait().unwrap();
    assert!(matches!(&second_opening, Some(Error::Refused(why)) if why.contains("another process")));

    let leased = open(dir.path()).lease(&LeaseRequest { mail_limit: u32::MAX, ..records(&["a", "b"]) }).await.unwrap();
    let mail = &leased.records[0].mail;
    assert!(early == 100 && mail.len() >= early + acknowledgements.count());
    assert_eq!(*mail, (0..mail.len()).map(|n| n.to_string()).collect::<Vec<_>>());
    assert_eq!(*mail, leased.records[1].mail);
}

#[tokio::test]
async fn the_number_of_partitions_is_fixed_until_the_store_is_destroyed() {
    let dir = tempdir().unwrap();
    drop(open(dir.path()));
    let store = EmbeddedStore::open(dir.path(), 9).unwrap();
    assert_eq!(store.partitions(), PARTITIONS);
    assert!(matches!(store.read(Partition(PARTITIONS), &[]).await, Err(Error::Refused(_))));
    store.load(P, &sample(3)).await.unwrap();
    store.destroy().await.unwrap();
    drop(store);
    let store = EmbeddedStore::open(dir.path(), 9).unwrap();
    assert_eq!((store.partitions(), contents(&store, P).await), (9, vec![]));
}

#[test]
fn a_newer_format_is_refused() {
    let dir = tempdir().unwrap();
    drop(open(dir.path()));
    let database = redb::Database::open(dir.path().join("casework.redb")).unwrap();
    let transaction = database.begin_write().unwrap();
    transaction
        .open_table(redb::TableDefinition::<&str, u32>::new("meta"))
        .unwrap()
        .insert("format", FORMAT + 1)
        .unwrap();
    transaction.commit().unwrap();
    drop(database);
    assert!(refusal(dir.path()).contains("upgrade casework"));
}

#[test]
fn a_file_that_is_no_store_is_refused_and_left_alone() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("casework.redb");
    std::fs::write(&path, "somebody's notes").unwrap();
    assert!(refusal(dir.path()).contains(dir.path().to_str().unwrap()));
    assert_eq!(std::fs::read_to_string(path).unwrap(), "somebody's notes");
}

#[test]
fn a_creation_that_was_cut_short_starts_again() {
    let dir = tempdir().unwrap();
    std::fs::write(dir.path().join("casework.redb.new"), [0; 4096]).unwrap();
    assert_eq!(open(dir.path()).partitions(), PARTITIONS);
}

#[tokio::test(start_paused = true)]
async fn a_simulated_store_follows_tokios_clock_and_forgets_receipts_after_a_minute() {
    let store = EmbeddedStore::simulated(PARTITIONS, RealTime(5));
    let request = records(&["a"]);
    assert_eq!(store.lease(&request).await.unwrap().now, RealTime(5));
    let commit = commit(request.token, Vec::new());
    store.commit(&commit).await.unwrap();
    tokio::time::advance(Duration::from_secs(59)).await;
    store.commit(&commit).await.unwrap();
    tokio::time::advance(Duration::from_secs(1)).await;
    assert!(matches!(store.commit(&commit).await, Err(Error::Fenced)));
    assert_eq!(store.health().await.unwrap().now, RealTime(60_000_005));
}

#[tokio::test(start_paused = true)]
async fn simulated_stores_answer_the_same_calls_alike() {
    for seed in 0..20 {
        let [left, right] = [(); 2].map(|()| EmbeddedStore::simulated(PARTITIONS, RealTime(0)));
        play(&left, &right, seed, 300).await;
        assert_eq!(left.depths(P, &[LANE], None).await.unwrap(), right.depths(P, &[LANE], None).await.unwrap());
        assert_eq!(left.dump(P, None).await.unwrap(), right.dump(P, None).await.unwrap());
    }
}

#[tokio::test]
async fn a_listener_that_falls_behind_is_told_of_the_gap() {
    let store = EmbeddedStore::in_memory(1);
    let mut hints = store.hints().await.unwrap();
    for epoch in 0..5000 {
        store.announce(Epoch(epoch)).await.unwrap();
    }
    assert_eq!(hints.next().await, Some(Hint::Gap));
}

#[tokio::test]
async fn a_dump_merges_what_is_not_yet_written_with_what_is() {
    let dir = tempdir().unwrap();
    let (memory, disk) = (EmbeddedStore::in_memory(PARTITIONS), open(dir.path()));
    for store in [&memory, &disk] {
        store.load(P, &sample(1500)).await.unwrap();
        let names = Vec::from_iter((1000..2000).map(|n| format!("r{n}")));
        let request = records(&Vec::from_iter(names.iter().map(String::as_str)));
        store.lease(&request).await.unwrap();
        let write = |(n, id): (usize, &String)| match n % 2 {
            0 => set(id, "new"),
            _ => Write { id: id.into(), head: Change::Delete, ..Write::default() },
        };
        let commit = commit(request.token, names.iter().enumerate().map(write).collect());
        // The first piece's step runs while the commit waits for the disk.
        let (committed, parts) = futures::join!(store.commit(&commit), contents(store, P));
        committed.unwrap();
        assert!(parts == contents(&memory, P).await);
    }
}

#[tokio::test]
async fn a_file_uses_again_the_space_of_what_has_changed() {
    let dir = tempdir().unwrap();
    let store = open(dir.path());
    store.load(Partition(0), &sample(10)).await.unwrap();
    for round in 0..100 {
        store.load(P, &[Dumped::Head { id: "a".into(), value: vec![round; 200_000].into() }]).await.unwrap();
    }
    assert!((200_000..210_000).contains(&store.health().await.unwrap().used_bytes));
    assert!(std::fs::metadata(dir.path().join("casework.redb")).unwrap().len() < 8 << 20);
}
