//! The faults that strike a whole fleet rather than one step, and the supervisor that restarts what dies.

use casework_broker::{Broker, Message};
use casework_service::commands;
use casework_service::engine::Lane;
use casework_service::model::Rate;
use tokio::time::sleep;

use crate::{Role, World, millis, seconds, workload};

impl World {
    /// Keeps this many processes of a role running, until it is dropped.
    pub async fn supervise(&self, role: Role, count: usize) {
        loop {
            (self.living(role).len()..count).for_each(|_| drop(self.start(role)));
            self.pause(200..1500).await;
        }
    }

    /// Makes trouble until it is dropped.
    pub(crate) async fn wreak_havoc(&self) {
        loop {
            self.pause(0..4000).await;
            let what = self.strike().await;
            self.reach(what);
        }
    }

    async fn strike(&self) -> &'static str {
        let snapshot = self.service.config.snapshot();
        let lane = self.pick(&Lane::BUILT_IN).map(|lane| lane.to_string()).unwrap_or_default();
        let queue = self.pick(&snapshot.queue_names()).unwrap_or_default();
        let everyone: Vec<_> =
            [Role::Api, Role::Scheduler, Role::Worker].into_iter().flat_map(|role| self.living(role)).collect();
        let someone = self.pick(&everyone).into_iter();
        match self.below(0..12) {
            0 => self.broker.purge(&lane).await.map_or("broker error", |()| "queue purged"),
            1 => self.broker.delete(&lane).await.map_or("broker error", |()| "queue deleted"),
            2 => {
                let garbage = [Message { queue: lane, body: "not a job".into() }];
                self.broker.publish(&garbage).await.map_or("broker error", |()| "garbage published")
            }
            3 => {
                someone.for_each(|process| process.freeze(millis(self.below(0..14_000))));
                "process frozen"
            }
            4 => {
                someone.for_each(|process| process.drain());
                "process drained"
            }
            5 => {
                everyone.iter().for_each(crate::Process::kill);
                "everything killed"
            }
            6 => {
                self.set_full(true);
                self.pause(0..3000).await;
                self.set_full(false);
                "store filled"
            }
            7 => {
                self.try_once(async |service| {
                    commands::set_paused(&service.config, &workload::operator("ada"), queue, true).await
                })
                .await;
                self.pause(0..4000).await;
                self.try_once(async |service| {
                    commands::set_paused(&service.config, &workload::operator("ada"), queue, false).await
                })
                .await;
                "queue paused"
            }
            8 => {
                let rate = Rate { count: self.below(5..200) as u32, per: seconds(1) };
                self.try_once(async |service| {
                    commands::set_rate(&service.config, &workload::operator("ada"), queue, Some(rate)).await
                })
                .await;
                "rate set"
            }
            9 => {
                let files = workload::application(self.below(0..workload::EDITIONS));
                self.try_once(async |service| {
                    commands::deploy(&service.config, &workload::operator("ada"), &files).await
                })
                .await;
                "deployed"
            }
            _ => {
                self.try_once(async |service| {
                    commands::retry(
                        &service.reader,
                        &workload::operator("ops"),
                        &Default::default(),
                        Default::default(),
                    )
                    .await
                })
                .await;
                "bulk retry"
            }
        }
    }

    /// Ends all faults, waits for those under way, and undoes what the nemesis has configured.
    pub(crate) async fn calm_down(&self) {
        self.state().odds = Default::default();
        self.set_full(false);
        let frozen = self.state().processes.iter().map(crate::Process::frozen_for).max();
        sleep(frozen.unwrap_or_default() + millis(500)).await;
        let snapshot = self.service.config.refresh().await.expect("a sound store");
        for queue in snapshot.queue_names() {
            commands::set_paused(&self.service.config, &workload::operator("ada"), queue, false)
                .await
                .expect("a sound store");
            commands::set_rate(&self.service.config, &workload::operator("ada"), queue, None)
                .await
                .expect("a sound store");
        }
    }
}
