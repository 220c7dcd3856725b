//! Files, in memory. The system tests have folders, buckets and crashes.

use std::convert::Infallible;

use axum::body::Body;
use casework_api::Access;
use casework_runtime::Node;
use casework_service::model::Limits;
use casework_service::{FileStore, Options, Service};
use futures::{StreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::support::{Api, Reply, START, node_on};

fn path(name: &str) -> String {
    format!("/v1/cases/a/files/{}", utf8_percent_encode(name, NON_ALPHANUMERIC))
}

async fn upload(api: &Api, name: &str, content: impl Into<Body>) -> Reply {
    api.send("PUT", &path(name), content).await
}

async fn with_case(api: Api) -> Api {
    api.open("Task", "a").await;
    api
}

async fn names(api: &Api) -> Vec<Value> {
    api.case("a").await["files"].as_array().unwrap().iter().map(|file| file["name"].clone()).collect()
}

/// Uploads a file, and does something between its two halves.
async fn upload_around(api: &Api, meanwhile: impl Future<Output = ()>) -> Reply {
    let ((begun, has_begun), (done, is_done)) = (oneshot::channel(), oneshot::channel());
    let rest = async {
        begun.send(()).unwrap();
        is_done.await.unwrap()
    };
    let halves = stream::iter(["first "]).chain(stream::once(rest)).map(Ok::<_, Infallible>);
    let between = async {
        has_begun.await.unwrap();
        meanwhile.await;
        done.send("second").unwrap();
    };
    tokio::join!(upload(api, "slow", Body::from_stream(halves)), between).0
}

#[tokio::test]
async fn a_file_is_stored_replaced_and_deleted() {
    let api = with_case(Api::start().await).await;
    let case = upload(&api.by("ana"), "deed.pdf", "one").await.ok();
    assert_eq!(case["files"], json!([{"name": "deed.pdf", "size": 3, "by": "ana", "at": START}]));
    assert_eq!(case["attachments"], json!([]));
    upload(&api, "empty", "").await.ok();
    upload(&api, "deed.pdf", "the second").await.ok();
    assert_eq!(names(&api).await, ["empty", "deed.pdf"]);
    assert_eq!([api.get(&path("deed.pdf")).await.text, api.get(&path("empty")).await.text], ["the second", ""]);

    api.send("DELETE", &path("deed.pdf"), ()).await.ok();
    for method in ["GET", "DELETE"] {
        api.send(method, &path("deed.pdf"), ()).await.refused(404, "there is no file");
    }
    let events = api.each("event", "/v1/cases/a/history").await;
    assert!(events.ends_with(&["attached", "attached", "attached", "file_deleted"].map(Value::from)), "{events:?}");
    assert!(!String::from_utf8_lossy(&api.stored().await).contains("!stray"));
}

#[tokio::test]
async fn a_name_stays_text_and_a_page_is_only_saved() {
    let api = with_case(Api::start().await).await;
    upload(&api, "e\u{301}\"; x=%41.html", "<script>").await.ok();
    let Reply { headers, text, .. } = api.get(&path("é\"; x=%41.html")).await;
    let disposition = "attachment; filename=\"___ x__41.html\"; filename*=UTF-8''%C3%A9%22%3B%20x%3D%2541%2Ehtml";
    let found = ["content-disposition", "content-type", "x-content-type-options"].map(|name| &headers[name]);
    assert_eq!(found, [disposition, "application/octet-stream", "nosniff"]);
    assert_eq!(text, "<script>");
    for name in ["..", "../b", "a\\b", "a\r\nSet-Cookie: b", "\u{202e}fdp.exe", " ", &"n".repeat(256)] {
        upload(&api, name, "x").await.refused(422, "expected a file's name");
    }
}

#[tokio::test]
async fn what_cannot_be_stored_is_refused_before_it_is_sent() {
    let limits = Limits { file_bytes: 5, files: 1, ..Limits::default() };
    let Node { service, broker, .. } = Node::in_memory();
    let options = Options { limits, files: Some(FileStore::in_memory()), ..Options::default() };
    let api = Api::running(Node::new(Service::new(service.storage.store().clone(), options), broker)).await;
    let never = || Body::from_stream(stream::pending::<Result<String, Infallible>>());

    upload(&api, "one", never()).await.refused(404, "there is no case");
    api.open("Task", "a").await;
    upload(&api.with("content-length", "6"), "one", never()).await.refused(413, "file_bytes");
    let endless = stream::iter(["abc", "def"]).chain(stream::pending()).map(Ok::<_, Infallible>);
    upload(&api, "one", Body::from_stream(endless)).await.refused(413, "file_bytes");
    upload(&api, "one", "12345").await.ok();
    upload(&api, "two", never()).await.refused(413, "the limit `files`");
    api.by("ana").verb("a", "lock", json!({})).await.ok();
    upload(&api, "one", never()).await.refused(423, "locked by ana");
    upload(&api.by("ana"), "one", "new").await.ok();
    assert!(!String::from_utf8_lossy(&api.stored().await).contains("!stray"));
}

#[tokio::test]
async fn a_process_with_no_file_store_takes_no_file_and_leaves_none_behind() {
    let api = with_case(Api::start().await).await;
    let without = Api::bare(node_on(api.node.service.storage.store().clone(), Limits::default()), Access::open());
    upload(&without, "one", "x").await.refused(501, "--files");
    upload(&api, "one", "x").await.ok();
    api.verb("a", "resolve", json!({"status": "Resolved-Done"})).await.ok();
    without.get(&path("one")).await.refused(503, "--files");
    without.verb("a", "purge", json!({})).await.refused(503, "--files");
    assert_eq!(api.get(&path("one")).await.text, "x");
}

#[tokio::test]
async fn an_upload_is_judged_again_when_it_ends() {
    let api = with_case(Api::start().await).await;
    let give = async |verb, body| drop(api.by("ana").verb("a", verb, body).await.ok());
    upload_around(&api, give("lock", json!({}))).await.refused(423, "locked by ana");
    give("unlock", json!({})).await;
    upload_around(&api, api.advance("1m")).await.refused(503, "nothing was stored");
    let replace_the_case = async {
        give("resolve", json!({"status": "Resolved-Done"})).await;
        give("purge", json!({})).await;
        api.open("Task", "a").await;
    };
    upload_around(&api, replace_the_case).await.refused(409, "purged during the upload");
    assert!(names(&api).await.is_empty());

    upload_around(&api, async { drop(upload(&api, "slow", "quick").await.ok()) }).await.ok();
    api.advance("1h").await;
    assert_eq!(api.get(&path("slow")).await.text, "first second");
    assert!(!String::from_utf8_lossy(&api.stored().await).contains("!stray"));
}

#[tokio::test]
async fn an_upload_that_wants_a_free_name_replaces_no_file() {
    let api = with_case(Api::start().await).await;
    let careful = api.with("if-none-match", "*");
    let get_ahead = async { drop(upload(&careful, "slow", "quick").await.ok()) };
    upload_around(&careful, get_ahead).await.refused(412, "has a file \"slow\" already");
    upload(&careful, " slow", "later").await.refused(412, "already");
    api.advance("1h").await;
    assert_eq!(api.get(&path("slow")).await.text, "quick");
    assert!(!String::from_utf8_lossy(&api.stored().await).contains("!stray"));
}

#[tokio::test]
async fn a_redaction_renames_files_and_keeps_them_apart() {
    let api = Api::start().await;
    let data = json!({"who": ["ana@secret.example", "bob@secret.example"]});
    api.create(json!({"type": "Task", "id": "a", "data": data})).await.ok();
    upload(&api, "from ana@secret.example", "one").await.ok();
    upload(&api, "from bob@secret.example", "two").await.ok();
    api.verb("a", "redact", json!({"paths": ["data.who"]})).await.ok();
    assert!(!String::from_utf8_lossy(&api.stored().await).contains("secret"));
    let mut contents = Vec::new();
    for name in names(&api).await {
        contents.push(api.get(&path(name.as_str().unwrap())).await.text);
    }
    assert_eq!(contents, ["one", "two"]);
}
