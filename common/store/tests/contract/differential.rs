//! Plays the same seeded, random operations on two stores, and requires the same answers.
//!
//! Nothing here may depend on how fast it runs: leases and backoffs are either long or waited out at once, and real
//! times are compared only for being there.

use std::fmt::Debug;
use std::time::Duration;

use bytes::Bytes;
use casework_store::*;
use fastrand::Rng;

use crate::dumps::Reading;
use crate::rig::{LANE, LONG, OTHER, P, contents, outlast};

const LANES: [Lane; 2] = [LANE, OTHER];
const BRIEF: Duration = Duration::from_millis(1);

/// A lease that the game has taken: its records, and their lane if they are jobs.
struct Lease {
    token: Token,
    ids: Vec<RecordId>,
    lane: Option<Lane>,
}

pub struct Game<'a> {
    stores: [&'a dyn Store; 2],
    pub rng: Rng,
    /// Says where a difference was found.
    pub place: String,
    leases: Vec<Lease>,
    flights: Vec<Flight>,
    last_commit: Option<Commit>,
    pub epoch: Epoch,
    /// How many expired leases have lost a record to another lease.
    takeovers: u32,
}

/// The stores must start alike. It leaves leases and flights open.
pub async fn play(left: &dyn Store, right: &dyn Store, seed: u64, steps: u32) {
    let mut game = Game::new(left, right, seed).await;
    let mut snapshots = Vec::new();
    for step in 0..steps {
        if step == steps / 2 {
            snapshots = vec![Reading::begin(left, P).await, Reading::begin(right, P).await];
        }
        for snapshot in snapshots.iter_mut().filter(|_| step % 8 == 7) {
            snapshot.read_piece().await;
        }
        game.place = format!("seed {seed}, step {step}");
        match game.rng.u8(..100) {
            0..12 => game.lease_records().await,
            12..32 => game.lease_flight().await,
            32..60 => game.commit().await,
            60..66 => game.send_mail().await,
            66..80 => game.dispatch().await,
            80..84 | 96.. => game.take_over().await,
            84..86 => game.abandon().await,
            86..88 => game.recall().await,
            88..90 => game.repeat().await,
            90 => game.announce().await,
            _ => game.query().await,
        }
        right.split_keys(P).await.unwrap();
        game.depths().await;
    }
    for snapshot in snapshots {
        snapshot.check().await;
    }
    assert!(game.takeovers > 0, "seed {seed} took over no expired lease");
    // A job that is sent or leased may be dumped with its own due time, or with its flight's.
    game.same("dump", async |store| {
        let timeless = |part| match part {
            Dumped::Due { id, lane, .. } => Dumped::Due { id, lane, at: 0 },
            part => part,
        };
        crate::rig::in_order(contents(store, P).await.into_iter().map(timeless).collect())
    })
    .await;
}

impl<'a> Game<'a> {
    pub async fn new(left: &'a dyn Store, right: &'a dyn Store, seed: u64) -> Self {
        Self {
            stores: [left, right],
            rng: Rng::with_seed(seed),
            place: String::new(),
            leases: Vec::new(),
            flights: Vec::new(),
            last_commit: None,
            epoch: left.depths(P, &[], None).await.unwrap().epoch,
            takeovers: 0,
        }
    }

    pub async fn same<T: Debug>(&self, asked: impl Debug, ask: impl AsyncFn(&dyn Store) -> T) -> T {
        let (left, right) = (ask(self.stores[0]).await, ask(self.stores[1]).await);
        assert_eq!(format!("{left:?}"), format!("{right:?}"), "{}: {asked:?}", self.place);
        left
    }

    pub fn token(&mut self) -> Token {
        Token(self.rng.u64(..))
    }

    fn id(&mut self) -> RecordId {
        format!("r{}", self.rng.u8(..24)).into()
    }

    fn lane(&mut self) -> Lane {
        LANES[self.rng.usize(..2)].clone()
    }

    fn time(&mut self) -> DueTime {
        self.rng.i64(-20..40)
    }

    /// Short, and of few letters, so that keys meet.
    fn key(&mut self) -> Vec<u8> {
        self.some(2, |game| [0, b'k', 0xff][game.rng.usize(..3)])
    }

    fn value(&mut self) -> Bytes {
        self.some(6, |game| game.rng.u8(..)).into()
    }

    fn group(&mut self) -> Vec<u8> {
        ["a", "ab", "b"][self.rng.usize(..3)].into()
    }

    fn entry(&mut self) -> Entry {
        Entry::new(&self.group(), &self.key())
    }

    fn letter(&mut self) -> Mail {
        Mail { to: self.id(), lanes: vec![self.lane()], at: self.time(), body: self.value() }
    }

