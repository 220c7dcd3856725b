//! Refusing a name that no version in use knows.
//!
//! The latest version is asked first, which reads nothing from the store. Older ones are loaded only for a name that it
//! lacks, and only if cases are on them.

use std::collections::BTreeSet;

use casework_engine::{Case, CaseId, Context, Version, unknown};
use casework_model::{App, Name, is_resolved, normalize};

use super::cases::census;
use crate::cases::CaseReader;
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Named {
    Type,
    Index,
    Signal,
    Ticket,
}

impl Named {
    fn among(self, app: &App) -> Vec<Name> {
        let types = app.case_types.values();
        match self {
            Self::Type => app.case_types.keys().cloned().collect(),
            Self::Index => types.flat_map(|case_type| &case_type.index).map(|(name, _)| name.clone()).collect(),
            Self::Signal => app.signal_waits(None).filter_map(|(_, on)| on.fixed_name()).collect(),
            Self::Ticket => app.tickets.iter().cloned().collect(),
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Type => "a case type",
            Self::Index => "an index",
            Self::Signal => "a signal that some wait takes",
            Self::Ticket => "a ticket that some step catches",
        }
    }
}

/// `case` is the case that the request is about. Its version is in use even if it is resolved or archived.
pub async fn check_known(reader: &CaseReader, what: Named, name: &str, case: Option<&str>) -> Result<()> {
    let name = &*if what == Named::Signal { normalize(name) } else { name.into() };
    let config = &reader.config;
    if config.snapshot().latest().is_some_and(|(_, app)| what.among(app).iter().any(|known| known == name)) {
        return Ok(());
    }
    let (mut known, latest) = (BTreeSet::new(), config.refresh().await?.config.latest());
    let is_for_one_case = matches!(what, Named::Signal | Named::Ticket);
    if let Some(id) = case {
        let look = |case: Case, _: &Context| Ok((case.version(), Name::from(case.case_type())));
        let own = match CaseId::parse(id) {
            Some(id) => reader.each(&[id], look).await?.pop().transpose()?.flatten(),
            None => None,
        };
        match own {
            // The verb itself says that there is no such case.
            None if is_for_one_case => return Ok(()),
            None => {}
            Some((version, case_type)) => {
                let app = config.app(version).await?;
                known.extend(what.among(&app));
                let is_computed = app.signal_waits(Some(&case_type)).any(|(_, on)| on.fixed_name().is_none());
                if known.contains(name) || (what == Named::Signal && is_computed) {
                    return Ok(());
                }
            }
        }
    }

    // A resolved case can still be found by its type and its indexes, but it waits for nothing.
    let mut versions = BTreeSet::from_iter(latest);
    for fields in census(reader).await?.keys() {
        let [case_type, version, _, status] = &fields[..] else { continue };
        if what == Named::Type {
            known.insert(case_type.into());
        } else if !(is_for_one_case && is_resolved(status)) {
            versions.extend(version.parse().map(Version));
        }
    }
    for version in versions.into_iter().rev() {
        known.extend(what.among(&*config.app(version).await?));
        if known.contains(name) {
            return Ok(());
        }
    }
    Err(Error::from(unknown(what.description(), name, known.iter().map(Name::as_str))))
}

/// The latest version and those that have open cases, newest first.
pub(crate) async fn versions_in_use(reader: &CaseReader) -> Result<Vec<Version>> {
    let mut versions = BTreeSet::from_iter(reader.config.snapshot().config.latest());
    for fields in census(reader).await?.keys() {
        let [_, version, _, status] = &fields[..] else { continue };
        versions.extend(version.parse().ok().map(Version).filter(|_| !is_resolved(status)));
    }
    Ok(versions.into_iter().rev().collect())
}

/// For a filter. An empty type is that of a broken item that is not a case's.
pub(crate) async fn check_type(reader: &CaseReader, name: Option<&str>) -> Result<()> {
    let Some(name) = name.filter(|name| !name.is_empty()) else { return Ok(()) };
    check_known(reader, Named::Type, name, None).await
}
