use casework_servers::{Postgres, RabbitMq, Redis};
use casework_tests::{Answer, Fleet, Mock, until};

use super::*;

const APP: &str = r#"
actions: {check: {url: "URL"}, pulled: {queue: limited}}
queues: {limited: {per_group: {concurrency: 1, rate: 1/h}}}
case_types:
  Claim:
    index: {email: =data.email}
    result: =data.email
    stages:
      - name: Work
        steps:
          - call: {action: check, input: {to: =data.email}, wait: false}
          - call: {action: pulled, group: =data.email, input: {to: =data.email}, wait: false}
          - assignment: {workbasket: desk, instructions: "='Write to ' + data.email"}
  Old:
    retain: 0s
    stages:
      - name: Work
        steps: [{create_case: {type: Kid, key: kid}}, {wait: {children: resolved}}]
  Kid:
    index: {email: =data.email}
    result: {to: =data.email}
    stages: [{name: Work, then: wait}]
"#;

/// Which of the store, the database, the archive and the feed have a text anywhere.
async fn holders(text: &str, fleet: &Fleet, redis: &Redis, archive: &Path) -> Vec<&'static str> {
    let setting = |name| redis.cli(&["CONFIG", "GET", name]).lines().nth(1).unwrap().to_owned();
    redis.cli(&["SAVE"]);
    let store = std::fs::read(Path::new(&setting("dir")).join(setting("dbfilename"))).unwrap();
    let dump = format!("SET xmlbinary = hex; SELECT schema_to_xml('{}', true, false, '')", fleet.namespace);
    let database = Postgres::shared().sql(&dump);
    assert!(database.contains("<event_rows>"), "{database}");
    let feed = fleet.api.api().get("/v1/events?limit=10000").await.ok().to_string();
    let hex: String = text.bytes().map(|byte| format!("{byte:02X}")).collect();
    let has = |bytes: &[u8]| [text, &hex].iter().any(|form| String::from_utf8_lossy(bytes).contains(form));
    let dumps = [("store", store), ("database", database.into()), ("archive", files(archive)), ("feed", feed.into())];
    dumps.into_iter().filter(|(_, bytes)| has(&with_frames_opened(bytes))).map(|(name, _)| name).collect()
}

fn files(path: &Path) -> Vec<u8> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read(path).unwrap(),
    }
}

#[tokio::test]
#[ignore = "needs Redis, RabbitMQ and PostgreSQL"]
async fn a_redacted_value_is_in_no_dump_of_the_store_the_database_or_the_archive() {
    let mock = Mock::start(|_| Answer::Now(422, json!({"error": "nobody is first@secret.example"}))).await;
    let (redis, archive) = (Redis::start_with(&["rdbcompression no"]), TempDir::new().unwrap());
    let base = casework(&[]).env("CASEWORK_DATABASE", &Postgres::shared().url());
    let base = base.env("CASEWORK_ARCHIVE", text(archive.path()));
    let fleet = Fleet::start_on(base, &redis.url(), &RabbitMq::shared().url(), 1, 1).await;
    let api = fleet.api.api();
    api.deploy(&APP.replace("URL", &mock.url)).await;
    for id in ["open", "resolved"] {
        api.create("Claim", id, json!({"email": "first@secret.example"})).await;
        api.wait_for(&format!("/v1/cases/{id}"), |case| case["broken"][0].is_object()).await;
    }
    api.create("Old", "old", json!({})).await;
    let ids = ["open", "resolved", "old.kid"];
    for (id, n) in ids.iter().flat_map(|id| (0..20).map(move |n| (id, n))) {
        let data = json!({"email": format!("{n}@secret.example"), "long": "x".repeat(9000)});
        let keyed = api.with_header("idempotency-key", &format!("{id}-{n}"));
        keyed.post(&format!("/v1/cases/{id}/update"), json!({"data": data})).await.ok();
    }
    for id in &ids[1..] {
        verb(&api, id, "resolve").await.ok();
    }
    let holders = async || holders("secret.example", &fleet, &redis, archive.path()).await;
    until("the family is archived", async || stored(&api).await == 2).await;
    assert_eq!(holders().await, ["store", "database", "archive", "feed"]);
    let long = self::holders(&"x".repeat(3000), &fleet, &redis, archive.path()).await;
    assert_eq!(long, holders().await, "a value is found even if it is only stored compressed");

    for id in ids {
        succeeds(fleet.launch(&["case", "redact", id, "data.email"])).await;
    }
    api.wait_for("/v1/cases?where=has(data.email)", |page| page["total"] == 0 && page["lag_ms"] == 0).await;
    assert_eq!(holders().await, [""; 0]);
    assert_eq!(get(&api, "/v1/cases?where=has(data.long)").await["total"], 3);
}
