//! What a commit writes, and that it does so once, whole or not at all.

use bytes::Bytes;
use casework_store::*;

use crate::rig::*;

pub async fn heads_and_rows_are_set_kept_and_deleted_apart(s: Rig) {
    let row = |key: &str, value: Option<&str>| (key.as_bytes().to_vec(), value.map(bytes));
    let reads = [Read::Row("a".into(), b"y".into()), Read::Head("a".into()), Read::Row("a".into(), b"x".into())];
    s.put(vec![Write { rows: vec![row("x", Some("1")), row("y", Some("2"))], ..set("a", "head") }]).await;
    s.put(vec![Write { rows: vec![row("x", None), row("never", None)], ..write("a") }]).await;
    assert_eq!(s.read(P, &reads).await.unwrap(), [Some(bytes("2")), Some(bytes("head")), None]);
    s.put(vec![Write { head: Change::Delete, ..write("a") }]).await;
    assert_eq!(s.read(P, &reads).await.unwrap(), [Some(bytes("2")), None, None]);
    assert!(s.read(P, &[]).await.unwrap().is_empty());
}

pub async fn a_commit_ends_all_its_leases_and_may_create_records(s: Rig) {
    let leases = vec![s.lease_all(&["a"]).await, s.lease_all(&["b", "c"]).await];
    let writes = vec![set("b", "1"), set("new", "2")];
    s.commit(&Commit { leases: leases.clone(), writes, frees: true, ..Commit::new(P, token()) }).await.unwrap();
    assert_eq!(s.head("new").await, Some(bytes("2")));
    assert!(matches!(s.commit(&commit(leases[0], Vec::new())).await, Err(Error::Fenced)));
    s.lease_all(&["a", "b", "c", "new"]).await;
}

pub async fn one_expired_lease_stops_the_whole_commit(s: Rig) {
    let (live, dead) = (s.lease_all(&["a"]).await, s.abandon(records(&["b"])).await);
    let fenced = Commit {
        leases: vec![live, dead],
        mail: vec![letter("c", 1, "m")],
        index: vec![Entry::new(b"g", b"1")],
        keep: vec![keep(&["a"])],
        ..commit(live, vec![set("a", "1"), due("b", Some(1))])
    };
    for _ in 0..2 {
        assert!(matches!(s.commit(&fenced).await, Err(Error::Fenced)));
    }
    assert_eq!((contents(&*s, P).await, s.overview().await.commits), (vec![], 0));
    s.finish(live, Vec::new()).await;
}

pub async fn a_row_that_is_not_as_expected_stops_the_whole_commit(s: Rig) {
    let rows = vec![(b"r".to_vec(), Some(bytes("1")))];
    s.finish(s.lease_all(&["other"]).await, vec![Write { rows, ..write("other") }]).await;
    let lease = s.lease_all(&["a"]).await;
    let expecting = |rows: [Option<&str>; 2]| {
        let expects = [b"q", b"r"].iter().zip(rows).map(|(key, row)| ("other".into(), key.to_vec(), row.map(bytes)));
        Commit { expects: expects.collect(), ..commit(lease, vec![set("a", "1")]) }
    };
    for wrong in [[None, None], [None, Some("2")], [Some("1"), Some("1")]] {
        assert!(matches!(s.commit(&expecting(wrong)).await, Err(Error::Fenced)));
    }
    assert_eq!(s.head("a").await, None);
    s.commit(&expecting([None, Some("1")])).await.unwrap();
    assert_eq!(s.head("a").await, Some(bytes("1")));
}

pub async fn a_repeated_commit_succeeds_and_changes_nothing(s: Rig) {
    s.send_mail(vec![letter("a", 1, "1"), letter("a", 1, "2")]).await;
    let first = Commit {
        mail: vec![letter("b", 1, "once")],
        ..commit(s.lease_all(&["a"]).await, vec![Write { consumed: 1, ..set("a", "first") }])
    };
    s.commit(&first).await.unwrap();
    s.put(vec![set("a", "second")]).await;
    let before = (contents(&*s, P).await, s.overview().await.commits);
    s.commit(&first).await.unwrap();
    assert_eq!((contents(&*s, P).await, s.overview().await.commits), before);
}

