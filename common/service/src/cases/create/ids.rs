//! The ids of a plan's cases: generating them, leasing them, and finding those that are taken.

use std::collections::{BTreeMap, HashMap};

use casework_engine::{Address, CaseId, Version};
use casework_model::Name;
use casework_store::Partition;
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};

use super::order::Order;
use super::plan::{Blamed, Plan};
use crate::cases::read::head_of;
use crate::cases::{CaseReader, CaseWriter};
use crate::config::Configuration;
use crate::error::{Error, Result, conflict, invalid};
use crate::storage::Batch;

const ARCHIVE_READS: usize = 64;

type Batches = BTreeMap<Partition, Batch>;
/// The dependencies of the cases that existed already, as (dependant, dependency).
pub(super) type Existing = Vec<(CaseId, CaseId)>;

pub(super) async fn generate_ids(writer: &CaseWriter, plan: &mut Plan, version: Version) -> Result<()> {
    let CaseReader { storage, config, .. } = &writer.reader;
    let (catalog, mut by_prefix) = (config.with_versions(&[version]).await?, BTreeMap::<&Name, Vec<&mut Order>>::new());
    for order in plan.orders.iter_mut().filter(|order| order.relative().is_none()) {
        by_prefix.entry(&catalog.case_type(version, &order.case_type)?.prefix).or_default().push(order);
    }
    for (prefix, orders) in by_prefix {
        for (number, order) in writer.numbers.take(storage, prefix, orders.len()).await?.into_iter().zip(orders) {
            order.id = Some(CaseId::top_level(&format!("{prefix}-{number}"), config.limits())?);
        }
    }
    Ok(())
}

/// Leases each new id and each parent, in all their partitions at once.
pub(super) async fn lease_ids(config: &Configuration, plan: &Plan) -> Result<Batches> {
    let mut wanted = BTreeMap::<Partition, Vec<Address>>::new();
    for address in plan.orders.iter().flat_map(|order| order.id.iter().chain(&order.parent)).map(Address::from) {
        wanted.entry(config.storage.partition_of(&address)).or_default().push(address);
    }
    let leases = wanted.into_iter().map(|(partition, mut addresses)| async move {
        addresses.sort_unstable();
        addresses.dedup();
        Ok((partition, config.try_lease(&addresses).await?))
    });
    join_all(leases).await.into_iter().collect()
}

/// The indexes of the orders that are not carried out yet. `None` if a generated id was taken and has been given up.
pub(super) async fn find_new(
    reader: &CaseReader,
    plan: &mut Plan,
    batches: &Batches,
) -> Result<Option<(Vec<usize>, Existing)>, Blamed> {
    let head = |id: &CaseId| batches.get(&reader.storage.partition_of(&id.into()))?.head(&id.into());
    let archived = match reader.archive.is_in_use().await? {
        true => {
            // A stored plan's generated id may be that of a case which it has created, so it is not given up on a guess.
            let id_of = |order: &Order| Some((order.id.clone()?, order.generated && plan.version.is_none()));
            let absent = plan.orders.iter().filter_map(id_of).filter(|(id, _)| head(id).is_none());
            archived_fingerprints(reader, absent.collect()).await?
        }
        false => BTreeMap::new(),
    };
    // A request is a repeat of one for a hidden case only if it is the same person's. Any other would tell its data.
    let mut taken = Vec::new();
    if reader.storage.narrowed().is_some() {
        let ids = plan.orders.iter().filter_map(|order| order.id.clone());
        let ids = Vec::from_iter(ids.filter(|id| head(id).is_some() || matches!(archived.get(id), Some(Some(_)))));
        let hidden = Vec::from_iter(reader.hidden(&ids).await?);
        let is_own = reader.seeing_all().each(&hidden, |case, _| Ok(*case.created_by() == plan.actor)).await?;
        taken.extend(hidden.into_iter().zip(is_own).filter(|(_, own)| !matches!(own, Ok(Some(true)))).map(|it| it.0));
    }
    let mut seen = HashMap::with_capacity(plan.orders.len());
    let (mut new, mut existing, mut collided) = (Vec::new(), Vec::new(), Vec::new());
    let chosen_first =
        |generated| plan.orders.iter().enumerate().filter(move |(_, order)| order.generated == generated);
    for (index, order) in chosen_first(false).chain(chosen_first(true)) {
        let Some(id) = &order.id else {
            new.push(index);
            continue;
        };
        let stored = match head(id) {
            _ if taken.binary_search(id).is_ok() => Some(None),
            Some(head) => Some(head_of(id, &head)?.fingerprint()),
            None => archived.get(id).copied(),
        };
        let earlier = seen.insert(id, order.fingerprint).map(Some);
        match earlier.or(stored) {
            None => new.push(index),
            Some(Some(fingerprint)) if fingerprint == order.fingerprint => {
                existing.extend(order.depends_on.iter().map(|needed| (id.clone(), needed.case.clone())));
            }
            Some(_) if order.generated => collided.push(index),
            Some(_) if earlier.is_some() => {
                return Err(Blamed::on(order.position, invalid(format!("the id {id} is given to two cases"))));
            }
            Some(_) => {
                return Err(Blamed::on(order.position, conflict(format!("{id} exists, created by another request"))));
            }
        }
    }
    new.sort_unstable();
    collided.iter().for_each(|index| plan.orders[*index].id = None);
    Ok(collided.is_empty().then_some((new, existing)))
}

/// An archived case keeps its id. Each id comes with whether another would do, in which case it is passed over if only
/// an archive that is failing could say whether it is free.
async fn archived_fingerprints(
    reader: &CaseReader,
    ids: Vec<(CaseId, bool)>,
) -> Result<BTreeMap<CaseId, Option<[u8; 8]>>> {
    let look = |(id, is_replaceable): (CaseId, bool)| async move {
        if is_replaceable && reader.archive.is_presumed_to_have(&id).await? {
            return Ok(Some((id, None)));
        }
        let read = reader.archive.get(&id).await;
        if is_replaceable && read.is_err() && reader.archive.is_presumed_to_have(&id).await? {
            return Ok(Some((id, None)));
        }
        let Some((archived, _room)) = read? else { return Ok(None) };
        let fingerprint = head_of(&id, &archived.head)?.fingerprint();
        Ok::<_, Error>(Some((id, fingerprint)))
    };
    let found: Vec<_> = futures::stream::iter(ids).map(look).buffered(ARCHIVE_READS).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}
