//! The steps that look at the cases and the mocks, and change no case.

use casework_service::model::Node;
use reqwest::{StatusCode, Url};
use serde_json::Value;

use super::compare::{check, mismatch};
use super::failure::{Failure, expected, unknown};
use super::file::{OBSERVATIONS, Step, entries, items, status, text};
use super::mocks::Reply;
use super::player::{Player, Request};

/// Of the reasons why a case waits, a failure shows this many.
const MOST_REASONS: usize = 8;

impl Player<'_> {
    /// `None` if the step is a request. `ahead` are the steps from this one on.
    pub async fn observe(&self, step: &Step, ahead: &[Step]) -> Option<Result<(), Failure>> {
        let each = async {
            for (key, value) in entries(&step.value)? {
                match step.name.as_str() {
                    "expect" => self.expect(key, value).await?,
                    "find" => self.find(key.key(), key, value).await?,
                    "search" => {
                        let query = Url::parse_with_params("http://localhost", [("where", key.key())]);
                        self.find(query.as_ref().ok().and_then(Url::query).unwrap_or_default(), key, value).await?;
                    }
                    "signals" => self.signals(key, value).await?,
                    "why" => self.why(key, value).await?,
                    "calls" => self.calls(self.action(key, ahead)?, value)?,
                    _ => self.mock(self.action(key, ahead)?, value)?,
                }
            }
            Ok(())
        };
        if OBSERVATIONS.contains(&step.name.as_str()) { Some(each.await) } else { None }
    }

    pub async fn case(&self, id: &Node) -> Result<Value, Failure> {
        self.fetch(Request::get(&["cases", id.key()]), id).await
    }

    async fn expect(&self, id: &Node, wanted: &Node) -> Result<(), Failure> {
        if wanted.is_null() {
            return match self.send(Request::get(&["cases", id.key()]), None, id).await?.status {
                404 => Ok(()),
                _ => {
                    let status = self.case(id).await?["status"].take();
                    Err(Failure::at(id, format!("{}: expected no such case, found one with status {status}", id.key())))
                }
            };
        }
        let mut case = self.case(id).await?;
        case["open"] = column(&case["assignments"], "name");
        match check(wanted, &case, id.key()) {
            Ok(()) => Ok(()),
            Err(failure) => Err(self.explain(id, failure).await),
        }
    }

    async fn find(&self, query: &str, at: &Node, ids: &Node) -> Result<(), Failure> {
        let page = self.fetch(Request { query: Some(query), ..Request::get(&["cases"]) }, at).await?;
        check(ids, &column(&page["items"], "id"), at.key())
    }

    async fn signals(&self, query: &Node, wanted: &Node) -> Result<(), Failure> {
        let page = self.fetch(Request { query: Some(query.key()), ..Request::get(&["signals"]) }, query).await?;
        check(wanted, &page["items"], query.key())
    }

    async fn why(&self, id: &Node, kind: &Node) -> Result<(), Failure> {
        let (reasons, wanted) = (self.reasons(id).await?, text(kind)?);
        let is_stuck = reasons.iter().any(|reason| reason["stuck"] == true);
        let kinds: Value = reasons.iter().map(|reason| reason["kind"].clone()).collect();
        let found = match (wanted, is_stuck) {
            ("stuck", true) => return Ok(()),
            (_, false) if reasons.iter().any(|reason| reason["kind"] == wanted) => return Ok(()),
            (_, true) => "stuck".into(),
            (_, false) => kinds,
        };
        Err(self.explain(id, mismatch(kind, &found, id.key())).await)
    }

    async fn reasons(&self, id: &Node) -> Result<Vec<Value>, Failure> {
        let why = self.fetch(Request::get(&["cases", id.key(), "why"]), id).await?;
        Ok(why["reasons"].as_array().cloned().unwrap_or_default())
    }

    /// Adds where the case is and what it waits for, broken items first.
    pub async fn explain(&self, id: &Node, mut failure: Failure) -> Failure {
        let (Ok(case), Ok(mut reasons)) = (self.case(id).await, self.reasons(id).await) else { return failure };
        let word = |value: &Value| value.as_str().unwrap_or("-").to_owned();
        let now = self.service.config.snapshot().manual_time().unwrap_or(self.scenario.start);
        let (status, stage) = (word(&case["status"]), word(&case["stage"]));
        failure.notes.push(format!("at {now}, {} is {status} in the stage {stage}", id.key()));
        reasons.sort_by_key(|reason| reason["kind"] != "broken");
        let notes = reasons.iter().map(|reason| format!("  {}: {}", word(&reason["kind"]), word(&reason["text"])));
        failure.notes.extend(notes.take(MOST_REASONS));
        failure
    }

    /// Refuses an action that is not deployed, unless a later step deploys. A misspelt name would otherwise pass
    /// unnoticed, with no calls and an unused mock.
    fn action<'a>(&self, name: &'a Node, ahead: &[Step]) -> Result<&'a str, Failure> {
        let snapshot = self.service.config.snapshot();
        let known: Vec<_> = snapshot.catalog.unpinned.actions.keys().map(|name| name.as_str()).collect();
        let may_exist = known.contains(&name.key()) || ahead.iter().any(|step| step.name == "deploy");
        if may_exist { Ok(name.key()) } else { Err(unknown("action", name, &known)) }
    }

    fn calls(&self, action: &str, wanted: &Node) -> Result<(), Failure> {
        let seen = self.mocks.calls(action);
        match wanted.entries() {
            Some(_) => check(wanted, &seen, action),
            None => check(wanted, &seen["count"], &format!("{action}.count")),
        }
    }

    fn mock(&self, action: &str, replies: &Node) -> Result<(), Failure> {
        let reply = |node: &Node| match node.to_json() {
            Value::Number(number) if !number.is_f64() => {
                StatusCode::from_u16(status(node)?).map(Reply::Status).map_err(|error| Failure::at(node, error))
            }
            body => Ok(Reply::Body(body)),
        };
        match items(replies)? {
            [] => return Err(expected("at least one reply", replies)),
            replies => self.mocks.script(action, replies.iter().map(reply).collect::<Result<_, _>>()?),
        }
        Ok(())
    }
}

/// One field of each item of a list.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().into_iter().flatten().map(|item| item[field].clone()).collect()
}
