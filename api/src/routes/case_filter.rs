//! The query parameters that choose cases, for lists and exports.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use casework_service::queries::{CaseFilter, Named, check_known, search};
use futures::future::OptionFuture;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::extract::{Backend, Pairs, Params, member};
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
    /// Values of the type's `index`, by name. Each is sent as `index[NAME]=VALUE` or `index.NAME=VALUE`.
    #[serde(rename = "index")]
    #[param(style = DeepObject, explode, inline, value_type = Option<BTreeMap<String, casework_views::shapes::IndexValue>>)]
    _index: Option<String>,
    /// A condition over `data`, `case` and `now`, such as `data.amount > 500`. It also finds archived cases.
    #[serde(rename = "where")]
    condition: Option<String>,
    /// The field to sort by, such as `data.amount`, or `-data.amount` for the highest first.
    sort: Option<String>,
}

pub(super) struct Matching(pub CaseFilter);

impl<S: Sync> FromRequestParts<S> for Matching {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let node = Backend::from_request_parts(parts, state).await?;
        let Params(CaseQuery { case_type, status, stage, parent, open, version, condition, sort, .. }) =
            Params::from_request_parts(parts, state).await?;
        let indexed = |(name, value): (String, String)| Some((member("index", &name)?.into(), value));
        let index: Vec<(String, _)> = Pairs::of(&parts.uri)?.0.into_iter().filter_map(indexed).collect();
        let types = case_type.iter().map(|name| (Named::Type, name));
        for (what, name) in Vec::from_iter(types.chain(index.iter().map(|(name, _)| (Named::Index, name)))) {
            check_known(&node.service.reader, what, name, parent.as_deref()).await?;
        }
        let condition =
            OptionFuture::from(condition.as_ref().map(|text| search::condition(&node.service.reader, text)));
        let (condition, sort) = (condition.await.transpose()?, sort.as_deref().map(search::sort).transpose()?);
        Ok(Self(CaseFilter { case_type, status, stage, parent, open, version, index, condition, sort }))
    }
}
