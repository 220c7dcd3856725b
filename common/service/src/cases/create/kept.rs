//! What is kept of a plan's outcome for a repeat of its request.
//!
//! The request has the ids that it chose. Generated ones are mostly consecutive, so a few runs of numbers stand for ten
//! thousand cases. Those that are too scattered for that are found again: each case has its order's fingerprint.

use std::collections::{BTreeMap, HashMap};

use casework_engine::{CaseId, Version};
use minicbor::{Decode, Encode};
use xxhash_rust::xxh3::Xxh3Default;

use super::numbers::last_taken;
use super::order::Order;
use crate::cases::CaseReader;
use crate::error::{Result, conflict};
use crate::room;

/// Each takes about six bytes, and at most thirteen.
const RUNS: usize = 24;
/// About how many cases are read at once in a search.
const WIDTH: u64 = 10_000;

#[derive(Encode, Decode)]
pub(super) struct Generated {
    /// Tells the request from another with the same key.
    #[n(0)]
    request: u64,
    /// The first runs of numbers: the first of each, and how many.
    #[n(1)]
    runs: Vec<(u64, u64)>,
    /// No generated id has a lower number: of a top-level case, and of a child.
    #[n(2)]
    lowest: [u64; 2],
    /// The version that gave top-level ids their prefixes.
    #[n(3)]
    version: Version,
}

/// What comes before the number in an id.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stem<'a> {
    Prefix(String),
    Parent(&'a CaseId),
}

impl Stem<'_> {
    fn id(&self, number: u64) -> String {
        match self {
            Self::Prefix(prefix) => format!("{prefix}-{number}"),
            Self::Parent(parent) => format!("{parent}.{number}"),
        }
    }
}

impl Generated {
    pub fn of(orders: &[Order], version: Option<Version>) -> Self {
        let (mut runs, mut lowest) = (Vec::<(u64, u64)>::new(), [u64::MAX; 2]);
        for Order { id, parent, .. } in generated(orders).into_iter().map(|index| &orders[index]) {
            let Some(id) = id else { continue };
            let number: u64 =
                id.as_str().rsplit(['.', '-']).next().and_then(|last| last.parse().ok()).unwrap_or_default();
            let lowest = &mut lowest[usize::from(parent.is_some())];
            *lowest = number.min(*lowest);
            match runs.last_mut() {
                Some((first, count)) if *first + *count == number => *count += 1,
                _ => runs.push((number, 1)),
            }
        }
        runs.truncate(RUNS);
        Self { request: fingerprint(orders), runs, lowest, version: version.unwrap_or(Version(1)) }
    }

    /// The id of each order of the request as it was sent again.
    pub async fn ids(&self, reader: &CaseReader, orders: &[Order]) -> Result<Vec<String>> {
        if fingerprint(orders) != self.request {
            return Err(conflict("this Idempotency-Key was used for another request"));
        }
        let mut ids: Vec<_> = orders.iter().map(|order| order.id.clone().unwrap_or_default().to_string()).collect();
        let mut numbers = Vec::from_iter(self.runs.iter().flat_map(|&(first, count)| first..first + count)).into_iter();
        let (mut stems, mut sought) = (BTreeMap::<_, usize>::new(), HashMap::new());
        for index in generated(orders) {
            let stem = match &orders[index].parent {
                Some(parent) => Stem::Parent(parent),
                None => {
                    let catalog = reader.config.with_versions(&[self.version]).await?;
                    Stem::Prefix(catalog.case_type(self.version, &orders[index].case_type)?.prefix.to_string())
                }
            };
            if let Some(number) = numbers.next() {
                ids[index] = stem.id(number);
            } else {
                *stems.entry(stem).or_default() += 1;
                sought.insert(orders[index].fingerprint, index);
            }
        }
        self.search(reader, stems, |id, fingerprint| {
            sought.remove(&fingerprint).map(|index| ids[index] = id.to_string()).is_some()
        })
        .await?;
        match sought.into_values().min() {
            Some(index) => Err(conflict(format!(
                "this request was done, but cases[{index}] has been purged, so its id is no longer known"
            ))),
            None => Ok(ids),
        }
    }

    /// Reads each stem's cases, newest first, until `is_sought` has accepted as many as the stem is given with.
    async fn search(
        &self,
        reader: &CaseReader,
        stems: BTreeMap<Stem<'_>, usize>,
        mut is_sought: impl FnMut(&CaseId, [u8; 8]) -> bool,
    ) -> Result<()> {
        let parents = Vec::from_iter(
            stems.keys().filter_map(|stem| if let Stem::Parent(id) = stem { Some((*id).clone()) } else { None }),
        );
        let mut last_children = reader.each(&parents, |case, _| Ok(case.last_child_number())).await?.into_iter();
        let mut left = Vec::new();
        for (stem, count) in stems {
            let (first, last) = match &stem {
                Stem::Prefix(prefix) => (self.lowest[0], last_taken(&reader.storage, prefix).await?),
                Stem::Parent(_) => (self.lowest[1], last_children.next().transpose()?.flatten().unwrap_or(0)),
            };
            left.push((stem, count, first..last + 1));
        }
        let mut width = 1;
        while !left.is_empty() {
            let (mut owners, mut ids) = (Vec::new(), Vec::new());
            for (at, (stem, _, numbers)) in left.iter_mut().enumerate() {
                ids.extend(numbers.rev().take(width as usize).filter_map(|number| CaseId::parse(&stem.id(number))));
                owners.resize(ids.len(), at);
            }
            room::reserve(ids.iter().map(|id| 2 * (100 + id.as_str().len())).sum()).await?;
            let found = reader.each(&ids, |case, _| Ok(case.fingerprint())).await?;
            for ((id, at), read) in ids.iter().zip(owners).zip(found) {
                // Someone else's damaged case must not stop the search.
                let fingerprint =
                    if read.as_ref().is_err_and(|error| error.is_unreadable()) { None } else { read?.flatten() };
                let count = &mut left[at].1;
                *count = count.saturating_sub(fingerprint.is_some_and(|fingerprint| is_sought(id, fingerprint)).into());
            }
            left.retain(|(_, count, numbers)| *count > 0 && !numbers.is_empty());
            width = (2 * width).min(WIDTH.div_ceil(left.len().max(1) as u64));
        }
        Ok(())
    }
}

/// The indexes of the orders whose ids are generated, with those that count up together next to each other. Top-level
/// cases come first, as searching for them may take longest.
fn generated(orders: &[Order]) -> Vec<usize> {
    let mut indexes: Vec<_> = (0..orders.len()).filter(|index| orders[*index].generated).collect();
    indexes.sort_by_key(|index| orders[*index].parent.as_ref().map_or(Ok(&orders[*index].case_type), Err));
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
