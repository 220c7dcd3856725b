//! The commits of the last minute, by which a repeat is recognised.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::clock::later;
use crate::{RealTime, Token};

const RECEIPT_LIFE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Receipts {
    tokens: BTreeSet<Token>,
    expiries: VecDeque<(RealTime, Token)>,
}

impl Receipts {
    pub fn has(&mut self, receipt: Token, now: RealTime) -> bool {
        while let Some((_, token)) = self.expiries.pop_front_if(|(expires, _)| *expires <= now) {
            self.tokens.remove(&token);
        }
        self.tokens.contains(&receipt)
    }

    pub fn add(&mut self, receipt: Token, now: RealTime) {
        self.tokens.insert(receipt);
        self.expiries.push_back((later(now, RECEIPT_LIFE), receipt));
    }
}
