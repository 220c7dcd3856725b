//! The checkers that watch each step, against an account of the leases that is kept apart from the store's.

use std::collections::BTreeSet;
use std::time::Duration;

use casework_broker::Message;
use casework_service::engine::view::BrokenView;
use casework_service::jobs::{self, FlightMessage};
use casework_store::{Change, Commit, Error, LeaseRequest, Leased, Target, Token};

use super::{Checker, Violation};
use crate::accounts::{Lease, Protocol};
use crate::{Process, World, seconds};

const STRIKES: usize = 3;

impl Protocol {
    fn commit(&mut self, commit: &Commit, now: Duration) -> Vec<Violation> {
        let (mut found, mut leased) = (Vec::new(), BTreeSet::new());
        for token in &commit.leases {
            match self.leases.remove(token).filter(|lease| lease.expires > now) {
                Some(lease) => leased.extend(lease.ids),
                None => {
                    found.push(Checker::Fencing.found(format!("a commit was applied after its lease {token} was over")))
                }
            }
        }
        for write in &commit.writes {
            let existed = match write.head {
                Change::Set(_) => !self.heads.insert(write.id.clone()),
                Change::Delete => self.heads.remove(&write.id),
                Change::Unchanged => self.heads.contains(&write.id),
            };
            // A call changes under the lease of its case.
            let guard = write.id.split_once("!call:").map_or(&write.id[..], |(case, _)| case);
            if existed && !leased.contains(guard) {
                found.push(Checker::Fencing.found(format!("{} was written without its lease", write.id)));
            }
        }
        for keep in &commit.keep {
            let lease =
                Lease { ids: keep.ids.clone(), taken: now, expires: now + keep.ttl, is_job: true, worker: None };
            self.leases.insert(keep.token, lease);
        }
        found
    }
}

impl World {
    pub(crate) fn witness_lease(&self, process: &Process, request: &LeaseRequest, leased: &Leased) {
        if let Target::Each(each) = &request.target {
            self.reach("leases shared a step");
            for (token, ids) in each {
                let records = leased.records.iter().filter(|record| ids.contains(&record.id)).cloned().collect();
                let one = LeaseRequest { token: *token, target: Target::Records(ids.clone()), ..*request };
                self.witness_lease(process, &one, &Leased { records, ..*leased });
            }
            return;
        }
        let ids: Vec<_> = leased.records.iter().map(|record| record.id.clone()).collect();
        let lane = if let Target::Flight { lane, .. } = &request.target { Some(lane) } else { None };
        self.note(format_args!("  leases {ids:?}"));
        match (lane, ids.is_empty()) {
            (Some(_), true) if leased.contended == 0 => self.reach("stale message"),
            (Some(_), false) => ["!outbox", "!plan"]
                .into_iter()
                .filter(|kind| ids.iter().any(|id| id.starts_with(kind)))
                .for_each(|kind| self.reach(&format!("{} finished by a worker", &kind[1..]))),
            (None, false) if ids[0].starts_with("!pace:probe") => self.reach("probe"),
            _ => {}
        }
        if !ids.is_empty() {
            let (now, protocol) = (self.elapsed(), &mut self.state().protocol);
            protocol.last_leased.extend(ids.iter().map(|id| (id.clone(), now)));
            let worker = lane.map(|_| process.clone());
            let lease = Lease { ids, taken: now, expires: now + request.ttl, is_job: lane.is_some(), worker };
            protocol.leases.entry(request.token).or_insert(lease);
        }
    }

    pub(crate) fn witness_renewal(&self, token: Token, ttl: Duration) {
        self.state().protocol.leases.entry(token).and_modify(|lease| lease.expires = self.elapsed() + ttl);
    }

    pub(crate) fn witness_commit(&self, commit: &Commit, result: &casework_store::Result<()>) {
        if matches!(result, Err(Error::Fenced)) {
            self.reach("commit fenced");
        }
        if result.is_err() || !self.state().protocol.receipts.insert(commit.receipt) {
            return;
        }
        let now = self.elapsed();
        let found = self.state().protocol.commit(commit, now);
        self.report(found);
        self.witness_blocks(commit);
        let is_leased =
            |lease: &Lease| lease.expires > now && commit.mail.iter().any(|mail| lease.ids.contains(&mail.to));
        if self.state().protocol.leases.values().any(is_leased) {
            self.reach("mail between load and commit");
        }
    }

