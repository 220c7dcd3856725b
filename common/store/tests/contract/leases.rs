//! Taking, renewing and taking over leases.

use std::time::Duration;

use casework_store::*;

use crate::rig::*;

pub async fn records_load_in_the_order_asked_and_need_not_exist(s: Rig) {
    s.put(vec![set("a", "1"), set("b", "2")]).await;
    let leased = s.lease(&records(&["b", "none", "a"])).await.unwrap();
    assert_eq!(names(&leased), ["b", "none", "a"]);
    let heads: Vec<_> = leased.records.iter().map(|record| record.head.clone()).collect();
    assert_eq!(heads, [Some(bytes("2")), None, Some(bytes("1"))]);
    assert!(leased.records.iter().all(|record| record.mail.is_empty() && !record.more_mail && record.strikes == 0));
}

pub async fn records_are_leased_all_or_none(s: Rig) {
    s.lease_all(&["b", "c"]).await;
    let refused = s.lease(&records(&["a", "b", "c"])).await.unwrap();
    assert_eq!((refused.records.len(), refused.contended), (0, 2));
    assert_eq!(s.overview().await.leases, 1);
    s.lease_all(&["a"]).await;
}

pub async fn each_of_several_leases_is_taken_and_ended_by_itself(s: Rig) {
    s.put(vec![set("d", "1")]).await;
    s.lease_all(&["c"]).await;
    let (expired, [first, contended, last]) = (s.abandon(records(&["e"])).await, [token(), token(), token()]);
    let each = [(first, ids(&["a"])), (contended, ids(&["b", "c"])), (expired, ids(&["e"])), (last, ids(&["f", "d"]))];
    let request = LeaseRequest { target: Target::Each(each.into()), ..records(&[]) };
    for _ in 0..2 {
        let leased = s.lease(&request).await.unwrap();
        assert_eq!((names(&leased), &leased.records[2].head), (vec!["a", "f", "d"], &Some(bytes("1"))));
    }
    assert!(matches!(s.renew(P, contended, LONG).await, Err(Error::Fenced)));
    s.finish(first, vec![set("a", "1")]).await;
    assert_eq!(s.lease(&records(&["a", "b", "d", "f"])).await.unwrap().contended, 2);
    s.finish(last, vec![set("d", "2")]).await;
    s.lease_all(&["a", "b", "d", "f"]).await;
}

pub async fn a_read_tells_the_epoch(s: Rig) {
    s.put(vec![set("a", "1")]).await;
    s.announce(Epoch(7)).await.unwrap();
    for (byte_limit, heads) in [(0, Vec::new()), (u32::MAX, vec![Some(bytes("1"))])] {
        assert_eq!(s.read_with_epoch(P, &[Read::Head("a".into())], byte_limit).await.unwrap(), (Epoch(7), heads));
    }
}

pub async fn leasing_records_leaves_their_due_times_alone(s: Rig) {
    s.schedule(&[("a", 5)]).await;
    s.abandon(records(&["a", "b"])).await;
    assert_eq!(s.counts().await, [0, 1, 0, 0]);
    assert_eq!(s.recover_before(None).await, Recovered::default());
    assert_eq!((s.overview().await.leases, s.counts().await), (0, [0, 1, 0, 0]));
    assert_eq!(s.peek("a").await.strikes, 0);
}

pub async fn a_repeated_lease_returns_what_its_token_has(s: Rig) {
    let flight = s.send(&[("a", 1), ("b", 2), ("c", 3)]).await;
    s.put(vec![set("b", "12345")]).await;
    let part = LeaseRequest { byte_limit: 5, ..jobs(&flight) };
    for (request, expected) in [(records(&["y", "x"]), ["y", "x"]), (part, ["a", "b"])] {
        for _ in 0..2 {
            let leased = s.lease(&request).await.unwrap();
            assert_eq!((names(&leased), leased.contended), (expected.to_vec(), 0));
        }
    }
    assert_eq!((s.overview().await.leases, s.counts().await), (2, [0, 0, 1, 2]));
}

pub async fn a_takeover_fences_the_old_lease_for_good(s: Rig) {
    let old = s.abandon(records(&["a", "b"])).await;
    let new = s.lease_all(&["a"]).await;
    assert!(matches!(s.renew(P, old, LONG).await, Err(Error::Fenced)));
    s.finish(new, vec![set("a", "new")]).await;
    assert!(matches!(s.commit(&commit(old, vec![set("a", "old")])).await, Err(Error::Fenced)));
    assert_eq!(s.head("a").await, Some(bytes("new")));
}

pub async fn recovering_a_lease_that_was_taken_over_spares_its_successor(s: Rig) {
    let flight = s.send(&[("a", 1), ("b", 2)]).await;
    s.abandon(jobs(&flight)).await;
    let new = s.lease_all(&["a"]).await;
    s.recover_before(None).await;
    assert_eq!(s.lease(&records(&["a"])).await.unwrap().contended, 1);
    s.finish(new, vec![set("a", "new")]).await;
    assert_eq!(s.counts().await, [0, 2, 0, 0], "neither job is lost");
}

