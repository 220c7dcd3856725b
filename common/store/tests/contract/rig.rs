//! A store under test, with short ways to ask things of one partition and lane.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use casework_store::*;

#[async_trait]
pub trait Backend: Send + Sync + 'static {
    /// An empty store with [`PARTITIONS`] partitions, in a namespace that no other call has used.
    async fn create(&self) -> Arc<dyn Store>;
}

pub const PARTITIONS: u16 = 4;
pub const P: Partition = Partition(1);
pub const LANE: Lane = Lane::const_new("main");
pub const OTHER: Lane = Lane::const_new("other");
/// The time on the caller's clock.
pub const NOW: DueTime = 1000;
/// Outlasts any test.
pub const LONG: Duration = Duration::from_secs(600);
/// For what a test waits out. No test counts on acting within it.
pub const SHORT: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct Rig {
    store: Arc<dyn Store>,
    backend: Arc<dyn Backend>,
}

impl Deref for Rig {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.store
    }
}

/// Leaves room for the flights that a dispatch names after it.
pub fn token() -> Token {
    static NEXT: AtomicU64 = AtomicU64::new(0xf000_0000_0000_0000);
    Token(NEXT.fetch_add(1 << 20, Ordering::Relaxed))
}

pub fn bytes(text: &str) -> Bytes {
    Bytes::copy_from_slice(text.as_bytes())
}

pub fn ids(names: &[&str]) -> Vec<RecordId> {
    names.iter().copied().map(RecordId::from).collect()
}

pub fn names(leased: &Leased) -> Vec<&str> {
    leased.records.iter().map(|record| record.id.as_str()).collect()
}

/// Each flight's jobs, joined by spaces.
pub fn manifests(flights: &[Flight]) -> Vec<String> {
    flights.iter().map(|flight| flight.ids.join(" ")).collect()
}

pub fn write(id: &str) -> Write {
    Write { id: id.into(), ..Write::default() }
}

pub fn set(id: &str, head: &str) -> Write {
    Write { head: Change::Set(bytes(head)), ..write(id) }
}

pub fn due(id: &str, at: Option<DueTime>) -> Write {
    Write { due: vec![(LANE, at)], ..write(id) }
}

pub fn letter(to: &str, at: DueTime, body: &str) -> Mail {
    Mail { to: to.into(), lanes: vec![LANE], at, body: bytes(body) }
}

pub fn commit(lease: Token, writes: Vec<Write>) -> Commit {
    Commit { leases: vec![lease], writes, ..Commit::new(P, token()) }
}

pub fn records(names: &[&str]) -> LeaseRequest {
    LeaseRequest {
        partition: P,
        token: token(),
        ttl: LONG,
        target: Target::Records(ids(names)),
        mail_limit: 100,
        byte_limit: u32::MAX,
    }
}

pub fn jobs(flight: &Flight) -> LeaseRequest {
    jobs_or_defer(flight, LONG)
}

pub fn jobs_or_defer(flight: &Flight, backoff: Duration) -> LeaseRequest {
    let target = Target::Flight { lane: flight.lane.clone(), flight: flight.token, backoff };
    LeaseRequest { target, ..records(&[]) }
}

pub fn lane_dispatch() -> LaneDispatch {
    LaneDispatch { lane: LANE, ahead: 0, limit: 1000, flight_size: 100 }
}

pub fn dispatch(lane: LaneDispatch) -> DispatchRequest {
    DispatchRequest { partition: P, now: Some(NOW), epoch: Epoch(0), token: token(), lanes: vec![lane] }
}

/// Every part of a partition once, in an order that depends on the parts alone.
pub async fn contents(store: &dyn Store, partition: Partition) -> Vec<Dumped> {
    contents_from(store, partition, None).await
}

pub async fn contents_from(store: &dyn Store, partition: Partition, first: Option<Bytes>) -> Vec<Dumped> {
    let (mut parts, mut cursor) = store.dump(partition, first).await.unwrap();
    while cursor.is_some() {
        let (piece, next) = store.dump(partition, cursor).await.unwrap();
        parts.extend(piece);
        cursor = next;
    }
    parts.retain(|part| *part != Dumped::Epoch(Epoch(0)));
    in_order(parts)
}

pub fn in_order(mut parts: Vec<Dumped>) -> Vec<Dumped> {
    parts.sort_by_cached_key(|part| postcard::to_stdvec(part).unwrap());
    parts.dedup();
    parts
}

