//! Dumping, loading and destroying.

use bytes::Bytes;
use casework_store::*;

use crate::rig::*;

/// Parts of every kind, for `count` records.
pub fn sample(count: u32) -> Vec<Dumped> {
    let record = |n: u32| {
        let (id, value) = (RecordId::from(format!("r{n}")), bytes(&n.to_string()));
        [
            Dumped::Head { id: id.clone(), value: value.clone() },
            Dumped::Row { id: id.clone(), key: n.to_be_bytes().into(), value: value.clone() },
            Dumped::Mail { id: id.clone(), bodies: vec![value, bytes("second")] },
            Dumped::Due { id: id.clone(), lane: if n.is_multiple_of(2) { LANE } else { OTHER }, at: n.into() },
            Dumped::Entry(Entry::new(&[b'a' + (n % 3) as u8], id.as_bytes())),
            Dumped::Strikes { id, count: 1 + n % 3 },
        ]
    };
    in_order((0..count).flat_map(record).chain([Dumped::Epoch(Epoch(4))]).collect())
}

pub async fn a_dump_holds_what_commits_wrote(s: Rig) {
    s.announce(Epoch(4)).await.unwrap();
    let write = Write { rows: vec![(vec![0; 4], Some(bytes("0")))], strikes: Some(1), ..set("r0", "0") };
    let mail = vec![letter("r0", 0, "0"), letter("r0", 0, "second")];
    let index = vec![Entry::new(b"a", b"r0")];
    s.commit(&Commit { mail, index, ..commit(s.lease_all(&["r0"]).await, vec![write]) }).await.unwrap();
    assert_eq!(contents(&*s, P).await, sample(1));
}

pub async fn parts_load_in_any_order_even_twice_and_dump_back_in_pieces(s: Rig) {
    let parts = sample(2500);
    let mut shuffled = parts.clone();
    fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
    for piece in shuffled.chunks(4000).chain(shuffled.chunks(4000).take(1)) {
        s.load(P, piece).await.unwrap();
    }
    let (piece, cursor) = s.dump(P, None).await.unwrap();
    assert!(piece.len() < parts.len() && cursor.is_some());
    assert!(contents(&*s, P).await == parts);
}

pub async fn loaded_parts_work_like_committed_ones(s: Rig) {
    s.load(P, &sample(3)).await.unwrap();
    s.send_mail(vec![letter("r2", 9, "third")]).await;
    let flights = s.dispatch(&DispatchRequest { epoch: Epoch(4), ..dispatch(lane_dispatch()) }).await.unwrap().flights;
    assert_eq!(manifests(&flights), ["r0", "r2"]);
    let record = s.lease(&jobs(&flights[1])).await.unwrap().records.remove(0);
    assert_eq!((record.head, record.strikes), (Some(bytes("2")), 3));
    assert_eq!(record.mail, ["2", "second", "third"]);
    let groups = s.groups(P, &GroupQuery::default()).await.unwrap();
    assert_eq!(groups.iter().map(|group| group.count).collect::<Vec<_>>(), [1, 1, 1]);
}

pub async fn loading_keeps_the_earlier_due_time(s: Rig) {
    let due = |at| Dumped::Due { id: "a".into(), lane: LANE, at };
    s.load(P, &[due(7), due(5), due(6)]).await.unwrap();
    s.load(P, &[due(8)]).await.unwrap();
    assert_eq!(contents(&*s, P).await, [due(5)]);
}

pub async fn sent_deferred_leased_and_kept_jobs_are_dumped_as_due(s: Rig) {
    s.send(&[("sent", 1)]).await;
    s.defer(&s.send(&[("deferred", 2)]).await, LONG).await;
    s.work(&s.send(&[("leased", 3)]).await).await;
    let keep = vec![Keep { token: token(), ttl: LONG, lane: LANE, ids: ids(&["kept"]), due: 4 }];
    s.commit(&Commit { keep, ..commit(s.lease_all(&["kept"]).await, Vec::new()) }).await.unwrap();
    s.lease_all(&["no job"]).await;
    let expected = [("sent", 1), ("deferred", 2), ("leased", 3), ("kept", 4)];
    let expected = expected.map(|(id, at)| Dumped::Due { id: id.into(), lane: LANE, at });
    assert_eq!(contents(&*s, P).await, in_order(expected.into()));
}

