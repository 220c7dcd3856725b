//! Taking a plan as far as it goes without writing: ids leased, checks made, and every case run in memory.

use std::collections::{BTreeMap, BTreeSet};

use casework_calendar::Instant;
use casework_engine::view::CaseView;
use casework_engine::{
    Birth, Budget, CaseId, Instruction, NewChild, Refusal, Rejection, Standing, Version, creation_order,
};
use casework_store::Partition;
use futures::future::join_all;

use super::ids::{find_new, generate_ids, lease_ids};
use super::order::{Order, unknown_parent};
use super::plan::{BatchOutcome, Blamed, Plan};
use super::stint::Stint;
use crate::cases::line::{LONGEST_REQUEST, busy};
use crate::cases::turn::{Subject, Turns, catch_up};
use crate::cases::{CaseReader, CaseWriter};
use crate::config::Configuration;
use crate::delay;
use crate::error::{Error, Result, invalid};
use crate::storage::Batch;

/// How often a plan is tried again after contention, which is about as long as a dead process's lease lasts.
const TRIES: u32 = 80;
/// Once starting the cases has added this much to their data, the rest are only created, and workers run their steps.
const GROWTH: usize = 16 << 20;

pub(super) struct Staged {
    pub batches: BTreeMap<Partition, Batch>,
    pub outcome: BatchOutcome,
    /// The dependencies of the cases that existed already, as (dependant, dependency).
    pub existing: Vec<(CaseId, CaseId)>,
    pub version: Version,
    /// The first case, if it is new and has run up to its first waits.
    started: Option<CaseId>,
}

impl Staged {
    pub async fn view(&self, reader: &CaseReader) -> Result<Option<CaseView>> {
        let (Some(id), Some(batch)) = (&self.started, self.batches.values().next()) else { return Ok(None) };
        reader.leased(batch, id, |case, cx| case.view(cx)).await.map(Some)
    }

    fn batch(&mut self, reader: &CaseReader, case: &CaseId) -> Result<&mut Batch> {
        self.batches.get_mut(&reader.storage.partition_of(&case.into())).ok_or(Error::Contended)
    }
}

pub(super) async fn stage(writer: &CaseWriter, plan: &mut Plan) -> Result<Staged, Blamed> {
    let _in_line = match plan.orders.as_slice() {
        [Order { parent: Some(parent), .. }] => Some(writer.line.join(parent).await),
        _ => None,
    };
    let (began, mut failures) = (tokio::time::Instant::now(), 0);
    loop {
        match try_stage(writer, plan).await {
            Ok(Some(staged)) => return Ok(staged),
            Ok(None) if began.elapsed() > LONGEST_REQUEST => return Err(busy("a parent").into()),
            Ok(None) => {}
            Err(Blamed { error: Error::Contended, .. }) if failures < TRIES => {
                tokio::time::sleep(delay::contention(failures, writer.reader.storage.jitter())).await;
                failures += 1;
            }
            Err(blamed) => return Err(blamed),
        }
    }
}

/// `None` if something has changed that makes it worth trying again at once.
async fn try_stage(writer: &CaseWriter, plan: &mut Plan) -> Result<Option<Staged>, Blamed> {
    let (reader, config) = (&writer.reader, &writer.reader.config);
    if check_types(config, plan).await.is_err() {
        config.refresh().await?;
    }
    let (deployed, version) = (config.snapshot().versions(), check_types(config, plan).await?);
    for order in plan.orders.iter().filter(|_| reader.storage.sight().is_some()) {
        reader.check_may_create(version, &order.case_type).await.map_err(|error| Blamed::on(order.position, error))?;
    }
    generate_ids(writer, plan, version).await?;
    let mut batches = lease_ids(config, plan).await?;
    // Leasing brings the configuration up to date. If that shows a deploy, the cases belong on the new version.
    let is_outdated = config.snapshot().versions() > deployed;
    check_parents_seen(reader, plan, &batches).await?;
    let found = if is_outdated { None } else { find_new(reader, plan, &batches).await? };
    let Some((new, existing)) = found else {
        join_all(batches.into_values().map(Batch::commit)).await;
        return Ok(None);
    };
    let mut now = batches.values().map(Batch::now).max().unwrap_or_default();
    let births = plan_births(reader, plan, &new, version, &mut now).await?;
    batches.values_mut().for_each(|batch| batch.set_now(now));
    let mut staged = Staged { outcome: BatchOutcome::default(), existing, version, started: None, batches };
    if !run_births(reader, plan, births, &mut staged).await? {
        return Ok(None);
    }
    staged.outcome.created = new.len() as u64;
    staged.outcome.existing = (plan.orders.len() - new.len()) as u64;
    staged.outcome.ids = plan.orders.iter().filter_map(|order| order.id.as_ref().map(ToString::to_string)).collect();
    Ok(Some(staged))
}