pub async fn a_due_time_is_replaced_or_removed_on_the_lanes_named_only(s: Rig) {
    let next = async || s.overview().await.lanes.iter().map(|lane| lane.next_due).collect::<Vec<_>>();
    s.put(vec![Write { due: vec![(LANE, Some(5)), (OTHER, Some(6))], ..write("a") }]).await;
    s.put(vec![due("a", Some(2000))]).await;
    assert_eq!(next().await, [Some(2000), Some(6)]);
    s.put(vec![due("a", None)]).await;
    assert_eq!(next().await, [None, Some(6)]);
}

pub async fn strikes_change_only_when_a_write_says_so(s: Rig) {
    for (strikes, expected) in [(Some(2), 2), (None, 2), (Some(0), 0)] {
        s.put(vec![Write { strikes, ..write("a") }]).await;
        assert_eq!(s.peek("a").await.strikes, expected);
    }
}

fn keep(names: &[&str]) -> Keep {
    Keep { token: token(), ttl: LONG, lane: OTHER, ids: ids(names), due: 7 }
}

pub async fn kept_records_stay_leased_as_jobs_under_the_new_token(s: Rig) {
    let (old, kept) = (s.lease_all(&["a", "b"]).await, keep(&["a", "new"]));
    let keeping = Commit { keep: vec![kept.clone()], ..commit(old, vec![set("a", "1"), set("new", "2")]) };
    s.commit(&keeping).await.unwrap();
    s.commit(&keeping).await.unwrap();
    assert_eq!(s.lease(&records(&["a", "b", "new"])).await.unwrap().contended, 2);
    assert_eq!(s.overview().await.lanes[1], Depth { leased: 2, ..Depth::default() });
    assert!(matches!(s.renew(P, old, LONG).await, Err(Error::Fenced)));
    s.renew(P, kept.token, LONG).await.unwrap();
    s.finish(kept.token, ["a", "new"].map(|id| Write { due: vec![(OTHER, None)], ..write(id) }).into()).await;
    assert_eq!(s.overview().await.lanes[1], Depth { done: 2, ..Depth::default() });
}

pub async fn a_commit_ends_and_keeps_several_leases(s: Rig) {
    let (leases, kept) = (vec![s.lease_all(&["a"]).await, s.lease_all(&["b"]).await], vec![keep(&["a"]), keep(&["c"])]);
    let (first, tokens) = (leases[0], kept.iter().map(|keep| keep.token).collect());
    s.commit(&Commit { leases, keep: kept, ..commit(first, Vec::new()) }).await.unwrap();
    assert_eq!(s.lease(&records(&["a", "b", "c"])).await.unwrap().contended, 2);
    s.commit(&Commit { leases: tokens, ..commit(first, Vec::new()) }).await.unwrap();
    let overview = s.overview().await;
    assert_eq!((overview.leases, overview.lanes[1]), (0, Depth { done: 2, ..Depth::default() }));
}

pub async fn kept_records_become_due_if_the_committer_dies(s: Rig) {
    let keep = vec![Keep { ttl: SHORT, ..keep(&["a"]) }];
    s.commit(&Commit { keep, ..commit(s.lease_all(&["a"]).await, vec![set("a", "1")]) }).await.unwrap();
    s.outlast(SHORT).await;
    assert_eq!(s.recover_before(None).await.expired, 1);
    assert_eq!(s.overview().await.lanes[1], Depth { due: 1, next_due: Some(7), ..Depth::default() });
    assert_eq!(s.peek("a").await.strikes, 1);
}

