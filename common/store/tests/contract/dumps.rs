//! Dumping, loading and destroying.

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
    let keep = Some(Keep { token: token(), ttl: LONG, lane: LANE, ids: ids(&["kept"]), due: 4 });
    s.commit(&Commit { keep, ..commit(s.lease_all(&["kept"]).await, Vec::new()) }).await.unwrap();
    s.lease_all(&["no job"]).await;
    let expected = [("sent", 1), ("deferred", 2), ("leased", 3), ("kept", 4)];
    let expected = expected.map(|(id, at)| Dumped::Due { id: id.into(), lane: LANE, at });
    assert_eq!(contents(&*s, P).await, in_order(expected.into()));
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
