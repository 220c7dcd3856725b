//! The fenced commit.

use super::clock::later;
use super::effects::Effects;
use super::leases::Lease;
use super::shard::Shard;
use crate::{Change, Commit, Error, Keep, Read, RealTime, Result, Token, Write};

impl Shard {
    pub fn commit(&mut self, commit: &Commit, now: RealTime, effects: &mut Effects) -> Result<()> {
        if self.receipts.get(commit.receipt, now).is_some() {
            return Ok(());
        }
        let mut expected = commit.expects.iter();
        if !commit.leases.iter().all(|token| self.leases.is_live(*token, now))
            || expected.any(|(id, key, value)| self.records.read(&Read::Row(id.clone(), key.clone())) != *value)
        {
            return Err(Error::Fenced);
        }
        for keep in &commit.keep {
            self.check_keep(keep, &commit.leases, now)?;
        }

        self.copy_for_snapshot();
        for token in &commit.leases {
            self.release(*token, effects);
        }
        for write in &commit.writes {
            self.write(write, effects);
        }
        for mail in &commit.mail {
            self.records.append_mail(&mail.to, &mail.body, effects);
            for lane in &mail.lanes {
                self.lanes.open(lane).jobs.hasten(&mail.to, mail.at, effects);
            }
        }
        self.index.change(&commit.unindex, &commit.index, effects);
        for keep in &commit.keep {
            self.keep(keep, now, effects);
        }
        self.receipts.add(commit.receipt, (), now);
        self.commits += 1;
        Ok(())
    }

    fn check_keep(&self, keep: &Keep, ending: &[Token], now: RealTime) -> Result<()> {
        if self.leases.contains(keep.token) && !ending.contains(&keep.token) {
            return Err(Error::Refused(format!("expected a new token, found that {} names a lease", keep.token)));
        }
        let taken = |id: &&_| self.leases.live_owner(id, now).is_some_and(|owner| !ending.contains(&owner));
        match keep.ids.iter().find(taken) {
            Some(id) => Err(Error::Refused(format!("expected to keep `{id}`, found that another lease has it"))),
            None => Ok(()),
        }
    }

    fn release(&mut self, token: Token, effects: &mut Effects) {
        let Some(Lease { ids, jobs: Some((lane, _)), .. }) = self.leases.remove(token) else { return };
        let lane = self.lanes.open(&lane);
        lane.done += ids.len() as u64;
        for id in &ids {
            lane.jobs.update(id, effects, |job| job.leased = None);
        }
    }

    fn write(&mut self, write: &Write, effects: &mut Effects) {
        let id = &write.id;
        match &write.head {
            Change::Unchanged => {}
            Change::Set(value) => self.records.set_head(id, Some(value), effects),
            Change::Delete => self.records.set_head(id, None, effects),
        }
        for (key, value) in &write.rows {
            self.records.set_row(id, key, value.as_ref(), effects);
        }
        if let Some(count) = write.strikes {
            self.records.set_strikes(id, count, effects);
        }
        let mail_remains = self.records.consume(id, write.consumed, effects);
        for (lane, at) in &write.due {
            let jobs = &mut self.lanes.open(lane).jobs;
            if !mail_remains {
                jobs.update(id, effects, |job| job.due = None);
            }
            if let Some(at) = at {
                jobs.hasten(id, *at, effects);
            }
        }
    }

    fn keep(&mut self, keep: &Keep, now: RealTime, effects: &mut Effects) {
        let jobs = Some((keep.lane.clone(), keep.due));
        let lease = Lease { ids: keep.ids.clone(), expires: later(now, keep.ttl), jobs, contended: 0 };
        self.grant(keep.token, lease, effects);
        let jobs = &mut self.lanes.open(&keep.lane).jobs;
        for id in &keep.ids {
            jobs.update(id, effects, |job| job.leased = Some(keep.due));
        }
    }
}
