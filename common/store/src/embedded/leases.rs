//! A partition's leases, by token, by record and by expiry.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::clock::later;
use crate::{DueTime, Error, Lane, RealTime, RecordId, Result, Token};

pub(super) struct Lease {
    pub ids: Vec<RecordId>,
    pub expires: RealTime,
    /// If the records are jobs: their lane, and when they become due should the lease expire.
    pub jobs: Option<(Lane, DueTime)>,
    /// How many records were contended when it was taken, so that a repeated request gets the same answer.
    pub contended: u32,
}

/// A record belongs to at most one lease, expired or not: a takeover recovers the whole of the old lease first.
#[derive(Default)]
pub(super) struct Leases {
    all: BTreeMap<Token, Lease>,
    owners: BTreeMap<RecordId, Token>,
    expiries: BTreeSet<(RealTime, Token)>,
}

impl Leases {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn contains(&self, token: Token) -> bool {
        self.all.contains_key(&token)
    }

    pub fn get(&self, token: Token) -> Option<&Lease> {
        self.all.get(&token)
    }

    pub fn is_live(&self, token: Token, now: RealTime) -> bool {
        self.all.get(&token).is_some_and(|lease| lease.expires > now)
    }

    /// The lease that has a record, even if it has expired.
    pub fn owner(&self, id: &RecordId) -> Option<Token> {
        self.owners.get(id).copied()
    }

    pub fn live_owner(&self, id: &RecordId, now: RealTime) -> Option<Token> {
        self.owner(id).filter(|token| self.is_live(*token, now))
    }

    pub fn first_expired(&self, now: RealTime) -> Option<Token> {
        self.expiries.first().filter(|(expires, _)| *expires <= now).map(|(_, token)| *token)
    }

    pub fn insert(&mut self, token: Token, lease: Lease) {
        self.owners.extend(lease.ids.iter().map(|id| (id.clone(), token)));
        self.expiries.insert((lease.expires, token));
        self.all.insert(token, lease);
    }

    pub fn remove(&mut self, token: Token) -> Option<Lease> {
        let lease = self.all.remove(&token)?;
        self.expiries.remove(&(lease.expires, token));
        for id in &lease.ids {
            self.owners.remove(id);
        }
        Some(lease)
    }

    pub fn renew(&mut self, token: Token, ttl: Duration, now: RealTime) -> Result<()> {
        let lease = self.all.get_mut(&token).filter(|lease| lease.expires > now).ok_or(Error::Fenced)?;
        self.expiries.remove(&(lease.expires, token));
        lease.expires = later(now, ttl);
        self.expiries.insert((lease.expires, token));
        Ok(())
    }
}
