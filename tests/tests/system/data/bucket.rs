//! As much of S3 as an archive and a file store use, on loopback.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::IntoResponse;
use casework_tests::Launch;
use reqwest::Url;

/// Names to a page of a list.
const PAGE: usize = 10;

#[derive(Clone, Default)]
pub struct Bucket(Arc<Mutex<Contents>>);

#[derive(Default)]
pub struct Contents {
    pub objects: BTreeMap<String, Bytes>,
    /// Of the one object that is being sent in parts, by number.
    parts: BTreeMap<String, Bytes>,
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
        let routes = axum::Router::new().fallback(answer).layer(DefaultBodyLimit::disable()).with_state(self.clone());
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
    if !method.is_safe() && status == StatusCode::OK && std::mem::take(&mut bucket.contents().stalls) {
        std::future::pending::<()>().await;
    }
    let stamps = [("etag", "\"1\""), ("last-modified", "Mon, 04 Jan 2027 09:00:00 GMT")];
    let range = headers.get("range").and_then(|range| range.to_str().unwrap().strip_prefix("bytes=")?.split_once('-'));
    let Some((first, last)) = range.filter(|_| status == StatusCode::OK) else { return (status, stamps, None, body) };
    let sent = [("content-range", format!("bytes {first}-{last}/{}", body.len()))];
    (
        StatusCode::PARTIAL_CONTENT,
        stamps,
        Some(sent),
        body.slice(first.parse::<usize>().unwrap()..=last.parse().unwrap()),
    )
}

fn apply(contents: &mut Contents, method: &Method, uri: &Uri, headers: &HeaderMap, body: Bytes) -> (StatusCode, Bytes) {
    let Contents { objects, parts, room, .. } = contents;
    let (path, none) = (uri.path().to_owned(), Bytes::new());
    let is_signed = headers.get("authorization").is_some_and(|value| value.to_str().unwrap().contains("test-key"));
    let query = uri.query().unwrap_or_default();
    match *method {
        _ if !is_signed => (StatusCode::FORBIDDEN, none),
        Method::GET if query.contains("list-type") => (StatusCode::OK, list(objects, uri).into()),
        Method::GET | Method::HEAD => {
            objects.get(&path).map_or((StatusCode::NOT_FOUND, none), |body| (StatusCode::OK, body.clone()))
        }
        Method::PUT if room.is_some_and(|room| objects.len() >= room) => (StatusCode::FORBIDDEN, none),
        Method::PUT if headers.contains_key("if-none-match") && objects.contains_key(&path) => {
            (StatusCode::PRECONDITION_FAILED, none)
        }
        Method::POST if query.starts_with("uploads") => (StatusCode::OK, "<R><UploadId>1</UploadId></R>".into()),
        Method::PUT if query.contains("partNumber") => {
            parts.insert(query.into(), body);
            (StatusCode::OK, none)
        }
        Method::POST if query.starts_with("uploadId") => {
            objects.insert(path, Vec::from_iter(std::mem::take(parts).into_values()).concat().into());
            (StatusCode::OK, "<R><ETag>1</ETag></R>".into())
        }
        Method::PUT => {
            objects.insert(path, body);
            (StatusCode::OK, none)
        }
        Method::POST if query.starts_with("delete") => {
            let keys = str::from_utf8(&body).unwrap().split("<Key>").skip(1).filter_map(|rest| rest.split('<').next());
            let deleted = keys.inspect(|key| _ = objects.remove(&format!("/cases/{key}")));
            let deleted: String = deleted.map(|key| format!("<Deleted><Key>{key}</Key></Deleted>")).collect();
            (StatusCode::OK, format!("<DeleteResult>{deleted}</DeleteResult>").into())
        }
        _ => (StatusCode::NOT_IMPLEMENTED, none),
    }
}

/// The objects and the folders in a folder, or with no `delimiter` all the objects below it.
fn list(objects: &BTreeMap<String, Bytes>, uri: &Uri) -> String {
    let url = Url::parse(&format!("http://bucket{uri}")).unwrap();
    let parameter = |name: &str| url.query_pairs().find(|(key, _)| key == name).unwrap_or_default().1.into_owned();
    let (prefix, after) = (parameter("prefix"), parameter("continuation-token"));
    let inside = objects.keys().filter_map(|path| path.strip_prefix("/cases/")?.strip_prefix(&prefix));
    let ends_name = |c: char| parameter("delimiter").contains(c);
    let names = BTreeSet::from_iter(inside.filter_map(|rest| rest.split_inclusive(&ends_name).next()));
    let page = Vec::from_iter(names.into_iter().filter(|name| *name > after.as_str()).take(PAGE));
    let element = |name: &&str| match objects.get(&format!("/cases/{prefix}{name}")).map(Bytes::len) {
        Some(size) => format!(
            "<Contents><Key>{prefix}{name}</Key><Size>{size}</Size><LastModified>2027-01-04T09:00:00Z</LastModified></Contents>"
        ),
        None => format!("<CommonPrefixes><Prefix>{prefix}{name}</Prefix></CommonPrefixes>"),
    };
    let mut elements = Vec::from_iter(page.iter().map(element));
    elements.extend(page.get(PAGE - 1).map(|last| format!("<NextContinuationToken>{last}</NextContinuationToken>")));
    elements.sort();
    format!("<ListBucketResult>{}</ListBucketResult>", elements.concat())
}
