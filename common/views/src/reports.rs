//! The items of reports. `group` is the value that the cases have for the report's `by`, and `null` if they have none.

use serde::Serialize;
use serde_json::Value;

/// The visits to one stage that have ended.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct StageTimes {
    #[serde(rename = "type")]
    pub case_type: String,
    pub stage: String,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<crate::shapes::IndexValue>))]
    pub group: Value,
    pub visits: i64,
    pub mean_ms: i64,
    pub median_ms: i64,
    pub p90_ms: i64,
}

/// The tasks of one step that have ended.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TaskTimes {
    #[serde(rename = "type")]
    pub case_type: String,
    pub step: String,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<crate::shapes::IndexValue>))]
    pub group: Value,
    pub visits: i64,
    pub mean_ms: i64,
    pub median_ms: i64,
    pub p90_ms: i64,
    /// The part of `mean_ms` in which a task had no operator.
    pub mean_unclaimed_ms: i64,
}

/// What became of the SLAs of one name.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SlaOutcomes {
    pub sla: String,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<crate::shapes::IndexValue>))]
    pub group: Value,
    pub met: i64,
    /// Those that have passed their deadline, whether they have ended or not.
    pub breached: i64,
    pub running: i64,
}

/// One day's cases.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DayVolume {
    #[cfg_attr(feature = "openapi", schema(format = Date))]
    pub day: String,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<crate::shapes::IndexValue>))]
    pub group: Value,
    pub created: i64,
    pub resolved: i64,
    /// At the end of the day.
    pub open: i64,
}
