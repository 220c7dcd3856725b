//! Who asks, with which rights, and under which `Idempotency-Key`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use casework_engine::{Actor, Known, People};
use casework_model::{Name, check_name, normalize};
use casework_store::Token;
use xxhash_rust::xxh3::xxh3_128;

use crate::error::{Result, invalid};

tokio::task_local! {
    static CURRENT: Caller;
}

#[derive(Clone, Debug)]
pub struct Caller {
    pub(crate) actor: Actor,
    pub is_admin: bool,
    /// The directory's and their token's: normalised, sorted and without repeats.
    pub teams: Arc<[Name]>,
    /// Whether their role lets them work on cases, rather than only look.
    pub may_act: bool,
    /// What `person` says of them during their request.
    pub(crate) person: Option<Arc<Known>>,
    /// Identifies the request across repeats.
    pub(crate) once: Option<String>,
    /// The request has been done and answered before, so its command only looks.
    pub(crate) is_repeat: bool,
    /// Present if the request's verb is to keep the reply for its key.
    pub(crate) sending: Option<Arc<Sending>>,
}

/// One sending of a verb with an `Idempotency-Key`.
#[derive(Debug)]
pub(crate) struct Sending {
    /// Tells the request from another with the same key.
    pub fingerprint: u64,
    pub was_answered: AtomicBool,
}

impl Caller {
    /// No admin, and in no team. [`Configuration::caller`](crate::Configuration::caller) gives one with their rights.
    pub fn operator(name: &str) -> Result<Self> {
        let name = &*normalize(name);
        check_name(name).map_err(|why| invalid(format!("not a valid name for an operator: {why}")))?;
        if name.starts_with("queue:") {
            return Err(invalid("an operator's name cannot start with `queue:`, which marks background work"));
        }
        Ok(Self { is_admin: false, ..Self::background(Actor::Operator(name.into())) })
    }

    /// For work that no request waits for, which has an admin's rights.
    pub(crate) fn background(actor: Actor) -> Self {
        Self {
            actor,
            is_admin: true,
            may_act: true,
            teams: Arc::default(),
            person: None,
            once: None,
            is_repeat: false,
            sending: None,
        }
    }

    /// Runs work for this caller, so that the cases that it reads are shown as they see them, and its turns know the teams
    /// of their token.
    pub fn during<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    /// What a turn or a reading starts with: the caller of the request that is running, if one is.
    pub(crate) fn people_at_hand() -> People {
        People::with_caller(CURRENT.try_with(|caller| caller.person.clone()).ok().flatten())
    }

    /// Whose case actions to show: those of the request's caller, unless they can take none.
    pub(crate) fn shown_to() -> Option<Actor> {
        CURRENT.try_with(|caller| caller.may_act.then(|| caller.actor.clone())).ok().flatten()
    }

    /// Each operator has keys of their own.
    pub fn with_key(self, key: &[u8]) -> Self {
        let hash = xxh3_128(&[self.actor.to_string().as_bytes(), b"\0", key].concat());
        Self { once: Some(format!("{hash:032x}")), ..self }
    }

    /// For a verb with a key, in place of [`once`](crate::commands::once). The verb then leases and commits the key's record
    /// beside its case, rather than before and after it, which saves two round trips.
    pub fn with_fingerprint(self, fingerprint: u64) -> Self {
        Self { sending: Some(Arc::new(Sending { fingerprint, was_answered: false.into() })), ..self }
    }

    /// Whether such a verb has turned out to be a repeat. Clones share this.
    pub fn was_answered(&self) -> bool {
        self.sending.as_ref().is_some_and(|sending| sending.was_answered.load(Relaxed))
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
