//! The requests of the last minute, by which a repeat is recognised.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::clock::later;
use crate::{RealTime, Token};

const RECEIPT_LIFE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Receipts<T> {
    tokens: BTreeMap<Token, T>,
    expiries: VecDeque<(RealTime, Token)>,
}

impl<T> Receipts<T> {
    pub fn get(&mut self, receipt: Token, now: RealTime) -> Option<&T> {
        while let Some((_, token)) = self.expiries.pop_front_if(|(expires, _)| *expires <= now) {
            self.tokens.remove(&token);
        }
        self.tokens.get(&receipt)
    }

    pub fn add(&mut self, receipt: Token, value: T, now: RealTime) {
        self.tokens.insert(receipt, value);
        self.expiries.push_back((later(now, RECEIPT_LIFE), receipt));
    }
}
