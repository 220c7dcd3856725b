//! Leasing records, by name or as the jobs of a flight.

use super::clock::later;
use super::effects::Effects;
use super::flights::{FlightJobs, Status};
use super::leases::Lease;
use super::shard::Shard;
use crate::{Error, Lane, LeaseRequest, Leased, Loaded, RealTime, Result, Target, Token};

impl Shard {
    pub fn lease(&mut self, request: &LeaseRequest, now: RealTime, effects: &mut Effects) -> Result<Leased> {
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
            (None, Target::Flight { lane, flight, take, backoff }) => match self.end_flight(lane, *flight, token)? {
                Some(jobs) => {
                    let (mut records, contended, rest) = self.split(&jobs, *take, request, now);
                    let ids: Vec<_> = records.iter().map(|record| record.id.clone()).collect();
                    if !rest.ids.is_empty() {
                        let until = later(now, *backoff);
                        self.lanes.open(lane).flights.insert(token, rest, Status::DeferredUntil(until));
                        effects.deferred = Some((lane.clone(), until));
                    }
                    let jobs = Some((lane.clone(), jobs.earliest));
                    self.grant(token, Lease { ids: ids.clone(), expires, jobs, contended }, effects);
                    // Taking a record over from an expired lease has just given it a strike.
                    for record in &mut records {
                        record.strikes = self.records.strikes.get(&record.id).copied().unwrap_or(0);
                    }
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

    /// The free jobs among the first `take` that fit the request, how many of those first ones are not free, and all
    /// that is left.
    fn split(
        &self,
        jobs: &FlightJobs,
        take: u32,
        request: &LeaseRequest,
        now: RealTime,
    ) -> (Vec<Loaded>, u32, FlightJobs) {
        let wanted = &jobs.ids[..jobs.ids.len().min(take as usize)];
        let free: Vec<_> = wanted.iter().filter(|id| self.leases.live_owner(id, now).is_none()).cloned().collect();
        let (records, contended) = (self.records.load(&free, request, true), (wanted.len() - free.len()) as u32);
        let mut taken = records.iter().peekable();
        let left = jobs.ids.iter().filter(|id| taken.next_if(|record| record.id == **id).is_none()).cloned().collect();
        let deferrals = jobs.deferrals.saturating_add(u32::from(contended > 0));
        (records, contended, FlightJobs { ids: left, deferrals, ..*jobs })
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
        for id in &lease.ids {
            if let Some(expired) = self.leases.owner(id) {
                self.expire(expired, effects);
            }
        }
        self.leases.insert(token, lease);
    }
}
