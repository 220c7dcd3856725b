use casework_servers::{RabbitMq, Redis, S3, namespace};
use casework_store::{Dumped, EmbeddedStore, Partition, Read, Store};
use casework_tests::{Answer, Fleet, Mock, until};
use reqwest::Method;

use super::bucket::Bucket;
use super::*;

#[tokio::test]
async fn a_family_leaves_on_time_without_a_trace_and_reads_as_before() {
    let mut dev = Dev::start(APP).await;
    let (api, data) = (dev.api.clone(), json!({"customer": "c", "parts": ["a", "A"], "notes": "n".repeat(50_000)}));
    api.create("Order", "gone-1", data.clone()).await;
    for number in 0..80 {
        api.post("/v1/cases/gone-1/update", json!({"data": {"number": number}})).await.ok();
    }
    advance(&api, "30d 23h 59m 59s").await;
    let paths = ["/gone-1", "/gone-1.a", "/gone-1.A", "/gone-1/history?limit=500", "?parent=gone-1&type=Part"];
    let read_all = || futures::future::join_all(paths.map(async |path| get(&api, &format!("/v1/cases{path}")).await));
    let before = read_all().await;
    assert_eq!(stored(&api).await, 3);

    advance(&api, "1s").await;
    assert_eq!(stored(&api).await, 0);
    assert_eq!(read_all().await, before);
    assert_eq!(get(&api, "/v1/cases?parent=gone-1").await["total"], 2);
    assert_refused(verb(&api, "gone-1.a", "reopen").await, 409, "archived");
    assert_eq!(api.post("/v1/cases", json!({"type": "Order", "id": "gone-1", "data": data})).await.status, 200);
    assert_refused(api.post("/v1/cases", json!({"type": "Task", "id": "gone-1"})).await, 409, "exists");
    assert_eq!(dev.stores("gone-1").await, 0);

    let api = dev.process.restart().await;
    let dependant = api.post("/v1/cases", json!({"type": "Task", "depends_on": ["gone-1.a"]})).await.ok();
    assert_eq!(dependant["dependencies"][0]["satisfied"], true);
}

#[tokio::test]
async fn retain_counts_from_the_last_member_to_resolve() {
    let dev = Dev::start(APP).await;
    dev.api.create("Order", "O", json!({"parts": ["a"]})).await;
    dev.api.post("/v1/cases", json!({"type": "Task", "parent": "O", "key": "late"})).await.ok();
    advance(&dev.api, "100d").await;
    verb(&dev.api, "O.late", "resolve").await.ok();
    advance(&dev.api, "29d 23h 59m").await;
    assert_eq!(stored(&dev.api).await, 3);
    advance(&dev.api, "1m").await;
    assert_eq!(stored(&dev.api).await, 0);
}

#[tokio::test]
async fn a_reopened_case_stays() {
    let dev = Dev::start(&APP.replace("  Task:\n", "  Task:\n    retain: 1d\n")).await;
    dev.api.create("Task", "T", json!({})).await;
    verb(&dev.api, "T", "resolve").await.ok();
    verb(&dev.api, "T", "reopen").await.ok();
    advance(&dev.api, "10d").await;
    assert_eq!(stored(&dev.api).await, 1);
}

#[tokio::test]
async fn a_move_that_stops_half_way_loses_nothing_and_is_finished_after_a_crash() {
    let bucket = Bucket::default();
    let mut dev = bucket.dev().await;
    dev.api.deploy(APP).await;
    dev.api.create("Bulk", "B", json!({"parts": vec![0; 600]})).await;
    bucket.contents().room = Some(150);
    advance(&dev.api, "30d").await;
    assert_eq!(stored(&dev.api).await, 501);
    for id in ["B", "B.1", "B.600"] {
        assert_eq!(get(&dev.api, &format!("/v1/cases/{id}")).await["status"], "Resolved-Completed");
        assert_refused(verb(&dev.api, id, "reopen").await, 409, "archived");
    }

    let api = dev.process.restart().await;
    bucket.contents().room = None;
    advance(&api, "1m").await;
    assert_eq!(stored(&api).await, 0);
    assert_eq!(get(&api, "/v1/cases/B.1").await["data"]["seen"], true);
    assert_eq!(verb(&api, "B", "purge").await.ok()["purged"], 601);
    until("only the mark is left", async || {
        bucket.contents().objects.keys().eq(["/cases/old/casework/casework-archive"])
    })
    .await;
}

