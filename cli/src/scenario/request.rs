//! The steps that change something, as the HTTP requests that they stand for.

use casework_service::model::Node;
use serde_json::{Value, json};

use super::app;
use super::failure::{Failure, show};
use super::file::{Step, required, text};
use super::player::{Player, Request};

impl Player<'_> {
    pub async fn request_for<'a>(&self, step: &'a Step) -> Result<Request<'a>, Failure> {
        let (name, node) = (step.name.as_str(), &step.value);
        let value = node.to_json();
        Ok(match name {
            "create" if value.is_array() => Request::post(&["cases", "batch"], json!({"cases": value})),
            "create" => Request::post(&["cases"], value),
            "send" if value.is_array() => Request::post(&["signals"], json!({"signals": value})),
            "send" => Request::post(&["signals"], value),
            "advance" | "to" => Request::post(&["clock"], json!({name: value})),
            "jump" => Request::post(&["clock"], json!({"advance": value, "jump": true})),
            "deploy" => Request::put(&["app"], json!({"files": app::files(self.scenario, Some(node))?})),
            "setting" => {
                let body = json!({"value": required(node, "value")?.to_json()});
                Request::put(&["settings", text(required(node, "name")?)?], body)
            }
            "person" => {
                let mut body = value.as_object().cloned().unwrap_or_default();
                body.shift_remove("name");
                Request::put(&["people", text(required(node, "name")?)?], body.into())
            }
            "next" => {
                let workbaskets = if value.is_array() { value } else { json!([text(node)?]) };
                Request::post(&["assignments", "next"], json!({"workbaskets": workbaskets}))
            }
            "retry" | "skip" => Request::post(&["broken", name], value),
            "pause" | "resume" => Request::post(&["queues", text(node)?, name], json!({})),
            "migrate" | "bulk" => Request::post(&["cases", name], value),
            "recalculate" => Request::post(&["slas", "recalculate"], value),
            "upload" => {
                let (case, name) = (text(required(node, "case")?)?, text(required(node, "name")?)?);
                Request::put(&["cases", case, "files", name], Value::Null)
            }
            verb => {
                let case = required(node, "case")?;
                Request::post(&["cases", text(case)?, verb], self.verb_body(case, node).await?)
            }
        })
    }

    /// Puts the assignment's id in place of its name, and the revision in place of `current`.
    async fn verb_body(&self, case: &Node, node: &Node) -> Result<Value, Failure> {
        let mut body = node.to_json().as_object().cloned().unwrap_or_default();
        body.shift_remove("case");
        if let Some(name) = node.get("assignment") {
            let key = body.shift_remove("key").unwrap_or_default();
            body.insert("assignment".into(), self.assignment_id(case, name, &key).await?);
        }
        if let Some(revision) = body.get_mut("revision").filter(|revision| **revision == "current") {
            *revision = self.case(case).await?["revision"].take();
        }
        Ok(body.into())
    }

    async fn assignment_id(&self, case: &Node, name: &Node, key: &Value) -> Result<Value, Failure> {
        let (view, wanted) = (self.case(case).await?, text(name)?);
        let open = view["assignments"].as_array().map_or(&[][..], Vec::as_slice);
        if let Some(found) = open.iter().find(|open| open["name"] == wanted && (key.is_null() || open["key"] == *key)) {
            return Ok(found["id"].clone());
        }
        let describe = |name: &str, key: &Value| match key {
            Value::Null => format!("`{name}`"),
            key => format!("`{name}` with key {}", show(key)),
        };
        let found: Vec<_> =
            open.iter().map(|open| describe(open["name"].as_str().unwrap_or_default(), &open["key"])).collect();
        let found = if found.is_empty() { "none".into() } else { found.join(", ") };
        let message = format!("{}: expected the assignment {}, found {found}", case.key(), describe(wanted, key));
        Err(self.explain(case, Failure::at(name, message)).await)
    }
}
