//! Turning due jobs into flights.

use casework_store::*;

use crate::rig::*;

pub async fn due_jobs_fly_earliest_first_in_flights_named_after_the_token(s: Rig) {
    s.schedule(&[("e", NOW), ("d", 4), ("c", 1), ("b", 3), ("a", 2), ("later", NOW + 1)]).await;
    let request =
        DispatchRequest { token: Token(u64::MAX - 1), ..dispatch(LaneDispatch { flight_size: 2, ..lane_dispatch() }) };
    let dispatched = s.dispatch(&request).await.unwrap();
    assert_eq!(manifests(&dispatched.flights), ["c a", "b d", "e"]);
    let labels: Vec<_> =
        dispatched.flights.iter().map(|flight| (flight.token.0, flight.due, flight.deferrals)).collect();
    assert_eq!(labels, [(u64::MAX - 1, 2, 0), (u64::MAX, 4, 0), (0, NOW, 0)]);
    assert_eq!(dispatched.next, [Next { due: Some(NOW + 1), deferred: None }]);
    assert!(s.flights().await.is_empty());
    for flight in &dispatched.flights {
        s.work(flight).await;
    }
}

pub async fn the_limit_bounds_a_dispatch_and_zero_only_reports(s: Rig) {
    s.schedule(&[("a", 1), ("b", 2), ("c", 3)]).await;
    for (limit, expected, next) in [(0, vec![], Some(1)), (2, vec!["a b"], Some(3)), (2, vec!["c"], None)] {
        let dispatched = s.dispatch(&dispatch(LaneDispatch { limit, ..lane_dispatch() })).await.unwrap();
        assert_eq!(manifests(&dispatched.flights), expected);
        assert_eq!(dispatched.next[0].due, next);
    }
}

pub async fn the_limit_bounds_deferred_flights_too(s: Rig) {
    for id in ["a", "b", "c"] {
        s.schedule(&[(id, 1)]).await;
    }
    for flight in s.dispatch(&dispatch(LaneDispatch { flight_size: 1, ..lane_dispatch() })).await.unwrap().flights {
        s.defer(&flight, SHORT).await;
    }
    s.outlast(SHORT).await;
    for (limit, flights, more) in [(0, 0, true), (2, 2, true), (2, 1, false)] {
        let dispatched = s.dispatch(&dispatch(LaneDispatch { limit, ..lane_dispatch() })).await.unwrap();
        assert_eq!((dispatched.flights.len(), dispatched.next[0].deferred.is_some()), (flights, more));
    }
}

pub async fn jobs_dispatched_ahead_never_share_a_flight_with_due_ones(s: Rig) {
    s.schedule(&[("a", NOW - 1), ("b", NOW), ("c", NOW + 1), ("d", NOW + 50), ("e", NOW + 51)]).await;
    let flights = s.dispatch(&dispatch(LaneDispatch { ahead: 50, ..lane_dispatch() })).await.unwrap().flights;
    assert_eq!(manifests(&flights), ["a b", "c d"]);
    assert_eq!(flights[1].due, NOW + 50);
}

pub async fn a_record_with_strikes_flies_alone(s: Rig) {
    s.schedule(&[("a", 1), ("b", 2), ("x", 3), ("y", 4), ("c", 5)]).await;
    s.put(["x", "y"].map(|id| Write { strikes: Some(1), ..write(id) }).into()).await;
    let flights = s.flights().await;
    let manifests = manifests(&flights);
    assert!(manifests.contains(&"x".into()) && manifests.contains(&"y".into()), "{manifests:?}");
    assert_eq!(flights.iter().map(|flight| flight.ids.len()).sum::<usize>(), 5);
}

