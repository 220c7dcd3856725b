//! A request for a case, checked as far as it can be without the store.

use casework_engine::{CaseId, Json, Rejection, Requirement, check_data, read_json, read_requirements};
use casework_model::{Limits, Name, lasting_text, number_text};
use casework_views::shapes::{Prerequisite, TextOrNumber};
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use xxhash_rust::xxh3::Xxh3Default;

use crate::error::{Result, invalid};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCase {
    #[serde(rename = "type")]
    pub case_type: String,
    /// Generated if absent. With an id or a key, the request is safe to send again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// A child's name among its siblings; by default the next unused number.
    #[serde(default, skip_serializing_if = "Json::is_null")]
    #[schema(value_type = Option<TextOrNumber>)]
    pub key: Json,
    #[serde(default, skip_serializing_if = "Json::is_null")]
    #[schema(value_type = Option<Object>)]
    pub data: Json,
    #[serde(default, skip_serializing_if = "Json::is_null")]
    #[schema(value_type = Option<Vec<Prerequisite>>)]
    pub depends_on: Json,
}

impl NewCase {
    /// The length of its JSON parts.
    pub(super) fn bytes(&self) -> usize {
        self.key.bytes() + self.data.bytes() + self.depends_on.bytes()
    }
}

#[derive(Clone, Debug, Encode, Decode)]
pub(super) struct Order {
    /// Its place in the request.
    #[n(0)]
    pub position: usize,
    #[n(1)]
    pub case_type: Name,
    #[n(2)]
    pub parent: Option<CaseId>,
    /// Absent until one is generated.
    #[n(3)]
    pub id: Option<CaseId>,
    /// The caller did not choose the id, so another may be picked if it turns out to be taken.
    #[n(4)]
    pub generated: bool,
    #[n(5)]
    pub data: Json,
    #[n(6)]
    pub depends_on: Vec<Requirement>,
    /// Tells a repeat of the request from another with the same id.
    #[cbor(n(7), with = "minicbor::bytes")]
    pub fingerprint: [u8; 8],
}

impl Order {
    /// `nonce` is the same only for the same sending of the request.
    pub fn new(position: usize, request: NewCase, nonce: &str, limits: &Limits) -> Result<Self> {
        let NewCase { case_type, id, parent, key, data, depends_on } = request;
        let key = match read_json(&key, limits)? {
            Value::Null => None,
            Value::String(key) => Some(key),
            Value::Number(key) => Some(number_text(&key)),
            other => return Err(invalid(format!("expected `key` to be a text, found {other}"))),
        };
        let parent = parent.map(|parent| CaseId::parse(&parent).ok_or_else(|| unknown_parent(&parent))).transpose()?;
        let id = match (&parent, id, key) {
            (None, _, Some(_)) => {
                return Err(invalid("expected a `parent` beside `key`; a top-level case has an `id`"));
            }
            (None, id, None) => id.map(|id| CaseId::top_level(&id, limits)).transpose()?,
            (Some(parent), None, key) => key.map(|key| parent.child(&key, limits)).transpose()?,
            (Some(parent), Some(id), key) => {
                let from_id =
                    id.strip_prefix(&format!("{parent}.")).filter(|own| key.as_ref().is_none_or(|key| key == own));
                let mismatch = || {
                    invalid(format!("expected a child's id to be {parent}.KEY, found {id:?}: give its `key` instead"))
                };
                Some(parent.child(from_id.ok_or_else(mismatch)?, limits)?)
            }
        };
        let data = if data.is_null() { Value::Object(Default::default()) } else { read_json(&data, limits)? };
        check_data(&data, limits)?;
        let depends_on = read_requirements(&read_json(&depends_on, limits)?, limits, |_| None)?;

        let mut hash = Xxh3Default::new();
        feed(&mut hash, &case_type);
        feed_value(&mut hash, &data);
        for Requirement { case, status } in &depends_on {
            feed(&mut hash, case.as_str());
            feed(&mut hash, status.as_deref().unwrap_or_default());
        }
        if id.is_none() {
            feed(&mut hash, nonce);
            hash.update(&(position as u64).to_le_bytes());
        }
        let (generated, fingerprint) = (id.is_none(), hash.digest().to_be_bytes());
        Ok(Self {
            position,
            case_type: case_type.into(),
            parent,
            id,
            generated,
            data: data.into(),
            depends_on,
            fingerprint,
        })
    }

    pub fn give_up_generated_id(&mut self) -> Option<CaseId> {
        self.id.take_if(|_| self.generated)
    }

    /// A case in the partition where this one goes.
    pub fn relative(&self) -> Option<&CaseId> {
        self.id.as_ref().or(self.parent.as_ref())
    }
}

pub(super) fn unknown_parent(parent: &str) -> Rejection {
    let parent = casework_engine::shorten(parent.into(), 200);
    casework_engine::Refusal::Invalid.because(format!("expected a parent that exists, found no case {parent:?}"))
}

fn feed(hash: &mut Xxh3Default, text: &str) {
    hash.update(&(text.len() as u64).to_le_bytes());
    hash.update(text.as_bytes());
}

/// The order of an object's keys does not make another request.
fn feed_value(hash: &mut Xxh3Default, value: &Value) {
    match value {
        Value::Object(map) => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_unstable_by_key(|(key, _)| *key);
            hash.update(b"{");
            for (key, value) in entries {
                feed(hash, key);
                feed_value(hash, value);
            }
            hash.update(b"}");
        }
        Value::Array(list) => {
            hash.update(b"[");
            list.iter().for_each(|value| feed_value(hash, value));
            hash.update(b"]");
        }
        Value::String(text) => {
            hash.update(b"\"");
            feed(hash, text);
        }
        Value::Number(number) => feed(hash, &lasting_text(number)),
        scalar => feed(hash, &scalar.to_string()),
    }
}