    /// The store has answered a lease, and the process now has a batch to run or not.
    pub(crate) fn witness_answer(&self, process: &Process, request: &LeaseRequest, has_batch: bool) {
        if let Target::Flight { flight, .. } = request.target {
            let protocol = &mut self.state().protocol;
            *protocol.through.entry((process.number, flight)).or_default() |= !has_batch;
            protocol.flights.insert(request.token, flight);
        }
    }

    /// The process has heard how a commit went, or that it could not be made.
    pub(crate) fn witness_outcome(&self, process: &Process, commit: &Commit) {
        let Protocol { through, flights, .. } = &mut self.state().protocol;
        through.extend(commit.leases.iter().filter_map(|token| Some(((process.number, *flights.get(token)?), true))));
    }

    pub(crate) fn witness_ack(&self, process: &Process, job: &FlightMessage) {
        if self.state().protocol.through.get(&(process.number, job.flight)) != Some(&true) {
            self.report([Checker::Ack.found(format!("{process} acknowledged {} before its commit", job.flight))]);
        }
    }

    pub(crate) fn witness_dispatch(&self, flights: &[casework_store::Flight]) {
        self.state().protocol.dispatched.extend(flights.iter().map(|flight| (flight.token, flight.ids.clone())));
    }

    pub(crate) fn witness_publish(&self, messages: &[Message]) {
        for job in messages.iter().filter_map(|message| serde_json::from_slice::<FlightMessage>(&message.body).ok()) {
            let mut twice = self.state().protocol.dispatched.get(&job.flight).cloned().unwrap_or_default();
            match &mut self.state().protocol.backlog {
                Some(sent) => twice.retain(|id| !sent.insert((job.lane.clone(), id.clone()))),
                None => continue,
            }
            self.report(twice.iter().map(|id| Checker::Backlog.found(format!("{id} was sent twice on {}", job.lane))));
        }
    }

    /// Checks the publishing during a time in which no worker is up and nothing else goes wrong.
    pub async fn watch_backlog(&self, absence: impl Future<Output = ()>) {
        self.state().protocol.backlog = Some(BTreeSet::new());
        absence.await;
        self.state().protocol.backlog = None;
    }

    /// Checks from now on, when faults have stopped, that work resumes in time.
    pub fn watch_recovery(&self) {
        let (world, calm, calm_millis) = (self.clone(), self.elapsed(), self.now());
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(seconds(1)).await;
                let mut found = world.orphans(calm);
                found.extend(world.overdue(calm_millis).await);
                if !found.is_empty() {
                    return world.report(found);
                }
            }
        });
    }

    fn orphans(&self, calm: Duration) -> Vec<Violation> {
        let (now, protocol) = (self.elapsed(), &self.state().protocol);
        let is_dead = |lease: &&Lease| lease.worker.as_ref().is_some_and(|worker| !worker.is_alive());
        let old = protocol
            .leases
            .values()
            .filter(is_dead)
            .filter(|lease| lease.taken >= calm && lease.taken + seconds(15) < now);
        let stuck = old.flat_map(|lease| lease.ids.iter().filter(|id| protocol.last_leased[*id] == lease.taken));
        stuck.map(|id| Checker::Recovery.found(format!("{id} has not moved for 15 s since its worker died"))).collect()
    }

    /// Calls are left out, as they may rightly wait for a slot.
    async fn overdue(&self, calm: i64) -> Option<Violation> {
        let lanes = casework_service::engine::Lane::BUILT_IN;
        let depths = jobs::depths(&self.service.config, &self.service.config.snapshot(), &lanes).await.ok()?;
        let dues =
            depths.iter().flat_map(|depths| &depths.lanes).flat_map(|depth| [depth.next_due, depth.oldest_sent_due]);
        let late = self.now() - dues.flatten().min()?.max(calm);
        (late > 30_000).then(|| Checker::Recovery.found(format!("a job has been due for {late} ms without a fault")))
    }

    pub(crate) fn check_broken(&self, items: &[BrokenView]) {
        for item in items.iter().filter(|item| item.action.is_none()) {
            let record = item.id.rsplit_once(':').map_or("", |(record, _)| record);
            let has_lapsed = |lease: &&Lease| lease.is_job && lease.ids.iter().any(|id| id == record);
            if self.state().protocol.leases.values().filter(has_lapsed).count() < STRIKES
                || !item.error.contains("died")
            {
                self.report([Checker::Broken.found(format!("{} broke at {}: {}", item.id, item.step, item.error))]);
            }
        }
    }
}