pub async fn names_are_any_text_and_keys_and_values_any_bytes(s: Rig) {
    let all: Vec<u8> = (0..=255).collect();
    let names = ["", "a", "a:b", "a b,c|d", "{x}*?[", "\"'\\\r\n", "\u{1}", "ünï✓", "007", "1e3"];
    let keys = [&b""[..], b"\0", b":b", b"\0\0\xff", &all];
    for (n, name) in names.into_iter().enumerate() {
        let value = |k: usize| Bytes::from([&all[..], &[n as u8, k as u8]].concat());
        let rows = keys.iter().enumerate().map(|(k, key)| (key.to_vec(), Some(value(k)))).collect();
        s.put(vec![Write { head: Change::Set(Bytes::new()), rows, ..write(name) }]).await;
        let mail = [value(0), Bytes::new()];
        s.send_mail(mail.clone().map(|body| Mail { to: name.into(), lanes: vec![name.into()], at: 1, body }).into())
            .await;

        let flights =
            s.dispatch(&dispatch(LaneDispatch { lane: name.into(), ..lane_dispatch() })).await.unwrap().flights;
        assert_eq!((flights[0].lane.as_str(), &flights[0].ids), (name, &ids(&[name])));
        let record = s.lease(&jobs(&flights[0])).await.unwrap().records.remove(0);
        assert_eq!((record.id.as_str(), record.head, record.mail), (name, Some(Bytes::new()), mail.to_vec()));
        let read = s.read(P, &keys.map(|key| Read::Row(name.into(), key.into()))).await.unwrap();
        assert_eq!(read, (0..keys.len()).map(|k| Some(value(k))).collect::<Vec<_>>());
    }
    let (parts, copy) = (contents(&*s, P).await, s.neighbour().await);
    assert_eq!(parts.len(), names.len() * (keys.len() + 3));
    copy.load(P, &parts).await.unwrap();
    assert_eq!(contents(&*copy, P).await, parts);
}

pub async fn one_commit_carries_twenty_thousand_writes(s: Rig) {
    let names: Vec<String> = (0..20_000).map(|n| format!("r{n:05}")).collect();
    let writes = names.iter().map(|id| Write { rows: vec![(vec![1], Some(bytes(id)))], ..set(id, id) }).collect();
    let big = Commit {
        mail: names.iter().map(|id| letter(id, 1, id)).collect(),
        index: names.iter().map(|id| Entry::new(b"g", id.as_bytes())).collect(),
        ..commit(s.lease_all(&["parent"]).await, writes)
    };
    s.commit(&big).await.unwrap();
    let expected: Vec<_> = names.iter().map(|id| Some(bytes(id))).collect();
    let rows: Vec<_> = names.iter().map(|id| Read::Row(id.into(), vec![1])).collect();
    assert!(s.read(P, &rows).await.unwrap() == expected);
    assert_eq!(s.groups(P, &GroupQuery::default()).await.unwrap()[0].count, 20_000);

    let dispatched =
        s.dispatch(&dispatch(LaneDispatch { limit: 20_000, flight_size: 20_000, ..lane_dispatch() })).await.unwrap();
    let request = jobs(&dispatched.flights[0]);
    let leased = s.lease(&request).await.unwrap();
    assert!(leased.records.iter().map(|record| record.head.clone()).eq(expected));
    s.finish(request.token, names.iter().map(|id| Write { consumed: 1, ..due(id, None) }).collect()).await;
    assert_eq!((s.counts().await, s.depth().await.done), ([0; 4], 20_000));
}

pub async fn a_read_sees_one_moment(s: Rig) {
    let writer = async {
        for n in 0..30 {
            s.put(vec![set("a", &n.to_string()), set("b", &n.to_string())]).await;
            tokio::task::yield_now().await;
        }
    };
    let reader = async {
        let mut seen = vec![None, None];
        while seen[0] != Some(bytes("29")) {
            seen = s.read(P, &[Read::Head("a".into()), Read::Head("b".into())]).await.unwrap();
            assert_eq!(seen[0], seen[1]);
            tokio::task::yield_now().await;
        }
    };
    tokio::join!(writer, reader);
}

pub async fn partitions_share_nothing(s: Rig) {
    assert_eq!(s.partitions(), PARTITIONS);
    s.put(vec![Write { due: vec![(LANE, Some(1))], ..set("a", "1") }]).await;
    s.lease_all(&["a"]).await;
    for partition in [Partition(0), Partition(PARTITIONS - 1)] {
        let leased = s.lease(&LeaseRequest { partition, ..records(&["a"]) }).await.unwrap();
        assert_eq!(leased.records[0].head, None);
        assert_eq!(contents(&*s, partition).await, []);
    }
}
