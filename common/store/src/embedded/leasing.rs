//! Leasing records, by name or as the jobs of a flight.

use super::clock::later;
use super::effects::Effects;
use super::flights::{FlightJobs, Status};
use super::leases::Lease;
use super::shard::Shard;
use crate::{Error, Lane, LeaseRequest, Leased, Loaded, RealTime, RecordId, Result, Target, Token};

impl Shard {
    pub fn lease(&mut self, request: &LeaseRequest, now: RealTime, effects: &mut Effects) -> Result<Leased> {
        self.copy_for_snapshot();
        let (token, expires) = (request.token, later(now, request.ttl));
        let contended = match (self.leases.get(token), &request.target) {
            (Some(lease), _) if lease.expires <= now => return Err(Error::Fenced),
            (Some(lease), _) => lease.contended,
            (None, Target::Records(ids)) => {
                let contended = ids.iter().filter(|id| self.leases.live_owner(id, now).is_some()).count() as u32;
                if contended == 0 {
                    let lease = Lease { ids: ids.clone(), expires, jobs: None, contended };
                    self.grant(token, lease, effects);
                }
                contended
            }
            (None, Target::Each(each)) => {
                let mut records = Vec::new();
                for (token, ids) in each {
                    let one = LeaseRequest { token: *token, target: Target::Records(ids.clone()), ..*request };
                    records.extend(self.lease(&one, now, effects).map(|leased| leased.records).unwrap_or_default());
                }
                return Ok(Leased { now, epoch: self.epoch, records, contended: 0 });
            }
            (None, Target::Free(ids)) => {
                let (records, contended) = self.load_free(ids, request, now, effects);
                let ids = records.iter().map(|record| record.id.clone()).collect();
                self.grant(token, Lease { ids, expires, jobs: None, contended }, effects);
                return Ok(Leased { now, epoch: self.epoch, records, contended });
            }
            (None, Target::Flight { lane, flight, backoff }) => match self.end_flight(lane, *flight, token)? {
                Some(jobs) => {
                    let (records, contended) = self.load_free(&jobs.ids, request, now, effects);
                    let rest = rest_of(&jobs, &records, contended);
                    let ids: Vec<_> = records.iter().map(|record| record.id.clone()).collect();
                    if !rest.ids.is_empty() {
                        let until = later(now, *backoff);
                        self.lanes.open(lane).flights.insert(token, rest, Status::DeferredUntil(until));
                        effects.deferred = Some((lane.clone(), until));
                    }
                    let jobs = Some((lane.clone(), jobs.earliest));
                    self.grant(token, Lease { ids: ids.clone(), expires, jobs, contended }, effects);
                    let jobs = &mut self.lanes.open(lane).jobs;
                    for id in &ids {
                        jobs.update(id, effects, |job| job.leased = job.sent.take());
                    }
                    return Ok(Leased { now, epoch: self.epoch, records, contended });
                }
                None => 0,
            },
        };
        let ids = self.leases.get(token).map_or(&[][..], |lease| &lease.ids);
        Ok(Leased { now, epoch: self.epoch, records: self.records.load(ids, request, false), contended })
    }

    /// The free records that fit the request, and how many of all are not free. Expired leases lose theirs first, which
    /// gives jobs a strike.
    fn load_free(
        &mut self,
        ids: &[RecordId],
        request: &LeaseRequest,
        now: RealTime,
        effects: &mut Effects,
    ) -> (Vec<Loaded>, u32) {
        let free: Vec<_> = ids.iter().filter(|id| self.leases.live_owner(id, now).is_none()).cloned().collect();
        self.take_over(&free, effects);
        (self.records.load(&free, request, true), (ids.len() - free.len()) as u32)
    }

    fn take_over(&mut self, ids: &[RecordId], effects: &mut Effects) {
        for id in ids {
            if let Some(expired) = self.leases.owner(id) {
                self.expire(expired, effects);
            }
        }
    }

    /// Ends a flight, having checked that what is left of it can be named `successor`.
    fn end_flight(&mut self, lane: &Lane, flight: Token, successor: Token) -> Result<Option<FlightJobs>> {
        let Some(lane) = self.lanes.0.get_mut(lane).filter(|lane| lane.flights.contains(flight)) else {
            return Ok(None);
        };
        if successor != flight && lane.flights.contains(successor) {
            return Err(Error::Refused(format!("expected a new token, found that {successor} names a flight")));
        }
        Ok(lane.flights.remove(flight).map(|(jobs, status)| {
            if let Status::HandedOut(at) = status {
                lane.newest_leased_sent_at = lane.newest_leased_sent_at.max(Some(at));
            }
            jobs
        }))
    }

    /// Starts a lease, unless it is of nothing. The token must be free, and no live lease may have its records.
    pub fn grant(&mut self, token: Token, lease: Lease, effects: &mut Effects) {
        if lease.ids.is_empty() {
            return;
        }
        self.take_over(&lease.ids, effects);
        self.leases.insert(token, lease);
    }
}

/// What is left of a flight once some of its jobs are leased.
fn rest_of(jobs: &FlightJobs, leased: &[Loaded], contended: u32) -> FlightJobs {
    let mut leased = leased.iter().peekable();
    let ids = jobs.ids.iter().filter(|id| leased.next_if(|record| record.id == **id).is_none()).cloned().collect();
    FlightJobs { ids, deferrals: jobs.deferrals.saturating_add(u32::from(contended > 0)), ..*jobs }
}
