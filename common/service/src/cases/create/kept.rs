//! What is kept of a plan's outcome for a repeat of its request. The request has the ids that it chose, and generated
//! ones are mostly consecutive, so ten thousand cases take a few dozen bytes.

use minicbor::{Decode, Encode};
use xxhash_rust::xxh3::Xxh3Default;

use super::order::Order;
use crate::error::{Result, conflict};

#[derive(Encode, Decode)]
pub(super) struct Generated {
    /// Tells the request from another with the same key.
    #[n(0)]
    request: u64,
    /// Each run of ids: what comes before the number, the first number, and how many.
    #[n(1)]
    runs: Vec<(String, u64, u64)>,
}

impl Generated {
    pub fn of(orders: &[Order]) -> Self {
        let mut runs: Vec<(String, u64, u64)> = Vec::new();
        for id in generated(orders).into_iter().filter_map(|index| orders[index].id.as_ref()) {
            let stem = id.as_str().trim_end_matches(|c: char| c.is_ascii_digit());
            let number = id.as_str()[stem.len()..].parse().unwrap_or_default();
            match runs.last_mut() {
                Some((before, first, count)) if before == stem && *first + *count == number => *count += 1,
                _ => runs.push((stem.into(), number, 1)),
            }
        }
        Self { request: fingerprint(orders), runs }
    }

    /// The id of each order of the request as it was sent again.
    pub fn ids(&self, orders: &[Order]) -> Result<Vec<String>> {
        if fingerprint(orders) != self.request {
            return Err(conflict("this Idempotency-Key was used for another request"));
        }
        let mut ids: Vec<_> = orders.iter().map(|order| order.id.clone().unwrap_or_default().to_string()).collect();
        let numbered =
            self.runs.iter().flat_map(|(stem, first, count)| (0..*count).map(move |n| format!("{stem}{}", first + n)));
        generated(orders).into_iter().zip(numbered).for_each(|(index, id)| ids[index] = id);
        Ok(ids)
    }
}

/// The indexes of the orders whose ids are generated, with those that count up together next to each other.
fn generated(orders: &[Order]) -> Vec<usize> {
    let mut indexes: Vec<_> = (0..orders.len()).filter(|index| orders[*index].generated).collect();
    indexes.sort_by_key(|index| orders[*index].parent.as_ref().ok_or(&orders[*index].case_type));
    indexes
}

fn fingerprint(orders: &[Order]) -> u64 {
    let mut hash = Xxh3Default::new();
    for order in orders {
        let chosen = order.id.as_ref().filter(|_| !order.generated).or(order.parent.as_ref());
        hash.update(&order.fingerprint);
        hash.update(chosen.map_or("", |id| id.as_str()).as_bytes());
    }
    hash.digest()
}
