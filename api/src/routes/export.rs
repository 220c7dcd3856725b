//! CSV: cases and their histories, which are read and sent a page at a time, and reports.

use std::borrow::Cow;
use std::future::ready;

use axum::body::Bytes;
use axum::response::{IntoResponse, Response};
use casework_service::engine::view::CaseView;
use casework_service::engine::{HistoryEntry, Json, Refusal, Rejection};
use casework_service::queries::{self, CaseFilter, Order};
use casework_service::room::{self, Taken, Work};
use casework_service::{Error, LeftOut, Page, Paging, Service};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::case_filter::{CaseQuery, Matching};
use super::reply::download;
use crate::body::SILENCE;
use crate::extract::{Backend, Params};
use crate::outflow::pipe;
use crate::problem::{Problem, Result};

const PAGE: usize = 500;
/// Rows of cases that are written at once.
const ROWS: usize = 4;
/// Histories that are read at once.
const READ_AHEAD: usize = 32;
/// How much of each one's changes is read at once.
const CHANGE_BYTES: usize = 128 << 10;
/// The most fields of the data that get a column without being asked for.
const FOUND_FIELDS: usize = 200;

/// The first five are the names that XES gives them, which process-mining tools recognise.
const EVENT_COLUMNS: [&str; 8] = [
    "case:concept:name",
    "concept:name",
    "time:timestamp",
    "org:resource",
    "lifecycle:transition",
    "case:type",
    "event",
    "details",
];

type Row = Vec<String>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Shape {
    /// CSV has everything that matches, whatever the limit and the cursor.
    #[param(inline)]
    pub format: Option<Format>,
}

#[derive(PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Format {
    Json,
    Csv,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct OnlyCsv {
    /// Always `csv`.
    format: Option<String>,
}

/// Export the histories of all matching cases as one event log
#[utoipa::path(get, path = "/v1/history", params(CaseQuery, OnlyCsv), responses(
    (status = OK, body = String, content_type = "text/csv"),
))]
pub(super) async fn event_log(
    node: Backend,
    Matching(filter): Matching,
    Params(OnlyCsv { format }): Params<OnlyCsv>,
) -> Result<Response> {
    if format.is_some_and(|format| format != "csv") {
        return Err(Problem::malformed("expected `format` to be csv, the event log's only format"));
    }
    let export = Export::begin(&node.service).await?;
    let (first, rest) = case_pages(&node.service, filter).await?;
    let service = node.service.clone();
    let of_page = move |Page { items, left_out, .. }: Page<CaseView>| {
        let (service, left_out) = (service.clone(), left_out.into_iter().map(left_out_event).collect());
        let histories = stream::iter(items).map(move |case| events(service.clone(), case)).buffered(READ_AHEAD);
        histories.try_flatten().chain(stream::once(ready(Ok(left_out))))
    };
    let histories = stream::once(ready(Ok(first))).chain(rest).map_ok(of_page).try_flatten();
    Ok(export.respond("history.csv", EVENT_COLUMNS.map(Into::into).into(), histories))
}

pub(super) async fn history(service: &Service, id: &str) -> Result<Response> {
    let export = Export::begin(service).await?;
    let events = events(service.clone(), queries::case(&service.reader, id).await?).await?;
    Ok(export.respond("history.csv", EVENT_COLUMNS.map(Into::into).into(), events))
}

/// The header is sent before most cases have been read, so by default the columns are the fields of the first page.
/// Any other field is kept in the last column.
pub(super) async fn cases(service: &Service, filter: CaseFilter, fields: Option<String>) -> Result<Response> {
    let export = Export::begin(service).await?;
    let (first, rest) = case_pages(service, filter).await?;
    let fields: Vec<String> = match fields {
        Some(fields) => fields.split_terminator(',').map(Into::into).collect(),
        None => {
            let mut found = IndexSet::new();
            for case in &first.items {
                found.extend(fields_of(&case.data).into_keys().take(FOUND_FIELDS));
                found.truncate(FOUND_FIELDS);
            }
            found.into_iter().collect()
        }
    };
    let data_columns = fields.iter().map(|field| format!("data.{field}"));
    let columns =
        CaseView::COLUMNS.map(Into::into).into_iter().chain(data_columns).chain(["other_data".into()]).collect();
    let pages = stream::once(ready(Ok(first))).chain(rest);
    let rows = pages.map_ok(move |Page { items, left_out, .. }| {
        let (fields, count) = (fields.clone(), fields.len());
        let left_out = left_out.into_iter().map(move |case| left_out_case(case, count));
        let rows = items.into_iter().map(move |case| case_row(case, &fields)).chain(left_out);
        stream::iter(rows).chunks(ROWS).map(Ok)
    });
    let rows = rows.try_flatten();
    Ok(export.respond("cases.csv", columns, rows))
}

