//! Schedules: each is a record that is due when it next fires.

use std::borrow::Cow;
use std::sync::Arc;

use casework_calendar::{Calendar, Instant, Zone};
use casework_engine::{Actor, Lane, Version, read_mail};
use casework_model::{App, Schedule, Scope, Var};
use casework_store::RecordId;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::invalid;
use crate::write::Batch;
use crate::{Caller, NewCase, Result, Snapshot};

#[derive(Serialize, Deserialize)]
struct Armed {
    /// The cron expression and the zone that `next` comes from.
    source: (String, String),
    next: Option<Instant>,
}

impl Batch {
    /// Fires a schedule if its time has come, and follows deploys, each of which writes to it.
    pub(super) async fn fire_schedule(&mut self, id: &RecordId, name: &str) -> Result<()> {
        // A deploy's letter can arrive before its epoch does.
        let snapshot = self.service.refresh().await?;
        let deploys = read_mail::<Version>(&self.record(id).mail)?;
        let Some((app, schedule)) =
            snapshot.latest().and_then(|(_, app)| Some((app, app.unpinned.schedules.get(name)?)))
        else {
            self.record(id).delete().due(&Lane::Sla, None);
            return Ok(());
        };
        let (zone, now) = (&app.time_zone, self.now);
        let source_in =
            |app: &App| Some((app.unpinned.schedules.get(name)?.text.clone(), app.time_zone.name().to_owned()));
        let source = source_in(app).unwrap_or_default();
        // Several deploys may be waiting. It counts from the first of those since which it has not changed.
        let is_same = |version| snapshot.catalog.app(version).ok().and_then(source_in).as_ref() == Some(&source);
        let changed = deploys.iter().map(|(_, version)| *version).filter(|version| !is_same(*version)).max();
        let since = deploys.iter().filter(|(_, version)| Some(*version) > changed);
        let deployed_at = since.map(|(at, _)| *at).min().unwrap_or(now);
        let mut next = match self.get::<Armed>(id)? {
            Some(armed) if armed.source == source => armed.next,
            _ => schedule.cron.next_after(zone, deployed_at),
        };
        if let Some(due) = next.filter(|due| *due <= now) {
            let time = schedule.cron.latest_until(zone, now).map_or(due, |latest| latest.max(due));
            // The key makes this firing create one case, even if this commit is lost and another worker fires it again.
            let caller = Caller { actor: Actor::Sla, once: None }.with_key(format!("{name}\0{time}").as_bytes());
            self.service.create(&caller, Firing { time, app, snapshot: &snapshot }.request(schedule)?).await?;
            next = schedule.cron.next_after(zone, now);
        }
        let held = self.put(id, &Armed { source, next })?.consume_mail();
        held.due(&Lane::Sla, if held.more_mail { Some(now) } else { next });
        Ok(())
    }
}

struct Firing<'a> {
    time: Instant,
    app: &'a App,
    snapshot: &'a Snapshot,
}

impl Firing<'_> {
    fn request(&self, schedule: &Schedule) -> Result<NewCase> {
        let case_type = schedule.case_type.eval(self).map_err(invalid)?;
        let case_type = case_type
            .as_str()
            .ok_or_else(|| invalid(format!("expected the name of a case type, found {case_type}")))?;
        let data = schedule.data.as_ref().map(|data| data.eval(self)).transpose().map_err(invalid)?;
        Ok(NewCase {
            case_type: case_type.into(),
            data: data.map(Cow::into_owned).unwrap_or_default(),
            ..NewCase::default()
        })
    }
}

impl Scope for Firing<'_> {
    fn get(&self, var: Var) -> Cow<'_, Value> {
        Cow::Owned(if matches!(var, Var::Settings) {
            self.snapshot.catalog.unpinned.settings.clone().into()
        } else {
            Value::Null
        })
    }

    fn now(&self) -> Instant {
        self.time
    }

    fn zone(&self) -> &Zone {
        &self.app.time_zone
    }

    fn calendar(&self, name: &str) -> Option<Arc<Calendar>> {
        self.snapshot.catalog.unpinned.calendars.get(name).cloned()
    }
}