/// One partition of a snapshot, and what it held when the snapshot was taken.
pub struct Reading<'a> {
    store: &'a dyn Store,
    partition: Partition,
    expected: Vec<Dumped>,
    found: Vec<Dumped>,
    cursor: Option<Bytes>,
}

impl<'a> Reading<'a> {
    pub async fn begin(store: &'a dyn Store, partition: Partition) -> Self {
        let cursor = store.snapshot(token()).await.unwrap().into_iter().nth(partition.0.into());
        Self { store, partition, expected: contents(store, partition).await, found: Vec::new(), cursor }
    }

    pub async fn read_piece(&mut self) {
        if let Some(cursor) = self.cursor.take() {
            let piece;
            (piece, self.cursor) = self.store.dump(self.partition, Some(cursor)).await.unwrap();
            self.found.extend(piece.into_iter().filter(|part| *part != Dumped::Epoch(Epoch(0))));
        }
    }

    pub async fn check(mut self) {
        while self.cursor.is_some() {
            self.read_piece().await;
        }
        assert_eq!(in_order(self.found), self.expected);
    }
}

pub async fn a_snapshot_keeps_what_changes_between_its_pieces(s: Rig) {
    s.load(P, &sample(2500)).await.unwrap();
    let mut snapshot = Reading::begin(&*s, P).await;
    for round in 0..40 {
        let change = |n: u32| Write {
            id: format!("r{}", round * 80 + n).into(),
            head: if n.is_multiple_of(2) { Change::Delete } else { Change::Set(bytes("new")) },
            consumed: n % 3,
            due: vec![(LANE, None), (OTHER, Some(-1))],
            strikes: Some(0),
            ..Write::default()
        };
        s.commit(&Commit { writes: (0..80).map(change).collect(), ..Commit::new(P, token()) }).await.unwrap();
        snapshot.read_piece().await;
    }
    snapshot.check().await;
}

pub async fn a_snapshot_that_is_replaced_cannot_be_dumped(s: Rig) {
    let first = s.snapshot(token()).await.unwrap().pop();
    let second = Reading::begin(&*s, P).await;
    assert!(matches!(s.dump(Partition(PARTITIONS - 1), first).await, Err(Error::Fenced)));
    second.check().await;
}

pub async fn a_snapshot_has_no_commit_without_those_that_ended_before_it_began(s: Rig) {
    let (count, is_over) = (std::cell::Cell::new(0), std::cell::Cell::new(false));
    let write = async {
        while !is_over.get() {
            let number = count.get();
            let partition = Partition(PARTITIONS - 1 - number % PARTITIONS);
            let writes = vec![set(&number.to_string(), "")];
            s.commit(&Commit { writes, ..Commit::new(partition, token()) }).await.unwrap();
            count.set(number + 1);
            tokio::task::yield_now().await;
        }
    };
    let read = async {
        for _ in 0..10 {
            let (acknowledged, mut numbers) = (count.get(), Vec::new());
            for (cursor, partition) in s.snapshot(token()).await.unwrap().into_iter().zip(0..) {
                for part in contents_from(&*s, Partition(partition), Some(cursor)).await {
                    if let Dumped::Head { id, .. } = part {
                        numbers.push(id.parse::<u16>().unwrap());
                    }
                }
                tokio::task::yield_now().await;
            }
            numbers.sort_unstable();
            assert_eq!(numbers, Vec::from_iter(0..acknowledged.max(numbers.len() as u16)));
        }
        is_over.set(true);
    };
    tokio::join!(write, read);
}

pub async fn destroying_erases_the_namespace_and_no_other(s: Rig) {
    let neighbour = s.neighbour().await;
    for partition in (0..PARTITIONS).map(Partition) {
        s.load(partition, &sample(3)).await.unwrap();
        neighbour.load(partition, &sample(3)).await.unwrap();
    }
    s.lease_all(&["r0"]).await;
    s.destroy().await.unwrap();
    s.destroy().await.unwrap();
    for partition in (0..PARTITIONS).map(Partition) {
        assert_eq!(contents(&*s, partition).await, []);
        assert_eq!(contents(&*neighbour, partition).await, sample(3));
    }
    assert_eq!(s.overview().await.leases, 0);
}
