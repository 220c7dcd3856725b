//! The archive on a real S3 server.

use casework_servers::{Proxy, S3, namespace};
use casework_tests::eventually;
use futures::TryStreamExt;
use object_store::ObjectStore;
use object_store::aws::AmazonS3Builder;
use reqwest::Method;

use super::*;

/// With an endpoint and a key, a client asks nothing of any other address.
pub fn client(launch: Launch, port: u16, key: &str) -> Launch {
    let endpoint = format!("http://127.0.0.1:{port}");
    let variables = [
        ("AWS_ENDPOINT", endpoint.as_str()),
        ("AWS_ENDPOINT_URL", &endpoint),
        ("AWS_ENDPOINT_URL_S3", &endpoint),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_ACCESS_KEY_ID", key),
        ("AWS_SECRET_ACCESS_KEY", S3::SECRET),
    ];
    variables.into_iter().fold(launch, |launch, (name, value)| launch.env(name, value))
}

/// Keeps both the archive and the files under a prefix.
pub fn on(launch: Launch, port: u16, key: &str, prefix: &str) -> Launch {
    let location = format!("s3://cases/{prefix}");
    client(launch, port, key).env("CASEWORK_ARCHIVE", &location).env("CASEWORK_FILES", &location)
}

pub async fn dev(port: u16, prefix: &str) -> Dev {
    Dev::on(TempDir::new().unwrap(), |launch| on(launch, port, "casework", prefix)).await
}

/// The names of all the objects under a prefix.
pub async fn objects(prefix: &str) -> Vec<String> {
    casework_runtime::install_tls();
    let bucket = AmazonS3Builder::new()
        .with_endpoint(format!("http://127.0.0.1:{}", S3::shared().port()))
        .with_allow_http(true)
        .with_bucket_name("cases")
        .with_access_key_id("casework")
        .with_secret_access_key(S3::SECRET);
    let listed = bucket.build().unwrap().list(Some(&prefix.into()));
    listed.map_ok(|object| object.location.to_string()).try_collect().await.unwrap()
}

#[tokio::test]
#[ignore = "needs SeaweedFS"]
async fn while_the_archive_hangs_only_its_own_ids_are_refused() {
    let (proxy, prefix) = (Proxy::to(S3::shared().port()), namespace());
    let Dev { api, process: _process, folder: _folder } = dev(proxy.port(), &prefix).await;
    api.deploy(&APP.replace("  Task:\n", "  Task:\n    prefix: T\n")).await;
    api.create("Bulk", "T-1", json!({"parts": [0]})).await;
    advance(&api, "31d").await;
    assert_eq!(stored(&api).await, 0);

    proxy.black_hole();
    api.create("Task", "new", json!({})).await;
    assert_eq!(api.post("/v1/cases", json!({"type": "Task"})).await.ok()["id"], "T-2");
    api.post("/v1/cases", json!({"type": "Task", "parent": "new", "key": "a"})).await.ok();
    api.post("/v1/cases", json!({"type": "Task", "parent": "new", "key": "b", "depends_on": ["a"]})).await.ok();
    let again = async || api.post("/v1/cases", json!({"type": "Task", "id": "T-1"})).await;
    let (top, child) = tokio::join!(again(), api.get("/v1/cases/T-1.1"));
    assert_refused(top, 503, "T-1 may be archived, and the archive is unavailable");
    assert_refused(child, 503, "T-1.1 may be archived");

    proxy.heal();
    let answered = async |request: &dyn Fn() -> reqwest::RequestBuilder| {
        let send = async || Api::try_send(request()).await.ok().filter(|reply| reply.status != 503);
        eventually("it answers", send).await
    };
    let create = || api.request(Method::POST, "/v1/cases").json(&json!({"type": "Task", "id": "T-1"}));
    assert_refused(answered(&create).await, 409, "exists");
    answered(&|| api.request(Method::POST, "/v1/cases/T-1/purge").json(&json!({}))).await.ok();
    // The reply counts only what was left after any 503, and the oldest entry of the audit log all that there was.
    let purges = get(&api, "/v1/audit?event=purged").await;
    assert_eq!(purges["items"].as_array().unwrap().last().unwrap()["cases"], 2, "{purges}");
    assert_eq!(answered(&|| api.request(Method::GET, "/v1/cases/T-1.1")).await.status, 404);
    answered(&create).await.ok();
    assert!(objects(&prefix).await.iter().all(|name| name.contains("/casework-")));
}

#[tokio::test]
#[ignore = "needs SeaweedFS"]
async fn the_doctor_names_the_right_that_a_key_lacks() {
    let prefix = namespace();
    let doctor = |key| on(casework(&["doctor"]), S3::shared().port(), key, &prefix);
    assert_eq!(succeeds(doctor("casework")).await.matches("it can be listed").count(), 2);
    assert_eq!(objects(&prefix).await, [""; 0]);
    fails(doctor("no-list"), "s3:ListBucket").await;
    fails(doctor("read-only"), "s3:PutObject").await;
}