/// Refuses a parent that is hidden just as one that does not exist, and before anything could tell the two apart. One that
/// the request also creates is judged by its own order.
async fn check_parents_seen(
    reader: &CaseReader,
    plan: &Plan,
    batches: &BTreeMap<Partition, Batch>,
) -> Result<(), Blamed> {
    if reader.storage.narrowed().is_none() {
        return Ok(());
    }
    let mut passed = BTreeSet::from_iter(plan.orders.iter().filter_map(|order| order.id.as_ref()));
    for order in &plan.orders {
        let Some(parent) = order.parent.as_ref().filter(|parent| passed.insert(*parent)) else { continue };
        let batch = batches.get(&reader.storage.partition_of(&parent.into()));
        match batch.and_then(|batch| batch.head(&parent.into())) {
            Some(head) if reader.sees(parent, &head).await? => {}
            _ => return Err(Blamed::on(order.position, unknown_parent(parent.as_str()))),
        }
    }
    Ok(())
}

/// The births of the new cases with their dependencies checked. A child's lacks what only its parent can give.
async fn plan_births(
    reader: &CaseReader,
    plan: &mut Plan,
    new: &[usize],
    version: Version,
    now: &mut Instant,
) -> Result<Vec<(usize, Birth)>, Blamed> {
    let mut standings = BTreeMap::new();
    if new.iter().any(|index| !plan.orders[*index].depends_on.is_empty()) {
        let together: BTreeSet<_> = new.iter().filter_map(|index| plan.orders[*index].id.clone()).collect();
        let named = new.iter().map(|index| &plan.orders[*index]).flat_map(|order| {
            order
                .depends_on
                .iter()
                .flat_map(|needed| [Some(needed.case.clone()), sibling(order, &needed.case)])
                .flatten()
        });
        let named = Vec::from_iter(BTreeSet::from_iter(named.filter(|case| !together.contains(case))));
        // Those that the request has created before may be hidden from their creator.
        let own = BTreeSet::from_iter(plan.orders.iter().filter_map(|order| order.id.as_ref()));
        let hidden = reader.hidden(&named).await?;
        let latest_resolution;
        let shown = named.into_iter().filter(|case| !hidden.contains(case) || own.contains(case));
        (standings, latest_resolution) = reader.standings(shown.collect()).await?;
        *now = latest_resolution.max(*now);
        standings.extend(together.into_iter().map(|case| (case, Standing::Open)));
    }
    let exists = |case: &CaseId| standings.get(case).is_some_and(|standing| *standing != Standing::Absent);

    let mut births = Vec::with_capacity(new.len());
    for &index in new {
        let order = &mut plan.orders[index];
        let mut birth = Birth::top_level(
            order.id.clone().unwrap_or_default(),
            order.case_type.clone(),
            version,
            plan.actor.clone(),
        );
        (birth.data, birth.fingerprint) = (order.data.clone(), Some(order.fingerprint));
        for at in 0..order.depends_on.len() {
            let named = &order.depends_on[at].case;
            if let Some(sibling) = sibling(order, named).filter(|sibling| !exists(named) && exists(sibling)) {
                order.depends_on[at].case = sibling;
            }
            let needed = &order.depends_on[at];
            let resolved = standings.get(&needed.case).unwrap_or(&Standing::Absent).of_dependency(&needed.case);
            birth.depends_on.push((needed.clone(), resolved.map_err(|error| Blamed::on(order.position, error))?));
        }
        births.push(birth);
    }
    creation_order(&births)?;
    Ok(new.iter().copied().zip(births).collect())
}