/// Items that are all at hand, with a column for each of their fields.
pub(super) fn table<T: Default + Serialize>(file: &str, items: &[T]) -> Result<Response> {
    let fields = |item: &T| if let Value::Object(fields) = json!(item) { fields } else { Default::default() };
    let columns = fields(&T::default()).into_iter().map(|(name, _)| name).collect();
    let rows = items.iter().map(|item| fields(item).into_values().map(cell).collect());
    Ok(attachment(file, encode(std::iter::once(columns).chain(rows))?))
}

/// The first page is read at once, so that a failure can still be an error reply.
async fn case_pages(
    service: &Service,
    filter: CaseFilter,
) -> Result<(Page<CaseView>, impl Stream<Item = Result<Page<CaseView>>> + use<>)> {
    let mut pages = Box::pin(queries::case_pages(service.reader.clone(), filter, PAGE).err_into::<Problem>());
    Ok((pages.try_next().await?.unwrap_or(Page::whole(Vec::new())), pages.fuse()))
}

/// A case's events as rows, the first page of which has been read. A case that is purged meanwhile has no more.
async fn events(service: Service, case: CaseView) -> Result<impl Stream<Item = Result<Vec<Row>>>> {
    let CaseView { id, case_type, .. } = case;
    let read = move |cursor| {
        let (service, id, case_type) = (service.clone(), id.clone(), case_type.clone());
        async move {
            let paging = Paging { limit: Some(PAGE), cursor };
            let Page { items, next, .. } =
                match queries::history_in(Order::Oldest, &service.reader, &id, &paging, CHANGE_BYTES).await {
                    Err(Error::Rejected(Rejection { kind: Refusal::NotFound, .. })) => Page::whole(Vec::new()),
                    Err(error) if error.is_unreadable() => {
                        return Ok((vec![left_out_event(LeftOut { id, reason: error.to_string() })], None));
                    }
                    page => page?,
                };
            Ok::<_, Problem>((items.into_iter().map(|entry| event_row(&id, &case_type, entry)).collect(), next))
        }
    };
    let (first, next) = read(None).await?;
    let rest = stream::try_unfold(next, move |cursor: Option<String>| {
        let page = cursor.map(|cursor| read(Some(cursor)));
        async move { futures::future::OptionFuture::from(page).await.transpose() }
    });
    Ok(stream::once(ready(Ok(first))).chain(rest))
}

/// A case that cannot be read has only its id, and in the last column the reason.
fn left_out_case(LeftOut { id, reason }: LeftOut, fields: usize) -> Row {
    let blanks = vec![String::new(); CaseView::COLUMNS.len() - 1 + fields];
    [id].into_iter().chain(blanks).chain([cell(json!({"left_out": reason}))]).collect()
}

/// Stands in the event log for events that cannot be read.
fn left_out_event(LeftOut { id, reason }: LeftOut) -> Row {
    let mut row = vec![String::new(); EVENT_COLUMNS.len()];
    (row[0], row[6], row[7]) = (id, "left_out".into(), cell(json!({"reason": reason})));
    row
}

/// The top-level fields of a case's data, each as its text.
fn fields_of(data: &Json) -> IndexMap<String, &RawValue> {
    serde_json::from_str(data.text()).unwrap_or_default()
}

