//! The differential game's moves on backlogs. Each take has a longer lease than the last, so that they run out in the
//! same order on both stores.

use casework_store::*;

use crate::backlog_rig::{CALLS, MORE_CALLS, limited};
use crate::differential::Game;
use crate::rig::{LONG, P};

const BACKLOGS: [Lane; 2] = [CALLS, MORE_CALLS];

/// Starts with no limits.
#[derive(Default)]
struct Takes {
    last: Option<TakeRequest>,
    now: DueTime,
    leases: u32,
}

fn timeless(outlook: Outlook) -> Outlook {
    Outlook { expires: outlook.expires.map(|_| RealTime(0)), ..outlook }
}

/// The stores must start alike.
pub async fn play(left: &dyn Store, right: &dyn Store, seed: u64, steps: u32) {
    let (mut game, mut takes, mut taken) = (Game::new(left, right, seed).await, Takes::default(), 0);
    for step in 0..steps {
        game.place = format!("seed {seed}, step {step}");
        match game.rng.u8(..100) {
            0..50 => game.edit_backlog(&mut takes).await,
            50..94 => taken += game.take(&mut takes).await,
            94..99 => _ = game.ask_last(&takes).await,
            _ => game.announce().await,
        }
        game.show_backlogs(takes.now).await;
    }
    assert!(taken > steps as usize / 10, "seed {seed} took only {taken} attempts");
}

impl Game<'_> {
    fn backlog(&mut self) -> Lane {
        BACKLOGS[self.rng.usize(..2)].clone()
    }

    fn attempts(&mut self, most: usize) -> Vec<AttemptId> {
        let mut all =
            self.some(most, |game| AttemptId::new(["", "a", "ab", "é"][game.rng.usize(..4)], game.rng.u8(..5)));
        all.sort();
        all.dedup();
        self.rng.shuffle(&mut all);
        all
    }

    async fn edit_backlog(&mut self, takes: &mut Takes) {
        let mut timed = |most| -> Vec<_> {
            self.attempts(most).into_iter().map(|attempt| (takes.now + self.rng.i64(-5..20), attempt)).collect()
        };
        let (add, delay) = (timed(4), timed(2));
        takes.leases += 1;
        let lease = LONG * takes.leases;
        let extend = self.maybe(|game| Extension {
            attempts: game.attempts(4),
            lease,
            progress: game.maybe(|game| vec![game.rng.u8(..)].into()),
        });
        let receipt = self.maybe(|game| Token(game.rng.u64(..300)));
        let epoch = self.maybe(|game| Epoch(game.epoch.0.saturating_sub(game.rng.u64(..10) / 9)));
        let edit = BacklogEdit { end: self.attempts(8), add, delay, cancel: self.attempts(2), extend, receipt, epoch };
        let lane = self.backlog();
        self.same(&edit, async |store| store.edit_backlog(P, &lane, &edit).await).await.unwrap();
    }

    async fn take(&mut self, takes: &mut Takes) -> usize {
        (takes.now, takes.leases) = (takes.now + self.rng.i64(0..4), takes.leases + 1);
        let old = takes.last.as_ref().map(|last| (last.limits.concurrency, last.limits.pace)).unwrap_or_default();
        let new =
            (self.maybe(|game| game.rng.u32(1..4)), self.maybe(|game| (game.rng.i64(1..9000), game.rng.u32(1..3))));
        let (concurrency, pace) = if self.rng.u8(..15) == 0 { new } else { old };
        let mut request = TakeRequest {
            receipt: self.token(),
            epoch: Epoch(self.epoch.0.saturating_sub(self.rng.u64(..10) / 9)),
            most: self.rng.u32(..7),
            lease: LONG * takes.leases,
            taker: vec![self.rng.u8(..)].into(),
            ..limited(self.backlog(), takes.now, concurrency, None)
        };
        request.limits.pace = pace;
        takes.last = Some(request);
        self.ask_last(takes).await
    }

    async fn ask_last(&self, takes: &Takes) -> usize {
        let Some(request) = &takes.last else { return 0 };
        let ask = async |store: &dyn Store| {
            let taken = store.take(request).await.unwrap();
            (taken.attempts, taken.epoch, timeless(taken.outlook))
        };
        self.same(request, ask).await.0.len()
    }

    async fn show_backlogs(&mut self, now: DueTime) {
        let group = self.attempts(2).first().map(|attempt| attempt.group().into());
        let query =
            BacklogQuery { groups: self.rng.u32(..5), group, leases: self.rng.u32(..9), attempts: self.attempts(3) };
        let lane = self.backlog();
        let ask = async |store: &dyn Store| {
            let Backlog { outlook, groups, leases, .. } = store.backlog(P, &lane, &query).await.unwrap();
            let leases: Vec<_> = leases.into_iter().map(|lease| (lease.attempt, lease.taker, lease.progress)).collect();
            let depths = store.depths(P, &BACKLOGS, Some(now)).await.unwrap();
            (timeless(outlook), groups, leases, depths.lanes, depths.commits)
        };
        self.same((&lane, &query), ask).await;
    }
}
