//! A rehearsal leaves the store byte for byte as it was. No role runs here, as even an idle one writes heartbeats.

use std::sync::Arc;

use casework_servers::{Redis, namespace};
use casework_service::{Caller, Options, Service, commands, queries};
use casework_store::{Dumped, Durability, EmbeddedStore, RedisOptions, RedisStore, Store};

use super::*;

const TIMED: &str = "
actions: {remind: null}
slas: {s: {deadline: {after: 2d, do: [{call: remind}]}, passed_deadline: {every: 1d}}}
";

fn files(app: &str) -> casework_service::model::Files {
    [("app.yaml".to_owned(), format!("{TIMED}{app}"))].into()
}

/// Families, a dependency index, keys, and data in pages.
async fn filled(store: Arc<dyn Store>) -> Service {
    let (service, caller) = (Service::new(store, Options::default()), Caller::operator("ana").unwrap());
    commands::deploy(&service.config, &caller, &files(APP)).await.unwrap();
    for case_type in ["Order", "Bulk", "Claim", "Task"] {
        let case = json!({"type": case_type, "data": {"parts": ["a", "b"], "text": "x".repeat(9000)}});
        commands::create(&service.writer, &caller, serde_json::from_str(&case.to_string()).unwrap()).await.unwrap();
    }
    service
}

async fn rehearse(service: &Service) {
    let changed = files(&APP.replace("    stages:", "    sla: s\n    stages:"));
    let rehearsed = queries::rehearse(&service.reader, &changed, None, None).await.unwrap();
    assert!(rehearsed.failed == 0 && rehearsed.differences.iter().any(|it| it.name == "remind"), "{rehearsed:?}");
}

async fn dump(service: &Service) -> Vec<Dumped> {
    let mut all = Vec::new();
    for partition in service.storage.partitions() {
        let take = |mut piece: Vec<Dumped>| {
            all.append(&mut piece);
            Ok(())
        };
        service.storage.sweep(partition, take).await.unwrap();
    }
    all.sort_by_cached_key(|part| format!("{part:?}"));
    all
}

#[tokio::test]
async fn a_rehearsal_leaves_an_embedded_folder_as_it_was() {
    let folder = TempDir::new().unwrap();
    let service = filled(Arc::new(EmbeddedStore::open(folder.path(), 4).unwrap())).await;
    let on_disk = || {
        let paths = walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter().map(|it| it.unwrap().into_path());
        Vec::from_iter(paths.filter(|path| path.is_file()).map(|path| std::fs::read(path).unwrap()))
    };
    let before = (dump(&service).await, on_disk());
    rehearse(&service).await;
    assert!(!before.1.is_empty() && before == (dump(&service).await, on_disk()));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_rehearsal_sends_redis_no_write() {
    let redis = Redis::start();
    let options =
        RedisOptions { url: redis.url(), namespace: namespace(), partitions: 4, durability: Durability::Relaxed };
    let service = filled(Arc::new(RedisStore::connect(options).await.unwrap())).await;
    // This counts every write, so it would show a lease that had been taken and given back.
    let writes = || {
        let info = redis.cli(&["info", "persistence"]);
        info.lines().find(|line| line.starts_with("rdb_changes_since_last_save")).unwrap().to_owned()
    };
    let before = (dump(&service).await, writes());
    rehearse(&service).await;
    assert_eq!(before, (dump(&service).await, writes()));
}