fn case_row(case: CaseView, fields: &[String]) -> Row {
    let mut data = fields_of(&case.data);
    let mut row = vec![
        case.id,
        case.case_type,
        case.version.to_string(),
        case.status,
        case.stage.unwrap_or_default(),
        case.urgency.to_string(),
        case.parent.unwrap_or_default(),
        case.created_at.to_string(),
        case.created_by,
        case.updated_at.to_string(),
        case.updated_by,
        case.resolved_at.map(|at| at.to_string()).unwrap_or_default(),
        text_cell(case.result.text()),
    ];
    row.extend(
        fields.iter().map(|field| data.swap_remove(field).map_or_else(String::new, |text| text_cell(text.get()))),
    );
    row.push(if data.is_empty() { String::new() } else { Json::of(&data).text().into() });
    row
}

fn event_row(id: &str, case_type: &str, entry: HistoryEntry) -> Row {
    let (activity, transition) = activity(&entry);
    let HistoryEntry { at, event, actor, details, changes } = entry;
    let changes = (!changes.is_null()).then(|| ("changes".into(), changes));
    let details = details.into_iter().map(|(name, value)| (name, Json::from(value))).chain(changes);
    let details = Json::of(&IndexMap::<_, _>::from_iter(details)).text().into();
    vec![id.into(), activity, at.to_string(), actor, transition.into(), case_type.into(), event, details]
}

/// What happened, in words that are the same in every case, and its place in XES's standard life cycle.
fn activity(entry: &HistoryEntry) -> (String, &'static str) {
    let said = |keys: &[&str]| keys.iter().filter_map(|key| entry.details.get(*key)?.as_str()).collect::<Vec<_>>();
    let transition = match entry.event.as_str() {
        "action_performed" => return (said(&["name", "action"]).join(": "), "complete"),
        "action_taken" => return (said(&["action"]).concat(), "complete"),
        "assignment_opened" => "schedule",
        "reassigned" | "released" => "reassign",
        "assignment_cancelled" | "call_cancelled" => "withdraw",
        "wait_began" | "call_started" => "start",
        "wait_ended" | "call_succeeded" => "complete",
        "call_failed" => "ate_abort",
        "step_skipped" => "manualskip",
        event => {
            let subject = said(&["to", "stage", "status", "sla", "milestone", "ticket", "signal", "step"]).join(" ");
            let event = event.replace('_', " ");
            return (if subject.is_empty() { event } else { format!("{event}: {subject}") }, "complete");
        }
    };
    (said(&["name", "step"]).concat(), transition)
}

fn cell(value: Value) -> String {
    text_cell(&value.to_string())
}

/// A string without its quotes, nothing for `null`, and any other JSON as it is.
fn text_cell(json: &str) -> String {
    serde_json::from_str(json).map_or_else(|_| json.into(), Option::unwrap_or_default)
}

/// Puts an apostrophe before what a spreadsheet would run as a formula.
fn defuse(cell: &str) -> Cow<'_, str> {
    let is_formula = cell.starts_with(['\t', '\r', '\n']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && cell.parse::<serde_json::Number>().is_err() { format!("'{cell}").into() } else { cell.into() }
}

fn encode(rows: impl IntoIterator<Item = Row>) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        row.iter().try_for_each(|cell| writer.write_field(defuse(cell).as_bytes())).map_err(Problem::internal)?;
        writer.write_record(None::<&[u8]>).map_err(Problem::internal)?;
    }
    writer.into_inner().map_err(Problem::internal)
}

fn attachment(file: &str, body: impl IntoResponse) -> Response {
    download(file, "text/csv; charset=utf-8", body)
}

/// The room for one export, for as long as it runs.
struct Export(Service, Taken);

impl Export {
    async fn begin(service: &Service) -> Result<Self> {
        Ok(Self(service.clone(), service.storage.room().exports.take(room::LARGE).await?))
    }

    fn respond(
        self,
        file: &str,
        columns: Row,
        rows: impl Stream<Item = Result<Vec<Row>>> + Send + 'static,
    ) -> Response {
        let chunks = stream::once(ready(Ok(vec![columns]))).chain(rows).map(|rows| encode(rows?).map(Bytes::from));
        let ((body, sending), Self(service, taken)) = (pipe(chunks, SILENCE), self);
        tokio::spawn(service.storage.room().share(Work::Export, async move {
            if let Err(problem) = sending.await {
                tracing::warn!(%problem, "an export was cut short");
            }
            drop(taken);
        }));
        attachment(file, body)
    }
}