    pub fn some<T>(&mut self, most: usize, mut one: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.rng.usize(..=most)).map(|_| one(self)).collect()
    }

    pub fn maybe<T>(&mut self, one: impl FnMut(&mut Self) -> T) -> Option<T> {
        self.some(1, one).pop()
    }

    async fn outlast(&self) {
        for store in self.stores {
            outlast(store, P, BRIEF).await;
        }
    }

    async fn lease(&mut self, target: Target, lane: Option<Lane>) {
        let token = self.token();
        let request = LeaseRequest {
            partition: P,
            token,
            ttl: LONG,
            target,
            mail_limit: self.rng.u32(..4),
            byte_limit: self.rng.u32(..200),
        };
        let ask = async |store: &dyn Store| Leased { now: RealTime(0), ..store.lease(&request).await.unwrap() };
        let ids: Vec<_> = self.same(&request, ask).await.records.into_iter().map(|record| record.id).collect();
        if !ids.is_empty() {
            self.leases.push(Lease { token, ids, lane });
        }
    }

    async fn lease_records(&mut self) {
        let mut ids = vec![self.id(), self.id()];
        ids.dedup();
        let target = if self.rng.bool() { Target::Records(ids) } else { Target::Free(ids) };
        self.lease(target, None).await;
    }

    async fn lease_flight(&mut self) {
        if self.flights.is_empty() {
            return;
        }
        let Flight { lane, token: flight, .. } = self.flights.swap_remove(self.rng.usize(..self.flights.len()));
        self.lease(Target::Flight { lane: lane.clone(), flight, backoff: BRIEF }, Some(lane)).await;
        self.outlast().await;
    }

    fn take_lease(&mut self) -> Option<Lease> {
        (!self.leases.is_empty()).then(|| self.leases.swap_remove(self.rng.usize(..self.leases.len())))
    }

    fn write(&mut self, id: &RecordId, lane: Option<&Lane>) -> Write {
        let lane = lane.cloned().unwrap_or_else(|| self.lane());
        let head = [Change::Unchanged, Change::Set(self.value()), Change::Delete][self.rng.usize(..3)].clone();
        Write {
            id: id.clone(),
            head,
            rows: self.some(1, |game| (game.key(), game.maybe(Self::value))),
            consumed: 0,
            due: vec![(lane, self.maybe(Self::time))],
            strikes: self.maybe(|game| game.rng.u32(..8) / 7),
        }
    }

    async fn commit(&mut self) {
        let Some(lease) = self.take_lease() else { return };
        // A repeat of the lease tells how much mail there is to consume.
        let target = Target::Records(lease.ids.clone());
        let repeat = LeaseRequest {
            partition: P,
            token: lease.token,
            ttl: LONG,
            target,
            mail_limit: self.rng.u32(..6),
            byte_limit: self.rng.u32(..200),
        };
        let loaded = self.same(&repeat, async |store| store.lease(&repeat).await.unwrap().records).await;
        let mut commit = Commit {
            leases: vec![lease.token],
            mail: self.some(2, Self::letter),
            unindex: self.some(2, Self::entry),
            index: self.some(2, Self::entry),
            ..Commit::new(P, self.token())
        };
        for record in loaded {
            commit
                .writes
                .push(Write { consumed: record.mail.len() as u32, ..self.write(&record.id, lease.lane.as_ref()) });
        }
        if self.rng.u8(..6) == 0 {
            let (token, lane, ids) = (self.token(), self.lane(), lease.ids[..1].to_vec());
            commit.keep = vec![Keep { token, ttl: LONG, lane: lane.clone(), ids: ids.clone(), due: self.time() }];
            self.leases.push(Lease { token, ids, lane: Some(lane) });
        }
        self.last_commit = Some(commit);
        self.repeat().await;
    }

    async fn send_mail(&mut self) {
        self.last_commit = Some(Commit { mail: self.some(6, Self::letter), ..Commit::new(P, self.token()) });
        self.repeat().await;
    }

    async fn repeat(&self) {
        if let Some(commit) = &self.last_commit {
            self.same(commit, async |store| store.commit(commit).await).await.unwrap();
        }
    }

    async fn dispatch(&mut self) {
        let lanes = LANES.map(|lane| LaneDispatch {
            lane,
            ahead: self.rng.u32(..10),
            limit: self.rng.u32(..10),
            flight_size: self.rng.u32(1..5),
        });
        let epoch = Epoch(self.epoch.0.saturating_sub(self.rng.u64(..10) / 9));
        let request =
            DispatchRequest { partition: P, now: Some(self.time()), epoch, token: self.token(), lanes: lanes.into() };
        let ask = async |store: &dyn Store| {
            let mut dispatched = store.dispatch(&request).await.unwrap();
            dispatched.flights.sort_by_key(|flight| flight.token);
            let next: Vec<_> = dispatched.next.iter().map(|next| (next.due, next.deferred.is_some())).collect();
            (dispatched.flights, dispatched.epoch, next)
        };
        let (flights, ..) = self.same(&request, ask).await;
        self.flights.extend(flights);
    }

    async fn expire(&mut self) -> Option<Lease> {
        let lease = self.take_lease()?;
        self.same("shorten", async |store| store.renew(P, lease.token, BRIEF).await).await.unwrap();
        self.outlast().await;
        self.same("renew", async |store| store.renew(P, lease.token, LONG).await).await.unwrap_err();
        Some(lease)
    }

    async fn abandon(&mut self) {
        self.expire().await;
        self.recover(None).await;
    }

    /// Leases a record of an expired lease before any recovery: through a flight that has it, or else by name.
    ///
    /// The embedded store recovers the old lease's jobs at once, and Redis leaves them to the next recovery. So their
    /// strikes and that recovery's count are not compared, but everything after it is.
    async fn take_over(&mut self) {
        let Some(old) = self.expire().await else { return };
        let id = self.rng.choice(&old.ids).unwrap().clone();
        let flight = self.flights.iter().position(|flight| flight.ids.contains(&id));
        let (target, lane) = match flight.map(|position| self.flights.swap_remove(position)) {
            Some(Flight { lane, token: flight, .. }) => {
                (Target::Flight { lane: lane.clone(), flight, backoff: BRIEF }, Some(lane))
            }
            None => (Target::Records(vec![id.clone()]), None),
        };
        let request =
            LeaseRequest { partition: P, token: self.token(), ttl: LONG, target, mail_limit: 3, byte_limit: u32::MAX };
        let late =
            Commit { leases: vec![old.token], writes: vec![self.write(&id, None)], ..Commit::new(P, self.token()) };
        let ask = async |store: &dyn Store| {
            let Leased { mut records, contended, .. } = store.lease(&request).await.unwrap();
            records.iter_mut().for_each(|record| record.strikes = 0);
            assert!(matches!(store.commit(&late).await, Err(Error::Fenced)));
            store
                .recover(&RecoverRequest { partition: P, lanes: LANES.map(|lane| (lane, None)).into() })
                .await
                .unwrap();
            (records, contended)
        };
        let ids: Vec<_> = self.same(&request, ask).await.0.into_iter().map(|record| record.id).collect();
        self.outlast().await;
        self.takeovers += u32::from(ids.contains(&id));
        if !ids.is_empty() {
            self.leases.push(Lease { token: request.token, ids, lane });
        }
    }

    /// The game keeps the lost flights, to present them later as stale ones.
    async fn recall(&mut self) {
        let lane = self.lane();
        self.recover(Some(lane)).await;
    }

    async fn recover(&self, lost: Option<Lane>) {
        let ask = async |store: &dyn Store| {
            let now = outlast(store, P, Duration::ZERO).await;
            let lanes = LANES.map(|lane| (lane.clone(), (lost == Some(lane)).then_some(now))).into();
            store.recover(&RecoverRequest { partition: P, lanes }).await.unwrap()
        };
        self.same(("recover", &lost), ask).await;
    }

    pub async fn announce(&mut self) {
        self.epoch.0 += 1;
        self.same("announce", async |store| store.announce(self.epoch).await).await.unwrap();
    }

    async fn query(&mut self) {
        let reads = [Read::Head(self.id()), Read::Row(self.id(), self.key())];
        let byte_limit = self.rng.u32(..400);
        self.same(&reads, async |store| store.read_some(P, &reads, byte_limit).await.unwrap()).await;
        let query = GroupQuery { prefix: self.maybe(Self::group).unwrap_or_default(), after: self.maybe(Self::key) };
        self.same(&query, async |store| store.groups(P, &query).await.unwrap()).await;
        let ranges = [EntryRange { group: self.group(), after: self.maybe(Self::key), limit: self.rng.u32(..6) }];
        self.same(&ranges, async |store| store.entries(P, &ranges).await.unwrap()).await;
    }

    async fn depths(&mut self) {
        let now = Some(self.time());
        let ask = async |store: &dyn Store| {
            let depths = store.depths(P, &LANES, now).await.unwrap();
            // Flights handed out by one dispatch are equally old, so which is the oldest is open.
            let blur = |depth: &Depth| Depth {
                oldest_sent_due: depth.oldest_sent_due.map(|_| 0),
                oldest_sent_at: depth.oldest_sent_at.map(|_| RealTime(0)),
                newest_leased_sent_at: depth.newest_leased_sent_at.map(|_| RealTime(0)),
                ..*depth
            };
            (depths.epoch, depths.leases, depths.lanes.iter().map(blur).collect::<Vec<_>>())
        };
        self.same(("depths", now), ask).await;
    }
}
