//! Reports, as JSON or CSV.

use axum::Json;
use axum::response::{IntoResponse, Response};
use casework_service::queries::reports::{self, ReportQuery, SlaReport, StageReport, TaskReport, VolumeReport};
use serde::Serialize;

use super::export::{self, Format, Shape};
use crate::extract::{Backend, Params};
use crate::problem::Result;

/// Report how long each stage takes
///
/// It counts the visits that ended in the period.
#[utoipa::path(get, path = "/v1/reports/stages", params(ReportQuery, Shape), responses((status = OK, body = StageReport)))]
pub(super) async fn report_stages(node: Backend, query: Params<ReportQuery>, shape: Params<Shape>) -> Result<Response> {
    let report = reports::stages(&node.service.reader, &query.0).await?;
    respond(shape.0, "stages.csv", &report, &report.items)
}

/// Report how long each step's tasks take
///
/// It counts the tasks that ended in the period.
#[utoipa::path(get, path = "/v1/reports/tasks", params(ReportQuery, Shape), responses((status = OK, body = TaskReport)))]
pub(super) async fn report_tasks(node: Backend, query: Params<ReportQuery>, shape: Params<Shape>) -> Result<Response> {
    let report = reports::tasks(&node.service.reader, &query.0).await?;
    respond(shape.0, "tasks.csv", &report, &report.items)
}

/// Report how many SLAs were met and breached
///
/// It counts the SLAs that started in the period.
#[utoipa::path(get, path = "/v1/reports/slas", params(ReportQuery, Shape), responses((status = OK, body = SlaReport)))]
pub(super) async fn report_slas(node: Backend, query: Params<ReportQuery>, shape: Params<Shape>) -> Result<Response> {
    let report = reports::slas(&node.service.reader, &query.0).await?;
    respond(shape.0, "slas.csv", &report, &report.items)
}

/// Report how many cases were created, resolved and open on each day
///
/// Every group has an item for every day, from that of the first case by default, and up to today.
#[utoipa::path(get, path = "/v1/reports/volume", params(ReportQuery, Shape), responses((status = OK, body = VolumeReport)))]
pub(super) async fn report_volume(node: Backend, query: Params<ReportQuery>, shape: Params<Shape>) -> Result<Response> {
    let report = reports::volume(&node.service.reader, &query.0).await?;
    respond(shape.0, "volume.csv", &report, &report.items)
}

fn respond<T: Default + Serialize>(shape: Shape, file: &str, report: &impl Serialize, items: &[T]) -> Result<Response> {
    if shape.format == Some(Format::Csv) { export::table(file, items) } else { Ok(Json(report).into_response()) }
}