/// Waits until the store's real clock is more than `span` past its present reading, and returns the new one.
pub async fn outlast(store: &dyn Store, partition: Partition, span: Duration) -> RealTime {
    let now = async || store.depths(partition, &[], None).await.unwrap().now;
    let end = RealTime(now().await.0 + span.as_micros() as i64);
    let deadline = Instant::now() + span + Duration::from_secs(30);
    loop {
        let time = now().await;
        if time > end {
            return time;
        }
        assert!(Instant::now() < deadline, "the store's clock stands at {time:?}");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

impl Rig {
    pub async fn new(backend: Arc<dyn Backend>) -> Self {
        Self { store: backend.create().await, backend }
    }

    /// Another namespace of the same backend.
    pub async fn neighbour(&self) -> Self {
        Self::new(self.backend.clone()).await
    }

    /// Commits, and lets the store go on with splitting, so that a test meets keys in every state.
    pub async fn commit(&self, commit: &Commit) -> Result<()> {
        self.store.commit(commit).await?;
        self.split_a_little(commit.partition).await
    }

    /// The same for loading.
    pub async fn load(&self, partition: Partition, parts: &[Dumped]) -> Result<()> {
        self.store.load(partition, parts).await?;
        self.split_a_little(partition).await
    }

    async fn split_a_little(&self, partition: Partition) -> Result<()> {
        for _ in 0..3 {
            if !self.split_keys(partition).await? {
                break;
            }
        }
        Ok(())
    }

    /// Leases records that must be free.
    pub async fn lease_all(&self, names: &[&str]) -> Token {
        let request = records(names);
        assert_eq!(self.lease(&request).await.unwrap().records.len(), names.len());
        request.token
    }

    pub async fn finish(&self, lease: Token, writes: Vec<Write>) {
        self.commit(&commit(lease, writes)).await.unwrap();
    }

    /// Leases the records written, and commits.
    pub async fn put(&self, writes: Vec<Write>) {
        let lease = self.lease_all(&writes.iter().map(|write| write.id.as_str()).collect::<Vec<_>>()).await;
        self.finish(lease, writes).await;
    }

    pub async fn schedule(&self, jobs: &[(&str, DueTime)]) {
        self.put(jobs.iter().map(|(id, at)| due(id, Some(*at))).collect()).await;
    }

    pub async fn send_mail(&self, mail: Vec<Mail>) {
        self.commit(&Commit { mail, ..Commit::new(P, token()) }).await.unwrap();
    }

    /// Loads a record that must be free, and leaves it so.
    pub async fn peek(&self, id: &str) -> Loaded {
        let request = records(&[id]);
        let mut leased = self.lease(&request).await.unwrap();
        self.finish(request.token, Vec::new()).await;
        leased.records.remove(0)
    }

    pub async fn head(&self, id: &str) -> Option<Bytes> {
        self.read(P, &[Read::Head(id.into())]).await.unwrap().remove(0)
    }

    pub async fn flights(&self) -> Vec<Flight> {
        self.dispatch(&dispatch(lane_dispatch())).await.unwrap().flights
    }

    /// Dispatches what must be one flight.
    pub async fn flight(&self) -> Flight {
        let mut flights = self.flights().await;
        assert_eq!(flights.len(), 1, "{flights:?}");
        flights.remove(0)
    }

    /// Schedules jobs, and sends them as one flight.
    pub async fn send(&self, jobs: &[(&str, DueTime)]) -> Flight {
        self.schedule(jobs).await;
        self.flight().await
    }

    /// Leases a flight, none of whose jobs may be contended.
    pub async fn work(&self, flight: &Flight) -> Token {
        let request = jobs(flight);
        assert_eq!(names(&self.lease(&request).await.unwrap()), flight.ids);
        request.token
    }

    /// Defers a whole flight, by leasing it while another lease has its records.
    pub async fn defer(&self, flight: &Flight, backoff: Duration) -> Leased {
        let other = self.lease_all(&flight.ids.iter().map(RecordId::as_str).collect::<Vec<_>>()).await;
        let leased = self.lease(&jobs_or_defer(flight, backoff)).await.unwrap();
        self.finish(other, Vec::new()).await;
        leased
    }

    /// Leases, and waits for the lease to expire.
    pub async fn abandon(&self, request: LeaseRequest) -> Token {
        assert!(!self.lease(&LeaseRequest { ttl: SHORT, ..request.clone() }).await.unwrap().records.is_empty());
        self.outlast(SHORT).await;
        request.token
    }

    pub async fn outlast(&self, span: Duration) -> RealTime {
        outlast(&**self, P, span).await
    }

    pub async fn recover_before(&self, lost_before: Option<RealTime>) -> Recovered {
        self.recover(&RecoverRequest { partition: P, lanes: vec![(LANE, lost_before), (OTHER, None)] }).await.unwrap()
    }

    pub async fn overview(&self) -> Depths {
        self.depths(P, &[LANE, OTHER], Some(NOW)).await.unwrap()
    }

    pub async fn depth(&self) -> Depth {
        self.overview().await.lanes[0]
    }

    /// Scheduled, due, sent, leased.
    pub async fn counts(&self) -> [u64; 4] {
        let depth = self.depth().await;
        [depth.scheduled, depth.due, depth.sent, depth.leased]
    }
}