/// Runs each new case, after its parent. Returns false if nothing that was staged may be used, and it is worth trying again.
async fn run_births(
    reader: &CaseReader,
    plan: &mut Plan,
    births: Vec<(usize, Birth)>,
    staged: &mut Staged,
) -> Result<bool, Blamed> {
    let mut new_ids: Vec<_> = births.iter().map(|(_, birth)| birth.id.clone()).collect();
    new_ids.sort_unstable();
    let real = staged.batches.values().map(|batch| batch.real).max().unwrap_or_default();
    let (mut ready, mut by_parent) = (Vec::new(), BTreeMap::<CaseId, Vec<Pending>>::new());
    for (index, birth) in births {
        let pending = Pending { index, birth, tie: reader.storage.time().tie(real) };
        match &plan.orders[index].parent {
            Some(parent) => by_parent.entry(parent.clone()).or_default().push(pending),
            None => ready.push(pending),
        }
    }

    let older: Vec<_> = by_parent.keys().filter(|parent| new_ids.binary_search(parent).is_err()).cloned().collect();
    for parent in older {
        let children = by_parent.remove(&parent).unwrap_or_default();
        let (first, batch) = (plan.orders[children[0].index].position, staged.batch(reader, &parent)?);
        match batch.head(&(&parent).into()) {
            Some(head) if reader.sees(&parent, &head).await? => {}
            _ => return Err(Blamed::on(first, unknown_parent(parent.as_str()))),
        }
        let adopt = Instruction::Adopt(plan.actor.clone(), new_children(&children));
        let turned = Turns::new(reader, batch).beside(&new_ids).run(Subject::Leased(&parent), Some(&adopt)).await;
        // An earlier try had the parent number these children, and it may since have given those numbers to others.
        if let Err(Error::Rejected(Rejection { kind: Refusal::Conflict, .. })) = turned
            && children.iter().filter_map(|child| plan.orders[child.index].give_up_generated_id()).count() > 0
        {
            return Ok(false);
        }
        let turned = turned.map_err(|error| match error {
            Error::Rejected(Rejection { kind: Refusal::NotFound, .. }) => {
                Blamed::on(first, unknown_parent(parent.as_str()))
            }
            error => Blamed::on(first, error),
        })?;
        if turned.postponed {
            staged.batches.clear();
            return catch_up(reader, &parent).await.map(|_| false).map_err(Into::into);
        }
        batch.apply(turned.changes);
        ready.extend(adopted(children, turned.adopted));
    }

    ready.reverse();
    let (mut grown, mut stint) = (0, Stint::begin());
    while let Some(Pending { index, birth, tie }) = ready.pop() {
        stint.give_way().await;
        // A child is on its parent's version, which may have a type that the latest has not.
        if birth.version != staged.version {
            let allowed = reader.check_may_create(birth.version, &birth.case_type).await;
            allowed.map_err(|error| Blamed::on(plan.orders[index].position, error))?;
        }
        let children = by_parent.remove(&birth.id).unwrap_or_default();
        let (start, batch) =
            (Instruction::Start(plan.actor.clone(), new_children(&children)), staged.batch(reader, &birth.id)?);
        let budget = if grown < GROWTH { Budget::default() } else { Budget { steps: 0, ..Budget::default() } };
        let turns = Turns::new(reader, batch).beside(&new_ids);
        let turned = turns.run_within(budget, Subject::New(&birth, tie), Some(&start)).await;
        let turned = turned.map_err(|error| Blamed::on(plan.orders[index].position, error))?;
        grown += turned.changes.bytes.saturating_sub(birth.data.bytes());
        batch.apply(turned.changes);
        if index == 0 && !turned.unfinished {
            staged.started = Some(birth.id.clone());
        }
        plan.orders[index].id = Some(birth.id);
        ready.extend(adopted(children, turned.adopted).rev());
    }
    Ok(true)
}

/// A case that is about to be run. The tie keeps the request's order, whatever the order of running.
struct Pending {
    index: usize,
    birth: Birth,
    tie: u64,
}

fn new_children(children: &[Pending]) -> Vec<NewChild> {
    let key = |id: &CaseId| id.as_str().rsplit_once('.').map(|(_, key)| key.into());
    children
        .iter()
        .map(|child| NewChild { case_type: child.birth.case_type.clone(), key: key(&child.birth.id) })
        .collect()
}

/// Joins what the parent gives its children with what the request does.
fn adopted(children: Vec<Pending>, from_parent: Vec<Birth>) -> impl DoubleEndedIterator<Item = Pending> {
    children.into_iter().zip(from_parent).map(|(Pending { index, birth: asked, tie }, mut birth)| {
        (birth.data, birth.depends_on, birth.fingerprint) = (asked.data, asked.depends_on, asked.fingerprint);
        Pending { index, birth, tie }
    })
}

/// The sibling that an entry of `depends_on` would be if it were a key.
fn sibling(order: &Order, named: &CaseId) -> Option<CaseId> {
    CaseId::parse(&format!("{}.{named}", order.parent.as_ref().filter(|_| named.parent().is_none())?))
}

/// The version of the new top-level cases. A child's type is checked by its parent, against the parent's version.
async fn check_types(config: &Configuration, plan: &Plan) -> Result<Version, Blamed> {
    let Some(version) = plan.version.or(config.snapshot().config.latest()) else {
        let wanted = plan.orders.first().map(|order| format!(", so there is no case type {:?}", order.case_type));
        return Err(invalid(format!("no application is deployed{}", wanted.unwrap_or_default())).into());
    };
    let catalog = config.with_versions(&[version]).await?;
    for order in plan.orders.iter().filter(|order| order.parent.is_none()) {
        catalog.case_type(version, &order.case_type).map_err(|halt| Blamed::on(order.position, halt))?;
    }
    Ok(version)
}
