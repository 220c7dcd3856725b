//! As much of S3 as an archive uses, on loopback.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::IntoResponse;
use casework_tests::Launch;

#[derive(Clone, Default)]
pub struct Bucket(Arc<Mutex<Contents>>);

#[derive(Default)]
pub struct Contents {
    pub objects: BTreeMap<String, Bytes>,
    /// Writing is refused once there are this many objects.
    pub room: Option<usize>,
    /// The next change is made, and never answered.
    pub stalls: bool,
}

impl Bucket {
    /// Serves until the test ends, and returns what makes a process use it.
    pub async fn serve(&self) -> impl Fn(Launch) -> Launch + use<> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new().fallback(answer).with_state(self.clone());
        tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        move |launch| {
            let variables = [
                ("CASEWORK_ARCHIVE", "s3://cases/old"),
                ("AWS_ENDPOINT", &endpoint),
                ("AWS_ENDPOINT_URL", &endpoint),
                ("AWS_ENDPOINT_URL_S3", &endpoint),
                ("AWS_ALLOW_HTTP", "true"),
                ("AWS_ACCESS_KEY_ID", "test-key"),
                ("AWS_SECRET_ACCESS_KEY", "test-secret"),
            ];
            variables.into_iter().fold(launch, |launch, (name, value)| launch.env(name, value))
        }
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }
}

async fn answer(
    State(bucket): State<Bucket>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> impl IntoResponse {
    let (status, body) = apply(&mut bucket.contents(), &method, &uri, &headers, body);
    if method != Method::GET && status == StatusCode::OK && std::mem::take(&mut bucket.contents().stalls) {
        std::future::pending::<()>().await;
    }
    (status, [("etag", "\"1\""), ("last-modified", "Mon, 04 Jan 2027 09:00:00 GMT")], body)
}

fn apply(contents: &mut Contents, method: &Method, uri: &Uri, headers: &HeaderMap, body: Bytes) -> (StatusCode, Bytes) {
    let Contents { objects, room, .. } = contents;
    let (path, none) = (uri.path().to_owned(), Bytes::new());
    let is_signed = headers.get("authorization").is_some_and(|value| value.to_str().unwrap().contains("test-key"));
    match *method {
        _ if !is_signed => (StatusCode::FORBIDDEN, none),
        Method::GET => objects.get(&path).map_or((StatusCode::NOT_FOUND, none), |body| (StatusCode::OK, body.clone())),
        Method::PUT if room.is_some_and(|room| objects.len() >= room) => (StatusCode::FORBIDDEN, none),
        Method::PUT if headers.contains_key("if-none-match") && objects.contains_key(&path) => {
            (StatusCode::PRECONDITION_FAILED, none)
        }
        Method::PUT => {
            objects.insert(path, body);
            (StatusCode::OK, none)
        }
        Method::POST if uri.query().is_some_and(|query| query.starts_with("delete")) => {
            let keys = str::from_utf8(&body).unwrap().split("<Key>").skip(1).filter_map(|rest| rest.split('<').next());
            let deleted = keys.inspect(|key| _ = objects.remove(&format!("/cases/{key}")));
            let deleted: String = deleted.map(|key| format!("<Deleted><Key>{key}</Key></Deleted>")).collect();
            (StatusCode::OK, format!("<DeleteResult>{deleted}</DeleteResult>").into())
        }
        _ => (StatusCode::NOT_IMPLEMENTED, none),
    }
}
