//! The query parameters that choose cases, for lists and exports.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use casework_service::queries::CaseFilter;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::extract::{Pairs, Params};
use crate::problem::{Problem, Result};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct CaseQuery {
    #[serde(rename = "type")]
    case_type: Option<String>,
    status: Option<String>,
    stage: Option<String>,
    /// Lists this case's direct children.
    parent: Option<String>,
    /// Whether the case is unresolved.
    open: Option<bool>,
    version: Option<u32>,
    /// A value of the type's `index`, with its name in place of NAME. There may be several.
    #[serde(rename = "index.NAME")]
    _index: Option<String>,
}

pub(super) struct Matching(pub CaseFilter);

impl<S: Sync> FromRequestParts<S> for Matching {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Params(CaseQuery { case_type, status, stage, parent, open, version, .. }) =
            Params::from_request_parts(parts, state).await?;
        let indexed = |(name, value): (String, String)| Some((name.strip_prefix("index.")?.into(), value));
        let index = Pairs::of(&parts.uri)?.0.into_iter().filter_map(indexed).collect();
        Ok(Self(CaseFilter { case_type, status, stage, parent, open, version, index }))
    }
}
