//! Reports on stages, tasks, SLAs and volume, from the database.

use casework_calendar::{Date, Instant, Zone};
use casework_database::Scope;
use casework_engine::view::{DayVolume, SlaOutcomes, StageTimes, TaskTimes};
use futures::future::OptionFuture;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{CaseFilter, Named, check_known, search};
use crate::cases::CaseReader;
use crate::error::{Result, invalid};
use crate::{copy, room};

/// About what an item takes with its JSON, besides its group.
const ITEM_BYTES: usize = 512;
/// JSON spells out a control character in six bytes.
const BYTES_PER_LETTER: usize = 7;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReportQuery {
    #[serde(rename = "type")]
    pub case_type: Option<String>,
    /// Only the cases for which this holds, as in a search.
    #[serde(rename = "where")]
    pub condition: Option<String>,
    /// The field whose value is each item's `group`, such as `data.team`.
    pub by: Option<String>,
    /// When the period starts: a date or a time, in the application's zone unless it has an offset.
    pub from: Option<String>,
    /// The last date in the period, or the first time after it.
    pub to: Option<String>,
}

/// Makes each report's type and function. A generic type would have no good name in generated clients.
macro_rules! reports {
    ($($name:ident: $report:ident of $item:ident, by $method:ident;)+) => {$(
        #[derive(Debug, Serialize, ToSchema)]
        pub struct $report {
            pub items: Vec<$item>,
            /// The application's.
            pub time_zone: String,
            /// The age of the oldest change that the database does not have yet.
            pub lag_ms: u64,
        }

        pub async fn $name(reader: &CaseReader, query: &ReportQuery) -> Result<$report> {
            let (scope, (database, lag_ms)) = (scope(reader, query).await?, copy::for_reading(reader).await?);
            // Its rows can be as large as an export's. Running only a few also leaves connections for searches and the feed.
            let _place = reader.storage.room().exports.take(room::LARGE).await?;
            let items = database.$method(&scope).await?;
            let letters: usize = items.iter().filter_map(|item| item.group.as_str()).map(str::len).sum();
            room::reserve(items.len() * ITEM_BYTES + letters * BYTES_PER_LETTER).await?;
            Ok($report { items, time_zone: scope.zone.name().into(), lag_ms })
        }
    )+};
}

reports! {
    stages: StageReport of StageTimes, by stage_times;
    tasks: TaskReport of TaskTimes, by task_times;
    slas: SlaReport of SlaOutcomes, by sla_outcomes;
    volume: VolumeReport of DayVolume, by volume;
}

async fn scope(reader: &CaseReader, ReportQuery { case_type, condition, by, from, to }: &ReportQuery) -> Result<Scope> {
    if let Some(name) = case_type {
        check_known(reader, Named::Type, name, None).await?;
    }
    let condition = OptionFuture::from(condition.as_ref().map(|text| search::condition(reader, text))).await;
    let cases = CaseFilter { condition: condition.transpose()?, ..CaseFilter::default() }.search(reader);
    let by = by.as_ref().map(|text| search::field("by", text)).transpose()?;
    let (zone, now) = search::zone_and_time(reader).await?;
    let from = from.as_ref().map(|text| time("from", text, &zone)).transpose()?;
    let end = |text: &String| match text.trim().parse::<Date>() {
        Ok(last) => Ok(zone.start_of(last.plus(1))),
        Err(_) => time("to", text, &zone),
    };
    let to = to.as_ref().map(end).transpose()?;
    if let Some((from, to)) = from.zip(to).filter(|(from, to)| from >= to) {
        return Err(invalid(format!("expected `to` to be after `from`, found a period from {from} until {to}")));
    }
    Ok(Scope { cases, case_type: case_type.clone(), by, from, to, zone, now })
}

fn time(parameter: &str, text: &str, zone: &Zone) -> Result<Instant> {
    zone.parse_time(text).map_err(|error| invalid(format!("`{parameter}`: {error}")))
}