pub async fn an_expired_lease_cannot_commit_or_renew_even_if_nobody_took_it(s: Rig) {
    let request = records(&["a"]);
    let lease = s.abandon(request.clone()).await;
    assert!(matches!(s.lease(&request).await, Err(Error::Fenced)));
    assert!(matches!(s.renew(P, lease, LONG).await, Err(Error::Fenced)));
    assert!(matches!(s.commit(&commit(lease, vec![set("a", "late")])).await, Err(Error::Fenced)));
    assert!(matches!(s.renew(P, token(), LONG).await, Err(Error::Fenced)));
}

pub async fn renewal_sets_the_expiry_from_now(s: Rig) {
    // On a slow machine the lease can expire before its renewal; then a longer one is tried.
    let mut ttl = SHORT;
    let lease = loop {
        let request = LeaseRequest { ttl, ..records(&["a"]) };
        s.lease(&request).await.unwrap();
        if s.renew(P, request.token, LONG).await.is_ok() {
            break request.token;
        }
        ttl *= 4;
        assert!(ttl < Duration::from_secs(10), "no renewal succeeds");
    };
    s.outlast(ttl).await;
    s.recover_before(None).await;
    assert_eq!(s.lease(&records(&["a"])).await.unwrap().contended, 1);
    s.renew(P, lease, SHORT).await.unwrap();
    s.outlast(SHORT).await;
    s.lease_all(&["a"]).await;
}

pub async fn a_flight_is_leased_once(s: Rig) {
    let flight = s.send(&[("b", 1), ("a", 2)]).await;
    let lease = s.work(&flight).await;
    let again = s.lease(&jobs(&flight)).await.unwrap();
    assert_eq!((again.records.len(), again.contended), (0, 0));
    s.finish(lease, vec![due("a", None), due("b", None)]).await;
    assert!(s.lease(&jobs(&flight)).await.unwrap().records.is_empty());
    assert_eq!((s.overview().await.leases, s.counts().await), (0, [0; 4]));
}

pub async fn free_records_are_leased_without_the_others_and_within_the_byte_limit(s: Rig) {
    s.put(["a", "b", "c", "d"].map(|id| set(id, "12345")).into()).await;
    s.lease_all(&["b"]).await;
    s.abandon(records(&["c"])).await;
    let free = |names| LeaseRequest { target: Target::Free(ids(names)), byte_limit: 10, ..records(&[]) };
    let request = free(&["c", "b", "a", "d"]);
    for _repeat in 0..2 {
        let leased = s.lease(&request).await.unwrap();
        assert_eq!((names(&leased), leased.contended), (vec!["c", "a"], 1));
    }
    let none = s.lease(&free(&["a", "b"])).await.unwrap();
    assert_eq!((names(&none), none.contended), (vec![], 2));
    s.lease_all(&["d"]).await;
    s.finish(request.token, vec![set("a", "new")]).await;
    assert_eq!(s.peek("a").await.head.unwrap(), "new");
}

pub async fn contended_jobs_are_deferred_again_and_again_without_a_strike(s: Rig) {
    let mut flight = s.send(&[("a", 1), ("b", 2), ("c", 3)]).await;
    let other = s.lease_all(&["b"]).await;
    for (deferrals, free) in [(1, vec!["a", "c"]), (2, vec![])] {
        let leased = s.lease(&jobs_or_defer(&flight, SHORT)).await.unwrap();
        assert_eq!((names(&leased), leased.contended), (free, 1));
        s.outlast(SHORT).await;
        flight = s.flight().await;
        assert_eq!((&flight.ids, flight.deferrals), (&ids(&["b"]), deferrals));
    }
    assert_eq!(s.overview().await.leases, 2, "a lease of nothing is no lease");
    s.finish(other, Vec::new()).await;
    assert_eq!(s.lease(&jobs(&flight)).await.unwrap().records[0].strikes, 0);
}

pub async fn a_deferred_flight_stays_sent_and_waits_out_its_backoff(s: Rig) {
    let flight = s.send(&[("a", 1)]).await;
    s.lease_all(&["a"]).await;
    let leased = s.lease(&jobs(&flight)).await.unwrap();
    let dispatched = s.dispatch(&DispatchRequest { now: Some(1 << 52), ..dispatch(lane_dispatch()) }).await.unwrap();
    assert!(dispatched.flights.is_empty());
    assert_eq!(dispatched.next, [Next { due: None, deferred: Some(RealTime(leased.now.0 + LONG.as_micros() as i64)) }]);
    assert_eq!(s.counts().await, [0, 0, 1, 0]);
}

pub async fn racing_leases_never_lose_an_update(s: Rig) {
    let increment = async |s: Rig| {
        for _ in 0..10 {
            let request = records(&["counter"]);
            let record = loop {
                match s.lease(&request).await.unwrap().records.pop() {
                    Some(record) => break record,
                    None => tokio::task::yield_now().await,
                }
            };
            let longer = "x".repeat(record.head.map_or(0, |head| head.len()) + 1);
            tokio::task::yield_now().await;
            s.finish(request.token, vec![set("counter", &longer)]).await;
        }
    };
    futures::future::join_all((0..4).map(|_| increment(s.clone()))).await;
    assert_eq!(s.head("counter").await.unwrap().len(), 40);
}
