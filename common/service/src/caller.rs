//! Who asks for a change, and under which `Idempotency-Key`.

use casework_engine::Actor;
use casework_model::{check_name, normalize};
use casework_store::Token;
use xxhash_rust::xxh3::xxh3_128;

use crate::error::{Result, invalid};

#[derive(Clone, Debug)]
pub struct Caller {
    pub(crate) actor: Actor,
    /// Identifies the request across repeats.
    pub(crate) once: Option<String>,
    /// The request has been done and answered before, so its command only looks.
    pub(crate) is_repeat: bool,
}

impl Caller {
    pub fn operator(name: &str) -> Result<Self> {
        let name = &*normalize(name);
        check_name(name).map_err(|why| invalid(format!("not a valid name for an operator: {why}")))?;
        if name.starts_with("queue:") {
            return Err(invalid("an operator's name cannot start with `queue:`, which marks background work"));
        }
        Ok(Self { actor: Actor::Operator(name.into()), once: None, is_repeat: false })
    }

    /// Each operator has keys of their own.
    pub fn with_key(self, key: &[u8]) -> Self {
        let hash = xxh3_128(&[self.actor.to_string().as_bytes(), b"\0", key].concat());
        Self { once: Some(format!("{hash:032x}")), ..self }
    }

    pub fn is_repeat(&self) -> bool {
        self.is_repeat
    }

    pub fn name(&self) -> String {
        self.actor.to_string()
    }

    /// A name for the record that the request makes: the same on a repeat.
    pub(crate) fn record_name(&self, otherwise: Token) -> String {
        self.once.clone().unwrap_or_else(|| otherwise.to_string())
    }
}