#[tokio::test]
async fn an_erasure_that_a_crash_interrupts_is_in_the_audit_log() {
    let bucket = Bucket::default();
    let mut dev = bucket.dev().await;
    dev.api.deploy(APP).await;
    for id in ["whole", "cut"] {
        dev.api.create("Bulk", id, json!({"parts": [0], "name": "Ana"})).await;
    }
    advance(&dev.api, "31d").await;
    for (verb, body, event) in [("redact", json!({"paths": ["data.name"]}), "redacted"), ("purge", json!({}), "purged")]
    {
        dev.api.post(&format!("/v1/cases/whole/{verb}"), body.clone()).await.ok();
        bucket.contents().stalls = true;
        tokio::spawn(Api::try_send(dev.api.request(Method::POST, &format!("/v1/cases/cut/{verb}")).json(&body)));
        until("the archive has changed", async || !bucket.contents().stalls).await;
        dev.process.kill();
        dev.api = dev.process.restart().await;
        let log = get(&dev.api, &format!("/v1/audit?event={event}")).await;
        let entries = log["items"].as_array().unwrap().iter().map(|entry| json!([entry["case"], entry["unfinished"]]));
        assert_eq!(Value::from_iter(entries), json!([["cut", true], ["whole", null]]));
    }
}

#[tokio::test]
async fn without_the_right_to_list_cases_are_created_and_no_archive_is_begun() {
    let bucket = Bucket::default();
    bucket.contents().denies_listing = true;
    let dev = bucket.dev().await;
    dev.process.logged("grant it s3:ListBucket").await;
    fails(casework(&["doctor", "--server", &dev.api.url]), "s3:ListBucket").await;
    dev.api.deploy(APP).await;
    dev.api.create("Bulk", "B", json!({"parts": []})).await;
    advance(&dev.api, "31d").await;
    assert_eq!(stored(&dev.api).await, 1);

    bucket.contents().denies_listing = false;
    advance(&dev.api, "2d").await;
    assert_eq!(stored(&dev.api).await, 0);
    bucket.contents().denies_listing = true;
    dev.api.create("Task", "T", json!({})).await;
    assert_refused(dev.api.post("/v1/cases", json!({"type": "Task", "id": "B"})).await, 409, "exists");
}