pub async fn lanes_are_dispatched_apart_and_reported_in_the_order_asked(s: Rig) {
    s.put(vec![Write { due: vec![(LANE, Some(1)), (OTHER, Some(2))], ..write("a") }, due("b", Some(5000))]).await;
    let lanes = [OTHER, "unused".into(), LANE].map(|lane| LaneDispatch { lane, ..lane_dispatch() }).into();
    let request = DispatchRequest { lanes, ..dispatch(lane_dispatch()) };
    let dispatched = s.dispatch(&request).await.unwrap();
    let flights: Vec<_> = dispatched.flights.iter().map(|f| (f.lane.clone(), f.token.0 - request.token.0)).collect();
    assert_eq!(flights, [(OTHER, 0), (LANE, 1)]);
    assert_eq!(dispatched.next.iter().map(|next| next.due).collect::<Vec<_>>(), [None, None, Some(5000)]);
    s.work(&dispatched.flights[0]).await;
    assert_eq!(s.lease(&jobs(&dispatched.flights[1])).await.unwrap().contended, 1, "a record has one lease");
}

pub async fn without_a_time_the_real_one_decides(s: Rig) {
    let now = s.overview().await.now.millis();
    s.schedule(&[("past", now), ("future", now + 3_600_000)]).await;
    let depth = s.depths(P, &[LANE], None).await.unwrap().lanes[0];
    assert_eq!((depth.due, depth.scheduled), (1, 1));
    let dispatched = s.dispatch(&DispatchRequest { now: None, ..dispatch(lane_dispatch()) }).await.unwrap();
    assert_eq!(manifests(&dispatched.flights), ["past"]);
    assert!(dispatched.now.millis() >= now);
}

pub async fn negative_and_very_large_due_times_stay_exact(s: Rig) {
    const MAX: DueTime = (1 << 53) - 1;
    let times = [("a", -MAX), ("b", 1 - MAX), ("c", -1), ("d", 0), ("e", MAX - 1), ("f", MAX)];
    s.schedule(&times[..5]).await;
    s.send_mail(vec![letter("f", MAX, "m")]).await;
    for (id, at) in times {
        assert_eq!(s.depths(P, &[LANE], Some(at)).await.unwrap().lanes[0].due, 1);
        let request = || DispatchRequest { now: Some(at), ..dispatch(lane_dispatch()) };
        let flights = s.dispatch(&request()).await.unwrap().flights;
        assert_eq!((manifests(&flights), flights[0].due), (vec![id.to_owned()], at));
        assert!(contents(&*s, P).await.contains(&Dumped::Due { id: id.into(), lane: LANE, at }));
        s.abandon(jobs(&flights[0])).await;
        s.recover_before(None).await;
        assert_eq!(s.depth().await.next_due, Some(at));
        assert_eq!(s.dispatch(&request()).await.unwrap().flights[0].due, at);
    }
}

pub async fn a_repeated_dispatch_loses_no_job(s: Rig) {
    s.schedule(&[("a", 1), ("b", 2)]).await;
    let request = dispatch(LaneDispatch { limit: 1, ..lane_dispatch() });
    s.dispatch(&request).await.unwrap();
    s.dispatch(&request).await.unwrap();
    s.recover_before(Some(s.outlast(SHORT).await)).await;
    assert_eq!(s.counts().await, [0, 2, 0, 0]);
}

pub async fn a_dispatch_from_an_older_epoch_takes_nothing(s: Rig) {
    s.schedule(&[("a", 1)]).await;
    s.announce(Epoch(2)).await.unwrap();
    let stale = s.dispatch(&DispatchRequest { epoch: Epoch(1), ..dispatch(lane_dispatch()) }).await.unwrap();
    assert_eq!((stale.epoch, stale.flights.len(), stale.next.len()), (Epoch(2), 0, 0));
    let fresh = s.dispatch(&DispatchRequest { epoch: Epoch(3), ..dispatch(lane_dispatch()) }).await.unwrap();
    assert_eq!((fresh.epoch, fresh.flights.len()), (Epoch(2), 1));
}

pub async fn the_epoch_only_rises_and_in_every_partition(s: Rig) {
    for epoch in [9, 10, 2] {
        s.announce(Epoch(epoch)).await.unwrap();
    }
    for partition in (0..PARTITIONS).map(Partition) {
        assert_eq!(s.depths(partition, &[], None).await.unwrap().epoch, Epoch(10));
    }
    for _free_then_contended in 0..2 {
        assert_eq!(s.lease(&records(&["a"])).await.unwrap().epoch, Epoch(10));
    }
}
