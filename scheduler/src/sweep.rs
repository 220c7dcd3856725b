//! Looking at every partition: setting the alarms afresh, and recovering lost work. It writes nothing when all is well.

use std::time::Duration;

use casework_service::engine::Lane;
use casework_service::{Measure, Result, jobs};
use casework_store::{Depths, RealTime};
use futures::future::try_join_all;
use tokio::time::Instant;

use crate::publish::QUEUES;
use crate::state::{PART, Scheduler};

/// Hints may be lost, so this often the scheduler looks for itself. It also recovers lost work then.
pub(crate) const SWEEP: Duration = Duration::from_secs(1);

impl Scheduler {
    pub(crate) async fn sweep(&mut self) -> Result<()> {
        let service = self.node.service.clone();
        let snapshot = service.config.refresh().await?;
        let lanes = snapshot.lanes();
        let depths = jobs::depths(&service.config, &snapshot, &lanes).await?;
        self.muted.retain(|_, until| *until > Instant::now());
        if self.muted.is_empty() {
            self.node.readiness.clear_trouble(QUEUES);
        }
        self.alarms.reset(snapshot.clone(), |lane| self.muted.contains_key(&lane.name()));
        let mut stranded = Vec::new();
        for (partition, depths) in service.storage.partitions().zip(&depths) {
            for (lane, depth) in lanes.iter().zip(&depths.lanes) {
                depth.next_due.inspect(|at| self.alarms.due(partition, &lane.name(), *at));
                // A lane with sent jobs gets a dispatch, as the depths do not say whether any of them are deferred.
                if depth.sent > 0 && snapshot.catalog.is_paused(lane) {
                    // A paused lane's deferred jobs are published so that a worker makes them due again. They would
                    // otherwise count as in flight for as long as the pause lasts.
                    stranded.extend(jobs::dispatch_deferred(&service.config, &snapshot, partition, lane).await?);
                } else if depth.sent > 0 {
                    self.alarms.deferred(partition, &lane.name(), depths.now);
                }
            }
        }
        // A partition that is behind is told the epoch, as the process that changed the configuration may have died
        // before it told them all.
        if depths.iter().any(|depths| depths.epoch < snapshot.epoch()) {
            service.storage.store().announce(snapshot.epoch()).await?;
        }
        self.node.readiness.clear_trouble(PART);

        let mut verdicts = Vec::new();
        for (position, lane) in lanes.iter().enumerate() {
            verdicts.push((lane.clone(), self.lost_before(lane, position, &depths).await));
        }
        let has_lost = |depths: &Depths| {
            depths
                .lanes
                .iter()
                .zip(&verdicts)
                .any(|(depth, (_, lost))| depth.oldest_sent_at.is_some_and(|at| Some(at) < *lost))
        };
        let suspect =
            service.storage.partitions().zip(&depths).filter(|(_, depths)| depths.leases > 0 || has_lost(depths));
        let recovered =
            try_join_all(suspect.map(|(partition, _)| jobs::recover(&service.storage, partition, &verdicts))).await?;
        let expired = recovered.iter().map(|recovered| u64::from(recovered.expired)).sum();
        let resent = recovered.iter().map(|recovered| u64::from(recovered.resent)).sum();
        if expired + resent > 0 {
            tracing::warn!(expired, resent, "jobs whose lease expired or whose message was lost are due again");
            service.storage.observe(Measure::Recovered { expired, resent });
        }
        self.publish(stranded).await;
        Ok(())
    }

    async fn lost_before(&mut self, lane: &Lane, position: usize, depths: &[Depths]) -> Option<RealTime> {
        let of_lane = || depths.iter().filter_map(|depths| depths.lanes.get(position));
        let now = depths.iter().map(|depths| depths.now).max()?;
        // The broker is asked only once a job has been out for half a second.
        if !of_lane().any(|depth| depth.oldest_sent_at.is_some_and(|at| now.0 - at.0 > 500_000)) {
            self.evidence.forget(lane);
            return None;
        }
        // The question has a time-out, so that expired leases are recovered even while the broker is silent.
        let queue = lane.name();
        let asked = tokio::time::timeout(SWEEP, self.node.broker.inspect(&queue)).await;
        let is_empty = matches!(asked, Ok(Ok(state)) if state.is_none_or(|state| state.ready == 0));
        self.evidence.weigh(lane, now, is_empty, of_lane().filter_map(|depth| depth.newest_leased_sent_at).max())
    }
}