#[tokio::test]
async fn a_restore_learns_the_ids_that_were_archived_after_its_export() {
    let (mut dev, archive) = (Dev::start(APP).await, TempDir::new().unwrap());
    let on_archive = |launch: Launch| launch.args(&["--archive", text(archive.path())]);
    dev.stores("nothing").await;
    let export = dev.folder.path().join("all.export");
    let dev = Dev::on(dev.folder, on_archive).await;
    let bulk = json!({"type": "Bulk", "data": {"parts": []}});
    let generated = dev.api.post("/v1/cases", bulk.clone()).await.ok()["id"].clone();
    // More folders than one pass reads.
    let cases =
        Vec::from_iter((0..300).map(|n| json!({"type": "Bulk", "id": format!("old{n}"), "data": {"parts": []}})));
    dev.api.post("/v1/cases/batch", json!({"cases": cases})).await.ok();
    advance(&dev.api, "31d").await;

    let folder = TempDir::new().unwrap();
    succeeds(casework(&["restore", text(&export), "--data", text(folder.path())])).await;
    let mut restored = Dev::on(folder, on_archive).await;
    restored.api.wait_for("/v1/cases/old0", |_| true).await;
    restored.api.wait_for("/v1/fleet", |fleet| fleet["archive"] == json!({"error": null, "warning": null})).await;
    restored.process.kill();
    let Dev { api, process: _process, folder: _folder } =
        Dev::on(restored.folder, |launch| launch.args(&["--archive", "elsewhere"])).await;
    for case in cases {
        assert_refused(api.post("/v1/cases", case).await, 503, "may be archived, and");
    }
    assert_ne!(api.post("/v1/cases", bulk).await.ok()["id"], generated);
    api.create("Task", "new", json!({})).await;
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn with_no_worker_an_api_reuses_no_id_that_was_archived_after_the_export() {
    let mut dev = Dev::start(APP).await;
    dev.stores("nothing").await;
    let api = dev.process.restart().await;
    api.create("Bulk", "old", json!({"parts": []})).await;
    advance(&api, "31d").await;
    assert_eq!(stored(&api).await, 0);

    let (redis, location) = (Redis::start(), dev.folder.path().join("archive"));
    let role = |args: &[&str]| casework(args).env("CASEWORK_REDIS", &redis.url()).env("CASEWORK_PARTITIONS", "2");
    let start_api = || role(&["api", "--amqp", &RabbitMq::shared().url()]);
    succeeds(role(&["restore", text(&dev.folder.path().join("all.export"))])).await;

    let again = json!({"type": "Task", "id": "old"});
    let denying = Mock::start(|_| Answer::Now(403, json!({}))).await;
    let port = denying.url.rsplit(':').next().unwrap().trim_end_matches('/').parse().unwrap();
    let cut_off = s3::on(start_api(), port, "test-key", "old").start().await;
    assert_refused(cut_off.api().post("/v1/cases", again.clone()).await, 503, "was restored from");

    let process = start_api().args(&["--archive", text(&location)]).start().await;
    assert_refused(process.api().post("/v1/cases", again).await, 409, "exists");
    process.api().create("Task", "new", json!({})).await;
}

#[tokio::test]
async fn a_damaged_part_of_the_list_of_ids_is_filled_again() {
    let mut dev = Dev::start(APP).await;
    dev.api.create("Bulk", "abc", json!({"parts": []})).await;
    advance(&dev.api, "31d").await;
    assert!(dev.process.stop().await.success());
    // The SHA-256 of both ids begins with ba7.
    let (record, neighbour) = ("!archived:ba7", "n3921");
    let store = EmbeddedStore::open(dev.folder.path(), 1).unwrap();
    let mut damaged = 0;
    for partition in (0..store.partitions()).map(Partition) {
        if store.read(partition, &[Read::Head(record.into())]).await.unwrap()[0].is_some() {
            store.load(partition, &[Dumped::Head { id: record.into(), value: "damage".into() }]).await.unwrap();
            damaged += 1;
        }
    }
    assert_eq!(damaged, 1);
    drop(store);

    let elsewhere = |launch: Launch| launch.args(&["--archive", "elsewhere"]);
    let mut dev = Dev::on(dev.folder, elsewhere).await;
    let task = |id| json!({"type": "Task", "id": id});
    assert_refused(dev.api.post("/v1/cases", task(neighbour)).await, 503, "may be archived");
    dev.process.kill();
    let mut dev = Dev::on(dev.folder, |launch| launch).await;
    dev.process.logged("was filled again").await;
    dev.process.kill();
    let dev = Dev::on(dev.folder, elsewhere).await;
    assert_refused(dev.api.post("/v1/cases", task("abc")).await, 503, "abc may be archived, and");
    dev.api.post("/v1/cases", task(neighbour)).await.ok();
}

#[tokio::test]
#[ignore = "needs SeaweedFS"]
async fn an_empty_database_is_filled_from_a_bucket() {
    let mut dev = s3::dev(S3::shared().port(), &namespace()).await;
    dev.api.deploy(APP).await;
    dev.api.create("Bulk", "B", json!({"parts": vec![0; 40]})).await;
    dev.api.create("Task", "T", json!({})).await;
    advance(&dev.api, "31d").await;
    assert_eq!(stored(&dev.api).await, 1);
    let events = async |api: &Api| {
        let mut events = get(api, "/v1/events?limit=10000").await["items"].as_array().unwrap().clone();
        events.sort_by_key(|event| event["case"].to_string());
        events
    };
    let before = events(&dev.api).await;

    dev.process.kill();
    std::fs::remove_file(dev.folder.path().join("casework.sqlite")).unwrap();
    let api = dev.process.restart().await;
    assert_eq!(api.wait_for("/v1/cases?where=true&limit=0", |_| true).await["total"], 42);
    assert_eq!(events(&api).await, before);
}

#[tokio::test]
async fn the_wrong_archive_is_not_taken_for_an_empty_one() {
    let mut dev = Dev::start(APP).await;
    dev.api.create("Order", "O", json!({"parts": []})).await;
    advance(&dev.api, "31d").await;
    dev.process.kill();
    let dev = Dev::on(dev.folder, |launch| launch.args(&["--archive", "elsewhere"])).await;
    assert_refused(dev.api.get("/v1/cases/O").await, 503, "--archive");
    assert_refused(dev.api.post("/v1/cases", json!({"type": "Task", "id": "O"})).await, 503, "--archive");
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn a_fleet_archives_once_a_worker_has_an_archive() {
    let mut fleet = Fleet::start(env!("CARGO_BIN_EXE_casework-under-test"), 1, 1).await;
    let (api, folder) = (fleet.api.api(), TempDir::new().unwrap());
    api.deploy(&APP.replace("30d", "1s")).await;
    api.create("Bulk", "B", json!({"parts": vec![0; 600]})).await;
    fleet.workers[0].logged("start it with --archive").await;
    assert_eq!(stored(&api).await, 601);

    fleet.workers[0].stop().await;
    let with_archive = |role| fleet.launch(&[role, "--archive", text(folder.path())]).start();
    let (_first, _second, reader) = tokio::join!(with_archive("worker"), with_archive("worker"), with_archive("api"));
    // A list reads the archive for a case that leaves under it, which the first API cannot.
    until("the family has left", async || stored(&reader.api()).await == 0).await;
    assert_refused(api.get("/v1/cases/B.7").await, 503, "--archive");
    assert_eq!(get(&reader.api(), "/v1/cases/B.7").await["data"]["seen"], true);
}
