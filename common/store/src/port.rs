//! The port: everything that casework asks of a store.
//!
//! A *record* is an opaque head, optional rows, a mailbox, a lease and one due time per *lane*. A job is a record
//! that is due on a lane; it is *due*, then *sent* as part of a *flight* (one broker message), then *leased*.
//!
//! Two clocks appear here. Due times are plain numbers on the caller's clock, which may be a manual one. Leases,
//! deferrals and the age of a flight run on the store's own real clock.

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use compact_str::CompactString;
use futures::stream::BoxStream;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Backlog, BacklogEdit, BacklogQuery, Result, TakeRequest, Taken};

/// A record's name within its partition: any text without a NUL.
pub type RecordId = CompactString;
/// A stream of jobs that is scheduled and consumed apart from the others: any text without a NUL.
pub type Lane = CompactString;
/// A row's name within its record.
pub type RowKey = Vec<u8>;
/// Milliseconds since 1970 on the caller's clock; may be negative, and is below 2^53 either way.
pub type DueTime = i64;

/// A share of the records. Every atomic step concerns one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Partition(pub u16);

/// Names one lease or one flight. The caller draws it at random, which makes a request safe to repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token(pub u64);

/// Sixteen hexadecimal digits, which is also the serialised form.
impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for Token {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

impl Serialize for Token {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        CompactString::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// The store's real clock, in microseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RealTime(pub i64);

impl RealTime {
    /// Milliseconds since 1970, rounded down.
    pub fn millis(self) -> i64 {
        self.0.div_euclid(1000)
    }
}

/// Counts changes to the fleet's configuration, so that a process learns of one before it acts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Epoch(pub u64);

/// Storage for one namespace.
///
/// Every method that writes is atomic, durable when it returns `Ok`, and safe to repeat with the same arguments after
/// an unknown outcome. Implementations reconnect and repeat by themselves for a few seconds before they give up with
/// [`Error::Unreachable`](crate::Error::Unreachable).
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// The number of partitions, fixed when the namespace was created.
    fn partitions(&self) -> u16;

    /// Leases records and loads them with their mail. A record need not exist. An expired lease is taken over, and its
    /// token can never commit or renew again. A repeat returns the records that the token has leased, or
    /// fails with [`Error::Fenced`](crate::Error::Fenced) while their lease is expired and not yet recovered.
    async fn lease(&self, request: &LeaseRequest) -> Result<Leased>;

    /// Extends a lease to `ttl` from now. Fails with [`Error::Fenced`](crate::Error::Fenced) if it has expired.
    async fn renew(&self, partition: Partition, token: Token, ttl: Duration) -> Result<()>;

    /// Applies all of a commit or none of it, and ends its leases. Fails with [`Error::Fenced`](crate::Error::Fenced)
    /// if one of them has expired, or a row is not as [expected](Commit::expects). A repeat of a commit that was applied
    /// succeeds and changes nothing.
    async fn commit(&self, commit: &Commit) -> Result<()>;

    /// Reads heads and rows without a lease, in the order asked, from one moment.
    async fn read(&self, partition: Partition, reads: &[Read]) -> Result<Vec<Option<Bytes>>> {
        self.read_some(partition, reads, u32::MAX).await
    }

    /// As [`read`](Self::read), but it stops before the answer that would take them all past `byte_limit`.
    async fn read_some(&self, partition: Partition, reads: &[Read], byte_limit: u32) -> Result<Vec<Option<Bytes>>> {
        Ok(self.read_with_epoch(partition, reads, byte_limit).await?.1)
    }

    /// As [`read_some`](Self::read_some), with the partition's epoch at that moment.
    async fn read_with_epoch(
        &self,
        partition: Partition,
        reads: &[Read],
        byte_limit: u32,
    ) -> Result<(Epoch, Vec<Option<Bytes>>)>;

    /// Moves due jobs, earliest first, into new flights, and hands out deferred flights whose time has come. A due job
    /// that is already part of a flight on that lane is dropped, not sent twice: that flight's commit will set the
    /// record's due time afresh. If a reply is lost, its flights are recovered like lost messages.
    async fn dispatch(&self, request: &DispatchRequest) -> Result<Dispatched>;

    /// Makes lost work due again, in bounded amounts: the jobs of expired leases, and flights known to be lost.
    async fn recover(&self, request: &RecoverRequest) -> Result<Recovered>;

    /// Without a receipt, a repeat may add again an attempt that has been ended meanwhile.
    async fn edit_backlog(&self, partition: Partition, lane: &Lane, edit: &BacklogEdit) -> Result<()>;

    /// Leases waiting attempts of a backlog, from its groups in turn and within their limits.
    async fn take(&self, request: &TakeRequest) -> Result<Taken>;

    async fn backlog(&self, partition: Partition, lane: &Lane, query: &BacklogQuery) -> Result<Backlog>;

    /// Counts the jobs or attempts of each lane at `now` (by default the real time), without scanning.
    async fn depths(&self, partition: Partition, lanes: &[Lane], now: Option<DueTime>) -> Result<Depths>;

    /// Lists the index's non-empty groups whose name starts with `prefix`, in byte order. The cost follows the number
    /// of groups, not of entries.
    async fn groups(&self, partition: Partition, query: &GroupQuery) -> Result<Vec<Group>>;

    /// Reads, for each range, its first sort keys in byte order.
    async fn entries(&self, partition: Partition, ranges: &[EntryRange]) -> Result<Vec<Vec<Vec<u8>>>>;

    /// Raises every partition's epoch to at least `epoch`, and sends [`Hint::Epoch`].
    async fn announce(&self, epoch: Epoch) -> Result<()>;

    /// Raises the namespace's [format](crate::FORMAT) to at least `format`, and returns what it then is. A namespace
    /// keeps the format that it was created in until this raises it.
    async fn raise_format(&self, format: u32) -> Result<u32>;

    /// Wake-up hints from every process, from the moment this returns. Any may be lost, and one from just before may
    /// still arrive. The stream outlives reconnections, and reports each with [`Hint::Gap`]. A store that may not
    /// send hints gives only gaps, a few times a second.
    async fn hints(&self) -> Result<BoxStream<'static, Hint>>;

    /// Checks that the store answers, without repeating, and reports on it.
    async fn health(&self) -> Result<Health>;

    /// Takes a snapshot of all partitions at one moment, in place of any other, and holds no commit for as long as a
    /// second. Returns for each partition the cursor from which to [`dump`](Self::dump) it.
    async fn snapshot(&self, token: Token) -> Result<Vec<Bytes>>;

    /// One bounded piece of a partition's contents, in a form that either backend can [`load`](Self::load), and the
    /// cursor of the next. Sent and leased jobs appear as due, and a part may be repeated. A dump that begins with no
    /// cursor has pieces from different moments, and may miss a job that moves meanwhile.
    ///
    /// Fails with [`Error::Fenced`](crate::Error::Fenced) if another server has taken the partition over since the
    /// cursor was made, or if its snapshot is gone: replaced, dumped to the end, or left unread for a minute.
    async fn dump(&self, partition: Partition, cursor: Option<Bytes>) -> Result<(Vec<Dumped>, Option<Bytes>)>;

    /// Writes dumped parts, in any order.
    async fn load(&self, partition: Partition, parts: &[Dumped]) -> Result<()>;

    /// Does one bounded step of keeping a partition small enough in its parts to move between servers, and returns whether
    /// there may be more to do. It changes no answer of any other method, and any number of processes may call it.
    async fn split_keys(&self, _partition: Partition) -> Result<bool> {
        Ok(false)
    }

    /// Erases the namespace, and no other.
    async fn destroy(&self) -> Result<()>;
}

#[derive(Clone, Debug)]
pub struct LeaseRequest {
    pub partition: Partition,
    pub token: Token,
    pub ttl: Duration,
    pub target: Target,
    /// At most this many bodies of mail are loaded for each record, oldest first.
    pub mail_limit: u32,
    /// Once the heads and mail that are loaded come to this, a flight's further jobs are left out, and no
    /// record loads more than its two oldest bodies of mail. So a letter is always seen with the one that follows it.
    pub byte_limit: u32,
}

#[derive(Clone, Debug)]
pub enum Target {
    /// These distinct records, all or none. Their due times are left alone, so nothing needs recovering on expiry, and
    /// the lease need not be durable: a store that restarts may lose it, which is as if it had expired.
    Records(Vec<RecordId>),
    /// As `Records`, but only those that no other lease has, and only as many as the request's byte limit allows.
    Free(Vec<RecordId>),
    /// As a `Records` for each of these tokens, whose records are all distinct. Those that are contended, or whose lease has
    /// expired, are left out of the answer and not counted. The request's own token names nothing.
    Each(Vec<(Token, Vec<RecordId>)>),
    /// The jobs of a flight, which ends. A flight that the store does not know yields nothing. Jobs past the byte
    /// limit, and those that another lease has, stay sent as one new flight named by the request's token and
    /// deferred by `backoff`; its `deferrals` is one higher if any job was contended.
    Flight { lane: Lane, flight: Token, backoff: Duration },
}

#[derive(Clone, Debug, Default)]
pub struct Leased {
    pub now: RealTime,
    pub epoch: Epoch,
    /// In the order asked for, or of the flight. If it is empty there is no lease to end.
    pub records: Vec<Loaded>,
    /// How many of the records another lease has.
    pub contended: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Loaded {
    pub id: RecordId,
    pub head: Option<Bytes>,
    pub mail: Vec<Bytes>,
    /// Whether there is mail past the limit.
    pub more_mail: bool,
    /// Usually 0. When a lease of jobs expires, a job that had it alone gains a strike, and jobs that shared it are raised
    /// to one strike, as any of them may be what killed the worker.
    pub strikes: u32,
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub partition: Partition,
    /// Names this commit's receipt, which lasts a minute.
    pub receipt: Token,
    /// The leases that fence this commit and end with it. With none, it may only send mail and change entries
    /// that no lease guards.
    pub leases: Vec<Token>,
    /// Rows that were read without a lease, and must still have these values (never empty ones) or be absent.
    pub expects: Vec<(RecordId, RowKey, Option<Bytes>)>,
    /// At most one for each record, which nobody may change without one of these leases. Each leased job must have
    /// one that gives its due time on its lane, as nothing else remembers the job.
    pub writes: Vec<Write>,
    /// Applied after the writes, in order.
    pub mail: Vec<Mail>,
    /// Index entries to remove, then to add. Neither minds an entry that is already so.
    pub unindex: Vec<Entry>,
    pub index: Vec<Entry>,
    /// Records that this commit leaves leased, as jobs, under new tokens.
    pub keep: Vec<Keep>,
    /// The commit frees memory or only ends leases, so it must pass even when the store is full.
    pub frees: bool,
}

impl Commit {
    /// A commit that does nothing yet.
    pub fn new(partition: Partition, receipt: Token) -> Self {
        Self {
            partition,
            receipt,
            leases: Vec::new(),
            expects: Vec::new(),
            writes: Vec::new(),
            mail: Vec::new(),
            unindex: Vec::new(),
            index: Vec::new(),
            keep: Vec::new(),
            frees: false,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Write {
    pub id: RecordId,
    pub head: Change,
    /// Rows to set, or with `None` to delete.
    pub rows: Vec<(RowKey, Option<Bytes>)>,
    /// How many bodies to drop from the front of the mailbox.
    pub consumed: u32,
    /// The due time on each of these lanes; other lanes are left alone. If any mail remains (before this commit's own),
    /// times only move earlier and none is removed, so that mail which came during the lease keeps its wake-up.
    pub due: Vec<(Lane, Option<DueTime>)>,
    /// The record's new strikes, if they change.
    pub strikes: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Change {
    #[default]
    Unchanged,
    Set(Bytes),
    Delete,
}

/// Mail for one record, which need not exist. It makes the record due on each lane, no later than `at`.
#[derive(Clone, Debug)]
pub struct Mail {
    pub to: RecordId,
    pub lanes: Vec<Lane>,
    pub at: DueTime,
    pub body: Bytes,
}

/// Work that the committer goes on with, and that becomes due on `lane` if the committer dies.
#[derive(Clone, Debug)]
pub struct Keep {
    pub token: Token,
    pub ttl: Duration,
    pub lane: Lane,
    pub ids: Vec<RecordId>,
    /// When the records count as having been due.
    pub due: DueTime,
}

/// An index entry: a group's name, which has neither a 0x00 nor a 0xff byte, then 0x00, then any sort key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry(pub Vec<u8>);

impl Entry {
    pub fn new(group: &[u8], sort: &[u8]) -> Self {
        Self([group, &[0], sort].concat())
    }

    /// The group's name and the sort key.
    pub fn split(&self) -> (&[u8], &[u8]) {
        match self.0.iter().position(|&byte| byte == 0) {
            Some(at) => (&self.0[..at], &self.0[at + 1..]),
            None => (&self.0, &[]),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Read {
    Head(RecordId),
    Row(RecordId, RowKey),
}

#[derive(Clone, Debug)]
pub struct DispatchRequest {
    pub partition: Partition,
    /// The time on the caller's clock; by default the real time.
    pub now: Option<DueTime>,
    /// Nothing is dispatched if the partition's epoch is higher than this.
    pub epoch: Epoch,
    /// New flights are named by this token plus 0, 1, 2, ... (wrapping).
    pub token: Token,
    pub lanes: Vec<LaneDispatch>,
}

#[derive(Clone, Debug)]
pub struct LaneDispatch {
    pub lane: Lane,
    /// Jobs due within this many milliseconds after `now` are dispatched too, but never share a flight with one that is
    /// due already.
    pub ahead: u32,
    /// At most this many due jobs are taken; 0 only reports. It also bounds the number of deferred flights handed out.
    pub limit: u32,
    /// At most this many jobs share a flight. A record with strikes flies alone.
    pub flight_size: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Dispatched {
    pub now: RealTime,
    pub epoch: Epoch,
    pub flights: Vec<Flight>,
    /// What is left on each lane asked for, in that order; empty if the epoch was too low.
    pub next: Vec<Next>,
}

#[derive(Clone, Debug)]
pub struct Flight {
    pub lane: Lane,
    pub token: Token,
    pub ids: Vec<RecordId>,
    /// The latest due time among its jobs.
    pub due: DueTime,
    /// How often its jobs have been deferred for contention.
    pub deferrals: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Next {
    /// The earliest due time of a job that is not yet sent.
    pub due: Option<DueTime>,
    /// When the first deferred flight may be dispatched.
    pub deferred: Option<RealTime>,
}

#[derive(Clone, Debug)]
pub struct RecoverRequest {
    pub partition: Partition,
    /// Every lane of the namespace. With a time, the lane's flights that were handed out before it are lost.
    pub lanes: Vec<(Lane, Option<RealTime>)>,
}

/// Recovered jobs become due at the earliest due time of their flight, with a hint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Recovered {
    /// Jobs of expired leases.
    pub expired: u32,
    /// Jobs of lost flights.
    pub resent: u32,
    /// The bound was reached: call again.
    pub more: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Depths {
    pub now: RealTime,
    pub epoch: Epoch,
    /// Counts the partition's commits. While it stands still, no record changes and no mail is sent.
    pub commits: u64,
    /// Leases of any kind that have not ended or been recovered.
    pub leases: u32,
    /// In the order asked for.
    pub lanes: Vec<Depth>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Depth {
    /// Due after `now`.
    pub scheduled: u64,
    pub due: u64,
    /// In flights, deferred ones included.
    pub sent: u64,
    pub leased: u64,
    /// The earliest due time of a job that is not yet sent.
    pub next_due: Option<DueTime>,
    /// The earliest due time in the flight that was handed out first, and in the first deferred one.
    pub oldest_sent_due: Option<DueTime>,
    /// When the oldest flight that is not deferred was handed out.
    pub oldest_sent_at: Option<RealTime>,
    /// The latest time at which a flight that has since been leased was handed out.
    pub newest_leased_sent_at: Option<RealTime>,
    /// Jobs whose lease a commit has ended, ever.
    pub done: u64,
}

#[derive(Clone, Debug, Default)]
pub struct GroupQuery {
    pub prefix: Vec<u8>,
    /// [`Group::first`] is the first sort key after this one.
    pub after: Option<Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: Vec<u8>,
    /// All its entries.
    pub count: u64,
    /// Its entries after [`GroupQuery::after`].
    pub count_after: u64,
    pub first: Option<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub struct EntryRange {
    pub group: Vec<u8>,
    pub after: Option<Vec<u8>>,
    pub limit: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hint {
    /// A commit, a recovery or an edit of a backlog gave the lane a job that is due at this time, the earliest that it added.
    Due {
        partition: Partition,
        lane: Lane,
        at: DueTime,
    },
    /// A flight was deferred until this time.
    Deferred {
        partition: Partition,
        lane: Lane,
        until: RealTime,
    },
    Epoch(Epoch),
    /// Hints may have been missed.
    Gap,
}

#[derive(Clone, Debug, Default)]
pub struct Health {
    pub now: RealTime,
    /// For people: "Redis 7.0.15", "embedded, in memory".
    pub description: String,
    pub used_bytes: u64,
    /// The share of its memory limit that the fullest node uses, if there is a limit.
    pub fullness: Option<f64>,
    /// Each setting under which acknowledged data could be lost, with its fix.
    pub risks: Vec<String>,
    /// What else an operator should know of, with its fix if it has one.
    pub warnings: Vec<String>,
    /// Why parts of the store are out of reach while others are not. The figures above leave those parts out.
    pub outages: Vec<String>,
    /// The partitions in those parts.
    pub down: Vec<Partition>,
}

/// One part of a dump.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dumped {
    Head {
        id: RecordId,
        value: Bytes,
    },
    Row {
        id: RecordId,
        key: RowKey,
        value: Bytes,
    },
    /// A record's whole mailbox, oldest first.
    Mail {
        id: RecordId,
        bodies: Vec<Bytes>,
    },
    /// Loading keeps the earlier of two times.
    Due {
        id: RecordId,
        lane: Lane,
        at: DueTime,
    },
    Strikes {
        id: RecordId,
        count: u32,
    },
    Entry(Entry),
    Epoch(Epoch),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_travels_as_sixteen_hex_digits() {
        let stored = postcard::to_stdvec(&Token(0xab)).unwrap();
        assert_eq!(postcard::from_bytes::<&str>(&stored).unwrap(), "00000000000000ab");
        assert_eq!(postcard::from_bytes::<Token>(&stored).unwrap(), Token(0xab));
        assert!("not a token".parse::<Token>().is_err());
    }
}
